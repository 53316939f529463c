/* thread.c: the thread-local variable that points to each thread's record. */
#include "platform/thread.h"

/* `used`, because link-time optimisation does not see the assembly that reads it. */
__attribute__((used)) __thread rk__thread *rk__this_thread;

/* Volatile, or the store could pass that assembly, which does not declare what it reads. */
void rk__thread_enter(rk__thread *thread) {
    *(rk__thread *volatile *)&rk__this_thread = thread;
}

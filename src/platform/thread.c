/* thread.c: the runtime's one thread-local variable. */
#include "platform/thread.h"

#include "platform/pool.h"
#include "platform/slots.h"

/* `used`, because link-time optimisation does not see the assembly that reads it. */
__attribute__((used)) __thread rk__thread *rk__this_thread;

/* Volatile, or the store could pass that assembly, which does not declare what it reads. */
void rk__thread_enter(rk__thread *thread) {
    *(rk__thread *volatile *)&rk__this_thread = thread;
}

void rk__thread_leave(void) {
    rk__thread *thread = rk__thread_self();
    for (size_t i = 0; i < RK_SLOT_TABLES; i++)
        rk__slots_flush(&thread->slots[i]);
    rk__pool_flush(thread);
    rk__thread_enter(NULL);
}

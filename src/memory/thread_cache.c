/* thread_cache.c: returning the memory that a thread has cached. */
#include "memory/thread_cache.h"

#include "memory/pool.h"
#include "memory/slots.h"

void rk__thread_leave(void) {
    rk__thread *thread = rk__thread_self();
    if (thread->reader)
        thread->give_back_reader(thread->reader);
    thread->reader = NULL;
    for (size_t i = 0; i < RK_SLOT_TABLES; i++)
        rk__slots_flush(&thread->slots[i]);
    rk__pool_flush(thread);
    rk__thread_enter(NULL);
}

/* lock.c: waiting for a spin lock. */
#include "platform/lock.h"

enum {
    SPINS = 128,
    YIELDS = 64,
    NAP_NS = 50000
};

void rk__back_off(unsigned *rounds) {
    if (*rounds < SPINS) {
        ++*rounds;
        rk__cpu_relax();
    } else if (*rounds < SPINS + YIELDS) {
        ++*rounds;
        rk__os_yield();
    } else {
        /* Yielding does not help a holder of lower priority, or one queued on another CPU. */
        _Atomic uint32_t never = 0;
        rk__os_wait(&never, 0, rk__os_now() + NAP_NS);
    }
}

void rk__lock_wait(rk__lock *lock) {
    unsigned rounds = 0;
    /* Relaxed: only a hint that trying is worth a write to the cache line. */
    while (atomic_load_explicit(&lock->held, memory_order_relaxed) || !rk__lock_try(lock))
        rk__back_off(&rounds);
}

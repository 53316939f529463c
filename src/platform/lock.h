/* lock.h: a spin lock for sections of a few dozen instructions. Zeroed, it is free. */
#ifndef RK_PLATFORM_LOCK_H
#define RK_PLATFORM_LOCK_H

#include "platform/os.h"

typedef struct {
    _Atomic uint32_t held;
} rk__lock;

/* One round of waiting for another thread: spins at first, then gives up the CPU, in case that
 * thread has been descheduled. `*rounds` starts at zero. */
RK_API void rk__back_off(unsigned *rounds);

void rk__lock_wait(rk__lock *lock);

static inline bool rk__lock_try(rk__lock *lock) {
    /* Acquire pairs with the release in rk__lock_release. */
    return atomic_exchange_explicit(&lock->held, 1, memory_order_acquire) == 0;
}

static inline void rk__lock_acquire(rk__lock *lock) {
    if (RK_UNLIKELY(!rk__lock_try(lock)))
        rk__lock_wait(lock);
}

static inline void rk__lock_release(rk__lock *lock) {
    atomic_store_explicit(&lock->held, 0, memory_order_release);
}

#endif

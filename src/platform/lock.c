/* lock.c: waiting for a lock or a condition. */
#include "platform/lock.h"

#include "platform/thread.h"

#include <stdatomic.h>

enum {
    SPINS = 128,
    YIELDS = 64,
    NAP_NS = 50000,
    RETRY_NS = 1000000,
    RETRIES = 1000
};

/* Tells the watchdog that this thread's sleep is no blocking call. */
static void note_awaiting_lock(bool awaits) {
    rk__thread *thread = rk__thread_self();
    if (thread)
        atomic_store_explicit(&thread->awaits_lock, awaits, memory_order_relaxed);
}

void rk__mutex_wait(pthread_mutex_t *mutex) {
    note_awaiting_lock(true);
    pthread_mutex_lock(mutex);
    note_awaiting_lock(false);
}

static void nap(int64_t ns) {
    _Atomic uint32_t never = 0;
    note_awaiting_lock(true);
    rk__os_wait(&never, 0, rk__os_now() + ns);
    note_awaiting_lock(false);
}

void rk__back_off(unsigned *rounds) {
    if (*rounds < SPINS) {
        ++*rounds;
        rk__cpu_relax();
    } else if (*rounds < SPINS + YIELDS) {
        ++*rounds;
        rk__os_yield();
    } else {
        /* Yielding does not help a holder of lower priority, or one queued on another CPU. */
        nap(NAP_NS);
    }
}

void rk__spin_wait(rk__spin *spin) {
    unsigned rounds = 0;
    /* Relaxed: only a hint that trying is worth a write to the cache line. */
    while (atomic_load_explicit(spin, memory_order_relaxed) || !rk__spin_try(spin))
        rk__back_off(&rounds);
}

bool rk__mutex_acquire_in_time(pthread_mutex_t *mutex, rk__rank rank) {
    for (int tries = 0; tries < RETRIES; tries++) {
        if (pthread_mutex_trylock(mutex) == 0) {
            rk__note_locked(mutex, rank);
            return true;
        }
        nap(RETRY_NS);
    }
    return false;
}

/* `wakes` is relaxed throughout, since it changes only under the mutex. A wake that comes between
 * the unlock and the sleep has changed it, so the sleep ends at once. */
bool rk__condition_sleep(rk__condition *condition, pthread_mutex_t *mutex, rk__rank rank,
                         int64_t deadline) {
    uint32_t wakes = atomic_load_explicit(&condition->wakes, memory_order_relaxed);
    condition->sleepers++;
    rk__mutex_release(mutex);
    rk__os_wait(&condition->wakes, wakes, deadline);
    rk__mutex_acquire(mutex, rank);
    condition->sleepers--;
    return deadline == RK_NEVER || rk__os_now() < deadline;
}

static void wake(rk__condition *condition, void (*wake_word)(_Atomic uint32_t *)) {
    if (condition->sleepers > 0) {
        atomic_fetch_add_explicit(&condition->wakes, 1, memory_order_relaxed);
        wake_word(&condition->wakes);
    }
}

void rk__condition_wake_one(rk__condition *condition) {
    wake(condition, rk__os_wake_one);
}

void rk__condition_wake_all(rk__condition *condition) {
    wake(condition, rk__os_wake_all);
}

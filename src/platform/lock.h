/* lock.h: spin locks, mutexes and conditions. Each is ready for use when zeroed.
 *
 * A lock is declared with its rank, from lock_order.h:
 *
 *     RK_SPIN_LOCK(RK_RANK_WHEEL) lock;
 *
 * The rank is part of the lock's type, as the size of an element of an empty array, so it takes no
 * space and needs no initialiser. No lock may be held while a process waits or yields.
 */
#ifndef RK_PLATFORM_LOCK_H
#define RK_PLATFORM_LOCK_H

#include "platform/lock_order.h"
#include "platform/os.h"

/* For sections of a few dozen instructions. */
#define RK_SPIN_LOCK(rank) RK__RANKED(rk__spin, rank)
#define rk__lock_acquire(lock) rk__spin_acquire(&(lock)->inner, RK__RANK_OF(lock))
#define rk__lock_try(lock) rk__spin_acquire_if_free(&(lock)->inner, RK__RANK_OF(lock))
#define rk__lock_release(lock) rk__spin_release(&(lock)->inner)

/* Waits until a spin lock is free, without writing to it. The caller then sees what was written by
 * every holder that had locked before the call, in the order of sequentially consistent steps. */
#define rk__lock_await_free(lock) rk__spin_await_free(&(lock)->inner, RK__RANK_OF(lock))

/* For sections that make a system call, or whose length varies. */
#define RK_MUTEX(rank) RK__RANKED(pthread_mutex_t, rank)
#define rk__mutex_lock(lock) rk__mutex_acquire(&(lock)->inner, RK__RANK_OF(lock))
#define rk__mutex_unlock(lock) rk__mutex_release(&(lock)->inner)

/* For a thread that is ending the program, and may itself hold the mutex: gives up after about a
 * second, and returns whether it has locked. */
#define rk__mutex_lock_in_time(lock) rk__mutex_acquire_in_time(&(lock)->inner, RK__RANK_OF(lock))

/* Unlocks the mutex, sleeps until woken or `deadline`, which is on the clock of rk__os_now, and
 * locks it again. It may return early. False if the deadline has passed. */
#define rk__condition_wait(condition, lock, deadline)                                              \
    rk__condition_sleep(condition, &(lock)->inner, RK__RANK_OF(lock), deadline)

/* Something that threads sleep for. One mutex guards it, which those who wake them hold too. */
typedef struct {
    _Atomic uint32_t wakes;
    uint32_t sleepers;
} rk__condition;

void rk__condition_wake_one(rk__condition *condition);
void rk__condition_wake_all(rk__condition *condition);

/* One round of waiting for another thread: spins at first, then gives up the CPU, in case that
 * thread has been descheduled. `*rounds` starts at zero. */
RK_API void rk__back_off(unsigned *rounds);

/* The rest serves the macros above. */

#define RK__RANKED(type, rank)                                                                     \
    union {                                                                                        \
        type inner;                                                                                \
        char ranked[0][rank];                                                                      \
    }
#define RK__RANK_OF(lock) ((rk__rank)sizeof *(lock)->ranked)

typedef _Atomic uint32_t rk__spin;

RK_API void rk__spin_wait(rk__spin *spin);
RK_API void rk__mutex_wait(pthread_mutex_t *mutex);
bool rk__mutex_acquire_in_time(pthread_mutex_t *mutex, rk__rank rank);
bool rk__condition_sleep(rk__condition *condition, pthread_mutex_t *mutex, rk__rank rank,
                         int64_t deadline);

static inline bool rk__spin_try(rk__spin *spin) {
    /* Pairs with the release in rk__spin_release. Sequentially consistent for the sake of
     * rk__spin_await_free. */
    return atomic_exchange(spin, 1) == 0;
}

static inline void rk__spin_await_free(rk__spin *spin, rk__rank rank) {
    rk__note_locking(rank);
    for (unsigned rounds = 0; atomic_load(spin) != 0;)
        rk__back_off(&rounds);
}

static inline void rk__spin_acquire(rk__spin *spin, rk__rank rank) {
    rk__note_locking(rank);
    if (RK_UNLIKELY(!rk__spin_try(spin)))
        rk__spin_wait(spin);
    rk__note_locked(spin, rank);
}

static inline bool rk__spin_acquire_if_free(rk__spin *spin, rk__rank rank) {
    rk__note_locking(rank);
    bool locked = rk__spin_try(spin);
    if (locked)
        rk__note_locked(spin, rank);
    return locked;
}

static inline void rk__spin_release(rk__spin *spin) {
    rk__note_unlocked(spin);
    atomic_store_explicit(spin, 0, memory_order_release);
}

static inline void rk__mutex_acquire(pthread_mutex_t *mutex, rk__rank rank) {
    rk__note_locking(rank);
    if (RK_UNLIKELY(pthread_mutex_trylock(mutex) != 0))
        rk__mutex_wait(mutex);
    rk__note_locked(mutex, rank);
}

static inline void rk__mutex_release(pthread_mutex_t *mutex) {
    rk__note_unlocked(mutex);
    pthread_mutex_unlock(mutex);
}

#endif

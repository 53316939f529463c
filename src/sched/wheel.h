/* wheel.h: timers, set and cancelled in constant time. Each scheduler has a wheel of them. */
#ifndef RK_SCHED_WHEEL_H
#define RK_SCHED_WHEEL_H

#include "platform/list.h"
#include "platform/lock.h"

typedef struct rk__wheel rk__wheel;

typedef struct rk__timer {
    rk__node node;
    uint64_t tick;
    _Atomic(rk__wheel *) wheel; /* null unless it is set or firing */
    uint64_t id;                /* the user's; fixed while it is set */
    /* Runs on a scheduler, outside any task, with the wheel locked: so a cancel sees the timer
     * either not fired or wholly fired. It must take constant time, must call rk__timer_repeat or
     * rk__timer_done, and may set or cancel no timer. */
    void (*fire)(struct rk__timer *timer);
} rk__timer;

/* Sets a timer that is not set, for `deadline` on the clock of rk_now. It never fires early. The
 * caller is a running task, and holds no lock. */
void rk__timer_set(rk__timer *timer, int64_t deadline);

/* Stops `timer` if it is set and has this `id`, and says whether it did. Any thread may call. */
bool rk__timer_cancel(rk__timer *timer, uint64_t id);

/* When a timer is due, for a report. The answer is meaningless if it is being set meanwhile. */
int64_t rk__timer_due(const rk__timer *timer);

/* For `fire`: sets the timer again. */
void rk__timer_repeat(rk__timer *timer, int64_t deadline);

/* For `fire`, once at most and before rk__timer_done: has the scheduler call `fn(argument)` next,
 * with the wheel unlocked. */
void rk__timer_afterwards(rk__timer *timer, void (*fn)(uint64_t), uint64_t argument);

/* For `fire`: after this the timer's owner may reuse or free it. */
static inline void rk__timer_done(rk__timer *timer) {
    /* Release pairs with the acquire in rk__timer_cancel and rk__timer_is_set. */
    atomic_store_explicit(&timer->wheel, NULL, memory_order_release);
}

static inline bool rk__timer_is_set(rk__timer *timer) {
    return atomic_load_explicit(&timer->wheel, memory_order_acquire) != NULL;
}

/* The rest is for this floor. */

#define RK_WHEEL_LEVELS 8
#define RK_WHEEL_SLOTS 64

struct rk__wheel {
    RK_SPIN_LOCK(RK_RANK_WHEEL) lock;
    _Atomic uint32_t contenders; /* threads that wait for the lock; relaxed: a hint */
    _Atomic int64_t due;         /* no timer fires before this; written under the lock */
    uint64_t now;                /* in ticks */
    unsigned moving;             /* the level of the slot that is partly moved down, or zero */
    void (*afterwards)(uint64_t argument);
    uint64_t argument;
    uint64_t occupied[RK_WHEEL_LEVELS];
    rk__list slots[RK_WHEEL_LEVELS][RK_WHEEL_SLOTS];
};

/* `wheel` is zeroed. */
void rk__wheel_init(rk__wheel *wheel);

/* Returns whether the wheel is now due sooner. */
bool rk__wheel_add(rk__wheel *wheel, rk__timer *timer, int64_t deadline);

/* Fires timers that are due at `now`. Its work is bounded, so the wheel may still be due. */
void rk__wheel_advance(rk__wheel *wheel, int64_t now);

/* Relaxed: a hint, unless the caller holds the lock. */
static inline int64_t rk__wheel_due(rk__wheel *wheel) {
    return atomic_load_explicit(&wheel->due, memory_order_relaxed);
}

#endif

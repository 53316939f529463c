/* clock.h: turning an rk_time into a point on the clock of rk_now. */
#ifndef RK_SCHED_CLOCK_H
#define RK_SCHED_CLOCK_H

#include "platform/os.h"
#include "rookery/time.h"

/* Adds a duration that is not negative, and saturates at RK_NEVER. */
static inline int64_t rk__later(int64_t time, int64_t duration) {
    return duration >= RK_NEVER - time ? RK_NEVER : time + duration;
}

/* The deadline for `time`: RK_NEVER for never and zero for now, without reading the clock. */
static inline int64_t rk__deadline_of(rk_time time) {
    if (time.ns == RK_NEVER || time.kind == RK_TIME_UNSET)
        return RK_NEVER;
    if (time.ns <= 0)
        return 0;
    return time.kind == RK_TIME_DEADLINE ? time.ns : rk__later(rk_now(), time.ns);
}

static inline bool rk__has_passed(int64_t deadline) {
    return deadline != RK_NEVER && (deadline == 0 || rk_now() >= deadline);
}

/* A stamp is a time to 34 ms, in an even number that is not zero. Stamps repeat after two years. */
uint32_t rk__stamp_now(void);

/* The nanoseconds since `stamp`; zero if it is odd or zero, and so is no stamp. */
int64_t rk__stamp_age(uint32_t stamp);

/* The present stamp, for those who cannot afford to read the clock; or zero while the watchdog, who
 * keeps it, rests. Relaxed: it is only a number. */
typedef struct {
    _Alignas(RK_CACHE_LINE) _Atomic uint32_t value;
} rk__kept_stamp;

extern __attribute__((visibility("hidden"))) rk__kept_stamp rk__present_stamp;

static inline uint32_t rk__stamp_if_kept(void) {
    return atomic_load_explicit(&rk__present_stamp.value, memory_order_relaxed);
}

/* For the watchdog, before each sleep: whether the sleep will be short. */
void rk__stamp_keep(bool keep);

#endif

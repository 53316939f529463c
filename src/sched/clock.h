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

#endif

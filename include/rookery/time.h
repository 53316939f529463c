/* time.h: durations and deadlines on the monotonic clock. */
#ifndef ROOKERY_TIME_H
#define ROOKERY_TIME_H

#include "base.h"

RK_BEGIN_DECLS

/** How the `ns` of an rk_time is meant. */
typedef enum rk_time_kind {
    RK_TIME_UNSET,
    RK_TIME_DURATION, /**< from when it is used */
    RK_TIME_DEADLINE  /**< on the clock of rk_now */
} rk_time_kind;

/** A duration or a deadline; every call that waits takes either. Zeroed, it is unset: an option
 * takes its default, and a wait has no end. An option that is given a bare number is refused. */
typedef struct rk_time {
    int64_t ns;
    int64_t kind; /* an rk_time_kind */
} rk_time;

/* Saturates, and stays a constant expression for static initialisers. A constant is the only
 * count that is evaluated more than once. */
#define RK__NS(count, unit)                                                                        \
    (__builtin_constant_p(count) ? RK__SATURATE((double)(count) * (unit))                          \
                                 : rk__saturate((double)(count) * (unit)))
#define RK__SATURATE(ns) ((ns) >= 4e18 ? INT64_MAX : (ns) > 0 ? (int64_t)((ns) + 0.5) : 0)

static inline int64_t rk__saturate(double ns) {
    return RK__SATURATE(ns);
}

/** Durations. The count may be fractional; a negative one is zero, and over a century is for ever.
 */
#define RK_NANOS(count) RK__STRUCT(rk_time, RK__NS(count, 1.0), RK_TIME_DURATION)
#define RK_MICROS(count) RK__STRUCT(rk_time, RK__NS(count, 1e3), RK_TIME_DURATION)
#define RK_MILLIS(count) RK__STRUCT(rk_time, RK__NS(count, 1e6), RK_TIME_DURATION)
#define RK_SECONDS(count) RK__STRUCT(rk_time, RK__NS(count, 1e9), RK_TIME_DURATION)

/** A wait with no end, and one that only looks. */
#define RK_FOREVER RK__STRUCT(rk_time, INT64_MAX, RK_TIME_DURATION)
#define RK_NO_WAIT RK__STRUCT(rk_time, 0, RK_TIME_DURATION)

/** The runtime's monotonic clock, in nanoseconds from an arbitrary start. Any thread may call. */
RK_API int64_t rk_now(void);

/** Fixes a duration to a point in time, so that several waits can share it. A deadline is
 * returned as it is. */
RK_API rk_time rk_deadline(rk_time time);

/** The nanoseconds until `time`: zero if it has passed, INT64_MAX if it never comes. */
RK_API int64_t rk_remaining(rk_time time);

RK_END_DECLS

#endif

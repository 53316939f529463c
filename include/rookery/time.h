/* time.h: durations and deadlines on the monotonic clock. */
#ifndef ROOKERY_TIME_H
#define ROOKERY_TIME_H

#include "base.h"

#ifdef __cplusplus
extern "C++" {
#include <type_traits>
}
#endif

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
 * count that is evaluated more than once. An integer takes no floating-point arithmetic at run
 * time, so it cannot trap or depend on the rounding mode. */
#define RK__NS(count, unit)                                                                        \
    (__builtin_constant_p(count) ? RK__SATURATE((double)(count), unit) : RK__NS_NOW(count, unit))
#define RK__SATURATE(count, unit)                                                                  \
    ((count) >= 4e18 / (unit) ? INT64_MAX : (count) > 0 ? (int64_t)((count) * (unit) + 0.5) : 0)

__extension__ typedef __int128 rk__any_integer;

static inline int64_t rk__whole_ns(rk__any_integer count, int64_t unit) {
    return count >= INT64_C(4000000000000000000) / unit ? INT64_MAX
           : count > 0                                  ? (int64_t)count * unit
                                                        : 0;
}

static inline int64_t rk__real_ns(double count, int64_t unit) {
    return __builtin_isnan(count) ? 0 : RK__SATURATE(count, (double)unit);
}

#ifdef __cplusplus
extern "C++" {
template <typename T> inline int64_t rk__ns(const T &count, int64_t unit) {
    if constexpr (std::is_integral<T>::value || std::is_enum<T>::value)
        return rk__whole_ns(static_cast<rk__any_integer>(count), unit);
    else
        return rk__real_ns((double)count, unit);
}
}
#define RK__NS_NOW(count, unit) rk__ns(count, (int64_t)(unit))
#else
#define RK__NS_NOW(count, unit)                                                                    \
    (__builtin_classify_type(count) == __builtin_classify_type(0.0)                                \
         ? rk__real_ns((double)(count), (int64_t)(unit))                                           \
         : rk__whole_ns((rk__any_integer)(count), (int64_t)(unit)))
#endif

/* Before version 13, GCC refuses a compound literal inside a static one. So inside a list such as
 * RK_CHILDREN a duration must be plain braces. The list expands its items within RK__ITEMS, and a
 * macro does not expand within itself: that is how RK__IF_IN_LIST can tell where it is. */
#if defined(__GNUC__) && __GNUC__ < 13 && !defined(__clang__) && !defined(__cplusplus)
#define RK__ITEMS(nothing, ...) nothing##__VA_ARGS__
#define RK__IF_IN_LIST(then, otherwise) RK__THIRD(RK__ITEMS(, 0, 0), otherwise, then, 0)
#define RK__THIRD(...) RK__THIRD_NOW(__VA_ARGS__)
#define RK__THIRD_NOW(first, second, third, ...) third
#define RK__BRACES(type, ...)                                                                      \
    { __VA_ARGS__ }
#define RK__DURATION(ns) RK__IF_IN_LIST(RK__BRACES, RK__STRUCT)(rk_time, ns, RK_TIME_DURATION)
#else
#define RK__DURATION(ns) RK__STRUCT(rk_time, ns, RK_TIME_DURATION)
#endif

/** Durations. The count may be fractional; a negative one is zero, and over a century is for ever.
 */
#define RK_NANOS(count) RK__DURATION(RK__NS(count, 1.0))
#define RK_MICROS(count) RK__DURATION(RK__NS(count, 1e3))
#define RK_MILLIS(count) RK__DURATION(RK__NS(count, 1e6))
#define RK_SECONDS(count) RK__DURATION(RK__NS(count, 1e9))

/** A wait with no end, and one that only looks. */
#define RK_FOREVER RK__DURATION(INT64_MAX)
#define RK_NO_WAIT RK__DURATION(0)

/** The runtime's monotonic clock, in nanoseconds from an arbitrary start. Any thread may call. */
RK_API int64_t rk_now(void);

/** Fixes a duration to a point in time, so that several waits can share it. A deadline is
 * returned as it is. */
RK_API rk_time rk_deadline(rk_time time);

/** The nanoseconds until `time`: zero if it has passed, INT64_MAX if it never comes. */
RK_API int64_t rk_remaining(rk_time time);

RK_END_DECLS

#endif

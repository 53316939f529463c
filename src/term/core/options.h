/* options.h: refusing the structs that a program fills in, for the mistakes that C lets through. */
#ifndef RK_TERM_CORE_OPTIONS_H
#define RK_TERM_CORE_OPTIONS_H

#include "rookery/time.h"
#include "sched/failure.h"
#include "sched/task.h"

/* A later release gives reserved words a meaning, which this one must not ignore. */
#define RK_RESERVED_FAULT                                                                          \
    "a reserved word is set: the struct was not zeroed, or is for a later release"

static inline bool rk__any_set(const uint64_t *words, size_t count) {
    uint64_t all = 0;
    for (size_t i = 0; i < count; i++)
        all |= words[i];
    return all != 0;
}

#define RK_USES_RESERVED(object) rk__any_set((object)->reserved, RK_COUNT_OF((object)->reserved))

/* `object`, which may be null, points to a struct of the type named. */
#define RK_CHECK_RESERVED(type, object)                                                            \
    rk__check_reserved(#type, object, offsetof(type, reserved), RK_COUNT_OF((object)->reserved))

static inline void rk__check_reserved(const char *type, const void *object, size_t offset,
                                      size_t count) {
    if (RK_UNLIKELY(object && rk__any_set((const void *)((const char *)object + offset), count)))
        rk__fail("badarg", "%s: " RK_RESERVED_FAULT, type);
}

/* `.timeout = 5000` compiles, and sets `ns` alone. */
static inline bool rk__is_bare_number(rk_time time) {
    return time.kind == RK_TIME_UNSET && time.ns != 0;
}

/* Refuses a time that is set, and is no duration. `field` is such as "rk_child.shutdown". */
static inline void rk__check_duration(const char *field, rk_time time) {
    if (time.kind != RK_TIME_DURATION && (time.kind != RK_TIME_UNSET || time.ns != 0))
        rk__fail("badarg", "%s must be a duration, such as RK_SECONDS(5), and not a %s", field,
                 time.kind == RK_TIME_DEADLINE ? "deadline" : "bare number");
}

/* Refuses a description that other processes will read, if it lies where they must not look. */
static inline void rk__check_lasting(const char *type, const void *object) {
    if (RK_UNLIKELY(rk__is_unlendable_local(object)))
        rk__fail("badarg", "%s: it is a local variable of a process; declare it `static const`",
                 type);
}

#endif

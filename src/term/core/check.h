/* check.h: refusing the arguments of public calls. */
#ifndef RK_TERM_CORE_CHECK_H
#define RK_TERM_CORE_CHECK_H

#include "heap/word.h"
#include "sched/failure.h"

/* Ends the running process with `badarg`: "FUNCTION: expected EXPECTED, got GOT". */
RK_API RK_NORETURN RK_COLD void rk__bad_argument(const char *function, const char *expected,
                                                 rk_term got);

/* Calls rk__bad_argument in the name of the enclosing function, unless `condition` holds. */
#define RK_CHECK_ARGUMENT(condition, expected, got)                                                \
    (RK_LIKELY(condition) ? (void)0 : rk__bad_argument(__func__, expected, got))

/* Refuses RK_NONE. */
#define RK_CHECK_TERM(term) RK_CHECK_ARGUMENT(!rk__is_none(term), "a term", RK_NONE)

/* Refuses RK_NONE among `count` items. */
static inline void rk__check_terms(const char *function, size_t count, const rk_term *items) {
    for (size_t i = 0; i < count; i++)
        if (RK_UNLIKELY(rk__is_none(items[i])))
            rk__bad_argument(function, "a term", RK_NONE);
}

static inline void rk__check_pointer(const char *function, const void *pointer,
                                     const char *expected) {
    if (RK_UNLIKELY(!pointer))
        rk__fail("badarg", "%s: expected %s, got a null pointer", function, expected);
}

#endif

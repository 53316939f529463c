/* refusal.h: a test that one expression ends its process. */
#ifndef TESTS_TERM_REFUSAL_H
#define TESTS_TERM_REFUSAL_H

#include "support/harness.h"

/* The last argument, which may use `self`, must end with `{Kind, Detail}`; Detail has `detail`.
 * For a lack of memory the reason is just the kind, and the detail is in the log. */
#define REFUSAL_TEST(name, kind, detail, ...)                                                      \
    static void name##_attempt(rk_proc *self, rk_term arg) {                                       \
        (void)self, (void)arg, (void)(__VA_ARGS__);                                                \
    }                                                                                              \
    PROCESS_TEST(name) {                                                                           \
        rk_term reason = exit_reason_of(self, name##_attempt, RK_NIL);                             \
        check_term(self, rk_is_tuple(reason) ? rk_element(reason, 0) : reason, #kind);             \
        if (rk_is_tuple(reason))                                                                   \
            check_term_contains(self, reason, detail);                                             \
        else                                                                                       \
            check_logged(detail);                                                                  \
    }

#endif

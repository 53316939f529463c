/* terms.c: the checks on terms. */
#include "support/harness.h"

#include <string.h>

enum {
    SHOWN_BYTES = 2048
};

static RK_NORETURN void fail_with_terms(HARNESS_AT, const char *what, rk_term found,
                                        const char *relation, rk_term expected) {
    char found_text[SHOWN_BYTES], expected_text[SHOWN_BYTES];
    rk_format(found_text, sizeof found_text, found);
    rk_format(expected_text, sizeof expected_text, expected);
    harness_fail(file, line, "%s\n    is: %s\n   %s: %s", what, found_text, relation,
                 expected_text);
}

void harness_check_equal(HARNESS_AT, const char *what, rk_proc *self, rk_term found,
                         rk_term expected) {
    if (!rk_equal(found, expected))
        fail_with_terms(file, line, what, found, "not", expected);
}

void harness_check_term(HARNESS_AT, const char *what, rk_proc *self, rk_term found,
                        const char *text) {
    rk_term expected;
    if (rk_parse(self, text, strlen(text), &expected) != RK_OK)
        fail_with_terms(file, line, what, found, "the expected text is no term", rk_reason(self));
    harness_check_equal(file, line, what, self, found, expected);
}

void harness_check_term_contains(HARNESS_AT, const char *what, rk_proc *self, rk_term found,
                                 const char *part) {
    rk_term text = rk_to_text(self, found);
    harness_check_contains(file, line, what, rk_c_string(self, text), part);
    RK_KEEP_ALIVE(text);
}

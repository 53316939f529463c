/* check.c: the report of a wrong argument. */
#include "term/core/check.h"

#include "term/text/print.h"

void rk__bad_argument(const char *function, const char *expected, rk_term got) {
    char text[RK_BRIEF_SIZE];
    rk__fail("badarg", "%s: expected %s, got %s", function, expected,
             rk__is_none(got) ? "RK_NONE" : rk__brief(got, text));
}

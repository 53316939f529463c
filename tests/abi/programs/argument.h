/* argument.h: prints what a call site makes of its one argument, in C and in C++. */
#ifndef TESTS_ABI_PROGRAMS_ARGUMENT_H
#define TESTS_ABI_PROGRAMS_ARGUMENT_H

#include <rookery/pattern.h>

#include <inttypes.h>
#include <stdio.h>

/* An argument's word is shown unless it is an address. */
static inline void show_argument(const char *what, rk_case site) {
    const uint8_t *kinds = site.pattern->kinds;
#ifdef __cplusplus
    const char *kind_of_fact = "c++";
#else
    const char *kind_of_fact = "baked";
#endif
    printf("%s the pattern argument %s: kinds {%d, %d}", kind_of_fact, what, kinds[0], kinds[1]);
    if (kinds[0] < RK_ARG_TEXT)
        printf(", word %#" PRIx64, site.args[0].natural);
    putchar('\n');
}

#endif

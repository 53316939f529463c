/* argument.h: the numbers on the command lines of the parallel examples. */
#ifndef EXAMPLES_ARGUMENT_H
#define EXAMPLES_ARGUMENT_H

#include <rookery.h>
#include <stdio.h>
#include <stdlib.h>

static inline RK_NORETURN void usage(rk_proc *self, const char *text) {
    fprintf(stderr, "usage: %s\n", text);
    rk_halt(self, 2);
}

/* The value of `argument`. Ends the program unless it is a number from `least` to `most`. */
static inline long number(rk_proc *self, rk_term argument, const char *name, long least,
                          long most) {
    const char *text = rk_c_string(self, argument);
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < least || value > most) {
        fprintf(stderr, "%s must be a whole number from %ld to %ld, and \"%s\" is not\n", name,
                least, most, text);
        rk_halt(self, 2);
    }
    return value;
}

#endif

/* program.h: a compiled pattern. It never changes, and is shared by all threads. */
#ifndef RK_TERM_PROGRAM_H
#define RK_TERM_PROGRAM_H

#include "heap/word.h"
#include "rookery/pattern.h"

typedef struct rk__program {
    bool needs_no_check; /* it can match, whatever its arguments hold */
} rk__program;

static inline const rk__program *rk__program_of(const rk_pattern *pattern) {
    /* Acquire pairs with the release that publishes a program. */
    return __atomic_load_n(&pattern->program, __ATOMIC_ACQUIRE);
}

#endif

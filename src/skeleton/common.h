/* common.h: what all the skeletons use. */
#ifndef RK_SKELETON_COMMON_H
#define RK_SKELETON_COMMON_H

#include "rookery/pattern.h"
#include "rookery/skeleton.h"
#include "rookery/term.h"
#include "term/core/data.h"

/* The function that rk__function_name gave `name` for. Ends `self` if this PE has none. */
rk_any_fn *rk__function_or_fail(rk_term name);

/* Returns `result`, which a user's function returned; ends the process if it is RK_NONE. */
rk_term rk__returned(rk_term result);

/* A term that may be RK_NONE travels as a list of one or none. */
static inline rk_term rk__wrap(rk_proc *self, rk_term term) {
    return rk_is_none(term) ? RK_NIL : rk_cons(self, term, RK_NIL);
}

static inline rk_term rk__unwrap(rk_term list) {
    return rk_is_nil(list) ? RK_NONE : rk_head(list);
}

/* Waits for the one value that a skeleton's own process fills `placeholder` with, and closes it. */
rk_status rk__await_outcome(rk_proc *self, rk_term placeholder, rk_term *value);

/* The launched PE that is `steps` after the caller's, or the next that is not known to be gone. */
rk_pe rk__living_pe(rk_proc *self, size_t steps);

#endif

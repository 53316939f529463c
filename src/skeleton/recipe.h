/* recipe.h: the functions and the shared input of a job, in a form that crosses PEs. */
#ifndef RK_SKELETON_RECIPE_H
#define RK_SKELETON_RECIPE_H

#include "rookery/pattern.h"
#include "rookery/term.h"
#include "skeleton/job.h"

/* Keep it in a local variable. */
typedef struct {
    rk__job_kind kind;
    rk_any_fn *fn; /* an rk_item_fn, or for a pool or a division an rk_task_fn */
    rk_combine_fn *combine;
    rk_term shared;
} rk__recipe;

/* Refuses, in the name of `caller`, a function that the kind needs and that is not registered. */
rk_term rk__recipe_pack(const char *caller, rk_proc *self, const rk__recipe *recipe);

/* Fetches the shared input, and ends `self` if it cannot. Yields. */
rk__recipe rk__recipe_open(rk_proc *self, rk_term packed);

/* The function that rk__function_name gave `name` for. Ends `self` if this PE has none. */
rk_any_fn *rk__function_or_fail(rk_term name);

/* Returns `result`, which a user's function returned; ends the process if it is RK_NONE. */
rk_term rk__returned(rk_term result);

/* Runs the rk_task_fn, and checks the list that it leaves. */
rk_term rk__recipe_task(rk_proc *self, const rk__recipe *recipe, rk_term task, rk_term *more);

rk_term rk__recipe_combine(rk_proc *self, const rk__recipe *recipe, rk_term left, rk_term right);

/* A term that may be RK_NONE travels as a list of one or none. */
static inline rk_term rk__wrap(rk_proc *self, rk_term term) {
    return rk_is_none(term) ? RK_NIL : rk_cons(self, term, RK_NIL);
}

static inline rk_term rk__unwrap(rk_term list) {
    return rk_is_nil(list) ? RK_NONE : rk_head(list);
}

/* The length of `list`, which the public function `caller` was given as `expected`. */
size_t rk__checked_length(const char *caller, const char *expected, rk_term list);

/* Waits for the one value that a skeleton's own process fills `placeholder` with, and closes it. */
rk_status rk__await_outcome(rk_proc *self, rk_term placeholder, rk_term *value);

#endif

/* recipe.h: the functions and the shared input of a job, in a form that crosses PEs. */
#ifndef RK_SKELETON_RECIPE_H
#define RK_SKELETON_RECIPE_H

#include "skeleton/common.h"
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

/* Runs the rk_task_fn, and checks the list that it leaves. */
rk_term rk__recipe_task(rk_proc *self, const rk__recipe *recipe, rk_term task, rk_term *more);

rk_term rk__recipe_combine(rk_proc *self, const rk__recipe *recipe, rk_term left, rk_term right);

#endif

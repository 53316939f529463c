/* job_spec.h: the functions and the shared input of a job, in a form that crosses PEs. */
#ifndef RK_SKELETON_JOB_SPEC_H
#define RK_SKELETON_JOB_SPEC_H

#include "skeleton/common.h"
#include "skeleton/job.h"

/* Keep it in a local variable. */
typedef struct {
    rk__job_kind kind;
    rk_any_fn *fn; /* an rk_item_fn, or for a pool or a division an rk_task_fn */
    rk_combine_fn *combine;
    rk_term shared;
} rk__job_spec;

/* Refuses, in the name of `caller`, a function that the kind needs and that is not registered. */
rk_term rk__job_spec_pack(const char *caller, rk_proc *self, const rk__job_spec *spec);

/* Fetches the shared input, and ends `self` if it cannot. Yields. */
rk__job_spec rk__job_spec_open(rk_proc *self, rk_term packed);

/* Runs the rk_task_fn, and checks the list that it leaves. */
rk_term rk__job_spec_task(rk_proc *self, const rk__job_spec *spec, rk_term task, rk_term *more);

rk_term rk__job_spec_combine(rk_proc *self, const rk__job_spec *spec, rk_term left, rk_term right);

#endif

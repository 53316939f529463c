/* divide.h: divide and conquer, as a pool whose tasks split when they have run for long enough. */
#ifndef RK_SKELETON_DIVIDE_H
#define RK_SKELETON_DIVIDE_H

#include "skeleton/job_spec.h"
#include "skeleton/work_queue.h"

/* The task that solves the whole of `problem`. */
rk_term rk__divide_root(rk_proc *self, rk_term problem);

/* What the user would know `task` by: its problem, or the list of solutions that it combines. */
rk_term rk__divide_subject(rk_term task);

/* A worker's half: works on `task` until it is solved or `deadline` has passed, and returns a
 * report for the other half. */
rk_term rk__divide_work(rk_proc *self, const rk__job_spec *spec, rk_term task, int64_t deadline);

/* The problems that wait for their parts' solutions. Keep it in a local variable. */
typedef struct {
    rk_term open; /* a map, by number */
    int64_t made;
    rk_term solution; /* of the root, once it is known */
} rk__divide_tree;

/* The coordinator's half: takes in a report, and adds the tasks that follow from it. */
void rk__divide_absorb(rk_proc *self, rk__divide_tree *tree, rk__work_queue *work_queue,
                       rk_term report);

#endif

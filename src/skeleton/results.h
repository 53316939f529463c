/* results.h: what a coordinator does with the items that are settled. Each is settled once. The
 * calls wait while the reader of a job is a window behind. */
#ifndef RK_SKELETON_RESULTS_H
#define RK_SKELETON_RESULTS_H

#include "skeleton/divide.h"

/* Keep it in a local variable. */
typedef struct {
    rk__job *job;
    rk__work_queue *work_queue; /* takes the tasks that tasks make */
    rk_term channel;
    size_t delivered;  /* a count; in an ordered job, also the index that is due */
    rk_term early;     /* results that came before their turn, in a map by first index */
    rk_term gathered;  /* the results so far, reversed; or what they have been reduced to */
    rk__job_spec spec; /* only of a reduction */
    rk__divide_tree tree;
} rk__results;

rk__results rk__results_new(rk_proc *self, rk__work_queue *work_queue, rk_term channel,
                            rk_term spec, rk_term initial);

/* Settles `count` items from the index `first`, with the `values` that their worker sent. */
void rk__results_succeed(rk_proc *self, rk__results *results, size_t first, size_t count,
                         rk_term values);

/* Settles one item as failed. That ends `self`, unless the job streams. */
void rk__results_fail(rk_proc *self, rk__results *results, size_t index, rk_term item,
                      rk_term reason);

/* Gives the caller its value, if it waits for one. */
void rk__results_finish(rk_proc *self, const rk__results *results);

#endif

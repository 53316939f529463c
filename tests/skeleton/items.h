/* items.h: what the scenarios of the skeletons share. */
#ifndef TESTS_SKELETON_ITEMS_H
#define TESTS_SKELETON_ITEMS_H

#include "pe/scenario.h"
#include "support/probes.h"

extern const scenario result_scenarios[], job_scenarios[], failure_scenarios[], shape_scenarios[];

/* How many items make many batches. */
long many(void);

/* Does as its item says, and returns the item. The shared input is the pid to tell, if any.
 *
 *   {exit, Reason}   {segv, _}   {kill_pe, _}     end its process, or its PE
 *   {spin, _}   {sleep, _}   {poll, _}            never finish; the last does when it is cancelled
 *   {ask, _}                                      sends `{asks, Item, Pid}`, and does as answered
 *   {tell, _}                                     sends `{ran, Item}`
 */
rk_term obey(rk_proc *self, rk_term item, rk_term shared);

rk_term square(rk_proc *self, rk_term item, rk_term shared);
rk_term add(rk_proc *self, rk_term left, rk_term right, rk_term shared);

/* Task N has the result N, and makes the tasks 2N and 2N + 1, as far as the shared input. */
rk_term branch(rk_proc *self, rk_term task, rk_term shared, rk_term *more);

/* The list of 1 to `count`, with `odd` in place of the item at `index`. */
rk_term with_one(rk_proc *self, long count, long index, rk_term odd);

/* Waits until `item` asks, and returns the pid of its worker. */
rk_term asker(rk_proc *self, rk_term item);

rk_job_result next_result(rk_proc *self, rk_term job);
rk_job_stats progress_of(rk_term job);

/* Reads the rest of an ordered job of `obey` to its end. Every item must come back as it was, apart
 * from those that fail; returns the list of those, as `{Index, Reason}`. */
rk_term failures_of(rk_proc *self, rk_term job, rk_term items);

/* That `fn` ends its process with a `badarg` whose text has `part`. */
void check_refused(rk_proc *self, rk_proc_fn *fn, const char *part);

#endif

/* worker.h: the process that runs items, and the keeper that looks after it.
 *
 * A worker asks for each batch with a channel, so its mailbox is left to the items. The coordinator
 * fills those channels in turn with `{Budget, Items}`: no item is to be begun later than Budget
 * nanoseconds after the first. The coordinator is sent, with Keeper and Worker being pids:
 *
 *   {ready, Keeper, Worker, Channels}
 *   {done, Keeper, Worker, {Count, Values, Nanoseconds, Channel}}  the first Count items succeeded
 *   {dying, Keeper, Worker, {Count, Values}}                       so did these, but not the next
 *   {ended, Keeper, Lost, Reason}        the worker is gone; if Lost, because its PE died
 *
 * Values has one term for each item, or in a reduction one for all. In a pool that term is
 * `[More | WrappedResult]`. A keeper is sent `stop` to end its worker, and after `ended`, `again`
 * for a new one. A keeper ends, and ends its worker, when the coordinator does.
 */
#ifndef RK_SKELETON_WORKER_H
#define RK_SKELETON_WORKER_H

#include "rookery/base.h"

/* A worker's body. `arg` is `{Keeper, Orders}`, and Orders is `{Coordinator, Prefetch, Spec}`. */
void rk__work(rk_proc *self, rk_term arg);

/* Starts a keeper on this PE, and returns its pid. Yields. */
rk_term rk__keeper_start(rk_proc *self, rk_term orders, bool isolate);

/* An rk_compute_fn that starts keepers, and returns the list of their pids. `arg` is
 * `{Orders, Isolate, Workers, Most}`, where zero Workers means one for each scheduler. */
rk_term rk__start_keepers(rk_proc *self, rk_term arg);

/* How many schedulers this PE has. */
size_t rk__core_count(void);

#endif

/* job.h: what the caller of a map or a pool and its coordinator share.
 *
 * One engine runs them all. A coordinator on the caller's PE hands out batches (work_queue.c),
 * judges failures (coordinator.c) and puts results together (results.c). Each worker (worker.c) has
 * a keeper, which starts it, stops it and says how it ended (keeper.c). Design:
 * docs/design/skeletons.md
 */
#ifndef RK_SKELETON_JOB_H
#define RK_SKELETON_JOB_H

#include "rookery/resource.h"
#include "rookery/skeleton.h"

#include <stdatomic.h>

typedef enum {
    RK_JOB_MAP,
    RK_JOB_REDUCE,
    RK_JOB_POOL,
    RK_JOB_DIVIDE
} rk__job_kind;

/* The object of a resource. */
typedef struct {
    /* Fixed before the coordinator starts. Zero stands for what it does in rk_job_options. */
    rk__job_kind kind;
    bool streams; /* results one by one, failures among them; otherwise one value at the end */
    bool ordered, isolate;
    uint32_t workers, prefetch, retries;
    size_t batch, window;
    int64_t item_timeout;                 /* ns; INT64_MAX for none */
    int64_t timeout_pause, failure_pause; /* ns, before an item is first retried */

    /* Only the coordinator writes these. Relaxed: they are statistics. */
    _Atomic size_t total, running, succeeded, failed, retried, live_workers;
} rk__job;

extern const rk_resource_type rk__job_type;

static inline size_t rk__job_read(const _Atomic size_t *counter) {
    return atomic_load_explicit(counter, memory_order_relaxed);
}

static inline void rk__job_write(_Atomic size_t *counter, size_t value) {
    atomic_store_explicit(counter, value, memory_order_relaxed);
}

static inline void rk__job_count(_Atomic size_t *counter, size_t more) {
    rk__job_write(counter, rk__job_read(counter) + more);
}

/* The coordinator's body. `arg` is `{Job, Channel, Spec, Items, Initial, Pes}`. */
void rk__coordinate(rk_proc *self, rk_term arg);

#endif

/* run_next.h: the task that a worker's running task last woke, which follows it within the slice.
 *
 * Only the worker's own thread puts a task here, so filling an empty place takes a plain store. Any
 * thread may take the task: a thief, or whoever relieves the worker. Release and acquire pass it
 * from its waker to its taker. Zeroed, the place is empty.
 */
#ifndef RK_SCHED_RUN_NEXT_H
#define RK_SCHED_RUN_NEXT_H

#include "sched/queue.h"

typedef struct {
    _Atomic(rk__task *) task;
    _Atomic uint32_t followed; /* relaxed: stands still while the worker neglects its task */
} rk__run_next;

/* Relaxed: a hint, except that the place's own worker can trust an answer of false. */
static inline bool rk__run_next_waits(rk__run_next *place) {
    return atomic_load_explicit(&place->task, memory_order_relaxed) != NULL;
}

/* For the worker. Returns the task that `task` has displaced, or null. */
static inline rk__task *rk__run_next_put(rk__run_next *place, rk__task *task) {
    if (RK_UNLIKELY(rk__run_next_waits(place)))
        return atomic_exchange_explicit(&place->task, task, memory_order_acq_rel);
    atomic_store_explicit(&place->task, task, memory_order_release);
    return NULL;
}

/* Null if there is none, or another thread came first. */
static inline rk__task *rk__run_next_take(rk__run_next *place) {
    return atomic_exchange_explicit(&place->task, NULL, memory_order_acquire);
}

/* As rk__run_next_take, for the place's own worker, which is about to run the task. */
static inline rk__task *rk__run_next_follow(rk__run_next *place) {
    uint32_t count = atomic_load_explicit(&place->followed, memory_order_relaxed);
    atomic_store_explicit(&place->followed, count + 1, memory_order_relaxed);
    return rk__run_next_take(place);
}

/* Moves the task, if there is one, to `queue`, and says whether it did. */
static inline bool rk__run_next_demote(rk__run_next *place, rk__run_queue *queue) {
    rk__task *task = rk__run_next_waits(place) ? rk__run_next_take(place) : NULL;
    if (task)
        rk__run_queue_add(queue, task, RK_RUN_URGENT);
    return task != NULL;
}

#endif

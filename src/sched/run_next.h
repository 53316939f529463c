/* run_next.h: the task that a worker's running task last woke, which follows it within the slice.
 *
 * Only the worker's own thread puts a task here, so filling an empty place takes a plain store. Any
 * thread may take the task: a thief, or whoever relieves the worker. Release and acquire pass it
 * from its waker to its taker. Zeroed, the place is empty.
 *
 * The worker itself usually takes it with no atomic exchange. A task that is about to wait closes
 * the place, and then locks its process, which is a full barrier; the worker then reads `thieves`.
 * A thief counts itself there, and then reads `is_closed`. So at least one of them sees the other.
 * Model: run_next.pml
 */
#ifndef RK_SCHED_RUN_NEXT_H
#define RK_SCHED_RUN_NEXT_H

#include "platform/compiler.h"

#include <stdatomic.h>

/* Whether every atomic read-modify-write is a full barrier. */
#if defined(__x86_64__)
#define RK_LOCKING_IS_A_BARRIER true
#else
#define RK_LOCKING_IS_A_BARRIER false
#endif

typedef struct {
    _Atomic(struct rk__task *) task;
    _Atomic uint32_t followed; /* relaxed: stands still while the worker neglects its task */
    _Atomic uint16_t thieves;
    _Atomic bool is_closed;
} rk__run_next;

/* Relaxed: a hint, except that the place's own worker can trust an answer of false. */
static inline bool rk__run_next_waits(rk__run_next *place) {
    return atomic_load_explicit(&place->task, memory_order_relaxed) != NULL;
}

/* For the worker. Returns the task that `task` has displaced, or null. */
static inline struct rk__task *rk__run_next_put(rk__run_next *place, struct rk__task *task) {
    if (RK_UNLIKELY(rk__run_next_waits(place)))
        return atomic_exchange_explicit(&place->task, task, memory_order_acq_rel);
    atomic_store_explicit(&place->task, task, memory_order_release);
    return NULL;
}

/* For the worker, just before an atomic read-modify-write. Soon after that it either follows or
 * reopens. */
static inline void rk__run_next_close(rk__run_next *place) {
    if (RK_LOCKING_IS_A_BARRIER) {
        atomic_store_explicit(&place->is_closed, true, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
    }
}

static inline void rk__run_next_reopen(rk__run_next *place) {
    /* Release shows a thief that the place has been emptied. */
    if (RK_LOCKING_IS_A_BARRIER)
        atomic_store_explicit(&place->is_closed, false, memory_order_release);
}

/* Null if there is none, if another thread came first, or if the worker is about to take it. */
static inline struct rk__task *rk__run_next_take(rk__run_next *place) {
    atomic_fetch_add(&place->thieves, 1);
    struct rk__task *task =
        atomic_load(&place->is_closed)
            ? NULL
            : atomic_exchange_explicit(&place->task, NULL, memory_order_acquire);
    atomic_fetch_sub(&place->thieves, 1);
    return task;
}

/* For the worker, which is about to run the task. Null if a thief came first. */
static inline struct rk__task *rk__run_next_follow(rk__run_next *place) {
    uint32_t count = atomic_load_explicit(&place->followed, memory_order_relaxed);
    atomic_store_explicit(&place->followed, count + 1, memory_order_relaxed);
    struct rk__task *task;
    if (RK_LIKELY(atomic_load_explicit(&place->is_closed, memory_order_relaxed) &&
                  atomic_load(&place->thieves) == 0)) {
        task = atomic_load_explicit(&place->task, memory_order_relaxed);
        atomic_store_explicit(&place->task, NULL, memory_order_relaxed);
    } else {
        task = atomic_exchange_explicit(&place->task, NULL, memory_order_relaxed);
    }
    rk__run_next_reopen(place);
    return task;
}

#endif

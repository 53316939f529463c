/* spares.c: the bounded pool of workers, and the hand-off of a scheduler from one to another.
 *
 * A worker's `watch` says whether it is in a slice. To relieve it is to swap RUNNING for RELIEVED
 * there. It learns of that when it ends the slice, and becomes a spare. So exactly one worker at a
 * time fires a scheduler's timers and sleeps for it. Model: spares.pml
 */
#include "memory/pool.h"
#include "memory/thread_cache.h"
#include "platform/fault.h"
#include "platform/lock.h"
#include "sched/poller.h"
#include "sched/seeded.h"
#include "sched/worker.h"
#include "telemetry/control.h"
#include "telemetry/emit.h"

#include <errno.h>

/* A worker's own stack runs timers, destructors and the log's handler, but no task. */
#define WORKER_STACK ((size_t)512 << 10)

static struct {
    RK_MUTEX(RK_RANK_WORKERS) mutex; /* guards `spares`, and growth */
    rk__worker *spares;
    char *all;
    size_t capacity;
    _Atomic size_t count; /* release publishes a worker of `all` */
} workers;

/* Neighbours share no cache line, nor a pair that is fetched together. */
static size_t stride(void) {
    return rk__round_up(sizeof(rk__worker), 2 * (size_t)RK_CACHE_LINE);
}

size_t rk__worker_count(void) {
    return atomic_load_explicit(&workers.count, memory_order_acquire);
}

rk__worker *rk__worker_at(size_t index) {
    return (rk__worker *)(workers.all + index * stride());
}

void rk__worker_enter(rk__worker *worker) {
    rk__thread_enter(&worker->head.thread);
    worker->thread_errno = &errno;
    worker->exceptions = rk__thread_exceptions(&worker->no_exceptions);
    worker->unusual = worker->guest || rk__sched.watched;
    if (rk__sched.watched)
        rk__os_thread_stack(&worker->stack_low, &worker->stack_top);
    rk__stack_cache_open(&worker->stacks);
}

void rk__worker_leave(rk__worker *worker) {
    rk__stack_cache_flush(&worker->stacks);
    rk__telemetry_leave_thread();
    rk__thread_leave();
}

/* The mutex is held. */
static void add_spare(rk__worker *worker) {
    worker->next = workers.spares;
    workers.spares = worker;
}

static void *worker_main(void *argument) {
    rk__worker *worker = argument;
    rk__os_adopt_thread("rk-scheduler");
    void *fault_stack = rk__fault_stack_open();
    rk__worker_enter(worker);
    while (!rk__stopping()) {
        rk__event_wait(&worker->wake_event);
        if (rk__stopping())
            break;
        rk__serve(worker);
        rk__stack_cache_flush(&worker->stacks);
        rk__pool_flush(&worker->head.thread);
        rk__mutex_lock(&workers.mutex);
        add_spare(worker);
        rk__mutex_unlock(&workers.mutex);
    }
    rk__worker_leave(worker);
    rk__fault_stack_close(fault_stack);
    return NULL;
}

/* A worker that waits for its event, or null. The mutex is held. */
static rk__worker *take_spare(void) {
    rk__worker *worker = workers.spares;
    if (worker) {
        workers.spares = worker->next;
        return worker;
    }
    size_t count = rk__worker_count();
    if (count == workers.capacity)
        return NULL;
    worker = rk__worker_at(count);
    if (!rk__os_thread_start(&worker->handle, WORKER_STACK, worker_main, worker))
        return NULL;
    atomic_store_explicit(&workers.count, count + 1, memory_order_release);
    return worker;
}

static void appoint(rk__worker *spare, rk__scheduler *scheduler) {
    spare->scheduler = scheduler;
    atomic_store_explicit(&spare->serving, scheduler, memory_order_relaxed);
    atomic_store_explicit(&scheduler->server, spare, memory_order_relaxed);
    rk__event_set(&spare->wake_event);
}

void rk__relieve(rk__worker *worker, uint64_t watch) {
    rk__mutex_lock(&workers.mutex);
    rk__worker *spare = rk__stopping() || rk__is_seeded ? NULL : take_spare();
    uint64_t relieved = watch - RK_WATCH_RUNNING + RK_WATCH_RELIEVED;
    if (spare &&
        atomic_compare_exchange_strong_explicit(&worker->watch, &watch, relieved,
                                                memory_order_acq_rel, memory_order_relaxed)) {
        /* The mutex keeps the worker from being appointed elsewhere meanwhile. */
        atomic_store_explicit(&worker->head.limit, 0, memory_order_relaxed);
        atomic_fetch_add_explicit(&rk__sched.hand_offs, 1, memory_order_relaxed);
        RK_EMIT(schedule_hand_off, worker->scheduler->index,
                atomic_load_explicit(&worker->running_id, memory_order_relaxed));
        rk__run_next_demote(&worker->run_next, &worker->scheduler->queue);
        appoint(spare, worker->scheduler);
    } else if (spare) {
        add_spare(spare);
    }
    rk__mutex_unlock(&workers.mutex);
}

void rk__task_hand_off(rk__task *task) {
    rk__worker *worker = task->worker;
    rk__scheduler *scheduler = worker->scheduler;
    uint64_t watch = atomic_load_explicit(&worker->watch, memory_order_relaxed);
    if (watch % RK_WATCH_STATES == RK_WATCH_RUNNING &&
        (rk__run_queue_length(&scheduler->queue) > 0 || rk__run_next_waits(&worker->run_next) ||
         rk__wheel_due(&scheduler->wheel) != RK_NEVER || rk__poller_is_unattended()))
        rk__relieve(worker, watch);
}

bool rk__workers_start(void) {
    workers.capacity = (size_t)rk__sched.options.schedulers + rk__sched.options.spare_threads;
    if (!(workers.all = rk__os_map(workers.capacity * stride(), 0)))
        return false;
    bool started = true;
    rk__mutex_lock(&workers.mutex);
    for (unsigned i = 0; started && i < rk__sched.options.schedulers; i++) {
        rk__worker *worker = take_spare();
        if ((started = worker != NULL))
            appoint(worker, &rk__sched.schedulers[i]);
    }
    rk__mutex_unlock(&workers.mutex);
    return started;
}

void rk__workers_stop(void) {
    rk__mutex_lock(&workers.mutex);
    size_t count = rk__worker_count();
    rk__mutex_unlock(&workers.mutex);
    for (unsigned i = 0; i < rk__sched.options.schedulers; i++)
        rk__wake_scheduler(&rk__sched.schedulers[i]);
    for (size_t i = 0; i < count; i++)
        rk__event_set(&rk__worker_at(i)->wake_event);
    for (size_t i = 0; i < count; i++)
        pthread_join(rk__worker_at(i)->handle, NULL);
    if (workers.all)
        rk__os_unmap(workers.all, workers.capacity * stride());
    workers.all = NULL;
    workers.spares = NULL;
    atomic_store_explicit(&workers.count, 0, memory_order_relaxed);
}

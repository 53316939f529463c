/* scheduler.c: the life of the schedulers, and the loop that serves one. */
#include "memory/shard.h"
#include "platform/fiber.h"
#include "platform/memory_limits.h"
#include "sched/clock.h"
#include "sched/consolidation.h"
#include "sched/poller.h"
#include "sched/seeded.h"
#include "sched/worker.h"

rk__sched_state rk__sched;

rk__task *rk__open_slice(rk__worker *worker) {
    if (RK_UNLIKELY(atomic_load(&rk__pressure)))
        return rk__admit_next(worker);
    return rk__run_queue_open_slice(&worker->scheduler->queue, &worker->kind);
}

rk__task *rk__next_slice(rk__worker *worker) {
    rk__scheduler *scheduler = worker->scheduler;
    if (RK_UNLIKELY(rk__is_seeded)) {
        rk__run_next_demote(worker, &scheduler->queue);
        return rk__seeded_next(worker);
    }
    int64_t due = rk__wheel_due(&scheduler->wheel);
    if (due != RK_NEVER) {
        int64_t now = rk_now();
        if (now >= due)
            rk__wheel_advance(&scheduler->wheel, now);
    }
    if (RK_UNLIKELY(rk__poller_in_use(scheduler->poller)))
        rk__poller_check(scheduler->poller, rk__run_queue_length(&scheduler->queue) == 0 &&
                                                !rk__run_next_waits(&worker->head.run_next));
    /* As late as this, so that a thief has hardly a chance to part a chatty pair. */
    rk__run_next_demote(worker, &scheduler->queue);
    return rk__open_slice(worker);
}

/* False if the worker has been relieved. This swap, or the one in rk__relieve, decides that; the
 * acquire pairs with its release. */
static bool close_slice(rk__worker *worker, uint64_t slice) {
    uint64_t watch = atomic_load_explicit(&worker->watch, memory_order_acquire);
    return watch % RK_WATCH_STATES != RK_WATCH_RELIEVED &&
           atomic_compare_exchange_strong_explicit(&worker->watch, &watch, slice,
                                                   memory_order_acq_rel, memory_order_acquire);
}

void rk__serve(rk__worker *worker) {
    uint64_t slice = atomic_load_explicit(&worker->watch, memory_order_relaxed);
    rk__shard_choose(worker->scheduler->index);
    for (;;) {
        rk__poll_feed();
        rk__task *task = rk__next_slice(worker);
        if (!task && !(task = rk__find_work(worker)))
            return;
        if (rk__run_queue_offers(&worker->scheduler->queue, rk__is_home(worker->scheduler)))
            rk__announce_work_near(worker->scheduler);

        slice += RK_WATCH_STATES;
        worker->head.spent = 0;
        /* With no budget no task follows, so each is drawn from the seed, or has to be admitted. */
        bool one_step = rk__is_seeded || rk__is_barred(RK_CLASS_NEW);
        atomic_store_explicit(&worker->head.limit, one_step ? 0 : RK_SLICE, memory_order_relaxed);
        /* Release shows `scheduler` to rk__relieve. */
        atomic_store_explicit(&worker->watch, slice + RK_WATCH_RUNNING, memory_order_release);
        if (RK_UNLIKELY(rk__task_is_suspect(task)))
            rk__run_suspect(worker, task);
        else
            rk__run_slice(worker, task);
        if (!close_slice(worker, slice) && !rk__rejoin(worker))
            return;
        slice = atomic_load_explicit(&worker->watch, memory_order_relaxed);
        rk__consolidation_after_slice(worker, worker->scheduler);
    }
}

void rk__sched_set_feed(const rk__feed *feed) {
    atomic_store_explicit(&rk__sched.feed, feed, memory_order_release);
}

static size_t schedulers_size(void) {
    return rk__sched.options.schedulers * sizeof(rk__scheduler);
}

/* Threads' stacks leave most of any limit to the heaps. Each takes two mappings. */
static size_t affordable_threads(void) {
    rk__memory_limits limits = rk__os_memory_limits();
    size_t bytes = rk__min(limits.address_space, rk__min(limits.data, limits.commit));
    return rk__min(bytes / 8 / RK_WORKER_STACK, limits.mappings / 3);
}

rk_status rk__sched_start(const rk__sched_options *options) {
    rk__sched = (rk__sched_state){.options = *options, .watched = rk__fibers_are_watched()};
    if (!(rk__sched.schedulers = rk__os_map(schedulers_size(), 0)))
        return RK_NO_MEMORY;
    for (unsigned i = 0; i < options->schedulers; i++) {
        rk__sched.schedulers[i].index = i;
        rk__sched.schedulers[i].poller = rk__poller_of(i);
        rk__wheel_init(&rk__sched.schedulers[i].wheel);
    }
    rk__sched.options.blocking_threads =
        (unsigned)rk__min(options->blocking_threads, affordable_threads());
    rk__admission_start(&rk__sched.options);
    rk_status status = RK_OK;
    if (!rk__stacks_start(options->stacks, options->stack_size,
                          options->schedulers + options->spare_threads +
                              rk__sched.options.blocking_threads,
                          options->schedulers))
        status = RK_NO_MEMORY;
    else if (!rk__janitor_start() || !rk__watchdog_start() || !rk__workers_start())
        status = RK_SYSTEM;
    if (status != RK_OK)
        rk__sched_stop();
    return status;
}

void rk__sched_stop(void) {
    rk__guests_stop();
    atomic_store(&rk__sched.stopping, true);
    if (rk__is_seeded)
        rk__seeded_allow(true);
    rk__watchdog_stop();
    rk__janitor_stop();
    rk__workers_stop();
    rk__pollers_stop();
    rk__stacks_stop();
    rk__os_unmap(rk__sched.schedulers, schedulers_size());
    rk__sched.schedulers = NULL;
}

rk__sched_totals rk__sched_count(void) {
    rk__sched_totals totals = {.schedulers = rk__sched.options.schedulers,
                               .threads = (unsigned)rk__worker_count(),
                               .stacks = rk__stacks_count(),
                               .max_stacks = rk__stacks_limit(),
                               .hand_offs =
                                   atomic_load_explicit(&rk__sched.hand_offs, memory_order_relaxed),
                               .evictions = rk__stacks_evictions()};
    totals.runnable = rk__held_tasks();
    for (unsigned i = 0; i < totals.schedulers; i++) {
        rk__scheduler *scheduler = &rk__sched.schedulers[i];
        rk__worker *server = atomic_load_explicit(&scheduler->server, memory_order_acquire);
        totals.steals += atomic_load_explicit(&scheduler->steals, memory_order_relaxed);
        totals.runnable +=
            rk__run_queue_length(&scheduler->queue) + rk__run_next_waits(&server->head.run_next);
    }
    return totals;
}

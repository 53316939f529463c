/* scheduler.c: the life of the schedulers, and the loop that serves one. */
#include "platform/fiber.h"
#include "sched/clock.h"
#include "sched/poller.h"
#include "sched/seeded.h"
#include "sched/worker.h"

rk__sched_state rk__sched;

rk__task *rk__next_slice(rk__worker *worker) {
    rk__scheduler *scheduler = worker->scheduler;
    if (RK_UNLIKELY(rk__is_seeded)) {
        rk__run_next_demote(&worker->run_next, &scheduler->queue);
        return rk__seeded_next(worker);
    }
    int64_t due = rk__wheel_due(&scheduler->wheel);
    if (due != RK_NEVER) {
        int64_t now = rk_now();
        if (now >= due)
            rk__wheel_advance(&scheduler->wheel, now);
    }
    if (RK_UNLIKELY(rk__poller_in_use()))
        rk__poller_check(rk__run_queue_length(&scheduler->queue) == 0 &&
                         !rk__run_next_waits(&worker->run_next));
    /* As late as this, so that a thief has hardly a chance to part a chatty pair. */
    rk__run_next_demote(&worker->run_next, &scheduler->queue);
    return rk__run_queue_open_slice(&scheduler->queue, &worker->kind);
}

/* Sees that what a relieved worker's slice has left will be run. Only then does it leave the slice,
 * or the watchdog could find nobody running and nothing queued; release pairs with its acquire. */
static void retire(rk__worker *worker, uint64_t slice) {
    rk__run_next_demote(&worker->run_next, &worker->scheduler->queue);
    rk__wake_scheduler(worker->scheduler);
    rk__announce_work();
    atomic_store_explicit(&worker->watch, slice, memory_order_release);
}

void rk__serve(rk__worker *worker) {
    uint64_t slice = atomic_load_explicit(&worker->watch, memory_order_relaxed);
    for (;;) {
        rk__poll_feed();
        rk__task *task = rk__next_slice(worker);
        if (!task && !(task = rk__find_work(worker)))
            return;
        if (rk__run_queue_length(&worker->scheduler->queue) > 0)
            rk__announce_work();

        slice += RK_WATCH_STATES;
        worker->head.spent = 0;
        atomic_store_explicit(&worker->head.limit, rk__is_seeded ? 0 : RK_SLICE,
                              memory_order_relaxed);
        /* Release shows `scheduler` to rk__relieve. Its swap or the one below decides whether this
         * worker still serves. */
        uint64_t running = slice + RK_WATCH_RUNNING;
        atomic_store_explicit(&worker->watch, running, memory_order_release);
        rk__run_slice(worker, task);
        if (!atomic_compare_exchange_strong_explicit(&worker->watch, &running, slice,
                                                     memory_order_acq_rel, memory_order_acquire)) {
            retire(worker, slice);
            return;
        }
    }
}

void rk__sched_set_feed(const rk__feed *feed) {
    atomic_store_explicit(&rk__sched.feed, feed, memory_order_release);
}

static size_t schedulers_size(void) {
    return rk__sched.options.schedulers * sizeof(rk__scheduler);
}

rk_status rk__sched_start(const rk__sched_options *options) {
    rk__sched = (rk__sched_state){.options = *options, .watched = rk__fibers_are_watched()};
    if (!(rk__sched.schedulers = rk__os_map(schedulers_size(), 0)))
        return RK_NO_MEMORY;
    for (unsigned i = 0; i < options->schedulers; i++) {
        rk__sched.schedulers[i].index = i;
        rk__wheel_init(&rk__sched.schedulers[i].wheel);
    }
    rk_status status = RK_OK;
    if (!rk__stacks_start(options->stacks, options->stack_size,
                          options->schedulers + options->spare_threads, options->schedulers))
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
    rk__poller_stop();
    rk__stacks_stop();
    rk__os_unmap(rk__sched.schedulers, schedulers_size());
    rk__sched.schedulers = NULL;
}

rk__sched_totals rk__sched_count(void) {
    rk__sched_totals totals = {
        .schedulers = rk__sched.options.schedulers,
        .threads = (unsigned)rk__worker_count(),
        .stacks = rk__stacks_count(),
        .max_stacks = rk__stacks_limit(),
        .steals = atomic_load_explicit(&rk__sched.steals, memory_order_relaxed),
        .hand_offs = atomic_load_explicit(&rk__sched.hand_offs, memory_order_relaxed),
        .evictions = rk__stacks_evictions()};
    for (unsigned i = 0; i < totals.schedulers; i++)
        totals.runnable += rk__run_queue_length(&rk__sched.schedulers[i].queue);
    for (unsigned i = 0; i < totals.threads; i++)
        totals.runnable += rk__run_next_waits(&rk__worker_at(i)->run_next);
    return totals;
}

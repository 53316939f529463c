/* watchdog.c: a thread that notices a slice that goes on too long, and a runtime that is stuck.
 *
 * It ticks every millisecond while a scheduler is awake, slowly while only relieved workers run,
 * and not at all otherwise. A slice seen at two ticks is asked to end; at three it is handed off.
 */
#include "rookery/time.h"
#include "sched/poller.h"
#include "sched/worker.h"

#define WATCHDOG_STACK ((size_t)512 << 10)

enum {
    TICK_NS = 1000000,
    SLOW_TICK_NS = 50 * TICK_NS,
    HAND_OFF_TICKS = 2,
    UNNEEDED_HAND_OFF_TICKS = 20, /* even with nothing waiting, so that the ticks can slow down */
    LINGER_TICKS = 2              /* before sleeping, since being woken costs a scheduler a call */
};

/* What has been seen of one worker's present slice. */
typedef struct {
    uint64_t slice;
    int64_t since;
    unsigned ticks;
    bool stretch_reported, stall_reported;
} sighting;

/* The atomics are sequentially consistent: a scheduler wakes and then reads `asleep`; the watchdog
 * sets `asleep` and then reads whether all of them sleep. */
static struct {
    _Atomic uint32_t asleep;
    _Atomic size_t holds;
    bool started;
    pthread_t handle;
    sighting *sightings;
} dog;

static size_t sightings_size(void) {
    return (rk__sched.options.schedulers + rk__sched.options.spare_threads) * sizeof(sighting);
}

void rk__watchdog_wake(void) {
    if (atomic_load(&dog.asleep) && atomic_exchange(&dog.asleep, 0))
        rk__os_wake_all(&dog.asleep);
}

void rk__sched_hold(void) {
    atomic_fetch_add(&dog.holds, 1);
}

void rk__sched_release(void) {
    if (atomic_fetch_sub(&dog.holds, 1) == 1)
        rk__watchdog_wake();
}

static void report(rk__worker *worker, sighting *seen, int64_t now) {
    int64_t length = now - seen->since;
    if (length < rk__sched.options.long_stretch)
        return;
    uint64_t id = atomic_load_explicit(&worker->running_id, memory_order_relaxed);
    if (!seen->stretch_reported) {
        seen->stretch_reported = true;
        rk__sched.options.hooks.long_stretch(id, length);
    }
    rk__stack *stack = atomic_load_explicit(&worker->running_stack, memory_order_relaxed);
    uint64_t waiter = stack && !seen->stall_reported ? rk__stack_first_waiter(stack) : 0;
    if (waiter) {
        seen->stall_reported = true;
        rk__sched.options.hooks.stack_stall(waiter, id);
    }
}

static void hurry(rk__worker *worker, uint64_t watch, unsigned ticks) {
    rk__scheduler *scheduler = atomic_load_explicit(&worker->serving, memory_order_relaxed);
    bool needed = rk__run_queue_length(&scheduler->queue) > 0 ||
                  rk__run_next_waits(&worker->run_next) || rk__poller_is_unattended();
    atomic_store_explicit(&worker->head.limit, 0, memory_order_relaxed);
    if (needed)
        rk__announce_work();
    if (ticks >= UNNEEDED_HAND_OFF_TICKS ||
        (ticks >= HAND_OFF_TICKS && (needed || rk__wheel_due(&scheduler->wheel) <= rk_now())))
        rk__relieve(worker, watch);
}

/* A worker that was relieved just as it woke a task may have kept that as its run-next task. */
static void rescue_run_next(rk__worker *worker) {
    rk__scheduler *scheduler = atomic_load_explicit(&worker->serving, memory_order_relaxed);
    if (rk__run_next_demote(&worker->run_next, &scheduler->queue))
        rk__announce_work();
}

/* Returns whether the worker is in a slice. */
static bool inspect(rk__worker *worker, sighting *seen, int64_t now) {
    /* Acquire pairs with the release that opens a slice. */
    uint64_t watch = atomic_load_explicit(&worker->watch, memory_order_acquire);
    if (watch % RK_WATCH_STATES == RK_WATCH_BETWEEN)
        return false;
    if (watch / RK_WATCH_STATES != seen->slice) {
        *seen = (sighting){.slice = watch / RK_WATCH_STATES, .since = now};
        return true;
    }
    if (watch % RK_WATCH_STATES == RK_WATCH_RUNNING)
        hurry(worker, watch, ++seen->ticks);
    else
        rescue_run_next(worker);
    report(worker, seen, now);
    return true;
}

static bool all_asleep(void) {
    return rk__sleeping_schedulers() == rk__sched.options.schedulers;
}

/* Returns whether any worker is in a slice. */
static bool tick(int64_t now) {
    bool busy = false;
    for (size_t i = 0; i < rk__worker_count(); i++)
        busy |= inspect(rk__worker_at(i), &dog.sightings[i], now);
    return busy;
}

/* `awakenings` was read before no worker was found in a slice. */
static bool is_stuck(uint64_t awakenings) {
    if (atomic_load(&dog.holds) > 0 || !all_asleep())
        return false;
    for (unsigned i = 0; i < rk__sched.options.schedulers; i++) {
        rk__scheduler *scheduler = &rk__sched.schedulers[i];
        if (rk__run_queue_has_work(&scheduler->queue) ||
            rk__wheel_due(&scheduler->wheel) != RK_NEVER)
            return false;
    }
    return atomic_load(&dog.holds) == 0 && all_asleep() && rk__awakenings() == awakenings;
}

static void *watchdog_main(void *unused) {
    rk__os_adopt_thread("rk-watchdog");
    rk__become_service_thread("rk-watchdog");
    unsigned quiet = 0;
    while (!rk__stopping()) {
        bool resting = quiet >= LINGER_TICKS;
        atomic_store(&dog.asleep, resting);
        uint64_t awakenings = rk__awakenings();
        bool idle = all_asleep();
        int64_t now = rk__os_now(), until = now + TICK_NS;
        bool busy = tick(now);
        quiet = idle ? quiet + 1 : 0;
        if (!idle || busy)
            rk__janitor_wake();
        if (resting && idle) {
            busy |= rk__janitor_holds_stacks();
            until = busy ? now + SLOW_TICK_NS : RK_NEVER;
            if (!busy && is_stuck(awakenings))
                rk__sched.options.hooks.stuck();
        }
        if (!rk__stopping())
            rk__os_wait(&dog.asleep, resting, until);
        if (resting && !atomic_load(&dog.asleep)) {
            quiet = 0;
            rk__janitor_wake();
        }
    }
    return unused;
}

bool rk__watchdog_start(void) {
    atomic_store(&dog.holds, 1);
    dog.sightings = rk__os_map(sightings_size(), 0);
    dog.started =
        dog.sightings && rk__os_thread_start(&dog.handle, WATCHDOG_STACK, watchdog_main, NULL);
    return dog.started;
}

void rk__watchdog_stop(void) {
    rk__watchdog_wake();
    if (dog.started)
        pthread_join(dog.handle, NULL);
    if (dog.sightings)
        rk__os_unmap(dog.sightings, sightings_size());
    dog.started = false;
    dog.sightings = NULL;
}

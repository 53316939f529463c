/* watchdog.c: a thread that notices a slice that goes on too long, and a runtime that is stuck.
 *
 * At each tick it looks at every scheduler's server, and at some of the relieved workers. It ticks
 * every millisecond while a scheduler is awake, and faster while it keeps finding servers asleep.
 * It ticks slowly while only relieved workers run, and not at all once those are all dormant.
 */
#include "memory/shard.h"
#include "platform/thread_probe.h"
#include "sched/clock.h"
#include "sched/consolidation.h"
#include "sched/seeded.h"
#include "sched/worker.h"

#define WATCHDOG_STACK ((size_t)512 << 10)

enum {
    FAST_TICK_NS = 25000,
    TICK_NS = 1000000,
    SLOW_TICK_NS = 50 * TICK_NS,
    HAND_OFF_NS = 2 * TICK_NS,           /* for a server that computes */
    OVERDUE_NS = TICK_NS / 2,            /* or sooner, if it keeps a timer waiting this long */
    UNNEEDED_HAND_OFF_NS = 20 * TICK_NS, /* even with nothing waiting, so the ticks can slow down */
    LINGER_TICKS = 2,     /* before sleeping, since being woken costs a scheduler a call */
    BUSY_CPU_NS = 500000, /* the CPU time after which a stretch that was asleep may be busy */
    VISITS_PER_MS = 32,
    LONGEST_PROBE_GAP_NS = 250 * TICK_NS
};

/* The atomics are sequentially consistent: a scheduler wakes and then reads `asleep`; the watchdog
 * sets `asleep` and then reads whether all of them sleep. */
static struct {
    _Atomic uint32_t asleep;
    rk__os_thread thread;
    int64_t visited_at;
    rk__counter holds, releases;
} watchdog;

void rk__watchdog_wake(void) {
    if (atomic_load(&watchdog.asleep) && atomic_exchange(&watchdog.asleep, 0))
        rk__os_wake_all(&watchdog.asleep);
}

void rk__sched_hold(void) {
    rk__counter_add(&watchdog.holds);
}

void rk__sched_release(void) {
    rk__counter_add(&watchdog.releases);
    rk__watchdog_wake();
}

/* A hold comes before its release, so with the releases read first, equal totals mean that there
 * was a moment with no hold. */
static bool is_held(void) {
    uint64_t releases = rk__counter_total(&watchdog.releases);
    return rk__counter_total(&watchdog.holds) != releases;
}

/* The worker's sighting, begun anew if it is in another slice than when it was last seen. */
static rk__sighting *sight(rk__worker *worker, uint64_t watch, int64_t now) {
    rk__sighting *seen = &worker->sighting;
    if (watch / RK_WATCH_STATES != seen->slice) {
        *seen = (rk__sighting){.slice = watch / RK_WATCH_STATES,
                               .since = now,
                               .probed_at = seen->probed_at,
                               .cpu = seen->cpu};
        atomic_store_explicit(&worker->busy_since, now, memory_order_relaxed);
        /* Release pairs with the acquire in rk__task_thread_of. */
        atomic_store_explicit(&worker->busy_slice, seen->slice, memory_order_release);
    }
    return seen;
}

static uint64_t running_id(rk__worker *worker) {
    return atomic_load_explicit(&worker->running_id, memory_order_relaxed);
}

static bool has_announced(rk__worker *worker) {
    return atomic_load_explicit(&worker->head.blocker, memory_order_relaxed) == running_id(worker);
}

static void report(rk__worker *worker, rk__sighting *seen, int64_t now) {
    int64_t length = now - seen->since;
    if (length < rk__sched.options.long_stretch)
        return;
    uint64_t id = running_id(worker);
    if (!seen->stretch_reported && !has_announced(worker)) {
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

/* Whether the worker's thread is asleep in the kernel. Its CPU clock shows cheaply that it has been
 * computing. A clock that stands still may also mean that the thread waits for a core, so then the
 * system is asked. A wait for one of the runtime's locks is no sleep: more threads would join it.
 */
static bool probe(rk__worker *worker, rk__sighting *seen, int64_t now) {
    int64_t cpu = rk__worker_cpu_time(worker), used = cpu - seen->cpu;
    int64_t passed = now - seen->probed_at;
    bool is_same_slice = seen->probed_at >= seen->since;
    seen->cpu = cpu;
    seen->probed_at = now;
    if (used > passed / 2 ||
        atomic_load_explicit(&worker->head.thread.awaits_lock, memory_order_relaxed))
        return seen->was_asleep = false;
    if (used == 0 && seen->was_asleep)
        return true;
    if (rk__worker_cpu_time(worker) != cpu) /* it is on a core at this moment */
        return seen->was_asleep = false;
    rk__thread_state state =
        rk__os_thread_state(atomic_load_explicit(&worker->thread_id, memory_order_relaxed));
    return seen->was_asleep = state == RK_THREAD_UNKNOWN ? is_same_slice && used < passed / 16
                                                         : state == RK_THREAD_ASLEEP;
}

/* Returns whether it has taken the scheduler from a server that was asleep. */
static bool inspect_server(rk__scheduler *scheduler, int64_t now) {
    /* Acquire pairs with the releases that appoint a server and that open a slice. */
    rk__worker *worker = atomic_load_explicit(&scheduler->server, memory_order_acquire);
    uint64_t watch = worker ? atomic_load_explicit(&worker->watch, memory_order_acquire) : 0;
    uint64_t state = watch % RK_WATCH_STATES;
    if (state != RK_WATCH_RUNNING && state != RK_WATCH_BLOCKING)
        return false;
    rk__sighting *seen = sight(worker, watch, now);
    int64_t length = now - seen->since;
    bool wanted = rk__scheduler_is_wanted(worker, scheduler, rk_now());
    if (length >= TICK_NS) {
        atomic_store_explicit(&worker->head.limit, 0, memory_order_relaxed);
        if (wanted)
            rk__announce_work_near(scheduler);
    }
    if (length > 0)
        report(worker, seen, now);
    if (rk__is_seeded || (!wanted && length < UNNEEDED_HAND_OFF_NS))
        return false;
    if (state == RK_WATCH_BLOCKING)
        return rk__relieve(worker, watch, RK_STRETCH_ASLEEP);
    uint64_t id = running_id(worker);
    if (probe(worker, seen, now)) {
        bool relieved = rk__relieve(worker, watch, RK_STRETCH_ASLEEP);
        if (relieved && id == running_id(worker))
            rk__sched.options.hooks.suspect(id, RK_SUSPECT_SEEN_ONCE);
        return relieved;
    }
    if (length >= HAND_OFF_NS || rk__wheel_due(&scheduler->wheel) < rk_now() - OVERDUE_NS)
        rk__relieve(worker, watch, RK_STRETCH_BUSY);
    return false;
}

/* A worker that was relieved just as it woke a task may have kept that as its run-next task. */
static void rescue_run_next(rk__worker *worker) {
    rk__scheduler *scheduler = atomic_load_explicit(&worker->serving, memory_order_relaxed);
    if (rk__run_next_demote(worker, &scheduler->queue))
        rk__announce_work();
}

static rk__stretch_kind judge(const rk__stretch_visit *visit, rk__sighting *seen, int64_t now) {
    rk__worker *worker = visit->worker;
    if (probe(worker, seen, now)) {
        seen->cpu_when_asleep = seen->cpu;
        bool all_said = seen->stretch_reported || has_announced(worker) ||
                        rk__sched.options.long_stretch == RK_NEVER;
        return all_said ? RK_STRETCH_DORMANT : RK_STRETCH_ASLEEP;
    }
    int64_t rested = seen->cpu_when_asleep ? seen->cpu_when_asleep : visit->cpu_at_relief;
    if (seen->cpu - rested < BUSY_CPU_NS) /* it may only be waiting for a core */
        return visit->kind == RK_STRETCH_BUSY ? RK_STRETCH_BUSY : RK_STRETCH_ASLEEP;
    if (rk__is_barred(RK_CLASS_NEW))
        rk__sched.options.hooks.suspect(running_id(worker), RK_SUSPECT_COMPUTES | 2);
    return RK_STRETCH_BUSY;
}

static void visit_stretch(const rk__stretch_visit *visit, int64_t now) {
    rk__worker *worker = visit->worker;
    rk__sighting *seen = sight(worker, visit->watch, now);
    int64_t length = now - seen->since;
    if (length > 0)
        report(worker, seen, now);
    atomic_store_explicit(&worker->head.limit, 0, memory_order_relaxed);
    int64_t gap = length / 4 < LONGEST_PROBE_GAP_NS ? length / 4 : LONGEST_PROBE_GAP_NS;
    rk__stretch_kind kind = visit->kind;
    if (length >= TICK_NS && now - seen->probed_at >= gap)
        kind = judge(visit, seen, now);
    rescue_run_next(worker);
    if (kind != visit->kind)
        rk__stretch_reclassify(visit, kind);
}

/* Visits relieved workers at a fixed rate, so that thousands of them do not lengthen a tick. */
static void visit_stretches(int64_t now) {
    size_t milliseconds = (size_t)(now - watchdog.visited_at) / TICK_NS;
    if (milliseconds == 0)
        return;
    watchdog.visited_at = now;
    size_t due =
        rk__min(rk__stretches(), rk__min(milliseconds, SLOW_TICK_NS / TICK_NS) * VISITS_PER_MS);
    rk__stretch_visit visits[VISITS_PER_MS];
    for (size_t count;
         due > 0 && (count = rk__stretches_to_visit(visits, rk__min(due, VISITS_PER_MS))) > 0;
         due -= count)
        for (size_t i = 0; i < count; i++)
            visit_stretch(&visits[i], now);
}

/* Returns whether it found a server asleep. */
static bool tick(int64_t now) {
    bool found = false;
    for (unsigned i = 0; i < rk__sched.options.schedulers; i++)
        found |= inspect_server(&rk__sched.schedulers[i], now);
    visit_stretches(now);
    rk__consolidation_review(now);
    rk__admission_review(now);
    if (rk__admission_has_work())
        rk__announce_work();
    return found;
}

static bool all_asleep(void) {
    return rk__sleeping_schedulers() == rk__sched.options.schedulers;
}

/* `awakenings` was read before every scheduler was found asleep. */
static bool is_stuck(uint64_t awakenings) {
    if (rk__stretches() > 0 || rk__held_tasks() > 0 || is_held() || !all_asleep())
        return false;
    for (unsigned i = 0; i < rk__sched.options.schedulers; i++) {
        rk__scheduler *scheduler = &rk__sched.schedulers[i];
        if (rk__run_queue_has_work(&scheduler->queue, false) ||
            rk__wheel_due(&scheduler->wheel) != RK_NEVER)
            return false;
    }
    return !is_held() && all_asleep() && rk__awakenings() == awakenings;
}

static void *watchdog_main(void *unused) {
    rk__os_adopt_thread("rk-watchdog");
    rk__become_service_thread("rk-watchdog");
    unsigned quiet = 0;
    int64_t interval = TICK_NS;
    while (!rk__stopping()) {
        bool resting = quiet >= LINGER_TICKS;
        atomic_store(&watchdog.asleep, resting);
        uint64_t awakenings = rk__awakenings();
        bool idle = all_asleep();
        if (tick(rk__os_now()))
            interval = FAST_TICK_NS;
        else
            interval = interval < TICK_NS * 2 / 3 ? interval + interval / 2 : TICK_NS;
        int64_t now = rk__os_now(), until = now + interval;
        bool busy = rk__stretches_of(RK_STRETCH_BUSY) + rk__stretches_of(RK_STRETCH_ASLEEP) > 0 ||
                    rk__held_tasks() > 0;
        quiet = idle ? quiet + 1 : 0;
        if (!idle || busy)
            rk__janitor_wake();
        if (resting && idle) {
            busy |= rk__janitor_holds_stacks();
            until = busy ? now + SLOW_TICK_NS : RK_NEVER;
            if (!busy && is_stuck(awakenings))
                rk__sched.options.hooks.stuck();
        }
        rk__stamp_keep(!(resting && idle) && !rk__is_seeded);
        if (!rk__stopping())
            rk__os_wait(&watchdog.asleep, resting, until);
        if (resting && !atomic_load(&watchdog.asleep)) {
            quiet = 0;
            rk__janitor_wake();
        }
    }
    rk__stamp_keep(false);
    return unused;
}

bool rk__watchdog_start(void) {
    watchdog.holds = watchdog.releases = (rk__counter){0};
    rk__sched_hold();
    rk__consolidation_start();
    return rk__os_thread_start(&watchdog.thread, WATCHDOG_STACK, watchdog_main, NULL);
}

void rk__watchdog_stop(void) {
    rk__watchdog_wake();
    rk__os_thread_join(&watchdog.thread);
}

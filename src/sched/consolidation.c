/* consolidation.c: see consolidation.h. */
#include "sched/consolidation.h"

#include "memory/shard.h"
#include "telemetry/emit.h"

enum {
    SHORTEST_SAMPLE_NS = 800000,
    /* In reductions a millisecond. A message costs about 7. */
    FINE_GRAINED = 4000, /* below this, a scheduler's cache misses are a small part of its time */
    ONE_CORE_AT_BEST = 250000,
    MOST_MEMBERS = 8,         /* no message gets this many times slower by crossing cores */
    FIRST_PAUSE_NS = 8000000, /* between trials; it grows while they end the same way */
    LONGEST_PAUSE_NS = 1024000000,
    LONGEST_HOLD_NS = 128000000
};

/* What all the members did in a millisecond. Explicit yields stand for work in plain C, which earns
 * no reductions. */
typedef struct {
    uint64_t reductions, yields;
} pace;

typedef enum {
    SPREAD,
    ON_TRIAL,
    KEPT
} phase;

/* Only the watchdog uses this. */
static struct {
    phase phase;
    int64_t sampled_at;
    int64_t due; /* the earliest next trial; or, while KEPT, when to spread and measure again */
    int64_t pause, hold;
    pace spread; /* just before the trial */
} control;

void rk__consolidation_after_slice(rk__worker *worker, rk__scheduler *scheduler) {
    rk__add_as_only_writer(&scheduler->progress.reductions,
                           (int64_t)rk__min(worker->head.spent, 2 * (size_t)RK_SLICE));
    if (worker->has_yielded)
        rk__add_as_only_writer(&scheduler->progress.yields, 1);
    worker->has_yielded = false;

    rk__scheduler *home = rk__home_of(scheduler);
    if (RK_LIKELY(!home || home == scheduler))
        return;
    rk__run_next_demote(worker, &scheduler->queue);
    size_t moved = rk__run_queue_move(&home->queue, &scheduler->queue);
    if (moved > 0) {
        RK_EMIT(schedule_steal, home->index, scheduler->index, moved);
        if (!rk__wake_scheduler(home) && !rk__is_home(home))
            rk__announce_work();
    }
}

static uint64_t per_ms(_Atomic uint64_t *counter, uint64_t *seen, int64_t length) {
    uint64_t before = *seen;
    *seen = atomic_load_explicit(counter, memory_order_relaxed);
    return (*seen - before) * 1000000 / (uint64_t)length;
}

static void set_home(rk__scheduler *scheduler, rk__scheduler *home) {
    atomic_store(&scheduler->home, home);
}

typedef struct {
    pace total;
    unsigned members;
    rk__scheduler *busiest;
} sample;

/* Measures the members; or, while there is no consolidation, chooses them. */
static sample take_sample(int64_t length) {
    sample found = {0};
    uint64_t most = 0;
    for (unsigned i = 0; i < rk__sched.options.schedulers; i++) {
        rk__scheduler *scheduler = &rk__sched.schedulers[i];
        rk__progress *progress = &scheduler->progress;
        pace own = {per_ms(&progress->reductions, &progress->seen_reductions, length),
                    per_ms(&progress->yields, &progress->seen_yields, length)};
        if (control.phase == SPREAD)
            progress->is_member = own.reductions >= FINE_GRAINED;
        if (!progress->is_member)
            continue;
        found.members++;
        found.total.reductions += own.reductions;
        found.total.yields += own.yields;
        if (own.reductions > most) {
            most = own.reductions;
            found.busiest = scheduler;
        }
    }
    return found;
}

/* Null ends the consolidation. */
static void send_members_to(rk__scheduler *home) {
    for (unsigned i = 0; i < rk__sched.options.schedulers; i++)
        if (rk__sched.schedulers[i].progress.is_member)
            set_home(&rk__sched.schedulers[i], home);
}

static void spread_until(int64_t next_trial) {
    send_members_to(NULL);
    control.phase = SPREAD;
    control.due = next_trial;
    rk__announce_work();
}

static int64_t lengthened(int64_t time, int64_t longest) {
    return time < longest / 4 ? time * 4 : longest;
}

static bool beats_spread(pace now) {
    return now.reductions > control.spread.reductions &&
           now.yields >= control.spread.yields * 3 / 4;
}

void rk__consolidation_start(void) {
    control = (__typeof__(control)){
        .sampled_at = rk__os_now(), .pause = FIRST_PAUSE_NS, .hold = FIRST_PAUSE_NS};
}

void rk__consolidation_review(int64_t now) {
    int64_t length = now - control.sampled_at;
    if (length < SHORTEST_SAMPLE_NS || rk__sched.options.schedulers == 1)
        return;
    control.sampled_at = now;
    sample found = take_sample(length);
    bool is_faster = beats_spread(found.total);
    switch (control.phase) {
    case SPREAD:
        if (now >= control.due && found.members >= 2 && found.members <= MOST_MEMBERS &&
            found.total.reductions < ONE_CORE_AT_BEST) {
            control.spread = found.total;
            control.phase = ON_TRIAL;
            send_members_to(found.busiest);
        }
        break;
    case ON_TRIAL:
        if (is_faster) {
            control.phase = KEPT;
            control.due = now + control.hold;
            control.hold = lengthened(control.hold, LONGEST_HOLD_NS);
            control.pause = FIRST_PAUSE_NS;
        } else {
            spread_until(now + control.pause);
            control.pause = lengthened(control.pause, LONGEST_PAUSE_NS);
            control.hold = FIRST_PAUSE_NS;
        }
        break;
    case KEPT:
        if (!is_faster || now >= control.due)
            spread_until(now);
        break;
    }
}

/* seeded.c: drawing the order.
 *
 * A race often needs one process to fall far behind, which a fair coin seldom arranges. So, after
 * Burckhardt et al., "A Randomized Scheduler with Probabilistic Guarantees of Finding Bugs" (2010),
 * tasks have random ranks that change now and then, and a step goes to the best of a few drawn. How
 * many, and how often ranks change, differs from seed to seed. No order is impossible.
 */
#include "sched/seeded.h"

#include "platform/lock.h"
#include "sched/poller.h"
#include "sched/worker.h"
#include "util/vector.h"

enum {
    STEP_NS = 1000,
    START_NS = 1000000000,
    PACE_NS = 250000,
    STUCK_SECONDS = 5
};

bool rk__is_seeded;

static struct {
    rk__seeded_hooks hooks;
    uint64_t state;
    uint64_t candidates, reshuffle_every, ranking;
    rk__vector runnable;
    _Atomic int64_t now, event_time; /* relaxed: each is only a number */
    _Atomic long pacers;             /* likewise; see rk__seeded_keep_pace */
} seeded;

static struct {
    RK_MUTEX(RK_RANK_SEEDED_GATE) mutex;
    rk__condition changed;
    uint64_t allowance;
    bool stepping, idle;
} gate;

/* The finaliser of SplitMix64 (Steele, Lea and Flood, 2014). */
static uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

uint64_t rk__draw(uint64_t bound) {
    return scramble(seeded.state += 0x9E3779B97F4A7C15U) % bound;
}

void rk__seeded_start(uint64_t seed, rk__seeded_hooks hooks) {
    rk__is_seeded = true;
    seeded.hooks = hooks;
    seeded.state = scramble(seed);
    seeded.candidates = (uint64_t)1 << rk__draw(4);
    seeded.reshuffle_every = (uint64_t)4 << 2 * rk__draw(5);
    seeded.ranking = rk__draw(UINT64_MAX);
    atomic_store_explicit(&seeded.now, START_NS, memory_order_relaxed);
    atomic_store_explicit(&seeded.event_time, 0, memory_order_relaxed);
    gate.allowance = 0;
    gate.stepping = false;
}

void rk__seeded_stop(void) {
    rk__is_seeded = false;
    rk__vector_free(&seeded.runnable);
}

void rk__seeded_keep_pace(bool begin) {
    atomic_fetch_add_explicit(&seeded.pacers, begin ? 1 : -1, memory_order_relaxed);
}

int64_t rk__seeded_now(void) {
    return atomic_load_explicit(&seeded.now, memory_order_relaxed);
}

int64_t rk__seeded_event_time(void) {
    int64_t now = rk__seeded_now(), time;
    int64_t last = atomic_load_explicit(&seeded.event_time, memory_order_relaxed);
    do
        time = last < now ? now : last + 1;
    while (!atomic_compare_exchange_weak_explicit(&seeded.event_time, &last, time,
                                                  memory_order_relaxed, memory_order_relaxed));
    return time;
}

int64_t rk__seeded_last_event_time(void) {
    int64_t now = rk__seeded_now();
    int64_t last = atomic_load_explicit(&seeded.event_time, memory_order_relaxed);
    return last < now ? now : last;
}

/* The mutex is held. */
static void allow(uint64_t steps) {
    gate.allowance = steps;
    gate.idle = false;
    rk__condition_wake_all(&gate.changed);
    if (steps > 0)
        rk__wake_scheduler(rk__sched.schedulers);
}

void rk__seeded_allow(bool free) {
    rk__mutex_lock(&gate.mutex);
    allow(free ? UINT64_MAX : 0);
    rk__mutex_unlock(&gate.mutex);
}

bool rk__seeded_run(uint64_t steps) {
    int64_t deadline = rk__os_now() + STUCK_SECONDS * (int64_t)1000000000;
    bool stuck = false;
    rk__mutex_lock(&gate.mutex);
    allow(steps);
    while (!stuck && (gate.stepping || (gate.allowance > 0 && !gate.idle)))
        stuck = !rk__condition_wait(&gate.changed, &gate.mutex, deadline);
    bool more = !stuck && !gate.idle;
    gate.allowance = 0;
    rk__mutex_unlock(&gate.mutex);
    return more;
}

static rk__task **runnable(void) {
    return seeded.runnable.items;
}

static size_t runnable_count(void) {
    return seeded.runnable.used / sizeof(rk__task *);
}

/* Moves what has been queued to `runnable`. A task for which there is no room is returned. */
static rk__task *gather(rk__run_queue *queue) {
    rk__run_queue_kind kind;
    for (rk__task *task; (task = rk__run_queue_open_slice(queue, &kind));) {
        rk__task **place = rk__vector_push(&seeded.runnable, sizeof(rk__task *));
        if (!place)
            return task;
        *place = task;
    }
    return NULL;
}

static uint64_t rank_at(size_t index) {
    return scramble(runnable()[index]->id ^ seeded.ranking);
}

static rk__task *draw_task(void) {
    if (rk__draw(seeded.reshuffle_every) == 0)
        seeded.ranking = rk__draw(UINT64_MAX);
    size_t best = rk__draw(runnable_count());
    for (uint64_t drawn = 1; drawn < seeded.candidates; drawn++) {
        size_t other = rk__draw(runnable_count());
        best = rank_at(other) > rank_at(best) ? other : best;
    }
    rk__task *task = runnable()[best];
    runnable()[best] = *(rk__task **)rk__vector_pop(&seeded.runnable, sizeof(rk__task *));
    return task;
}

static void advance(rk__wheel *wheel, int64_t now) {
    atomic_store_explicit(&seeded.now, now, memory_order_relaxed);
    if (rk__wheel_due(wheel) <= now)
        rk__wheel_advance(wheel, now);
}

/* If an idle clock must not jump to the next timer, lets a little real time pass instead. */
static bool keep_pace(rk__scheduler *scheduler) {
    int64_t now = rk__seeded_now(), due = rk__wheel_due(&scheduler->wheel);
    if (atomic_load_explicit(&seeded.pacers, memory_order_relaxed) == 0 || due <= now ||
        due > RK_NEVER / 2)
        return false;
    int64_t nap = due - now < PACE_NS ? due - now : PACE_NS;
    _Atomic uint32_t never = 0;
    rk__os_wait(&never, 0, rk__os_now() + nap);
    advance(&scheduler->wheel, now + nap);
    return true;
}

/* Changes nothing if there is nothing to do, since how often that is asked is not up to the seed.
 */
static rk__task *choose(rk__scheduler *scheduler, bool *napped) {
    rk__task *task;
    while (!(task = gather(&scheduler->queue)) && runnable_count() == 0) {
        if (seeded.hooks.before_step(true))
            continue;
        int64_t due = rk__wheel_due(&scheduler->wheel);
        if ((*napped = keep_pace(scheduler)) || due > RK_NEVER / 2) /* a timer for ever is none */
            return NULL;
        advance(&scheduler->wheel, due > rk__seeded_now() ? due : rk__seeded_now());
    }
    if (task)
        return task;
    advance(&scheduler->wheel, rk__seeded_now() + STEP_NS);
    seeded.hooks.before_step(false);
    return (task = gather(&scheduler->queue)) ? task : draw_task();
}

/* Waits until a step is allowed, and counts it. */
static void pass_gate(void) {
    rk__mutex_lock(&gate.mutex);
    gate.stepping = false;
    if (gate.allowance == 0)
        rk__condition_wake_all(&gate.changed);
    while (gate.allowance == 0)
        rk__condition_wait(&gate.changed, &gate.mutex, RK_NEVER);
    gate.stepping = true;
    gate.allowance--;
    rk__mutex_unlock(&gate.mutex);
}

rk__task *rk__seeded_next(rk__worker *worker) {
    for (bool napped = true; napped;) {
        napped = false;
        pass_gate();
        if (rk__poller_in_use(worker->scheduler->poller))
            rk__poller_check(worker->scheduler->poller, true);
        rk__task *task = choose(worker->scheduler, &napped);
        if (task)
            return task;
    }
    rk__mutex_lock(&gate.mutex);
    gate.stepping = false;
    gate.idle = rk__run_queue_length(&worker->scheduler->queue) == 0;
    gate.allowance += gate.allowance > 0;
    rk__condition_wake_all(&gate.changed);
    rk__mutex_unlock(&gate.mutex);
    return NULL;
}

bool rk__seeded_is_wanted(void) {
    rk__mutex_lock(&gate.mutex);
    bool wanted = !gate.idle;
    rk__mutex_unlock(&gate.mutex);
    return wanted;
}

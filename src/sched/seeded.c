/* seeded.c: the steps of a seeded run, its clock, and the gate through which other threads pause
 * it.
 */
#include "sched/seeded.h"

#include "platform/lock.h"
#include "rookery/sim.h"
#include "sched/choices.h"
#include "sched/order.h"
#include "sched/poller.h"
#include "sched/worker.h"
#include "util/vector.h"

#include <inttypes.h>

enum {
    STEP_NS = 1000,
    PACE_NS = 250000,
    STUCK_SECONDS = 5
};

bool rk__is_seeded;

static struct {
    rk__seeded_hooks hooks;
    uint64_t seed, sequence;
    uint64_t steps, digest; /* of every step's task and time, to compare two runs by */
    int64_t last_step;
    rk__vector first, held;          /* runnable tasks that do not take turns */
    _Atomic int64_t now, event_time; /* relaxed: each is only a number */
    _Atomic long pacers;             /* likewise; see rk__seeded_keep_pace */
} seeded;

static struct {
    RK_MUTEX(RK_RANK_SEEDED_GATE) mutex;
    rk__condition changed;
    uint64_t allowance;
    bool stepping, idle;
} gate;

uint64_t rk_seed(void) {
    return rk__is_seeded ? seeded.seed : 0;
}

uint64_t rk__draw(uint64_t bound) {
    return rk__next_below(&seeded.sequence, bound);
}

void rk__seeded_start(uint64_t seed, rk__seeded_hooks hooks) {
    rk__is_seeded = true;
    seeded.hooks = hooks;
    seeded.seed = seed;
    seeded.sequence = rk__sequence_of("draws", 0);
    seeded.steps = seeded.digest = 0;
    seeded.last_step = RK_SEEDED_START;
    rk__order_start();
    atomic_store_explicit(&seeded.now, RK_SEEDED_START, memory_order_relaxed);
    atomic_store_explicit(&seeded.event_time, 0, memory_order_relaxed);
    gate.allowance = 0;
    gate.stepping = false;
}

void rk__seeded_stop(void) {
    rk__is_seeded = false;
    rk__journal("steps %" PRIu64 " %" PRId64 " %016" PRIx64, seeded.steps,
                seeded.last_step - RK_SEEDED_START, seeded.digest);
    rk__order_stop();
    rk__vector_free(&seeded.first);
    rk__vector_free(&seeded.held);
}

void rk__seeded_keep_pace(bool begin) {
    atomic_fetch_add_explicit(&seeded.pacers, begin ? 1 : -1, memory_order_relaxed);
}

int64_t rk__seeded_now(void) {
    return atomic_load_explicit(&seeded.now, memory_order_relaxed);
}

int64_t rk__seeded_local_now(void) {
    return seeded.hooks.local_time(rk__seeded_now());
}

bool rk__seeded_set_timer(rk__timer *timer, int64_t deadline) {
    return seeded.hooks.set_timer(timer, deadline);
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

/* False if memory has run out. */
static bool add_runnable(rk__task *task) {
    rk__standing standing = seeded.hooks.standing_of(task);
    if (standing == RK_TAKES_TURNS)
        return rk__order_add(task);
    rk__task **place =
        rk__vector_push(standing == RK_IS_HELD ? &seeded.held : &seeded.first, sizeof task);
    if (place)
        *place = task;
    return place != NULL;
}

void rk__seeded_review(void) {
    rk__vector held = seeded.held;
    seeded.held = (rk__vector){0};
    for (size_t left = rk__order_count(); left > 0; left--)
        RK_REQUIRE(add_runnable(rk__order_take_oldest()));
    for (size_t i = 0; i < held.used / sizeof(rk__task *); i++)
        RK_REQUIRE(add_runnable(((rk__task **)held.items)[i]));
    rk__vector_free(&held);
}

/* Takes in what has been queued. A task for which there is no room is returned. */
static rk__task *gather(rk__run_queue *queue) {
    rk__run_queue_kind kind;
    for (rk__task *task; (task = rk__run_queue_open_slice(queue, &kind));)
        if (!add_runnable(task))
            return task;
    return NULL;
}

static bool any_runnable(void) {
    return seeded.first.used > 0 || rk__order_count() > 0;
}

static rk__task *take_runnable(void) {
    if (seeded.first.used > 0)
        return *(rk__task **)rk__vector_pop(&seeded.first, sizeof(rk__task *));
    bool is_ahead;
    rk__task *task = rk__order_take(&is_ahead);
    if (is_ahead && rk__choices_are_noted())
        seeded.hooks.remark_on(task->id);
    return task;
}

static void advance(rk__wheel *wheel, int64_t now) {
    atomic_store_explicit(&seeded.now, now, memory_order_relaxed);
    if (rk__wheel_due(wheel) <= now)
        rk__wheel_advance(wheel, now);
    seeded.hooks.run_events();
}

/* When the next timer or event is due. One that is further off than a century is never. */
static int64_t next_due(rk__wheel *wheel) {
    int64_t timer = rk__wheel_due(wheel), event = seeded.hooks.next_event(timer <= RK_NEVER / 2);
    int64_t due = timer < event ? timer : event;
    return due > RK_NEVER / 2 ? RK_NEVER : due;
}

/* If an idle clock must not jump to `due`, lets a little real time pass instead. */
static bool keep_pace(rk__wheel *wheel, int64_t due) {
    int64_t now = rk__seeded_now();
    if (atomic_load_explicit(&seeded.pacers, memory_order_relaxed) == 0 || due <= now)
        return false;
    int64_t nap = due - now < PACE_NS ? due - now : PACE_NS;
    _Atomic uint32_t never = 0;
    rk__os_wait(&never, 0, rk__os_now() + nap);
    advance(wheel, now + nap);
    return true;
}

/* Changes nothing if there is nothing to do, since how often that is asked is not up to the seed.
 */
static rk__task *choose(rk__scheduler *scheduler, bool *napped) {
    rk__wheel *wheel = &scheduler->wheel;
    for (bool has_ticked = false;;) {
        rk__task *task = gather(&scheduler->queue);
        if (task)
            return task;
        if (any_runnable() && has_ticked) /* the tick may have paused the only runnable task */
            return take_runnable();
        if ((has_ticked = any_runnable())) {
            advance(wheel, rk__seeded_now() + STEP_NS);
            seeded.hooks.before_step(false);
        } else if (!seeded.hooks.before_step(true)) {
            int64_t due = next_due(wheel);
            if (due == RK_NEVER || (*napped = keep_pace(wheel, due)))
                return NULL;
            advance(wheel, due > rk__seeded_now() ? due : rk__seeded_now());
        }
    }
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
        if (task) {
            seeded.steps++;
            seeded.last_step = rk__seeded_now();
            seeded.digest = rk__scramble(seeded.digest ^ task->id) + (uint64_t)seeded.last_step;
            return task;
        }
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

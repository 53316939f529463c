/* admission.c: see admission.h. */
#include "sched/admission.h"

#include "sched/worker.h"

enum {
    PROVEN_RESERVE = 4, /* threads that proven tasks may turn out to keep, past the limit */
    HELD_AT_ONCE = 256, /* between two looks at the timers */
    SWEEP_NS = 50000000,
    SWEEP_NS_PER_TASK = 1000,
    RETRY_NS = 250000000, /* between requests for a thread, once the system has refused one */
    REPORT_SECONDS = 10
};

/* The index of a limit that not even essential tasks can pass. */
#define HARD RK_HELD_CLASSES

_Atomic unsigned rk__pressure;

/* Written under the workers' mutex. The atomics are sequentially consistent. */
static struct {
    _Atomic size_t stretches[RK_STRETCH_KINDS], all_stretches;
    size_t limit[HARD + 1], busy_limit[HARD + 1]; /* a class is barred once either is reached */
    _Atomic size_t refused_at;                    /* zero unless the system has lowered `limit` */
    _Atomic(const char *) reached;                /* the limit that is yet to be reported */
    /* Whether one more busy stretch would spare half of PROVEN_RESERVE. Relaxed: a hint. */
    _Atomic bool has_room_to_compute;
} load;

static struct {
    RK_SPIN_LOCK(RK_RANK_HELD_TASKS) lock; /* guards `lists` and `turn`, and changes of `counts` */
    rk__task_list lists[RK_HELD_CLASSES];
    unsigned turn;
    _Atomic size_t counts[RK_HELD_CLASSES];      /* with any tasks that the watchdog is sweeping */
    int64_t next_sweep, next_report, next_retry; /* the watchdog's */
} held;

/* Every scheduler can admit a task just as a limit is reached, so each step allows for that. */
static void set_steps(size_t limit[static HARD + 1], size_t suspects, size_t new_tasks) {
    size_t schedulers = rk__sched.options.schedulers;
    limit[RK_CLASS_SUSPECT] = suspects;
    limit[RK_CLASS_NEW] = new_tasks;
    limit[RK_CLASS_PROVEN] = new_tasks + schedulers + PROVEN_RESERVE;
    limit[HARD] = limit[RK_CLASS_PROVEN] + 2 * schedulers;
}

static size_t base_limit(void) {
    return (size_t)rk__sched.options.schedulers + rk__sched.options.spare_threads;
}

static size_t reserve(void) {
    return load.busy_limit[HARD] - base_limit();
}

/* Suspects stop a little sooner if there is room, so that new tasks can start while they wait. */
static void set_limits(size_t sleepers) {
    size_t most = base_limit() + sleepers;
    set_steps(load.limit, most - rk__min(sleepers, rk__sched.options.schedulers), most);
}

void rk__admission_start(const rk__sched_options *options) {
    set_steps(load.busy_limit, base_limit(), base_limit());
    set_limits(options->blocking_threads);
    load.refused_at = 0;
    atomic_store(&load.reached, NULL);
    held.next_report = 0;
}

size_t rk__stretches_of(rk__stretch_kind kind) {
    return atomic_load(&load.stretches[kind]);
}

size_t rk__stretches(void) {
    return atomic_load(&load.all_stretches);
}

static void update_bars(void) {
    size_t all = rk__stretches(), busy = rk__stretches_of(RK_STRETCH_BUSY);
    unsigned bars = 0, before = atomic_load(&rk__pressure) & ~RK_PRESSURE_HELD;
    for (unsigned class = 0; class < RK_HELD_CLASSES; class ++)
        if (all >= load.limit[class] || busy >= load.busy_limit[class])
            bars |= 1U << class;
    bool has_room = busy < load.busy_limit[RK_CLASS_SUSPECT] &&
                    all + PROVEN_RESERVE / 2 < load.limit[RK_CLASS_PROVEN];
    atomic_store_explicit(&load.has_room_to_compute, has_room, memory_order_relaxed);
    if (bars == before)
        return;
    atomic_fetch_xor(&rk__pressure, bars ^ before);
    if (before == 0 && !load.refused_at)
        atomic_store(&load.reached, busy >= base_limit() || rk__sched.options.blocking_threads == 0
                                        ? "spare_threads"
                                        : "blocking_threads");
}

void rk__stretch_count(rk__stretch_kind kind, int change) {
    atomic_fetch_add(&load.stretches[kind], (size_t)change);
    atomic_fetch_add(&load.all_stretches, (size_t)change);
    if (rk__stretches() < load.refused_at / 2)
        rk__admission_restore();
    update_bars();
}

bool rk__stretch_is_allowed(rk__stretch_kind kind) {
    return rk__stretches() < load.limit[HARD] &&
           (kind != RK_STRETCH_BUSY || rk__stretches_of(kind) < load.busy_limit[HARD]);
}

size_t rk__admission_headroom(void) {
    bool grows = rk__sched.options.blocking_threads > 0 && !load.refused_at;
    size_t sleepers = rk__stretches() - rk__stretches_of(RK_STRETCH_BUSY);
    return grows ? rk__min(2 * sleepers, reserve()) : 0;
}

/* The idle threads are all that is left for timers and the poller. So suspects stop at once, and
 * new tasks may use about a quarter. A second refusal does not raise the limits. */
void rk__admission_refused(size_t idle_threads) {
    size_t suspects = rk__min(rk__max(rk__stretches(), 1), load.limit[RK_CLASS_SUSPECT]);
    load.refused_at = rk__max(rk__stretches(), 2);
    set_steps(load.limit, suspects,
              rk__min(suspects + idle_threads / 4 + 1, load.limit[RK_CLASS_NEW]));
    atomic_store(&load.reached, "the system");
    update_bars();
}

void rk__admission_restore(void) {
    load.refused_at = 0;
    set_limits(rk__sched.options.blocking_threads);
    update_bars();
}

/* Held tasks */

size_t rk__held_tasks(void) {
    size_t count = 0;
    for (size_t class = 0; class < RK_HELD_CLASSES; class ++)
        count += atomic_load(&held.counts[class]);
    return count;
}

/* The lock is held. */
static void count_held(rk__task_class class, size_t change) {
    atomic_fetch_add(&held.counts[class], change);
    if (rk__held_tasks() > 0)
        atomic_fetch_or(&rk__pressure, RK_PRESSURE_HELD);
    else
        atomic_fetch_and(&rk__pressure, ~RK_PRESSURE_HELD);
}

bool rk__admission_has_work(void) {
    if (!(atomic_load(&rk__pressure) & RK_PRESSURE_HELD))
        return false;
    for (rk__task_class class = 0; class < RK_HELD_CLASSES; class ++)
        if (!rk__is_barred(class) && atomic_load(&held.counts[class]) > 0)
            return true;
    return false;
}

static bool is_essential(rk__task *task) {
    return task->is_essential || rk__sched.options.hooks.is_killed(task);
}

static rk__task_class class_of(rk__task *task) {
    if (atomic_load_explicit(&task->suspicion, memory_order_relaxed) >= RK_SUSPECT_CONFIRMED)
        return RK_CLASS_SUSPECT;
    bool has_run = atomic_load_explicit(&task->reductions, memory_order_relaxed) > 0;
    return has_run ? RK_CLASS_PROVEN : RK_CLASS_NEW;
}

/* Holds `task` if its class is barred, or if others of its class are held, and says whether it did.
 */
static bool hold(rk__task *task) {
    rk__task_class class = class_of(task);
    if (!(rk__is_barred(class) || atomic_load(&held.counts[class]) > 0) || is_essential(task))
        return false;
    rk__lock_acquire(&held.lock);
    rk__task_list_append(&held.lists[class], task);
    count_held(class, 1);
    rk__lock_release(&held.lock);
    return true;
}

/* The classes that are not barred take turns. */
static rk__task *let_out(void) {
    rk__task *task = NULL;
    rk__lock_acquire(&held.lock);
    for (size_t tried = 0; !task && tried < RK_HELD_CLASSES; tried++) {
        rk__task_class class = held.turn++ % RK_HELD_CLASSES;
        if (held.lists[class].first && !rk__is_barred(class)) {
            task = rk__task_list_pop(&held.lists[class]);
            count_held(class, (size_t)-1);
        }
    }
    rk__lock_release(&held.lock);
    return task;
}

rk__task *rk__admit_next(rk__worker *worker) {
    rk__task *task;
    if ((worker->favours_held ^= 1) && (task = let_out()))
        return task;
    for (int count = 0; count < HELD_AT_ONCE; count++)
        if (!(task = rk__run_queue_open_slice(&worker->scheduler->queue, &worker->kind)) ||
            !hold(task))
            return task ? task : let_out();
    return let_out();
}

/* Clears a task that is a suspect only for having computed, and says whether it was one. */
static bool acquit(rk__task *task) {
    if (!(atomic_load_explicit(&task->suspicion, memory_order_relaxed) & RK_SUSPECT_COMPUTES))
        return false;
    atomic_store_explicit(&task->suspicion, 0, memory_order_relaxed);
    return true;
}

/* Queues the held tasks of `class` that have been killed. If there is room it also queues the first
 * that has only computed, since the sleepers that bar it may be waiting for it. The list is taken
 * out meanwhile, because it may be long. */
static void sweep(rk__task_class class) {
    rk__lock_acquire(&held.lock);
    rk__task_list all = held.lists[class], kept = {0};
    held.lists[class] = (rk__task_list){0};
    rk__lock_release(&held.lock);

    size_t before = all.length;
    bool has_room = atomic_load_explicit(&load.has_room_to_compute, memory_order_relaxed);
    while (all.first) {
        rk__task *task = rk__task_list_pop(&all);
        bool is_acquitted = has_room && acquit(task);
        has_room &= !is_acquitted;
        if (is_acquitted || is_essential(task))
            rk__enqueue(task, RK_RUN_READY);
        else
            rk__task_list_append(&kept, task);
    }

    rk__lock_acquire(&held.lock);
    count_held(class, kept.length - before);
    for (rk__task_list *newer = &held.lists[class]; newer->first;)
        rk__task_list_append(&kept, rk__task_list_pop(newer));
    held.lists[class] = kept;
    rk__lock_release(&held.lock);
}

void rk__admission_review(int64_t now) {
    if (atomic_load(&load.reached) && now >= held.next_report) {
        held.next_report = now + (int64_t)REPORT_SECONDS * RK_NS_PER_SECOND;
        rk__sched.options.hooks.out_of_threads(atomic_exchange(&load.reached, NULL),
                                               rk__stretches(), rk__stretches_of(RK_STRETCH_BUSY));
    }
    if (load.refused_at && now >= held.next_retry) {
        held.next_retry = now + RETRY_NS;
        rk__workers_retry();
    }
    if (now < held.next_sweep || rk__held_tasks() == 0)
        return;
    held.next_sweep = now + SWEEP_NS + (int64_t)rk__held_tasks() * SWEEP_NS_PER_TASK;
    for (rk__task_class class = 0; class < RK_HELD_CLASSES; class ++)
        sweep(class);
}

/* blocking.c: calls that are expected to block, because their task says so or has blocked before.
 *
 * While such a call may be under way, the worker's `watch` is RK_WATCH_BLOCKING. If anything needs
 * the scheduler, it is handed off before the call. Otherwise it stays, and the watchdog or a worker
 * whose own call has returned may take it. Design: docs/design/scheduler.md
 */
#include "platform/thread_probe.h"
#include "sched/admission.h"
#include "sched/seeded.h"
#include "sched/worker.h"

enum {
    QUICK_CALL_NS = 30000, /* about what a hand-off costs */
    QUICK_CALLS = 7,       /* after this many in a row, a task's calls are left to the watchdog */
    TIMER_SOON_NS = 2000000
};

/* Workers that stay relieved and are between two calls. Relaxed: it only bounds their number. */
static _Atomic unsigned stayers;

static void hand_off_if_needed(rk__worker *worker, uint64_t watch) {
    if (rk__scheduler_is_wanted(worker, worker->scheduler, rk__os_now() + TIMER_SOON_NS))
        rk__relieve(worker, watch, RK_STRETCH_ASLEEP);
}

/* Changes the state of the calling worker's slice, if it is `from`. Returns the new word, or zero.
 * Relaxed: the swap only has to be atomic against the one in rk__relieve. */
static uint64_t change_state(rk__worker *worker, uint64_t from, uint64_t to) {
    uint64_t watch = atomic_load_explicit(&worker->watch, memory_order_relaxed);
    uint64_t changed = watch - from + to;
    return watch % RK_WATCH_STATES == from &&
                   atomic_compare_exchange_strong_explicit(
                       &worker->watch, &watch, changed, memory_order_relaxed, memory_order_relaxed)
               ? changed
               : 0;
}

static void set_suspicion(rk__task *task, unsigned suspicion) {
    atomic_store_explicit(&task->suspicion, (uint8_t)suspicion, memory_order_relaxed);
}

bool rk__task_queues_to_block(rk__task *task) {
    if (RK_LIKELY(!rk__is_barred(RK_CLASS_SUSPECT) && !rk__admission_has_work()) ||
        task->quick_calls == QUICK_CALLS || rk__slice_state(task->worker) == RK_WATCH_BETWEEN)
        return false;
    if (task->worker->admitted == task->id) { /* its wait for a thread has just ended */
        task->worker->admitted = 0;
        return false;
    }
    set_suspicion(task, RK_SUSPECT_AWAITS_THREAD);
    return true;
}

void rk__task_begin_blocking(rk__task *task) {
    rk__worker *worker = task->worker;
    rk__end_stay(worker);
    if (task->quick_calls == QUICK_CALLS || rk__is_seeded)
        return;
    uint64_t watch = change_state(worker, RK_WATCH_RUNNING, RK_WATCH_BLOCKING);
    if (watch)
        hand_off_if_needed(worker, watch);
    worker->call_began = rk__os_now();
}

void rk__task_end_blocking(rk__task *task) {
    rk__worker *worker = task->worker;
    if (task->quick_calls < QUICK_CALLS && !rk__is_seeded) {
        change_state(worker, RK_WATCH_BLOCKING, RK_WATCH_RUNNING);
        int64_t now = rk__os_now();
        if (now - worker->call_began < QUICK_CALL_NS) {
            task->quick_calls++;
        } else {
            task->quick_calls = 0;
            worker->slept_until = now;
        }
    } else if (RK_UNLIKELY(rk__slice_state(worker) == RK_WATCH_RELIEVED)) {
        task->quick_calls = 0;
        set_suspicion(task, 0); /* the watchdog caught this call, and no unannounced one */
    }
    if (RK_UNLIKELY(rk__slice_state(worker) == RK_WATCH_RELIEVED))
        atomic_store_explicit(&worker->head.limit, 0, memory_order_relaxed);
}

void rk__end_stay(rk__worker *worker) {
    if (worker->is_staying)
        atomic_fetch_sub_explicit(&stayers, 1, memory_order_relaxed);
    worker->is_staying = false;
}

bool rk__stays_relieved(rk__worker *worker) {
    if (rk__os_now() - worker->slept_until >= QUICK_CALL_NS || atomic_load(&rk__pressure) ||
        worker->head.running->stack->shared)
        return false;
    if (worker->is_staying)
        return true;
    /* The watchdog is to see a new slice, and must not have stopped looking. The two accesses pair
     * with those in rk__stretch_reclassify. */
    atomic_fetch_add(&worker->watch, RK_WATCH_STATES);
    if (atomic_load(&worker->stretch) != RK_STRETCH_ASLEEP)
        return false;
    worker->is_staying = true; /* any of them may turn to computing, so they must be few */
    return atomic_fetch_add_explicit(&stayers, 1, memory_order_relaxed) <
           rk__sched.options.spare_threads;
}

void rk__run_suspect(rk__worker *worker, rk__task *task) {
    uint64_t id = task->id;
    unsigned suspicion = atomic_load_explicit(&task->suspicion, memory_order_relaxed);
    unsigned kind = suspicion & (RK_SUSPECT_COMPUTES | RK_SUSPECT_ANNOUNCED);
    unsigned runs_left = suspicion - kind - 1;
    bool sleeps = kind == 0;
    set_suspicion(task, runs_left > 0 ? suspicion - 1 : 0);
    uint64_t watch = sleeps ? change_state(worker, RK_WATCH_RUNNING, RK_WATCH_BLOCKING) : 0;
    if (watch)
        hand_off_if_needed(worker, watch);

    /* Asking whether it slept takes two system calls, so that waits until its runs are half gone.
     */
    bool checks = sleeps && runs_left > 0 && runs_left < RK_SUSPECT_CONFIRMED;
    long before = checks ? rk__os_thread_sleeps() : 0;
    worker->admitted = suspicion >= RK_SUSPECT_CONFIRMED ? id : 0;
    rk__run_slice(worker, task);
    worker->admitted = 0;
    if (checks && rk__os_thread_sleeps() != before)
        rk__sched.options.hooks.suspect(id, RK_SUSPECT_SLEEPS);
}

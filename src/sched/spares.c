/* spares.c: the pool of workers, and the hand-off of a scheduler from one to another.
 *
 * A worker's `watch` says whether it is in a slice. To relieve a worker is to swap RELIEVED into
 * that word. The worker learns of it when its slice ends, and becomes a spare. So exactly one
 * worker at a time fires a scheduler's timers and sleeps for it. Threads start when they are
 * needed, and those past `spare_threads` end once they have been idle for a second. Model:
 * spares.pml
 */
#include "memory/pool.h"
#include "memory/thread_cache.h"
#include "platform/fault.h"
#include "platform/lock.h"
#include "platform/sampler.h"
#include "platform/thread_probe.h"
#include "sched/clock.h"
#include "sched/glimpse.h"
#include "sched/poller.h"
#include "sched/seeded.h"
#include "sched/worker.h"
#include "telemetry/control.h"
#include "telemetry/emit.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* A worker's record outlives its thread, since thieves and the watchdog read it with no lock. */
static struct {
    RK_MUTEX(RK_RANK_WORKERS) mutex; /* guards all this, and each scheduler's choice of `server` */
    rk__list spares;                 /* idle threads, the warmest first */
    rk__list relieved;               /* in a stretch, in the order of the watchdog's visits */
    rk__list vacant;                 /* records with no thread */
    size_t spare_count;
    _Atomic size_t threads; /* relaxed: without the mutex it is only a statistic */
    rk__condition none_left;
    rk__os_thread last_ended;
    sigset_t signal_mask; /* the runtime's, for a thread that a process has started */
} workers;

static rk__worker *worker_of(rk__node *node) {
    return RK_CONTAINER_OF(node, rk__worker, node);
}

size_t rk__worker_count(void) {
    return atomic_load_explicit(&workers.threads, memory_order_relaxed);
}

void rk__worker_enter(rk__worker *worker) {
    rk__thread_enter(&worker->head.thread);
    atomic_store_explicit(&worker->thread_id, rk__os_thread_id(), memory_order_relaxed);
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

/* The next four functions need the mutex held. */

static void add_spare(rk__worker *worker) {
    rk__list_insert(&workers.spares, NULL, &worker->node);
    workers.spare_count++;
    worker->is_spare = true;
}

static void remove_spare(rk__worker *worker) {
    rk__list_remove(&workers.spares, &worker->node);
    workers.spare_count--;
    worker->is_spare = false;
}

static void vacate(rk__worker *worker) {
    rk__list_append(&workers.vacant, &worker->node);
    if (atomic_fetch_sub_explicit(&workers.threads, 1, memory_order_relaxed) == 1)
        rk__condition_wake_all(&workers.none_left);
}

static bool has_surplus(void) {
    return workers.spare_count > rk__max(rk__sched.options.spare_threads, rk__admission_headroom());
}

/* Waits as a spare. False if the thread is to end instead, and is no longer a spare. */
static bool await_appointment(rk__worker *worker) {
    int64_t idle_until = rk__os_now() + RK_NS_PER_SECOND;
    for (;;) {
        /* Relaxed: the event only says to look, and the mutex orders what is seen. */
        bool woken = atomic_exchange_explicit(&worker->wake_event, 0, memory_order_relaxed);
        bool timed_out = rk__os_now() >= idle_until;
        if (!woken && !timed_out && !rk__stopping()) {
            rk__os_wait(&worker->wake_event, 0, idle_until);
            continue;
        }
        rk__mutex_lock(&workers.mutex);
        bool serves = worker->is_appointed;
        /* A thread that ended before its starter had listed it would be put in two lists. */
        bool ends = !worker->is_starting &&
                    (rk__stopping() || (timed_out && worker->is_spare && has_surplus()));
        worker->is_appointed = false;
        if (ends && worker->is_spare)
            remove_spare(worker);
        rk__mutex_unlock(&workers.mutex);
        if (ends || serves)
            return !ends;
        if (timed_out)
            idle_until = RK_NEVER;
    }
}

static void *worker_main(void *argument) {
    rk__worker *worker = argument;
    rk__os_adopt_thread("rk-scheduler");
    pthread_sigmask(SIG_SETMASK, &workers.signal_mask, NULL);
    char fault_stack[RK_FAULT_STACK]; /* a mapping of its own would halve the possible threads */
    bool is_lent = rk__fault_stack_lend(fault_stack);
    rk__worker_enter(worker);
    while (await_appointment(worker))
        rk__serve(worker);
    rk__worker_leave(worker);
    if (is_lent)
        rk__fault_stack_take_back();

    rk__mutex_lock(&workers.mutex);
    rk__os_thread earlier = rk__os_thread_retire(&workers.last_ended);
    vacate(worker);
    rk__mutex_unlock(&workers.mutex);
    rk__os_thread_join(&earlier);
    return NULL;
}

static rk__worker *new_record(void) {
    size_t alignment = 2 * (size_t)RK_CACHE_LINE; /* lines are fetched in pairs */
    size_t size = rk__round_up(sizeof(rk__worker), alignment);
    rk__worker *worker = aligned_alloc(alignment, size);
    return worker ? memset(worker, 0, size) : NULL;
}

/* Starts one more spare. The mutex is held, but is released while the system makes the thread. */
static bool start_spare(void) {
    rk__worker *worker =
        workers.vacant.first ? worker_of(rk__list_pop(&workers.vacant)) : new_record();
    if (!worker)
        return false;
    atomic_store_explicit(&worker->wake_event, 0, memory_order_relaxed);
    atomic_fetch_add_explicit(&workers.threads, 1, memory_order_relaxed);
    worker->is_starting = true;
    rk__mutex_unlock(&workers.mutex);
    bool started = rk__os_thread_start(NULL, RK_WORKER_STACK, worker_main, worker);
    rk__mutex_lock(&workers.mutex);
    worker->is_starting = false;
    if (started)
        add_spare(worker);
    else
        vacate(worker);
    return started;
}

/* The mutex is held. */
static void appoint(rk__worker *worker, rk__scheduler *scheduler) {
    worker->scheduler = scheduler;
    atomic_store_explicit(&worker->serving, scheduler, memory_order_relaxed);
    atomic_store_explicit(&scheduler->server, worker, memory_order_release);
}

/* Appoints the warmest spare, which the caller then wakes. The mutex is held. */
static rk__worker *appoint_spare(rk__scheduler *scheduler) {
    rk__worker *spare = worker_of(workers.spares.first);
    remove_spare(spare);
    spare->is_appointed = true;
    appoint(spare, scheduler);
    return spare;
}

/* A spare that has yet to answer an earlier wake-up needs no system call. */
static void wake_spare(rk__worker *spare) {
    if (!atomic_exchange_explicit(&spare->wake_event, 1, memory_order_relaxed))
        rk__os_wake_one(&spare->wake_event);
}

/* Takes the scheduler from `worker`, if its word is still `watch`. The mutex is held, which keeps
 * the worker from being appointed elsewhere meanwhile. */
static bool begin_stretch(rk__worker *worker, uint64_t watch, rk__stretch_kind kind) {
    uint64_t relieved = watch - watch % RK_WATCH_STATES + RK_WATCH_RELIEVED;
    /* Acquire pairs with the release that opened the slice, and release with the worker's acquire
     * as it ends the slice. */
    if (!atomic_compare_exchange_strong_explicit(&worker->watch, &watch, relieved,
                                                 memory_order_acq_rel, memory_order_relaxed))
        return false;
    if (watch % RK_WATCH_STATES == RK_WATCH_RUNNING)
        atomic_store_explicit(&worker->head.limit, 0, memory_order_relaxed);
    worker->stretch = kind;
    worker->cpu_at_relief = rk__worker_cpu_time(worker);
    rk__list_append(&workers.relieved, &worker->node);
    rk__stretch_count(kind, 1);
    atomic_fetch_add_explicit(&rk__sched.hand_offs, 1, memory_order_relaxed);
    rk__run_next_demote(worker, &worker->scheduler->queue);
    return true;
}

/* The mutex is held. The worker's slice has ended. */
static void end_stretch(rk__worker *worker) {
    rk__list_remove(&workers.relieved, &worker->node);
    rk__stretch_count(worker->stretch, -1);
    uint64_t watch = atomic_load_explicit(&worker->watch, memory_order_relaxed);
    atomic_store_explicit(&worker->watch, watch - RK_WATCH_RELIEVED, memory_order_relaxed);
}

static void note_hand_off(const rk__scheduler *scheduler, rk__worker *from) {
    RK_EMIT(schedule_hand_off, scheduler->index,
            atomic_load_explicit(&from->running_id, memory_order_relaxed));
}

bool rk__relieve(rk__worker *worker, uint64_t watch, rk__stretch_kind kind) {
    int saved = errno;
    rk__worker *spare = NULL;
    rk__scheduler *scheduler = NULL;
    rk__mutex_lock(&workers.mutex);
    bool allowed = !rk__stopping() && !rk__is_seeded && rk__stretch_is_allowed(kind);
    if (allowed && workers.spare_count <= rk__admission_headroom()) {
        /* One for now, and a second if the headroom is short. */
        if (!start_spare() || (workers.spare_count <= rk__admission_headroom() && !start_spare()))
            rk__admission_refused(workers.spare_count);
    }
    if (allowed && workers.spares.first && begin_stretch(worker, watch, kind))
        spare = appoint_spare(scheduler = worker->scheduler);
    rk__mutex_unlock(&workers.mutex);
    if (spare) {
        note_hand_off(scheduler, worker);
        wake_spare(spare);
    }
    errno = saved;
    return spare != NULL;
}

/* Has the relieved `worker` take its scheduler back, if the present server expects to block, or has
 * been appointed and is not yet running. With many blocking calls in flight, that is how schedulers
 * change hands with no thread being woken. */
static bool take_back(rk__worker *worker) {
    rk__scheduler *scheduler = worker->scheduler;
    rk__mutex_lock(&workers.mutex);
    rk__worker *server = atomic_load_explicit(&scheduler->server, memory_order_relaxed);
    uint64_t watch = atomic_load_explicit(&server->watch, memory_order_relaxed);
    bool taken = watch % RK_WATCH_STATES == RK_WATCH_BLOCKING &&
                 begin_stretch(server, watch, RK_STRETCH_ASLEEP);
    bool dismissed = server->is_appointed;
    if (dismissed) {
        server->is_appointed = false;
        add_spare(server);
    }
    if (taken || dismissed) {
        end_stretch(worker);
        appoint(worker, scheduler);
    }
    rk__mutex_unlock(&workers.mutex);
    if (taken)
        note_hand_off(scheduler, server);
    return taken || dismissed;
}

bool rk__rejoin(rk__worker *worker) {
    rk__scheduler *scheduler = worker->scheduler;
    rk__end_stay(worker);
    rk__run_next_demote(worker, &scheduler->queue);
    if (take_back(worker)) {
        if (rk__admission_has_work())
            rk__announce_work();
        return true;
    }
    rk__stack_cache_flush(&worker->stacks);
    rk__pool_flush(&worker->head.thread);
    /* The stretch ends only after this, or the watchdog could find nobody running and nothing
     * queued while a task is on its way. */
    rk__wake_scheduler(scheduler);
    if (rk__run_queue_length(&scheduler->queue) > 0)
        rk__announce_work();

    rk__mutex_lock(&workers.mutex);
    end_stretch(worker);
    add_spare(worker);
    rk__mutex_unlock(&workers.mutex);
    if (rk__admission_has_work())
        rk__announce_work();
    rk__watchdog_wake();
    return false;
}

size_t rk__busy_stretches(rk__running_task_info *running, size_t most) {
    size_t count = 0, wanted = rk__min(most, rk__stretches_of(RK_STRETCH_BUSY));
    if (wanted == 0)
        return 0;
    rk__mutex_lock(&workers.mutex);
    for (rk__node *node = workers.relieved.first; node && count < wanted; node = node->next)
        if (worker_of(node)->stretch == RK_STRETCH_BUSY)
            running[count++] = (rk__running_task_info){
                atomic_load_explicit(&worker_of(node)->running_id, memory_order_relaxed),
                worker_of(node)->scheduler->index};
    rk__mutex_unlock(&workers.mutex);
    return count;
}

size_t rk__stretches_to_visit(rk__stretch_visit *visits, size_t most) {
    rk__mutex_lock(&workers.mutex);
    size_t count = rk__min(most, rk__stretches());
    for (size_t i = 0; i < count; i++) {
        rk__worker *worker = worker_of(rk__list_pop(&workers.relieved));
        rk__list_append(&workers.relieved, &worker->node);
        visits[i] =
            (rk__stretch_visit){worker, atomic_load_explicit(&worker->watch, memory_order_relaxed),
                                worker->stretch, worker->cpu_at_relief};
    }
    rk__mutex_unlock(&workers.mutex);
    return count;
}

void rk__stretch_reclassify(const rk__stretch_visit *visit, rk__stretch_kind kind) {
    rk__worker *worker = visit->worker;
    rk__mutex_lock(&workers.mutex);
    if (atomic_load_explicit(&worker->watch, memory_order_relaxed) == visit->watch) {
        rk__stretch_kind before = atomic_exchange(&worker->stretch, kind);
        if (atomic_load(&worker->watch) == visit->watch) {
            rk__stretch_count(kind, 1);
            rk__stretch_count(before, -1);
        } else { /* it has just stayed on; see rk__stays_relieved */
            atomic_store(&worker->stretch, before);
        }
    }
    rk__mutex_unlock(&workers.mutex);
}

bool rk__scheduler_is_wanted(rk__worker *server, rk__scheduler *scheduler, int64_t by) {
    return rk__run_queue_length(&scheduler->queue) > 0 ||
           rk__run_next_waits(&server->head.run_next) || rk__wheel_due(&scheduler->wheel) <= by ||
           rk__poller_is_unattended(scheduler->poller) || rk__admission_has_work();
}

void rk__task_hand_off(rk__task *task) {
    rk__worker *worker = task->worker;
    uint64_t watch = atomic_load_explicit(&worker->watch, memory_order_relaxed);
    if (watch % RK_WATCH_STATES == RK_WATCH_RUNNING &&
        rk__stretches_of(RK_STRETCH_BUSY) < rk__sched.options.spare_threads &&
        rk__scheduler_is_wanted(worker, worker->scheduler, RK_NEVER - 1))
        rk__relieve(worker, watch, RK_STRETCH_BUSY);
}

void rk__task_hand_off_if_late(rk__task *task) {
    if (rk__has_passed(rk__wheel_due(&task->worker->scheduler->wheel)))
        rk__task_hand_off(task);
}

void rk__workers_retry(void) {
    rk__mutex_lock(&workers.mutex);
    if (!rk__stopping() && start_spare())
        rk__admission_restore();
    rk__mutex_unlock(&workers.mutex);
}

bool rk__workers_start(void) {
    bool started = true;
    pthread_sigmask(SIG_SETMASK, NULL, &workers.signal_mask);
    rk__sampler_exempt(&workers.signal_mask);
    rk__mutex_lock(&workers.mutex);
    for (unsigned i = 0; i < rk__sched.options.schedulers && (started = start_spare()); i++)
        wake_spare(appoint_spare(&rk__sched.schedulers[i]));
    rk__mutex_unlock(&workers.mutex);
    return started;
}

/* A worker that is not a spare now will see that the runtime is stopping before it next waits. */
void rk__workers_stop(void) {
    for (unsigned i = 0; i < rk__sched.options.schedulers; i++)
        rk__wake_scheduler(&rk__sched.schedulers[i]);
    rk__mutex_lock(&workers.mutex);
    for (rk__node *node = workers.spares.first; node; node = node->next)
        wake_spare(worker_of(node));
    while (rk__worker_count() > 0)
        rk__condition_wait(&workers.none_left, &workers.mutex, RK_NEVER);
    rk__os_thread_join(&workers.last_ended);
    while (workers.vacant.first)
        free(worker_of(rk__list_pop(&workers.vacant)));
    rk__mutex_unlock(&workers.mutex);
}

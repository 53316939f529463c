/* worker.h: schedulers, and the threads that serve them. Only this floor includes it.
 *
 * A scheduler is a run queue and a wheel of timers. A worker is a thread. At any time one worker
 * serves each scheduler; others are spare, or have been relieved and are finishing a long stretch.
 * A guest is a worker that runs one task only, and borrows a scheduler for its timers and wakees.
 */
#ifndef RK_SCHED_WORKER_H
#define RK_SCHED_WORKER_H

#include "platform/exceptions.h"
#include "platform/lock.h"
#include "platform/thread_probe.h"
#include "sched/admission.h"
#include "sched/queue.h"
#include "sched/sched.h"
#include "sched/stack/stack.h"
#include "sched/wheel.h"

#include <pthread.h>

#define RK_SLICE 8000 /* reductions */

/* A worker's own stack runs timers, destructors and the handler of faults, but no task. */
#define RK_WORKER_STACK ((size_t)640 << 10)

/* How much a scheduler has done; see consolidation.c. */
typedef struct {
    _Atomic uint64_t reductions, yields;   /* its server's to write */
    uint64_t seen_reductions, seen_yields; /* these three are the watchdog's */
    bool is_member;
} rk__progress;

typedef struct rk__scheduler {
    _Alignas(RK_CACHE_LINE) rk__run_queue queue;
    rk__progress progress;
    _Alignas(RK_CACHE_LINE) _Atomic uint32_t asleep; /* a futex; see idle.c */
    RK_SPIN_LOCK(RK_RANK_SCHEDULER_WAKING) waking;   /* held to clear `asleep` */
    unsigned index;
    struct rk__poller *poller;
    _Atomic(rk__worker *) server; /* release and acquire publish its record; null at first */
    _Atomic(struct rk__scheduler *) home; /* null unless it is in a consolidation */
    _Atomic uint64_t steals;              /* relaxed: a statistic, which its server writes */
    rk__wheel wheel;
} rk__scheduler;

/* The low bits of a worker's `watch`. The rest counts its slices. */
enum {
    RK_WATCH_BETWEEN, /* between slices, asleep or spare */
    RK_WATCH_RUNNING,
    RK_WATCH_BLOCKING, /* running one task, which is expected to block; see blocking.c */
    RK_WATCH_RELIEVED, /* running, but its scheduler has passed to another worker */
    RK_WATCH_STATES = 4
};

/* What the watchdog, which alone uses this, has seen of a worker's present slice. */
typedef struct {
    uint64_t slice;
    int64_t since;
    int64_t probed_at, cpu; /* the last reading of the thread's CPU clock, in whichever slice */
    int64_t cpu_when_asleep;
    bool was_asleep, stretch_reported, stall_reported;
} rk__sighting;

struct rk__worker {
    rk__worker_head head;
    rk__scheduler *scheduler;
    uint64_t charged;        /* what `spent` was when the running task took over */
    rk__run_queue_kind kind; /* the one that opened this slice */
    bool guest;
    bool has_yielded; /* a task ended this slice of its own accord */
    bool unusual;     /* it is a guest, or a tool watches its switches */
    rk__stack_cache stacks;
    int *thread_errno;
    rk__exceptions *exceptions, no_exceptions;
    void *context; /* the thread's own frames, while a task runs */

    /* What a task that switched out left for the next context to do. */
    struct {
        rk__stack *stack;
        _Atomic uint64_t *word; /* null unless the task waits with its frames on `stack` */
        uint64_t value;
        rk__task *next;    /* taken from the queue, but not yet fit to run */
        rk__task *yielded; /* to be queued again */
        rk__run_queue_kind kind;
    } left;

    /* Relaxed copies, for the watchdog. */
    _Atomic(rk__scheduler *) serving;
    _Atomic int thread_id;
    _Atomic uint64_t running_id;
    _Atomic(rk__stack *) running_stack; /* null unless it is shared */

    /* For glimpse.c: when the watchdog first saw that slice, or when a guest last woke. */
    _Atomic uint64_t busy_slice;
    _Atomic int64_t busy_since;

    _Atomic uint64_t watch;      /* see spares.c */
    _Atomic uint32_t wake_event; /* a futex, set for a spare or for a guest */
    int64_t call_began;          /* of the running task's announced call */
    int64_t slept_until;         /* when the last such call that was not quick ended */
    bool is_staying;             /* see rk__stays_relieved */
    uint64_t admitted; /* the id of a suspect that opened this slice, and has yet to block */
    bool favours_held; /* held and queued tasks take turns */

    char *stack_low, *stack_top; /* of the thread's own stack, if it is unusual */
    void *dropped; /* where the context of dropped frames is saved, never to be read */

    /* The workers' mutex guards these. */
    rk__node node;
    bool is_starting; /* start_spare has yet to list it */
    bool is_spare;
    bool is_appointed;                /* it has been appointed, and has not yet begun to serve */
    _Atomic rk__stretch_kind stretch; /* while it is relieved; it also reads this itself */
    int64_t cpu_at_relief;

    rk__sighting sighting;
};

typedef struct {
    rk__sched_options options;
    rk__scheduler *schedulers;
    bool watched; /* by a sanitizer */
    _Atomic bool stopping;
    _Atomic(const rk__feed *) feed;                     /* release and acquire publish its state */
    _Alignas(RK_CACHE_LINE) _Atomic uint64_t hand_offs; /* relaxed: a statistic */
} rk__sched_state;

extern __attribute__((visibility("hidden"))) rk__sched_state rk__sched;

/* The calling thread's worker, or null. */
static inline rk__worker *rk__worker_self(void) {
    rk__thread *thread = rk__thread_self();
    return thread ? RK_CONTAINER_OF(thread, rk__worker, head.thread) : NULL;
}

/* The state in the calling worker's `watch`. Relaxed: it may have been relieved a moment ago. */
static inline uint64_t rk__slice_state(rk__worker *worker) {
    return atomic_load_explicit(&worker->watch, memory_order_relaxed) % RK_WATCH_STATES;
}

/* Moves the worker's run-next task, if it has one, to `queue`, and says whether it did. */
static inline bool rk__run_next_demote(rk__worker *worker, rk__run_queue *queue) {
    rk__run_next *place = &worker->head.run_next;
    rk__task *task = rk__run_next_waits(place) ? rk__run_next_take(place) : NULL;
    if (task)
        rk__run_queue_add(queue, task, RK_RUN_URGENT);
    return task != NULL;
}

static inline int64_t rk__worker_cpu_time(rk__worker *worker) {
    return rk__os_thread_cpu_time(atomic_load_explicit(&worker->thread_id, memory_order_relaxed));
}

/* Sequentially consistent, like the flags of whoever might be going to sleep as it is set. */
static inline bool rk__stopping(void) {
    return atomic_load(&rk__sched.stopping);
}

static inline const rk__feed *rk__feed_if_any(void) {
    return atomic_load_explicit(&rk__sched.feed, memory_order_acquire);
}

static inline bool rk__poll_feed(void) {
    const rk__feed *feed = rk__feed_if_any();
    return RK_UNLIKELY(feed) && feed->poll();
}

/* An event stays set until its one waiter takes it. Release and acquire pass on the setter's
 * writes. */
static inline void rk__event_set(_Atomic uint32_t *wake_event) {
    atomic_store_explicit(wake_event, 1, memory_order_release);
    rk__os_wake_all(wake_event);
}

static inline void rk__event_wait(_Atomic uint32_t *wake_event) {
    while (!atomic_exchange_explicit(wake_event, 0, memory_order_acquire))
        rk__os_wait(wake_event, 0, RK_NEVER);
}

/* switch.c */

/* Runs `task`, and those that follow it, until the slice or the work runs out. */
void rk__run_slice(rk__worker *worker, rk__task *task);

/* Makes `task` the one that `worker` runs. */
void rk__worker_take_on(rk__worker *worker, rk__task *task);

/* Runs the one task of a guest on its stack, until it ends. */
void rk__run_guest(rk__worker *worker, rk__task *task);

/* scheduler.c */

/* Serves the worker's scheduler, until the worker is relieved or the runtime stops. */
void rk__serve(rk__worker *worker);

/* Fires the scheduler's due timers, and takes a task to open a slice with, if there is one. */
rk__task *rk__next_slice(rk__worker *worker);

/* Takes a task to open a slice with, if there is one. */
rk__task *rk__open_slice(rk__worker *worker);

/* Queues a runnable task on the caller's scheduler, or on any, and sees that it will be run. */
void rk__enqueue(rk__task *task, rk__run_queue_kind kind);

/* Stamps a task that is becoming runnable, for telemetry. */
void rk__note_ready(rk__task *task);

/* idle.c */

/* Steals, or sleeps, until there is a task to open a slice with. Null if the runtime stops. */
rk__task *rk__find_work(rk__worker *worker);

/* Says that a task was queued: wakes a sleeping scheduler, unless one is already searching. */
void rk__announce_work(void);

/* The same, but it prefers one that shares a poller with `scheduler`. */
void rk__announce_work_near(const rk__scheduler *scheduler);

/* Wakes this scheduler, if it sleeps. */
bool rk__wake_scheduler(rk__scheduler *scheduler);

unsigned rk__sleeping_schedulers(void);

/* How often a scheduler has woken. */
uint64_t rk__awakenings(void);

/* spares.c */

bool rk__workers_start(void);
void rk__workers_stop(void);

/* Asks for a thread after the system has refused one, and restores the limits if one starts. */
void rk__workers_retry(void);

/* How many threads serve a scheduler, are relieved or are spare. */
size_t rk__worker_count(void);

/* Whether a task, a descriptor or a timer that is due `by` then needs the scheduler of `server`. */
bool rk__scheduler_is_wanted(rk__worker *server, rk__scheduler *scheduler, int64_t by);

/* Passes the scheduler of `worker` to a spare, if the worker's word is still `watch` and the limits
 * allow a stretch of this kind. Returns whether it did. */
bool rk__relieve(rk__worker *worker, uint64_t watch, rk__stretch_kind kind);

/* For a relieved worker whose slice has ended. True if it serves its scheduler again; otherwise it
 * is now a spare. */
bool rk__rejoin(rk__worker *worker);

/* A relieved worker, as it was a moment ago. */
typedef struct {
    rk__worker *worker;
    uint64_t watch;
    rk__stretch_kind kind;
    int64_t cpu_at_relief;
} rk__stretch_visit;

/* For the watchdog: gives up to `most` of those that it has gone longest without visiting. */
size_t rk__stretches_to_visit(rk__stretch_visit *visits, size_t most);

/* Changes the kind of a stretch, unless it has ended. */
void rk__stretch_reclassify(const rk__stretch_visit *visit, rk__stretch_kind kind);

/* What a thread of the runtime does first and last. */
void rk__worker_enter(rk__worker *worker);
void rk__worker_leave(rk__worker *worker);

/* blocking.c */

/* For a relieved worker whose task gives way. True if the task should go on where it is: it has
 * only just woken from an announced call, keeps nobody waiting, and will probably make another. */
bool rk__stays_relieved(rk__worker *worker);

/* Says that the task has made that call, or that its slice has ended. */
void rk__end_stay(rk__worker *worker);

/* As rk__run_slice, for a suspect. */
void rk__run_suspect(rk__worker *worker, rk__task *task);

/* guest.c */

void rk__guest_wake(rk__worker *guest);
void rk__guest_wait(rk__worker *guest);
void rk__guests_stop(void);

/* watchdog.c */

bool rk__watchdog_start(void);
void rk__watchdog_stop(void);

/* Ends the watchdog's sleep, because a scheduler has woken. */
void rk__watchdog_wake(void);

/* janitor.c */

bool rk__janitor_start(void);
void rk__janitor_stop(void);

/* Whether it may hold a stack, for which a task could then be waiting while every scheduler sleeps.
 */
bool rk__janitor_holds_stacks(void);

#endif

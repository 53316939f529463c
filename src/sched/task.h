/* task.h: a task is what the scheduler runs: the frames of one process, and where they live.
 *
 * The floor above decides when a task is runnable, and makes it ready exactly once for each time
 * that it starts or stops to wait. A task with no frames is started afresh through `run`.
 * Design: docs/design/scheduler.md
 */
#ifndef RK_SCHED_TASK_H
#define RK_SCHED_TASK_H

#include "platform/thread.h"
#include "rookery/process.h"
#include "sched/run_next.h"
#include "telemetry/events.h"

#include <stdatomic.h>

typedef struct rk__worker rk__worker;

#define RK_RECORD_LINES 4 /* the cache lines of a process's record */

/* Whether a task runs on a shared stack. */
typedef enum {
    RK_MAY_SHARE, /* only if it starts while every private stack is in use */
    RK_ALWAYS_SHARES,
    RK_NEVER_SHARES
} rk__sharing;

/* Zeroed, with an id, it is a new task. */
typedef struct rk__task {
    void *context;           /* where its frames start; null if it has none */
    struct rk__task *next;   /* in a run queue, or among the waiters for a stack */
    struct rk__stack *stack; /* where its frames belong */
    rk__worker *worker;      /* the thread that it runs on */
    union {
        void *evicted;             /* its frames, while another task has its stack */
        struct rk__task *previous; /* in the queue of tasks that have never run */
    };
    uint64_t id;                 /* the pid of its process, for events and reports */
    _Atomic uint64_t reductions; /* relaxed: written by the task, read for reports */
    union {
        uint32_t ready_at;      /* odd: for the meter of scheduling delay */
        uint32_t waiting_since; /* even: a stamp; see sched/clock.h */
    };
    bool has_thread;           /* it is the only task of a thread of its own */
    bool holds_stack;          /* it has kept its stack through a wait, or has been passed it */
    uint8_t sharing : 2;       /* an rk__sharing */
    uint8_t priority : 2;      /* an rk_priority */
    uint8_t quick_calls : 3;   /* how many of its last announced calls returned at once */
    bool is_essential : 1;     /* it runs even when no thread is left for others; see admission.h */
    _Atomic uint8_t suspicion; /* relaxed: a hint; see below */
} rk__task;

static inline bool rk__is_priority(size_t number) {
    return number <= RK_PRIORITY_LOW;
}

/* A suspect is a task that has lately kept its thread. `suspicion` counts the runs after which that
 * is forgotten. A suspect opens a slice of its own, and never follows another task. */
enum {
    RK_SUSPECT_SLEEPS = 16,
    RK_SUSPECT_COMPUTES = 128 /* added to the count, for a task that was busy and not asleep */
};

static inline bool rk__task_is_suspect(const rk__task *task) {
    return atomic_load_explicit(&task->suspicion, memory_order_relaxed) != 0;
}

/* Starts to fetch the record of a process whose task may be null or stale. A record's first line
 * has the start of its task. */
static inline void rk__task_prefetch_record(const rk__task *task) {
    for (size_t line = 0; line < RK_RECORD_LINES; line++)
        __builtin_prefetch((const void *)((uintptr_t)task + line * RK_CACHE_LINE), 1);
}

/* Starts to fetch what a switch to `task`, which is kept from running, will read. */
static inline void rk__task_prefetch_frames(const rk__task *task) {
    __builtin_prefetch(task->stack, 1);
    for (size_t line = 0; line < 3; line++)
        __builtin_prefetch((const void *)((uintptr_t)task->context + line * RK_CACHE_LINE));
}

/* The part of a thread's record that a running task uses. Every rk__worker starts with one. */
typedef struct {
    uint64_t spent;         /* reductions in this slice */
    _Atomic uint64_t limit; /* relaxed: the watchdog zeroes it, as a request to give way */
    rk__task *running;
    rk__run_next run_next;              /* empty while the worker sleeps or is spare */
    uint64_t next_serial, serial_limit; /* this thread's stock of serial numbers */
    _Atomic uint64_t blocker; /* relaxed: the id of a task that is in a blocking region, or zero */
    uint32_t blocking_depth;
    rk__thread thread;
} rk__worker_head;

static inline rk__worker_head *rk__head_of(rk__worker *worker) {
    return (rk__worker_head *)worker;
}

/* The task that the calling thread is running, or null. */
static inline rk__task *rk__running_task(void) {
    rk__thread *thread = rk__thread_self();
    return thread ? RK_CONTAINER_OF(thread, rk__worker_head, thread)->running : NULL;
}

/* Charges the running `task` for work. Returns whether it should give way. */
static inline bool rk__task_charge(rk__task *task, uint64_t reductions) {
    rk__worker_head *head = rk__head_of(task->worker);
    head->spent += reductions;
    return head->spent >= atomic_load_explicit(&head->limit, memory_order_relaxed);
}

/* All that the running `task` has been charged. */
uint64_t rk__task_reductions(const rk__task *task);

/* A number below 2^56 that the OS process has never used. */
uint64_t rk__task_serial(rk__task *task);

/* Give a new task, before it starts, a stack or a thread of its own. Each returns false if the
 * system refuses. A size of zero is the default. */
bool rk__task_own_stack(rk__task *task, size_t size);
bool rk__task_own_thread(rk__task *task);

/* From its next start on, `task` gets a private stack past any limit, unless it asked to share. */
static inline void rk__task_never_share(rk__task *task) {
    if (task->sharing == RK_MAY_SHARE)
        task->sharing = RK_NEVER_SHARES;
}

/* Frees the stack and the thread of a task that will not start after all. */
void rk__task_discard(rk__task *task);

/* Whether `address` is on the stack of the running task, which did not ask for an own stack, and so
 * has no promise that others can read there. */
bool rk__is_unlendable_local(const void *address);

/* Makes a new task ready. Those of one `parent` start in order, and before older ones of other
 * parents, so that a tree of tasks is run depth first. */
void rk__task_start(rk__task *task, rk__task *parent);

/* Makes a waiting task ready. Any thread may call. A running task's wakee runs next on its core. */
void rk__task_wake(rk__task *task);

/* rk__task_wake, for a caller that has just found telemetry off. */
void rk__task_wake_unnoted(rk__task *task);

/* Makes the next switch cheaper. The running `task` calls this just before it locks its process in
 * order to wait or park, and rk__task_stays if it then does neither. */
static inline void rk__task_means_to_wait(rk__task *task) {
    rk__run_next_close(&rk__head_of(task->worker)->run_next);
}

static inline void rk__task_stays(rk__task *task) {
    rk__run_next_reopen(&rk__head_of(task->worker)->run_next);
}

/* Stops the running `task` until it is woken. Once another thread could safely run it, `value` is
 * stored to `*word` with release. It returns RK_OK, so that a caller can end in this call. */
rk_status rk__task_wait(rk__task *task, _Atomic uint64_t *word, uint64_t value,
                        enum rk__block_cause cause);

/* As rk__task_wait, but its frames are dropped. */
rk__departure rk__task_park(rk__task *task, _Atomic uint64_t *word, uint64_t value,
                            enum rk__block_cause cause);

/* Drops the frames of the running `task`, and starts it afresh at once. */
rk__departure rk__task_restart(rk__task *task);

/* Lets others run. An `urgent` task, one that others are waiting on, gets every other slice. */
void rk__task_yield(rk__task *task, bool urgent, enum rk__block_cause cause);

/* Leaves every C++ `catch` that the running `task` is in, as its frames are about to be dropped.
 * This runs the exceptions' destructors. */
void rk__task_end_catches(rk__task *task);

/* Ending the running task takes two steps, between which the task's record can be freed. The second
 * step switches to whatever the thread runs next. */
rk__worker *rk__task_end(rk__task *task);
rk__departure rk__worker_move_on(rk__worker *worker);

/* Says that the running `task` is about to keep its thread for long. If anything else needs the
 * scheduler, another thread takes it over. */
void rk__task_hand_off(rk__task *task);

/* The same, but only if a timer of the scheduler is already due. */
void rk__task_hand_off_if_late(rk__task *task);

/* How many blocking regions the running `task` is in. */
static inline uint32_t rk__task_blocking_depth(const rk__task *task) {
    rk__worker_head *head = rk__head_of(task->worker);
    bool is_own = atomic_load_explicit(&head->blocker, memory_order_relaxed) == task->id;
    return is_own ? head->blocking_depth : 0;
}

static inline void rk__task_set_blocking_depth(const rk__task *task, uint32_t depth) {
    rk__worker_head *head = rk__head_of(task->worker);
    head->blocking_depth = depth;
    atomic_store_explicit(&head->blocker, depth > 0 ? task->id : 0, memory_order_relaxed);
}

/* Whether the running `task` should yield before a blocking call, to wait its turn for a thread. */
bool rk__task_queues_to_block(rk__task *task);

/* The bounds of an announced call. If the task has lost its scheduler, its slice is then spent. */
void rk__task_begin_blocking(rk__task *task);
void rk__task_end_blocking(rk__task *task);

/* Where the frames of a task end. The task is running, or kept from running. */
const void *rk__task_stack_top(const rk__task *task);

/* The bytes of the frames of a task that is kept from running. */
size_t rk__task_frame_bytes(const rk__task *task);

/* Passes the gate of `stack` from `task` to the caller, and returns true, if the task has kept the
 * gate. The task is waiting, and the caller keeps it from being woken. */
bool rk__task_give_up_stack(rk__task *task, const struct rk__stack *stack);

/* Whether `address` lies in the guard below the stack of the running `task`. */
bool rk__task_overflowed(const rk__task *task, const void *address);

/* Makes a host's thread known to the runtime, until it detaches. Null if memory has run out. */
rk__worker *rk__thread_attach(void);
void rk__thread_detach(rk__worker *guest);

/* Has the attached calling thread run the new `task` from now on, on the thread's own stack. After
 * rk__task_end the thread calls rk__thread_detach, in place of rk__worker_move_on. */
void rk__task_attach(rk__task *task, rk__worker *guest);

/* Whether `address` is on the stack of the thread that the attached `task` runs on. */
bool rk__is_on_thread_stack(const rk__task *task, const void *address);

static inline bool rk__task_is_attached(const rk__task *task) {
    return task->has_thread && !task->stack;
}

#endif

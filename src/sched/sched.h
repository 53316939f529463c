/* sched.h: starting and stopping the schedulers, and how they reach the floors above. */
#ifndef RK_SCHED_SCHED_H
#define RK_SCHED_SCHED_H

#include "sched/task.h"

#define RK_MOST_SCHEDULERS 1024

/* Tasks are named by id where the call comes from another thread, since they may have ended. */
typedef struct {
    /* Runs a task that has no frames. */
    rk__departure (*run)(rk__task *task);
    /* Ends the running task with `{Kind, Value}`, or `{Kind, Text}` if `value` is RK_NONE, or just
     * Kind if `bare`. Never returns. */
    void (*fail)(rk__task *task, const char *kind, rk_term value, const char *text, bool bare);
    /* If this task is waiting, returns rk__task_give_up_stack, and lets nobody wake it meanwhile.
     */
    bool (*reclaim_stack)(uint64_t id, const struct rk__stack *stack);
    /* There was no memory for this task's stack, or to copy out its frames. It must be made to end.
     */
    void (*no_memory)(uint64_t id);
    /* This task is the first to share a stack because all `count` private ones are in use. */
    void (*out_of_stacks)(uint64_t id, size_t count, const char *bound_by);
    /* The thread of this attached task is exiting. The task must end, and the thread detach. */
    void (*thread_exits)(rk__task *task);
    void (*long_stretch)(uint64_t id, int64_t ns);
    void (*stack_stall)(uint64_t id, uint64_t holder);
    /* Sets the `suspicion` of this task, unless it has ended. */
    void (*suspect)(uint64_t id, unsigned suspicion);
    /* Whether a task that is ready to run has been told to end. */
    bool (*is_killed)(rk__task *task);
    /* `limit` names what bounds the threads. `kept` tasks keep one each, and `busy` of them
     * compute. */
    void (*out_of_threads)(const char *limit, size_t kept, size_t busy);
    /* Every task is waiting, and nothing is left that could wake one. */
    void (*stuck)(void);
    /* Gives some unused memory back to the system. False if there was none. */
    bool (*trim)(void);
    /* Called in each of the janitor's rounds. Returns whether it needs another. */
    bool (*patrol)(void);
} rk__sched_hooks;

typedef struct {
    unsigned schedulers, spare_threads, blocking_threads;
    size_t stacks, stack_size;
    bool no_guard_regions;
    int64_t long_stretch; /* ns */
    rk__sched_hooks hooks;
} rk__sched_options;

/* Fails with RK_NO_MEMORY or RK_SYSTEM, having undone everything. Starts with one hold. */
rk_status rk__sched_start(const rk__sched_options *options);

/* Joins every thread and frees everything. No task is left. */
void rk__sched_stop(void);

/* A hold says that something besides tasks and timers may yet wake a task: a host's thread, a
 * socket, another node. While there is one, `stuck` is not called. */
void rk__sched_hold(void);
void rk__sched_release(void);

/* Has the janitor make a round soon, because memory may have been freed, or for `patrol`. */
void rk__janitor_wake(void);

/* A source of work that has no descriptor to sleep on, and so must be polled. Schedulers call these
 * between tasks, several at once. */
typedef struct {
    /* Looks once, and says whether it found anything. */
    bool (*poll)(void);
    /* For a scheduler that would sleep: may keep looking, until rk__sched_is_needed. False if the
     * scheduler is to sleep after all. */
    bool (*linger)(void);
} rk__feed;

/* Sets the one feed, or removes it with null. A call of the old feed may still be under way. */
void rk__sched_set_feed(const rk__feed *feed);

/* Whether the calling scheduler has something else to do. */
bool rk__sched_is_needed(void);

typedef struct {
    unsigned schedulers, threads;
    size_t runnable, stacks, max_stacks;
    uint64_t steals, hand_offs, evictions;
} rk__sched_totals;

rk__sched_totals rk__sched_count(void);

#endif

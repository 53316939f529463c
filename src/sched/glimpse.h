/* glimpse.h: where a task is, as another thread sees it. The caller holds the lock of the task's
 * process, so the task can neither begin nor end a wait, nor give up its stack. */
#ifndef RK_SCHED_GLIMPSE_H
#define RK_SCHED_GLIMPSE_H

#include "platform/unwind.h"
#include "sched/task.h"

/* Zeroed, the task is on no thread. */
typedef struct {
    int thread;    /* as rk__os_thread_id gives it */
    int64_t since; /* on the clock of rk__os_now: its last yield point; zero if that is recent */
    bool is_announced; /* it is in a blocking region */
    /* The id of whichever task the thread runs; valid until the runtime stops. Null for a guest. */
    const _Atomic uint64_t *running_id;
} rk__task_thread;

/* The thread that runs a task which is not waiting, or the thread that is the task's own. The
 * answer may be a moment old. */
rk__task_thread rk__task_thread_of(const rk__task *task);

/* As rk__unwind_quickly, for a task that is on no thread. The trace is empty if the task has no
 * frames, or if it is not waiting and its frames cannot be read as they stand. */
uintptr_t rk__task_unwind(const rk__task *task, bool is_waiting, rk__unwind_cache *cache,
                          rk__trace *trace);

/* Whether the task's frames, if it has any, belong on a shared stack. */
bool rk__task_is_compact(const rk__task *task);

typedef struct {
    uint64_t id;
    unsigned scheduler; /* that it runs on, or was handed off from */
} rk__running_task_info;

/* The part of rk__running_tasks that spares.c does. */
size_t rk__busy_stretches(rk__running_task_info *running, size_t most);

/* Stores the tasks that run on schedulers, and those that compute after a hand-off, as they were a
 * moment ago. Returns their number. This one needs no process to be locked. */
size_t rk__running_tasks(rk__running_task_info *running, size_t most);

#endif

/* exit.h: how a process ends. */
#ifndef RK_PROCESS_LIFECYCLE_EXIT_H
#define RK_PROCESS_LIFECYCLE_EXIT_H

#include "process/process.h"

typedef enum {
    RK_ENDS_BY_EXIT,    /* or by a kill */
    RK_ENDS_BY_FAILURE, /* which has been reported */
    RK_ENDS_STARVED     /* by a reported failure to allocate, so its heap is of little use */
} rk__ending;

/* What a server does as it ends. The runtime installs these. */
typedef struct {
    rk_term (*last_message)(rk_proc *self);
    /* Runs before anything is released, and may wait. It is called again if the server fails
     * or is killed meanwhile. Returns the reason to end with, having cleared `serves`. */
    rk_term (*finish)(rk_proc *self, rk_term reason, rk__ending how);
} rk__server_hooks;

extern rk__server_hooks rk__serving;

/* Marks a locked process as killed, unlocks it and wakes it. Takes over `reason`, which is null for
 * `killed`. Only the first kill counts. */
void rk__kill_locked(rk_proc *proc, uint64_t state, rk__message *reason);

/* As rk__kill_locked, for a local pid, which may have ended, or for RK_NONE. */
void rk__kill_pid(rk_term pid, rk__message *reason);

/* Kills a local process with `no_memory` or `max_heap_size`, without allocating. */
void rk__kill_for_memory(rk_term pid, bool too_big);

/* Ends `self`, which has been killed, with the reason that it was given. */
RK_NORETURN void rk__exit_killed(rk_proc *self);

/* Ends `self`, whose function has returned. */
rk__departure rk__exit_normally(rk_proc *self);

/* Ends `self` and frees its record, but returns: to the caller, whose thread now runs no task. */
rk__worker *rk__end(rk_proc *self, rk_term reason);

/* Frees what a record holds, for a process that has left the table or never entered it. */
void rk__record_clear(rk_proc *proc);

/* The `thread_exits` hook of the scheduler. */
void rk__end_with_thread(rk__task *task);

/* The `fail` hook of the scheduler. */
RK_NORETURN void rk__fail_task(rk__task *task, const char *kind, rk_term value, const char *text,
                               bool bare);

#endif

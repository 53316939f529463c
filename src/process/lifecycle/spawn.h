/* spawn.h: the beginning of a process. */
#ifndef RK_PROCESS_LIFECYCLE_SPAWN_H
#define RK_PROCESS_LIFECYCLE_SPAWN_H

#include "process/process.h"

/* As rk_try_spawn, but reports name the process after `origin`, and rk_reason is not set. */
rk_status rk__spawn(rk_proc *self, rk_proc_fn *fn, rk_proc_fn *origin, rk_term arg,
                    const rk_spawn_options *options, rk_term *pid);

/* The first half of rk__spawn. The new process exists, but neither runs nor ends until the caller
 * gives its task to rk__task_start; so the caller can first give it attachments. */
rk_status rk__create(rk_proc *self, rk_proc_fn *fn, rk_proc_fn *origin, rk_term arg,
                     const rk_spawn_options *options, rk_proc **made);

/* Starts a process from rk__create that will never share a stack, and returns its pid. */
rk_term rk__start_private(rk_proc *self, rk_proc *created);

/* As rk_try_spawn and rk_spawn_with, for the runtime's own processes and for those that it starts
 * to run a user's code. They never share a stack, however many private ones are in use. */
RK_API rk_status rk__try_spawn_private(rk_proc *self, rk_proc_fn *fn, rk_term arg,
                                       const rk_spawn_options *options, rk_term *pid);
RK_API rk_term rk__spawn_private(rk_proc *self, rk_proc_fn *fn, rk_term arg,
                                 const rk_spawn_options *options);

/* Ends the running process with `badarg` if the options make no sense. */
void rk__check_spawn_options(const rk_spawn_options *options);
bool rk__mailbox_options_are_known(const rk_mailbox_options *mailbox);

/* Makes a process with no parent on a simulated host, for the caller to give to rk__task_wake. The
 * caller need be no process. Null if none can be made. */
rk_proc *rk__create_in_life(uint32_t life, rk_proc_fn *fn, rk_term arg);

/* For a scheduler between slices, which must run no destructor: starts a process that ends at once,
 * and frees `message` as it does. False, with nothing done, if no process can be started. */
bool rk__spawn_to_free(rk__message *message);

/* As rk__spawn_to_free, for an object that has lost its last reference. It is an rk__shared_heir.
 */
bool rk__spawn_to_destroy(rk__shared *shared);

/* Makes the calling thread a process. Fails with RK_LIMIT or RK_NO_MEMORY. */
rk_status rk__attach_thread(rk_proc **self);

/* The `run` hook of the scheduler. */
rk__departure rk__run_task(rk__task *task);

#endif

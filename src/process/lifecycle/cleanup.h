/* cleanup.h: what is undone as a process ends: the user's clean-ups, and then its attachments. */
#ifndef RK_PROCESS_LIFECYCLE_CLEANUP_H
#define RK_PROCESS_LIFECYCLE_CLEANUP_H

#include "process/process.h"

/* Marks a clean-up of the runtime's own. When a simulated host crashes these run, so that the
 * runtime leaks nothing, and the program's do not. */
#define RK_OWN_CLEANUP __attribute__((section("rookery_cleanups")))

/* The linker makes these, around the marked functions of each shared library or program. */
extern __attribute__((visibility("hidden"))) const char __start_rookery_cleanups[],
    __stop_rookery_cleanups[];

/* For the Erlang library, which may be a shared one with bounds of its own. */
RK_API void rk__note_own_cleanups(const char *start, const char *stop);

/* Runs and removes the clean-ups of `self`. */
void rk__run_cleanups(rk_proc *self);

/* Cancels the clean-ups of an attached thread whose data is a local, since its frames have gone. */
void rk__forget_local_cleanups(rk_proc *self);

/* Something of an upper floor's that ends with a process: a socket, a membership of a group. */
typedef struct rk__attachment {
    rk__node node;
    /* Called by the process as it ends, after its clean-ups and before its links fire, with the
     * attachment already removed. It cannot wait, and must not fail. */
    void (*end)(rk_proc *self, struct rk__attachment *attachment, rk_term reason);
} rk__attachment;

/* Attaches to a local process, from any thread. Fails with RK_NOPROC or RK_NO_MEMORY. */
RK_API rk_status rk__attach_to(rk_term pid, rk__attachment *attachment);

/* Undoes rk__attach_to. False if the process is already ending, so that `end` has been or will be
 * called. */
RK_API bool rk__detach_from(rk_term pid, rk__attachment *attachment);

/* The newest attachment of `self` that has this `end`, or null. */
RK_API rk__attachment *rk__find_attachment(rk_proc *self,
                                           void (*end)(rk_proc *, rk__attachment *, rk_term));

/* Ends every attachment of `self`, which has extras and is RK_CLOSING. */
void rk__end_attachments(rk_proc *self, rk_term reason);

#endif

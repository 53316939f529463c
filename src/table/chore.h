/* chore.h: work that a process of the runtime's own does in the background.
 *
 * The process exists only while the work is due at some time, so an idle program has none. If it is
 * killed, another takes its place. Being a process, it may yield and run destructors.
 */
#ifndef RK_TABLE_CHORE_H
#define RK_TABLE_CHORE_H

#include "platform/lock.h"
#include "process/lifecycle/cleanup.h"

typedef struct rk__chore {
    /* When the work is next done. It is RK_NEVER from the moment that the work begins. Sequentially
     * consistent: so whoever makes work, and then finds this early enough, will have it seen. */
    _Atomic int64_t due;
    const char *label;
    /* Does the work, and asks for the next time itself. Returns the time before which that must not
     * come, unless it is asked for at zero. It may be ended at any yield point. */
    int64_t (*work)(rk_proc *self, struct rk__chore *chore);
    void *resource;     /* which the process keeps alive; may be null */
    int64_t rest_until; /* what `work` last returned; its processes' own */

    RK_SPIN_LOCK(RK_RANK_TABLE_CHORE) lock; /* guards these, and each change of `due` */
    bool has_process;
    rk_term pid; /* RK_NONE until the process has started */
    rk__attachment attachment;
} rk__chore;

void rk__chore_bring_forward(rk_proc *self, rk__chore *chore, int64_t time);

/* Sees that the work is done at `time`, or earlier. Never yields or fails: if no process can be
 * started, the work waits for the next request. */
static inline void rk__chore_request(rk_proc *self, rk__chore *chore, int64_t time) {
    if (time < atomic_load(&chore->due))
        rk__chore_bring_forward(self, chore, time);
}

/* Has the work done at once, if the chore has a process. */
void rk__chore_hurry(rk__chore *chore);

#endif

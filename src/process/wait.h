/* wait.h: yield points: giving way, waiting, and heeding a kill. */
#ifndef RK_PROCESS_WAIT_H
#define RK_PROCESS_WAIT_H

#include "process/process.h"
#include "sched/clock.h"

/* What work costs, in reductions. Sending costs more than receiving, so that a receiver which gets
 * every other slice keeps up with senders on several cores. */
enum {
    RK_COST_RECEIVE = 1,
    RK_COST_SEND = 4,
    RK_COST_SIGNAL = 8,
    RK_COST_SPAWN = 20,
    RK_COST_RETRY = 200, /* of a check that made progress, such as a system call */
    RK_BYTES_PER_COST = 32
};

RK_API void rk__give_way(rk_proc *self);

/* Charges for work, and says whether rk__give_way has anything to do. */
static RK_ALWAYS_INLINE bool rk__must_give_way(rk_proc *self, uint64_t cost) {
    return rk__task_charge(rk__task_of(self), cost) || rk__peek(self) & RK_KILLED;
}

/* Charges for work, and then gives way or ends the process if either is due. A send yields before
 * it sends, so that a process which is about to wait for the answer is never queued. */
static RK_ALWAYS_INLINE void rk__yield_point(rk_proc *self, uint64_t cost) {
    if (RK_UNLIKELY(rk__must_give_way(self, cost)))
        rk__give_way(self);
}

/* Waits until `deadline` for a notification, or with `mail` also for a message that has not been
 * fetched. Returns RK_OK, which may be spurious, RK_TIMEOUT or RK_CANCELLED. After RK_CANCELLED,
 * the caller undoes what it began and calls rk__heed_kill.
 *
 * It may collect. It ends the process if it is in a no-yield region or has no memory for a timer;
 * a caller that would have something to undo asks rk__can_wait first, or uses rk__wait_until. */
RK_API rk_status rk__wait(rk_proc *self, int64_t deadline, bool mail, enum rk__block_cause cause);

/* As rk__wait for mail, after mail that was not wanted: in reports, the last wait goes on. */
rk_status rk__wait_on(rk_proc *self, int64_t deadline, enum rk__block_cause cause);

/* Whether waits for `deadline` can go ahead. If not, the caller frees what it holds, and calls
 * rk__fail_to_wait. It takes no lock but the allocator's. */
RK_API bool rk__can_wait(rk_proc *self, int64_t deadline);
RK_API RK_NORETURN RK_COLD void rk__fail_to_wait(rk_proc *self);

/* Ends the wait of the local process `pid`, or else its next one. Any thread may call. The process
 * sees what the caller wrote before, since both take the process's lock. */
RK_API void rk__notify(rk_term pid);

/* The `reclaim_stack` of rk__sched_hooks. */
bool rk__reclaim_stack(uint64_t id, const struct rk__stack *stack);

/* Ends `self` if it has been killed; unless it unwinds by itself, is already ending or is in a
 * no-yield region. */
RK_API void rk__heed_kill(rk_proc *self);

/* Drops the frames of `self`, and calls `fn(self, arg)` once it has a message, is killed while it
 * unwinds by itself, or `deadline` has passed. No pending clean-up may use its frames. */
RK_NORETURN void rk__park(rk_proc *self, rk_proc_fn *fn, rk_term arg, int64_t deadline);

/* A cheaper rk__park, for the function that `self` started or resumed in, which then returns:
 * `resume_arg` is the argument, and there is no deadline. */
static inline void rk__park_on_return(rk_proc *self, rk_proc_fn *fn) {
    self->entry = fn;
    self->parked = true;
}

/* Drops the frames of `self`, whose `entry` is set, and waits for a message or for `deadline`. */
rk__departure rk__park_until(rk_proc *self, int64_t deadline);

/* For a parked process that has been woken with no message in its heap: parks it again, unless it
 * has mail, has been killed or has timed out.
 */
void rk__park_again_if_early(rk_proc *self);

#endif

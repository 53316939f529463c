/* wait.c: how a process stops, and what starts it again.
 *
 * A process decides to wait under its own lock, and the scheduler publishes RK_WAITING only when
 * its frames are safely put away. So no wake-up is lost, and none comes early.
 */
#include "process/wait.h"

#include "platform/fiber.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/exit.h"
#include "process/mailbox/inbox.h"
#include "process/timer/alarm.h"
#include "term/core/check.h"

#include <string.h>

enum {
    SCRUBBED_BYTES = 4096,
    BACKLOG = 16 /* messages; a process with more than this gets every other slice */
};

/* A process that is behind with its mail is hurried, so that it keeps up with many senders. One
 * that only sends is not, whatever mail it has: its receivers should run first. */
static RK_NOINLINE void yield(rk_proc *self, enum rk__block_cause cause) {
    bool behind =
        rk__inner_length(self) > BACKLOG || (self->has_fetched && rk__peek(self) & RK_HAS_MAIL);
    self->has_fetched = false;
    rk__task_yield(rk__task_of(self), behind && cause == RK_BLOCK_PREEMPTED, cause);
}

void rk__give_way(rk_proc *self) {
    if (self->no_yield)
        return;
    rk__heed_kill(self);
    if (rk__task_charge(rk__task_of(self), 0)) {
        yield(self, RK_BLOCK_PREEMPTED);
        rk__heed_kill(self);
    }
}

void rk__heed_kill(rk_proc *self) {
    if (rk__peek(self) & RK_KILLED && !self->unwinds && !self->exiting && !self->no_yield)
        rk__exit_killed(self);
}

void rk__notify(rk_term pid) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(pid, &state);
    if (proc)
        rk__unlock_and_wake(proc, state & RK_WAITING ? state : state | RK_NOTIFIED);
}

bool rk__reclaim_stack(uint64_t id, const struct rk__stack *stack) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(rk__term(id), &state);
    if (!proc)
        return false;
    bool reclaimed = state & RK_WAITING && rk__task_give_up_stack(rk__task_of(proc), stack);
    rk__unlock(proc, state);
    return reclaimed;
}

bool rk__can_wait(rk_proc *self, int64_t deadline) {
    return deadline == 0 || (!self->no_yield && (deadline == RK_NEVER || rk__alarm_make(self)));
}

void rk__fail_to_wait(rk_proc *self) {
    if (self->no_yield)
        rk__fail("would_block", "it had to wait inside a %s region",
                 rk__task_blocking_depth(rk__task_of(self)) ? "blocking" : "no-yield");
    rk__fail_allocation(self);
}

/* The state in which a process that was in `state` waits for mail. */
static RK_ALWAYS_INLINE uint64_t awaiting_mail(const rk_proc *self, uint64_t state) {
    bool claimable = !self->inner.first && !self->mutator.unread &&
                     !(state & (RK_OFF_HEAP | RK_BOUNDED | RK_HAS_LANES));
    return state | RK_WAITING | RK_WANTS_MAIL | (claimable ? RK_CLAIMABLE : 0);
}

static uint64_t wake_flags(bool mail) {
    return RK_KILLED | RK_NOTIFIED | (mail ? RK_HAS_MAIL : 0);
}

/* Stops `self`, which is locked, and has no kill, notification or awaited mail pending. */
static RK_ALWAYS_INLINE rk_status stop(rk_proc *self, uint64_t state, bool mail,
                                       enum rk__block_cause cause) {
    self->cause = (uint8_t)cause;
    return rk__task_wait(rk__task_of(self), &self->state,
                         mail ? awaiting_mail(self, state) : state | RK_WAITING, cause);
}

/* The frames that lead to a collection have gaps, in which dead frames left the very terms that the
 * process has dropped; and an idle process would never overwrite them. So before an idle collection
 * the process clears that part of its stack, by a tail call, and then begins its wait again. */
static RK_UNWATCHED rk_status scrub_stack(void) {
    char below[SCRUBBED_BYTES];
    explicit_bzero(below, sizeof below);
    return RK_OK;
}

static void stamp_wait(rk_proc *self) {
    uint32_t now = rk__stamp_if_kept();
    rk__task_of(self)->waiting_since = RK_LIKELY(now) ? now : rk__stamp_now();
}

static RK_NOINLINE rk_status prepare_and_stop(rk_proc *self, int64_t deadline, bool mail,
                                              enum rk__block_cause cause) {
    if (rk__task_of(self)->waiting_since == 0)
        stamp_wait(self);
    if (self->exiting || rk__peek(self) & RK_KILLED)
        return RK_CANCELLED;
    if (deadline == 0 || (rk__alarm_has_rung(self) && rk__has_passed(deadline)))
        return RK_TIMEOUT;
    if (self->no_yield)
        rk__fail_to_wait(self);
    if (rk__tidying_is_due(self) && !self->alarm->scrubbed) {
        self->alarm->scrubbed = true;
        return scrub_stack();
    }
    if (!rk__alarm_serves(self, deadline))
        rk__alarm_set(self, deadline, false);
    uint64_t state = rk__lock_self(self);
    if (!(state & wake_flags(mail)))
        return stop(self, state, mail, cause);
    rk__unlock(self, state & ~(uint64_t)RK_NOTIFIED);
    return RK_OK;
}

static RK_ALWAYS_INLINE rk_status wait_for(rk_proc *self, int64_t deadline, bool mail,
                                           enum rk__block_cause cause, uint32_t since) {
    rk__task_of(self)->waiting_since = since;
    uint64_t state = rk__peek(self);
    if (RK_UNLIKELY(!since || state & (wake_flags(mail) | RK_LOCKED) || self->no_yield ||
                    self->exiting || !rk__alarm_serves(self, deadline)))
        return prepare_and_stop(self, deadline, mail, cause);
    rk__task_means_to_wait(rk__task_of(self));
    if (RK_LIKELY(rk__lock_if(self, state)))
        return stop(self, state, mail, cause);
    rk__task_stays(rk__task_of(self));
    return prepare_and_stop(self, deadline, mail, cause);
}

rk_status rk__wait(rk_proc *self, int64_t deadline, bool mail, enum rk__block_cause cause) {
    uint32_t now = rk__stamp_if_kept();
    return mail ? wait_for(self, deadline, true, cause, now)
                : wait_for(self, deadline, false, cause, now);
}

rk_status rk__wait_on(rk_proc *self, int64_t deadline, enum rk__block_cause cause) {
    uint32_t since = rk__task_of(self)->waiting_since; /* the meter may have taken its place */
    return wait_for(self, deadline, true, cause, since % 2 == 0 ? since : 0);
}

rk__departure rk__park_until(rk_proc *self, int64_t deadline) {
    if (RK_UNLIKELY(self->no_yield))
        rk__fail_to_wait(self);
    self->cause = RK_BLOCK_RECEIVE;
    stamp_wait(self);
    rk__heap_rewind(self);
    if (RK_UNLIKELY(!rk__alarm_serves(self, deadline)))
        rk__alarm_set(self, deadline, true);
    rk__task_means_to_wait(rk__task_of(self));
    uint64_t state = rk__lock_self(self);
    if (RK_LIKELY(!(state & wake_flags(true)) && !self->inner.first && !self->mutator.unread))
        return rk__task_park(rk__task_of(self), &self->state, awaiting_mail(self, state),
                             RK_BLOCK_RECEIVE);
    rk__unlock(self, state & ~(uint64_t)RK_NOTIFIED);
    rk__task_stays(rk__task_of(self));
    return rk__task_restart(rk__task_of(self));
}

void rk__park(rk_proc *self, rk_proc_fn *fn, rk_term arg, int64_t deadline) {
    self->mutator.resume_arg = arg;
    rk__park_on_return(self, fn);
    rk__park_until(self, deadline);
    __builtin_unreachable();
}

void rk__park_again_if_early(rk_proc *self) {
    int64_t deadline = self->alarm ? self->alarm->deadline : RK_NEVER;
    rk__inbox_fetch(self); /* RK_HAS_MAIL may be for a lane that has since been drained */
    if (!self->inner.first && !(rk__peek(self) & RK_KILLED) && !rk__has_passed(deadline))
        rk__park_until(self, deadline);
}

void rk_hibernate(rk_proc *self, rk_proc_fn *fn, rk_term arg) {
    if (!fn)
        rk__fail("badarg", "rk_hibernate: expected a function, got a null pointer");
    if (rk__task_is_attached(rk__task_of(self)) || self->exiting || self->serves)
        rk__fail("badarg", "rk_hibernate: called by an attached thread, a clean-up or a server");
    rk__run_cleanups(self);
    rk__task_end_catches(rk__task_of(self));
    rk__yield_point(self, RK_COST_SPAWN);
    self->mutator.resume_arg = arg;
    rk__heap_shrink(self, true);
    rk__park(self, fn, self->mutator.resume_arg, RK_NEVER);
}

void rk_yield(rk_proc *self) {
    if (self->no_yield)
        return;
    rk__heed_kill(self);
    yield(self, RK_BLOCK_YIELD);
    rk__heed_kill(self);
}

rk_priority rk_set_priority(rk_proc *self, rk_priority priority) {
    if (!rk__is_priority(priority))
        rk__fail("badarg", "rk_set_priority: expected an rk_priority, got %d", (int)priority);
    rk__task *task = rk__task_of(self);
    rk_priority before = task->priority;
    task->priority = priority & 3U;
    return before;
}

bool rk_sleep(rk_proc *self, rk_time time) {
    int64_t deadline = rk__deadline_of(time);
    rk__yield_point(self, RK_COST_SIGNAL);
    self->awaited = NULL;
    rk_status status;
    while ((status = rk__wait(self, deadline, false, RK_BLOCK_SLEEP)) == RK_OK) {
    }
    rk__heed_kill(self);
    return status == RK_TIMEOUT;
}

void rk_no_yield_begin(rk_proc *self) {
    if (self->no_yield == UINT16_MAX)
        rk__fail("system_limit", "rk_no_yield_begin: regions nest at most %d deep", UINT16_MAX);
    self->no_yield++;
}

void rk_no_yield_end(rk_proc *self) {
    if (self->no_yield <= rk__task_blocking_depth(rk__task_of(self))) {
        if (self->exiting) /* ending left every region */
            return;
        rk__fail("badarg", "rk_no_yield_end: not in a no-yield region");
    }
    self->no_yield--;
    rk__yield_point(self, 0);
}

bool rk_cancelled(rk_proc *self) {
    return self->exiting || rk__peek(self) & RK_KILLED;
}

bool rk_unwind_on_kill(rk_proc *self, bool unwind) {
    bool before = self->unwinds;
    self->unwinds = unwind;
    return before;
}

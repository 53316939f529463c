/* wait_queue.c: the loop of checking a condition and sleeping. */
#include "process/wait_queue.h"

#include "process/wait.h"
#include "process/wait_marks.h"
#include "sched/sched.h"

void rk__wake_first(const rk__wait_queue *queue) {
    if (queue->first)
        rk__notify(rk__waiter_at(queue->first)->pid);
}

void rk__wake_all(rk__wait_queue *queue) {
    while (queue->first)
        rk__notify(rk__wait_queue_pop(queue));
}

/* Sees that the process is in its queue, if it has one. False if memory has run out. */
static bool join(rk_proc *self, rk__wait_spec *wait) {
    if (!wait->queue)
        return true;
    if (!wait->waiter) {
        if (!(wait->waiter = rk__pool_alloc(sizeof *wait->waiter)))
            return false;
        *wait->waiter = (rk__waiter){.pid = rk__pid_of(self)};
    }
    rk__waiter_join(wait->waiter, wait->queue);
    return true;
}

/* The first waiter may have had the only wake-up, and left something for the next. */
static void leave(rk__wait_spec *wait) {
    bool had_turn = rk__has_turn(wait);
    rk__waiter_leave(wait->waiter, wait->queue);
    rk__pool_free(wait->waiter, sizeof *wait->waiter);
    wait->waiter = NULL;
    if (had_turn)
        rk__wake_first(wait->queue);
}

/* A yield point that reports a kill, where rk__yield_point would end the process. */
static rk_status give_way(rk_proc *self) {
    bool is_due = rk__task_charge(rk__task_of(self), RK_COST_RETRY);
    if (self->no_yield || self->exiting)
        return RK_OK;
    if (is_due)
        rk__task_yield(rk__task_of(self), false, RK_BLOCK_PREEMPTED);
    return rk__peek(self) & RK_KILLED ? RK_CANCELLED : RK_OK;
}

static rk_status sleep_until_woken(rk_proc *self, const rk__wait_spec *wait) {
    self->awaited_term = wait->owner;
    if (!rk__is_none(wait->owner))
        rk__mark_wait(rk__pid_of(self));
    if (wait->external)
        rk__sched_hold();
    rk_status status = rk__wait(self, wait->deadline, wait->mail, wait->cause);
    if (wait->external)
        rk__sched_release();
    return status;
}

/* What comes between two checks. */
static rk_status pause_for(rk_proc *self, rk__wait_spec *wait, rk__wait_verdict verdict) {
    if (verdict == RK_WAIT_BLOCKED && !rk__can_wait(self, wait->deadline))
        return RK_CANNOT_WAIT;
    if (!join(self, wait))
        return RK_NO_MEMORY;
    if (wait->mutex)
        rk__mutex_release(wait->mutex);
    rk_status status = verdict == RK_WAIT_BLOCKED ? sleep_until_woken(self, wait) : give_way(self);
    if (wait->mutex)
        rk__mutex_acquire(wait->mutex, wait->rank);
    return status;
}

rk_status rk__wait_until(rk_proc *self, rk__wait_spec *wait) {
    wait->status = wait->deadline == 0 ? RK_TIMEOUT : RK_OK;
    rk__wait_verdict verdict;
    while ((verdict = wait->check(wait)) != RK_WAIT_OVER &&
           (wait->status == RK_OK || (wait->status == RK_TIMEOUT && verdict == RK_WAIT_AGAIN))) {
        rk_status status = pause_for(self, wait, verdict);
        if (status != RK_OK)
            wait->status = status;
    }
    if (wait->waiter)
        leave(wait);
    return verdict == RK_WAIT_OVER ? RK_OK : wait->status;
}

/* alarm.c: a timer that is set lazily. One that is already due sooner is left alone, and merely
 * wakes the process to set it again; so a loop of receives with a timeout seldom touches the wheel.
 */
#include "process/alarm.h"

#include "process/exit.h"
#include "process/lanes.h"
#include "sched/clock.h"

static void ring(rk__timer *timer) {
    uint64_t state;
    rk_term pid = rk__term(timer->id);
    /* The owner takes its lock and then looks at the timer, so it cannot miss both. */
    rk__timer_done(timer);
    rk_proc *proc = rk__lock_pid(pid, &state);
    if (proc)
        rk__unlock_and_wake(proc, state & RK_WAITING ? state : state | RK_POKED);
}

bool rk__alarm_make(rk_proc *self) {
    if (!self->alarm && (self->alarm = rk__pool_alloc(sizeof *self->alarm)))
        *self->alarm =
            (rk__alarm){.timer = {.id = rk__pid_of(self).bits, .fire = ring}, .tidy_at = RK_NEVER};
    return self->alarm != NULL;
}

void rk__alarm_free(rk_proc *self) {
    rk__timer_cancel(&self->alarm->timer, rk__pid_of(self).bits);
    rk__pool_free(self->alarm, sizeof *self->alarm);
    self->alarm = NULL;
}

static bool needs_tidying(rk_proc *self) {
    const uint64_t shedding = RK_HAS_LANES | RK_ADAPTS;
    return rk__heap_is_untidy(&self->mutator.heap) || (rk__peek(self) & shedding) == shedding;
}

void rk__alarm_set(rk_proc *self, int64_t deadline, bool ran) {
    bool tidy = ran && needs_tidying(self);
    if (!self->alarm && ((deadline == RK_NEVER && !tidy) || !rk__alarm_make(self))) {
        if (deadline != RK_NEVER)
            rk__fail_allocation(self);
        return;
    }
    rk__alarm *alarm = self->alarm;
    alarm->deadline = deadline;
    if (tidy && alarm->tidy_at == RK_NEVER)
        alarm->tidy_at = rk_now() + rk__heap_tidy_delay(&self->mutator.heap);
    int64_t due = deadline < alarm->tidy_at ? deadline : alarm->tidy_at;
    if (due == RK_NEVER) { /* a stale timer would hide that the runtime is stuck */
        rk__alarm_free(self);
    } else if (!rk__timer_is_set(&alarm->timer) || due < alarm->due) {
        rk__timer_cancel(&alarm->timer, alarm->timer.id);
        rk__timer_set(&alarm->timer, alarm->due = due);
    }
}

bool rk__alarm_tidy(rk_proc *self, bool frameless) {
    rk__alarm *alarm = self->alarm;
    if (!alarm || rk__timer_is_set(&alarm->timer) || !rk__has_passed(alarm->tidy_at))
        return false;
    alarm->tidy_at = RK_NEVER;
    if (rk__peek(self) & RK_ADAPTS)
        rk__lanes_shed(self);
    /* The wait may have something to undo, so a failure is a kill and not an exit on the spot. */
    if (rk__heap_is_untidy(&self->mutator.heap) && !rk__heap_tidy(self, frameless))
        rk__kill_for_memory(rk__pid_of(self), self->mutator.heap.state->too_big);
    return true;
}

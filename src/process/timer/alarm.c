/* alarm.c: a timer that is set lazily. One that is already due sooner is left alone, and merely
 * wakes the process to set it again; so a loop of receives with a timeout seldom touches the wheel.
 */
#include "process/timer/alarm.h"

#include "process/lifecycle/exit.h"
#include "process/mailbox/lanes.h"
#include "process/wait.h"

static void ring(rk__timer *timer) {
    rk_term pid = rk__term(timer->id);
    rk__timer_done(timer);
    rk__notify(pid);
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

static void tidy(rk_proc *self, bool frameless) {
    self->alarm->tidy_at = RK_NEVER;
    self->alarm->scrubbed = false;
    if (rk__peek(self) & RK_ADAPTS)
        rk__lanes_shed(self);
    const rk__heap *heap = &self->mutator.heap;
    rk__tidy_result result =
        rk__heap_is_untidy(heap) ? rk__heap_tidy(self, frameless) : RK_TIDY_DONE;
    /* The wait may have something to undo, so a failure is a kill and not an exit on the spot. */
    if (result == RK_TIDY_FAILED)
        rk__kill_for_memory(rk__pid_of(self), heap->state->too_big);
    else if (result == RK_TIDY_AGAIN)
        self->alarm->tidy_at = rk_now() + rk__heap_tidy_delay(heap);
}

void rk__alarm_set(rk_proc *self, int64_t deadline, bool frameless) {
    if (!rk__alarm_make(self)) {
        if (deadline != RK_NEVER)
            rk__fail_allocation(self);
        return;
    }
    rk__alarm *alarm = self->alarm;
    alarm->deadline = deadline;
    if (rk__tidying_is_due(self))
        tidy(self, frameless); /* once done, the next is scheduled only after the process has run */
    else if ((alarm->tidy_at == RK_NEVER && rk__needs_tidying(self)) ||
             (rk__heap_is_in_cycle(&self->mutator.heap) && alarm->tidy_at > rk_now()))
        alarm->tidy_at = rk_now() + rk__heap_tidy_delay(&self->mutator.heap);

    int64_t due = deadline < alarm->tidy_at ? deadline : alarm->tidy_at;
    if (due == RK_NEVER) { /* a stale timer would hide that the runtime is stuck */
        rk__alarm_free(self);
    } else if (!rk__timer_is_set(&alarm->timer) || due < alarm->due) {
        rk__timer_cancel(&alarm->timer, alarm->timer.id);
        rk__timer_set(&alarm->timer, alarm->due = due);
    }
}

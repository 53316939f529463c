/* alarm.h: the one timer of a waiting process. The alarm serves the timeout of the wait, and the
 * collection that tidies the heap some time after the process last ran. */
#ifndef RK_PROCESS_TIMER_ALARM_H
#define RK_PROCESS_TIMER_ALARM_H

#include "process/process.h"
#include "sched/clock.h"
#include "sched/wheel.h"

/* Only the process itself touches the fields after `timer`. */
typedef struct rk__alarm {
    rk__timer timer;
    int64_t due;      /* what the timer was last set for */
    int64_t deadline; /* of the present wait */
    int64_t tidy_at;
    bool scrubbed; /* the stack below the frames has been cleared for the tidying that is due */
} rk__alarm;

static inline bool rk__needs_tidying(rk_proc *self) {
    const uint64_t shedding = RK_HAS_LANES | RK_ADAPTS;
    return rk__heap_is_untidy(&self->mutator.heap) || (rk__peek(self) & shedding) == shedding;
}

/* Whether the alarm, as it is, is right for a wait until `deadline`. If so it notes the deadline.
 */
static RK_ALWAYS_INLINE bool rk__alarm_serves(rk_proc *self, int64_t deadline) {
    rk__alarm *alarm = self->alarm;
    if (!alarm)
        return deadline == RK_NEVER && !rk__needs_tidying(self);
    alarm->deadline = deadline;
    return rk__timer_is_set(&alarm->timer) && alarm->due <= deadline && deadline != 0 &&
           !rk__heap_is_in_cycle(&self->mutator.heap) &&
           (alarm->tidy_at != RK_NEVER || (deadline != RK_NEVER && !rk__needs_tidying(self)));
}

static inline bool rk__alarm_has_rung(rk_proc *self) {
    return self->alarm && !rk__timer_is_set(&self->alarm->timer);
}

static inline bool rk__tidying_is_due(rk_proc *self) {
    return rk__alarm_has_rung(self) && rk__has_passed(self->alarm->tidy_at);
}

/* Makes sure that `self` has an alarm. False if memory has run out. */
bool rk__alarm_make(rk_proc *self);

/* Arranges for `self` to be woken by `deadline`. Tidies the heap if that is due, and otherwise
 * schedules a tidying if the heap needs one. */
void rk__alarm_set(rk_proc *self, int64_t deadline, bool frameless);

void rk__alarm_free(rk_proc *self);

#endif

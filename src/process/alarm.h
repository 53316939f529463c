/* alarm.h: the one timer of a waiting process. It serves its timeout, and the collection that
 * tidies its heap some time after it last ran. */
#ifndef RK_PROCESS_ALARM_H
#define RK_PROCESS_ALARM_H

#include "process/process.h"
#include "sched/wheel.h"

/* All but the timer is the owner's. */
typedef struct rk__alarm {
    rk__timer timer;
    int64_t due;      /* what the timer was last set for */
    int64_t deadline; /* of the present wait */
    int64_t tidy_at;
} rk__alarm;

/* Whether a wait with this deadline has anything to do with the alarm. */
static inline bool rk__alarm_matters(rk_proc *self, int64_t deadline) {
    return deadline != RK_NEVER || self->alarm || rk__heap_is_untidy(&self->mutator.heap) ||
           rk__peek(self) & RK_HAS_LANES;
}

/* Makes sure that `self` has an alarm. False if memory has run out. */
bool rk__alarm_make(rk_proc *self);

/* Sees that the process is woken by `deadline`, and, if `ran`, that it is tidied in due course. */
void rk__alarm_set(rk_proc *self, int64_t deadline, bool ran);

/* After a wake-up: tidies the process if that is due, and says whether it was. */
bool rk__alarm_tidy(rk_proc *self, bool frameless);

void rk__alarm_free(rk_proc *self);

#endif

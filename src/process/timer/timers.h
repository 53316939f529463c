/* timers.h: the table of message timers. */
#ifndef RK_PROCESS_TIMER_TIMERS_H
#define RK_PROCESS_TIMER_TIMERS_H

#include "process/process.h"
#include "sched/wheel.h"

void rk__timers_start(void);

/* Frees the timers that never fired. The schedulers have stopped. */
void rk__timers_stop(void);

/* Cancels the timers that are aimed at `self`, which has extras and is RK_CLOSING. */
void rk__timers_drop(rk_proc *self);

/* As rk__slots_trim. */
bool rk__timers_trim(void);

/* A message that is to be sent later. */
typedef struct {
    rk_term message;
    int64_t due, period; /* `period` is zero unless it repeats */
} rk__pending_timer;

/* Calls `visit` with up to `most` of the timers that are aimed at the pid of a locked process, and
 * returns whether it has more. */
bool rk__timers_visit(rk_proc *proc, size_t most,
                      void (*visit)(const rk__pending_timer *timer, void *context), void *context);

/* Cancels the timers of rk_send_after and rk_send_every on a simulated host's wheel, which no other
 * thread uses. */
void rk__timers_cancel_all(rk__wheel *wheel);

#endif

/* timer.h: messages sent later. Setting and cancelling a timer take constant time. */
#ifndef ROOKERY_TIMER_H
#define ROOKERY_TIMER_H

#include "base.h"
#include "time.h"

RK_BEGIN_DECLS

/** Sends a copy of `msg` to a local pid or name at `time`, never early, and returns the timer's
 * reference. A timer that is aimed at a pid is cancelled when that process ends. A name is looked
 * up when the timer fires, and if nobody has it then, the message is dropped. Never yields. */
RK_API rk_term rk_send_after(rk_proc *self, rk_time time, rk_term to, rk_term msg);

/** As rk_send_after, every `period` from now, until it is cancelled or `to` no longer exists.
 * Each message is due a whole number of periods from now, however late the others were. After a
 * stall, as when the OS process was stopped, the last 100 that were missed come at once, and any
 * others are dropped. A tick is also skipped while 1,024 earlier ones, or 1 MiB of them, wait in a
 * mailbox. So to measure time or limit a rate, read rk_now and do not count these. */
RK_API rk_term rk_send_every(rk_proc *self, rk_time period, rk_term to, rk_term msg);

/** Stops a timer; any process may. Returns false if it had already fired or been cancelled, or its
 * receiver has ended. Once this returns the timer sends nothing more. Never yields. */
RK_API bool rk_cancel_timer(rk_proc *self, rk_term timer);

RK_END_DECLS

#endif

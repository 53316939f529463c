/* delayed_signals.h: in seeded mode, signals that are still on their way.
 *
 * Only the order of one sender's signals to one receiver is promised. So messages, 'DOWN's and the
 * exit signals of links may be held back here, while any other signal first pushes through whatever
 * its sender has on the way to the same receiver.
 */
#ifndef RK_PROCESS_SIGNAL_DELAYED_SIGNALS_H
#define RK_PROCESS_SIGNAL_DELAYED_SIGNALS_H

#include "process/signal/signal.h"
#include "sched/seeded.h"

void rk__delayed_signals_start(void);
void rk__delayed_signals_stop(void);

/* Returns true if it has held back the signal, which is for a local receiver. Otherwise the caller
 * delivers the signal, and every earlier one between the two processes has been delivered. */
bool rk__delayed_signals_takes(const rk__signal *signal);

/* Delivers what is on the way from one process to another. */
void rk__delayed_signals_flush(rk_term from, rk_term to);

/* Counts a step, and delivers the signals that are due; or if the run is `idle`, the next one.
 * Returns whether it delivered any. */
bool rk__delayed_signals_step(bool idle);

#endif

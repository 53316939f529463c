/* os_signal.h: what a supervisor tells the subscriptions to OS signals. */
#ifndef RK_IO_OS_SIGNAL_H
#define RK_IO_OS_SIGNAL_H

#include "rookery/base.h"

/* The supervisor `self` will not restart the child that ended as `pid`. This drops the
 * subscriptions that `self` was keeping for that child, or for the processes below it. */
void rk__os_signals_forget(rk_proc *self, rk_term pid);

#endif

/* stall.h: waiting for credit, without deadlock in a ring. */
#ifndef RK_PE_PORT_STALL_H
#define RK_PE_PORT_STALL_H

#include "pe/port/outport.h"

/* Waits until the outport of `self` has credit or is unwanted. Returns RK_OK, RK_TIMEOUT or
 * RK_CANCELLED. */
rk_status rk__await_credit(rk_proc *self, rk__outport *outport, int64_t deadline);

#endif

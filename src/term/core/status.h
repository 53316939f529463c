/* status.h: returning a status together with its cause, for rk_reason. */
#ifndef RK_TERM_CORE_STATUS_H
#define RK_TERM_CORE_STATUS_H

#include "platform/compiler.h"

/* The name of `status`, as an atom. */
rk_term rk__status_atom(rk_status status);

/* Returns `status`, with its name as the reason. Allocates nothing in the heap. */
RK_API rk_status rk__refuse(rk_proc *self, rk_status status);

/* Returns `status`, with text as the reason: a binary, cut at 500 bytes. May collect. */
RK_API RK_PRINTF(3, 4) rk_status
    rk__refusef(rk_proc *self, rk_status status, const char *format, ...);

#endif

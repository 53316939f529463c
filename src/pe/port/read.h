/* read.h: what the rest of pe/ needs of reading, beside the public calls. */
#ifndef RK_PE_PORT_READ_H
#define RK_PE_PORT_READ_H

#include "rookery/base.h"

/* Waits until `placeholder` can be read, and says whether with rk_stream_next or else with
 * rk_await. Fails with RK_CANCELLED. */
rk_status rk__await_kind(rk_proc *self, rk_term placeholder, bool *is_stream);

#endif

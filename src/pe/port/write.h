/* write.h: what the rest of pe/ needs of writing, beside the public calls. */
#ifndef RK_PE_PORT_WRITE_H
#define RK_PE_PORT_WRITE_H

#include "rookery/base.h"

/* Ends `channel` with any outcome but RK_OK. */
void rk__channel_end(rk_proc *self, rk_term channel, rk_status outcome, rk_term reason);

#endif

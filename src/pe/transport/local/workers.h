/* workers.h: the PEs that this one starts and kills while it runs. */
#ifndef RK_PE_TRANSPORT_LOCAL_WORKERS_H
#define RK_PE_TRANSPORT_LOCAL_WORKERS_H

#include "pe/transport/local/sockets.h"

/* Walks this PE's live workers, from a null `*cursor`. Returns -1 at the end. */
rk_pe rk__workers_next(rk__pe_socket **cursor);

/* Forgets them all. No other thread is left. */
void rk__workers_free(void);

#endif

/* service.h: the one process of a PE that works for the others. It starts the processes that they
 * ask for, and sends the batches that writers leave behind. A lone PE has none. */
#ifndef RK_PE_SERVICE_H
#define RK_PE_SERVICE_H

#include "rookery/base.h"

/* Gives the service a copy of a request: the id of an outport to flush, a node whose relay needs a
 * process, or the body of an RFORK. Any thread may call. Fails with RK_NO_MEMORY, or RK_NOPROC if
 * there is no PE service. */
rk_status rk__pe_service_post(rk_term request);

void rk__pe_service_stop(void);

#endif

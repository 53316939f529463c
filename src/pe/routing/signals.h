/* signals.h: messages, links, monitors and exits between PEs. */
#ifndef RK_PE_ROUTING_SIGNALS_H
#define RK_PE_ROUTING_SIGNALS_H

#include "pe/routing/message.h"
#include "process/signal/signal.h"

extern const rk__router rk__pe_router;

rk__pe_handler rk__on_signal;

/* Has `watcher`, on any PE, monitor `self` under a reference that it has made for that. */
void rk__be_monitored(rk_proc *self, rk_term watcher, rk_term ref);

/* Fires every link and monitor to `pe`. */
void rk__link_set_lose(rk_pe pe);

#endif

/* signals.h: messages, links, monitors and exits between PEs. */
#ifndef RK_PE_ROUTING_SIGNALS_H
#define RK_PE_ROUTING_SIGNALS_H

#include "pe/routing/message.h"
#include "pe/routing/peer.h"
#include "process/signal/signal.h"

/* The id of a SIGNAL message is an rk__signal_kind, or one of these. */
enum {
    /* The sender has made itself the target of a monitor that its parent asked for at the spawn. */
    RK_PE_SIGNAL_MONITORED = RK_SIGNAL_DOWN + 1,
    RK_PE_SIGNAL_UNLINK_ACK, /* its payload, like that of an UNLINK, is the id of the unlink */
    RK_PE_SIGNAL_KINDS
};

extern const rk__router rk__pe_router;

rk__pe_handler rk__on_signal;

/* Has `watcher`, on another PE, monitor `self` under a reference that the watcher has made. */
void rk__be_monitored(rk_proc *self, rk_term watcher, rk_term ref);

/* Fires every link and monitor to a PE that is lost. */
void rk__links_lose(rk__peer *peer);

#endif

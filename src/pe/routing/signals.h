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

/* A field of a signal as it travels in a tuple, which cannot hold RK_NONE. */
static inline rk_term rk__or_nil(rk_term term) {
    return rk__is_none(term) ? RK_NIL : term;
}

extern const rk__router rk__pe_router;

rk__pe_handler rk__on_signal;

/* Sends a signal that is not a message, and that must not be lost. `kind` is the id of the SIGNAL.
 * Never waits for the PE, and returns false if it is gone. */
bool rk__signal_tell(const rk__peer *peer, uint64_t kind, const rk__signal *signal);

/* As rk__signal_admit, for a message to a pid or alias of another PE. Also fails with
 * RK_NOCONNECTION, and with RK_UNSUPPORTED if the message holds a resource. */
RK_API rk_status rk__pe_admit(rk_proc *self, const rk__signal *signal, size_t backlog,
                              int64_t patience);

/* Has `watcher`, on another PE, monitor `self` under a reference that the watcher has made. */
void rk__be_monitored(rk_proc *self, rk_term watcher, rk_term ref);

/* Ends, at both ends, every link and monitor to an Erlang node that goes by way of `gateway`. */
void rk__links_leave_gateway(rk_pe gateway);

/* Fires every link and monitor to a PE that is lost. */
void rk__links_lose(rk__peer *peer);

#endif

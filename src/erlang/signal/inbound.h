/* inbound.h: what each control message from another node does here. */
#ifndef RK_ERLANG_SIGNAL_INBOUND_H
#define RK_ERLANG_SIGNAL_INBOUND_H

#include "erlang/connection/connection.h"

/* Called by the peer's reader. `payload` may be RK_NONE. Returns false, having done nothing, if the
 * message is malformed. Ends `self` if memory runs out. */
bool rk__inbound(rk_proc *self, rk__connection *peer, rk_term control, rk_term payload);

#endif

/* traffic.h: the two processes of a connection that is up: its reader and its writer. */
#ifndef RK_ERLANG_CONNECTION_TRAFFIC_H
#define RK_ERLANG_CONNECTION_TRAFFIC_H

#include "erlang/connection/connection.h"

/* Starts the writer of a peer that `self` has claimed, and reads until the connection ends. Returns
 * the cause, as an atom, with which setup.c's clean-up then loses the peer. */
rk_term rk__carry_traffic(rk_proc *self, rk__connection *peer, rk_term socket);

#endif

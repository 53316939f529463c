/* relay.h: a gateway's work for the processes of other PEs.
 *
 * A link between such a process and an Erlang node's is in two link tables: on its own PE in that
 * of the gateway, and on the gateway in that of the node's connection. The second decides. Each
 * change to it is passed on to the process's PE under the connection's lock, so the two agree.
 * Design: docs/design/pes.md
 */
#ifndef RK_PE_ROUTING_RELAY_H
#define RK_PE_ROUTING_RELAY_H

#include "pe/routing/peer.h"

/* Towards Erlang */

/* Queues a signal that has come from `from` for `node`. Fails with RK_NO_MEMORY. */
rk_status rk__relay_post(rk__peer *from, rk_term node, const rk__signal *signal);

/* Answers an ASK about `node`. */
void rk__relay_ask(rk_pe from, rk_term node);

/* For the PE service: starts the process that empties the queue of `node`. */
void rk__relay_start(rk_proc *self, rk_term node);

/* Has the nodes told that the processes of a retired peer are gone. */
void rk__relay_lose(rk__peer *peer);

void rk__relays_stop(void);

/* From Erlang */

/* The `pass` of rk__pe_router. */
rk_status rk__relay_pass(const rk__signal *signal);

#endif

/* gateway.h: which PE talks to Erlang nodes for this one.
 *
 * A PE that has started a node is a gateway. To Erlang, the processes of all the PEs that use it
 * are processes of that node. Their signals pass through its relay, in relay.h.
 * Design: docs/design/pes.md
 */
#ifndef RK_PE_ROUTING_GATEWAY_H
#define RK_PE_ROUTING_GATEWAY_H

#include "pe/routing/message.h"
#include "process/signal/signal.h"

/* This PE if it is a node. Otherwise the first that has said that it is one, or else PE 0. Any
 * thread may call. */
RK_API rk_pe rk__gateway(void);

/* Makes this PE a gateway, whose nodes `router` reaches; or with null, no longer one. */
RK_API void rk__gateway_open(const rk__router *router);

/* The router that rk__gateway_open was given, or null. */
const rk__router *rk__gateway_router(void);

/* Tells a worker of this PE, which has just got its wire, which gateway to use. */
void rk__gateway_greet(rk_pe worker);

void rk__gateway_lose(rk_pe pe);
void rk__gateway_stop(void);

rk__pe_handler rk__on_gateway;

#endif

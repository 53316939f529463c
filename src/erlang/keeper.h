/* keeper.h: the nodes that this one stays connected to: how they are written, and the process that
 * reconnects to each. */
#ifndef RK_ERLANG_KEEPER_H
#define RK_ERLANG_KEEPER_H

#include "erlang/settings.h"

/* Reads `name@host` or `name@host:port`. `*port` is 0 if there is none. Fails with RK_INVALID, and
 * text as the reason. */
rk_status rk__read_peer(rk_proc *self, const char *text, size_t size, rk_term *node,
                        uint16_t *port);

/* Reads the option `peers`, or else its variable, into a map from each other node to its port.
 * This node's own entry fills in the ports that `settings` lacks. Fails as rk__read_peer. */
rk_status rk__settle_peers(rk_proc *self, const char *given, rk__node_settings *settings,
                           rk_term *peers);

/* The body of the process that keeps `node` connected. It ends only when it is killed. */
void rk__keep_connected(rk_proc *self, rk_term node);

#endif

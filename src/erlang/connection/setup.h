/* setup.h: the processes that set up connections. One that succeeds becomes the reader. */
#ifndef RK_ERLANG_CONNECTION_SETUP_H
#define RK_ERLANG_CONNECTION_SETUP_H

#include "rookery/base.h"

/* Connects to a node whose peer is pending, or else loses that peer. `target` is
 * `{Node, Port}`, with 0 for a port that is still to be found. */
void rk__dial(rk_proc *self, rk_term target);

/* Shakes hands on a socket that has been accepted. Whoever starts it hands the socket over. */
void rk__accept_node(rk_proc *self, rk_term socket);

#endif

/* connect.h: the processes that set up connections. One that succeeds becomes the reader. */
#ifndef RK_ERLANG_CONNECT_H
#define RK_ERLANG_CONNECT_H

#include "rookery/base.h"

/* Connects to a node whose peer is pending, or else loses that peer. */
void rk__dial(rk_proc *self, rk_term node);

/* Takes over a socket that has been accepted. */
void rk__greet(rk_proc *self, rk_term socket);

#endif

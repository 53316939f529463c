/* nodes.h: what scopes and the Erlang node, which is a library of its own, need of each other. */
#ifndef RK_PG_NODES_H
#define RK_PG_NODES_H

#include "rookery/base.h"

/* Returns a list of the connected nodes that may have scopes. */
typedef rk_term rk__pg_nodes_fn(rk_proc *self);

/* Says that this PE has become the program's node. Fails as rk_try_spawn. */
RK_API rk_status rk__pg_open_node(rk_proc *self, rk__pg_nodes_fn *nodes);

/* Tells every scope of a new connection to such a node. Yields. */
RK_API void rk__pg_note_node(rk_proc *self);

/* Whether `self` is the server of a scope. Its signals must not connect to a node: a connection
 * that was dropped on purpose would come back. */
RK_API bool rk__is_scope(const rk_proc *self);

#endif

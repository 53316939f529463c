/* parent.h: the connection to the Erlang VM that started this program, in place of a cluster.
 *
 * The parent is a peer like any other, but it is the only one: signals for every other node go to
 * the parent, which passes them on. Design: docs/design/parent.md
 */
#ifndef RK_ERLANG_PARENT_PARENT_H
#define RK_ERLANG_PARENT_PARENT_H

#include "rookery/base.h"

/* Connects to the socket in the settings, and stores the parent's name and flags there.
 * Fails as a socket does, with text as the reason. Yields. */
rk_status rk__parent_connect(rk_proc *self, rk_term *socket);

/* The body of the process that reads from the parent. When the connection ends, so does the
 * program. The parent's peer must be pending. */
void rk__serve_parent(rk_proc *self, rk_term socket);

/* Starts the call that the parent knows by the small integer `id`. Its result leaves as a 'DOWN'
 * that has `id` in place of a reference. Yields. */
void rk__parent_call(rk_proc *self, rk_term id, rk_term caller, rk_term module, rk_term function,
                     rk_term args);

/* Tells the call `id`, if it is still under way, that its caller has gone. */
void rk__parent_abandon(rk_term id);

/* Forgets the calls that are under way. The parent's connection has been lost. */
void rk__parent_forget_calls(void);

#endif

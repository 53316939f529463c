/* state.h: a server's state as Erlang's `sys` module shows and replaces it. The server itself calls
 * these, and `state` is what its callbacks get. */
#ifndef RK_BEHAVIOUR_STATE_H
#define RK_BEHAVIOUR_STATE_H

#include "rookery/server.h"

rk_term rk__state_as_term(rk_proc *self, const rk_server *kind, void *state);

/* The reply to `get_status`, in the form that a gen_server gives. */
rk_term rk__state_as_status(rk_proc *self, const rk_server *kind, void *state, rk_term parent,
                            bool suspended);

/* Has `node` apply `fun` to the state, waits for the result, and makes that the state. Returns the
 * reply to `replace_state`: `{ok, State}`, or `{error, Reason}` with the state unchanged. */
rk_term rk__state_replace(rk_proc *self, const rk_server *kind, void *state, rk_term fun,
                          rk_term node);

#endif

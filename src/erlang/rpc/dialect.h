/* dialect.h: sys:get_state and sys:replace_state expect `{ok, State}` in recent releases, as our
 * servers answer, and the bare state in OTP 25. No flag tells 25 from 26, so a process asks the
 * caller's own node. */
#ifndef RK_ERLANG_RPC_DIALECT_H
#define RK_ERLANG_RPC_DIALECT_H

#include "rookery/base.h"

/* The message to deliver to `server` in place of one from a node that may be old. Yields. */
rk_term rk__interpreted(rk_proc *self, rk_term server, rk_term message);

#endif

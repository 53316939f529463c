/* calls.h: calls of exported functions, which come as spawn requests or through `rex`. */
#ifndef RK_ERLANG_RPC_CALLS_H
#define RK_ERLANG_RPC_CALLS_H

#include "erlang/rpc/turns.h"
#include "rookery/erlang.h"

/* Makes the table for rk__node_settings. Fails with RK_INVALID, and text as the reason. */
rk_status rk__exports_table(rk_proc *self, const rk_export *exports, rk_term *table);

/* A call as it came from another node, so its first three terms may be anything. */
typedef struct {
    rk_term module, function, args;
    rk_term caller; /* a pid; or `[]` for a cast to `rex`, or a caller that cannot be monitored */
    rk_term error;  /* RK_NONE until a handler sets it */
} rk__call;

/* Runs in the process of a call, and returns the result. If it returns RK_NONE, the call raises
 * `call->error`, or `undef` if there is none. */
typedef rk_term rk__call_handler(rk_proc *self, rk__call *call);

/* Has `handler` serve the calls of whatever is not exported. Call it before the node starts. */
void rk__calls_fall_back_on(rk__call_handler *handler);

/* Labels the process of a call. `module` and `function` are atoms. */
void rk__call_label(rk_proc *self, rk_term module, rk_term function, size_t arity);

/* Makes the process for a spawn request, and stores its pid in `result`; or returns false, and
 * stores the reason. `is_call` says whether its monitor is that of a waiting caller. Yields. */
bool rk__call_spawn(rk_proc *self, rk_term caller, rk_term module, rk_term function, rk_term args,
                    rk_term *result, bool *is_call);

/* For rex.c. calls.c says what `job` and `how` are. */

/* Makes a process that waits for rk__call_release. False if there are too many calls. */
bool rk__call_start(rk_proc *self, rk_term job, rk_term *pid);

void rk__call_answer(rk_proc *self, rk_term how, rk_term result);

#endif

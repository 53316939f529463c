/* calls.h: calls of exported functions, which come as spawn requests or through `rex`. */
#ifndef RK_ERLANG_RPC_CALLS_H
#define RK_ERLANG_RPC_CALLS_H

#include "rookery/erlang.h"

/* Makes the table for rk__node_settings. Fails with RK_INVALID, and text as the reason. */
rk_status rk__exports_table(rk_proc *self, const rk_export *exports, rk_term *table);

/* The body of `rex`, which also gives calls their turns. */
void rk__rex(rk_proc *self, rk_term unused);

/* Lets calls in, until that process ends. */
void rk__calls_open(rk_term rex);

/* Makes the process for a spawn request, and stores its pid in `result`; or returns false, and
 * stores the reason. `is_call` says whether its monitor is that of a waiting caller. Yields. */
bool rk__call_spawn(rk_proc *self, rk_term module, rk_term function, rk_term args, rk_term *result,
                    bool *is_call);

/* Lets that process run, when its turn comes. */
void rk__call_release(rk_term pid);

/* Tells it that its caller has gone. Any thread may call. */
void rk__call_abandon(rk_term pid);

#endif

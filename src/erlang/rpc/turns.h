/* turns.h: the calls under way, of which only so many run at once. A call is its process. It waits
 * for the message '$turn', and counts until it ends. Any thread may call these. */
#ifndef RK_ERLANG_RPC_TURNS_H
#define RK_ERLANG_RPC_TURNS_H

#include "rookery/base.h"

/* Lets calls in. */
void rk__calls_open(size_t max_running, size_t max_waiting);

/* Refuses further calls, and kills those under way. */
void rk__calls_close(rk_proc *self);

/* Counts a new call. False if there are too many, or memory has run out. Without `needs_turn` it
 * runs as soon as it is released. */
bool rk__call_enter(rk_term pid, bool needs_turn);

/* Lets the call run when its turn comes, which is in the order of these calls. */
void rk__call_release(rk_term pid);

/* Tells the call that its caller has gone. */
void rk__call_abandon(rk_term pid);

#endif

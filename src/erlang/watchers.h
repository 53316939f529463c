/* watchers.h: the processes that are told when nodes come and go. Any thread may call. */
#ifndef RK_ERLANG_WATCHERS_H
#define RK_ERLANG_WATCHERS_H

#include "rookery/base.h"

/* `node` is RK_NONE for every node. Adding twice changes nothing. False without memory. */
bool rk__watchers_add(rk_term pid, rk_term node);
void rk__watchers_remove(rk_term pid, rk_term node);

void rk__watchers_tell_up(rk_term node);

/* A process that watches every node is told only if `was_up`. */
void rk__watchers_tell_down(rk_term node, bool was_up);

#endif

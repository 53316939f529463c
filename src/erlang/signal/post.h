/* post.h: telling a local process of something, from any thread. */
#ifndef RK_ERLANG_SIGNAL_POST_H
#define RK_ERLANG_SIGNAL_POST_H

#include "platform/lock.h"
#include "process/mailbox/inbox.h"

/* The process may be waiting for nothing but this news, so it waits for memory if it must. */
static inline void rk__post_surely(rk_term pid, rk_term message) {
    for (unsigned rounds = 0; rk__post(pid, pid, message) == RK_NO_MEMORY;)
        rk__back_off(&rounds);
}

#endif

/* call.h: a request and its reply, with failure detection, in the shapes of Erlang's `gen`. */
#ifndef RK_PROCESS_CALL_H
#define RK_PROCESS_CALL_H

#include "process/process.h"

/* The server that a process last called, and the reference of its call in progress; or RK_NONE. */
static inline rk_term rk__callee(const rk__extras *extras) {
    return rk__term(atomic_load_explicit(&extras->callee, memory_order_relaxed));
}

static inline rk_term rk__calling(const rk__extras *extras) {
    return rk__term(atomic_load_explicit(&extras->calling, memory_order_relaxed));
}

static inline void rk__set_calling(rk__extras *extras, rk_term ref) {
    atomic_store_explicit(&extras->calling, ref.bits, memory_order_relaxed);
}

/* Sends `{Label, {Self, [alias | Alias]}, Request}` to a pid, a name or {Name, Node}, and waits
 * until `deadline` for `{[alias | Alias], Reply}`. A later reply is dropped. Yields.
 *
 * Fails, with rk_reason set, with RK_NOPROC, RK_EXITED, RK_NOCONNECTION, RK_TIMEOUT, RK_FULL or
 * RK_CANCELLED. Ends `self` with `calling_self` if it is the server. */
rk_status rk__call(rk_proc *self, rk_term server, rk_term label, rk_term request, int64_t deadline,
                   rk_term *reply);

/* Answers `from`, the `{Pid, Tag}` of a call from any node. It passes any bound, and waits only
 * for a slow node. False if `from` has another shape. */
bool rk__reply(rk_proc *self, rk_term from, rk_term reply);

/* Tells a process that had an RK_LINK_KIND_CALLER that `server` has ended. */
rk_status rk__caller_notify(rk_term caller, rk_term server, rk_term reason);

/* Takes the RK_LINK_KIND_CALLER of `caller` away from `server`. */
void rk__caller_leave(rk_term caller, rk_term server);

#endif

/* server.h: servers, as Erlang's gen_server, and with the same messages.
 *
 *     static rk_result add(rk_proc *self, rk_term request, rk_term from, void *state) {
 *         long *total = state, n;
 *         rk_assert_match(self, request, "{add, %}", &n);
 *         return RK_REPLY(rk_int(self, *total += n));
 *     }
 *     static const rk_server counter = {.state_size = sizeof(long), .handle_call = add};
 *
 * A server holds no frames between callbacks, yet a callback may make any call, and block.
 */
#ifndef ROOKERY_SERVER_H
#define ROOKERY_SERVER_H

#include "base.h"
#include "process.h"
#include "time.h"

RK_BEGIN_DECLS

/** What a callback returns. Make one with the macros and functions below. */
typedef struct rk_result {
    uint32_t rk__answer, rk__action;
    rk_term rk__reply, rk__term;
    rk_time rk__time;
} rk_result;

enum {
    RK__REPLIES = 1,
    RK__STOPS = 1,
    RK__CONTINUES = 2,
    RK__TIMES_OUT = 3,
    RK__HIBERNATES = 4,
    RK__IGNORES = 5,
    RK__CONFLICTS = 6
};

#define RK__RESULT(answer, reply, action, term)                                                    \
    RK__STRUCT(rk_result, answer, action, reply, term, {0, 0})

/** Wait for the next message. From handle_call, the caller waits on for an rk_reply. */
#define RK_NOREPLY RK__RESULT(0, RK_NONE, 0, RK_NONE)

/** From handle_call: answer the caller, and wait for the next message. */
#define RK_REPLY(reply) RK__RESULT(RK__REPLIES, reply, 0, RK_NONE)

/** Run `terminate`, and end with `reason`. From init: fail to start, without `terminate`. */
#define RK_STOP(reason) RK__RESULT(0, RK_NONE, RK__STOPS, reason)

/** From init: end normally, and let the start succeed with no pid. */
#define RK_IGNORE RK__RESULT(0, RK_NONE, RK__IGNORES, RK_NONE)

static inline rk_result rk__then(rk_result result, uint32_t action, rk_term term) {
    result.rk__action = result.rk__action ? (uint32_t)RK__CONFLICTS : action;
    result.rk__term = term;
    return result;
}

/** As `result`, then stop. A reply is sent once `terminate` has run. Here and below `result` is
 * RK_NOREPLY or RK_REPLY; any other ends the server with `bad_return_value`. */
static inline rk_result rk_then_stop(rk_result result, rk_term reason) {
    return rk__then(result, RK__STOPS, reason);
}

/** As `result`, then run handle_continue with `work`, before any other message. */
static inline rk_result rk_then_continue(rk_result result, rk_term work) {
    return rk__then(result, RK__CONTINUES, work);
}

/** As `result`, then run handle_info with `timeout` if no message has come by `time`. Any message
 * cancels that, so for work that must be done use rk_send_after. */
static inline rk_result rk_then_timeout(rk_result result, rk_time time) {
    result.rk__time = time;
    return rk__then(result, RK__TIMES_OUT, RK_NONE);
}

/** As `result`, then shrink the heap to what the state needs, unless a message is waiting. */
static inline rk_result rk_then_hibernate(rk_result result) {
    return rk__then(result, RK__HIBERNATES, RK_NONE);
}

/** A kind of server. It must outlive its processes, so declare it `static const`; one among the
 * locals of a process without `own_stack` is a `badarg`. Reports call its processes by the name of
 * that variable. Any callback may be null.
 *
 * `state` points to the server's state, which a callback changes in place, and which never moves.
 * It is a zeroed struct of `state_size` bytes, aligned to 16; or, if that is zero, one rk_term.
 * Put every term of the struct first, and count them in `state_terms`: the collector overlooks any
 * other, and takes whatever is counted for a term. ROOKERY_STRESS=1 shows either mistake soon. */
typedef struct rk_server {
    size_t state_size;
    size_t state_terms; /**< how many rk_term fields the struct begins with; they are roots */

    /** Runs before the start returns. A state that is a term begins as `arg`. */
    rk_result (*init)(rk_proc *self, rk_term arg, void *state);

    /** `from` is `{Pid, Tag}`, and can be kept or sent on for rk_reply. A request for which there
     * is no callback ends the server with `{bad_call, Request}` or `{bad_cast, Request}`. */
    rk_result (*handle_call)(rk_proc *self, rk_term request, rk_term from, void *state);
    rk_result (*handle_cast)(rk_proc *self, rk_term request, void *state);

    /** Takes any other message. Without it they are logged and dropped. */
    rk_result (*handle_info)(rk_proc *self, rk_term msg, void *state);
    rk_result (*handle_continue)(rk_proc *self, rk_term work, void *state);

    /** Runs when the server is stopped, or a callback exits or fails; and, if it traps exits, when
     * its parent ends or the runtime stops. It may block. A kill skips it. */
    void (*terminate)(rk_proc *self, rk_term reason, void *state);

    /** Frees what the state owns. It runs last, as a clean-up, however the server ends: also when
     * it is killed, and when init fails half way. */
    void (*cleanup)(rk_proc *self, void *state);

    /** The state as a term, for rk_server_get_state. By default a struct shows as a tuple of its
     * `state_terms`. */
    rk_term (*get_state)(rk_proc *self, void *state);

    rk_time init_timeout; /**< after which the start kills it; by default there is no limit */

    /** The reverse of `get_state`, for Erlang's sys:replace_state. Returns false, with the state
     * unchanged, if `term` will not do. A server without `get_state` needs none. */
    bool (*set_state)(rk_proc *self, rk_term term, void *state);
    uint64_t reserved[7];
} rk_server;

/** Starts a server with a copy of `arg`, which may be RK_NONE, and waits for its init. With
 * `options->link` the caller is its parent. `options` and `pid` may be null. Yields.
 *
 * After RK_IGNORE `*pid` is RK_NONE. Fails as rk_try_spawn does, with `{already_started, Pid}` as
 * the rk_reason of RK_EXISTS; with RK_EXITED and the reason if init stops or crashes; or with
 * RK_TIMEOUT or RK_CANCELLED. A failure leaves no process, link or message behind. */
RK_API RK_NODISCARD rk_status rk_server_start(rk_proc *self, const rk_server *server, rk_term arg,
                                              const rk_spawn_options *options, rk_term *pid);

/** As rk_server_start with a link, but returns the pid, or ends `self` with the failure's reason.
 */
RK_API rk_term rk_server_start_link(rk_proc *self, const rk_server *server, rk_term arg);

/** Sends `request` to a pid, a name or `{Name, Node}`, and waits for the reply. Other messages stay
 * queued, and a reply that comes too late is dropped. `reply` may be null. Yields.
 *
 * Fails at once with RK_NOPROC if there is no such server, and with RK_EXITED and its reason if it
 * ends first; or with RK_TIMEOUT, RK_FULL, RK_NOCONNECTION or RK_CANCELLED. */
RK_API RK_NODISCARD rk_status rk_call(rk_proc *self, rk_term server, rk_term request,
                                      rk_time timeout, rk_term *reply);

/** Sends `request` as rk_send does, but does nothing if a name is not registered. Yields. */
RK_API void rk_cast(rk_proc *self, rk_term server, rk_term request);

/** Answers the call that `from` came with. Any process may. Yields. */
RK_API void rk_reply(rk_proc *self, rk_term from, rk_term reply);

/** Has a server or supervisor end with `reason`, and waits until it has. Fails as rk_call does;
 * with RK_EXITED if it ends for another reason. Yields. */
RK_API RK_NODISCARD rk_status rk_server_stop(rk_proc *self, rk_term server, rk_term reason,
                                             rk_time timeout);

/** Erlang's sys:get_state, sys:suspend and sys:resume. A suspended server leaves messages queued,
 * and heeds only these, rk_server_stop and its parent's exit. They yield, and fail as rk_call does.
 */
RK_API RK_NODISCARD rk_status rk_server_get_state(rk_proc *self, rk_term server, rk_time timeout,
                                                  rk_term *state);
RK_API RK_NODISCARD rk_status rk_server_suspend(rk_proc *self, rk_term server, rk_time timeout);
RK_API RK_NODISCARD rk_status rk_server_resume(rk_proc *self, rk_term server, rk_time timeout);

RK_END_DECLS

#endif

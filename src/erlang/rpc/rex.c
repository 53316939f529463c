/* rex.c: the requests of Erlang's `rpc` module and of the `ei` library. A rex starts each call,
 * tells it when its caller goes, and answers for it if it fails.
 *
 * Other calls rely on it, so it never waits for a node: each answer has a process.
 */
#include "erlang/rpc/rex.h"

#include "erlang/rpc/calls.h"
#include "erlang/signal/delivery.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/spawn.h"
#include "rookery.h"
#include "term/core/atom.h"
#include "term/identity/home.h"

enum {
    REQUESTS_AHEAD = 1024 /* of a connection, before they count as a backlog */
};

typedef struct {
    rk_term calls;   /* Pid => {How, Watch}; see watch_caller */
    rk_term callers; /* the monitor of a caller => Pid */
    uint64_t refused;
} rex_state;

_Atomic uint64_t rk__registered_rex;

/* Answers */

/* If the caller's node cannot decode a reason, sending it ends the answering process. This clean-up
 * then sends the caller that failure instead. */
static void report_own_failure(rk_proc *self, void *how) {
    if (self->exiting)
        rk__call_answer(self, *(rk_term *)how,
                        rk_make(self, "{badrpc, {'EXIT', %}}", self->exit_reason));
}

static void report_failure(rk_proc *self, rk_term failure) {
    rk_term how = rk_element(failure, 0);
    RK_DEFER(self, report_own_failure, &how);
    rk__call_answer(self, how, rk_make(self, "{badrpc, {'EXIT', %}}", rk_element(failure, 1)));
}

static void send_answer(rk_proc *self, rk_term answer) {
    rk_send(self, rk_element(answer, 0), rk_element(answer, 1));
}

static void answer_with(rk_proc *self, rk_proc_fn *fn, rk_term to, rk_term answer) {
    if (rk__try_spawn_private(self, fn, rk_tuple2(self, to, answer), NULL, NULL) != RK_OK)
        rk_log(self, RK_LOG_WARNING, RK_NONE, "there is no room to answer a caller of rex");
}

static void fail_call(rk_proc *self, rk_term how, rk_term reason) {
    if (rk_is_tuple(how))
        answer_with(self, report_failure, how, reason);
}

/* Calls */

/* Returns a monitor of the caller, or else whether anybody waits. One that sends a bare
 * `{Pid, Request}` may be an `ei` client, which takes the next frame of any kind for its answer: so
 * it counts as there for as long as its connection, and thus this rex, lasts. */
static rk_term watch_caller(rk_proc *self, rk_term how) {
    rk_term caller;
    if (rk_match(self, how, "{rex, %}", &caller))
        return rk__home_of(caller).pe < 0 ? RK_ATOM(true) : rk_monitor(self, caller);
    return rk_match(self, how, "{reply, {%, _}}", &caller) ? rk_monitor(self, caller)
                                                           : RK_ATOM(false);
}

static void oversee(rk_proc *self, rex_state *state, rk_term pid, rk_term how) {
    rk_term watch = watch_caller(self, how);
    if (rk__same(watch, RK_ATOM(false)))
        return;
    if (rk_is_ref(watch))
        state->callers = rk_map_put(self, state->callers, watch, pid);
    state->calls = rk_map_put(self, state->calls, pid, rk_tuple2(self, how, watch));
    rk_monitor(self, pid);
}

static void on_down(rk_proc *self, rex_state *state, rk_term ref, rk_term pid, rk_term reason) {
    rk_term abandoned = rk_map_get(state->callers, ref), how, watch;
    if (!rk_is_none(abandoned)) {
        rk__call_abandon(abandoned);
    } else if (rk_match(self, rk_map_get(state->calls, pid), "{%, %}", &how, &watch)) {
        state->calls = rk_map_remove(self, state->calls, pid);
        state->callers = rk_map_remove(self, state->callers, watch);
        bool caller_waits = !rk_is_ref(watch) || rk_demonitor(self, watch);
        if (caller_waits && !rk_match(self, reason, "{shutdown, answered}"))
            fail_call(self, how, reason);
    }
}

/* A call that has been started must be released, however its rex ends meanwhile. */
static RK_OWN_CLEANUP void release_call(rk_proc *self, void *pid) {
    (void)self;
    rk__call_release(*(rk_term *)pid);
}

/* `request` is `{call | block_call | cast, Module, Function, Args, GroupLeader}`. */
static void on_call(rk_proc *self, rex_state *state, rk_term how, rk_term request) {
    rk_term module, function, args, pid, caller = RK_NIL;
    (void)rk_match(self, how, "{reply, {%, _}}", &caller);
    if (!rk_match(self, request, "{_, %, %, %, _}", &module, &function, &args)) {
        fail_call(self, how, rk_make(self, "{unknown_request, %}", request));
    } else if (rk__call_start(self,
                              rk_make(self, "{%, %, %, %, %}", how, module, function, args, caller),
                              &pid)) {
        RK_DEFER(self, release_call, &pid);
        oversee(self, state, pid, how);
    } else {
        fail_call(self, how, RK_ATOM(system_limit));
    }
}

/* Other requests */

/* Delivers `message` to a registered process; or else tells `caller`, and returns false. */
static bool pass_on(rk_proc *self, rex_state *state, rk_term caller, rk_term name,
                    rk_term message) {
    rk_term to = rk_is_atom(name) ? rk_whereis(self, name) : name;
    rk_status status = rk__is_local_pid(to)
                           ? rk__deliver_incoming(self, rk_self(self), to, message, &state->refused)
                           : RK_NOT_FOUND;
    if (status == RK_TIMEOUT || status == RK_NO_MEMORY)
        rk_exit(self, status == RK_TIMEOUT ? RK_ATOM(mailbox_full) : RK_ATOM(no_memory));
    if (status != RK_NOT_FOUND)
        return true;
    answer_with(self, send_answer, caller,
                rk_make(self, "{rex, %, {nonexisting_name, %}}", rk_node_name(), name));
    return false;
}

/* As in Erlang, a request of any other form is ignored. */
static void on_bare_request(rk_proc *self, rex_state *state, rk_term caller, rk_term request) {
    rk_term name, message, node = rk_node_name();
    if (rk_match(self, request, "{_, _, _, _, _}")) {
        on_call(self, state, rk_make(self, "{rex, %}", caller), request);
    } else if (rk_match(self, request, "{sbcast, %, %}", &name, &message)) {
        if (pass_on(self, state, caller, name, message))
            answer_with(self, send_answer, caller, rk_make(self, "{rex, %, %}", node, node));
    } else if (rk_match(self, request, "{send, %, %}", &name, &message)) {
        pass_on(self, state, caller, name, rk_tuple2(self, caller, message));
    } else if (rk_match(self, request, "features_request")) {
        answer_with(self, send_answer, caller, rk_make(self, "{features_reply, %, [erpc]}", node));
    }
}

static void on_message(rk_proc *self, rex_state *state, rk_term message) {
    rk_term pid, ref, body;
    if (rk_match(self, message, "{'DOWN', %, process, %, %}", &ref, &pid, &body))
        on_down(self, state, ref, pid, body);
    else if (rk_match(self, message, "{'$gen_call', {%, _}, %}", &pid, &body) && rk_is_pid(pid))
        on_call(self, state, rk_make(self, "{reply, %}", rk_element(message, 1)), body);
    else if (rk_match(self, message, "{'$gen_cast', %}", &body))
        on_call(self, state, rk_make(self, "none"), body);
    else if (rk_match(self, message, "{%, %}", &pid, &body) && rk_is_pid(pid))
        on_bare_request(self, state, pid, body);
}

static RK_OWN_CLEANUP void abandon_calls(rk_proc *self, void *data) {
    (void)self;
    rk_term pid;
    for (rk_map_cursor at = rk_map_begin(((rex_state *)data)->calls); rk_map_next(&at, &pid, NULL);)
        rk__call_abandon(pid);
}

/* Serves until `reader`, which may be RK_NONE, has ended. */
static void serve(rk_proc *self, rk_term reader) {
    rex_state state = {rk_map_new(self), rk_map_new(self), 0};
    RK_DEFER(self, abandon_calls, &state);
    for (;;) {
        rk_term message = rk_receive(self, RK_FOREVER), from;
        if (rk_match(self, message, "{'EXIT', %, _}", &from) && rk__same(from, reader))
            return;
        on_message(self, &state, message);
    }
}

void rk__rex(rk_proc *self, rk_term unused) {
    (void)unused;
    serve(self, RK_NONE);
}

/* It traps the reader's exit, so that the requests which came before that still count. Its own
 * failure ends the connection, which is how its callers learn of it. */
static void connection_rex(rk_proc *self, rk_term reader) {
    rk__set_flag(self, RK_TRAPS | RK_SUPERVISED, true);
    rk_link(self, reader);
    serve(self, reader);
}

rk_term rk__rex_of_connection(rk_proc *self, rk_term *rex) {
    if (rk_is_none(*rex) || !rk_is_alive(self, *rex))
        *rex = rk__spawn_private(self, connection_rex, rk_self(self),
                                 &(rk_spawn_options){.mailbox.max_count = REQUESTS_AHEAD});
    return *rex;
}

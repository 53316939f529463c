/* rex.c: the process that Erlang's `rpc` module and the `ei` library write to. It also gives every
 * call of an exported function its turn.
 *
 * All calls rely on rex, so it never waits for a node or a mailbox: each answer has a process.
 */
#include "erlang/rpc/calls.h"
#include "erlang/settings.h"
#include "process/lifecycle/spawn.h"
#include "process/signal/signal.h"
#include "rookery.h"
#include "term/core/atom.h"
#include "term/identity/home.h"

/* The fields of a call. */
enum {
    HOW,
    WATCH, /* the monitor of its caller, or the caller's node; `[]` if nobody waits for it */
    PLACE  /* its key in `waiting`, which it has left if it runs */
};

typedef struct {
    rk_term calls;   /* Pid => {How, Watch, Place} */
    rk_term callers; /* the monitor of a caller => Pid */
    rk_term waiting; /* Place => Pid; a map is in the order of its keys */
    int64_t last_place;
} rex_state;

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

static void give_turns(rk_proc *self, rex_state *state) {
    rk_term place, pid;
    while (rk_map_size(state->calls) - rk_map_size(state->waiting) <
           rk__settings.options.max_calls) {
        rk_map_cursor first = rk_map_begin(state->waiting);
        if (!rk_map_next(&first, &place, &pid))
            return;
        state->waiting = rk_map_remove(self, state->waiting, place);
        rk_send(self, pid, rk_make(self, "'$turn'"));
    }
}

/* Finds out when a caller goes. One that sends a bare `{Pid, Request}` may be an `ei` client, which
 * takes the next frame of any kind for its answer: so only its node is watched. */
static rk_term watch_caller(rk_proc *self, rk_term how) {
    rk_term caller;
    if (rk_match(self, how, "{rex, %}", &caller) && rk__home_of(caller).pe < 0) {
        rk_monitor_node(self, rk_node_of(caller), true);
        return rk_node_of(caller);
    }
    bool waits =
        rk_match(self, how, "{rex, %}", &caller) || rk_match(self, how, "{reply, {%, _}}", &caller);
    return waits ? rk_monitor(self, caller) : RK_NIL;
}

static void enqueue(rk_proc *self, rex_state *state, rk_term pid, rk_term how) {
    if (!rk_is_none(rk_map_get(state->calls, pid)))
        return;
    rk_term watch = watch_caller(self, how), place = rk_int(self, ++state->last_place);
    if (rk_is_ref(watch))
        state->callers = rk_map_put(self, state->callers, watch, pid);
    rk_monitor(self, pid);
    state->calls = rk_map_put(self, state->calls, pid, rk_tuple3(self, how, watch, place));
    state->waiting = rk_map_put(self, state->waiting, place, pid);
}

static void on_down(rk_proc *self, rex_state *state, rk_term ref, rk_term pid, rk_term reason) {
    rk_term abandoned = rk_map_get(state->callers, ref), call = rk_map_get(state->calls, pid);
    if (!rk_is_none(abandoned)) {
        rk__call_abandon(abandoned);
    } else if (!rk_is_none(call)) {
        rk_term watch = rk_element(call, WATCH);
        rk__call_forget(pid);
        state->calls = rk_map_remove(self, state->calls, pid);
        state->callers = rk_map_remove(self, state->callers, watch);
        state->waiting = rk_map_remove(self, state->waiting, rk_element(call, PLACE));
        bool caller_waits = rk_is_ref(watch) ? rk_demonitor(self, watch) : rk_is_atom(watch);
        if (caller_waits && !rk_match(self, reason, "{shutdown, answered}"))
            fail_call(self, rk_element(call, HOW), reason);
    }
}

static void on_nodedown(rk_proc *self, rex_state *state, rk_term node) {
    rk_term pid, call;
    for (rk_map_cursor at = rk_map_begin(state->calls); rk_map_next(&at, &pid, &call);) {
        if (rk__same(rk_element(call, WATCH), node)) {
            rk__call_abandon(pid);
            state->calls =
                rk_map_put(self, state->calls, pid, rk_set_element(self, call, WATCH, RK_NIL));
        }
    }
}

/* `request` is `{call | block_call | cast, Module, Function, Args, GroupLeader}`. */
static void on_call(rk_proc *self, rex_state *state, rk_term how, rk_term request) {
    rk_term module, function, args, pid, caller = RK_NIL;
    (void)rk_match(self, how, "{reply, {%, _}}", &caller);
    if (!rk_match(self, request, "{_, %, %, %, _}", &module, &function, &args))
        fail_call(self, how, rk_make(self, "{unknown_request, %}", request));
    else if (rk__call_start(
                 self, rk_make(self, "{%, %, %, %, %}", how, module, function, args, caller), &pid))
        enqueue(self, state, pid, how);
    else
        fail_call(self, how, RK_ATOM(system_limit));
}

/* Other requests */

/* Delivers `message` to a registered process; or else tells `caller`, and returns false. Like any
 * message from another node, it passes the bound of the mailbox. */
static bool pass_on(rk_proc *self, rk_term caller, rk_term name, rk_term message) {
    rk_term to = rk_is_atom(name) ? rk_whereis(self, name) : name;
    if (rk__is_local_pid(to) &&
        rk__signal_from_peer(&(rk__signal){RK_SIGNAL_MESSAGE, rk_self(self), to,
                                           .payload = message}) != RK_NO_MEMORY)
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
        if (pass_on(self, caller, name, message))
            answer_with(self, send_answer, caller, rk_make(self, "{rex, %, %}", node, node));
    } else if (rk_match(self, request, "{send, %, %}", &name, &message)) {
        pass_on(self, caller, name, rk_tuple2(self, caller, message));
    } else if (rk_match(self, request, "features_request")) {
        answer_with(self, send_answer, caller, rk_make(self, "{features_reply, %, [erpc]}", node));
    }
}

static void on_message(rk_proc *self, rex_state *state, rk_term message) {
    rk_term pid, ref, body;
    if (rk_match(self, message, "{ready, %}", &pid) && rk__is_local_pid(pid))
        enqueue(self, state, pid, rk_make(self, "none"));
    else if (rk_match(self, message, "{'DOWN', %, process, %, %}", &ref, &pid, &body))
        on_down(self, state, ref, pid, body);
    else if (rk_match(self, message, "{nodedown, %}", &body))
        on_nodedown(self, state, body);
    else if (rk_match(self, message, "{'$gen_call', {%, _}, %}", &pid, &body) && rk_is_pid(pid))
        on_call(self, state, rk_make(self, "{reply, %}", rk_element(message, 1)), body);
    else if (rk_match(self, message, "{'$gen_cast', %}", &body))
        on_call(self, state, rk_make(self, "none"), body);
    else if (rk_match(self, message, "{%, %}", &pid, &body) && rk_is_pid(pid))
        on_bare_request(self, state, pid, body);
}

/* Calls end with the node, whose table of exports they read. */
static void close_calls(rk_proc *self, void *unused) {
    (void)unused;
    rk__calls_close(self);
}

void rk__rex(rk_proc *self, rk_term unused) {
    (void)unused;
    RK_DEFER(self, close_calls, NULL);
    rex_state state = {rk_map_new(self), rk_map_new(self), rk_map_new(self), 0};
    for (;;) {
        on_message(self, &state, rk_receive(self, RK_FOREVER));
        give_turns(self, &state);
    }
}

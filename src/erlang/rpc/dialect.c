/* dialect.c: a request about a state goes straight to the server, and so keeps its order among the
 * caller's signals. Only the reply passes through a process that rewrites it. */
#include "erlang/rpc/dialect.h"

#include "erlang/settings.h"
#include "process/lifecycle/spawn.h"
#include "rookery.h"

/* Whether `node` answers `get_state` with `{ok, State}`. The test asks its `rex`, whose own state
 * is never `{ok, _}`. */
static bool wraps_states(rk_proc *self, rk_term node) {
    rk_term ref = rk_make_ref(self), reply;
    rk_send(self, rk_make(self, "{rex, %}", node),
            rk_make(self, "{system, {%, %}, get_state}", rk_self(self), ref));
    return !rk_expect(self, rk__settings.options.setup_time, "{%, %}", ref, &reply) ||
           rk_match(self, reply, "{ok, _}");
}

static void state_interpreter(rk_proc *self, rk_term arg) {
    rk_term server = rk_element(arg, 0), from = rk_element(arg, 1), reply, state;
    rk_term caller = rk_element(from, 0);
    rk_monitor(self, server);
    rk_monitor(self, caller);
    if (!rk_match(self, rk_receive(self, RK_FOREVER), "{state, %}", &reply))
        return;
    if (rk_match(self, reply, "{ok, %}", &state) && !wraps_states(self, rk_node_of(caller)))
        reply = state;
    rk_reply(self, from, reply);
}

rk_term rk__interpreted(rk_proc *self, rk_term server, rk_term message) {
    rk_term caller, request, fun, interpreter;
    if (!rk_match(self, message, "{system, {%, _}, %}", &caller, &request) || !rk_is_pid(caller))
        return message;
    bool replaces = rk_match(self, request, "{replace_state, %}", &fun);
    if ((!replaces && !rk_match(self, request, "get_state")) ||
        rk__try_spawn_private(self, state_interpreter,
                              rk_tuple2(self, server, rk_element(message, 1)), NULL,
                              &interpreter) != RK_OK)
        return message;
    if (replaces)
        request = rk_make(self, "{replace_state, %, %}", fun, rk_node_of(caller));
    return rk_make(self, "{system, {%, state}, %}", interpreter, request);
}

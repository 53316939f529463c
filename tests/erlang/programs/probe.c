/* probe.c: a node whose exported functions let outgoing.erl make each C call and see its result.
 *
 *     probe NAME@HOST
 */
#include <rookery.h>

#include <math.h>
#include <stdio.h>

static rk_term outcome(rk_proc *self, rk_status status, rk_term result) {
    if (status == RK_OK)
        return rk_make(self, "{ok, %}", result);
    return rk_make(self, "{%, %}", RK_AS_ATOM(rk_status_name(status)), rk_reason(self));
}

static rk_time time_of(rk_term millis) {
    return rk_is_int(millis) ? RK_MILLIS(rk_int_value(millis)) : RK_FOREVER;
}

static const rk_resource_type token = {.name = "token"};

/* Sends until the other node's silence pushes back, and says how many bytes that took. */
static rk_term flood(rk_proc *self, rk_term to) {
    static const char bytes[10000];
    size_t sent = 0;
    while (sent < (size_t)1 << 30 &&
           rk_try_send(self, to, rk_binary(self, bytes, sizeof bytes), RK_MILLIS(200)) == RK_OK)
        sent += sizeof bytes;
    return rk_uint(self, sent);
}

static rk_term ask(rk_proc *self, rk_term order) {
    rk_term a, b, c, result = rk_make(self, "done");
    const char *module, *function;
    rk_status status;
    if (rk_match(self, order, "{call, %, %, %}", &a, &b, &c))
        status = rk_call(self, a, b, time_of(c), &result);
    else if (rk_match(self, order, "{rpc, %, %, %, %, %}", &a, RK_INTO_ATOM(&module),
                      RK_INTO_ATOM(&function), &b, &c))
        status = rk_rpc(self, a, module, function, b, time_of(c), &result);
    else if (rk_match(self, order, "{get_state, %}", &a))
        status = rk_server_get_state(self, a, RK_FOREVER, &result);
    else if (rk_match(self, order, "{suspend, %}", &a))
        status = rk_server_suspend(self, a, RK_FOREVER);
    else if (rk_match(self, order, "{resume, %}", &a))
        status = rk_server_resume(self, a, RK_FOREVER);
    else if (rk_match(self, order, "{which_children, %}", &a))
        status = rk_supervisor_which_children(self, a, &result);
    else if (rk_match(self, order, "{connect, %}", &a))
        status = rk_node_connect(self, a, RK_FOREVER);
    else
        rk_exit(self, rk_make(self, "{unknown_order, %}", order));
    return outcome(self, status, result);
}

static bool act(rk_proc *self, rk_term order) {
    rk_term a, b;
    bool on;
    if (rk_match(self, order, "{send, %, %}", &a, &b))
        rk_send(self, a, b);
    else if (rk_match(self, order, "{send_nan, %}", &a))
        rk_send(self, a, rk_float(self, NAN));
    else if (rk_match(self, order, "exit_with_nan"))
        rk_exit(self, rk_float(self, NAN));
    else if (rk_match(self, order, "{link, %}", &a))
        rk_link(self, a);
    else if (rk_match(self, order, "{unlink, %}", &a))
        rk_unlink(self, a);
    else if (rk_match(self, order, "{exit, %, %}", &a, &b))
        rk_send_exit(self, a, b);
    else if (rk_match(self, order, "{monitor_node, %, %}", &a, &on))
        rk_monitor_node(self, a, on);
    else if (rk_match(self, order, "{monitor_nodes, %}", &on))
        rk_monitor_nodes(self, on);
    else if (rk_match(self, order, "{halt, %}", &a))
        rk_halt(self, (int)rk_int_value(a));
    else
        return false;
    return true;
}

static rk_term obey(rk_proc *self, rk_term order) {
    rk_term a;
    if (rk_match(self, order, "{monitor, %}", &a))
        return rk_monitor(self, a);
    if (rk_match(self, order, "{demonitor, %}", &a))
        return rk_bool(rk_demonitor(self, a));
    if (rk_match(self, order, "{disconnect, %}", &a))
        return rk_bool(rk_node_disconnect(self, a));
    if (rk_match(self, order, "{flood, %}", &a))
        return flood(self, a);
    if (rk_match(self, order, "{is_resource, %}", &a))
        return rk_bool(rk_resource_is(a, &token));
    if (rk_match(self, order, "{whereis, %}", &a))
        return rk_whereis(self, a);
    if (rk_match(self, order, "resource"))
        return rk_freeze(self, rk_resource_new(self, &token, 1, 0));
    if (rk_match(self, order, "alias"))
        return rk_alias(self);
    if (rk_match(self, order, "nodes"))
        return rk_nodes(self);
    return act(self, order) ? rk_make(self, "ok") : ask(self, order);
}

/* Obeys `{order, Order}`, and passes on any other message. */
static void puppet(rk_proc *self, rk_term master) {
    rk_trap_exits(self, true);
    for (rk_term message, order; !rk_is_none(message = rk_receive(self, RK_FOREVER));) {
        if (rk_match(self, message, "{'EXIT', %, _}", rk_self(self)))
            return;
        rk_send(self, master,
                rk_match(self, message, "{order, %}", &order)
                    ? rk_make(self, "{done, %}", obey(self, order))
                    : rk_make(self, "{got, %}", message));
    }
}

static rk_term new_puppet(rk_proc *self, rk_term args) {
    return rk_spawn(self, puppet, rk_head(args));
}

/* Tells the observer that it runs, and then how it ended. */
static rk_term linger(rk_proc *self, rk_term args) {
    rk_term observer = rk_head(args);
    rk_send(self, observer, rk_make(self, "{running, %, %}", rk_self(self), rk_caller_gone(self)));
    rk_term message = rk_receive(self, RK_FOREVER);
    rk_send(self, observer, rk_make(self, "{woken, %, %}", message, rk_caller_gone(self)));
    return message;
}

static rk_term not_a_number(rk_proc *self, rk_term args) {
    return rk_float(self, NAN);
}

static rk_term quit(rk_proc *self, rk_term args) {
    rk_exit(self, rk_atom("normal"));
}

static void app(rk_proc *self, rk_term argv) {
    rk_node_options options = {.max_calls = 2,
                               .max_waiting_calls = 2,
                               .setup_time = RK_SECONDS(60),
                               .exports = RK_EXPORTS({"probe", "puppet", 1, .fn = new_puppet},
                                                     {"probe", "linger", 1, .fn = linger},
                                                     {"probe", "quit", 0, .fn = quit},
                                                     {"probe", "nan", 0, .fn = not_a_number})};
    if (rk_node_start(self, rk_c_string(self, rk_head(argv)), &options) != RK_OK)
        rk_exit(self, rk_reason(self));
    puts("ready");
    fflush(stdout);
    rk_sleep(self, RK_FOREVER);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}

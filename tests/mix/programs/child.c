/* child: a program for a VM to start; children.erl calls it. With the argument `fail` it ends
 * before it starts its node, and with `stall` it never starts it. */
#include <math.h>
#include <rookery.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static rk_term echo(rk_proc *self, rk_term args) {
    return rk_head(args);
}

static rk_term end_call(rk_proc *self, rk_term args) {
    rk_exit(self, rk_head(args));
}

static rk_term not_a_number(rk_proc *self, rk_term args) {
    return rk_float(self, NAN);
}

static rk_term os_pid(rk_proc *self, rk_term args) {
    return rk_int(self, getpid());
}

static rk_term new_ref(rk_proc *self, rk_term args) {
    return rk_make_ref(self);
}

static rk_term variable(rk_proc *self, rk_term args) {
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): none is set any longer */
    const char *value = getenv(rk_c_string(self, rk_head(args)));
    return value ? rk_text(self, value) : rk_atom("false");
}

static rk_term print(rk_proc *self, rk_term args) {
    fputs(rk_c_string(self, rk_head(args)), stderr);
    return rk_atom("ok");
}

static rk_term abort_now(rk_proc *self, rk_term args) {
    fputs("the last words\n", stderr);
    abort();
}

/* These two tell the process that they are given when they have begun. */

static rk_term spin(rk_proc *self, rk_term args) {
    rk_send(self, rk_head(args), rk_make(self, "{begun, %}", getpid()));
    rk_yield(self);
    for (volatile bool forever = true; forever;) {
    }
    return RK_NIL;
}

static rk_term await_abandonment(rk_proc *self, rk_term args) {
    rk_send(self, rk_head(args), rk_make(self, "{begun, %}", getpid()));
    bool told = rk_expect(self, RK_FOREVER, "caller_gone");
    bool gone = told && rk_caller_gone(self);
    rk_send(self, rk_head(args), rk_make(self, "{gone, %}", gone));
    return RK_NIL;
}

static rk_term call_back(rk_proc *self, rk_term args) {
    rk_term to, request, reply;
    rk_assert_match(self, args, "[%, %]", &to, &request);
    if (rk_call(self, to, request, RK_FOREVER, &reply) != RK_OK)
        return rk_make(self, "{error, %}", rk_reason(self));
    return reply;
}

static rk_term apply_at(rk_proc *self, rk_term args) {
    rk_term pid, function, arguments, result;
    rk_assert_match(self, args, "[%, %, %]", &pid, &function, &arguments);
    if (rk_rpc(self, rk_node_of(pid), "erlang", rk_atom_name(function), arguments, RK_FOREVER,
               &result) != RK_OK)
        return rk_make(self, "{error, %}", rk_reason(self));
    return result;
}

/* A server that does as it is told, and sends every other message to its owner. */

static rk_result remember_owner(rk_proc *self, rk_term args, void *state) {
    *(rk_term *)state = rk_head(args);
    rk_trap_exits(self, true);
    return RK_NOREPLY;
}

static rk_result obey(rk_proc *self, rk_term request, rk_term from, void *state) {
    rk_term subject, value;
    if (rk_match(self, request, "{monitor, %}", &subject))
        return RK_REPLY(rk_monitor(self, subject));
    if (rk_match(self, request, "{stop, %}", &value))
        return rk_then_stop(RK_REPLY(rk_atom("ok")), value);
    if (rk_match(self, request, "{demonitor, %}", &subject))
        rk_demonitor(self, subject);
    else if (rk_match(self, request, "{link, %}", &subject))
        rk_link(self, subject);
    else if (rk_match(self, request, "{unlink, %}", &subject))
        rk_unlink(self, subject);
    else if (rk_match(self, request, "{send, %, %}", &subject, &value))
        rk_send(self, subject, value);
    else if (rk_match(self, request, "{exit, %, %}", &subject, &value))
        rk_send_exit(self, subject, value);
    return RK_REPLY(rk_atom("ok"));
}

static rk_result tell_owner(rk_proc *self, rk_term message, void *state) {
    rk_send(self, *(rk_term *)state, rk_make(self, "{heard, %}", message));
    return RK_NOREPLY;
}

static const rk_server puppet = {
    .init = remember_owner, .handle_call = obey, .handle_info = tell_owner};

static rk_term start_puppet(rk_proc *self, rk_term args) {
    rk_term pid, name = rk_head(rk_tail(args));
    rk_spawn_options options = {.name = rk_is_atom(name) ? name : RK_NONE};
    if (rk_server_start(self, &puppet, args, &options, &pid) != RK_OK)
        rk_exit(self, rk_reason(self));
    return pid;
}

#define EXPORT(name, count)                                                                        \
    { .module = "child", .function = #name, .arity = (count), .fn = (name) }

static void app(rk_proc *self, rk_term argv) {
    rk_term name = rk_head(argv), mode = rk_tail(argv);
    if (rk_match(self, mode, "[<<\"fail\">>]")) {
        fputs("no licence\n", stderr);
        rk_halt(self, 3);
    }
    if (rk_match(self, mode, "[<<\"stall\">>]"))
        rk_sleep(self, RK_SECONDS(600));
    rk_node_options options = {
        .max_message = 4 << 20,
        .exports =
            RK_EXPORTS(EXPORT(echo, 1), EXPORT(end_call, 1), EXPORT(not_a_number, 0),
                       EXPORT(os_pid, 1), EXPORT(new_ref, 0), EXPORT(variable, 1), EXPORT(print, 1),
                       EXPORT(abort_now, 0), EXPORT(spin, 1), EXPORT(await_abandonment, 1),
                       EXPORT(call_back, 2), EXPORT(apply_at, 3), EXPORT(start_puppet, 2))};
    if (rk_node_start(self, rk_c_string(self, name), &options) != RK_OK)
        rk_exit(self, rk_reason(self));
    puts("ready");
    fflush(stdout);
    rk_sleep(self, RK_FOREVER);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}

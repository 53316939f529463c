/* spread.c: `spread NAME [PE]` is a node, started on that PE or on PE 0, whose processes on any PE
 * do as Erlang tells them. */
#include <rookery.h>

#include <stdio.h>
#include <stdlib.h>

/* Sends `{N, Load}` for each N from 1, until one waits for a second. Returns how many went. */
static rk_term flood(rk_proc *self, rk_term to, long most, rk_term load) {
    long sent = 0;
    while (sent < most &&
           rk_try_send(self, to, rk_make(self, "{%, %}", sent + 1, load), RK_SECONDS(1)) == RK_OK)
        sent++;
    return rk_int(self, sent);
}

static rk_term obey(rk_proc *self, rk_term order) {
    rk_term a, b, result = rk_make(self, "ok");
    long number;
    if (rk_match(self, order, "{send, %, %}", &a, &b))
        rk_send(self, a, b);
    else if (rk_match(self, order, "{link, %}", &a))
        rk_link(self, a);
    else if (rk_match(self, order, "{unlink, %}", &a))
        rk_unlink(self, a);
    else if (rk_match(self, order, "{flap, %, %}", &a, &number))
        for (; number > 0; number--, rk_yield(self))
            (number % 2 ? rk_link : rk_unlink)(self, a);
    else if (rk_match(self, order, "{monitor, %}", &a))
        result = rk_monitor(self, a);
    else if (rk_match(self, order, "{demonitor, %}", &a))
        rk_demonitor(self, a);
    else if (rk_match(self, order, "{call, %, %}", &a, &b))
        result = rk_call(self, a, b, RK_FOREVER, &result) == RK_OK ? result : rk_reason(self);
    else if (rk_match(self, order, "{rpc, %, %}", &a, &b))
        result = rk_rpc(self, a, "lists", "sum", b, RK_FOREVER, &result) == RK_OK ? result
                                                                                  : rk_reason(self);
    else if (rk_match(self, order, "{flood, %, %, %}", &a, &number, &b))
        result = flood(self, a, number, b);
    else if (rk_match(self, order, "{send_unsendable, %}", &a))
        rk_send(self, a, rk_placeholder(self, &b));
    else if (rk_match(self, order, "{exit, %}", &a))
        rk_exit(self, a);
    else if (rk_match(self, order, "pe"))
        result = rk_int(self, rk_pe_self());
    else if (rk_match(self, order, "{become_node, %}", &a) &&
             rk_node_start(self, rk_atom_name(a), NULL) != RK_OK)
        result = rk_reason(self);
    return result;
}

/* Answers calls, traps exits, and sends its owner any other message as `{got, Self, Message}`. */
static void agent(rk_proc *self, rk_term owner) {
    rk_trap_exits(self, true);
    for (rk_term from, order;;) {
        rk_term message = rk_receive(self, RK_FOREVER);
        if (rk_match(self, message, "{'$gen_call', %, %}", &from, &order))
            rk_reply(self, from, obey(self, order));
        else
            rk_send(self, owner, rk_make(self, "{got, %, %}", rk_self(self), message));
    }
}
RK_REGISTER(agent);

static rk_term spawn_agent(rk_proc *self, rk_term args) {
    rk_pe pe;
    rk_term owner;
    rk_assert_match(self, args, "[%, %]", &pe, &owner);
    return rk_spawn_on(self, pe, agent, owner);
}

/* Reads nothing until it gets an exit signal, which its mailbox's bound does not hold back. */
static void late_agent(rk_proc *self, rk_term owner) {
    rk_trap_exits(self, true);
    rk_send(self, owner, rk_make(self, "trapping"));
    if (rk_expect(self, RK_FOREVER, "{'EXIT', _, go}"))
        agent(self, owner);
}
RK_REGISTER(late_agent);

static rk_term spawn_bounded(rk_proc *self, rk_term args) {
    rk_term owner, pid;
    bool refuses;
    rk_assert_match(self, args, "[%, %]", &owner, &refuses);
    rk_spawn_options options = {
        .mailbox = {.max_count = 10, .overflow = refuses ? RK_OVERFLOW_REFUSE : RK_OVERFLOW_WAIT}};
    if (rk_try_spawn_on(self, 1, late_agent, owner, &options, &pid) != RK_OK)
        rk_exit(self, rk_reason(self));
    return pid;
}

static rk_term start_worker(rk_proc *self, rk_term args) {
    rk_pe worker;
    if (rk_worker_start(self, NULL, &worker) != RK_OK)
        rk_exit(self, rk_reason(self));
    return rk_int(self, worker);
}

static rk_term kill_worker(rk_proc *self, rk_term args) {
    return rk_bool(rk_worker_kill(self, (rk_pe)rk_int_value(rk_head(args))));
}

static rk_term open_node(rk_proc *self, rk_term name) {
    const rk_export *exports = RK_EXPORTS(
        {"spread", "agent", 2, spawn_agent}, {"spread", "bounded", 2, spawn_bounded},
        {"spread", "start_worker", 0, start_worker}, {"spread", "kill_worker", 1, kill_worker});
    if (rk_node_start(self, rk_c_string(self, name), &(rk_node_options){.exports = exports}) !=
        RK_OK)
        rk_exit(self, rk_reason(self));
    return name;
}
RK_REGISTER(open_node);

static void app(rk_proc *self, rk_term argv) {
    rk_term name = rk_head(argv), rest = rk_tail(argv);
    rk_pe pe = rk_is_nil(rest) ? 0 : (rk_pe)strtol(rk_c_string(self, rk_head(rest)), NULL, 10);
    if (rk_await(self, rk_compute(self, pe, open_node, name), RK_FOREVER, &name) != RK_OK)
        rk_exit(self, rk_reason(self));
    puts("ready");
    fflush(stdout);
    if (pe == 0)
        rk_sleep(self, RK_FOREVER);
    /* Only PE 0 has the standard input, whose end stops the program. */
    while (getchar() != EOF) {
    }
}

int main(int argc, char **argv) {
    if (argc > 2)
        unsetenv("ROOKERY_STOP_ON_EOF");
    return rk_main_with(argc, argv, app, &(rk_options){.pes = 3, .log_level = RK_LOG_OFF});
}

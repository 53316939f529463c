/* grouper.c: a node that exports the calls of pg.h under the names of Erlang's `pg`, and the
 * helpers of groups.erl, so that one test can drive either kind of node.
 *
 *     grouper NAME@HOST [PE]        PE is the digit of the one that starts the node
 */
#include <rookery.h>

#include <stdio.h>

static rk_term join_here(rk_proc *self, rk_term args) {
    rk_term scope, group, pid;
    rk_assert_match(self, args, "[%, %, %]", &scope, &group, &pid);
    rk_pg_join(self, scope, group, pid);
    return rk_atom("ok");
}
RK_REGISTER(join_here);

static rk_term leave_here(rk_proc *self, rk_term args) {
    rk_term scope, group, pid;
    rk_assert_match(self, args, "[%, %, %]", &scope, &group, &pid);
    return rk_atom(rk_pg_leave(self, scope, group, pid) ? "ok" : "not_joined");
}
RK_REGISTER(leave_here);

static rk_term members_here(rk_proc *self, rk_term args) {
    return rk_pg_members(self, rk_head(args), rk_head(rk_tail(args)));
}
RK_REGISTER(members_here);

static rk_term on_pe(rk_proc *self, rk_pe pe, rk_compute_fn *fn, rk_term args) {
    rk_term result;
    if (rk_await(self, rk_compute(self, pe, fn, args), RK_FOREVER, &result) != RK_OK)
        rk_exit(self, rk_reason(self));
    return result;
}

static rk_term join(rk_proc *self, rk_term args) {
    return on_pe(self, rk_pe_of(rk_head(rk_reverse(self, args))), join_here, args);
}

static rk_term leave(rk_proc *self, rk_term args) {
    return on_pe(self, rk_pe_of(rk_head(rk_reverse(self, args))), leave_here, args);
}

/* As the last PE sees them, which is the farthest from the node. */
static rk_term get_members(rk_proc *self, rk_term args) {
    return on_pe(self, rk_pe_count() - 1, members_here, args);
}

static void idle(rk_proc *self, rk_term unused) {
    rk_sleep(self, RK_FOREVER);
}
RK_REGISTER(idle);

static rk_term idler(rk_proc *self, rk_term args) {
    return rk_spawn_on(self, RK_PE_NEXT, idle, RK_NONE);
}

/* Keeps the changes to a scope until it is asked for them. */
static rk_result record_init(rk_proc *self, rk_term scope, void *state) {
    rk_pg_monitor(self, scope, RK_NONE, NULL);
    *(rk_term *)state = RK_NIL;
    return RK_NOREPLY;
}

static rk_result record_info(rk_proc *self, rk_term change, void *state) {
    *(rk_term *)state = rk_cons(self, change, *(rk_term *)state);
    return RK_NOREPLY;
}

static rk_result record_call(rk_proc *self, rk_term request, rk_term from, void *state) {
    return RK_REPLY(*(rk_term *)state);
}

static const rk_server record = {
    .init = record_init, .handle_info = record_info, .handle_call = record_call};

static rk_term recorder(rk_proc *self, rk_term args) {
    rk_term pid;
    if (rk_server_start(self, &record, rk_head(args), NULL, &pid) != RK_OK)
        rk_exit(self, rk_reason(self));
    return pid;
}

static rk_term start_node(rk_proc *self, rk_term name) {
    rk_node_options options = {.exports = RK_EXPORTS({"pg", "join", 3, .fn = join},
                                                     {"pg", "leave", 3, .fn = leave},
                                                     {"pg", "get_members", 2, .fn = get_members},
                                                     {"groups", "idler", 0, .fn = idler},
                                                     {"groups", "recorder", 1, .fn = recorder})};
    if (rk_node_start(self, rk_c_string(self, name), &options) != RK_OK)
        rk_exit(self, rk_reason(self));
    return name;
}
RK_REGISTER(start_node);

static void app(rk_proc *self, rk_term argv) {
    rk_term digit;
    rk_pe pe = rk_match(self, argv, "[_, %]", &digit) ? *rk_c_string(self, digit) - '0' : 0;
    rk_pg_groups(self, rk_atom("early"));
    on_pe(self, pe, start_node, rk_head(argv));
    puts("ready");
    fflush(stdout);
    rk_sleep(self, RK_FOREVER);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}

/* test_supervisor.c: what scenarios.terms cannot compare with Erlang: the C interface, plain
 * functions as children, time, and scale. */
#include "support/signals.h"

#include <stdatomic.h>

static void tell(rk_proc *self, rk_term news) {
    rk_send(self, rk_atom("test"), news);
}

/* Says that it has started, and ends when told to. */
static void greeter(rk_proc *self, rk_term arg) {
    tell(self, rk_make(self, "{%, %}", rk_self(self), rk_is_none(arg) ? rk_atom("none") : arg));
    end_when_told(self, arg);
}

static rk_term await_greeting(rk_proc *self, rk_term arg) {
    rk_term pid;
    check(rk_expect(self, PATIENCE, "{%, %}", &pid, arg));
    return pid;
}

static rk_term start(rk_proc *self, const rk_supervisor *kind, rk_term arg) {
    if (rk_is_none(rk_whereis(self, rk_atom("test"))))
        check_ok(rk_register(self, rk_atom("test"), rk_self(self)));
    rk_term pid, ref;
    check_ok(rk_supervisor_start(self, kind, arg, &(rk_spawn_options){.monitor = &ref}, &pid));
    return pid;
}

static rk_term children_of(rk_proc *self, rk_term sup) {
    rk_term children;
    check_ok(rk_supervisor_which_children(self, sup, &children));
    return children;
}

static rk_child_counts counts_of(rk_proc *self, rk_term sup) {
    rk_child_counts counts;
    check_ok(rk_supervisor_count_children(self, sup, &counts));
    return counts;
}

static const rk_child one_greeter[] = {{.id = "a", .run = greeter}, {0}};
static const rk_child two_greeters[] = {
    {.id = "a", .run = greeter, .arg = "a"}, {.id = "b", .run = greeter, .arg = "b"}, {0}};

static const rk_supervisor pair = {
    .intensity = 100,
    .children = RK_CHILDREN({.id = "own", .run = greeter, .arg = "#{port => 80}", .named = true},
                            {.id = "shared",
                             .run = greeter,
                             .options = &(const rk_spawn_options){.label = "labelled"}})};

STRESSED_TEST(functions_are_children_and_keep_their_arguments_and_names) {
    rk_term shared = rk_make(self, "{from, above}"), own = rk_make(self, "#{port => 80}");
    rk_term sup = start(self, &pair, shared);
    for (int i = 0; i < 20; i++) {
        rk_term first = await_greeting(self, own), second = await_greeting(self, shared);
        check_equal(self, rk_whereis(self, rk_atom("own")), first);
        check_string(stats_of(self, second).label, "labelled");
        check(rk_match(self, children_of(self, sup),
                       "[{shared, %, worker, []}, {own, %, worker, []}]", second, first));
        rk_send(self, first, rk_atom("normal"));
        rk_kill(self, second);
    }
    check_logged("a child has ended id=own");
}

STRESSED_TEST(children_are_added_stopped_restarted_and_deleted) {
    static const rk_supervisor empty = {0};
    rk_term sup = start(self, &empty, RK_NONE), id = rk_make(self, "{room, 1}"), pid;
    char label[] = "lobby";
    const rk_child child = {
        .id = "plain", .run = greeter, .options = &(rk_spawn_options){.label = label}};
    check_ok(rk_supervisor_add_child(self, sup, id, &child, rk_make(self, "[1.5]"), &pid));
    label[0] = '\0';
    check_equal(self, await_greeting(self, rk_make(self, "[1.5]")), pid);
    check_status(rk_supervisor_add_child(self, sup, id, &child, RK_NONE, NULL), RK_EXISTS);
    check(rk_match(self, rk_reason(self), "{already_started, %}", pid));
    check_status(rk_supervisor_delete_child(self, sup, id), RK_EXISTS);
    check_ok(rk_supervisor_terminate_child(self, sup, id));
    check(!rk_is_alive(self, pid));
    check_status(rk_supervisor_add_child(self, sup, id, &child, RK_NONE, NULL), RK_EXISTS);
    check_term(self, rk_reason(self), "already_present");

    check_ok(rk_supervisor_restart_child(self, sup, id, &pid));
    check_equal(self, await_greeting(self, rk_make(self, "[1.5]")), pid);
    check_string(stats_of(self, pid).label, "lobby");
    check_ok(rk_supervisor_add_child(self, sup, RK_NONE, &child, RK_NONE, NULL));
    check_ok(rk_supervisor_terminate_child(self, sup, id));
    check_ok(rk_supervisor_delete_child(self, sup, id));
    check(rk_match(self, children_of(self, sup), "[{plain, %, worker, []}]",
                   await_greeting(self, rk_atom("none"))));
    check_status(rk_supervisor_restart_child(self, sup, id, NULL), RK_NOT_FOUND);
    check_status(rk_supervisor_start_child(self, sup, RK_NONE, NULL), RK_INVALID);
}

static const rk_child vital = {
    .id = "vital", .run = greeter, .restart = RK_TRANSIENT, .significant = true};

PROCESS_TEST(a_significant_child_is_added_only_where_it_can_count) {
    static const rk_supervisor plain = {0}, ending = {.auto_shutdown = RK_ANY_SIGNIFICANT};
    rk_term sup = start(self, &plain, RK_NONE), pid;
    check_status(rk_supervisor_add_child(self, sup, RK_NONE, &vital, RK_NONE, NULL), RK_INVALID);
    sup = start(self, &ending, RK_NONE);
    check_ok(rk_supervisor_add_child(self, sup, RK_NONE, &vital, RK_NONE, &pid));
    rk_send(self, pid, rk_atom("normal"));
    check(rk_expect(self, PATIENCE, "{'DOWN', _, _, %, shutdown}", sup));
}

static const rk_supervisor backing_off = {
    .strategy = RK_REST_FOR_ONE,
    .auto_shutdown = RK_ALL_SIGNIFICANT,
    .backoff = RK_SECONDS(3600),
    .children = RK_CHILDREN(
        {.id = "a", .run = greeter, .arg = "a", .restart = RK_TEMPORARY, .significant = true},
        {.id = "b", .run = greeter, .arg = "b"},
        {.id = "c", .run = greeter, .restart = RK_TRANSIENT, .significant = true})};

PROCESS_TEST(a_significant_child_that_awaits_a_siblings_back_off_has_not_ended) {
    rk_term sup = start(self, &backing_off, RK_NONE), a = await_greeting(self, rk_atom("a"));
    rk_kill(self, await_greeting(self, rk_atom("b")));
    wait_until(self, counts_of(self, sup).active == 1);
    rk_kill(self, a);
    wait_until(self, counts_of(self, sup).specs == 2);
}

static rk_term spec_of(rk_proc *self, rk_term sup, rk_term id) {
    rk_term reply;
    check_ok(rk_call(self, sup, rk_make(self, "{get_childspec, %}", id), PATIENCE, &reply));
    return reply;
}

static const rk_supervisor of_templates = {
    .strategy = RK_DYNAMIC,
    .children = RK_CHILDREN({.id = "each", .run = greeter, .shutdown = RK_NO_WAIT})};

STRESSED_TEST(a_childs_spec_is_given_as_erlang_gives_it) {
    rk_term sup = start(self, &pair, RK_NONE), pid;
    check_term(self, spec_of(self, sup, rk_atom("own")),
               "{ok, #{id => own, start => {rookery, run, [#{port => 80}]}, restart => permanent, "
               "significant => false, shutdown => 5000, type => worker, modules => []}}");
    check_term(self, spec_of(self, sup, rk_atom("other")), "{error, not_found}");
    sup = start(self, &of_templates, RK_NONE);
    check_ok(rk_supervisor_start_child(self, sup, rk_int(self, 7), &pid));
    check(rk_match(self, spec_of(self, sup, pid),
                   "{ok, #{id => each, start => {_, _, [7]}, shutdown => brutal_kill}}"));
    check(rk_match(self, spec_of(self, sup, rk_atom("each")), "{ok, #{start => {_, _, []}}}"));
    check_term(self, spec_of(self, sup, rk_self(self)), "{error, not_found}");
}

PROCESS_TEST(a_name_in_use_fails_the_start) {
    check_ok(rk_register(self, rk_atom("own"), rk_self(self)));
    check_status(rk_supervisor_start(self, &pair, RK_NONE, NULL, NULL), RK_EXITED);
    check(rk_match(self, rk_reason(self),
                   "{shutdown, {failed_to_start_child, own, {already_started, %}}}",
                   rk_self(self)));
}

static void check_refused(rk_proc *self, rk_supervisor kind, const char *cause) {
    static rk_supervisor lasting;
    static rk_child children[3];
    lasting = kind;
    for (size_t i = 0; kind.children && i < 2; i++)
        children[i] = kind.children[i];
    lasting.children = children;
    check_status(rk_supervisor_start(self, &lasting, RK_NONE, NULL, NULL), RK_EXITED);
    check_term_contains(self, rk_reason(self), cause);
}

#define check_child_refused(cause, ...)                                                            \
    check_refused(self, (rk_supervisor){.children = RK_CHILDREN(__VA_ARGS__)}, cause)

PROCESS_TEST(a_bad_declaration_is_refused_with_its_fault) {
    check_refused(self, (rk_supervisor){.strategy = RK_DYNAMIC}, "exactly one child");
    check_refused(self, (rk_supervisor){.intensity = -2}, "`intensity`");
    check_refused(self, (rk_supervisor){.period = RK_NO_WAIT}, "`period`");
    check_child_refused("rk_child a: expected exactly one", {.id = "a"});
    check_refused(self, (rk_supervisor){.auto_shutdown = 3}, "`auto_shutdown` is unknown");
    check_child_refused("needs `auto_shutdown`",
                        {.id = "a", .run = greeter, .restart = RK_TRANSIENT, .significant = true});
    check_refused(
        self,
        (rk_supervisor){.auto_shutdown = RK_ANY_SIGNIFICANT,
                        .children = RK_CHILDREN({.id = "a", .run = greeter, .significant = true})},
        "must be RK_TRANSIENT or RK_TEMPORARY");
    check_child_refused("child 2 has no id", {.id = "a", .run = greeter}, {.run = greeter});
    check_child_refused("two children", {.id = "a", .run = greeter}, {.id = "a", .run = greeter});
    check_child_refused("`arg` is not a term: {1,", {.id = "a", .run = greeter, .arg = "{oops"});
    check_int(runtime_stats(self).processes, 1);
}

PROCESS_TEST(restarts_older_than_the_period_are_forgotten) {
    static const rk_supervisor forgiving = {.period = RK_MILLIS(10), .children = one_greeter};
    rk_term sup = start(self, &forgiving, RK_NIL);
    for (int i = 0; i < 5; i++) {
        rk_term pid = await_greeting(self, RK_NIL);
        rk_sleep(self, RK_MILLIS(11));
        rk_kill(self, pid);
    }
    await_greeting(self, RK_NIL);
    check(rk_is_alive(self, sup));
}

/* Kills the child, and returns how long its run-next task took. */
static int64_t time_restart(rk_proc *self, rk_term *pid) {
    int64_t before = rk_now();
    rk_kill(self, *pid);
    *pid = await_greeting(self, RK_NIL);
    return rk_now() - before;
}

PROCESS_TEST(backing_off_doubles_up_to_its_limit) {
    static const rk_supervisor wary = {.intensity = 100,
                                       .period = RK_SECONDS(1000),
                                       .backoff = RK_MILLIS(2),
                                       .max_backoff = RK_MILLIS(16),
                                       .children = one_greeter};
    start(self, &wary, RK_NIL);
    rk_term pid = await_greeting(self, RK_NIL);
    for (int i = 0; i < 20; i++) /* with no limit, these would outlast anyone's patience */
        check_range(time_restart(self, &pid), RK_MILLIS(i < 3 ? 2 << i : 16).ns, INT64_MAX);
}

PROCESS_TEST(backing_off_starts_over_once_a_child_has_stayed_up) {
    static const rk_supervisor wary = {.period = RK_MILLIS(5),
                                       .backoff = RK_MILLIS(2),
                                       .max_backoff = RK_FOREVER,
                                       .children = one_greeter};
    rk_term sup = start(self, &wary, RK_NIL), pid = await_greeting(self, RK_NIL);
    for (int i = 0; i < 20; i++) { /* so would these, if it went on doubling */
        check_int(counts_of(self, sup).active, 1);
        rk_sleep(self, RK_MILLIS(6));
        check_range(time_restart(self, &pid), RK_MILLIS(2).ns, INT64_MAX);
    }
}

STRESSED_TEST(a_supervisor_serves_while_it_backs_off_with_the_siblings_stopped) {
    static const rk_supervisor slow = {
        .strategy = RK_ONE_FOR_ALL, .backoff = RK_SECONDS(1000), .children = two_greeters};
    rk_term sup = start(self, &slow, RK_NONE), b = rk_atom("b");
    await_greeting(self, rk_atom("a"));
    kill_and_wait(self, await_greeting(self, b));
    while (counts_of(self, sup).active > 0) {
    }
    check_term(self, children_of(self, sup),
               "[{b, restarting, worker, []}, {a, undefined, worker, []}]");
    check_status(rk_supervisor_restart_child(self, sup, b, NULL), RK_EXISTS);
    check_term(self, rk_reason(self), "restarting");
    check_ok(rk_supervisor_terminate_child(self, sup, b));
    check_ok(rk_supervisor_restart_child(self, sup, b, NULL));
    await_greeting(self, b);
}

PROCESS_TEST(all_come_back_after_a_back_off) {
    static const rk_supervisor brief = {
        .strategy = RK_ONE_FOR_ALL, .backoff = RK_MILLIS(5), .children = two_greeters};
    start(self, &brief, RK_NONE);
    rk_term first = await_greeting(self, rk_atom("a"));
    rk_kill(self, await_greeting(self, rk_atom("b")));
    check(!rk_equal(await_greeting(self, rk_atom("a")), first));
    await_greeting(self, rk_atom("b"));
}

STRESSED_TEST(a_dynamic_child_backs_off_alone_and_can_be_stopped_meanwhile) {
    static const rk_supervisor slow = {
        .strategy = RK_DYNAMIC, .backoff = RK_SECONDS(1000), .children = one_greeter};
    rk_term sup = start(self, &slow, rk_atom("default")), pid;
    check_ok(rk_supervisor_start_child(self, sup, RK_NONE, NULL));
    await_greeting(self, rk_atom("default"));
    check_ok(rk_supervisor_start_child(self, sup, RK_NIL, &pid));
    kill_and_wait(self, pid);
    while (counts_of(self, sup).active > 1) {
    }
    check_term_contains(self, children_of(self, sup), "{undefined,restarting,worker,[]}");
    check_ok(rk_supervisor_terminate_child(self, sup, pid));
    check_int(counts_of(self, sup).workers, 1);
    check_status(rk_supervisor_add_child(self, sup, RK_NONE, one_greeter, RK_NONE, NULL),
                 RK_INVALID);
}

static void outstays(rk_proc *self, rk_term arg) {
    rk_trap_exits(self, true);
    tell(self, rk_make(self, "{%, %}", rk_self(self), arg));
    rk_sleep(self, RK_FOREVER);
}

PROCESS_TEST(a_child_gets_its_time_to_stop_and_is_then_killed) {
    static const rk_child children[] = {{.id = "a", .run = outstays, .shutdown = RK_MILLIS(30)},
                                        {0}};
    static const rk_supervisor strict = {.children = children};
    rk_term sup = start(self, &strict, RK_NIL);
    rk_monitor(self, await_greeting(self, RK_NIL));
    int64_t before = rk_now();
    check_ok(rk_server_stop(self, sup, rk_atom("shutdown"), PATIENCE));
    check_range(rk_now() - before, RK_MILLIS(30).ns, INT64_MAX);
    check(rk_expect(self, PATIENCE, "{'DOWN', _, _, _, killed}"));
    check_logged("a child did not stop cleanly id=a");
}

static _Atomic int started, stopping;
static int crowd;

static rk_result join_crowd(rk_proc *self, rk_term arg, void *state) {
    (void)arg, (void)state;
    rk_trap_exits(self, true);
    check(rk_group_join(self, RK_NIL, rk_self(self)));
    if (++started == crowd + crowd / 10)
        tell(self, rk_atom("restarted"));
    return RK_NOREPLY;
}

/* None ends until all have been told to, so stopping them in turn would never finish. */
static void leave_together(rk_proc *self, rk_term reason, void *state) {
    (void)reason, (void)state;
    if (++stopping == crowd)
        rk_group_publish(self, RK_NIL, rk_atom("go"));
    check(rk_expect(self, RK_FOREVER, "go"));
}

STRESSED_TEST_WITH(a_hundred_thousand_dynamic_children_restart_and_stop_at_once,
                   .log_level = RK_LOG_OFF) {
    static const rk_server member = {.init = join_crowd, .terminate = leave_together};
    static const rk_child children[] = {{.server = &member, .shutdown = RK_FOREVER}, {0}};
    static const rk_supervisor pool = {
        .strategy = RK_DYNAMIC, .intensity = 1000000, .children = children};
    crowd = multitude(100000);
    rk_term sup = start(self, &pool, RK_NONE), pid;
    for (int i = 0; i < crowd; i++) {
        check_ok(rk_supervisor_start_child(
            self, sup, i % 3 ? rk_int(self, i) : rk_make(self, "{%}", i), &pid));
        if (i % 10 == 0)
            rk_kill(self, pid);
    }
    check_next("restarted");
    check_int(counts_of(self, sup).active, crowd);
    check_int(rk_length(children_of(self, sup)), crowd);
    check_ok(rk_server_stop(self, sup, rk_atom("shutdown"), PATIENCE));
    check_int(stopping, crowd);
    check_int(runtime_stats(self).processes, 1);
}

PROCESS_TEST(nonsense_does_not_upset_a_supervisor) {
    rk_term sup = start(self, &pair, RK_NIL), reply;
    rk_send(self, sup, rk_make(self, "{'EXIT', {1}, 2}"));
    rk_send(self, sup, rk_atom("stray"));
    rk_cast(self, sup, rk_make(self, "{try_again_restart, 0}"));
    rk_cast(self, sup, rk_make(self, "{try_again_restart, %}", rk_whereis(self, rk_atom("own"))));
    check_ok(rk_call(self, sup, rk_make(self, "{start_child, {1, 2}}"), PATIENCE, &reply));
    check_term(self, reply, "{error, {invalid_child_spec, {1, 2}}}");
    check_ok(rk_call(self, sup, rk_atom("dance"), PATIENCE, &reply));
    check_term(self, reply, "{error, {bad_call, dance}}");
    check_ok(rk_call(self, sup, rk_make(self, "{which_child, own}"), PATIENCE, &reply));
    check(rk_match(self, reply, "{ok, {own, %, worker, []}}", rk_whereis(self, rk_atom("own"))));
    check_int(counts_of(self, sup).active, 2);
    check_logged("stray");
}

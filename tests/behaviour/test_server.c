/* test_server.c: servers, through the public API. */
#include "support/signals.h"

#include <stdatomic.h>

static rk_term call(rk_proc *self, rk_term server, rk_term request) {
    rk_term reply;
    check_ok(rk_call(self, server, request, PATIENCE, &reply));
    return reply;
}

/* A server that does as it is told, and tells the test what happens to it. */

typedef struct {
    rk_term test, deferred;
    bool fails_to_terminate;
} puppet_state;

static _Atomic int released;

static void tell_unwound(rk_proc *self, void *state) {
    rk_send(self, ((puppet_state *)state)->test,
            rk_make(self, "{unwound, %}", rk_sleep(self, PATIENCE)));
}

static rk_result perform(rk_proc *self, rk_term order, rk_result result, puppet_state *puppet) {
    rk_term term;
    int64_t ms;
    if (rk_match(self, order, "{stop, %}", &term))
        return rk_then_stop(result, term);
    if (rk_match(self, order, "{continue, %}", &term))
        return rk_then_continue(result, term);
    if (rk_match(self, order, "{timeout, %}", &ms))
        return rk_then_timeout(result, RK_MILLIS(ms));
    if (rk_match(self, order, "ignore"))
        return RK_IGNORE;
    if (rk_match(self, order, "reply"))
        return RK_REPLY(order);
    if (rk_match(self, order, "{exit, %}", &term)) {
        RK_DEFER(self, tell_unwound, puppet);
        rk_exit(self, term);
    }
    if (rk_match(self, order, "{ask_then_fail, %}", &term))
        rk_head(call(self, term, rk_atom("ping")));
    if (rk_match(self, order, "block"))
        check(rk_expect(self, RK_FOREVER, "go"));
    if (rk_match(self, order, "trap"))
        rk_trap_exits(self, true);
    if (rk_match(self, order, "unwind"))
        rk_unwind_on_kill(self, true);
    puppet->fails_to_terminate |= rk_match(self, order, "fail_to_terminate");
    return result;
}

static rk_result puppet_init(rk_proc *self, rk_term arg, void *state) {
    puppet_state *puppet = state;
    rk_term order;
    rk_assert_match(self, arg, "{%, %}", &puppet->test, &order);
    return perform(self, order, RK_NOREPLY, puppet);
}

static rk_result puppet_call(rk_proc *self, rk_term request, rk_term from, void *state) {
    puppet_state *puppet = state;
    if (rk_match(self, request, "defer")) {
        puppet->deferred = from;
        return RK_NOREPLY;
    }
    return perform(self, request, RK_REPLY(request), puppet);
}

static rk_result puppet_cast(rk_proc *self, rk_term request, void *state) {
    puppet_state *puppet = state;
    rk_term reply;
    if (rk_match(self, request, "{answer, %}", &reply))
        rk_reply(self, puppet->deferred, reply);
    return perform(self, request, RK_NOREPLY, puppet);
}

static rk_result puppet_info(rk_proc *self, rk_term msg, void *state) {
    rk_send(self, ((puppet_state *)state)->test, rk_make(self, "{info, %}", msg));
    return RK_NOREPLY;
}

static rk_result puppet_continue(rk_proc *self, rk_term work, void *state) {
    rk_send(self, ((puppet_state *)state)->test, rk_make(self, "{continued, %}", work));
    return perform(self, work, RK_NOREPLY, state);
}

static void puppet_terminate(rk_proc *self, rk_term reason, void *state) {
    const puppet_state *puppet = state;
    check(rk_sleep(self, RK_MILLIS(1)));
    rk_send(self, puppet->test, rk_make(self, "{terminated, %}", reason));
    if (puppet->fails_to_terminate)
        rk_exit(self, rk_atom("worse"));
}

static void puppet_cleanup(rk_proc *self, void *state) {
    (void)state;
    check(rk_cancelled(self));
    released++;
}

static const rk_server puppet_server = {.state_size = sizeof(puppet_state),
                                        .state_terms = 2,
                                        .init = puppet_init,
                                        .handle_call = puppet_call,
                                        .handle_cast = puppet_cast,
                                        .handle_info = puppet_info,
                                        .handle_continue = puppet_continue,
                                        .terminate = puppet_terminate,
                                        .cleanup = puppet_cleanup};

static rk_status try_puppet(rk_proc *self, rk_term order, const rk_spawn_options *options,
                            rk_term *pid) {
    return rk_server_start(self, &puppet_server, rk_tuple2(self, rk_self(self), order), options,
                           pid);
}

/* Starts one that is monitored. */
static rk_term start_puppet(rk_proc *self, rk_term order) {
    rk_term pid, ref;
    check_ok(try_puppet(self, order, &(rk_spawn_options){.monitor = &ref}, &pid));
    return pid;
}

/* A server whose state is a term: a stack. */

static rk_result push(rk_proc *self, rk_term request, void *state) {
    rk_term *stack = state;
    *stack = rk_cons(self, request, *stack);
    return RK_NOREPLY;
}

static rk_result depth(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)from;
    rk_result result = RK_REPLY(rk_uint(self, rk_length(*(rk_term *)state)));
    if (!rk_match(self, request, "clear"))
        return result;
    *(rk_term *)state = rk_make(self, "[{kept, 1.5}]");
    return rk_then_hibernate(result);
}

static const rk_server stack_server = {.handle_call = depth, .handle_cast = push};

STRESSED_TEST(a_term_is_kept_as_state_across_collections) {
    rk_term pid = rk_server_start_link(self, &stack_server, rk_make(self, "[{0}]")), state;
    for (int i = 1; i <= 300; i++) {
        rk_cast(self, pid, rk_make(self, "{%}", i));
        check_int(rk_int_value(call(self, pid, rk_atom("depth"))), i + 1);
    }
    check_ok(rk_server_get_state(self, pid, PATIENCE, &state));
    int expected = 300;
    RK_FOR_EACH(item, state) {
        check(rk_match(self, item, "{%}", expected--));
    }
    check_int(expected, -1);
}

PROCESS_TEST(an_idle_server_has_no_frames_and_no_heap_and_is_named_after_its_kind) {
    rk_term pid = rk_server_start_link(self, &stack_server, RK_NIL);
    wait_until_blocked(self, pid);
    rk_process_stats stats = stats_of(self, pid);
    check_int(stats.state, RK_PROCESS_HIBERNATING);
    check_int(stats.heap_size, 0);
    check_string(stats.label, "stack_server");
}

PROCESS_TEST(hibernating_shrinks_the_heap_to_the_state) {
    rk_term pid = rk_server_start_link(self, &stack_server, RK_NIL), state;
    for (int i = 0; i < 5000; i++)
        rk_cast(self, pid, rk_make(self, "{%}", i));
    check_term(self, call(self, pid, rk_atom("clear")), "5000");
    wait_until_blocked(self, pid);
    check_range(stats_of(self, pid).heap_size, 1, 128);
    check_ok(rk_server_get_state(self, pid, PATIENCE, &state));
    check_term(self, state, "[{kept, 1.5}]");
}

STRESSED_TEST(a_failed_init_gives_a_status_and_leaves_nothing) {
    const rk_spawn_options options = {.link = true, .name = rk_atom("puppet")};
    rk_term pid = RK_NIL;
    check_status(try_puppet(self, rk_make(self, "{stop, {no, 1}}"), &options, &pid), RK_EXITED);
    check_term(self, rk_reason(self), "{no, 1}");
    rk_trap_exits(self, true);
    check_status(try_puppet(self, rk_atom("reply"), &options, &pid), RK_EXITED);
    check_term_contains(self, rk_reason(self), "bad_return_value");
    check_ok(try_puppet(self, rk_atom("ignore"), &options, &pid));
    check(rk_is_none(pid) && rk_is_none(rk_whereis(self, options.name)));
    check_int(released, 3);
    check_no_mail();
}

PROCESS_TEST(a_slow_init_is_killed) {
    static rk_server slow;
    slow = puppet_server;
    slow.init_timeout = RK_MILLIS(20);
    rk_trap_exits(self, true);
    check_status(rk_server_start(self, &slow, rk_make(self, "{%, block}", rk_self(self)),
                                 &(rk_spawn_options){.link = true}, NULL),
                 RK_TIMEOUT);
    check_int(rk_length(rk_processes(self)), 1);
    check_no_mail();
}

PROCESS_TEST(a_name_in_use_names_its_holder) {
    const rk_spawn_options options = {.name = rk_atom("puppet")};
    rk_term first;
    check_ok(try_puppet(self, RK_NIL, &options, &first));
    check_status(try_puppet(self, RK_NIL, &options, NULL), RK_EXISTS);
    check(rk_match(self, rk_reason(self), "{already_started, %}", first));
    check_term(self, call(self, options.name, rk_atom("hello")), "hello");
}

static void starts_badly(rk_proc *self, rk_term arg) {
    rk_server_start_link(self, &puppet_server, rk_make(self, "{%, {stop, nope}}", arg));
}

PROCESS_TEST(start_link_ends_the_caller_with_the_reason) {
    check_term(self, exit_reason_of(self, starts_badly, rk_self(self)), "nope");
}

PROCESS_TEST(a_call_to_a_dead_server_fails_at_once) {
    rk_term pid = start_puppet(self, RK_NIL);
    call(self, pid, RK_NIL);
    rk_kill(self, pid);
    check_down("killed");
    for (int i = 0; i < 2; i++)
        check_status(rk_call(self, pid, RK_NIL, RK_FOREVER, NULL), RK_NOPROC);
    check_status(rk_call(self, rk_atom("nobody"), RK_NIL, RK_FOREVER, NULL), RK_NOPROC);
    check_status(rk_server_stop(self, pid, RK_NIL, RK_FOREVER), RK_NOPROC);
    rk_cast(self, rk_atom("nobody"), RK_NIL);
    check_no_mail();
}

STRESSED_TEST(a_late_reply_is_dropped) {
    rk_term pid = start_puppet(self, RK_NIL);
    check_status(rk_call(self, pid, rk_atom("defer"), RK_MILLIS(5), NULL), RK_TIMEOUT);
    rk_cast(self, pid, rk_make(self, "{answer, late}"));
    check_term(self, call(self, pid, rk_atom("next")), "next");
    check_no_mail();
}

static void answers_once_asked(rk_proc *self, rk_term server) {
    rk_term state;
    do
        check_ok(rk_server_get_state(self, server, PATIENCE, &state));
    while (rk_match(self, state, "{_, undefined}"));
    rk_reply(self, rk_element(state, 1), rk_atom("first"));
    rk_reply(self, rk_element(state, 1), rk_atom("second"));
}

STRESSED_TEST(any_process_can_give_a_deferred_reply_once) {
    rk_term pid = start_puppet(self, RK_NIL), ref;
    rk_spawn_monitor(self, answers_once_asked, pid, &ref);
    check_term(self, call(self, pid, rk_atom("defer")), "first");
    check_down("normal");
}

STRESSED_TEST(replies_of_any_size_arrive_whatever_else_is_in_the_mailbox) {
    static const char bytes[3000];
    rk_term pid = start_puppet(self, RK_NIL), request = RK_NIL;
    for (int i = 0; i < 200; i++) {
        request = rk_cons(self, rk_float(self, i), request);
        check_equal(self, call(self, pid, request), request);
        rk_term binary = rk_binary(self, bytes, (size_t)i * 15);
        rk_send(self, pid, rk_atom("noise"));
        check_equal(self, call(self, pid, binary), binary);
        check_term(self, rk_receive(self, RK_NO_WAIT), "{info, noise}");
        check_equal(self, call(self, pid, binary), binary);
    }
}

STRESSED_TEST(a_callback_may_block) {
    rk_term pid = start_puppet(self, RK_NIL);
    rk_cast(self, pid, rk_atom("block"));
    rk_send(self, pid, rk_atom("queued"));
    check_equal(self, rk_receive(self, RK_MILLIS(5)), RK_NONE);
    rk_send(self, pid, rk_atom("go"));
    check_next("{info, queued}");
}

STRESSED_TEST(continue_comes_before_any_message) {
    rk_term pid = start_puppet(self, rk_make(self, "{continue, block}"));
    rk_cast(self, pid, rk_make(self, "{continue, {continue, {last}}}"));
    rk_send(self, pid, rk_atom("queued"));
    rk_send(self, pid, rk_atom("go"));
    check_next("{continued, block}");
    check_next("{continued, {continue, {last}}}");
    check_next("{continued, {last}}");
    check_next("{info, queued}");
}

PROCESS_TEST(a_timeout_comes_once_and_only_to_an_idle_server) {
    int64_t before = rk_now();
    rk_term pid = start_puppet(self, rk_make(self, "{timeout, 20}")), state;
    check_ok(rk_server_get_state(self, pid, PATIENCE, &state)); /* which does not cancel it */
    check_next("{info, timeout}");
    check(rk_now() - before >= RK_MILLIS(20).ns);

    start_puppet(self, rk_make(self, "{timeout, 0}"));
    check_next("{info, timeout}");

    check_ok(rk_server_suspend(self, pid, PATIENCE));
    rk_cast(self, pid, rk_make(self, "{timeout, 0}"));
    rk_send(self, pid, rk_atom("sooner"));
    check_ok(rk_server_resume(self, pid, PATIENCE));
    check_next("{info, sooner}");
    check_equal(self, rk_receive(self, RK_MILLIS(40)), RK_NONE);
}

STRESSED_TEST(a_stop_replies_after_terminate) {
    rk_term pid = start_puppet(self, RK_NIL);
    check_term(self, call(self, pid, rk_make(self, "{stop, normal}")), "{stop, normal}");
    check_term(self, rk_receive(self, RK_NO_WAIT), "{terminated, normal}");
    check_down("normal");
    check_int(released, 1);
    check_int(times_logged("crashed"), 0);
}

STRESSED_TEST(an_exit_in_a_callback_unwinds_then_terminates_and_is_reported_once) {
    rk_term pid = start_puppet(self, RK_NIL);
    check_status(rk_call(self, pid, rk_make(self, "{exit, {oops}}"), PATIENCE, NULL), RK_EXITED);
    check_term(self, rk_reason(self), "{oops}");
    check_next("{unwound, false}");
    check_next("{terminated, {oops}}");
    check_down("{oops}");
    check_int(times_logged("crashed"), 1);
    check_logged("puppet_server");
    check_logged("{exit,{oops}}");
}

STRESSED_TEST(a_failure_is_reported_once_with_the_request_being_handled) {
    rk_term pid = start_puppet(self, RK_NIL), other = start_puppet(self, RK_NIL);
    rk_cast(self, pid, rk_make(self, "{ask_then_fail, %}", other));
    check(rk_match(self, rk_receive(self, PATIENCE), "{terminated, {badarg, _}}"));
    check(rk_expect(self, PATIENCE, "{'DOWN', _, _, %, {badarg, _}}", pid));
    check_int(times_logged("crashed"), 1);
    check_logged("{'$gen_cast',{ask_then_fail,");
}

PROCESS_TEST(a_crash_in_terminate_replaces_the_reason) {
    rk_term pid = start_puppet(self, rk_atom("fail_to_terminate"));
    check_status(rk_server_stop(self, pid, rk_atom("normal"), PATIENCE), RK_EXITED);
    check_term(self, rk_reason(self), "worse");
    check_next("{terminated, normal}");
    check_down("worse");
    check_int(released, 1);
}

PROCESS_TEST(a_kill_skips_terminate_but_not_cleanup) {
    static const char *const orders[] = {"trap", "unwind"};
    for (int i = 0; i < 2; i++) {
        rk_kill(self, start_puppet(self, rk_atom(orders[i])));
        check_down("killed");
        check_int(released, i + 1);
    }
}

static void parent_that_leaves(rk_proc *self, rk_term test) {
    rk_term pid = rk_server_start_link(self, &puppet_server, rk_make(self, "{%, trap}", test));
    rk_send(self, test, pid);
    check(rk_expect(self, PATIENCE, "leave"));
    check_ok(rk_server_suspend(self, pid, PATIENCE));
    rk_exit(self, rk_make(self, "{shutdown, gone}"));
}

STRESSED_TEST(only_the_parents_exit_terminates_even_while_suspended) {
    rk_term parent = rk_spawn(self, parent_that_leaves, rk_self(self));
    rk_send_exit(self, rk_receive(self, PATIENCE), rk_atom("stranger"));
    check(rk_match(self, rk_receive(self, PATIENCE), "{info, {'EXIT', _, stranger}}"));
    rk_send(self, parent, rk_atom("leave"));
    check_next("{terminated, {shutdown, gone}}");
}

STRESSED_TEST(requests_in_erlangs_shapes_get_erlangs_replies) {
    rk_term pid = rk_server_start_link(self, &stack_server, RK_NIL), me = rk_self(self);
    rk_send(self, pid, rk_make(self, "{system, {%, a}, suspend}", me));
    rk_send(self, pid, rk_make(self, "{'$gen_cast', 1}"));
    rk_send(self, pid, rk_make(self, "{'$gen_call', {%, b}, depth}", me));
    rk_send(self, pid, rk_make(self, "{system, {%, c}, get_state}", me));
    rk_send(self, pid, rk_make(self, "{system, {%, d}, dance}", me));
    rk_send(self, pid, rk_make(self, "{system, nobody, get_state}"));
    rk_send(self, pid, rk_make(self, "{system, {%, e}, resume}", me));
    check_next("{a, ok}");
    check_next("{c, {ok, []}}");
    check_next("{d, {error, {unknown_system_msg, dance}}}");
    check_next("{e, ok}");
    check_next("{b, 1}");
    rk_send(self, pid, rk_make(self, "{system, {%, f}, {terminate, normal}}", me));
    check_next("{f, ok}");
}

PROCESS_TEST(missing_callbacks_say_so) {
    static const rk_server empty = {0};
    rk_term pid;
    check_ok(rk_server_start(self, &empty, RK_NONE, NULL, &pid));
    rk_send(self, pid, rk_atom("stray"));
    check_status(rk_call(self, pid, rk_atom("hello"), PATIENCE, NULL), RK_EXITED);
    check_term(self, rk_reason(self), "{bad_call, hello}");
    check_logged("stray");
}

static void misuses(rk_proc *self, rk_term how) {
    static const rk_server cramped = {.state_size = 4, .state_terms = 1};
    if (rk_match(self, how, "cramped"))
        rk_server_start_link(self, &cramped, RK_NONE);
    if (rk_match(self, how, "reply"))
        rk_reply(self, how, how);
    check_ok(rk_call(self, rk_match(self, how, "self") ? rk_self(self) : how, how, PATIENCE, NULL));
}

PROCESS_TEST(misuse_ends_the_caller_with_the_cause) {
    check_term_contains(self, exit_reason_of(self, misuses, rk_atom("cramped")), "state_terms");
    check_term_contains(self, exit_reason_of(self, misuses, rk_atom("reply")), "{Pid, Tag}");
    check_term_contains(self, exit_reason_of(self, misuses, rk_atom("self")), "calling_self");
    check_term_contains(self, exit_reason_of(self, misuses, RK_NIL), "rk_call: expected a pid");
}

static void calls_until_it_ends(rk_proc *self, rk_term server) {
    rk_status status;
    rk_term reply;
    for (int i = 0; (status = rk_call(self, server, rk_int(self, i), PATIENCE, &reply)) == RK_OK;)
        check_int(rk_int_value(reply), i++);
    check(status == RK_EXITED || status == RK_NOPROC);
    check_no_mail();
}

PROCESS_TEST_WITH(every_caller_hears_of_a_server_that_dies_under_load, .schedulers = 3) {
    for (int round = 0; round < 100; round++) {
        rk_term pid = start_puppet(self, RK_NIL), ref;
        for (int i = 0; i < 6; i++)
            rk_spawn_monitor(self, calls_until_it_ends, pid, &ref);
        for (uint64_t i = random_below(40); i > 0; i--)
            call(self, pid, RK_NIL);
        rk_kill(self, pid);
        for (int i = 0; i < 6; i++)
            check(rk_expect(self, PATIENCE, "{'DOWN', _, _, _, normal}"));
    }
}

static void reply_to_the_pid(rk_proc *self, rk_term linger) {
    rk_term caller, tag;
    check(rk_expect(self, PATIENCE, "{'$gen_call', {%, %}, _}", &caller, &tag));
    rk_send(self, caller, rk_make(self, "{%, done}", tag));
    if (!rk_is_none(linger))
        rk_receive(self, RK_FOREVER);
}

PROCESS_TEST_WITH(a_reply_sent_to_the_pid_ends_the_call, .schedulers = 1) {
    for (int lingers = 0; lingers < 2; lingers++) {
        rk_term server = rk_spawn(self, reply_to_the_pid, lingers ? RK_NIL : RK_NONE);
        check_term(self, call(self, server, RK_NIL), "done");
        rk_send(self, server, RK_NIL);
        check(rk_is_none(rk_receive(self, RK_MILLIS(20))));
    }
}

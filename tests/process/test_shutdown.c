/* test_shutdown.c: halting, the order in which things stop, starting again, and deadlock. */
#include "memory/pages.h"
#include "support/signals.h"

#include <stdio.h>

static int run(rk_proc_fn *app, const rk_options *options) {
    char name[] = "test", *argv[] = {name, NULL};
    return rk_main_with(1, argv, app, options);
}

static void returns(rk_proc *self, rk_term argv) {
    rk_spawn(self, end_when_told, argv);
}

static void exits(rk_proc *self, rk_term argv) {
    rk_exit(self, rk_make(self, "{bad, %}", argv));
}

static void halts(rk_proc *self, rk_term status) {
    rk_halt(self, (int)rk_int_value(status));
}

static void has_another_halt(rk_proc *self, rk_term argv) {
    rk_spawn(self, halts, rk_int(self, 42));
    end_when_told(self, argv);
}

TEST(the_status_says_how_the_program_ended) {
    check_int(run(returns, NULL), 0);
    check_int(run(has_another_halt, NULL), 42);
    check_string(captured_log(), "");
    check_int(run(exits, NULL), 1);
    check_logged("the program ended with {bad,[]}");
}

/* The order of stopping */

static char trail[64];

static void leave_mark(rk_term mark) {
    size_t used = strlen(trail);
    (void)snprintf(trail + used, sizeof trail - used, "%s ", rk_atom_name(mark));
}

static rk_result trap(rk_proc *self, rk_term arg, void *state) {
    (void)arg, (void)state;
    rk_trap_exits(self, true);
    return RK_NOREPLY;
}

static void sign_off(rk_proc *self, rk_term reason, void *state) {
    check_term(self, reason, "shutdown");
    check(rk_sleep(self, RK_MILLIS(2)));
    leave_mark(*(rk_term *)state);
}

static const rk_server signer = {.init = trap, .terminate = sign_off};
static const rk_supervisor branch = {.children =
                                         RK_CHILDREN({.id = "b", .server = &signer, .arg = "b"},
                                                     {.id = "c", .server = &signer, .arg = "c"})};
static const rk_supervisor trunk = {.children =
                                        RK_CHILDREN({.id = "a", .server = &signer, .arg = "a"},
                                                    {.id = "branch", .supervisor = &branch},
                                                    {.id = "d", .server = &signer, .arg = "d"})};

static void plants_a_tree(rk_proc *self, rk_term linked) {
    check_ok(rk_supervisor_start(self, &trunk, RK_NONE,
                                 &(rk_spawn_options){.link = rk_is_atom(linked)}, NULL));
}

static void halts_under_a_tree(rk_proc *self, rk_term argv) {
    (void)argv;
    plants_a_tree(self, rk_bool(true));
    rk_halt(self, 3);
}

TEST(a_tree_stops_in_reverse_order_and_quietly) {
    const rk_options patient = {.grace = PATIENCE};
    check_int(run(plants_a_tree, &patient), 0);
    check_int(run(halts_under_a_tree, &patient), 3);
    check_string(trail, "d c b a d c b a ");
    check_int(times_logged("error"), 0);
}

static void mark_killed(rk_proc *self, void *unused) {
    (void)self, (void)unused;
    leave_mark(rk_atom("killed"));
}

static void echoes(rk_proc *self, rk_term unused) {
    (void)unused;
    RK_DEFER(self, mark_killed, NULL);
    for (rk_term to; (to = rk_receive(self, RK_FOREVER)).bits;)
        rk_send(self, to, rk_atom("echo"));
}

static void says_goodbye(rk_proc *self, rk_term starter) {
    rk_term helper = rk_spawn(self, echoes, RK_NONE);
    rk_trap_exits(self, true);
    rk_send(self, starter, RK_NIL);
    check(rk_expect(self, RK_FOREVER, "{'EXIT', %, shutdown}", rk_self(self)));
    rk_send(self, helper, rk_self(self));
    leave_mark(rk_receive(self, PATIENCE));
}

static void never_leaves(rk_proc *self, rk_term starter) {
    RK_DEFER(self, mark_killed, NULL);
    rk_trap_exits(self, true);
    rk_send(self, starter, RK_NIL);
    for (;;)
        rk_receive(self, RK_MILLIS(1));
}

static void starts_a_polite_one(rk_proc *self, rk_term argv) {
    (void)argv;
    rk_spawn(self, says_goodbye, rk_self(self));
    check_next("[]");
}

static void starts_a_rude_one(rk_proc *self, rk_term argv) {
    (void)argv;
    rk_spawn(self, never_leaves, rk_self(self));
    check_next("[]");
}

TEST(those_that_trap_are_told_first_while_the_rest_still_serve) {
    check_int(run(starts_a_polite_one, &(rk_options){.grace = PATIENCE}), 0);
    check_string(trail, "echo killed ");
}

TEST(one_that_outstays_the_grace_period_is_killed) {
    check_int(run(starts_a_rude_one, &(rk_options){.grace = RK_MILLIS(30)}), 0);
    check_string(trail, "killed ");
}

static void breeds(rk_proc *self, rk_term argv) {
    rk_spawn(self, breeds, argv);
}

TEST(a_line_of_ever_new_processes_ends) {
    for (int i = 0; i < 20; i++)
        check_int(run(breeds, &(rk_options){.schedulers = 2}), 0);
}

/* Starting again */

static void sleeps(rk_proc *self, rk_term kept) {
    rk_sleep(self, RK_SECONDS(1000));
    RK_KEEP_ALIVE(kept);
}

static const rk_supervisor pool = {.strategy = RK_DYNAMIC,
                                   .children = RK_CHILDREN({.run = sleeps})};

static void leaves_a_mess(rk_proc *self, rk_term argv) {
    (void)argv;
    rk_term name = rk_atom("mess"), ref, sup = rk_supervisor_start_link(self, &pool, RK_NONE), pid;
    check(rk_is_none(rk_whereis(self, name)) && rk_is_nil(rk_group_members(self, name)));
    rk_spawn_with(self, sleeps, RK_NONE,
                  &(rk_spawn_options){.name = name, .monitor = &ref, .mailbox.lanes = RK_LANES_ON});
    for (int i = 0; i < 50; i++) {
        check_ok(rk_supervisor_start_child(self, sup, new_token(self, 0), &pid));
        check(rk_group_join(self, name, pid) && rk_group_join(self, new_token(self, 0), pid));
        rk_send(self, name, new_token(self, 0));
        rk_send_after(self, RK_SECONDS(1000), pid, new_token(self, 0));
        rk_send_every(self, RK_MILLIS(1), pid, new_token(self, 0));
        rk_freeze(self, new_token(self, 0));
        rk_monitor(self, name);
        rk_alias(self);
    }
    check_int(rk_group_publish(self, name, new_token(self, 0)), 50);
}

TEST(a_stopped_runtime_leaves_nothing_and_another_can_start) {
    size_t before = rk__pages_in_use();
    for (int round = 0; round < 4; round++) {
        check_int(run(leaves_a_mess, &(rk_options){.stress = round % 2}), 0);
        check_int(tokens_alive(), 0);
        check_int(rk__pages_in_use(), before);
    }
}

/* Deadlock */

static rk_result calls_back(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)request, (void)from, (void)state;
    rk_expect(self, RK_FOREVER, "{never, comes}");
    return RK_NOREPLY;
}

static const rk_server stuck_server = {.handle_call = calls_back};

static void deadlocks(rk_proc *self, rk_term argv) {
    rk_term pid;
    for (int i = 0; i < 40; i++) /* which must not crowd the others off the list */
        rk_spawn(self, end_when_told, RK_NONE);
    check_ok(rk_server_start(self, &stuck_server, argv,
                             &(rk_spawn_options){.name = rk_atom("oracle")}, &pid));
    check(rk_cancel_timer(self, rk_send_after(self, RK_SECONDS(1000), pid, RK_NIL)));
    check_ok(rk_server_get_state(self, pid, RK_SECONDS(1000), &argv));
    check_ok(rk_call(self, pid, RK_NIL, RK_FOREVER, NULL));
}

TEST(a_deadlock_ends_the_program_and_says_who_waits_for_what) {
    check_int(run(deadlocks, &(rk_options){.log_level = RK_LOG_OFF}), 1);
    check_logged("deadlock");
    check_logged("(deadlocks) waits for a reply from <");
    check_logged("(oracle) waits for {never, comes} at ");
    check_logged("test_shutdown.c:");
    check_logged("and 17 more");
}

static void waits_for_a_timer(rk_proc *self, rk_term argv) {
    rk_send_after(self, RK_MILLIS(300), rk_self(self), argv);
    rk_receive(self, RK_FOREVER);
}

TEST(waiting_for_a_timer_is_no_deadlock) {
    check_int(run(waits_for_a_timer, NULL), 0);
}

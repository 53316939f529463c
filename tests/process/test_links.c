/* test_links.c: links and exit signals at scale and under races. What each signal means is compared
 * with Erlang in behaviour/scenarios.terms. */
#include "support/signals.h"

#define MULTITUDE multitude(1000000)

static void await_solitude(rk_proc *self) {
    for (rk_time deadline = rk_deadline(PATIENCE); runtime_stats(self).processes > 1;) {
        check(rk_remaining(deadline) > 0);
        rk_sleep(self, RK_MILLIS(20));
    }
}

static void chain_link(rk_proc *self, rk_term left) {
    if (rk_int_value(left) > 1)
        rk_spawn_link(self, chain_link, rk_int(self, rk_int_value(left) - 1));
    else
        rk_send(self, rk_atom("test"), rk_self(self));
    rk_hibernate(self, end_when_told, RK_NONE);
}

STRESSED_TEST(a_chain_of_a_million_links_unwinds) {
    check_ok(rk_register(self, rk_atom("test"), rk_self(self)));
    rk_trap_exits(self, true);
    rk_term first = rk_spawn_link(self, chain_link, rk_int(self, MULTITUDE));
    rk_send(self, rk_receive(self, RK_FOREVER), rk_make(self, "{far, [away]}"));
    check(rk_match(self, rk_receive(self, RK_FOREVER), "{'EXIT', %, {far, [away]}}", first));
    await_solitude(self);
}

static void spoke(rk_proc *self, rk_term unused) {
    rk_hibernate(self, end_when_told, unused);
}

static void hub(rk_proc *self, rk_term test) {
    for (int i = 1; i < MULTITUDE; i++)
        rk_spawn_link(self, spoke, RK_NONE);
    rk_send(self, test, rk_spawn_link(self, spoke, RK_NONE));
    rk_receive(self, RK_FOREVER);
}

STRESSED_TEST(a_fan_of_a_million_links_unwinds) {
    rk_term ref;
    rk_spawn_monitor(self, hub, rk_self(self), &ref);
    rk_term one = rk_receive(self, RK_FOREVER);
    check_int(runtime_stats(self).processes, MULTITUDE + 2);
    rk_send(self, one, rk_atom("oops"));
    check(rk_match(self, rk_receive(self, RK_FOREVER), "{'DOWN', %, _, _, oops}", ref));
    await_solitude(self);
}

PROCESS_TEST_WITH(linking_to_a_process_that_is_ending_gives_exactly_one_exit, .schedulers = 2) {
    rk_trap_exits(self, true);
    for (int i = 0; i < multitude(20000); i++) {
        rk_term pid = rk_spawn(self, rk_exit, rk_atom("gone"));
        if (random_below(2))
            rk_yield(self);
        rk_link(self, pid);
        rk_term exit = rk_receive(self, PATIENCE);
        check(rk_match(self, exit, "{'EXIT', %, gone}", pid) ||
              rk_match(self, exit, "{'EXIT', %, noproc}", pid));
    }
    check_no_mail();
}

PROCESS_TEST_WITH(no_exit_comes_after_an_unlink, .schedulers = 2) {
    rk_trap_exits(self, true);
    for (int i = 0; i < multitude(20000); i++) {
        rk_term ref, pid = rk_spawn_with(self, rk_exit, rk_atom("gone"),
                                         &(rk_spawn_options){.link = true, .monitor = &ref});
        if (random_below(2))
            rk_yield(self);
        rk_unlink(self, pid);
        rk_expect(self, RK_NO_WAIT, "{'EXIT', %, gone}", pid);
        check_down("gone"); /* links fire before monitors */
    }
}

static void links_to(rk_proc *self, rk_term pid) {
    rk_link(self, pid);
}

PROCESS_TEST(linking_to_the_dead_without_trapping_is_fatal) {
    rk_term pid = rk_spawn(self, end_when_told, RK_NONE);
    kill_and_wait(self, pid);
    check_term(self, exit_reason_of(self, links_to, pid), "noproc");
    check_term_contains(self, exit_reason_of(self, links_to, RK_NIL), "rk_link: expected a pid");
}

static void toggles_link(rk_proc *self, rk_term test) {
    rk_term other = rk_receive(self, RK_FOREVER);
    rk_trap_exits(self, true);
    for (uint64_t i = random_below(2000); i > 0; i--)
        (i % 2 ? rk_unlink : rk_link)(self, other);
    rk_send(self, test, rk_atom("done"));
    check(rk_expect(self, PATIENCE, "link"));
    rk_link(self, other);
    rk_send(self, test, rk_atom("done"));
    check(rk_expect(self, PATIENCE, "{'EXIT', %, killed}", other));
}

PROCESS_TEST_WITH(a_link_that_both_ends_fight_over_stays_symmetric, .schedulers = 2) {
    for (int round = 0; round < 100; round++) {
        rk_term ref, a = rk_spawn_monitor(self, toggles_link, rk_self(self), &ref);
        rk_term b = rk_spawn(self, toggles_link, rk_self(self));
        rk_send(self, a, b);
        rk_send(self, b, a);
        check_next("done");
        check_next("done");
        rk_send(self, a, rk_atom("link"));
        check_next("done");
        rk_kill(self, b);
        check_down("normal");
    }
}

static void dies_holding(rk_proc *self, rk_term unused) {
    (void)unused;
    new_token(self, 0);
    rk_send(self, rk_self(self), new_token(self, 0));
    rk_exit(self, rk_make(self, "{a, reason}"));
}

STRESSED_TEST(what_a_process_held_is_released_before_its_links_fire) {
    rk_trap_exits(self, true);
    rk_spawn_link(self, dies_holding, RK_NONE);
    check(rk_match(self, rk_receive(self, PATIENCE), "{'EXIT', _, {a, reason}}"));
    check_int(tokens_alive(), 0);
}

/* test_monitors.c: monitors and aliases: their order with messages, and their races. */
#include "support/signals.h"

enum {
    SENDERS = 16
};

static void counts_down(rk_proc *self, rk_term arg) {
    rk_term test, me = rk_self(self);
    int count;
    rk_assert_match(self, arg, "{%, %}", &test, &count);
    for (int left = count; left > 0; left--) {
        if (left % 5 == 0)
            rk_send_exit(self, test, rk_int(self, left));
        else
            rk_send(self, test, rk_make(self, "{message, %, %}", me, left));
    }
    rk_exit(self, rk_int(self, 0));
}

/* Messages, exit signals, the link's exit and the 'DOWN' come from each sender in that order. */
static void signals_keep_their_order(rk_proc *self) {
    rk_trap_exits(self, true);
    for (int round = 0; round < (under_stress() ? 3 : 40); round++) {
        rk_term due = rk_map_new(self), ref, pid;
        for (int i = 0; i < SENDERS; i++) {
            rk_term count = rk_uint(self, random_below(under_stress() ? 50 : 400));
            pid = rk_spawn_with(self, counts_down, rk_tuple2(self, rk_self(self), count),
                                &(rk_spawn_options){.link = true, .monitor = &ref});
            due = rk_map_put(self, due, pid, count);
        }
        for (int ended = 0; ended < SENDERS;) {
            rk_term message = rk_receive(self, PATIENCE);
            int number = -1;
            if (rk_match(self, message, "{'DOWN', _, process, %, 0}", &pid))
                ended++;
            else
                rk_assert_match(self, message, "{_, %, %}", &pid, &number);
            check_int(number, rk_int_value(rk_map_get(due, pid)));
            due = rk_map_put(self, due, pid, rk_int(self, number - 1));
        }
    }
}

STRESSED_TEST_WITH(signals_keep_their_order_without_lanes, .schedulers = 3, .lanes = RK_LANES_OFF) {
    signals_keep_their_order(self);
}

STRESSED_TEST_WITH(signals_keep_their_order_in_lanes, .schedulers = 3, .lanes = RK_LANES_ON) {
    signals_keep_their_order(self);
}

STRESSED_TEST_WITH(signals_keep_their_order_as_lanes_come_and_go, .schedulers = 3,
                   .queue_mode = RK_QUEUE_OFF_HEAP) {
    signals_keep_their_order(self);
}

PROCESS_TEST_WITH(demonitor_says_truly_whether_the_down_has_come, .schedulers = 2) {
    for (int i = 0; i < multitude(20000); i++) {
        rk_term ref, pid = rk_spawn_monitor(self, rk_exit, rk_atom("gone"), &ref);
        if (random_below(2))
            rk_yield(self);
        if (i % 2)
            rk_demonitor_flush(self, ref);
        else if (!rk_demonitor(self, ref))
            check(rk_expect(self, RK_NO_WAIT, "{'DOWN', %, process, %, gone}", ref, pid));
        check_no_mail();
    }
}

PROCESS_TEST(a_hundred_thousand_monitors_of_one_process_fire) {
    rk_term pid = rk_spawn(self, end_when_told, RK_NONE);
    for (int i = 0; i < 100000; i++)
        rk_monitor(self, pid);
    rk_send(self, pid, rk_make(self, "{bye}"));
    for (int i = 0; i < 100000; i++)
        check(rk_match(self, rk_receive(self, PATIENCE), "{'DOWN', _, process, %, {bye}}", pid));
    check_no_mail();
}

static void watches(rk_proc *self, rk_term target) {
    for (int i = 0; i < 1000; i++)
        rk_monitor(self, target);
}

PROCESS_TEST(the_monitors_of_a_watcher_that_has_ended_take_no_memory) {
    check_ok(rk_register(self, rk_atom("test"), rk_self(self)));
    size_t before = runtime_stats(self).memory;
    for (int i = 0; i < 300; i++)
        check_term(self, exit_reason_of(self, watches, i % 2 ? rk_self(self) : rk_atom("test")),
                   "normal");
    check_range(runtime_stats(self).memory, 0, before + (2 << 20));
}

static void has_a_full_mailbox(rk_proc *self, rk_term unused) {
    (void)unused;
    rk_trap_exits(self, true);
    rk_term ref, pid = rk_spawn_with(self, end_when_told, RK_NONE,
                                     &(rk_spawn_options){.link = true, .monitor = &ref});
    rk_send(self, rk_self(self), rk_atom("filler"));
    rk_send(self, rk_alias(self), rk_atom("aliased"));
    rk_send(self, pid, rk_atom("bye"));
    check(rk_expect(self, PATIENCE, "{'DOWN', %, _, _, bye}", ref));
    check(rk_expect(self, RK_NO_WAIT, "{'EXIT', _, bye}"));
    check(rk_expect(self, RK_NO_WAIT, "aliased"));
}

STRESSED_TEST(signals_and_aliases_pass_a_mailboxs_bound) {
    rk_term ref;
    rk_spawn_with(self, has_a_full_mailbox, RK_NONE,
                  &(rk_spawn_options){.monitor = &ref,
                                      .mailbox = {.max_count = 1, .overflow = RK_OVERFLOW_KILL}});
    check_down("normal");
}

static void floods(rk_proc *self, rk_term alias) {
    while (rk_try_send(self, alias, rk_atom("drip"), RK_NO_WAIT) == RK_OK) {
    }
}

PROCESS_TEST_WITH(nothing_reaches_an_alias_once_it_is_given_up, .schedulers = 2) {
    for (int i = 0; i < 50; i++) {
        rk_term ref, alias = rk_alias(self);
        rk_spawn_monitor(self, floods, alias, &ref);
        check_next("drip");
        check(rk_unalias(self, alias));
        while (rk_expect(self, RK_NO_WAIT, "drip")) {
        }
        check_down("normal");
    }
}

/* Fills `refs` with monitors that have fired, with another message before each 'DOWN'. */
static void fire_monitors(rk_proc *self, rk_term *refs, int count) {
    rk_term gone = rk_spawn(self, end_when_told, RK_NONE);
    kill_and_wait(self, gone);
    for (int i = 0; i < count; i++) {
        rk_send(self, rk_self(self), rk_int(self, i));
        refs[i] = rk_monitor(self, gone);
    }
}

STRESSED_TEST(flushing_fired_monitors_in_any_order_takes_linear_work) {
    static rk_term refs[20000];
    int count = under_stress() ? 300 : 20000, next = 0;
    fire_monitors(self, refs, count);
    uint64_t before = stats_of(self, rk_self(self)).reductions;
    for (int left = count; left > 0; left--) {
        size_t chosen = random_below((uint64_t)left);
        check(!rk_demonitor_flush(self, refs[chosen]));
        check(!rk_demonitor_flush(self, refs[chosen])); /* now there is none to find */
        refs[chosen] = refs[left - 1];
        if (left % 50 == 0) /* other receives move the messages that the index points to */
            check(rk_expect(self, RK_NO_WAIT, "%", rk_int(self, next++)));
    }
    check_range(stats_of(self, rk_self(self)).reductions - before, 0, 200 * count);
    for (; next < count; next++)
        check_int(rk_int_value(rk_receive(self, RK_NO_WAIT)), next);
    check_no_mail();
}

PROCESS_TEST(each_flush_takes_the_oldest_down_of_its_reference) {
    rk_term refs[20];
    fire_monitors(self, refs, 20);
    for (int copy = 0; copy < 2; copy++)
        rk_send(self, rk_self(self), rk_make(self, "{'DOWN', %, process, none, %}", refs[5], copy));
    check(!rk_demonitor_flush(self, refs[6]));
    check(!rk_demonitor_flush(self, refs[5]));
    check(!rk_demonitor_flush(self, refs[5]));
    check(rk_expect(self, RK_NO_WAIT, "{'DOWN', %, process, none, 1}", refs[5]));
    check(!rk_expect(self, RK_NO_WAIT, "{'DOWN', %, _, _, _}", refs[5]));
    check_int(stats_of(self, rk_self(self)).queue_length, 38);
}

/* Messages arrive, once each and in each sender's order, whatever the queues do meanwhile. */
#include "support/harness.h"
#include "support/probes.h"

#include "process/mailbox/inbox.h"
#include "process/mailbox/lanes.h"

enum {
    SENDERS = 80 /* more than there are lanes */
};

static void sender(rk_proc *self, rk_term arg) {
    rk_term to;
    long id, count;
    rk_assert_match(self, arg, "{%, %, %}", &to, &id, &count);
    uint64_t dice = test_seed() + (uint64_t)id;
    for (long seq = 1; seq <= count; seq++) {
        rk_send(self, to, rk_int(self, seq * SENDERS + id));
        if (random_next(&dice) % 4 == 0)
            rk_yield(self);
    }
}

static void gather(rk_proc *self, rk_term each) {
    long seen[SENDERS] = {0}, count = rk_int_value(each), downs = 0, value;
    rk_term refs[SENDERS];
    for (long id = 0; id < SENDERS; id++)
        rk_spawn_monitor(self, sender, rk_make(self, "{%, %, %}", rk_self(self), id, count),
                         &refs[id]);
    while (downs < SENDERS) {
        rk_term message = rk_receive(self, RK_FOREVER), ref;
        if (rk_match(self, message, "%", &value)) {
            check_int(value / SENDERS, ++seen[value % SENDERS]);
            continue;
        }
        rk_assert_match(self, message, "{'DOWN', %, process, _, normal}", &ref);
        for (long id = 0; id < SENDERS; id++)
            check(!rk_equal(ref, refs[id]) || seen[id] == count);
        downs++;
    }
    check(rk_is_none(rk_receive(self, RK_NO_WAIT)));
    rk_exit(self, rk_bool(stats_of(self, rk_self(self)).has_lanes));
}

/* Returns whether the receiver had lanes at the end. */
static bool fan_in(rk_proc *self, rk_mailbox_options mailbox, long each) {
    rk_term ref;
    bool had_lanes = false;
    rk_spawn_with(self, gather, rk_int(self, each),
                  &(rk_spawn_options){.mailbox = mailbox, .monitor = &ref});
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, %}", ref, &had_lanes));
    return had_lanes;
}

STRESSED_TEST_WITH(order_holds_in_every_mode, .schedulers = 8) {
    for (rk_queue_mode mode = RK_QUEUE_ON_HEAP; mode <= RK_QUEUE_OFF_HEAP; mode++) {
        fan_in(self, (rk_mailbox_options){.mode = mode}, 300);
        check(!fan_in(self, (rk_mailbox_options){.mode = mode, .lanes = RK_LANES_OFF}, 300));
        check(fan_in(self, (rk_mailbox_options){.mode = mode, .lanes = RK_LANES_ON}, 300));
    }
}

PROCESS_TEST_WITH(order_holds_while_lanes_come_and_go_constantly, .schedulers = 16) {
    rk__lanes_policy =
        (rk__lane_policy){.on_contended = 1, .on_free = 1, .window = 1, .calm = UINT32_MAX};
    while (runtime_stats(self).lane_switches < (uint64_t)scaled(10000)) {
        fan_in(self, (rk_mailbox_options){.mode = RK_QUEUE_ON_HEAP}, 500);
        fan_in(self, (rk_mailbox_options){.mode = RK_QUEUE_OFF_HEAP}, 500);
    }
}

static void ask_often(rk_proc *self, rk_term server) {
    for (long i = 0; i < 2000; i++) {
        rk_send(self, server, rk_make(self, "{%, {%}}", rk_self(self), i));
        check_int(rk_int_value(rk_element(rk_receive(self, RK_FOREVER), 0)), i);
    }
}

/* Each client waits for its answer, so one lost wake-up would stop them all. */
PROCESS_TEST_WITH(no_wake_up_is_lost_while_lanes_come_and_go, .schedulers = 8) {
    rk__lanes_policy = (rk__lane_policy){1, 1, .threshold = 3, .window = 2, .calm = UINT32_MAX};
    rk_term ref, server = rk_spawn(self, echo_server, RK_NONE);
    while (runtime_stats(self).lane_switches < (uint64_t)scaled(2000)) {
        for (int i = 0; i < 12; i++)
            rk_spawn_monitor(self, ask_often, server, &ref);
        for (int i = 0; i < 12; i++)
            check(rk_expect(self, RK_FOREVER, "{'DOWN', _, process, _, normal}"));
    }
}

static void flood(rk_proc *self, rk_term to) {
    for (;;)
        rk_send(self, to, RK_NIL);
}

static void drain(rk_proc *self, rk_term arg) {
    (void)arg;
    for (;;)
        rk_receive(self, RK_FOREVER);
}

PROCESS_TEST_WITH(lanes_appear_under_contention_and_go_when_it_ends, .schedulers = 4,
                  .mailbox_warning = SIZE_MAX) {
    /* How often senders collide depends on the machine, so here a single collision is enough. */
    rk__lanes_policy.threshold = 0;
    rk_term senders[4], receiver = rk_spawn(self, drain, RK_NONE);
    for (int i = 0; i < 4; i++)
        senders[i] = rk_spawn(self, flood, receiver);
    wait_until(self, stats_of(self, receiver).has_lanes);
    check_range(runtime_stats(self).contended_sends, 1, INT64_MAX);
    for (int i = 0; i < 4; i++)
        rk_kill(self, senders[i]);
    wait_until(self, !stats_of(self, receiver).has_lanes);
}

PROCESS_TEST_WITH(an_option_gives_every_process_lanes, .lanes = RK_LANES_ON) {
    check(stats_of(self, rk_spawn(self, wait_for_ever, RK_NONE)).has_lanes);
}

static void drop_everything(rk_proc *self, rk_term count) {
    for (long i = rk_int_value(count); i > 0; i--)
        rk_receive(self, RK_FOREVER);
}

static void send_tokens(rk_proc *self, rk_term pids) {
    RK_FOR_EACH(pid, pids)
        for (int i = 0; i < 10; i++)
            rk_send(self, pid, i % 2 ? new_token(self, 0) : count_to(self, i));
}

STRESSED_TEST_WITH(messages_to_a_process_that_is_ending_are_freed, .schedulers = 8) {
    rk_term pids = RK_NIL, ref;
    for (int i = 0; i < 100; i++)
        pids = rk_cons(self, rk_spawn(self, drop_everything, rk_int(self, i % 20)), pids);
    for (int i = 0; i < 6; i++)
        rk_spawn_monitor(self, send_tokens, pids, &ref);
    for (int i = 0; i < 6; i++)
        check(rk_expect(self, RK_FOREVER, "{'DOWN', _, process, _, normal}"));
    wait_until(self, tokens_alive() == 0);
    check_status(rk_try_send(self, rk_head(pids), RK_NIL, RK_NO_WAIT), RK_NOPROC);
}

static void check_quiet_heap(rk_proc *self, rk_term arg) {
    (void)arg;
    rk_expect(self, RK_FOREVER, "go");
    uint64_t before = stats_of(self, rk_self(self)).reductions;
    rk_collect(self);
    rk_process_stats stats = stats_of(self, rk_self(self));
    check_int(stats.queue_length, 100000);
    check_range(stats.heap_size, 0, 4096);
    check_range(stats.reductions - before, 0, 100);
}

PROCESS_TEST(a_backlog_of_binaries_costs_the_collector_nothing) {
    static const char bytes[100];
    for (rk_queue_mode mode = RK_QUEUE_ON_HEAP; mode <= RK_QUEUE_OFF_HEAP; mode++) {
        rk_term ref,
            pid = rk_spawn_with(self, check_quiet_heap, RK_NONE,
                                &(rk_spawn_options){.mailbox.mode = mode, .monitor = &ref});
        for (int i = 0; i < 100000; i++)
            rk_send(self, pid, rk_binary(self, bytes, sizeof bytes));
        rk_send(self, pid, rk_make(self, "go"));
        check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, normal}", ref));
    }
}

PROCESS_TEST_WITH(a_growing_mailbox_is_reported_each_time_it_doubles, .mailbox_warning = 8192) {
    rk_term deaf =
        rk_spawn_with(self, wait_for_ever, RK_NONE, &(rk_spawn_options){.label = "deaf"});
    rk_term laned =
        rk_spawn_with(self, wait_for_ever, RK_NONE,
                      &(rk_spawn_options){.label = "laned", .mailbox.lanes = RK_LANES_ON});
    for (int i = 0; i < 20000; i++) {
        rk_send(self, deaf, RK_NIL);
        rk_send(self, laned, RK_NIL);
    }
    check_logged("(deaf): its mailbox keeps growing, and has 8192 messages");
    check_logged("(deaf): its mailbox keeps growing, and has 16384 messages");
    check_logged("(laned): its mailbox keeps growing, and has 8192 messages");
    check_int(stats_of(self, laned).queue_length, 20000);
}

static void send_to(rk_proc *self, rk_term to) {
    rk_send(self, to, RK_NIL);
}

static void send_nothing(rk_proc *self, rk_term to) {
    rk_send(self, to, RK_NONE);
}

PROCESS_TEST(a_bad_send_ends_the_sender_and_says_why) {
    check_term_contains(self, exit_reason_of(self, send_to, rk_int(self, 5)),
                        "rk_send: expected a pid");
    check_term_contains(self, exit_reason_of(self, send_to, rk_atom("nobody")), "got nobody");
    check_term_contains(self, exit_reason_of(self, send_to, RK_NONE), "badarg");
    check_term_contains(self, exit_reason_of(self, send_nothing, rk_self(self)), "expected a term");
    check_logged("(send_to): crashed");
    check_status(rk_try_send(self, rk_atom("nobody"), RK_NIL, RK_NO_WAIT), RK_NOPROC);
}

static void say_what_woke_it(rk_proc *self, rk_term parent) {
    rk_term message = rk_receive(self, RK_NO_WAIT);
    rk_send(self, parent, rk_is_none(message) ? rk_atom("nothing") : message);
}

static void hibernate_at_once(rk_proc *self, rk_term parent) {
    rk_hibernate(self, say_what_woke_it, parent);
}

/* A sender may flag its lane after the receiver has already drained it. */
PROCESS_TEST(a_late_flag_does_not_end_hibernation) {
    rk_term pid = rk_spawn(self, hibernate_at_once, rk_self(self));
    wait_until(self, stats_of(self, pid).state == RK_PROCESS_HIBERNATING);
    uint64_t state;
    rk_proc *proc = rk__lock_pid(pid, &state);
    check(proc);
    rk__inbox_unlock(proc, state | RK_HAS_MAIL);
    wait_until(self, !(rk__peek(proc) & RK_HAS_MAIL) || !rk_is_alive(self, pid));
    rk_send(self, pid, rk_atom("mail"));
    check_term(self, rk_receive(self, RK_FOREVER), "mail");
}

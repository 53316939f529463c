/* Bounded mailboxes. */
#include "support/harness.h"
#include "support/probes.h"

#include <stdatomic.h>

static rk_term spawn_bounded(rk_proc *self, rk_proc_fn *fn, rk_term arg, rk_mailbox_options bound) {
    rk_term ref;
    return rk_spawn_with(self, fn, arg, &(rk_spawn_options){.mailbox = bound, .monitor = &ref});
}

static rk_term reason_of(rk_proc *self, rk_term pid) {
    rk_term reason = RK_NONE;
    check(rk_expect(self, RK_FOREVER, "{'DOWN', _, process, %, %}", pid, &reason));
    return reason;
}

static void send_some(rk_proc *self, rk_term arg) {
    rk_term to;
    long id, count;
    rk_assert_match(self, arg, "{%, %, %}", &to, &id, &count);
    for (long seq = 1; seq <= count; seq++)
        rk_send(self, to, rk_make(self, "{%, %}", id, seq));
}

static void slow_reader(rk_proc *self, rk_term total) {
    long seen[20] = {0}, id, seq;
    for (long left = rk_int_value(total); left > 0; left--) {
        check_range(stats_of(self, rk_self(self)).queue_length, 0, 5);
        rk_assert_match(self, rk_receive(self, RK_FOREVER), "{%, %}", &id, &seq);
        check_int(seq, ++seen[id]);
    }
}

STRESSED_TEST_WITH(senders_wait_and_nothing_is_lost, .schedulers = 6) {
    rk_term reader = spawn_bounded(self, slow_reader, rk_int(self, 20 * 300),
                                   (rk_mailbox_options){.max_count = 5});
    for (int id = 0; id < 20; id++)
        rk_spawn_link(self, send_some, rk_make(self, "{%, %, 300}", reader, id));
    check_term(self, reason_of(self, reader), "normal");
}

static atomic_bool opened;

/* Reads nothing until the test says so, and then passes everything on. */
static void gate(rk_proc *self, rk_term to) {
    wait_until(self, opened);
    for (;;)
        rk_send(self, to, rk_receive(self, RK_FOREVER));
}

static rk_term waiting_sender(rk_proc *self, rk_term to, int id) {
    rk_term ref, pid = rk_spawn_monitor(self, send_some, rk_make(self, "{%, %, 1}", to, id), &ref);
    wait_until_blocked(self, pid);
    return pid;
}

STRESSED_TEST(waiting_senders_are_served_in_turn_and_those_that_leave_send_nothing) {
    rk_term to = spawn_bounded(self, gate, rk_self(self), (rk_mailbox_options){.max_count = 1});
    rk_send(self, to, rk_make(self, "{0, 1}"));
    waiting_sender(self, to, 1);
    rk_term killed = waiting_sender(self, to, 2);
    waiting_sender(self, to, 3);
    rk_kill(self, killed);
    check_term(self, reason_of(self, killed), "killed");
    check_status(rk_try_send(self, to, RK_NIL, RK_NO_WAIT), RK_TIMEOUT);
    check_status(rk_try_send(self, to, new_token(self, 0), RK_MILLIS(2)), RK_TIMEOUT);
    opened = true;
    check_ok(rk_try_send(self, to, rk_make(self, "{4, 1}"), RK_FOREVER));
    RK_FOR_EACH(expected, rk_make(self, "[0, 1, 3, 4]")) {
        rk_term id;
        check(rk_expect(self, RK_FOREVER, "{%, 1}", &id));
        check_equal(self, id, expected);
    }
}

PROCESS_TEST(senders_stop_waiting_when_the_receiver_ends) {
    rk_term to = spawn_bounded(self, wait_for_ever, RK_NIL, (rk_mailbox_options){.max_count = 1});
    rk_send(self, to, RK_NIL);
    rk_term first = waiting_sender(self, to, 1), second = waiting_sender(self, to, 2);
    rk_kill(self, to);
    check_term(self, reason_of(self, first), "normal");
    check_term(self, reason_of(self, second), "normal");
}

PROCESS_TEST(a_refusal_is_a_status_or_ends_the_sender) {
    rk_term to =
        spawn_bounded(self, wait_for_ever, RK_NIL,
                      (rk_mailbox_options){.max_count = 2, .overflow = RK_OVERFLOW_REFUSE});
    check_ok(rk_try_send(self, to, RK_NIL, RK_FOREVER));
    check_ok(rk_try_send(self, to, RK_NIL, RK_FOREVER));
    check_status(rk_try_send(self, to, RK_NIL, RK_FOREVER), RK_FULL);
    check_term(self, rk_reason(self), "full");
    check_equal(self, exit_reason_of(self, send_some, rk_make(self, "{%, 0, 1}", to)),
                rk_make(self, "{mailbox_full, %}", to));
    check_int(stats_of(self, to).queue_length, 2);
}

PROCESS_TEST(an_overflow_can_end_the_receiver) {
    rk_term to = spawn_bounded(self, wait_for_ever, RK_NIL,
                               (rk_mailbox_options){.max_count = 2, .overflow = RK_OVERFLOW_KILL});
    for (int i = 0; i < 2; i++)
        rk_send(self, to, RK_NIL);
    check(rk_is_alive(self, to));
    rk_send(self, to, RK_NIL);
    check_term(self, reason_of(self, to), "mailbox_full");
}

PROCESS_TEST(a_bound_in_bytes_counts_binaries_and_admits_one_of_any_size) {
    static const char bytes[30000];
    rk_mailbox_options bound = {.max_bytes = 10000, .overflow = RK_OVERFLOW_REFUSE};
    rk_term to = spawn_bounded(self, gate, rk_self(self), bound);
    for (int i = 0; i < 3; i++)
        check_ok(rk_try_send(self, to, rk_binary(self, bytes, 3000), RK_NO_WAIT));
    check_status(rk_try_send(self, to, rk_binary(self, bytes, 3000), RK_NO_WAIT), RK_FULL);
    check_status(rk_try_send(self, to, count_to(self, 100), RK_NO_WAIT), RK_FULL);
    check_ok(rk_try_send(self, to, RK_NIL, RK_NO_WAIT));
    opened = true;
    check(rk_expect(self, RK_FOREVER, "[]"));
    check_ok(rk_try_send(self, to, rk_binary(self, bytes, sizeof bytes), RK_NO_WAIT));
}

static void answer(rk_proc *self, rk_term alias) {
    rk_send(self, alias, rk_make(self, "reply"));
    rk_exit(self, rk_make(self, "bye"));
}

static void overfill(rk_proc *self, rk_term arg) {
    rk_term ref;
    rk_trap_exits(self, true);
    rk_send(self, rk_self(self), arg);
    rk_send(self, rk_self(self), arg);
    rk_send_after(self, RK_NO_WAIT, rk_self(self), rk_make(self, "timer"));
    rk_spawn_with(self, answer, rk_alias(self), &(rk_spawn_options){.link = true, .monitor = &ref});
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, bye}", ref));
    check(rk_expect(self, RK_NO_WAIT, "{'EXIT', _, bye}") && rk_expect(self, RK_NO_WAIT, "reply"));
    check(rk_expect(self, RK_FOREVER, "timer"));
}

PROCESS_TEST(exits_downs_replies_and_timers_pass_the_bound) {
    for (rk_overflow policy = RK_OVERFLOW_WAIT; policy <= RK_OVERFLOW_KILL; policy++)
        check_term(self,
                   reason_of(self, spawn_bounded(
                                       self, overfill, RK_NIL,
                                       (rk_mailbox_options){.max_count = 1, .overflow = policy})),
                   "normal");
}

static void send_without_yielding(rk_proc *self, rk_term to) {
    rk_no_yield_begin(self);
    rk_send(self, to, RK_NIL);
    rk_send(self, to, new_token(self, 0));
}

PROCESS_TEST(waiting_for_room_in_a_no_yield_region_is_an_error) {
    rk_term to = spawn_bounded(self, wait_for_ever, RK_NIL, (rk_mailbox_options){.max_count = 1});
    check_term_contains(self, exit_reason_of(self, send_without_yielding, to), "would_block");
    check_int(tokens_alive(), 0);
}

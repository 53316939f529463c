/* Bounded mailboxes, with senders on other PEs. */
#include "pe/scenario.h"
#include "support/probes.h"

enum {
    BOUND = 10
};

static rk_term spawn_bounded(rk_proc *self, rk_pe pe, rk_proc_fn *fn, rk_term arg,
                             rk_mailbox_options mailbox) {
    rk_term pid;
    check_ok(rk_try_spawn_on(self, pe, fn, arg, &(rk_spawn_options){.mailbox = mailbox}, &pid));
    return pid;
}

/* Reads nothing until its placeholder has a value. Then it sends back all that it gets. */
static void gated_echo(rk_proc *self, rk_term arg) {
    value_of(self, rk_element(arg, 0));
    for (;;)
        rk_send(self, rk_element(arg, 1), rk_receive(self, RK_FOREVER));
}
RK_REGISTER(gated_echo);

static rk_term start_gated(rk_proc *self, rk_pe pe, rk_mailbox_options mailbox, rk_term *gate) {
    rk_term arg = rk_tuple2(self, rk_placeholder(self, gate), rk_self(self));
    return spawn_bounded(self, pe, gated_echo, arg, mailbox);
}

/* Sends 0, 1... until the mailbox is full, and returns how many it took. */
static long fill(rk_proc *self, rk_term pid, long room, rk_status refusal) {
    for (long n = 0; n < room; n++)
        check_ok(rk_try_send(self, pid, rk_int(self, n), PATIENCE));
    rk_time timeout = refusal == RK_FULL ? PATIENCE : RK_MILLIS(5);
    check_status(rk_try_send(self, pid, RK_NIL, timeout), refusal);
    return room;
}

static void check_echoes(rk_proc *self, long count) {
    for (long n = 0; n < count; n++)
        check_int(rk_int_value(next_message(self)), n);
}

static void a_full_mailbox_holds_back_its_senders_and_nothing_else(rk_proc *self) {
    rk_term gate, pid = start_gated(self, far(1), (rk_mailbox_options){.max_count = BOUND}, &gate);
    fill(self, pid, BOUND, RK_TIMEOUT);
    check_status(rk_try_send(self, pid, RK_NIL, RK_NO_WAIT), RK_TIMEOUT);
    rk_term other = rk_spawn_on(self, far(1), echo, RK_NONE);
    check_term(self, echoed(self, other, rk_atom("through")), "through");

    rk_fill(self, gate, RK_NIL);
    for (long n = BOUND; n < 20 * BOUND; n++)
        rk_send(self, pid, rk_int(self, n));
    check_echoes(self, 20 * BOUND);
    rk_kill(self, pid);
    rk_kill(self, other);
}

static void send_once(rk_proc *self, rk_term pid) {
    rk_send(self, pid, RK_NIL);
}

static void a_full_mailbox_refuses_until_it_has_room(rk_proc *self) {
    rk_mailbox_options mailbox = {.max_count = BOUND, .overflow = RK_OVERFLOW_REFUSE};
    rk_term gate, pid = start_gated(self, far(1), mailbox, &gate);
    fill(self, pid, BOUND, RK_FULL);
    check(rk_match(self, exit_reason_of(self, send_once, pid), "{mailbox_full, %}", pid));
    rk_fill(self, gate, RK_NIL);
    check_echoes(self, BOUND);
    for (long n = 0; n < 10 * BOUND; n++) { /* it is never full, whatever credit is left */
        rk_send(self, pid, rk_int(self, n));
        check_int(rk_int_value(next_message(self)), n);
    }
    rk_kill(self, pid);
}

static void a_bound_in_bytes_holds_too(rk_proc *self) {
    rk_term gate, pid = start_gated(self, far(1), (rk_mailbox_options){.max_bytes = 100000}, &gate);
    rk_term load = patterned(self, 30000);
    long sent = 0;
    for (; sent < 3; sent++)
        rk_send(self, pid, load);
    while (rk_try_send(self, pid, load, RK_MILLIS(5)) == RK_OK)
        check(++sent <= 4);
    rk_fill(self, gate, RK_NIL);
    while (sent-- > 0)
        check(rk_equal(next_message(self), load));
    rk_kill(self, pid);
}

static rk_term fill_from_here(rk_proc *self, rk_term pid) {
    return rk_int(self, fill(self, pid, BOUND, RK_TIMEOUT));
}
RK_REGISTER(fill_from_here);

static void a_bound_is_known_to_whoever_is_given_the_pid(rk_proc *self) {
    rk_term gate, pid = start_gated(self, far(1), (rk_mailbox_options){.max_count = BOUND}, &gate);
    value_of(self, rk_compute(self, far(2), fill_from_here, pid));
    rk_fill(self, gate, RK_NIL);
    check_echoes(self, BOUND);
    rk_kill(self, pid);
}

static void a_sender_by_name_is_held_back_once_it_has_overrun(rk_proc *self) {
    rk_term gate, pid, arg = rk_tuple2(self, rk_placeholder(self, &gate), rk_self(self));
    rk_spawn_options options = {.name = rk_atom("narrow"), .mailbox.max_count = BOUND};
    check_ok(rk_try_spawn_on(self, far(1), gated_echo, arg, &options, &pid));
    rk_term name = rk_make(self, "{narrow, %}", rk_pe_node(far(1)));
    rk_term other = rk_spawn_on(self, far(1), echo, RK_NONE);
    long sent = 0;
    for (; rk_try_send(self, name, rk_int(self, sent), RK_NO_WAIT) == RK_OK; sent++) {
        check(sent <= BOUND);
        echoed(self, other, RK_NIL); /* what that PE has said about the mailbox has come */
    }
    rk_fill(self, gate, RK_NIL);
    check_echoes(self, sent);
    rk_term monitor = rk_monitor(self, pid);
    rk_kill(self, pid);
    rk_kill(self, other);
    down_reason(self, monitor);
}

static void send_many(rk_proc *self, rk_term arg) {
    for (long n = 0; n < rk_int_value(rk_element(arg, 1)); n++)
        rk_send(self, rk_element(arg, 0), rk_make(self, "{%, %}", rk_self(self), n));
}
RK_REGISTER(send_many);

enum {
    SENDERS = 6
};

static void read_from_all(rk_proc *self, rk_term count) {
    rk_term seen = rk_map_new(self), from, arg = rk_tuple2(self, rk_self(self), count);
    for (int i = 0; i < SENDERS; i++)
        seen = rk_map_put(self, seen, rk_spawn_on(self, far(i), send_many, arg), rk_int(self, 0));
    for (long left = SENDERS * rk_int_value(count), n; left > 0; left--) {
        check_range(stats_of(self, rk_self(self)).queue_length, 0, (BOUND + 2) * (SENDERS + 1));
        check(rk_match(self, next_message(self), "{%, %}", &from, &n));
        check_int(n, rk_int_value(rk_map_get(seen, from)));
        seen = rk_map_put(self, seen, from, rk_int(self, n + 1));
    }
}

static void senders_on_every_pe_get_through_in_order(rk_proc *self) {
    rk_term monitor;
    rk_spawn_with(self, read_from_all, rk_int(self, is_stressed() ? 30 : 500),
                  &(rk_spawn_options){.monitor = &monitor, .mailbox.max_count = BOUND});
    check_term(self, down_reason(self, monitor), "normal");
}

static void waiting_senders_go_on_when_the_receiver_or_its_pe_ends(rk_proc *self) {
    rk_pe worker;
    check_ok(rk_worker_start(self, NULL, &worker));
    for (int round = 0; round < 2; round++) {
        rk_term gate, monitor;
        rk_term pid = start_gated(self, worker, (rk_mailbox_options){.max_count = 1}, &gate);
        fill(self, pid, 1, RK_TIMEOUT);
        wait_until_blocked(self, rk_spawn_monitor(self, send_once, pid, &monitor));
        if (round == 0)
            rk_kill(self, pid);
        else
            check(rk_worker_kill(self, worker));
        check_term(self, down_reason(self, monitor), "normal");
    }
}

static void answer_three(rk_proc *self, rk_term caller) {
    for (long n = 0; n < 3; n++)
        rk_reply(self, rk_make(self, "{%, tag}", caller), rk_int(self, n));
}
RK_REGISTER(answer_three);

static void await_answers(rk_proc *self, rk_term unused) {
    rk_term monitor;
    check_ok(rk_try_spawn_on(self, far(1), answer_three, rk_self(self),
                             &(rk_spawn_options){.monitor = &monitor}, NULL));
    check_term(self, down_reason(self, monitor), "normal");
    check_int(stats_of(self, rk_self(self)).queue_length, 3);
}

static void replies_and_downs_pass_the_bound(rk_proc *self) {
    rk_term monitor;
    rk_spawn_with(self, await_answers, RK_NONE,
                  &(rk_spawn_options){.monitor = &monitor, .mailbox.max_count = 1});
    check_term(self, down_reason(self, monitor), "normal");
}

const scenario bound_scenarios[] = {
    SCENARIO(a_full_mailbox_holds_back_its_senders_and_nothing_else),
    SCENARIO(a_full_mailbox_refuses_until_it_has_room),
    SCENARIO(a_bound_in_bytes_holds_too),
    SCENARIO(a_bound_is_known_to_whoever_is_given_the_pid),
    SCENARIO(a_sender_by_name_is_held_back_once_it_has_overrun),
    SCENARIO(senders_on_every_pe_get_through_in_order),
    SCENARIO(waiting_senders_go_on_when_the_receiver_or_its_pe_ends),
    SCENARIO(replies_and_downs_pass_the_bound),
    {0},
};

/* test_timers.c: messages sent later. */
#include "support/shell.h"
#include "support/signals.h"

#include <stdatomic.h>
#include <unistd.h>

STRESSED_TEST_WITH(no_timer_fires_early, .schedulers = 2) {
    int count = under_stress() ? 200 : 20000;
    for (int i = 0; i < count; i++) {
        rk_time delay = RK_NANOS(random_below(i % 2 ? 150000000 : 2000000));
        rk_term due = rk_make(self, "{%}", rk_now() + delay.ns);
        rk_send_after(self, i % 3 ? delay : rk_deadline(delay), rk_self(self), due);
    }
    for (int64_t due; count > 0; count--) {
        check(rk_expect(self, PATIENCE, "{%}", &due));
        check_range(rk_now(), due, INT64_MAX);
    }
}

PROCESS_TEST(a_short_timer_is_not_early_by_a_fraction_of_a_tick) {
    for (int i = 0; i < 100; i++) {
        rk_time due = rk_deadline(RK_MICROS(random_below(1500)));
        rk_send_after(self, due, rk_self(self), rk_atom("now"));
        check_next("now");
        check_int(rk_remaining(due), 0);
    }
}

PROCESS_TEST_WITH(timers_fire_in_the_order_of_their_times, .schedulers = 1) {
    int64_t base = rk_now() + RK_MILLIS(200).ns;
    for (int i = 0; i < 20; i++) {
        int rank = i * 7 % 20;
        rk_time due = {base + RK_MILLIS(5 * rank).ns, RK_TIME_DEADLINE};
        rk_send_after(self, due, rk_self(self), rk_int(self, rank));
    }
    if (rk_now() >= base)
        skip_test("the machine is too busy to set the timers before the first is due");
    for (int i = 0; i < 20; i++)
        check_int(rk_int_value(rk_receive(self, PATIENCE)), i);
}

/* Lateness that added up would put the ticks ever further behind a timer that fires once. On the
 * virtual clock none is missed. */
PROCESS_TEST_WITH(a_repeating_timer_does_not_drift, .seed = 1) {
    const rk_time period = RK_MICROS(1300);
    int64_t start = rk_now();
    rk_term timer = rk_send_every(self, period, rk_self(self), rk_make(self, "{tick}"));
    rk_send_after(self, RK_NANOS(300 * period.ns), rk_self(self), rk_atom("end"));
    int ticks = 0;
    while (rk_match(self, rk_receive(self, PATIENCE), "{tick}"))
        check_range(rk_now() - start, ++ticks * period.ns, INT64_MAX);
    check_range(ticks, 298, INT64_MAX);
    check(rk_cancel_timer(self, timer));
}

PROCESS_TEST(a_stall_is_not_followed_by_every_tick_that_it_delayed) {
    const int64_t period = 500000, stall = 400000000;
    int64_t start = rk_now();
    rk_term timer = rk_send_every(self, RK_NANOS(period), rk_self(self), rk_atom("tick"));
    shell("kill -STOP %d; sleep 0.5; kill -CONT %d", getpid(), getpid());
    wait_until(self, stats_of(self, rk_self(self)).queue_length > 100);
    rk_sleep(self, RK_MILLIS(20));
    check(rk_cancel_timer(self, timer));
    check_range(stats_of(self, rk_self(self)).queue_length, 100,
                (rk_now() - start - stall) / period + 100);
}

STRESSED_TEST(a_cancelled_timer_sends_nothing) {
    rk_term far = rk_send_after(self, RK_SECONDS(1e6), rk_self(self), rk_make(self, "{far}"));
    rk_term never = rk_send_after(self, RK_FOREVER, rk_self(self), rk_atom("never"));
    rk_term fired = rk_send_after(self, RK_NO_WAIT, rk_self(self), rk_atom("fired"));
    check_next("fired");
    check(rk_cancel_timer(self, far) && rk_cancel_timer(self, never));
    rk_term reusing = rk_send_after(self, RK_SECONDS(1e6), rk_self(self), RK_NIL);
    check(!rk_cancel_timer(self, far) && !rk_cancel_timer(self, never));
    check(!rk_cancel_timer(self, fired) && !rk_cancel_timer(self, rk_make_ref(self)));
    check(rk_cancel_timer(self, reusing));
    check_no_mail();
}

static void races_its_timers(rk_proc *self, rk_term unused) {
    (void)unused;
    for (int round = 0; round < 40; round++) {
        rk_term timers[200];
        int fired = 0;
        for (int i = 0; i < 200; i++)
            timers[i] = rk_send_after(self, RK_MICROS(random_below(2000)), rk_self(self), RK_NIL);
        rk_term every = rk_send_every(self, RK_MICROS(100), rk_self(self), rk_atom("tick"));
        rk_sleep(self, RK_MICROS(random_below(1000)));
        for (int i = 0; i < 200; i++)
            fired += !rk_cancel_timer(self, timers[i]);
        check(rk_cancel_timer(self, every));
        for (rk_term message; !rk_is_none(message = rk_receive(self, RK_NO_WAIT));)
            fired -= rk_is_nil(message);
        check_int(fired, 0);
        check_equal(self, rk_receive(self, RK_MILLIS(2)), RK_NONE);
    }
}

PROCESS_TEST_WITH(a_timer_is_either_cancelled_or_has_already_sent, .schedulers = 3) {
    rk_term ref;
    for (int i = 0; i < 6; i++)
        rk_spawn_monitor(self, races_its_timers, RK_NONE, &ref);
    for (int i = 0; i < 6; i++)
        check_down("normal");
}

static void sets_one(rk_proc *self, rk_term to) {
    rk_exit(self, rk_send_after(self, RK_MILLIS(5), to, rk_make(self, "{from, beyond}")));
}

STRESSED_TEST(a_timer_outlives_its_setter_and_finds_a_name) {
    check_ok(rk_register(self, rk_atom("test"), rk_self(self)));
    check(rk_is_ref(exit_reason_of(self, sets_one, rk_atom("test"))));
    check_next("{from, beyond}");
    check_term_contains(self, exit_reason_of(self, sets_one, RK_NIL), "a local pid or a name");
}

PROCESS_TEST_WITH(a_repeating_timer_ends_with_its_receiver, .schedulers = 1) {
    rk_term ref, pid = rk_spawn_monitor(self, end_when_told, RK_NONE, &ref);
    rk_term timer = rk_send_every(self, RK_MILLIS(1), pid, rk_atom("tick"));
    check_down("tick");
    rk_sleep(self, RK_MILLIS(20));
    check(!rk_cancel_timer(self, timer));
}

PROCESS_TEST(a_million_timers_are_set_and_cancelled) {
    rk_term timers = RK_NIL;
    for (int i = 0; i < scaled(1000000); i++)
        timers =
            rk_cons(self, rk_send_after(self, RK_SECONDS(600 + i), rk_self(self), RK_NIL), timers);
    RK_FOR_EACH(timer, timers) {
        check(rk_cancel_timer(self, timer));
    }
}

static _Atomic int destroyed;
static _Atomic bool may_finish = true;

static void count_destroyed(void *object) {
    (void)object;
    destroyed++;
    while (!may_finish)
        usleep(100);
}

static const rk_resource_type counted = {.name = "counted", .destroy = count_destroyed};

static void aims_timers_at(rk_proc *self, rk_term to) {
    rk_send_after(self, RK_SECONDS(3600), to, rk_resource_new(self, &counted, 8, 0));
    rk_term tick = rk_make(self, "{tick, %}", rk_resource_new(self, &counted, 8, 0));
    rk_exit(self, rk_send_every(self, RK_SECONDS(3600), to, tick));
}

STRESSED_TEST(timers_are_freed_before_their_receiver_is_seen_to_end) {
    destroyed = 0;
    rk_term pid = rk_spawn(self, end_when_told, RK_NONE);
    rk_term timer = exit_reason_of(self, aims_timers_at, pid);
    check_int(destroyed, 0);
    kill_and_wait(self, pid);
    check_int(destroyed, 2);
    check(!rk_cancel_timer(self, timer));

    check(!rk_cancel_timer(self, exit_reason_of(self, aims_timers_at, pid)));
    check_int(destroyed, 4);
}

static void aims_at_those_that_end(rk_proc *self, rk_term rounds) {
    for (int64_t left = rk_int_value(rounds); left > 0; left--) {
        rk_term ref, timers[8], pid = rk_spawn_monitor(self, end_when_told, RK_NONE, &ref);
        for (int i = 0; i < 8; i++) {
            rk_time delay = i % 4 == 3 ? RK_MICROS(1 + random_below(100)) : RK_SECONDS(3600);
            rk_term message = rk_resource_new(self, &counted, 8, 0);
            timers[i] = (i % 2 ? rk_send_every : rk_send_after)(self, delay, pid, message);
            if (i == 2)
                rk_kill(self, pid);
        }
        rk_cancel_timer(self, timers[random_below(8)]);
        check(rk_expect(self, PATIENCE, "{'DOWN', %, process, _, _}", ref));
        for (int i = 0; i < 8; i++)
            check(!rk_cancel_timer(self, timers[i]));
    }
}

PROCESS_TEST_WITH(setting_firing_and_cancelling_may_race_the_receivers_end, .schedulers = 3) {
    destroyed = 0;
    rk_term ref;
    for (int i = 0; i < 4; i++)
        rk_spawn_monitor(self, aims_at_those_that_end, rk_int(self, scaled(2000)), &ref);
    for (int i = 0; i < 4; i++)
        check_down("normal");
    wait_until(self, destroyed == 4 * 8 * scaled(2000));
}

static void aims_at_nobody(rk_proc *self, rk_term unused) {
    (void)unused;
    rk_send_after(self, RK_MILLIS(20), rk_atom("nobody"), rk_resource_new(self, &counted, 8, 0));
}

PROCESS_TEST_WITH(a_destructor_that_blocks_holds_up_no_timer, .schedulers = 1) {
    destroyed = 0;
    may_finish = false;
    rk_spawn(self, aims_at_nobody, RK_NONE);
    wait_until(self, destroyed == 1);
    check(rk_cancel_timer(self, rk_send_after(self, PATIENCE, rk_self(self), RK_NIL)));
    rk_send_after(self, RK_MILLIS(1), rk_self(self), rk_atom("in_time"));
    check_next("in_time");
    may_finish = true;
}

/* Returns how many ticks a second of virtual time leaves in the mailbox, and takes them. */
static size_t unread_ticks_of(rk_proc *self, rk_term tick) {
    rk_term timer = rk_send_every(self, RK_MICROS(100), rk_self(self), tick);
    rk_sleep(self, RK_SECONDS(1));
    size_t unread = stats_of(self, rk_self(self)).queue_length;
    for (size_t i = 0; i <= unread; i++) /* the last one shows that the timer goes on */
        check_equal(self, rk_receive(self, PATIENCE), tick);
    check(rk_cancel_timer(self, timer));
    while (!rk_is_none(rk_receive(self, RK_NO_WAIT))) {
    }
    return unread;
}

static rk_term list_of_zeros(rk_proc *self, int length) {
    rk_term list = RK_NIL;
    while (length-- > 0)
        list = rk_cons(self, rk_int(self, 0), list);
    return list;
}

PROCESS_TEST_WITH(a_repeating_timer_skips_ticks_while_many_are_unread, .seed = 1) {
    check_int(unread_ticks_of(self, rk_atom("tick")), 1024);
    check_int(unread_ticks_of(self, list_of_zeros(self, 8192)), 8);
    check_int(unread_ticks_of(self, list_of_zeros(self, 100000)), 1);
}

STRESSED_TEST(ticks_can_be_selected_and_outlast_their_timer) {
    rk_term binary = rk_binary(self, (char[200]){1}, 200), found;
    rk_term timer =
        rk_send_every(self, RK_MILLIS(1), rk_self(self), rk_make(self, "{tick, [%, 1.5]}", binary));
    wait_until(self, stats_of(self, rk_self(self)).queue_length >= 3);
    check(rk_cancel_timer(self, timer));
    for (int i = 0; i < 2; i++) {
        check(rk_expect(self, RK_NO_WAIT, "{tick, [%, 1.5]}", &found));
        check_equal(self, found, binary);
    }
}

static void takes_all(rk_proc *self, rk_term unused) {
    (void)unused;
    for (;;)
        rk_receive(self, RK_FOREVER);
}

PROCESS_TEST_WITH(an_overloaded_wheel_lets_timers_be_set_and_cancelled, .schedulers = 2) {
    rk_term sink = rk_spawn(self, takes_all, RK_NONE), timers = RK_NIL;
    rk_term tick = list_of_zeros(self, 100);
    for (int i = 0; i < scaled(5000); i++) {
        timers = rk_cons(self, rk_send_every(self, RK_MICROS(1), sink, tick), timers);
        if (i % 1000 == 0)
            rk_yield(self);
    }
    RK_FOR_EACH(timer, timers) {
        check(rk_cancel_timer(self, timer));
    }
}

/* Priorities decide who runs first, and starve nobody. Each test counts turns on one scheduler. */
#include "support/harness.h"

#include <stdatomic.h>

static atomic_long turns[3];

static void take_turns(rk_proc *self, rk_term priority) {
    for (;;) {
        turns[rk_int_value(priority)]++;
        rk_yield(self);
    }
}

static rk_term spawn_at(rk_proc *self, rk_priority priority, rk_proc_fn *fn, rk_term arg) {
    return rk_spawn_with(self, fn, arg, &(rk_spawn_options){.priority = priority, .compact = true});
}

static void start_busy(rk_proc *self, rk_priority priority, long count) {
    for (; count > 0; count--)
        spawn_at(self, priority, take_turns, rk_int(self, priority));
}

static void await_turns(rk_proc *self, rk_priority priority, long count) {
    for (long until = turns[priority] + count; turns[priority] < until;)
        rk_sleep(self, RK_MILLIS(1));
}

/* Answers each message with the number of normal turns so far. */
static void tell_turns(rk_proc *self, rk_term parent) {
    while (!rk_is_none(rk_receive(self, RK_FOREVER)))
        rk_send(self, parent, rk_int(self, turns[RK_PRIORITY_NORMAL]));
}

PROCESS_TEST_WITH(a_high_process_passes_a_hundred_thousand_busy_ones, .schedulers = 1) {
    check_int(rk_set_priority(self, RK_PRIORITY_HIGH), RK_PRIORITY_NORMAL);
    rk_term first = spawn_at(self, RK_PRIORITY_HIGH, tell_turns, rk_self(self));
    rk_term second = spawn_at(self, RK_PRIORITY_HIGH, tell_turns, rk_self(self));
    start_busy(self, RK_PRIORITY_NORMAL, scaled(100000));
    await_turns(self, RK_PRIORITY_NORMAL, scaled(200000));
    for (int round = 0; round < 100; round++) {
        long before = turns[RK_PRIORITY_NORMAL];
        rk_send(self, first, RK_NIL);
        rk_send(self, second, RK_NIL); /* which puts `first` in the run queue */
        for (int answers = 0; answers < 2; answers++)
            check_range(rk_int_value(rk_receive(self, RK_FOREVER)) - before, 0, 8);
        rk_yield(self);
        spawn_at(self, RK_PRIORITY_NORMAL, take_turns, rk_int(self, RK_PRIORITY_NORMAL));
    }
    check_int(rk_set_priority(self, RK_PRIORITY_NORMAL), RK_PRIORITY_HIGH);
}

PROCESS_TEST_WITH(each_priority_gets_its_share_of_turns, .schedulers = 1) {
    rk_set_priority(self, RK_PRIORITY_HIGH);
    start_busy(self, RK_PRIORITY_LOW, 50);
    start_busy(self, RK_PRIORITY_NORMAL, 50);
    start_busy(self, RK_PRIORITY_HIGH, 3);
    await_turns(self, RK_PRIORITY_LOW, 500);
    long high = turns[RK_PRIORITY_HIGH], normal = turns[RK_PRIORITY_NORMAL];
    long low = turns[RK_PRIORITY_LOW];
    check_range(10 * normal / low, 65, 75);
    check_range(high / (normal + low), 13, 15);
}

PROCESS_TEST_WITH(low_processes_get_every_turn_that_nobody_else_wants, .schedulers = 2) {
    start_busy(self, RK_PRIORITY_LOW, 10);
    await_turns(self, RK_PRIORITY_LOW, scaled(100000));
}

static void tell_priority(rk_proc *self, rk_term parent) {
    rk_send(self, parent, rk_int(self, rk_set_priority(self, RK_PRIORITY_NORMAL)));
}
RK_REGISTER(tell_priority);

PROCESS_TEST(a_child_has_the_priority_that_it_is_given_and_not_its_parents) {
    rk_set_priority(self, RK_PRIORITY_HIGH);
    rk_spawn(self, tell_priority, rk_self(self));
    check_int(rk_int_value(rk_receive(self, RK_FOREVER)), RK_PRIORITY_NORMAL);
    spawn_at(self, RK_PRIORITY_LOW, tell_priority, rk_self(self));
    check_int(rk_int_value(rk_receive(self, RK_FOREVER)), RK_PRIORITY_LOW);
    check_ok(rk_try_spawn_on(self, rk_pe_self(), tell_priority, rk_self(self),
                             &(rk_spawn_options){.priority = RK_PRIORITY_HIGH}, &(rk_term){0}));
    check_int(rk_int_value(rk_receive(self, RK_FOREVER)), RK_PRIORITY_HIGH);
}

static void set_unknown(rk_proc *self, rk_term number) {
    rk_set_priority(self, (rk_priority)rk_int_value(number));
}

static void spawn_unknown(rk_proc *self, rk_term number) {
    spawn_at(self, (rk_priority)rk_int_value(number), tell_priority, RK_NIL);
}

PROCESS_TEST(an_unknown_priority_ends_the_caller) {
    check_term_contains(self, exit_reason_of(self, set_unknown, rk_int(self, 3)), "rk_priority");
    check_term_contains(self, exit_reason_of(self, spawn_unknown, rk_int(self, -1)), "priority");
}

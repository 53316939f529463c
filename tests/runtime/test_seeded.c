/* Seeds reach every order that the promise about signals allows, and no other. */
#include "support/harness.h"
#include "support/probes.h"

#include <string.h>

static char order[8];

static void say(rk_proc *self, rk_term to, char letter) {
    rk_send(self, to, rk_int(self, letter));
}

static void relay(rk_proc *self, rk_term to) {
    rk_receive(self, RK_FOREVER);
    say(self, to, 'c');
}

/* Sends a and b, then has another process send c, then ends: which the receiver writes as d. */
static void origin(rk_proc *self, rk_term to) {
    say(self, to, 'a');
    say(self, to, 'b');
    rk_send(self, rk_spawn(self, relay, to), RK_NIL);
}

static void record_order(rk_proc *self) {
    rk_term ref;
    rk_spawn_monitor(self, origin, rk_self(self), &ref);
    for (int i = 0; i < 4; i++) {
        rk_term message = rk_receive(self, RK_FOREVER);
        order[i] = (char)(rk_is_int(message) ? rk_int_value(message) : 'd');
    }
}

TEST(a_message_can_be_overtaken_by_one_that_it_caused_but_not_by_its_senders_next) {
    const char *allowed[] = {"cabd", "acbd", "abcd", "abdc"};
    unsigned seen = 0;
    for (uint64_t seed = 1; seed <= 300; seed++) {
        run_as_process(record_order, &(rk_options){.seed = seed});
        unsigned which = 0;
        while (which < 4 && strcmp(order, allowed[which]) != 0)
            which++;
        if (which == 4)
            fail_test("seed %d gave the order %s", (int)seed, order);
        seen |= 1U << which;
    }
    check_int(seen, 15);
}

static rk_result keep_cast(rk_proc *self, rk_term request, void *state) {
    (void)self;
    *(rk_term *)state = request;
    return RK_NOREPLY;
}

static rk_result say_and_reply(rk_proc *self, rk_term caller, rk_term from, void *state) {
    (void)from;
    say(self, caller, 's');
    return RK_REPLY(*(rk_term *)state);
}

static void cast_and_call(rk_proc *self) {
    static const rk_server server = {.handle_call = say_and_reply, .handle_cast = keep_cast};
    rk_term pid = rk_server_start_link(self, &server, RK_NIL), reply;
    for (int i = 0; i < 10; i++) {
        rk_cast(self, pid, rk_int(self, i));
        check_ok(rk_call(self, pid, rk_self(self), RK_FOREVER, &reply));
        check(rk_match(self, reply, "%", i));
        check(!rk_is_none(rk_receive(self, RK_MILLIS(0))));
    }
}

TEST(neither_a_call_nor_a_reply_overtakes_a_message) {
    for (uint64_t seed = 1; seed <= 50; seed++)
        run_as_process(cast_and_call, &(rk_options){.seed = seed});
}

PROCESS_TEST_WITH(the_clock_jumps_to_the_next_timer_and_also_moves_for_a_poll, .seed = 1) {
    int64_t start = rk_now();
    check(rk_is_none(rk_receive(self, RK_SECONDS(86400))));
    check_range(rk_now() - start, RK_SECONDS(86400).ns, RK_SECONDS(86400.001).ns);
    for (rk_time until = rk_deadline(RK_MILLIS(1)); rk_remaining(until) > 0;)
        rk_yield(self);
    check_int(runtime_stats(self).threads, 1);
}

static void deadlock(rk_proc *self, rk_term arg) {
    rk_spawn(self, wait_for_ever, arg);
    rk_receive(self, RK_FOREVER);
}

TEST(a_deadlock_is_a_failure) {
    check_int(rk_main_with(0, NULL, deadlock, &(rk_options){.seed = 3}), 1);
    check_contains(captured_log(), "deadlock");
}

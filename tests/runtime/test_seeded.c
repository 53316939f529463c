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

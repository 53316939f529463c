/* test_rewind.c: a server that keeps nothing of a message handles the next in the same memory. */
#include "support/harness.h"

enum {
    CALLS = 20000,
    MANY_TERMS = 40
};

/* Replies with the first term of its state, which `{keep, Term}` replaces afterwards. */
static rk_result recall(rk_proc *self, rk_term request, rk_term from, void *state) {
    rk_term *kept = state, reply = rk_make(self, "{kept, %}", *kept);
    (void)rk_match(self, request, "{keep, %}", kept);
    return RK_REPLY(reply);
}

static rk_result begin(rk_proc *self, rk_term arg, void *state) {
    *(rk_term *)state = arg;
    return RK_NOREPLY;
}

#define WITH_TERMS(count) .state_size = (count) * sizeof(rk_term), .state_terms = (count)

static const rk_server kinds[] = {
    {.init = begin, .handle_call = recall},
    {.init = begin, .handle_call = recall, WITH_TERMS(1)},
    {.init = begin, .handle_call = recall, WITH_TERMS(MANY_TERMS)},
};

static rk_term ask(rk_proc *self, rk_term server, rk_term request) {
    rk_term reply;
    check_ok(rk_call(self, server, request, RK_FOREVER, &reply));
    return reply;
}

static uint64_t collections_of(rk_proc *self, rk_term pid) {
    rk_process_stats stats;
    check_ok(rk_process_info(self, pid, &stats));
    return stats.minor_collections + stats.major_collections;
}

PROCESS_TEST_WITH(a_server_whose_state_does_not_change_seldom_collects, .schedulers = 1) {
    rk_term server = rk_server_start_link(self, &kinds[1], rk_make(self, "[old]"));
    for (int i = 0; i < CALLS; i++)
        check(rk_match(self, ask(self, server, rk_make(self, "{look, %}", i)), "{kept, [old]}"));
    check(collections_of(self, server) < 10); /* the requests take 3 MiB */
}

STRESSED_TEST(what_a_server_keeps_of_a_message_outlasts_the_next_ones) {
    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++) {
        rk_term server = rk_server_start_link(self, &kinds[kind], RK_NIL);
        for (int i = 0; i < 50; i++) {
            ask(self, server, rk_make(self, "{keep, [{%}, 1.5]}", i));
            for (int looks = 0; looks < i; looks++)
                check(rk_match(self, ask(self, server, rk_make(self, "{look, [0, 0, 0]}")),
                               "{kept, [{%}, 1.5]}", i));
        }
    }
}

static rk_result explain(rk_proc *self, rk_term request, rk_term from, void *state) {
    rk_term term;
    if (rk_match(self, request, "fail"))
        check_status(rk_parse(self, "{", 1, &term), RK_INVALID);
    return RK_REPLY(rk_reason(self));
}

PROCESS_TEST(the_reason_of_a_failed_call_outlasts_the_next_messages) {
    static const rk_server kind = {.handle_call = explain};
    rk_term server = rk_server_start_link(self, &kind, RK_NONE);
    rk_term reason = ask(self, server, rk_make(self, "fail"));
    for (int i = 0; i < 3; i++)
        check(rk_equal(ask(self, server, rk_make(self, "{0, 0, 0, 0, 0, 0, 0, 0}")), reason));
}

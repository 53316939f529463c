/* supervised.c: a tree that keeps serving while its workers crash.
 *
 * Two workers divide by what they are sent, and have a bug: they never expect a zero. A tally
 * beside them counts their answers. Each crash is logged, and costs just the request that caused
 * it; the supervisor starts a new worker under the old name, and the tally is never disturbed.
 */
#include <rookery.h>
#include <stdio.h>

static rk_result divide(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)from, (void)state;
    long a, b;
    rk_assert_match(self, request, "{divide, %, %}", &a, &b);
    rk_assert_match(self, rk_bool(b != 0), "true");
    if (rk_call(self, rk_atom("tally"), rk_int(self, 1), RK_SECONDS(5), NULL) != RK_OK)
        return RK_STOP(rk_reason(self));
    return RK_REPLY(rk_int(self, a / b));
}

static rk_result add(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)from;
    long *total = state;
    return RK_REPLY(rk_int(self, *total += rk_int_value(request)));
}

static const rk_server divider = {.handle_call = divide};
static const rk_server tally = {.state_size = sizeof(long), .handle_call = add};

static const rk_supervisor workers = {
    .intensity = 10,
    .children = RK_CHILDREN({.id = "left", .server = &divider, .named = true},
                            {.id = "right", .server = &divider, .named = true})};

/* The workers need the tally, so they start after it, and would restart with it. */
static const rk_supervisor tree = {.strategy = RK_REST_FOR_ONE,
                                   .children =
                                       RK_CHILDREN({.id = "tally", .server = &tally, .named = true},
                                                   {.id = "workers", .supervisor = &workers})};

/* A worker that is being restarted has no name for a moment. */
static rk_status ask(rk_proc *self, rk_term worker, rk_term request, rk_term *reply) {
    rk_status status;
    while ((status = rk_call(self, worker, request, RK_SECONDS(5), reply)) == RK_NOPROC)
        rk_sleep(self, RK_MILLIS(1));
    return status;
}

static void app(rk_proc *self, rk_term argv) {
    rk_supervisor_start_link(self, &tree, argv);
    rk_term reply;
    for (long i = 1; i <= 12; i++) {
        rk_term request = rk_make(self, "{divide, 60, %}", i % 3);
        if (ask(self, rk_atom(i % 2 ? "left" : "right"), request, &reply) == RK_OK)
            printf("60 / %ld = %ld\n", i % 3, (long)rk_int_value(reply));
        else
            printf("60 / %ld crashed its worker\n", i % 3);
    }
    if (ask(self, rk_atom("tally"), rk_int(self, 0), &reply) == RK_OK)
        printf("%ld served\n", (long)rk_int_value(reply));
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}

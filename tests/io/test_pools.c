/* Offload pools by name. Each test runs on real threads, and then under a seed. */
#include "io/loopback.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define POOL_TEST(name)                                                                            \
    static void name##_body(rk_proc *self);                                                        \
    TEST(name) {                                                                                   \
        run_both_ways(name##_body);                                                                \
    }                                                                                              \
    static void name##_body(rk_proc *self)

typedef struct {
    pthread_t thread;
    int number, calls;
} thread_state;

static atomic_int starts, stops, starts_to_fail;
static bool seeded;

static void run_both_ways(void (*body)(rk_proc *self)) {
    for (uint64_t seed = 0; seed < 4; seed++) {
        starts = stops = 0;
        seeded = seed != 0;
        run_as_process(body, &(rk_options){.seed = seed, .offload_threads = 1});
        check_int(stops, starts);
    }
}

static void *start(rk_proc *self, void *context) {
    check(context == &starts);
    if (atomic_exchange(&starts_to_fail, 0))
        rk_exit(self, rk_atom("cannot_open"));
    thread_state *state = malloc(sizeof *state);
    check(state);
    *state = (thread_state){.thread = pthread_self(), .number = ++starts};
    return state;
}

static void stop(void *state) {
    check(seeded || pthread_equal(((thread_state *)state)->thread, pthread_self()));
    free(state);
    stops++;
}

static rk_term declare(rk_proc *self, const char *name, uint32_t threads) {
    rk_offload_pool_options options = {
        .threads = threads, .start = start, .stop = stop, .context = &starts};
    check_ok(rk_offload_pool(self, rk_atom(name), &options));
    return rk_atom(name);
}

static rk_term count(rk_proc *self, rk_term reason) {
    thread_state *state = rk_offload_state(self);
    check(pthread_equal(state->thread, pthread_self()));
    if (!rk_is_none(reason))
        rk_exit(self, reason);
    return rk_make(self, "{%, %}", state->number, ++state->calls);
}

static rk_term counted(rk_proc *self, rk_term pool) {
    rk_term result;
    check_ok(rk_offload_to(self, pool, count, RK_NONE, PATIENCE, &result));
    return result;
}

POOL_TEST(a_thread_keeps_its_state_until_a_call_fails) {
    rk_term pool = declare(self, "one", 1);
    starts_to_fail = 1;
    check_failure(self, rk_offload_to(self, pool, count, RK_NONE, PATIENCE, NULL), RK_EXITED,
                  "cannot_open");
    check_term(self, counted(self, pool), "{1, 1}");
    check_term(self, counted(self, pool), "{1, 2}");
    check_failure(self, rk_offload_to(self, pool, count, rk_atom("oops"), PATIENCE, NULL),
                  RK_EXITED, "oops");
    check_term(self, counted(self, pool), "{2, 1}");
    check_int(stops, 1);
}

static rk_term hold(rk_proc *self, rk_term observer) {
    rk_send(self, observer, rk_make(self, "{holding, %}", rk_self(self)));
    return rk_receive(self, RK_FOREVER);
}

static void call_hold(rk_proc *self, rk_term observer) {
    check_ok(rk_offload_to(self, rk_atom("slow"), hold, observer, RK_FOREVER, NULL));
    rk_send(self, observer, rk_atom("done"));
}

static rk_term has_no_state(rk_proc *self, rk_term arg) {
    check(!rk_offload_state(self));
    return arg;
}

POOL_TEST(a_full_pool_delays_only_its_own_calls) {
    rk_term slow = declare(self, "slow", 3), quick = declare(self, "quick", 1), runners[10];
    for (int i = 0; i < 10; i++)
        rk_spawn_link(self, call_hold, rk_self(self));
    for (int i = 0; i < 3; i++)
        check_next(self, "{holding, %}", &runners[i]);
    check_status(rk_offload_to(self, slow, count, RK_NONE, MOMENT, NULL), RK_TIMEOUT);
    check_term(self, counted(self, quick), "{4, 1}");
    check_ok(rk_offload(self, has_no_state, RK_NONE, PATIENCE, NULL));
    check_no_message(self);
    for (int i = 0; i < 10; i++) {
        rk_send(self, runners[i], rk_atom("go"));
        check(rk_expect(self, PATIENCE, "done"));
        if (i + 3 < 10)
            check_next(self, "{holding, %}", &runners[i + 3]);
    }
    check_int(starts, 4);
}

static void ask_for_state(rk_proc *self, rk_term arg) {
    rk_offload_state(self);
}

static void ask_for_too_many(rk_proc *self, rk_term arg) {
    declare(self, "vast", 4097);
}

static void lend_a_local(rk_proc *self, rk_term arg) {
    int local = 0;
    check_ok(rk_offload_pool(self, rk_atom("lent"), &(rk_offload_pool_options){.context = &local}));
}

PROCESS_TEST(mistakes_with_pools_are_refused) {
    rk_term pool = declare(self, "twice", 4096);
    declare(self, "twice", 4096);
    check_status(rk_offload_pool(self, pool, NULL), RK_EXISTS);
    check_status(rk_offload_to(self, rk_atom("absent"), count, RK_NONE, PATIENCE, NULL),
                 RK_NOT_FOUND);
    check_term_contains(self, exit_reason_of(self, ask_for_state, RK_NONE), "no offloaded call");
    check_term_contains(self, exit_reason_of(self, ask_for_too_many, RK_NONE), "at most 4096");
    check_term_contains(self, exit_reason_of(self, lend_a_local, RK_NONE), "a local variable");
}

/* No runnable process starves, work spreads over the schedulers, and idle ones sleep. */
#include "platform/compiler.h"
#include "support/harness.h"
#include "support/probes.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

static void chatter(rk_proc *self, rk_term arg) {
    rk_term peer = rk_spawn_link(self, echo_server, arg);
    for (;;) {
        rk_send(self, peer, rk_make(self, "{%, hello}", rk_self(self)));
        rk_receive(self, RK_FOREVER);
    }
}

static void spawn_chain(rk_proc *self, rk_term arg) {
    rk_spawn(self, spawn_chain, arg);
}

static void do_nothing(rk_proc *self, rk_term arg) {
    (void)self, (void)arg;
}

static void spawn_storm(rk_proc *self, rk_term arg) {
    rk_spawn(self, do_nothing, arg);
    rk_spawn(self, spawn_storm, arg);
}

static void talk_to_self(rk_proc *self, rk_term arg) {
    for (int i = 0; i < 100; i++)
        rk_send(self, rk_self(self), arg);
    for (;;)
        rk_send(self, rk_self(self), rk_receive(self, RK_FOREVER));
}

static void poll_mailbox(rk_proc *self, rk_term arg) {
    (void)arg;
    while (!rk_expect(self, RK_NO_WAIT, "never")) {
    }
}

static void say_done(rk_proc *self, rk_term parent) {
    for (int i = 0; i < 3; i++)
        rk_yield(self);
    rk_send(self, parent, rk_make(self, "done"));
}

/* Those that it starts are then buried under whatever `hog` starts. */
static void start_victims(rk_proc *self, rk_term parent) {
    for (int i = 0; i < 5; i++)
        rk_spawn(self, say_done, parent);
}

PROCESS_TEST_WITH(nothing_that_keeps_reaching_yield_points_starves_others, .schedulers = 1) {
    rk_proc_fn *hogs[] = {chatter, spawn_chain, spawn_storm, talk_to_self, poll_mailbox};
    for (size_t i = 0; i < sizeof hogs / sizeof *hogs; i++) {
        rk_spawn(self, start_victims, rk_self(self));
        rk_spawn(self, hogs[i], RK_NIL);
        rk_spawn(self, hogs[i], RK_NIL);
        check(rk_sleep(self, RK_MILLIS(2)));
        for (int victims = 0; victims < 5; victims++)
            check(rk_expect(self, RK_FOREVER, "done"));
    }
}

static atomic_long alive, most_alive;

static void branch(rk_proc *self, rk_term arg) {
    rk_term parent;
    long leaves, sum = 0;
    rk_assert_match(self, arg, "{%, %}", &parent, &leaves);
    for (int i = 0; leaves > 1 && i < 10; i++) {
        long now = ++alive;
        if (now > most_alive)
            most_alive = now;
        rk_spawn(self, branch, rk_make(self, "{%, %}", rk_self(self), leaves / 10));
    }
    for (int i = 0; leaves > 1 && i < 10; i++)
        sum += rk_int_value(rk_receive(self, RK_FOREVER));
    alive--;
    rk_send(self, parent, rk_int(self, leaves > 1 ? sum : 1));
}

PROCESS_TEST_WITH(a_tree_of_a_million_is_not_alive_at_once, .schedulers = 2) {
    rk_spawn(self, branch, rk_make(self, "{%, %}", rk_self(self), scaled(1000000)));
    check_int(rk_int_value(rk_receive(self, RK_FOREVER)), scaled(1000000));
    check_range(most_alive, 30, 20000);
}

static void say_arg(rk_proc *self, rk_term arg) {
    rk_send(self, rk_element(arg, 0), rk_element(arg, 1));
}

PROCESS_TEST_WITH(siblings_start_in_order_on_one_scheduler, .schedulers = 1, .spare_threads = 1) {
    for (int attempt = 0;; attempt++) {
        uint64_t hand_offs = runtime_stats(self).hand_offs;
        rk_yield(self);
        for (int i = 0; i < 10; i++)
            rk_spawn(self, say_arg, rk_make(self, "{%, %}", rk_self(self), i));
        bool in_order = true;
        for (int i = 0; i < 10; i++)
            in_order &= rk_int_value(rk_receive(self, RK_FOREVER)) == i;
        if (in_order)
            return;
        /* Only the system taking the thread away for milliseconds is an excuse. */
        check(runtime_stats(self).hand_offs > hand_offs || attempt < 3);
    }
}

static atomic_int arrived;

/* Neither of two can end unless both run at once, or one is handed off. */
static void meet(rk_proc *self, rk_term parent) {
    arrived++;
    while (arrived % 2 != 0) {
    }
    rk_send(self, parent, rk_make(self, "met"));
}

PROCESS_TEST_WITH(an_idle_scheduler_steals, .schedulers = 2) {
    while (runtime_stats(self).steals < 10) {
        rk_spawn(self, meet, rk_self(self));
        rk_spawn(self, meet, rk_self(self));
        check(rk_expect(self, RK_FOREVER, "met") && rk_expect(self, RK_FOREVER, "met"));
    }
}

static long context_switches(void) {
    struct rusage usage;
    check(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void hold_and_wait(rk_proc *self, rk_term arg) {
    rk_term token = new_token(self, 0);
    rk_expect(self, RK_SECONDS(3600), "never");
    wait_for_ever(self, rk_tuple2(self, arg, token));
}

TEST(an_idle_runtime_never_wakes) {
    if (RK_TSAN)
        skip_test("ThreadSanitizer has a thread that ticks");
    rk_runtime *runtime;
    rk_proc *self;
    check_ok(rk_start(&(rk_options){.schedulers = 4}, &runtime));
    check_ok(rk_attach(runtime, &self));
    for (int i = 0; i < 100; i++)
        rk_spawn(self, hold_and_wait, RK_NIL);
    /* Tidying and trimming go on for a second or so. Any periodic wake-up is more frequent than
     * this nap is long, and the nap itself is the one switch allowed. */
    for (long before = -2; context_switches() - before > 1;) {
        before = context_switches();
        usleep(600000);
    }
    rk_detach(self);
    rk_stop(runtime, 0);
    check_int(rk_join(runtime), 0);
}

/* Each round trip needs a sleeping scheduler woken, from a thread that is none. */
TEST(no_wake_up_is_lost) {
    rk_runtime *runtime;
    rk_proc *self;
    check_ok(rk_start(&(rk_options){.schedulers = 3}, &runtime));
    check_ok(rk_attach(runtime, &self));
    rk_term peer = rk_spawn(self, echo_server, RK_NONE);
    for (int i = 0; i < 3000; i++) {
        for (int64_t until = rk_now() + (int64_t)random_below(60000); rk_now() < until;) {
        }
        rk_send(self, peer, rk_make(self, "{%, %}", rk_self(self), i));
        check(rk_expect(self, RK_FOREVER, "%", i));
    }
    rk_detach(self);
    rk_stop(runtime, 0);
    check_int(rk_join(runtime), 0);
}

PROCESS_TEST(a_timeout_is_never_early) {
    for (int i = 0; i < 50; i++) {
        int64_t wanted = (int64_t)random_below(1500000), start = rk_now();
        if (i % 3 == 0)
            check(rk_sleep(self, RK_NANOS(wanted)));
        else if (i % 3 == 1)
            check(rk_is_none(rk_receive(self, RK_NANOS(wanted))));
        else
            check(!rk_expect(self, rk_deadline(RK_NANOS(wanted)), "_"));
        check(rk_now() - start >= wanted);
    }
}

PROCESS_TEST(time_saturates_and_takes_fractions) {
    static const rk_time half = RK_SECONDS(0.5);
    int count = 2;
    check_int(half.ns, 500000000);
    check_int(RK_MILLIS(count++).ns, 2000000);
    check_int(count, 3);
    check_int(rk_remaining(RK_SECONDS(-1)), 0);
    check_int(rk_remaining(rk_deadline(RK_SECONDS(1e30))), INT64_MAX);
    check_int(rk_remaining((rk_time){0}), INT64_MAX);
    check(rk_is_none(rk_receive(self, rk_deadline(RK_NO_WAIT))));
}

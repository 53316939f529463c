/* A process that keeps its thread does not keep its scheduler. Each hog here goes on until another
 * process has made progress, so without a hand-off the test hangs. */
#include "support/harness.h"
#include "support/probes.h"

#include "process/process.h"
#include "sched/worker.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static atomic_bool released;
static atomic_int hogging;

static void spinner(rk_proc *self, rk_term arg) {
    (void)self, (void)arg;
    hogging++;
    while (!released) {
    }
}

static void sleeper(rk_proc *self, rk_term arg) {
    (void)self, (void)arg;
    hogging++;
    while (!released)
        usleep(1000);
}

static void tick_beside(rk_proc *self, rk_proc_fn *hog) {
    rk_term ref, peer = rk_spawn(self, echo_server, RK_NONE);
    rk_spawn_monitor(self, hog, RK_NONE, &ref);
    wait_until(self, hogging == 1);
    for (int i = 0; i < 20; i++) {
        rk_send_after(self, RK_MILLIS(1), peer, rk_make(self, "{%, tick}", rk_self(self)));
        check(rk_expect(self, RK_FOREVER, "tick"));
    }
    released = true;
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, normal}", ref));
    check_range(runtime_stats(self).hand_offs, 1, INT64_MAX);
}

PROCESS_TEST_WITH(timers_and_processes_go_on_beside_a_loop, .schedulers = 1) {
    tick_beside(self, spinner);
}

PROCESS_TEST_WITH(timers_and_processes_go_on_beside_a_system_call, .schedulers = 1) {
    tick_beside(self, sleeper);
}

static void wake_then_spin(rk_proc *self, rk_term parent) {
    rk_send(self, parent, RK_NIL);
    spinner(self, parent);
}

PROCESS_TEST_WITH(a_process_woken_by_a_hog_is_not_left_behind_it, .schedulers = 1) {
    rk_spawn(self, wake_then_spin, rk_self(self));
    check_term(self, rk_receive(self, RK_FOREVER), "[]");
    released = true;
}

static void naps(rk_proc *self, rk_term arg) {
    (void)self, (void)arg;
    usleep(30000);
}

PROCESS_TEST_WITH(the_pool_of_spares_is_bounded_and_reused, .schedulers = 1, .spare_threads = 3) {
    rk_term ref;
    while (runtime_stats(self).hand_offs < 8) {
        for (int i = 0; i < 8; i++)
            rk_spawn_monitor(self, naps, RK_NONE, &ref);
        for (int i = 0; i < 8; i++)
            check(rk_expect(self, RK_FOREVER, "{'DOWN', _, process, _, normal}"));
    }
    check_range(runtime_stats(self).threads, 2, 6); /* with the reserve */
}

static void check_logged_of(rk_term pid, const char *text) {
    char name[32], line[256];
    rk_format(name, sizeof name, pid);
    (void)snprintf(line, sizeof line, "%s %s", name, text);
    check_logged(line);
}

PROCESS_TEST_WITH(a_long_stretch_is_reported_by_pid, .long_stretch = RK_MILLIS(20)) {
    rk_term pid = rk_spawn(self, sleeper, RK_NONE);
    wait_until(self, hogging == 1);
    check_logged_of(pid, "(sleeper): long stretch");
    released = true;
}

static void hog_when_told(rk_proc *self, rk_term arg) {
    rk_receive(self, RK_FOREVER);
    sleeper(self, arg);
}

static void watch_a_stall(rk_proc *self, rk_term arg) {
    (void)arg;
    rk_term others[8], hog = rk_spawn(self, hog_when_told, RK_NONE);
    wait_until_blocked(self, hog);
    for (int i = 0; i < 8; i++)
        wait_until_blocked(self, others[i] = rk_spawn(self, echo_server, RK_NONE));
    rk_send(self, hog, RK_NIL);
    wait_until(self, hogging == 1);
    for (int i = 0; i < 8; i++)
        rk_send(self, others[i], rk_make(self, "{%, alive}", rk_self(self)));
    check_logged("(echo_server): stalled: it shares a stack with ");
    check_logged_of(hog, "(hog_when_told), which is in a long stretch");
    released = true;
    for (int i = 0; i < 8; i++)
        check(rk_expect(self, RK_FOREVER, "alive"));
}

PROCESS_TEST_WITH(a_stall_behind_a_shared_stack_is_reported_and_ends, .schedulers = 1, .stacks = 1,
                  .long_stretch = RK_MILLIS(20)) {
    rk_term ref;
    rk_spawn_with(self, watch_a_stall, RK_NONE,
                  &(rk_spawn_options){.stack_size = 1 << 20, .monitor = &ref});
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, normal}", ref));
}

PROCESS_TEST_WITH(a_large_collection_hands_off_before_it_starts, .schedulers = 1) {
    rk_term list = count_to(self, 300000);
    rk_collect(self);
    rk_send_after(self, RK_SECONDS(100), rk_self(self), RK_NIL);
    /* The watchdog could get there first, but only if the thread were descheduled in between. */
    for (uint64_t before = UINT64_MAX - 1; runtime_stats(self).hand_offs != before + 1;) {
        rk_yield(self);
        before = runtime_stats(self).hand_offs;
        rk_collect(self);
    }
    check_int(rk_length(list), 300000);
}

/* What the watchdog does on finding a new worker asleep before its first task. */
PROCESS_TEST(suspecting_a_worker_with_no_task_leaves_no_record_locked) {
    rk_proc *first_record = rk__record_of(rk__term(0));
    wait_until(self, rk__peek(first_record) == 0); /* its process has started the test, and ends */
    rk__sched.options.hooks.suspect(0, 1);
    check_int(rk__peek(first_record), 0);
}

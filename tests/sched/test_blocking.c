/* Processes that are asleep in C get threads on demand, and at the limit the rest of the runtime
 * goes on. Each sleeper waits until the test lets it go, so a missing thread is a hang. */
#include "process/process.h"
#include "support/signals.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static sem_t gate;
static atomic_long inside;
static atomic_bool released;

__attribute__((constructor)) static void make_gate(void) {
    sem_init(&gate, 0, 0);
}

static void sleeps(rk_proc *self, rk_term arg) {
    inside++;
    while (sem_wait(&gate) != 0) {
    }
}

static void announces(rk_proc *self, rk_term arg) {
    rk_blocking_begin(self);
    sleeps(self, arg);
    rk_blocking_end(self);
}

static void spins(rk_proc *self, rk_term arg) {
    inside++;
    while (!released) {
    }
}

static void returns(rk_proc *self, rk_term arg) {}

static void start(rk_proc *self, rk_proc_fn *fn, long count) {
    rk_term ref;
    while (count-- > 0)
        rk_spawn_monitor(self, fn, RK_NONE, &ref);
}

static void finish(rk_proc *self, long count) {
    released = true;
    for (long i = 0; i < count; i++)
        sem_post(&gate);
    for (long i = 0; i < count; i++)
        check_down("normal");
}

/* Timers and the poller work. */
static void check_alive(rk_proc *self) {
    int ends[2];
    for (int i = 0; i < 5; i++)
        check(rk_sleep(self, RK_MILLIS(1)));
    check_int(pipe(ends), 0);
    check_status(rk_fd_wait(self, ends[0], RK_READABLE, RK_MILLIS(1), NULL), RK_TIMEOUT);
    check_int(write(ends[1], "", 1), 1);
    check_ok(rk_fd_wait(self, ends[0], RK_READABLE, PATIENCE, NULL));
    close(ends[0]);
    close(ends[1]);
}

PROCESS_TEST_WITH(thousands_sleep_at_once_and_then_their_threads_end, .schedulers = 2) {
    long each = multitude(1000);
    start(self, sleeps, each);
    start(self, announces, each);
    wait_until(self, inside == 2 * each);
    check_alive(self);
    finish(self, 2 * each);
    wait_until(self, runtime_stats(self).threads <= 2 + 32);
    check_int(times_logged("limit of threads"), 0);
}

static void go_past_the_limit(rk_proc *self, rk_proc_fn *fn, long count) {
    /* Any process may sleep on an emulator's own locks, and would then be held with the rest. */
    if (under_emulation())
        rk__become_essential(self);
    start(self, fn, count);
    wait_until(self, times_logged("the limit of threads that ") > 0);
    wait_until(self, inside >= 24);
    check_alive(self);
    check_range(inside, 24, 28);
    if (fn == announces) /* new processes still start */
        check_term(self, exit_reason_of(self, returns, RK_NIL), "normal");
    finish(self, count);
}

#define LIMITED .schedulers = 2, .spare_threads = 4, .blocking_threads = 20

PROCESS_TEST_WITH(just_past_the_limit_unannounced_calls_wait, LIMITED) {
    go_past_the_limit(self, sleeps, 27);
}

PROCESS_TEST_WITH(ten_times_the_limit_of_unannounced_calls_wait, LIMITED) {
    go_past_the_limit(self, sleeps, 260);
}

PROCESS_TEST_WITH(ten_times_the_limit_of_announced_calls_wait, LIMITED) {
    go_past_the_limit(self, announces, 260);
}

static int64_t thread_cpu_time(void) {
    struct timespec time;
    check_int(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time), 0);
    return RK_SECONDS(time.tv_sec).ns + time.tv_nsec;
}

static void computes_twice(rk_proc *self, rk_term arg) {
    rk_receive(self, RK_FOREVER);
    for (int i = 0; i < 2; i++) {
        for (int64_t until = thread_cpu_time() + RK_MILLIS(20).ns; thread_cpu_time() < until;) {
        }
        check_alive(self);
    }
}

PROCESS_TEST_WITH(a_process_that_has_computed_does_not_wait_for_the_sleepers, LIMITED) {
    rk_term ref, pid = rk_spawn_monitor(self, computes_twice, RK_NONE, &ref);
    wait_until_blocked(self, pid);
    start(self, sleeps, 40);
    wait_until(self, inside >= 26);
    rk_send(self, pid, rk_atom("go"));
    check_down("normal");
    check_range(inside, 26, 28);
    finish(self, 40);
}

/* RLIMIT_NPROC does not bind root, so root passes for another user meanwhile. */
static void refuse_threads(bool refuses) {
    static struct rlimit usual;
    static bool was_root;
    if (refuses) {
        check_int(getrlimit(RLIMIT_NPROC, &usual), 0);
        if ((was_root = getuid() == 0) && setresuid(65534, 65534, 0) != 0)
            skip_test("there is no other user to pass for");
    }
    check_int(setrlimit(RLIMIT_NPROC, refuses ? &(struct rlimit){0, usual.rlim_max} : &usual), 0);
    if (!refuses && was_root)
        check(setresuid(0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
}

static void outlast_a_refusal(rk_proc *self, rk_proc_fn *fn, long before) {
    if (under_emulation())
        skip_test("an emulator needs threads of its own");
    start(self, fn, before);
    wait_until(self, inside == before);
    refuse_threads(true);
    start(self, fn, 100);
    wait_until(self, times_logged("the limit of threads that the system sets") > 0);
    check_alive(self);
    check_range(inside, before, before + 99);
    refuse_threads(false);
    wait_until(self, inside == before + 100); /* though no call has returned */
    finish(self, before + 100);
}

PROCESS_TEST_WITH(a_refused_thread_is_logged_and_asked_for_again, .schedulers = 2) {
    outlast_a_refusal(self, announces, 60);
}

PROCESS_TEST_WITH(a_refusal_among_few_threads_leaves_some_for_timers, .schedulers = 2) {
    outlast_a_refusal(self, sleeps, 16);
}

static void naps(rk_proc *self, rk_term arg) {
    rk_blocking_begin(self);
    usleep(1000);
    rk_blocking_end(self);
}

PROCESS_TEST_WITH(with_no_thread_to_spare_calls_take_turns, .schedulers = 2) {
    if (under_emulation())
        skip_test("an emulator needs threads of its own");
    refuse_threads(true);
    start(self, naps, 100);
    finish(self, 100);
    wait_until(self, times_logged("the limit of threads that the system sets") > 0);
    refuse_threads(false);
}

PROCESS_TEST_WITH(a_process_that_waits_for_a_thread_can_be_killed, .schedulers = 1,
                  .spare_threads = 1) {
    start(self, announces, 2);
    wait_until(self, inside == 2 && times_logged("that spare_threads sets") == 1);
    rk_term waiter = rk_spawn(self, announces, RK_NONE);
    check_alive(self);
    kill_and_wait(self, waiter);
    check_int(inside, 2);
    finish(self, 2);
}

PROCESS_TEST_WITH(processes_that_compute_get_few_threads, .schedulers = 1, .spare_threads = 2,
                  .blocking_threads = 1000) {
    start(self, spins, 100);
    wait_until(self, inside >= 3);
    check_alive(self);
    check_range(inside, 3, RK_TSAN || RK_ASAN ? 50 : 12);
    finish(self, 100);
}

static void ends_unbegun(rk_proc *self, rk_term arg) {
    rk_no_yield_begin(self);
    rk_blocking_end(self);
}

static void ends_the_other_kind(rk_proc *self, rk_term arg) {
    rk_blocking_begin(self);
    rk_no_yield_end(self);
}

static void waits_inside(rk_proc *self, rk_term arg) {
    rk_blocking_begin(self);
    rk_blocking_begin(self);
    rk_blocking_end(self);
    rk_receive(self, RK_FOREVER);
}

static void end_region(rk_proc *self, void *unused) {
    rk_blocking_end(self);
}

static void exits_inside(rk_proc *self, rk_term reason) {
    rk_cleanup_push(self, end_region, NULL);
    rk_blocking_begin(self);
    rk_exit(self, reason);
}

static void misuse_regions(rk_proc *self) {
    check_term_contains(self, exit_reason_of(self, ends_unbegun, RK_NIL), "not in a blocking");
    check_term_contains(self, exit_reason_of(self, ends_the_other_kind, RK_NIL),
                        "not in a no-yield");
    check_term_contains(self, exit_reason_of(self, waits_inside, RK_NIL),
                        "inside a blocking region");
    check_term(self, exit_reason_of(self, exits_inside, rk_atom("early")), "early");
    for (int i = 0; i < 20; i++) {
        rk_blocking_begin(self);
        rk_send(self, rk_self(self), rk_atom("sent"));
        usleep(i % 10 == 9 ? 3000 : 0);
        rk_set_errno(EDOM);
        rk_blocking_end(self);
        check_int(rk_errno(), EDOM);
        check_next("sent");
    }
}

TEST(regions_nest_and_misuse_ends_one_process) {
    run_as_process(misuse_regions, &(rk_options){.schedulers = 1});
    run_as_process(misuse_regions, &(rk_options){.seed = 7});
}

static void notes_its_return(rk_proc *self, rk_term parent) {
    rk_blocking_begin(self);
    sleeps(self, parent);
    rk_send(self, parent, rk_atom("returned"));
    rk_blocking_end(self);
    fail_test("the kill was not heeded");
}

PROCESS_TEST_WITH(a_kill_waits_for_the_end_and_the_call_is_no_long_stretch, .schedulers = 1,
                  .long_stretch = RK_MILLIS(200)) {
    rk_term ref, pid = rk_spawn_monitor(self, notes_its_return, rk_self(self), &ref);
    wait_until(self, inside == 1);
    rk_kill(self, pid);
    rk_sleep(self, RK_MILLIS(400));
    sem_post(&gate);
    check_next("returned");
    check_down("killed");
    check_int(times_logged("(notes_its_return): long stretch"), 0);
}

static void sleeps_and_then_computes(rk_proc *self, rk_term micros) {
    rk_blocking_begin(self);
    usleep((useconds_t)rk_int_value(micros));
    rk_blocking_end(self);
    for (size_t before = times_logged("long stretch"); times_logged("long stretch") == before;) {
    }
}

PROCESS_TEST_WITH(a_long_stretch_is_reported_after_an_announced_call_too, .schedulers = 1,
                  .long_stretch = RK_MILLIS(100)) {
    for (long micros = 1000; micros <= 100000; micros *= 100)
        check_term(self, exit_reason_of(self, sleeps_and_then_computes, rk_int(self, micros)),
                   "normal");
}

static atomic_long most_inside;

static void naps_often(rk_proc *self, rk_term arg) {
    while (most_inside < 8) {
        long now = ++inside;
        if (now > most_inside)
            most_inside = now;
        usleep(300);
        inside--;
        rk_yield(self);
    }
}

PROCESS_TEST_WITH(calls_shorter_than_a_tick_are_found_and_overlap, .schedulers = 1) {
    if (RK_TSAN)
        skip_test("a hand-off takes longer than these calls");
    start(self, naps_often, 64);
    finish(self, 64);
}

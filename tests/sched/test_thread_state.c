/* What C keeps for each thread: errno and the floating-point mode follow a process, and a process
 * can stay on one thread for the rest. */
#include "support/harness.h"
#include "support/probes.h"

#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <stdlib.h>

static __thread long per_thread;

static __attribute__((noinline)) long bump_per_thread(void) {
    __asm__ volatile("" ::: "memory");
    return ++per_thread;
}

static void count_on_thread(rk_proc *self, rk_term arg) {
    long count = rk_int_value(arg);
    rk_term from = rk_receive(self, RK_FOREVER);
    check_int(bump_per_thread(), ++count);
    rk_sleep(self, RK_MICROS(50));
    rk_send(self, from, rk_int(self, count));
    rk_hibernate(self, count_on_thread, rk_int(self, count));
}

STRESSED_TEST(a_process_with_its_own_thread_has_it_to_itself) {
    rk_term pids[4];
    for (int i = 0; i < 4; i++)
        pids[i] = rk_spawn_with(self, count_on_thread, rk_int(self, 0),
                                &(rk_spawn_options){.own_thread = true});
    for (int round = 1; round <= 20; round++) {
        for (int i = 0; i < 4; i++) {
            rk_send(self, pids[i], rk_self(self));
            check(rk_expect(self, RK_FOREVER, "%", round));
        }
    }
    long threads = status_figure("Threads"), spares = (long)runtime_stats(self).threads;
    for (int i = 0; i < 4; i++)
        rk_kill(self, pids[i]);
    wait_until(self, status_figure("Threads") - (long)runtime_stats(self).threads ==
                         threads - spares - 4);
}

static void keep_errno(rk_proc *self, rk_term own) {
    check_int(errno, 0);
    for (int i = 0; i < 200; i++) {
        errno = 0;
        long number = strtol(i % 2 ? "99999999999999999999999" : "12", NULL, 10);
        check_int(errno, number == 12 ? 0 : ERANGE);
        errno = (int)rk_int_value(own);
        if (i % 8 == 0)
            rk_sleep(self, RK_MICROS(20));
        else
            rk_yield(self);
        check_int(errno, rk_int_value(own));
        rk_set_errno(rk_errno() + 1);
        check_int(errno, rk_int_value(own) + 1);
    }
}

/* Runs 16 processes, of which every other one is compact, and waits for them to end normally. */
static void run_sixteen(rk_proc *self, rk_proc_fn *fn) {
    rk_term ref;
    for (int i = 0; i < 16; i++)
        rk_spawn_with(self, fn, rk_int(self, i * 100003),
                      &(rk_spawn_options){.compact = i / 4 % 2, .monitor = &ref});
    for (int i = 0; i < 16; i++)
        check(rk_expect(self, RK_FOREVER, "{'DOWN', _, process, _, normal}"));
}

STRESSED_TEST_WITH(errno_belongs_to_the_process, .schedulers = 4) {
    run_sixteen(self, keep_errno);
}

static const int roundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
static volatile double one = 1, three = 3;

/* On x86-64, doubles and long doubles have a mode each. */
typedef struct {
    double narrow;
    long double wide;
} thirds;

static __attribute__((noinline)) thirds divide(void) {
    return (thirds){one / three, (long double)one / three};
}

static void check_rounding(int mode, thirds expected) {
    thirds found = divide();
    check_int(fegetround(), mode);
    check(found.narrow == expected.narrow && found.wide == expected.wide);
}

static thirds usual_thirds;

static void keep_rounding(rk_proc *self, rk_term own) {
    check_rounding(FE_TONEAREST, usual_thirds);
    int mode = roundings[rk_int_value(own) % 4];
    fesetround(mode);
    thirds expected = divide();
    for (int i = 0; i < 50; i++) {
        rk_sleep(self, RK_MICROS(i % 2));
        rk_yield(self);
        check_rounding(mode, expected);
    }
}

STRESSED_TEST_WITH(the_floating_point_mode_belongs_to_the_process, .schedulers = 3) {
    usual_thirds = divide();
    run_sixteen(self, keep_rounding);
    run_sixteen(self, keep_rounding);
    check_rounding(FE_TONEAREST, usual_thirds);
}

static void crash_in_another_mode(rk_proc *self, rk_term arg) {
    fesetround(FE_UPWARD);
#ifdef __GLIBC__
    feenableexcept(FE_DIVBYZERO);
#endif
    rk_yield(self);
    rk_assert_match(self, arg, "ok");
}

PROCESS_TEST_WITH(a_crash_leaves_no_mode_behind, .schedulers = 1, .log_level = RK_LOG_OFF) {
    usual_thirds = divide();
    rk_term ref;
    rk_spawn_monitor(self, crash_in_another_mode, RK_NIL, &ref);
    /* Raises the flags that the other process traps on, between its turns. */
    do
        check(one / (one - one) > 0 && (long double)one / (one - one) > 0);
    while (!rk_expect(self, RK_MICROS(1), "{'DOWN', _, process, _, {badmatch, _}}"));
    check_rounding(FE_TONEAREST, usual_thirds);
    check_term(self, exit_reason_of(self, keep_rounding, rk_int(self, 0)), "normal");
}

static void report_rounding(rk_proc *self, rk_term arg) {
    (void)arg;
    rk_exit(self, rk_int(self, fegetround()));
}

static rk_term return_rounding(rk_proc *self, rk_term arg) {
    (void)arg;
    return rk_int(self, fegetround());
}

static void check_the_hosts_mode(rk_proc *self) {
    check_int(fegetround(), FE_DOWNWARD);
    fesetround(FE_UPWARD);
    check_int(rk_int_value(exit_reason_of(self, report_rounding, RK_NONE)), FE_DOWNWARD);
    rk_term mode;
    check_ok(rk_offload(self, return_rounding, RK_NONE, RK_FOREVER, &mode));
    check_int(rk_int_value(mode), FE_DOWNWARD);
}

TEST(new_processes_and_threads_have_the_mode_that_the_runtime_started_in) {
    fesetround(FE_DOWNWARD);
    run_as_process(check_the_hosts_mode, NULL);
}

static pthread_mutex_t recursive;
static int holders;

static void hold_mutex(rk_proc *self, rk_term sink) {
    for (int i = 0; i < 10; i++) {
        rk_no_yield_begin(self);
        pthread_mutex_lock(&recursive);
        check_int(++holders, 1);
        for (int sends = 0; sends < 3000; sends++) /* more than a slice */
            rk_send(self, sink, RK_NIL);
        holders--;
        check(pthread_mutex_unlock(&recursive) == 0);
        rk_no_yield_end(self);
    }
}

PROCESS_TEST_WITH(a_no_yield_region_keeps_a_recursive_mutex_to_one_process, .schedulers = 1) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    check(pthread_mutex_init(&recursive, &attributes) == 0);
    rk_term ref, sink = rk_spawn(self, wait_for_ever, RK_NONE);
    for (int i = 0; i < 3; i++)
        rk_spawn_monitor(self, hold_mutex, sink, &ref);
    for (int i = 0; i < 3; i++)
        check(rk_expect(self, RK_FOREVER, "{'DOWN', _, process, _, normal}"));
}

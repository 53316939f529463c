/* Processes share stacks, and none can tell. */
#include "support/harness.h"
#include "support/probes.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Waits at the bottom of some frames that are full of its own pattern, and point to each other. */
static void nest(rk_proc *self, long id, int depth, const long *outer) {
    long frame[24];
    for (int i = 0; i < 24; i++)
        frame[i] = id * 1000 + depth;
    rk_term term = rk_make(self, "{%, %}", id, depth);
    if (depth > 0)
        nest(self, id, depth - 1, frame);
    if (depth % 4 == 0)
        check(rk_expect(self, RK_FOREVER, "step"));
    for (int i = 0; i < 24; i++)
        check_int(frame[i], id * 1000 + depth);
    check(!outer || outer[23] == frame[0] + 1);
    check(rk_match(self, term, "{%, %}", id, depth));
}

static void nester(rk_proc *self, rk_term id) {
    nest(self, rk_int_value(id), 12, NULL);
}

STRESSED_TEST_WITH(frames_come_back_where_they_were, .schedulers = 8, .stacks = 3) {
    enum {
        COUNT = 500
    };
    rk_term pids[COUNT], ref;
    for (long i = 0; i < COUNT; i++)
        pids[i] = rk_spawn_monitor(self, nester, rk_int(self, i), &ref);
    for (long i = 0; i < COUNT; i++)
        wait_until_blocked(self, pids[i]);
    for (int step = 0; step < 4; step++) {
        for (long i = 0; i < COUNT; i++)
            rk_send(self, pids[i * 7 % COUNT], rk_make(self, "step"));
        rk_sleep(self, RK_MILLIS(2));
    }
    for (long i = 0; i < COUNT; i++)
        check(rk_expect(self, RK_FOREVER, "{'DOWN', _, process, _, normal}"));
    check_range(runtime_stats(self).evictions, COUNT, INT64_MAX);
    check_range(runtime_stats(self).stacks, 3, 3 + 8 + 32);
}

PROCESS_TEST(far_more_processes_wait_than_the_system_has_mappings) {
    const long count = scaled(100000);
    rk_term pids = RK_NIL;
    for (long i = 0; i < count; i++)
        pids = rk_cons(self, rk_spawn(self, echo_server, RK_NONE), pids);
    RK_FOR_EACH(pid, pids)
        rk_send(self, pid, rk_make(self, "{%, 1}", rk_self(self)));
    for (long i = 0; i < count; i++)
        check(rk_expect(self, RK_FOREVER, "1"));
    check_int(runtime_stats(self).processes, count + 1);
}

PROCESS_TEST(nothing_is_copied_while_stacks_are_plenty) {
    for (long i = 0; i < 500; i++)
        wait_until_blocked(self, rk_spawn(self, wait_for_ever, RK_NONE));
    check_int(runtime_stats(self).evictions, 0);
}

PROCESS_TEST_WITH(kept_stacks_are_shared_before_the_pool_grows, .schedulers = 1, .stacks = 8) {
    for (long i = 0; i < 100; i++)
        wait_until_blocked(self, rk_spawn(self, wait_for_ever, RK_NONE));
    check_int(runtime_stats(self).stacks, 8);
}

static void hibernate_then_echo(rk_proc *self, rk_term arg) {
    rk_hibernate(self, echo_server, arg);
}

static void wake_both(rk_proc *self, rk_term pids) {
    rk_term keeper, frameless;
    rk_assert_match(self, pids, "{%, %}", &keeper, &frameless);
    rk_send(self, keeper, rk_make(self, "first"));
    rk_send(self, frameless, rk_make(self, "{%, second}", keeper));
}

/* The one woken last runs first, and needs a stack. Ours is first in the pool, and cannot be had,
 * since we have kept it and have been woken; but the other three can. */
PROCESS_TEST_WITH(a_woken_keeper_hides_no_other_stack, .schedulers = 1, .stacks = 4) {
    rk_term frameless = rk_spawn(self, hibernate_then_echo, RK_NONE);
    wait_until_blocked(self, frameless);
    for (int i = 0; i < 3; i++)
        wait_until_blocked(self, rk_spawn(self, wait_for_ever, RK_NONE));
    rk_spawn_with(self, wake_both, rk_tuple2(self, rk_self(self), frameless),
                  &(rk_spawn_options){.own_stack = true});
    check(rk_expect(self, RK_FOREVER, "second"));
    check_int(runtime_stats(self).stacks, 4);
}

static void lend_a_local(rk_proc *self, rk_term parent) {
    volatile long local = 42;
    rk_send(self, parent, rk_uint(self, (uintptr_t)&local));
    rk_receive(self, RK_FOREVER);
    rk_exit(self, rk_int(self, local));
}

PROCESS_TEST_WITH(an_own_stack_stays_in_place, .stacks = 1) {
    rk_term ref, pid = rk_spawn_with(self, lend_a_local, rk_self(self),
                                     &(rk_spawn_options){.own_stack = true, .monitor = &ref});
    volatile long *local = (volatile long *)rk_uint_value(rk_receive(self, RK_FOREVER));
    for (int i = 0; i < 100; i++)
        wait_until_blocked(self, rk_spawn(self, wait_for_ever, RK_NONE));
    check_int((*local)++, 42);
    rk_send(self, pid, RK_NIL);
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, 43}", ref));
}

static __attribute__((noinline)) long dig(volatile const char *above, long depth) {
    volatile char frame[1000] = {(char)(*above + 1)};
    return depth == 0 ? frame[0] : dig(frame, depth - 1) + frame[1];
}

static void digger(rk_proc *self, rk_term depth) {
    (void)self;
    dig("", rk_int_value(depth));
}

PROCESS_TEST(an_own_stack_has_the_size_asked_for_or_the_default) {
    rk_term ref;
    rk_spawn_with(self, digger, rk_int(self, 8000),
                  &(rk_spawn_options){.stack_size = 32 << 20, .monitor = &ref});
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, normal}", ref));
    rk_spawn_with(self, digger, rk_int(self, 500),
                  &(rk_spawn_options){.own_stack = true, .monitor = &ref});
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, normal}", ref));
}

static bool is_resident(uintptr_t address) {
    unsigned char flags;
    check(mincore((void *)(address & -(uintptr_t)getpagesize()), 1, &flags) == 0);
    return flags & 1;
}

/* A sanitizer moves no frame as large as this off the stack. */
static __attribute__((noinline)) void fill_a_large_frame(void) {
    char frame[300000];
    explicit_bzero(frame, sizeof frame);
}

static void dig_and_wait(rk_proc *self, rk_term parent) {
    uintptr_t deep = (uintptr_t)__builtin_frame_address(0) - 200000;
    fill_a_large_frame();
    check(is_resident(deep));
    rk_send(self, parent, rk_uint(self, deep));
    echo_server(self, RK_NONE);
}

PROCESS_TEST(the_deep_part_of_a_kept_stack_is_given_back) {
    rk_term pid = rk_spawn(self, dig_and_wait, rk_self(self));
    uintptr_t deep = rk_uint_value(rk_receive(self, RK_FOREVER));
    wait_until(self, !is_resident(deep));
    rk_send(self, pid, rk_make(self, "{%, intact}", rk_self(self)));
    check(rk_expect(self, RK_FOREVER, "intact"));
}

static rk_proc_fn *overflower;

static void start_overflower(rk_proc *self) {
    rk_spawn_with(self, overflower, rk_int(self, 1000000),
                  &(rk_spawn_options){.name = rk_atom("abyss")});
    rk_sleep(self, RK_FOREVER);
}

static void overflow(void) {
    (void)signal(SIGSEGV, SIG_DFL);
    run_as_process(start_overflower, NULL);
}

TEST(a_stack_overflow_is_reported_as_one) {
    overflower = digger;
    check_int(exit_status_of(overflow), 128 + SIGSEGV);
    check_contains(captured_log(), "stack overflow in process <0.");
    check_contains(captured_log(), "(abyss)");
    check_contains(captured_log(), "dig");
}

static void leap(rk_proc *self, rk_term arg) {
    volatile char frame[3 << 20];
    __asm__ volatile("" : : "r"(frame) : "memory");
    frame[0] = 1;
    rk_send(self, arg, rk_int(self, frame[0]));
}

TEST(a_frame_larger_than_the_guard_does_not_jump_it) {
    overflower = leap;
    check_int(exit_status_of(overflow), 128 + SIGSEGV);
    check_contains(captured_log(), "stack overflow");
}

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

static void fail_calls(rk_proc *self, rk_term own) {
    for (int i = 0; i < 2000; i++) {
        rk_set_errno((int)rk_int_value(own));
        check_int(rk_errno(), rk_int_value(own));
        rk_yield(self);
    }
}

PROCESS_TEST_WITH(errno_is_read_from_the_present_thread, .schedulers = 4) {
    rk_term ref;
    for (int i = 1; i <= 16; i++)
        rk_spawn_monitor(self, fail_calls, rk_int(self, i), &ref);
    for (int i = 1; i <= 16; i++)
        check(rk_expect(self, RK_FOREVER, "{'DOWN', _, process, _, normal}"));
}

static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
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
    rk_term ref, sink = rk_spawn(self, wait_for_ever, RK_NONE);
    for (int i = 0; i < 3; i++)
        rk_spawn_monitor(self, hold_mutex, sink, &ref);
    for (int i = 0; i < 3; i++)
        check(rk_expect(self, RK_FOREVER, "{'DOWN', _, process, _, normal}"));
}

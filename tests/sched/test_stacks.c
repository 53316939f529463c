/* Processes have private stacks, as far as the option and the system's limits allow. */
#include "process/lifecycle/spawn.h"
#include "sched/stack/budget.h"
#include "support/harness.h"
#include "support/probes.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* Lends an address in its frame, since a sanitizer may move a local off the stack. */
static void lend_a_local(rk_proc *self, rk_term parent) {
    volatile long *local = __builtin_alloca(sizeof *local);
    *local = -1;
    rk_send(self, parent, rk_uint(self, (uintptr_t)local));
    rk_receive(self, RK_FOREVER);
    rk_send(self, parent, rk_int(self, *local));
}

typedef rk_term spawner(rk_proc *self, rk_proc_fn *fn, rk_term arg,
                        const rk_spawn_options *options);

/* Writes to a local of each of `count` waiting processes, and returns how many found it there. */
static long lend_locals(rk_proc *self, long count, spawner *spawn,
                        const rk_spawn_options *options) {
    struct {
        rk_term pid;
        uintptr_t local;
    } *lenders = calloc((size_t)count, sizeof *lenders);
    for (long i = 0; i < count; i++) {
        lenders[i].pid = spawn(self, lend_a_local, rk_self(self), options);
        lenders[i].local = rk_uint_value(rk_receive(self, RK_FOREVER));
    }
    long distinct = 0;
    for (long i = 0; i < count; i++)
        *(volatile long *)lenders[i].local = i;
    for (long i = 0; i < count; i++) {
        rk_send(self, lenders[i].pid, RK_NIL);
        distinct += rk_int_value(rk_receive(self, RK_FOREVER)) == i;
    }
    free(lenders);
    return distinct;
}

static bool overflow_was_logged(void) {
    return strstr(captured_log(), "private stacks") != NULL;
}

PROCESS_TEST(thousands_of_processes_can_lend_their_locals) {
    check_int(lend_locals(self, scaled(5000), rk_spawn_with, NULL), scaled(5000));
    check_int(runtime_stats(self).evictions, 0);
    check(!overflow_was_logged());
}

PROCESS_TEST_WITH(older_kernels_get_private_stacks_too, .no_guard_regions = true) {
    check_range(runtime_stats(self).max_stacks, 1, rk__os_memory_limits().mappings / 4);
    check_int(lend_locals(self, scaled(3000), rk_spawn_with, NULL), scaled(3000));
}

PROCESS_TEST_WITH(the_first_process_past_the_limit_is_logged, .schedulers = 1, .stacks = 20) {
    check_int(runtime_stats(self).max_stacks, 20);
    for (int round = 0; round < 3; round++)
        check_int(lend_locals(self, 19, rk_spawn_with, NULL), 19);
    check(!overflow_was_logged());

    check_range(lend_locals(self, 200, rk_spawn_with, NULL), 19, 19 + 20 + 1);
    check_logged(
        "(lend_a_local): all 20 private stacks that the option `stacks` allows are in use");
    clear_log();
    lend_locals(self, 200, rk_spawn_with, NULL);
    check_int(lend_locals(self, 19, rk_spawn_with, NULL), 19);
    check(!overflow_was_logged());
}

PROCESS_TEST_WITH(own_stacks_and_the_runtimes_processes_pass_the_limit, .stacks = 1) {
    check_int(lend_locals(self, 50, rk_spawn_with, &(rk_spawn_options){.own_stack = true}), 50);
    check_int(lend_locals(self, 50, rk__spawn_private, NULL), 50);
    check(!overflow_was_logged());
}

static rk_term computes_a_loan(rk_proc *self, rk_term parent) {
    lend_a_local(self, parent);
    return RK_NIL;
}
RK_REGISTER(computes_a_loan);

PROCESS_TEST_WITH(producers_pass_the_limit, .stacks = 1) {
    rk_term placeholders[10];
    for (size_t i = 0; i < RK_COUNT_OF(placeholders); i++) {
        placeholders[i] = rk_compute(self, 0, computes_a_loan, rk_self(self));
        rk_receive(self, RK_FOREVER);
    }
    check(!overflow_was_logged());
    check_int(runtime_stats(self).evictions, 0);
    for (size_t i = 0; i < RK_COUNT_OF(placeholders); i++)
        RK_KEEP_ALIVE(placeholders[i]);
}

static const rk_supervisor pool = {.strategy = RK_DYNAMIC,
                                   .children = RK_CHILDREN({.id = "child", .run = wait_for_ever})};

PROCESS_TEST_WITH(a_supervisor_passes_the_limit_from_its_first_run, .stacks = 1) {
    wait_until_blocked(self, rk__spawn_private(self, wait_for_ever, RK_NONE, NULL));
    rk_supervisor_start_link(self, &pool, RK_NONE);
    check(!overflow_was_logged());
}

PROCESS_TEST_WITH(stress_shows_a_lent_local, .schedulers = 1, .stress = true) {
    check_range(lend_locals(self, 20, rk_spawn_with, NULL), 0, 3);
    check(!overflow_was_logged());
}

PROCESS_TEST_WITH(stress_with_unlimited_stacks_shares_none, .stress = true, .stacks = SIZE_MAX) {
    check_int(lend_locals(self, 20, rk_spawn_with, NULL), 20);
}

PROCESS_TEST(there_can_be_more_own_stacks_than_mappings) {
    if (runtime_stats(self).max_stacks < 65536)
        skip_test("stacks need mappings here, or memory is short");
    for (long i = 0; i < 40000; i++)
        rk_spawn_with(self, wait_for_ever, RK_NONE,
                      &(rk_spawn_options){.own_stack = true, .stack_size = i % 8 ? 0 : 64 << 10});
}

static void hibernate(rk_proc *self, rk_term arg) {
    rk_hibernate(self, wait_for_ever, arg);
}

PROCESS_TEST_WITH(hibernating_processes_hold_no_stack, .schedulers = 1, .stacks = 2) {
    for (int i = 0; i < 100; i++)
        wait_until_blocked(self, rk_spawn(self, hibernate, RK_NONE));
    check_int(lend_locals(self, 1, rk_spawn_with, NULL), 1);
    check(!overflow_was_logged());
}

PROCESS_TEST_WITH(free_stacks_are_unmapped, .schedulers = 1, .stacks = 1000) {
    long count = scaled(900) + 90;
    lend_locals(self, count, rk_spawn_with, NULL);
    wait_until(self, runtime_stats(self).stacks < 20);
    check_int(lend_locals(self, count, rk_spawn_with, NULL), count);
}

static void wait_in_thousands(rk_proc *self) {
    lend_locals(self, 3000, rk_spawn_with, NULL);
    check_logged("private stacks that the limit on data allows");
    rk_builder large = {0};
    rk_builder_extend(self, &large, 200 << 20);
}

TEST(stacks_leave_most_of_the_data_limit_to_heaps) {
    if (RK_ASAN || RK_TSAN || under_emulation())
        skip_test("a sanitizer or an emulator maps more than the limit");
    check(setrlimit(RLIMIT_DATA, &(struct rlimit){500 << 20, 500 << 20}) == 0);
    run_as_process(wait_in_thousands, &(rk_options){.schedulers = 2});
}

TEST(the_budget_is_an_eighth_of_the_tightest_limit) {
    const size_t span = 1 << 20, gigabyte = 1 << 30, page = (size_t)getpagesize();
    const size_t gigabyte_of_resident_stacks = gigabyte / 8 / (page + span / page * 8);
    const rk__memory_limits none = {SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, 65530};
    rk__memory_limits limits = none;
    check_int(rk__stacks_budget(65536, span, true, &limits).private_stacks, 65536);
    check_int(rk__stacks_budget(65536, span, true, &limits).shared_stacks, 2048);
    check_int(rk__stacks_budget(65536, span, false, &limits).private_stacks, 16382);

    size_t *mapped[] = {&limits.address_space, &limits.data, &limits.commit};
    for (size_t i = 0; i < RK_COUNT_OF(mapped); i++) {
        limits = none;
        *mapped[i] = gigabyte;
        check_int(rk__stacks_budget(SIZE_MAX, span, true, &limits).private_stacks, 128);
        check_int(rk__stacks_budget(SIZE_MAX, span, true, &limits).shared_stacks, 32);
        *mapped[i] = span;
        check_int(rk__stacks_budget(SIZE_MAX, span, true, &limits).shared_stacks, 1);
    }

    limits = none;
    limits.machine = gigabyte;
    check_int(rk__stacks_budget(65536, span, true, &limits).private_stacks,
              gigabyte_of_resident_stacks);
    check(rk__stacks_budget(SIZE_MAX, span, true, &limits).private_stacks > gigabyte);
    limits.group = gigabyte;
    check_int(rk__stacks_budget(SIZE_MAX, span, true, &limits).private_stacks,
              gigabyte_of_resident_stacks);
    check_contains(rk__stacks_budget(SIZE_MAX, span, true, &limits).bound_by, "cgroup");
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

PROCESS_TEST(the_deep_part_of_an_idle_stack_is_given_back) {
    rk_term pid = rk_spawn(self, dig_and_wait, rk_self(self));
    uintptr_t deep = rk_uint_value(rk_receive(self, RK_FOREVER));
    wait_until(self, !is_resident(deep));
    rk_send(self, pid, rk_make(self, "{%, intact}", rk_self(self)));
    check(rk_expect(self, RK_FOREVER, "intact"));
}

static rk_proc_fn *overflower;
static rk_spawn_options overflower_options;
static bool no_guard_regions;

static void start_overflower(rk_proc *self) {
    overflower_options.name = rk_atom("abyss");
    rk_spawn_with(self, overflower, rk_int(self, 1000000), &overflower_options);
    rk_sleep(self, RK_FOREVER);
}

static void overflow(void) {
    (void)signal(SIGSEGV, SIG_DFL);
    run_as_process(start_overflower, &(rk_options){.no_guard_regions = no_guard_regions});
}

TEST(a_stack_overflow_is_reported_as_one) {
    overflower = digger;
    const rk_spawn_options kinds[] = {{0}, {.compact = true}, {.stack_size = 64 << 10}};
    for (size_t i = 0; i < 2 * RK_COUNT_OF(kinds); i++) {
        overflower_options = kinds[i / 2];
        no_guard_regions = i % 2;
        clear_log();
        check_int(exit_status_of(overflow), 128 + SIGSEGV);
        check_contains(captured_log(), "stack overflow in process <0.");
        check_contains(captured_log(), "(abyss)");
        check_contains(captured_log(), "dig");
    }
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

/* The backtraces of other processes: waiting, compact, ready, and running in C. */
#include "inspect/facts.h"
#include "platform/unwind.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

static atomic_bool released;
static atomic_int arrived, interruptions;

/* Waiting */

static OUT_OF_LINE void innermost(rk_proc *self) {
    rk_receive(self, RK_FOREVER);
    KEEP_FRAME();
}

/* Its frame is found only by the frame pointer, and is realigned. */
static OUT_OF_LINE void of_varying_size(rk_proc *self, size_t size) {
    _Alignas(64) volatile char aligned[64];
    volatile char *room = __builtin_alloca(size);
    aligned[0] = room[0] = 1;
    innermost(self);
    room[0] = aligned[0];
}

static void outermost(rk_proc *self, rk_term size) {
    of_varying_size(self, (size_t)rk_int_value(size));
    KEEP_FRAME();
}

PROCESS_TEST(a_waiting_process_shows_its_own_frames_and_not_those_that_start_it) {
    rk_term pid = rk_spawn(self, outermost, rk_int(self, 300000));
    wait_until_blocked(self, pid);
    rk_term snapshot = snapshot_of(self, pid);
    check_string(functions_of(snapshot), "rk_receive innermost of_varying_size outermost ");
    check_term(self, at(snapshot, "backtrace_is_cut"), "false");
}

static void expects(rk_proc *self, rk_term arg) {
    (void)rk_expect(self, RK_FOREVER, "never");
    KEEP_FRAME();
}

static void selects(rk_proc *self, rk_term arg) {
    (void)rk_select(self, RK_SECONDS(1000), RK_CASE_IF(false, "held"), RK_CASE("never"));
    KEEP_FRAME();
}

static void calls(rk_proc *self, rk_term server) {
    rk_term reply;
    check_ok(rk_call(self, server, RK_NIL, RK_FOREVER, &reply));
}

/* A public call that ends in a jump leaves no frame. */
static void check_only_frames(rk_proc *self, rk_term pid, const char *call, const char *own) {
    wait_until_blocked(self, pid);
    const char *functions = functions_of(snapshot_of(self, pid));
    check_string(functions + (strstr(functions, call) == functions ? strlen(call) : 0), own);
}

PROCESS_TEST(no_wait_shows_a_private_frame_of_the_runtime) {
    rk_term deaf = rk_spawn(self, expects, RK_NONE);
    check_only_frames(self, deaf, "rk_select_cases ", "expects ");
    check_only_frames(self, rk_spawn(self, selects, RK_NONE), "rk_select_cases ", "selects ");
    check_only_frames(self, rk_spawn(self, calls, deaf), "rk_call ", "calls ");
}

/* Stress mode has two shared stacks, so nearly all the frames have been copied out. */
PROCESS_TEST_WITH(compact_processes_show_their_frames_wherever_those_lie, .stress = true) {
    for (int i = 0; i < 40; i++)
        wait_until_blocked(self, rk_spawn_with(self, outermost, rk_int(self, 16 + 8 * i),
                                               &(rk_spawn_options){.compact = true}));
    check(runtime_stats(self).evictions > 30);
    int64_t count = 0;
    RK_FOR_EACH(group, at(rk_snapshot(self, NULL), "groups"))
        if (strcmp(functions_of(group), "rk_receive innermost of_varying_size outermost ") == 0)
            count += number_at(group, "count");
    check_int(count, 40);
}

static OUT_OF_LINE void descend(rk_proc *self, int64_t depth) { // NOLINT(misc-no-recursion)
    if (depth > 0)
        descend(self, depth - 1);
    else
        innermost(self);
    KEEP_FRAME();
}

static void deep(rk_proc *self, rk_term depth) {
    descend(self, rk_int_value(depth));
}

PROCESS_TEST(a_deep_backtrace_keeps_its_innermost_frames_and_says_that_it_is_cut) {
    rk_term pid = rk_spawn(self, deep, rk_int(self, 1000));
    wait_until_blocked(self, pid);
    rk_term snapshot = snapshot_of(self, pid);
    check_contains(functions_of(snapshot), "rk_receive innermost descend descend ");
    check_term(self, at(snapshot, "backtrace_is_cut"), "true");
}

static void yields(rk_proc *self, rk_term arg) {
    for (arrived++;;)
        rk_yield(self);
}

static void await_functions(rk_proc *self, rk_term pid, const char *functions) {
    wait_until(self, strstr(functions_of(snapshot_of(self, pid)), functions));
}

PROCESS_TEST_WITH(a_process_that_waits_for_a_scheduler_has_a_backtrace, .seed = 1) {
    rk_term pid = rk_spawn(self, yields, RK_NIL);
    wait_until(self, arrived == 1);
    rk_term snapshot = snapshot_of(self, pid);
    check_term(self, at(snapshot, "state"), "ready");
    check_contains(functions_of(snapshot), "rk_yield yields ");
}

static void relay(rk_proc *self, rk_term arg) {
    for (;;) {
        rk_term from = rk_receive(self, RK_FOREVER);
        if (!released)
            rk_send(self, from, rk_self(self));
    }
}

static void churn(rk_proc *self, rk_term arg) {
    while (!released)
        rk_send(self, rk_spawn(self, outermost, rk_int(self, 64)), RK_NIL);
}

PROCESS_TEST_WITH(frames_that_move_meanwhile_are_never_mistaken, .stacks = 4) {
    const rk_spawn_options compact = {.compact = true};
    for (int i = 0; i < scaled(3000); i++)
        rk_send(self, rk_spawn_with(self, relay, RK_NIL, &compact),
                rk_spawn_with(self, relay, RK_NIL, &compact));
    rk_spawn(self, churn, RK_NIL);
    int64_t seen = 0;
    for (int round = 0; round < 5; round++) {
        RK_FOR_EACH(group, at(rk_snapshot(self, NULL), "groups")) {
            if (!rk_equal(at(group, "function"), rk_text(self, "relay")) ||
                !rk_equal(at(group, "state"), rk_atom("waiting")))
                continue;
            check_string(functions_of(group), "rk_receive relay ");
            seen += number_at(group, "count");
        }
    }
    check(seen > 0);
    released = true;
}

/* On a thread */

static OUT_OF_LINE void compute(void) {
    for (arrived++; !released;) {
    }
}

static void computes(rk_proc *self, rk_term arg) {
    compute();
    KEEP_FRAME();
}

PROCESS_TEST(a_process_that_computes_is_caught_and_the_signal_is_given_back) {
    need_thread_backtraces();
    await_functions(self, rk_spawn(self, computes, RK_NIL), "compute computes ");
    released = true;
    struct sigaction action;
    wait_until(self, sigaction(SIGURG, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
}

static void count_interruption(int number) {
    interruptions++;
}

PROCESS_TEST(a_handler_of_the_host_is_neither_run_nor_replaced) {
    need_thread_backtraces();
    struct sigaction action = {.sa_handler = count_interruption};
    check_int(sigaction(SIGURG, &action, NULL), 0);
    await_functions(self, rk_spawn(self, computes, RK_NIL), "compute computes ");
    released = true;
    check(sigaction(SIGURG, NULL, &action) == 0 && action.sa_handler == count_interruption);
    check_int(interruptions, 0);
}

static void catches_one_that_computes(rk_proc *self) {
    await_functions(self, rk_spawn(self, computes, RK_NIL), "compute computes ");
    released = true;
}

TEST(a_host_that_blocks_every_signal_gets_backtraces_and_no_signal) {
    need_thread_backtraces();
    sigset_t set;
    sigfillset(&set);
    sigdelset(&set, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    run_as_process(catches_one_that_computes, NULL);
    check(sigpending(&set) == 0 && sigisemptyset(&set));
}

static void computes_deafly(rk_proc *self, rk_term arg) {
    sigset_t all, before, pending;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    compute();
    sigpending(&pending);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    rk_send(self, arg, rk_bool(sigisemptyset(&pending)));
}

PROCESS_TEST(a_thread_that_blocks_signals_is_sent_none) {
    need_thread_backtraces();
    rk_term pid = rk_spawn(self, computes_deafly, rk_self(self));
    wait_until(self, arrived == 1);
    check_term(self, at(snapshot_of(self, pid), "state"), "running");
    released = true;
    check_term(self, rk_receive(self, RK_FOREVER), "true");
}

/* Neither call is restarted after a handler. */
static void naps_and_computes(rk_proc *self, rk_term arg) {
    for (arrived++; !released;) {
        interruptions += nanosleep(&(struct timespec){0, 1000}, NULL) != 0;
        for (int i = 0; i < 100; i++)
            interruptions += poll(NULL, 0, 0) != 0;
    }
}

PROCESS_TEST(no_system_call_is_interrupted) {
    need_thread_backtraces();
    rk_term pid = rk_spawn(self, naps_and_computes, RK_NIL);
    for (int i = 0; i < 100; i++)
        await_functions(self, pid, "naps_and_computes ");
    released = true;
    check_int(interruptions, 0);
}

static OUT_OF_LINE void leave_stale_frames(int depth) { // NOLINT(misc-no-recursion)
    volatile char *room = __builtin_alloca((size_t)depth + 1);
    if (depth > 0)
        leave_stale_frames(depth - 1);
    room[0] = 0;
}

/* The kernel does not tell the frame pointer, which this function needs. */
static OUT_OF_LINE void block_in_a_large_frame(size_t size) {
    volatile char *room = __builtin_alloca(size);
    for (room[0] = 0; !released;)
        poll(NULL, 0, 200);
}

static void blocks(rk_proc *self, rk_term size) {
    leave_stale_frames(20);
    block_in_a_large_frame((size_t)rk_int_value(size));
    KEEP_FRAME();
}

PROCESS_TEST(a_blocked_process_is_unwound_without_its_frame_pointer) {
    need_thread_backtraces();
    rk_term pid = rk_spawn(self, blocks, rk_int(self, 20000)), snapshot;
    wait_until(self, rk_length(at(snapshot = snapshot_of(self, pid), "flags")) > 0);
    check_term(self, at(snapshot, "flags"), "[in_system_call]");
    check_contains(functions_of(snapshot), "poll block_in_a_large_frame blocks ");
    released = true;
}

PROCESS_TEST(a_process_on_its_own_thread_and_the_caller_itself_have_backtraces) {
    need_thread_backtraces();
    rk_term pid =
        rk_spawn_with(self, outermost, rk_int(self, 16), &(rk_spawn_options){.own_thread = true});
    await_functions(self, pid, "rk_receive innermost of_varying_size outermost ");
    check_contains(functions_of(snapshot_of(self, rk_self(self))),
                   "rk_process_snapshot snapshot_of ");
}

/* The unwinder alone */

TEST(garbage_is_unwound_without_a_fault) {
    const uintptr_t code[] = {(uintptr_t)innermost, (uintptr_t)of_varying_size, (uintptr_t)blocks,
                              (uintptr_t)poll, (uintptr_t)rk_snapshot};
    rk__unwind_cache *cache = rk__unwind_cache_new();
    const uintptr_t low = 0x10000;
    size_t deepest = 0;
    for (int round = 0; round < 2000; round++) {
        uintptr_t words[128];
        for (size_t i = 0; i < RK_COUNT_OF(words); i++)
            words[i] = random_below(2)   ? code[random_below(RK_COUNT_OF(code))] + random_below(200)
                       : random_below(4) ? low + 8 * random_below(RK_COUNT_OF(words))
                                         : random_bits();
        rk__trace trace;
        rk__unwind(cache, (rk__registers){words[0], low, words[1], words[2], random_below(2)},
                   (rk__stack_image){low, sizeof words, words}, &trace);
        deepest = rk__max(deepest, trace.depth);
    }
    check_range(deepest, 3, RK_TRACE_DEPTH);
    rk__unwind_cache_free(cache);
}

/* test_cleanup.c: clean-ups, no-yield regions, polling for a kill, and unwinding. */
#include "support/signals.h"

#include <stdlib.h>

static void tell(rk_proc *self, const char *what) {
    rk_send(self, rk_atom("test"), rk_atom(what));
}

static void announce(rk_proc *self, void *text) {
    tell(self, text);
}

/* Starts `fn` with a monitor, and returns once it has said `ready`. */
static rk_term start_ready(rk_proc *self, rk_proc_fn *fn, rk_term arg) {
    if (rk_is_none(rk_whereis(self, rk_atom("test"))))
        check_ok(rk_register(self, rk_atom("test"), rk_self(self)));
    rk_term ref, pid = rk_spawn_monitor(self, fn, arg, &ref);
    check_next("ready");
    return pid;
}

static void nests(rk_proc *self, rk_term unused) {
    (void)unused;
    char outer[] = "outer", inner[] = "inner", dropped[] = "dropped";
    RK_DEFER(self, announce, outer);
    rk_cleanup_push(self, announce, dropped);
    rk_cleanup_pop(self, false);
    RK_DEFER(self, announce, inner);
    tell(self, "ready");
    rk_term order = rk_receive(self, RK_FOREVER);
    if (rk_match(self, order, "exit"))
        rk_exit(self, order);
    if (rk_match(self, order, "fail"))
        rk_assert_match(self, order, "ok");
}

STRESSED_TEST(clean_ups_run_innermost_first_however_a_process_ends) {
    static const char *const endings[][2] = {
        {"return", "normal"}, {"exit", "exit"}, {"fail", "{badmatch, fail}"}, {NULL, "killed"}};
    for (size_t i = 0; i < 4; i++) {
        rk_term pid = start_ready(self, nests, RK_NONE);
        if (endings[i][0])
            rk_send(self, pid, rk_atom(endings[i][0]));
        else
            rk_kill(self, pid);
        check_next("inner");
        check_next("outer");
        check_down(endings[i][1]);
    }
}

PROCESS_TEST_WITH(clean_ups_see_locals_that_were_copied_off_a_shared_stack, .stacks = 2) {
    rk_term pids[50];
    for (int i = 0; i < 50; i++)
        pids[i] = start_ready(self, nests, RK_NONE);
    for (int i = 0; i < 50; i++) {
        rk_kill(self, pids[i]);
        check_next("inner");
        check_next("outer");
        check_down("killed");
    }
}

static void waits_then_fails(rk_proc *self, void *unused) {
    (void)unused;
    check(rk_cancelled(self) && !rk_sleep(self, RK_FOREVER));
    check(rk_is_none(rk_receive(self, RK_FOREVER)));
    check_status(rk_call(self, rk_spawn(self, wait_for_ever, RK_NONE), RK_NIL, RK_FOREVER, NULL),
                 RK_CANCELLED);
    rk_exit(self, rk_atom("second"));
}

static void has_a_bad_clean_up(rk_proc *self, rk_term reason) {
    char after[] = "after";
    RK_DEFER(self, announce, after);
    RK_DEFER(self, waits_then_fails, NULL);
    tell(self, "ready");
    rk_exit(self, reason);
}

STRESSED_TEST(a_clean_up_cannot_wait_and_its_failure_spares_the_others) {
    start_ready(self, has_a_bad_clean_up, rk_make(self, "{first}"));
    check(rk_expect(self, PATIENCE, "{'DOWN', _, _, _, {first}}"));
    check(rk_expect(self, RK_NO_WAIT, "'after'"));
}

static int polls_for_a_kill(const void *a, const void *b, void *self) {
    while (!rk_cancelled(self)) {
    }
    rk_yield(self);
    return *(const int *)a - *(const int *)b;
}

static void sorts(rk_proc *self, rk_term unused) {
    (void)unused;
    int pair[] = {2, 1};
    rk_no_yield_begin(self);
    rk_no_yield_begin(self);
    tell(self, "ready");
    qsort_r(pair, 2, sizeof *pair, polls_for_a_kill, self);
    rk_no_yield_end(self);
    tell(self, pair[0] == 1 ? "sorted" : "unsorted");
    rk_no_yield_end(self);
    tell(self, "survived");
}

PROCESS_TEST_WITH(a_kill_shows_in_a_callback_and_strikes_when_the_region_ends, .schedulers = 2) {
    rk_kill(self, start_ready(self, sorts, RK_NONE));
    check_next("sorted");
    check_down("killed");
}

static void waits_in_a_region(rk_proc *self, rk_term unused) {
    (void)unused;
    rk_no_yield_begin(self);
    rk_send(self, rk_self(self), RK_NIL);
    check(rk_is_nil(rk_receive(self, RK_FOREVER)) && rk_is_none(rk_receive(self, RK_NO_WAIT)));
    rk_receive(self, RK_SECONDS(1));
}

static void leaves_no_region(rk_proc *self, rk_term unused) {
    (void)unused;
    rk_no_yield_end(self);
}

PROCESS_TEST(waiting_in_a_region_or_leaving_none_is_an_error) {
    check_term_contains(self, exit_reason_of(self, waits_in_a_region, RK_NONE), "would_block");
    check_term_contains(self, exit_reason_of(self, leaves_no_region, RK_NONE), "not in a no-yield");
}

static void unwinds(rk_proc *self, rk_term silent) {
    check(!rk_unwind_on_kill(self, true));
    tell(self, "ready");
    check_status(rk_call(self, silent, RK_NIL, RK_FOREVER, NULL), RK_CANCELLED);
    check(rk_cancelled(self) && !rk_sleep(self, RK_FOREVER));
    check(!rk_expect(self, RK_FOREVER, "never") && rk_is_none(rk_receive(self, RK_FOREVER)));
    tell(self, "unwound");
}

STRESSED_TEST(a_process_that_unwinds_has_its_waits_cancelled_and_keeps_the_reason) {
    rk_term pid = start_ready(self, unwinds, rk_spawn(self, wait_for_ever, RK_NONE));
    rk_send_exit(self, pid, rk_make(self, "{stop, now}"));
    check(!rk_is_alive(self, pid));
    check_next("unwound");
    check_down("{stop, now}");
}

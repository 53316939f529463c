/* Compact processes share stacks, and none can tell. */
#include "support/harness.h"
#include "support/probes.h"

#include <string.h>

static const rk_spawn_options compact = {.compact = true};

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
        pids[i] = rk_spawn_with(self, nester, rk_int(self, i),
                                &(rk_spawn_options){.compact = true, .monitor = &ref});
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
    check_range(runtime_stats(self).stacks, 3, 1 + 3 + 8 + (long)runtime_stats(self).threads);
}

PROCESS_TEST(far_more_processes_wait_than_the_system_has_mappings) {
    const long count = scaled(100000);
    rk_term pids = RK_NIL;
    for (long i = 0; i < count; i++)
        pids = rk_cons(self, rk_spawn_with(self, echo_server, RK_NONE, &compact), pids);
    RK_FOR_EACH(pid, pids)
        rk_send(self, pid, rk_make(self, "{%, 1}", rk_self(self)));
    for (long i = 0; i < count; i++)
        check(rk_expect(self, RK_FOREVER, "1"));
    check_int(runtime_stats(self).processes, count + 1);
}

PROCESS_TEST(nothing_is_copied_while_stacks_are_plenty) {
    for (long i = 0; i < 500; i++)
        wait_until_blocked(self, rk_spawn_with(self, wait_for_ever, RK_NONE, &compact));
    check_int(runtime_stats(self).evictions, 0);
}

PROCESS_TEST_WITH(kept_stacks_are_shared_before_the_pool_grows, .schedulers = 1, .stacks = 8) {
    for (long i = 0; i < 100; i++)
        wait_until_blocked(self, rk_spawn_with(self, wait_for_ever, RK_NONE, &compact));
    check_int(runtime_stats(self).stacks, 1 + 8); /* one is our private stack */
}

static void hibernate_then_echo(rk_proc *self, rk_term arg) {
    rk_hibernate(self, echo_server, arg);
}

/* The one woken last runs first, and needs a stack. That of `keeper` is first in the pool, and
 * cannot be had, since `keeper` has kept it and has been woken; but the other three can. */
PROCESS_TEST_WITH(a_woken_keeper_hides_no_other_stack, .schedulers = 1, .stacks = 4) {
    rk_term frameless = rk_spawn_with(self, hibernate_then_echo, RK_NONE, &compact);
    wait_until_blocked(self, frameless);
    rk_term keeper = rk_spawn_with(self, echo_server, RK_NONE, &compact);
    wait_until_blocked(self, keeper);
    for (int i = 0; i < 3; i++)
        wait_until_blocked(self, rk_spawn_with(self, wait_for_ever, RK_NONE, &compact));
    rk_send(self, keeper, rk_make(self, "{%, first}", rk_self(self)));
    rk_send(self, frameless, rk_make(self, "{%, second}", rk_self(self)));
    check(rk_expect(self, RK_FOREVER, "second") && rk_expect(self, RK_FOREVER, "first"));
    check_int(runtime_stats(self).stacks, 1 + 4);
}

static rk_result wait_in_cast(rk_proc *self, rk_term request, void *state) {
    (void)request, (void)state;
    wait_for_ever(self, RK_NONE);
    return RK_NOREPLY;
}

PROCESS_TEST_WITH(servers_and_children_can_be_compact, .schedulers = 1, .stacks = 2) {
    static const rk_server waiter = {.handle_cast = wait_in_cast};
    static const rk_child children[] = {{.id = "a", .run = wait_for_ever, .options = &compact},
                                        {0}};
    static const rk_supervisor parent = {.children = children};
    rk_term pid;
    check_ok(rk_server_start(self, &waiter, RK_NONE, &compact, &pid));
    rk_cast(self, pid, RK_NIL);
    wait_until(self, stats_of(self, pid).state == RK_PROCESS_WAITING);
    check_int(runtime_stats(self).stacks, 1 + 1);

    /* The supervisor takes the other private stack, so a child that wanted one would be logged. */
    rk_supervisor_start_link(self, &parent, RK_NONE);
    rk_sleep(self, RK_MILLIS(1));
    check(!strstr(captured_log(), "private stacks"));
}

static void spawn_a_contradiction(rk_proc *self, rk_term arg) {
    rk_spawn_with(self, wait_for_ever, arg,
                  &(rk_spawn_options){.compact = true, .own_stack = true});
}

PROCESS_TEST(a_compact_process_cannot_have_its_own_stack) {
    check_term_contains(self, exit_reason_of(self, spawn_a_contradiction, RK_NONE), "`compact`");
}

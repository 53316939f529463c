/* test_starvation.c: each allocation in the life of a tree fails in turn. Some process may end for
 * it, but nothing hangs, and nothing is left. */
#include "memory/pages.h"
#include "memory/pool.h"
#include "support/signals.h"

#include <stdatomic.h>

static _Atomic int states;

typedef struct {
    rk_term arg;
    bool counted;
} member_state;

static rk_result init(rk_proc *self, rk_term arg, void *state) {
    *(member_state *)state = (member_state){arg, true};
    states++;
    rk_trap_exits(self, true);
    rk_group_join(self, rk_make(self, "{group}"), rk_self(self));
    return RK_NOREPLY;
}

static rk_result crash(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)from, (void)state;
    rk_exit(self, request);
}

static void cleanup(rk_proc *self, void *state) {
    (void)self;
    states -= ((member_state *)state)->counted;
}

static const rk_server member = {.state_size = sizeof(member_state),
                                 .state_terms = 1,
                                 .init = init,
                                 .handle_call = crash,
                                 .cleanup = cleanup};
static const rk_supervisor pool = {.strategy = RK_DYNAMIC,
                                   .children = RK_CHILDREN({.server = &member})};
static const rk_supervisor tree = {
    .strategy = RK_REST_FOR_ONE,
    .children = RK_CHILDREN({.id = "pool", .supervisor = &pool, .named = true},
                            {.id = "member", .server = &member, .arg = "{1}", .named = true})};

static void insist(rk_proc *self, rk_status status) {
    if (status != RK_OK)
        rk_exit(self, rk_atom("starved"));
}

static void lives(rk_proc *self, rk_term unused) {
    rk_term sup = rk_supervisor_start_link(self, &tree, unused), term = rk_make(self, "{2}");
    insist(self, rk_supervisor_start_child(self, rk_atom("pool"), term, NULL));
    insist(self, rk_supervisor_start_child(self, rk_atom("pool"), RK_NIL, NULL));
    insist(self,
           rk_supervisor_add_child(self, sup, term, &(rk_child){.server = &member}, term, NULL));
    rk_group_publish(self, rk_make(self, "{group}"), term);
    check(rk_call(self, rk_atom("member"), term, PATIENCE, NULL) != RK_TIMEOUT);
    insist(self, rk_supervisor_which_children(self, sup, &term));
    insist(self, rk_server_stop(self, sup, rk_atom("normal"), RK_FOREVER));
}

static void starve_in_turn(rk_proc *self) {
    long nth = 1;
    for (bool failed = true; failed; nth++) {
        /* The test itself must not be the one that starves, so it only watches the table. */
        rk_term pid = rk_spawn(self, lives, RK_NONE);
        rk_time deadline = rk_deadline(PATIENCE);
        rk__pool_fail_nth(nth);
        while (rk_is_alive(self, pid) || runtime_stats(self).processes > 1) {
            check(rk_remaining(deadline) > 0);
            rk_yield(self);
        }
        failed = rk__pool_fail_nth(0) == 0;
        check_int(states, 0);
    }
    check_range(nth, 50, INT64_MAX);
}

TEST(any_allocation_may_fail) {
    size_t before = rk__pages_in_use();
    run_as_process(starve_in_turn, &(rk_options){.schedulers = 1, .log_level = RK_LOG_OFF});
    check_int(rk__pages_in_use(), before);
}

/* Work on a large heap or mailbox that lies outside the collector's own slices. Reductions and
 * turns stand in for time. */
#include "support/harness.h"
#include "support/probes.h"

#include "heap/heap.h"

#include <stdlib.h>

enum {
    CELLS = 200000,
    MESSAGES = 50000
};

static uint64_t reductions_after_init;

static rk_result build_state(rk_proc *self, rk_term arg, void *state) {
    (void)arg;
    *(rk_term *)state = count_to(self, CELLS);
    reductions_after_init = stats_of(self, rk_self(self)).reductions;
    return rk_then_timeout(RK_NOREPLY, RK_NO_WAIT);
}

static rk_result stop_with_cost(rk_proc *self, rk_term message, void *state) {
    (void)message;
    uint64_t cost = stats_of(self, rk_self(self)).reductions - reductions_after_init;
    check_range(cost, 0, 12000); /* copying the state costs 50,000 */
    check_int(rk_length(*(rk_term *)state), CELLS);
    return RK_STOP(rk_atom("normal"));
}

PROCESS_TEST_WITH(a_server_does_not_copy_a_large_state_as_it_starts, .schedulers = 1) {
    static const rk_server server = {.init = build_state, .handle_info = stop_with_cost};
    rk_monitor(self, rk_server_start_link(self, &server, RK_NIL));
    rk_receive(self, RK_FOREVER);
}

static void exit_with_backlog(rk_proc *self, rk_term parent) {
    rk_send(self, parent, rk_atom("ready"));
    rk_term reason = RK_NIL;
    check(rk_expect(self, RK_FOREVER, "{stop, %}", &reason));
    rk_exit(self, reason);
}

static __attribute__((noinline)) void send_tokens(rk_proc *self, rk_term pid) {
    for (long i = 0; i < MESSAGES; i++)
        rk_send(self, pid, new_token(self, 0));
}

PROCESS_TEST_WITH(others_run_while_a_process_frees_its_backlog, .schedulers = 1) {
    rk_term monitor, pid = rk_spawn_monitor(self, exit_with_backlog, rk_self(self), &monitor);
    rk_receive(self, RK_FOREVER);
    send_tokens(self, pid);
    scrub_stack();
    rk_collect(self);
    rk_send(self, pid, rk_make(self, "{stop, {shutdown, [1, 2]}}"));
    rk_term down = RK_NONE;
    for (long alive = tokens_alive(); rk_is_none(down); alive = tokens_alive()) {
        rk_yield(self);
        check_range(alive - tokens_alive(), 0, MESSAGES / 10);
        down = rk_receive(self, RK_NO_WAIT);
    }
    check_term(self, rk_element(down, 4), "{shutdown, [1, 2]}");
    check_range(tokens_alive(), 0, 1); /* a register may have kept the last */
}

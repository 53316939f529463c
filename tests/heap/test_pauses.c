/* Work on a large heap or mailbox that lies outside the collector's own slices. Reductions and
 * turns stand in for time. */
#include "support/harness.h"
#include "support/probes.h"

#include "heap/heap.h"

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

/* Seeded, since on a busy machine a hand-off would let the two processes run at once. */
PROCESS_TEST_WITH(others_run_while_a_process_frees_its_backlog, .seed = 1) {
    rk_term monitor, pid = rk_spawn_monitor(self, exit_with_backlog, rk_self(self), &monitor);
    rk_receive(self, RK_FOREVER);
    send_tokens(self, pid);
    scrub_stack();
    rk_collect(self);
    rk_send(self, pid, rk_make(self, "{stop, {shutdown, [1, 2]}}"));
    rk_term down = RK_NONE;
    for (long alive = tokens_alive(); rk_is_none(down); alive = tokens_alive()) {
        rk_yield(self);
        check_range(alive - tokens_alive(), 0, MESSAGES / 4);
        down = rk_receive(self, RK_NO_WAIT);
    }
    check_term(self, rk_element(down, 4), "{shutdown, [1, 2]}");
    check_range(tokens_alive(), 0, 1); /* a register may have kept the last */
}

enum {
    WINDOW = 8,
    HEAVY = 300000
};

static void send_heavy_tokens(rk_proc *self, rk_term parent) {
    for (;;) {
        rk_send(self, parent, new_token(self, HEAVY));
        rk_receive(self, RK_FOREVER);
    }
}

/* On one scheduler the receiver is never idle for long enough to finish a cycle that way. */
STRESSED_TEST_WITH(a_cycle_keeps_up_with_a_stream_of_heavy_messages, .schedulers = 1) {
    rk_term large = count_to(self, under_stress() ? 100 : 2000000), window[WINDOW] = {0};
    rk_term sender = rk_spawn(self, send_heavy_tokens, rk_self(self));
    for (long i = 0; i < (under_stress() ? 100 : 1500); i++) {
        window[i % WINDOW] = rk_receive(self, RK_FOREVER);
        rk_send(self, sender, RK_NIL);
        check_range(stats_of(self, rk_self(self)).heap_size, 0, 120 << 20); /* 35 MB are live */
    }
    for (size_t i = 0; i < WINDOW; i++)
        check(!rk_is_none(window[i]));
    RK_KEEP_ALIVE(large);
    rk_kill(self, sender);
}

static void drop_garbage_beside_roots(rk_proc *self, rk_term unused) {
    (void)unused;
    static rk_term roots[100000];
    rk_root_add(self, roots, sizeof roots / sizeof *roots);
    uint32_t before = rk__heap_of(self)->state->cycle_number;
    for (int i = 0; i < 2000; i++)
        count_to(self, 1000);
    check_range(rk__heap_of(self)->state->cycle_number - before, 1, 10);
}

PROCESS_TEST(a_large_rooted_array_makes_cycles_rarer) {
    check_term(self, exit_reason_of(self, drop_garbage_beside_roots, RK_NIL), "normal");
}

PROCESS_TEST(scattered_survivors_are_copied_once_and_stay_whole) {
    const rk__heap_state *state = NULL;
    rk_term map = rk_map_new(self);
    long count = 0, scattering = 0;
    for (; scattering < 5000 && count < 200000; count++) {
        map = rk_map_put(self, map, rk_uint(self, random_bits()), new_token(self, 0));
        state = rk__heap_of(self)->state;
        scattering += state && state->survivors_scatter;
    }
    check_int(scattering, 5000);
    rk__heap_verify(self);
    check_int(tokens_alive(), count);
    check_int(rk_map_size(map), count);
}

/* Another node that sends faster than a process takes, and more calls than may run. */
#include "erlang/fake.h"

#include "support/probes.h"

#include <string.h>

enum {
    BACKLOG = 8192
};

static void put_to_sink(rk_proc *self, rk_term socket, int number) {
    put(self, socket, rk_make(self, "[%, <<%:32>>]", BYTES(WHOLE SEND_TO_SINK "b"), number));
}

/* Returns once the node has acted on all that was sent before. `self` is registered as `test`. */
static void catch_up(rk_proc *self, rk_term socket) {
    put(self, socket, rk_make(self, "%", BYTES(WHOLE "h\4a\6" FAKE_PID "\x77\0\x77\4testj")));
    check(rk_expect(self, PATIENCE, "[]"));
}

static rk_term start_sink(rk_proc *self, rk_proc_fn *body, rk_mailbox_options mailbox) {
    rk_term monitor;
    check_ok(rk_register(self, rk_atom("test"), rk_self(self)));
    return rk_spawn_with(
        self, body, rk_self(self),
        &(rk_spawn_options){.name = rk_atom("sink"), .monitor = &monitor, .mailbox = mailbox});
}

static void sleep_for_ever(rk_proc *self, rk_term unused) {
    rk_sleep(self, RK_FOREVER);
}

PROCESS_TEST(a_mailbox_that_kills_does_so) {
    START_ALONE(self, .port = 0);
    rk_term socket = connect_fake(self, RK_FLAGS_OFFERED);
    start_sink(self, sleep_for_ever,
               (rk_mailbox_options){.max_count = 2, .overflow = RK_OVERFLOW_KILL});
    for (int i = 0; i < 3; i++)
        put_to_sink(self, socket, i);
    check(rk_expect(self, PATIENCE, "{'DOWN', _, _, _, mailbox_full}"));
}

PROCESS_TEST(a_mailbox_that_refuses_drops_and_says_so_while_other_traffic_goes_on) {
    START_ALONE(self, .port = 0);
    rk_term socket = connect_fake(self, RK_FLAGS_OFFERED);
    rk_term sink = start_sink(self, sleep_for_ever,
                              (rk_mailbox_options){.max_count = 2, .overflow = RK_OVERFLOW_REFUSE});
    for (int i = 0; i < 10; i++)
        put_to_sink(self, socket, i);
    catch_up(self, socket);
    check_int(stats_of(self, sink).queue_length, 2);
    check_logged("8 dropped on this connection");
}

/* Waits for the name `go`. Then takes the numbers from 0, and ends with the longest queue seen. */
static void count_when_told(rk_proc *self, rk_term unused) {
    wait_until(self, !rk_is_none(rk_whereis(self, rk_atom("go"))));
    size_t longest = 0;
    for (long next = 0, n; rk_expect(self, PATIENCE, "%", &n) && n >= 0; next++) {
        check_int(n, next);
        longest = rk__max(longest, stats_of(self, rk_self(self)).queue_length);
    }
    rk_exit(self, rk_uint(self, longest));
}

static void flood(rk_proc *self, rk_term socket) {
    for (int i = 20; i < 3000; i++)
        put_to_sink(self, socket, i);
    put_to_sink(self, socket, -1);
    check_ok(rk_register(self, rk_atom("go"), rk_self(self)));
    sleep_for_ever(self, RK_NONE);
}

static void check_held_back(rk_proc *self, rk_mailbox_options mailbox) {
    START_ALONE(self, .max_overflow = BACKLOG);
    rk_term socket = connect_fake(self, RK_FLAGS_OFFERED);
    rk_term sink = start_sink(self, count_when_told, mailbox);
    for (int i = 0; i < 20; i++)
        put_to_sink(self, socket, i);
    catch_up(self, socket); /* a backlog holds up nothing else */
    check_int(stats_of(self, sink).queue_length, 20);
    rk_spawn(self, flood, socket);
    long longest;
    check(rk_expect(self, PATIENCE, "{'DOWN', _, _, _, %}", &longest));
    check_range(longest, 19, (BACKLOG + mailbox.max_bytes) / 24);
    check_int(rk_length(rk_nodes(self)), 1);
}

PROCESS_TEST(a_mailbox_that_waits_takes_a_backlog_and_then_holds_back_the_connection) {
    check_held_back(self, (rk_mailbox_options){.max_count = 2});
}

PROCESS_TEST(so_does_one_that_is_bounded_in_bytes) {
    check_held_back(self, (rk_mailbox_options){.max_bytes = 100});
}

PROCESS_TEST(a_receiver_that_is_stuck_costs_the_connection_and_never_more_memory) {
    START_ALONE(self, .max_overflow = 100, .tick_time = RK_SECONDS(1));
    rk_term sink = start_sink(self, sleep_for_ever, (rk_mailbox_options){.max_count = 1});
    for (int round = 0; round < 2; round++) {
        rk_term socket = connect_fake(self, RK_FLAGS_OFFERED);
        for (int i = 0; i < 10; i++)
            put_to_sink(self, socket, i);
        check_dropped(self, socket, "past max_overflow");
        check_int(stats_of(self, sink).queue_length, 4);
    }
}

/* Calls */

static rk_term hold_the_turn(rk_proc *self, rk_term args) {
    rk_send(self, rk_atom("test"), rk_make(self, "{running, %, %}", rk_head(args), rk_self(self)));
    return rk_receive(self, RK_FOREVER);
}

static void start_holding_node(rk_proc *self) {
    START_ALONE(self, .max_calls = 1, .max_waiting_calls = 3,
                .exports = RK_EXPORTS({"m", "hold", 1, .fn = hold_the_turn}));
    check_ok(rk_register(self, rk_atom("test"), rk_self(self)));
}

static void cast_hold(rk_proc *self, int number) {
    rk_cast(self, rk_atom("rex"), rk_make(self, "{cast, m, hold, [%], user}", number));
}

static rk_term await_running(rk_proc *self, int number) {
    rk_term pid;
    int found;
    check(rk_expect(self, PATIENCE, "{running, %, %}", &found, &pid));
    check_int(found, number);
    return pid;
}

static rk_status rpc(rk_proc *self, const char *module, const char *function, rk_term args) {
    return rk_rpc(self, rk_node_name(), module, function, args, PATIENCE, NULL);
}

PROCESS_TEST(calls_take_turns_in_order_and_tools_need_none) {
    start_holding_node(self);
    for (int i = 0; i < 4; i++)
        cast_hold(self, i);
    check_status(rpc(self, "m", "hold", rk_make(self, "[4]")), RK_EXITED);
    check_term(self, rk_reason(self), "system_limit");
    check_ok(rpc(self, "erlang", "node", RK_NIL));
    for (int i = 0; i < 4; i++)
        rk_kill(self, await_running(self, i));
}

PROCESS_TEST(a_call_that_is_killed_while_it_waits_gives_up_its_place) {
    start_holding_node(self);
    cast_hold(self, 0);
    rk_term holder = await_running(self, 0);
    size_t before = runtime_stats(self).processes;
    for (int i = 0; i < 10; i++) {
        cast_hold(self, -1);
        wait_until(self, runtime_stats(self).processes > before);
        RK_FOR_EACH(pid, rk_processes(self)) {
            if (strcmp(stats_of(self, pid).label, "exported_call") == 0)
                rk_kill(self, pid);
        }
        wait_until(self, runtime_stats(self).processes == before);
    }
    cast_hold(self, 1);
    rk_kill(self, holder);
    await_running(self, 1);
}

#define TO_REX WHOLE "h\4a\6" FAKE_PID "\x77\0\x77\3rex"

PROCESS_TEST(a_connections_calls_need_no_other_rex_and_are_told_of_its_end) {
    start_holding_node(self);
    rk_term rex = rk_whereis(self, rk_atom("rex")), socket = connect_fake(self, RK_FLAGS_OFFERED);
    wait_until_blocked(self, rex);
    uint64_t work = stats_of(self, rex).reductions;
    put(self, socket,
        rk_make(self, "%",
                BYTES(TO_REX "h\2" FAKE_PID "h\5\x77\4call\x77\1m\x77\4holdk\0\1\7\x77\4user")));
    rk_term monitor = rk_monitor(self, await_running(self, 7));
    check_int(stats_of(self, rex).reductions, work);
    rk_socket_close(self, socket);
    check(rk_expect(self, PATIENCE, "{'DOWN', %, _, _, {shutdown, answered}}", monitor));
}

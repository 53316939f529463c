/* Nodes that come and go: the list of peers, and what their connections leave behind. */
#include "erlang/fake.h"

#include "erlang/connection/warnings.h"
#include "erlang/keeper.h"
#include "support/probes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static rk_status settle(rk_proc *self, const char *list, rk__node_settings *settings,
                        rk_term *peers) {
    check_ok(rk__settle_node(self, NAME, &(rk_node_options){.cookie = COOKIE}, settings));
    return rk__settle_peers(self, list, settings, peers);
}

PROCESS_TEST(a_list_of_peers_has_ports_and_may_name_this_node) {
    rk__node_settings settings;
    rk_term peers;
    check_ok(
        settle(self, " a@h:1,b@h ,\r\n" NAME ":99, c@[::1]:65535 d@fe80::1,", &settings, &peers));
    check_term(self, peers, "#{a@h => 1, b@h => 0, 'c@::1' => 65535, 'd@fe80::1' => 0}");
    check_int(settings.options.port, 99);

    check_int(setenv("ROOKERY_PEERS", "e@h:2", 1), 0); /* NOLINT(concurrency-mt-unsafe) */
    check_ok(settle(self, NULL, &settings, &peers));
    check_term(self, peers, "#{e@h => 2}");
    check_ok(settle(self, "", &settings, &peers));
    check_term(self, peers, "#{}");
}

PROCESS_TEST(a_bad_peer_is_named) {
    char too_long[400];
    snprintf(too_long, sizeof too_long, "a@%0300d", 0);
    const char *bad[] = {"h:1",
                         "a@",
                         "@h",
                         "a@h:",
                         "a@h:0",
                         "a@h:65536",
                         "a@h:+1",
                         "a@h:1x",
                         "a@[::1",
                         "a@[]:1",
                         "a@[::1]",
                         "a@b@c",
                         "a@:1",
                         "a:1@h@",
                         too_long,
                         "pe1@rookery",
                         "a@h:99999999999999999999"};
    for (size_t i = 0; i < RK_COUNT_OF(bad); i++) {
        check_status(START(self, .no_epmd = true, .peers = bad[i]), RK_INVALID);
        check_term_contains(self, rk_reason(self), bad[i] == too_long ? "a@000" : bad[i]);
    }
    check_status(rk_node_add_peer(self, "a@127.0.0.1:1"), RK_NOCONNECTION);
    check_term(self, rk_reason(self), "not_a_node");
    check(!rk_node_remove_peer(self, "a@127.0.0.1"));
}

static rk_term listen_as(rk_proc *self, char peer[static 64]) {
    rk_term listener;
    check_ok(rk_tcp_listen(self, NULL, 0, NULL, &listener));
    snprintf(peer, 64, FAKE ":%u", rk_socket_port(listener));
    return listener;
}

static rk_term keeper(rk_proc *self) {
    rk_process_stats stats;
    RK_FOR_EACH(pid, rk_processes(self)) {
        if (rk_process_info(self, pid, &stats) == RK_OK && strstr(stats.label, "keep_connected"))
            return pid;
    }
    return RK_NONE;
}

PROCESS_TEST(a_peer_is_tried_ever_more_seldom_and_warned_of_once) {
    char peer[64];
    rk_term listener = listen_as(self, peer);
    int64_t start = rk_now();
    START_ALONE(self, .peers = peer);
    for (int i = 0; i < 4; i++)
        rk_socket_close(self, accept_attempt(self, listener));
    check(rk_now() - start >= RK_MILLIS(50 + 100 + 200).ns);
    check_logged("cannot reach the peer");
    check(!strstr(strstr(captured_log(), "cannot reach") + 1, "cannot reach"));
}

static int warnings_logged(void) {
    int count = 0;
    check(rk_log_flush());
    for (const char *at = captured_log(); (at = strstr(at, "warning")); at++)
        count++;
    return count;
}

PROCESS_TEST(a_peer_that_refuses_our_handshake_is_warned_of_once) {
    char peer[64];
    rk_term listener = listen_as(self, peer);
    START_ALONE(self, .peers = peer, .max_backoff = RK_MILLIS(2), .setup_time = PATIENCE);
    for (int i = 0; i < 5; i++) {
        rk_term socket = accept_attempt(self, listener);
        put(self, socket, rk_text(self, "snot_allowed"));
        check_hung_up(self, socket);
    }
    check_int(warnings_logged(), 1);
    check_contains(captured_log(), "not_allowed");
}

/* The node logs a refusal before it hangs up. */
static void offer_bad_cookie(rk_proc *self, const char *name) {
    rk_term socket = dial(self);
    introduce(self, socket, RK_FLAGS_OFFERED, name);
    put(self, socket, rk_text(self, "r1234sixteen bytes...."));
    check_hung_up(self, socket);
}

PROCESS_TEST(a_refusal_is_warned_of_once_for_each_peer_and_cause_until_it_connects) {
    START_ALONE(self, .setup_time = PATIENCE);
    for (int i = 0; i < 3; i++) {
        offer_bad_cookie(self, FAKE);
        offer_bad_cookie(self, "other@127.0.0.1");
        rk_term old = dial(self), nameless = dial(self);
        introduce(self, old, RK_FLAGS_OF_25, FAKE);
        check_hung_up(self, old);
        put(self, nameless, rk_text(self, "GET /"));
        check_hung_up(self, nameless);
        check_int(warnings_logged(), 4);
    }
    rk_term socket = connect_fake(self, RK_FLAGS_OFFERED);
    rk_socket_close(self, socket);
    check(rk_expect(self, PATIENCE, "{nodedown, _}"));
    check(rk_log_flush());
    clear_log();
    offer_bad_cookie(self, FAKE);
    offer_bad_cookie(self, "other@127.0.0.1");
    check_int(warnings_logged(), 1);
}

PROCESS_TEST(only_the_latest_warnings_are_remembered) {
    char name[32];
    for (int i = 0; i <= 1024; i++) {
        (void)snprintf(name, sizeof name, "n%d@h", i);
        check_int(rk__warn_once(name, rk_atom("bad_cookie")), RK_LOG_WARNING);
    }
    check_int(rk__warn_once("n1@h", rk_atom("bad_cookie")), RK_LOG_DEBUG);
    check_int(rk__warn_once("n0@h", rk_atom("bad_cookie")), RK_LOG_WARNING);
}

PROCESS_TEST(peers_are_added_moved_and_removed) {
    char peer[64];
    START_ALONE(self, .max_backoff = RK_MILLIS(2), .setup_time = PATIENCE);
    check_ok(rk_node_add_peer(self, NAME ":1"));
    check(rk_is_none(keeper(self)));
    for (int i = 0; i < 2; i++) {
        rk_term listener = listen_as(self, peer);
        check_ok(rk_node_add_peer(self, peer));
        rk_socket_close(self, accept_attempt(self, listener));
        rk_kill(self, keeper(self)); /* and another takes its place */
        for (int tries = 0; tries < 20; tries++)
            rk_socket_close(self, accept_attempt(self, listener));
        rk_socket_close(self, listener);
    }
    check(!rk_node_remove_peer(self, "no name"));
    check(rk_node_remove_peer(self, FAKE ":1"));
    check(!rk_node_remove_peer(self, FAKE));
    wait_until(self, rk_is_none(keeper(self)));
}

/* Connects as a node that asks for a name. Stores its pid, as bytes, and returns its socket. */
static rk_term connect_nameless(rk_proc *self, rk_term *pid) {
    rk_term socket = dial(self), name, creation;
    introduce(self, socket, RK_FLAGS_REQUIRED | RK_FLAG_FRAGMENTS | RK_FLAG_NAME_ME, "127.0.0.1");
    rk_assert_match(self, read_frame(self, socket),
                    "<<\"snamed:\", Size:16, %:Size/binary, %/binary>>", &name, &creation);
    answer_challenge(self, socket);
    check(rk_expect(self, PATIENCE, "{nodeup, _}"));
    *pid = rk_make(self, "[$X, $w, %, %, <<0:64>>, %]", rk_binary_size(name), name, creation);
    return socket;
}

/* Has that node send its pid to `self`, which is registered as `sink`. */
static rk_term hear_pid(rk_proc *self, rk_term socket, rk_term pid) {
    put(self, socket,
        rk_make(self, "[%, %, %, %]", BYTES(WHOLE "h\4a\6"), pid, BYTES("\x77\0\x77\4sink"), pid));
    return rk_receive(self, PATIENCE);
}

static void hang_up(rk_proc *self, rk_term socket, size_t processes) {
    rk_socket_close(self, socket);
    check(rk_expect(self, PATIENCE, "{nodedown, _}"));
    wait_until(self, runtime_stats(self).processes == processes);
}

PROCESS_TEST(nodes_that_ask_for_names_leave_no_atoms_and_their_pids_name_no_successor) {
    rk_term mute; /* where the node dials a name that has gone */
    check_ok(rk_tcp_listen(self, NULL, 0, NULL, &mute));
    START_ALONE(self, .peer_port = rk_socket_port(mute), .setup_time = PATIENCE);
    check_ok(rk_register(self, rk_atom("sink"), rk_self(self)));
    rk_monitor_nodes(self, true);
    rk_runtime_stats before = runtime_stats(self);
    rk_term stale = RK_NONE, bytes;
    for (int round = 0; round < 50; round++) {
        rk_term socket = connect_nameless(self, &bytes), pid = hear_pid(self, socket, bytes);
        check(!rk_equal(pid, stale));
        if (round > 0) {
            check_equal(self, rk_node_of(pid), rk_node_of(stale));
            rk_send(self, stale, rk_atom("true"));
        }
        rk_send(self, stale = pid, RK_NIL);
        rk_term frame = read_frame(self, socket);
        check_int(rk_binary_bytes(frame)[rk_binary_size(frame) - 1], 'j');
        hang_up(self, socket, before.processes);
        if (round == 1)
            before = runtime_stats(self);
    }
    check_int(runtime_stats(self).atoms, before.atoms);

    rk_send(self, rk_make(self, "{sink, %}", rk_node_of(stale)), rk_atom("true"));
    rk_term socket = connect_nameless(self, &bytes);
    rk_send(self, hear_pid(self, socket, bytes), RK_NIL);
    rk_term frame = read_frame(self, socket);
    check_int(rk_binary_bytes(frame)[rk_binary_size(frame) - 1], 'j');
}

PROCESS_TEST_WITH(new_names_never_take_the_atoms_that_the_program_needs, .max_atoms = 1024) {
    START_ALONE(self, .port = 0);
    rk_socket_close(self, connect_fake(self, RK_FLAGS_OFFERED));
    char name[32];
    for (int i = 0; runtime_stats(self).atoms < 1024 - 1024 / 16; i++) {
        snprintf(name, sizeof name, "filler%d", i);
        rk_atom(name);
    }
    rk_term socket = dial(self);
    introduce(self, socket, RK_FLAGS_OFFERED, "late@127.0.0.1");
    read_frame(self, socket);
    answer_challenge(self, socket);
    check_hung_up(self, socket);
    check_logged("refused a connection: system_limit");
    check(rk_is_none(rk_existing_atom("late@127.0.0.1", strlen("late@127.0.0.1"))));
    check(rk_expect(self, PATIENCE, "{nodedown, _}"));
    connect_fake(self, RK_FLAGS_OFFERED);
}

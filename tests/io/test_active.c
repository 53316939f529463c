/* Input as messages, and a socket's owner. */
#include "io/loopback.h"
#include "support/probes.h"

static connection of_lines(rk_proc *self) {
    return connect_over_loopback(self, &(rk_socket_options){.framing = RK_FRAME_LINE});
}

STRESSED_TEST(just_as_many_frames_come_as_were_asked_for) {
    connection link = of_lines(self);
    rk_socket_activate(self, link.near, 2);
    say(self, link.far, "a\nb\nc\nd\n");
    check_next(self, "{data, %, <<\"a\">>}", link.near);
    check_next(self, "{data, %, <<\"b\">>}", link.near);
    check_next(self, "{passive, %}", link.near);
    check_no_message(self);
    check_read(self, link.near, "c");
    rk_socket_activate(self, link.near, 5);
    check_next(self, "{data, _, <<\"d\">>}");
    check_term(self, read_frame(self, link.near), "{invalid, active}");
    rk_socket_activate(self, link.near, 0);
    say(self, link.far, "e\n");
    check_no_message(self);
    check_read(self, link.near, "e");
}

STRESSED_TEST(the_end_of_input_is_the_last_message) {
    connection link = of_lines(self);
    say(self, link.far, "a\n");
    check_ok(rk_socket_shutdown(self, link.far, PATIENCE));
    rk_socket_activate(self, link.near, 5);
    check_next(self, "{data, _, <<\"a\">>}");
    check_next(self, "{closed, %, closed}", link.near);
    say(self, link.near, "reply");
    check_read(self, link.far, "reply");
    check_no_message(self);

    link = of_lines(self);
    rk_socket_activate(self, link.near, 5);
    reset(self, link.far);
    check_next(self, "{closed, %, econnreset}", link.near);
}

static void closer(rk_proc *self, rk_term socket) {
    rk_socket_close(self, socket);
}

STRESSED_TEST(the_owner_hears_of_a_close_by_another_but_not_of_its_own) {
    connection link = of_lines(self);
    rk_socket_activate(self, link.near, 5);
    rk_spawn(self, closer, link.near);
    check_next(self, "{closed, %, closed}", link.near);
    rk_socket_activate(self, link.near, 1);
    check_next(self, "{closed, %, closed}", link.near);
    link = of_lines(self);
    rk_socket_activate(self, link.near, 5);
    rk_socket_close(self, link.near);
    check_no_message(self);
}

static rk_result take_socket(rk_proc *self, rk_term socket, void *state) {
    (void)state;
    check_ok(rk_socket_hand_over(self, socket, rk_self(self)));
    rk_socket_activate(self, socket, 3);
    return RK_NOREPLY;
}

static rk_result echo_line(rk_proc *self, rk_term msg, void *state) {
    rk_term socket, line;
    if (rk_match(self, msg, "{data, %, %}", &socket, &line))
        check_ok(rk_socket_write(self, socket, rk_make(self, "[%, $\\n]", line), PATIENCE));
    else if (rk_match(self, msg, "{passive, _}"))
        rk_socket_activate(self, *(rk_term *)state, 3);
    return RK_NOREPLY;
}

static const rk_server echo = {.init = take_socket, .handle_info = echo_line};

STRESSED_TEST(a_server_waits_on_its_socket_and_its_mailbox) {
    connection link = of_lines(self);
    rk_socket_set_framing(self, link.far, RK_FRAME_LINE, 0);
    rk_term server = rk_server_start_link(self, &echo, link.near), state;
    for (int i = 0; i < 10; i++) {
        say(self, link.far, "hello\n");
        check_ok(rk_server_get_state(self, server, PATIENCE, &state));
        check_read(self, link.far, "hello");
    }
    check_ok(rk_server_stop(self, server, rk_atom("normal"), PATIENCE));
    check_int(rk_socket_fd(link.near), -1);
}

STRESSED_TEST(one_process_serves_a_listener_and_many_sockets) {
    enum {
        CLIENTS = 100
    };
    rk_term listener, socket;
    check_ok(
        rk_tcp_listen(self, NULL, 0, &(rk_socket_options){.framing = RK_FRAME_LINE}, &listener));
    rk_socket_activate(self, listener, CLIENTS);
    for (int i = 0; i < CLIENTS; i++) {
        check_ok(rk_tcp_connect(self, NULL, rk_socket_port(listener), NULL, PATIENCE, &socket));
        say(self, socket, "hi\n");
    }
    for (int i = 0; i < CLIENTS; i++) {
        check(rk_expect(self, PATIENCE, "{accepted, %, %}", listener, &socket));
        rk_socket_activate(self, socket, 2);
    }
    check(rk_expect(self, PATIENCE, "{passive, %}", listener));
    for (int i = 0; i < CLIENTS; i++)
        check_next(self, "{data, _, <<\"hi\">>}");
}

static void idler(rk_proc *self, rk_term arg) {
    (void)arg;
    rk_sleep(self, RK_FOREVER);
}

STRESSED_TEST(a_socket_closes_with_its_owner_and_with_no_other) {
    connection link = of_lines(self);
    rk_term first, second;
    rk_term old = rk_spawn_monitor(self, idler, link.near, &first);
    rk_term new = rk_spawn_monitor(self, idler, RK_NONE, &second);
    check_ok(rk_socket_hand_over(self, link.near, old));
    check_ok(rk_socket_hand_over(self, link.near, new));
    rk_kill(self, old);
    await_end(self, first);
    check_status(rk_socket_hand_over(self, link.near, old), RK_NOPROC);
    say(self, link.near, "open");
    check_read(self, link.far, "open");
    rk_kill(self, new);
    await_end(self, second);
    check_int(rk_socket_fd(link.near), -1);
    check_term(self, read_frame(self, link.far), "{closed, closed}");
    check_status(rk_socket_hand_over(self, link.near, rk_self(self)), RK_CLOSED);
}

static void count_lines(rk_proc *self, rk_term arg) {
    int from, to;
    check(rk_match(self, arg, "{%, %}", &from, &to));
    for (int i = from; i < to; i++)
        check_next(self, "{data, _, %}", rk_to_text(self, rk_int(self, i)));
}

static void write_numbers(rk_proc *self, rk_term socket) {
    for (int i = 0; i < 500; i++) {
        rk_term line = rk_make(self, "[%, $\\n]", rk_to_text(self, rk_int(self, i)));
        check_ok(rk_socket_write(self, socket, line, PATIENCE));
    }
}

STRESSED_TEST(messages_follow_a_socket_to_its_new_owner_in_order) {
    connection link = of_lines(self);
    rk_socket_activate(self, link.near, 1000);
    rk_spawn_link(self, write_numbers, link.far);
    count_lines(self, rk_make(self, "{0, 10}"));
    rk_send(self, rk_self(self), rk_make(self, "{data, unrelated, x}"));
    rk_term ref, heir = rk_spawn_monitor(self, count_lines, rk_make(self, "{10, 500}"), &ref);
    check_ok(rk_socket_hand_over(self, link.near, heir));
    check_term(self, await_end(self, ref), "normal");
    check_next(self, "{data, unrelated, x}");
    check_no_message(self);
}

static void await_connection(rk_proc *self, rk_term arg) {
    (void)arg;
    check_next(self, "{accepted, _, _}");
    check_next(self, "{passive, _}");
}

static void checks_what_it_is_given(rk_proc *self, rk_term count) {
    for (int64_t i = 0; i < rk_int_value(count); i++) {
        rk_term socket;
        check_next(self, "{data, %, <<\"a\">>}", &socket);
        check_next(self, "{data, %, <<\"b\">>}", socket);
        check_next(self, "{passive, %}", socket);
    }
}

PROCESS_TEST(handing_over_many_sockets_looks_at_a_backlog_once) {
    enum {
        SOCKETS = 100,
        BACKLOG = 10000
    };
    rk_term sockets[SOCKETS], ref;
    for (int i = 0; i < SOCKETS; i++) {
        connection both = of_lines(self);
        say(self, both.far, "a\nb\n");
        rk_socket_activate(self, sockets[i] = both.near, 2);
        for (int j = 0; j < BACKLOG / SOCKETS; j++)
            rk_send(self, rk_self(self), rk_make(self, "{other, %}", both.near));
    }
    wait_until(self, stats_of(self, rk_self(self)).queue_length == BACKLOG + 3 * SOCKETS);
    rk_term heir = rk_spawn_monitor(self, checks_what_it_is_given, rk_int(self, SOCKETS), &ref);
    uint64_t before = stats_of(self, rk_self(self)).reductions;
    for (int i = 0; i < SOCKETS; i++)
        check_ok(rk_socket_hand_over(self, sockets[i * 37 % SOCKETS], heir));
    check_range(stats_of(self, rk_self(self)).reductions - before, 0, 5 * BACKLOG);
    check_term(self, await_end(self, ref), "normal");
    check_int(stats_of(self, rk_self(self)).queue_length, BACKLOG);
}

STRESSED_TEST(a_connection_that_was_announced_follows_its_listener) {
    rk_term listener, client, ref;
    check_ok(rk_tcp_listen(self, NULL, 0, NULL, &listener));
    check_ok(rk_tcp_connect(self, NULL, rk_socket_port(listener), NULL, PATIENCE, &client));
    rk_socket_activate(self, listener, 1);
    check_ok(rk_socket_hand_over(self, listener,
                                 rk_spawn_monitor(self, await_connection, RK_NONE, &ref)));
    check_term(self, await_end(self, ref), "normal");
    check_term(self, read_frame(self, client), "{closed, closed}");
}

static void take_and_end(rk_proc *self, rk_term socket) {
    rk_status status = rk_socket_hand_over(self, socket, rk_self(self));
    check(status == RK_OK || status == RK_CLOSED);
    rk_socket_activate(self, socket, 1);
}

PROCESS_TEST_WITH(takers_closers_and_events_may_race, .schedulers = 3) {
    of_lines(self);
    size_t before = open_descriptors();
    for (int i = 0; i < 300; i++) {
        connection link = of_lines(self);
        rk_term refs[3];
        for (size_t j = 0; j < 3; j++)
            rk_spawn_monitor(self, j == 2 && i % 2 ? closer : take_and_end, link.near, &refs[j]);
        rk_status status = rk_socket_write(self, link.far, rk_text(self, "x\n"), PATIENCE);
        check(status == RK_OK || status == RK_CLOSED);
        for (size_t j = 0; j < 3; j++)
            check_term(self, await_end(self, refs[j]), "normal");
        rk_socket_close(self, link.far);
    }
    check_int(open_descriptors(), before);
}

static void read_to_the_end(rk_proc *self, rk_term socket) {
    say(self, socket, "never read");
    check_read(self, socket, "goodbye");
    check_term(self, read_frame(self, socket), "{closed, closed}");
    check_ok(rk_socket_write(self, socket, noise(self, MIB, 1), PATIENCE));
    rk_socket_close(self, socket);
}

STRESSED_TEST(finishing_waits_for_the_peer_and_drops_its_input) {
    connection link = of_lines(self);
    rk_term ref;
    rk_spawn_monitor(self, read_to_the_end, link.far, &ref);
    rk_socket_activate(self, link.near, 1);
    say(self, link.near, "goodbye");
    check_ok(rk_socket_finish(self, link.near, PATIENCE));
    check_term(self, await_end(self, ref), "normal");
    check_int(rk_socket_fd(link.near), -1);

    link = of_lines(self);
    check_status(rk_socket_finish(self, link.near, MOMENT), RK_TIMEOUT);
    check_int(rk_socket_fd(link.near), -1);
}

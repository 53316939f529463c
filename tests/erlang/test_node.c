/* A node's settings, its EPMD client, and its guards. The other end is played by the test, on
 * loopback; no test here knows of a real EPMD. */
#include "erlang/fake.h"

#include "erlang/settings.h"
#include "memory/pages.h"
#include "memory/pool.h"
#include "platform/lock.h"
#include "support/probes.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* NOLINTBEGIN(concurrency-mt-unsafe): nothing else reads the environment meanwhile */
static void set(const char *name, const char *value) {
    check_int(value ? setenv(name, value, 1) : unsetenv(name), 0);
}
/* NOLINTEND(concurrency-mt-unsafe) */

static void clean_environment(void) {
    set("HOME", scratch_dir());
    const char *names[] = {"ROOKERY_COOKIE", "ROOKERY_TICKTIME", "ERL_EPMD_PORT",
                           "XDG_CONFIG_HOME"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        set(names[i], NULL);
}

static rk_status settle(rk_proc *self, const char *name, rk__node_settings *settings) {
    return rk__settle_node(self, name, &(rk_node_options){0}, settings);
}

static void write_cookie(const char *text, mode_t mode) {
    char path[512];
    snprintf(path, sizeof path, "%s/.erlang.cookie", scratch_dir());
    remove(path);
    FILE *file = fopen(path, "w");
    check(file && fputs(text, file) >= 0 && fclose(file) == 0 && chmod(path, mode) == 0);
}

PROCESS_TEST(defaults_are_erlangs_and_variables_change_them) {
    rk__node_settings settings;
    clean_environment();
    set("ROOKERY_COOKIE", "c");
    check_ok(settle(self, "short", &settings));
    check(rk__host_of(settings.name) && !strchr(settings.name, '.'));
    check_int(settings.options.epmd_port, 4369);
    check_int(settings.options.tick_time.ns, RK_SECONDS(60).ns);
    set("ERL_EPMD_PORT", "1234");
    set("ROOKERY_TICKTIME", "2s");
    check_ok(settle(self, NAME, &settings));
    check_int(settings.options.epmd_port, 1234);
    check_int(settings.options.tick_time.ns, RK_SECONDS(2).ns);
    set("ROOKERY_TICKTIME", "3");
    check_ok(settle(self, NAME, &settings));
    check_int(settings.options.tick_time.ns, RK_SECONDS(3).ns);
    set("ROOKERY_TICKTIME", "2x");
    check_status(settle(self, NAME, &settings), RK_INVALID);
    check_term_contains(self, rk_reason(self), "ROOKERY_TICKTIME");
    set("ROOKERY_TICKTIME", NULL);
    const char *bad[] = {"", "@host", "name@", "a@b@c", "two words@host"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        check_status(settle(self, bad[i], &settings), RK_INVALID);
}

PROCESS_TEST(the_cookie_file_must_be_private) {
    rk__node_settings settings;
    clean_environment();
    check_status(settle(self, NAME, &settings), RK_INVALID);
    check_term_contains(self, rk_reason(self), "no cookie");
    write_cookie("SECRET\r\n", 0400);
    check_ok(settle(self, NAME, &settings));
    check_string(settings.cookie, "SECRET");
    write_cookie("SECRET", 0440);
    check_status(settle(self, NAME, &settings), RK_INVALID);
    check_term_contains(self, rk_reason(self), "only its owner");
    write_cookie("\n", 0600);
    check_status(settle(self, NAME, &settings), RK_INVALID);
}

PROCESS_TEST(the_cookie_file_is_read_as_erlang_reads_it) {
    rk__node_settings settings;
    clean_environment();
    char longest[2000], too_long[2000], late_junk[2000];
    snprintf(longest, sizeof longest, "%255s\n%1000s", "a", "");
    snprintf(too_long, sizeof too_long, "%256s", "a");
    snprintf(late_junk, sizeof late_junk, "a\n%1000s", "b");
    const char *good[] = {"a ", " a b  \n", "a\r\n \n", longest};
    for (size_t i = 0; i < RK_COUNT_OF(good); i++) {
        write_cookie(good[i], 0400);
        check_ok(settle(self, NAME, &settings));
        check_int(strlen(settings.cookie), strcspn(good[i], "\r\n"));
    }
    const char *bad[] = {"", "a\t", "a\nb", "\na", "caf\xc3\xa9", too_long, late_junk};
    for (size_t i = 0; i < RK_COUNT_OF(bad); i++) {
        write_cookie(bad[i], 0400);
        check_status(settle(self, NAME, &settings), RK_INVALID);
    }
}

/* The host is a short form of 127.0.1.1, which needs no entry in any file. */
PROCESS_TEST(a_host_that_turns_out_to_be_loopback_is_warned_of) {
    rk_node_options options = {.cookie = COOKIE, .no_epmd = true};
    const char *names[] = {NAME, "node@localhost", "node@127.0.257"};
    for (size_t i = 0; i < RK_COUNT_OF(names); i++) {
        check(!strstr(captured_log(), "no other machine"));
        check_ok(rk_node_start(self, names[i], &options));
        rk_node_stop(self, PATIENCE);
    }
    check_logged("resolves to 127.0.1.1, so no other machine can reach");
}

STRESSED_TEST(a_node_stops_and_starts_again) {
    for (int round = 0; round < 3; round++) {
        START_ALONE(self, .port = 0);
        check_term(self, rk_node_name(), "'" NAME "'");
        check_status(START(self, .no_epmd = true), RK_EXISTS);
        rk_node_stop(self, PATIENCE);
        check_term(self, rk_node_name(), "nonode@nohost");
        check_int(rk_node_port(), 0);
    }
    check_status(rk_node_connect(self, rk_atom(FAKE), PATIENCE), RK_NOCONNECTION);
}

PROCESS_TEST(it_listens_only_on_its_own_host) {
    START_ALONE(self, .port = 0);
    int listeners = 0;
    for (int fd = 0; fd < 256; fd++) {
        struct sockaddr_in address = {0};
        if (getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0 &&
            ntohs(address.sin_port) == rk_node_port()) {
            check_int(ntohl(address.sin_addr.s_addr), INADDR_LOOPBACK);
            listeners++;
        }
    }
    check_int(listeners, 1);
}

/* Refuses the first registration, drops the second, and reports the third. */
static void fickle_epmd(rk_proc *self, rk_term arg) {
    rk_term socket, request = RK_NONE;
    for (int i = 0; i < 3; i++) {
        check_ok(rk_socket_accept(self, rk_element(arg, 0), PATIENCE, &socket));
        rk_socket_set_framing(self, socket, RK_FRAME_PREFIX_2, 0);
        request = read_frame(self, socket);
        rk_socket_set_framing(self, socket, RK_FRAME_NONE, 0);
        put(self, socket, rk_make(self, "[118, %, 0, 0, 0, 9]", (int)(i == 0)));
        rk_socket_close(self, socket);
    }
    rk_send(self, rk_element(arg, 1), request);
}

PROCESS_TEST(registration_survives_a_restart_of_epmd) {
    rk_term listener;
    check_ok(rk_tcp_listen(self, NULL, 0, NULL, &listener));
    rk_spawn_link(self, fickle_epmd, rk_tuple2(self, listener, rk_self(self)));
    check_status(START(self, .epmd_port = rk_socket_port(listener)), RK_EXISTS);
    check_term_contains(self, rk_reason(self), "name_in_use");
    check_ok(START(self, .epmd_port = rk_socket_port(listener)));
    rk_term request = rk_receive(self, PATIENCE);
    check_equal(self, request,
                rk_iolist_flatten(self, rk_make(self, "[120, %, %, 72, 0, 0, 6, 0, 6, %]",
                                                rk_node_port() >> 8, rk_node_port() & 255,
                                                BYTES("\0\4node\0\0"))));
    rk_node_stop(self, PATIENCE);
}

PROCESS_TEST(bad_handshakes_are_refused_and_make_no_atom) {
    START_ALONE(self, .port = 0);
    rk_term socket = dial(self);
    put(self, socket, rk_text(self, "GET /"));
    check_hung_up(self, socket);
    check_logged("bad_handshake");

    introduce(self, socket = dial(self), RK_FLAGS_OF_25, FAKE);
    check_term(self, read_frame(self, socket), "<<\"snot_allowed\">>");
    check_logged("missing_flags");

    introduce(self, socket = dial(self), RK_FLAGS_OFFERED, "guess@nowhere");
    put(self, socket, rk_text(self, "r1234sixteen bytes...."));
    check_hung_up(self, socket);
    check_logged("bad_cookie");
    check(rk_is_none(rk_existing_atom("guess@nowhere", strlen("guess@nowhere"))));
    check(!strstr(captured_log(), COOKIE));
}

PROCESS_TEST(handshakes_have_a_timeout) {
    START_ALONE(self, .setup_time = RK_MILLIS(20));
    check_hung_up(self, dial(self));
    check_logged("refused a connection: timeout");
}

PROCESS_TEST(handshakes_have_a_cap) {
    START_ALONE(self, .max_handshakes = 1, .setup_time = PATIENCE);
    rk_term first = dial(self);
    introduce(self, first, RK_FLAGS_OFFERED, FAKE);
    read_frame(self, first);
    check_hung_up(self, dial(self));
    check_logged("too_many_handshakes");
    answer_challenge(self, first);
}

STRESSED_TEST(a_malformed_frame_drops_only_its_connection) {
    START_ALONE(self, .max_message = 1000, .max_new_atoms = 2);
    const struct {
        const char *cause, *bytes;
        size_t size;
    } frames[] = {
#define ROW(cause, literal) {cause, literal, sizeof(literal) - 1}
        ROW("unknown header", "?"),
        ROW("atom cache", "\x83\x44\1"),
        ROW("no version byte", "ph\0"),
        ROW("dropping", "\x83\x44\0l\xff\xff\xff\xff"),
        ROW("malformed", "\x83\x44\0h\1a\x63"),
        ROW("malformed", "\x83\x44\0" SEND_TO_SINK),
        ROW("malformed", "\x83\x44\0h\3a\1a\1" FAKE_PID),
        ROW("malformed", "\x83\x44\0h\4a\x25n\x08\0\0\0\0\0\0\0\0\x80" FAKE_PID "\x77\4sinkj"),
        ROW("bytes follow", "\x83\x44\0" SEND_TO_SINK "jj"),
        ROW("cut short", "\x83\x45\0"),
        ROW("out of sequence", "\x83\x46\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\1j"),
        ROW("atom", "\x83\x44\0" SEND_TO_SINK "h\3\x77\2q1\x77\2q2\x77\2q3")};
    for (size_t i = 0; i < sizeof frames / sizeof *frames; i++) {
        rk_term socket = connect_fake(self, RK_FLAGS_OFFERED);
        put(self, socket, rk_binary(self, frames[i].bytes, frames[i].size));
        check_dropped(self, socket, frames[i].cause);
    }
    rk_term socket = connect_fake(self, RK_FLAGS_OFFERED);
    rk_socket_set_framing(self, socket, RK_FRAME_NONE, 0);
    put(self, socket, rk_make(self, "[255, 255, 255, 255]"));
    check_dropped(self, socket, "larger than max_message");
}

static void put_fragment(rk_proc *self, rk_term socket, bool first, int sequence, int number,
                         rk_term data) {
    put(self, socket,
        rk_make(self, "[131, %, 0,0,0,0,0,0,0,%, 0,0,0,0,0,0,0,%, %]", first ? 69 : 70, sequence,
                number, data));
}

STRESSED_TEST(fragments_interleave_and_are_bounded) {
    START_ALONE(self, .max_message = 1000);
    check_ok(rk_register(self, rk_atom("sink"), rk_self(self)));
    rk_term socket = connect_fake(self, RK_FLAGS_OFFERED);
    rk_term start = rk_make(self, "%", BYTES("\0" SEND_TO_SINK "a"));
    put_fragment(self, socket, true, 1, 2, start);
    put_fragment(self, socket, true, 2, 2, start);
    put_fragment(self, socket, false, 2, 1, rk_make(self, "[20]"));
    put_fragment(self, socket, false, 1, 1, rk_make(self, "[10]"));
    check_term(self, rk_receive(self, PATIENCE), "20");
    check_term(self, rk_receive(self, PATIENCE), "10");

    static const char zeros[900];
    rk_term bulk = rk_binary(self, zeros, sizeof zeros);
    put_fragment(self, socket, true, 1, 9, bulk);
    put_fragment(self, socket, false, 1, 8, bulk);
    check_dropped(self, socket, "larger than max_message");
    socket = connect_fake(self, RK_FLAGS_OFFERED);
    for (int sequence = 1; sequence <= 5; sequence++)
        put_fragment(self, socket, true, sequence, 2, bulk);
    check_dropped(self, socket, "unfinished messages");
}

STRESSED_TEST(a_node_without_fragments_is_spoken_to_plainly) {
    START_ALONE(self, .port = 0);
    check_ok(rk_register(self, rk_atom("sink"), rk_self(self)));
    rk_term socket = connect_fake(self, RK_FLAGS_REQUIRED);
    rk_socket_set_framing(self, socket, RK_FRAME_NONE, 0);
    static const char frame[] = "\0\0\0\x49p\x83" SEND_TO_SINK "\x83" FAKE_PID;
    for (size_t i = 0; i < sizeof frame - 1; i++) { /* a byte at a time */
        put(self, socket, rk_make(self, "[%]", i == 3 ? sizeof frame - 5 : (uint8_t)frame[i]));
        rk_yield(self);
    }
    rk_term pid = rk_receive(self, PATIENCE);
    check_term(self, rk_node_of(pid), "'" FAKE "'");
    rk_send(self, pid, RK_NIL);
    rk_socket_set_framing(self, socket, RK_FRAME_PREFIX_4, 0);
    check_equal(self, read_frame(self, socket),
                rk_make(self, "%", BYTES("p\x83h\3a\2\x77\0" FAKE_PID "\x83j")));
}

PROCESS_TEST(a_node_may_ask_for_a_name_and_a_second_connection_replaces_the_first) {
    START_ALONE(self, .port = 0);
    rk_term first = connect_fake(self, RK_FLAGS_OFFERED), second = dial(self), third = dial(self);
    introduce(self, second, RK_FLAGS_OFFERED, FAKE);
    check_term(self, read_frame(self, second), "<<\"salive\">>");
    put(self, second, rk_text(self, "strue"));
    answer_challenge(self, second);
    check_hung_up(self, first);
    check_term(self, rk_receive(self, PATIENCE), "{nodedown, '" FAKE "'}");
    check_term(self, rk_receive(self, PATIENCE), "{nodeup, '" FAKE "'}");

    introduce(self, third, RK_FLAGS_OFFERED | RK_FLAG_NAME_ME, "127.0.0.1");
    check(memcmp(rk_binary_bytes(read_frame(self, third)), "snamed:", 7) == 0);
    answer_challenge(self, third);
    check(rk_expect(self, PATIENCE, "{nodeup, _}"));
    check_int(rk_length(rk_nodes(self)), 2);
}

PROCESS_TEST(the_lesser_name_drops_its_own_attempt_and_resumes_if_the_other_fails) {
    rk_term listener;
    check_ok(rk_tcp_listen(self, NULL, 0, NULL, &listener));
    START_ALONE(self, .peer_port = rk_socket_port(listener), .setup_time = RK_SECONDS(3600));
    rk_send(self, rk_make(self, "{sink, 'zebra@127.0.0.1'}"), rk_atom("queued"));
    for (int honest = 0; honest <= 1; honest++) {
        rk_term theirs = accept_attempt(self, listener), ours = dial(self);
        introduce(self, ours, RK_FLAGS_OFFERED, "zebra@127.0.0.1");
        check_term(self, read_frame(self, ours), "<<\"sok_simultaneous\">>");
        check_hung_up(self, theirs);
        if (honest) {
            answer_challenge(self, ours);
            rk_term frame = read_frame(self, ours);
            check(memmem(rk_binary_bytes(frame), rk_binary_size(frame), "queued", 6));
        }
        rk_socket_close(self, ours);
    }
}

static void count_release(void *count) {
    rk__assert_unlocked("a destructor");
    ++*(_Atomic int *)count;
}

static void send_adopted(rk_proc *self, rk_term count) {
    static const char bytes[10 * RK_FRAGMENT_SIZE];
    rk_term to = rk_make(self, "{sink, %}", RK_AS_ATOM(FAKE));
    rk_send(
        self, to,
        rk_binary_adopt(self, bytes, sizeof bytes, count_release, (void *)rk_uint_value(count)));
    rk_send(self, to, RK_NIL);
}

PROCESS_TEST(a_large_frame_without_fragments_arrives_whole_and_is_freed_under_no_lock) {
    static _Atomic int released;
    START_ALONE(self, .port = 0);
    rk_term socket = connect_fake(self, RK_FLAGS_REQUIRED);
    rk_spawn(self, send_adopted, rk_uint(self, (uintptr_t)&released));
    size_t large = rk_binary_size(read_frame(self, socket));
    check_int(large - rk_binary_size(read_frame(self, socket)), 10 * RK_FRAGMENT_SIZE + 4);
    wait_until(self, released == 1);
}

static void send_to_fake(rk_proc *self, rk_term term) {
    rk_send(self, rk_make(self, "{sink, %}", RK_AS_ATOM(FAKE)), term);
}

static bool is_sendable(rk_proc *self, rk_term term) {
    return rk_match(self, exit_reason_of(self, send_to_fake, term), "normal");
}

/* Decodes `head`, followed by `ones` bytes that are all set. */
static rk_term decoded(rk_proc *self, rk_term head, size_t ones) {
    rk_builder bytes = {0};
    rk_term term;
    rk_builder_append(self, &bytes, rk_binary_bytes(head), rk_binary_size(head));
    memset(rk_builder_extend(self, &bytes, ones), 255, ones);
    rk_term whole = rk_builder_finish(self, &bytes);
    check_ok(rk_decode(self, rk_binary_bytes(whole), rk_binary_size(whole), &term));
    return term;
}

PROCESS_TEST(a_term_that_the_peer_cannot_decode_fails_its_sender_only) {
    START_ALONE(self, .port = 0);
    rk_term zero = rk_float(self, 0.0), minus = rk_float(self, -0.0), wide = rk_map_new(self);
    for (int i = 0; i < 200; i++)
        wide = rk_map_put(self, wide, rk_make(self, "{%, %}", i < 100 ? minus : zero, i), minus);
    rk_term record =
        decoded(self, rk_make(self, "%", BYTES("\x83\x43\0\0\0\0\0\x77\1m\x77\1r")), 0);
    for (int recent = 0; recent <= 1; recent++) {
        rk_term socket = connect_fake(self, recent ? RK_FLAGS_OFFERED : RK_FLAGS_REQUIRED);
        check(is_sendable(self, wide));
        check_int(is_sendable(self, rk_make(self, "[#{% => a, % => b}]", zero, minus)), recent);
        check_int(is_sendable(self, rk_map_put(self, wide, rk_make(self, "{%, 0}", zero), zero)),
                  recent);
        check_int(is_sendable(self, record), recent);
        check(!is_sendable(
            self, decoded(self, rk_make(self, "%", BYTES("\x83o\0\7\xff\xf9\0")), 524281)));
        check(is_sendable(self,
                          decoded(self, rk_make(self, "%", BYTES("\x83o\0\7\xff\xf8\0")), 524280)));
        check_int(rk_length(rk_nodes(self)), 1);
        rk_socket_close(self, socket);
        check(rk_expect(self, PATIENCE, "{nodedown, _}"));
    }
}

PROCESS_TEST(an_idle_node_ticks_and_drops_a_silent_one) {
    START_ALONE(self, .tick_time = RK_SECONDS(1.5));
    rk_term socket = connect_fake(self, RK_FLAGS_OFFERED);
    check_term(self, read_frame(self, socket), "<<>>");
    check_dropped(self, socket, "net_tick_timeout");
}

PROCESS_TEST(a_node_that_ticks_more_often_is_answered) {
    START_ALONE(self, .tick_time = RK_SECONDS(3600));
    rk_term socket = connect_fake(self, RK_FLAGS_OFFERED), frame = RK_NONE;
    do
        put(self, socket, RK_NIL);
    while (rk_socket_read(self, socket, RK_MILLIS(50), &frame) == RK_TIMEOUT);
    check_term(self, frame, "<<>>");
}

static void send_too_much(rk_proc *self, rk_term to) {
    static const char zeros[2000];
    rk_send(self, to, rk_binary(self, zeros, sizeof zeros));
}

PROCESS_TEST(a_message_over_the_limit_fails_its_sender_only) {
    START_ALONE(self, .max_message = 1000);
    connect_fake(self, RK_FLAGS_OFFERED);
    rk_term to = rk_make(self, "{sink, %}", RK_AS_ATOM(FAKE));
    check_term_contains(self, exit_reason_of(self, send_too_much, to), "{system_limit,");
    check_int(rk_length(rk_nodes(self)), 1);
}

static rk_term crash(rk_proc *self, rk_term args) {
    return rk_element(args, 0);
}

PROCESS_TEST(an_export_that_crashes_is_reported_by_its_name) {
    START_ALONE(self, .exports = RK_EXPORTS({.module = "m", .function = "f", .fn = crash}));
    check_status(rk_rpc(self, rk_node_name(), "m", "f", RK_NIL, PATIENCE, NULL), RK_EXITED);
    check_logged("(m:f/0): crashed");
}

/* Running out of memory */

#define FAKE_REF "Z\0\1\x77\x0e" FAKE "\0\0\0\7\0\0\0\1"

static _Atomic bool has_finished;

static void dial_in_vain(rk_proc *self) {
    rk_send(self, rk_make(self, "{sink, 'mute@127.0.0.1'}"), RK_NIL);
    check_status(rk_node_connect(self, rk_atom("mute@127.0.0.1"), PATIENCE), RK_NOCONNECTION);
}

static void trade_signals(rk_proc *self) {
    static const char bulk[2 * RK_FRAGMENT_SIZE];
    rk_term socket = dial(self);
    rk_monitor_nodes(self, true);
    introduce(self, socket, RK_FLAGS_OFFERED, FAKE);
    read_frame(self, socket);
    answer_challenge(self, socket);
    put(self, socket, rk_make(self, "%", BYTES(WHOLE "h\4a\x13" FAKE_PID "\x77\3rex" FAKE_REF)));
    put(self, socket,
        rk_make(self, "%",
                BYTES(WHOLE "h\6a\x1d" FAKE_REF FAKE_PID "jh\3\x77\1m\x77\1fa\0"
                            "l\0\0\0\1\x77\7monitorjj")));
    read_frame(self, socket); /* the answer to that spawn request */
    rk_term far = rk_make(self, "{sink, %}", RK_AS_ATOM(FAKE));
    rk_monitor(self, far);
    rk_send(self, far, rk_binary(self, bulk, sizeof bulk));
    read_frame(self, socket);
    rk_socket_close(self, socket);
    check(rk_expect(self, PATIENCE, "{'DOWN', _, _, _, noconnection}"));
}

static void be_a_node(rk_proc *self, rk_term port) {
    insist(self, START(self, .no_epmd = true, .peer_port = (uint16_t)rk_int_value(port),
                       .setup_time = PATIENCE));
    dial_in_vain(self);
    trade_signals(self);
    has_finished = true;
}

static void starve_in_turn(rk_proc *self) {
    /* A port that is ours, and refuses connections. */
    struct sockaddr_in mute = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    check(bind(fd, (struct sockaddr *)&mute, sizeof mute) == 0 &&
          getsockname(fd, (struct sockaddr *)&mute, &(socklen_t){sizeof mute}) == 0);
    long nth = 1;
    for (bool failed = true; failed; nth++) {
        has_finished = false;
        rk_term pid = rk_spawn(self, be_a_node, rk_int(self, ntohs(mute.sin_port)));
        rk__pool_fail_nth(nth);
        while (rk_is_alive(self, pid)) /* to yield takes no memory */
            rk_yield(self);
        failed = rk__pool_fail_nth(0) == 0;
        wait_until(self, (rk_node_stop(self, RK_NO_WAIT), runtime_stats(self).processes == 1));
    }
    close(fd);
    check(has_finished);
    check_range(nth, 100, 2000);
}

TEST(any_allocation_may_fail) {
    size_t before = rk__pages_in_use();
    starving = true;
    run_as_process(starve_in_turn, &(rk_options){.schedulers = 1, .log_level = RK_LOG_OFF});
    starving = false;
    check_int(rk__pages_in_use(), before);
}

PROCESS_TEST_WITH(a_runtime_that_ignores_variables_takes_no_cookie_from_one,
                  .ignore_environment = true) {
    rk__node_settings settings;
    clean_environment();
    set("ROOKERY_COOKIE", "c");
    check_status(settle(self, NAME, &settings), RK_INVALID);
    check_term_contains(self, rk_reason(self), "there is no cookie");
}

static void set_a_reserved_word(rk_proc *self, rk_term type) {
    rk_node_options node = {.cookie = "c", .no_epmd = true, .no_listen = true};
    node.reserved[1] = rk_match(self, type, "rk_node_options");
    if (rk_match(self, type, "rk_encode_options"))
        check_ok(rk_encode_with(self, type, &(rk_encode_options){.reserved = {1}}, &type));
    if (rk_match(self, type, "rk_decode_options"))
        check_ok(rk_decode_with(self, "", 0, &(rk_decode_options){.reserved = {1}}, &type, NULL));
    if (rk_match(self, type, "rk_tls_options"))
        check_ok(rk_tls_context(self, &(rk_tls_options){.reserved = {1}}, &type));
    node.exports = RK_EXPORTS({.module = "m", .reserved = {1}});
    check_ok(rk_node_start(self, NAME, &node));
}

PROCESS_TEST(reserved_words_and_bare_numbers_are_refused) {
    RK_FOR_EACH(type, rk_make(self, "[rk_encode_options, rk_decode_options, rk_tls_options, "
                                    "rk_node_options, rk_export]")) {
        char cause[80];
        snprintf(cause, sizeof cause, "%s: a reserved word", rk_atom_name(type));
        check_term_contains(self, exit_reason_of(self, set_a_reserved_word, type), cause);
    }
    rk__node_settings settings;
    check_status(rk__settle_node(self, NAME, &(rk_node_options){.tick_time.ns = 60}, &settings),
                 RK_INVALID);
    check_term_contains(self, rk_reason(self), "must be durations");
}

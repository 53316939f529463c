/* Each scenario runs on the kernel's loopback, and between two simulated hosts, and must see the
 * same; so must calls on a real disk and a simulated one. The kernel is the judge; the text only
 * says what it gave. */
#include "sim/stage.h"

#include <linux/filter.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define MOMENT RK_MILLIS(30)

typedef struct {
    const char *client, *server; /* hosts; null on the real network */
    const char *address;         /* the server's */
    rk_term listener, near, far; /* near is the client's end */
    rk_items seen;
} scene;

static void see(rk_proc *self, scene *at, rk_term what) {
    rk_items_add(self, &at->seen, rk_is_socket(what) ? rk_atom("socket") : what);
}

static rk_term dial(rk_proc *self, scene *at, const rk_socket_options *options, rk_time timeout) {
    return connect_from(self, at->client, at->address, rk_socket_port(at->listener), options,
                        timeout);
}

static void open_connection(rk_proc *self, scene *at, const rk_socket_options *options) {
    at->listener = listen_on(self, at->server, 0, options);
    at->near = dial(self, at, options, PATIENCE);
    at->far = accept_on(self, at->server, at->listener, PATIENCE);
}

/* A packet on the real loopback has arrived when its send returns; a simulated one needs time. */
static void settle(rk_proc *self) {
    rk_sleep(self, MOMENT);
}

static void see_read(rk_proc *self, scene *at, rk_term socket) {
    see(self, at, read_within(self, socket, PATIENCE));
}

static void see_write(rk_proc *self, scene *at, rk_term socket, const char *text) {
    see(self, at, write_text(self, socket, text));
    settle(self);
}

static void close_end(rk_proc *self, rk_term socket) {
    rk_socket_close(self, socket);
    settle(self);
}

/* On the real network, a filter that drops all that comes to a socket stands for a cut wire. */
static void deafen(rk_term socket, bool is_deaf) {
    struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    check_int(setsockopt(rk_socket_fd(socket), SOL_SOCKET,
                         is_deaf ? SO_ATTACH_FILTER : SO_DETACH_FILTER,
                         &(struct sock_fprog){1, &drop}, sizeof(struct sock_fprog)),
              0);
}

/* Cuts or mends the way to `socket`, which is the client's end or one of the server's sockets. */
static void cut_way_to(rk_proc *self, scene *at, rk_term socket, bool is_cut) {
    bool is_client = rk_equal(socket, at->near);
    if (!rk_seed())
        deafen(socket, is_cut);
    else if (is_cut)
        rk_sim_block(self, is_client ? at->server : at->client,
                     is_client ? at->client : at->server);
    else
        rk_sim_heal(self, at->client, at->server);
}

/* On the real network, the server forgets the connection while the client cannot hear of it. */
static void reboot_server(rk_proc *self, scene *at) {
    if (rk_seed()) {
        rk_sim_restart(self, at->server);
        return;
    }
    deafen(at->near, true);
    check_int(setsockopt(rk_socket_fd(at->far), SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                         sizeof(struct linger)),
              0);
    close_end(self, at->far);
    deafen(at->near, false);
}

static struct {
    void (*play)(rk_proc *self, scene *at);
    const char *expected;
} current;

static void play(rk_proc *self) {
    scene at = {.address = "127.0.0.1"};
    if (rk_seed()) {
        at = (scene){"client", "server", "10.0.0.3"};
        start_idle(self, at.client, NULL);
        start_idle(self, at.server, NULL);
    }
    current.play(self, &at);
    check_term(self, rk_items_list(self, &at.seen), current.expected);
}

#define SCENARIO(name, text)                                                                       \
    static void name##_scene(rk_proc *self, scene *at);                                            \
    TEST(name) {                                                                                   \
        current.play = name##_scene;                                                               \
        current.expected = text;                                                                   \
        run_as_process(play, NULL);                                                                \
        for_each_seed(play, 2);                                                                    \
    }                                                                                              \
    static void name##_scene(rk_proc *self, scene *at)

SCENARIO(writing_to_a_peer_that_has_closed, "[ok, <<\"bye\">>, closed, ok, epipe, epipe, closed]") {
    open_connection(self, at, NULL);
    see_write(self, at, at->far, "bye");
    close_end(self, at->far);
    see_read(self, at, at->near);
    see_read(self, at, at->near);
    for (int i = 0; i < 3; i++)
        see_write(self, at, at->near, "x");
    see_read(self, at, at->near);
}

SCENARIO(closing_with_input_unread_resets,
         "[ok, ok, <<\"last\">>, econnreset, epipe, enotconn, true]") {
    open_connection(self, at, NULL);
    see_write(self, at, at->near, "unread");
    see_write(self, at, at->far, "last");
    close_end(self, at->far);
    see_read(self, at, at->near);
    see_read(self, at, at->near);
    see_write(self, at, at->near, "x");
    see(self, at, outcome(self, rk_socket_shutdown(self, at->near, PATIENCE)));
    see(self, at, rk_bool(rk_is_none(rk_socket_peer(self, at->near))));
}

SCENARIO(a_writer_hears_of_a_reset_first, "[ok, econnreset, epipe, econnreset]") {
    open_connection(self, at, NULL);
    see_write(self, at, at->near, "unread");
    close_end(self, at->far);
    see_write(self, at, at->near, "x");
    see_write(self, at, at->near, "x");
    see_read(self, at, at->near);
}

SCENARIO(half_closing, "[ok, ok, epipe, closed, ok, <<\"still\">>, ok, closed, enotconn]") {
    open_connection(self, at, NULL);
    see(self, at, outcome(self, rk_socket_shutdown(self, at->near, PATIENCE)));
    see(self, at, outcome(self, rk_socket_shutdown(self, at->near, PATIENCE)));
    see_write(self, at, at->near, "x");
    see_read(self, at, at->far);
    see_write(self, at, at->far, "still");
    see_read(self, at, at->near);
    see(self, at, outcome(self, rk_socket_shutdown(self, at->far, PATIENCE)));
    see_read(self, at, at->near);
    settle(self);
    see(self, at, outcome(self, rk_socket_shutdown(self, at->far, PATIENCE)));
}

SCENARIO(a_reset_after_a_half_close, "[ok, ok, closed, epipe]") {
    open_connection(self, at, NULL);
    see(self, at, outcome(self, rk_socket_shutdown(self, at->far, PATIENCE)));
    see_write(self, at, at->near, "unread");
    close_end(self, at->far);
    see_read(self, at, at->near);
    see_write(self, at, at->near, "x");
}

SCENARIO(a_listener_that_closes_resets_its_backlog_and_refuses, "[ok, econnreset, econnrefused]") {
    at->listener = listen_on(self, at->server, 0, NULL);
    uint16_t port = rk_socket_port(at->listener);
    at->near = dial(self, at, NULL, PATIENCE);
    see_write(self, at, at->near, "early");
    close_end(self, at->listener);
    see_read(self, at, at->near);
    see(self, at, connect_from(self, at->client, at->address, port, NULL, PATIENCE));
}

SCENARIO(a_connection_outlives_its_client_in_the_backlog, "[ok, <<\"early\">>, closed]") {
    at->listener = listen_on(self, at->server, 0, NULL);
    at->near = dial(self, at, NULL, PATIENCE);
    see_write(self, at, at->near, "early");
    close_end(self, at->near);
    at->far = accept_on(self, at->server, at->listener, PATIENCE);
    see_read(self, at, at->far);
    see_read(self, at, at->far);
}

SCENARIO(a_full_backlog_is_silent, "[socket, socket, timeout, socket, socket]") {
    at->listener = listen_on(self, at->server, 0, &(rk_socket_options){.backlog = 1});
    for (int i = 0; i < 3; i++) {
        see(self, at, dial(self, at, NULL, i < 2 ? PATIENCE : MOMENT));
        settle(self);
    }
    see(self, at, accept_on(self, at->server, at->listener, PATIENCE));
    see(self, at, dial(self, at, NULL, PATIENCE));
}

SCENARIO(a_full_buffer_holds_a_writer_and_giving_up_resets, "[timeout, true, econnreset]") {
    open_connection(self, at, &(rk_socket_options){.send_buffer = 8192, .receive_buffer = 8192});
    rk_term sent = pattern_of(self, 1 << 20, 1), part;
    see(self, at, outcome(self, rk_socket_write(self, at->near, sent, MOMENT)));
    settle(self);
    size_t size = 0;
    for (; rk_is_binary(part = read_within(self, at->far, PATIENCE)); size += rk_binary_size(part))
        check_equal(self, part, rk_binary_slice(self, sent, size, rk_binary_size(part)));
    see(self, at, rk_bool(size > 0 && size <= 32768));
    see(self, at, part);
}

SCENARIO(what_is_still_buffered_at_a_close_is_sent, "[ok, true, closed]") {
    rk_term sent = pattern_of(self, 50000, 1), got = RK_NIL;
    open_connection(self, at, &(rk_socket_options){.send_buffer = 100000, .receive_buffer = 4096});
    see(self, at, outcome(self, rk_socket_write(self, at->near, sent, PATIENCE)));
    close_end(self, at->near);
    check_ok(rk_socket_read_exactly(self, at->far, 50000, PATIENCE, &got));
    see(self, at, rk_bool(rk_equal(got, sent)));
    see_read(self, at, at->far);
}

SCENARIO(a_partition_holds_back_data_and_a_close, "[ok, timeout, <<\"late\">>, closed]") {
    open_connection(self, at, NULL);
    cut_way_to(self, at, at->far, true);
    see_write(self, at, at->near, "late");
    close_end(self, at->near);
    see(self, at, read_within(self, at->far, MOMENT));
    cut_way_to(self, at, at->far, false);
    see_read(self, at, at->far);
    see_read(self, at, at->far);
}

SCENARIO(with_no_acknowledgement_data_comes_once,
         "[ok, <<\"on\">>, ok, timeout, <<\"back\">>, timeout]") {
    open_connection(self, at, NULL);
    cut_way_to(self, at, at->near, true);
    see_write(self, at, at->near, "on");
    see_read(self, at, at->far);
    see_write(self, at, at->far, "back");
    see(self, at, read_within(self, at->near, RK_MILLIS(250)));
    cut_way_to(self, at, at->near, false);
    see_read(self, at, at->near);
    see(self, at, read_within(self, at->far, MOMENT));
}

SCENARIO(a_connect_into_a_partition_is_not_refused, "[timeout, timeout, socket]") {
    at->near = RK_NIL;
    at->listener = listen_on(self, at->server, 0, NULL);
    cut_way_to(self, at, at->listener, true);
    see(self, at, dial(self, at, NULL, MOMENT));
    cut_way_to(self, at, at->listener, false);
    see(self, at, accept_on(self, at->server, at->listener, MOMENT));
    see(self, at, dial(self, at, NULL, PATIENCE));
}

SCENARIO(a_half_open_connection_shows_at_a_write, "[timeout, ok, econnreset, epipe]") {
    open_connection(self, at, NULL);
    reboot_server(self, at);
    see(self, at, read_within(self, at->near, MOMENT));
    see_write(self, at, at->near, "anyone?");
    see_read(self, at, at->near);
    see_write(self, at, at->near, "x");
}

SCENARIO(ports_are_shared_only_by_agreement, "[eaddrinuse, eaddrinuse, socket, socket, socket]") {
    const rk_socket_options sharing = {.reuse_port = true};
    at->listener = listen_on(self, at->server, 0, NULL);
    uint16_t port = rk_socket_port(at->listener);
    see(self, at, listen_on(self, at->server, port, NULL));
    see(self, at, listen_on(self, at->server, port, &sharing));
    see(self, at, udp_on(self, at->server, port));
    close_end(self, at->listener);
    see(self, at, listen_on(self, at->server, port, &sharing));
    see(self, at, listen_on(self, at->server, port, &sharing));
}

SCENARIO(datagrams, "[ok, ok, emsgsize, 0, true, 65507, true, ok, ok, einval]") {
    rk_term near = udp_on(self, at->client, 0), far = udp_on(self, at->server, 0), from, data;
    rk_term to = rk_make(self, "{%, %}", RK_AS_TEXT(at->address), rk_socket_port(far));
    const size_t sizes[] = {0, 65507, 65508};
    for (size_t i = 0; i < 3; i++)
        see(self, at,
            outcome(self, rk_udp_send(self, near, to, pattern_of(self, sizes[i], 1), PATIENCE)));
    for (size_t i = 0; i < 2; i++) {
        check_ok(rk_udp_receive(self, far, PATIENCE, &from, &data));
        see(self, at, rk_uint(self, rk_binary_size(data)));
        see(self, at, rk_bool(rk_match(self, from, "{_, %}", rk_socket_port(near))));
    }
    close_end(self, far);
    for (size_t i = 0; i < 2; i++, settle(self))
        see(self, at, outcome(self, rk_udp_send(self, near, to, RK_NIL, PATIENCE)));
    to = rk_make(self, "{%, 0}", RK_AS_TEXT(at->address));
    see(self, at, outcome(self, rk_udp_send(self, near, to, RK_NIL, PATIENCE)));
}

SCENARIO(unix_sockets, "[enoent, ok, eaddrinuse, ok, ok, {local, <<\"door\">>}, ok, <<\"in\">>]") {
    check_int(chdir(scratch_dir()), 0);
    see(self, at, outcome(self, rk_unix_connect(self, "door", NULL, PATIENCE, &at->near)));
    see(self, at, outcome(self, rk_unix_listen(self, "door", NULL, &at->listener)));
    see(self, at, outcome(self, rk_unix_listen(self, "door", NULL, &at->far)));
    see(self, at, outcome(self, rk_unix_connect(self, "door", NULL, PATIENCE, &at->near)));
    see(self, at, outcome(self, rk_socket_accept(self, at->listener, PATIENCE, &at->far)));
    see(self, at, rk_socket_peer(self, at->near));
    see_write(self, at, at->near, "in");
    see_read(self, at, at->far);
}

/* Folders. Each step is a call and its paths, and what it must give on both disks. */

typedef struct {
    enum {
        MAKE,
        LIST,
        READ,
        WRITE,
        REPLACE,
        RENAME,
        REMOVE
    } call;
    const char *path, *expected, *to;
} disk_step;

static const disk_step folder_steps[] = {
    {LIST, ".", "[]"},
    {WRITE, "data/wal", "enoent"},
    {REPLACE, "data/wal", "enoent"},
    {READ, "data/", "enoent"},
    {LIST, "data", "enoent"},
    {LIST, "", "enoent"},
    {MAKE, "data/inner", "enoent"},
    {WRITE, "wal", "ok"},
    {RENAME, "wal", "enoent", "data/wal"},
    {READ, "data/../wal", "enoent"},
    {MAKE, "data/", "ok"},
    {MAKE, "data", "eexist"},
    {MAKE, "wal", "eexist"},
    {MAKE, ".", "eexist"},
    {READ, "data/../wal", "<<\"wal\">>"},
    {RENAME, "wal", "enotdir", "data/wal/"},
    {RENAME, "wal", "eisdir", "data"},
    {RENAME, "wal", "ok", "data/wal"},
    {REPLACE, "data/Z", "ok"},
    {MAKE, "data//inner", "ok"},
    {WRITE, "data/.hidden", "ok"},
    {LIST, "data/inner/..", "[<<\".hidden\">>, <<\"Z\">>, <<\"inner\">>, <<\"wal\">>]"},
    {LIST, "data/wal", "enotdir"},
    {MAKE, "data/wal/x", "enotdir"},
    {READ, "data/wal/", "enotdir"},
    {READ, "data/wal/..", "enotdir"},
    {REMOVE, "data/wal/", "enotdir"},
    {WRITE, "data/new/", "eisdir"},
    {READ, "data", "eisdir"},
    {WRITE, "data", "eisdir"},
    {REPLACE, "data", "eisdir"},
    {REMOVE, "data", "enotempty"},
    {REMOVE, "data/inner/.", "einval"},
    {RENAME, "data/inner/.", "ebusy", "other"},
    {RENAME, "data", "einval", "data/inner/data"},
    {RENAME, "data/inner", "enotempty", "data"},
    {RENAME, "data/inner", "enotdir", "data/wal"},
    {RENAME, "data", "ok", "./data/"},
    {MAKE, "empty", "ok"},
    {RENAME, "empty", "enotempty", "data"},
    {RENAME, "data", "ok", "empty"},
    {READ, "data/wal", "enoent"},
    {READ, "empty/wal", "<<\"wal\">>"},
    {RENAME, "empty/inner", "ok", "outer"},
    {LIST, "outer/..", "[<<\"empty\">>, <<\"outer\">>]"},
    {REMOVE, "outer/", "ok"},
    {WRITE, "outer/x", "enoent"},
    {LIST, ".", "[<<\"empty\">>]"}};

static rk_term take_step(rk_proc *self, const disk_step *step) {
    rk_term found = rk_atom("ok"), data = rk_text(self, step->path);
    rk_status status = step->call == MAKE      ? rk_file_make_folder(self, step->path)
                       : step->call == LIST    ? rk_file_list(self, step->path, &found)
                       : step->call == READ    ? rk_file_read_all(self, step->path, &found)
                       : step->call == WRITE   ? rk_file_write_all(self, step->path, data)
                       : step->call == REPLACE ? rk_file_replace(self, step->path, data)
                       : step->call == RENAME  ? rk_file_rename(self, step->path, step->to)
                                               : rk_file_remove(self, step->path);
    return status == RK_OK ? found : rk_reason(self);
}

static void take_folder_steps(rk_proc *self, rk_term unused) {
    for (size_t i = 0; i < sizeof folder_steps / sizeof *folder_steps; i++) {
        (void)fprintf(stderr, "step %zu, on %s\n", i, folder_steps[i].path);
        check_term(self, take_step(self, &folder_steps[i]), folder_steps[i].expected);
    }
}

SEEDED_TEST(folders, 1) {
    check_int(chdir(scratch_dir()), 0);
    check_term(self, exit_reason_of(self, take_folder_steps, RK_NIL), "normal");
    start_idle(self, "a", NULL);
    check_term(self, run_on(self, "a", take_folder_steps, RK_NIL), "normal");
}

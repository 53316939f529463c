/* Listening, connecting and datagrams, for each family; names; and a lack of descriptors. The only
 * name here is localhost, which the hosts file has. */
#include "io/loopback.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

static rk_term check_served(rk_proc *self, rk_term listener, rk_term client) {
    rk_term server;
    check_ok(rk_socket_accept(self, listener, PATIENCE, &server));
    say(self, client, "hello");
    check_read(self, server, "hello");
    check_equal(self, rk_socket_peer(self, server), rk_socket_address(self, client));
    return server;
}

static void check_tcp(rk_proc *self, rk_term listener, const char *host, const char *numeric) {
    rk_term client;
    uint16_t port = rk_socket_port(listener);
    check_ok(rk_tcp_connect(self, host, port, NULL, PATIENCE, &client));
    check_equal(self, rk_socket_peer(self, client),
                rk_make(self, "{%, %}", RK_AS_TEXT(numeric), port));
    check_served(self, listener, client);
}

STRESSED_TEST(by_default_a_listener_is_on_loopback) {
    rk_term listener, other;
    check_ok(rk_tcp_listen(self, NULL, 0, NULL, &listener));
    check(rk_is_socket(listener) && !rk_is_socket(rk_self(self)));
    check(rk_match(self, rk_socket_address(self, listener), "{<<\"127.0.0.1\">>, _}"));
    check_status(rk_socket_accept(self, listener, MOMENT, &other), RK_TIMEOUT);
    check_tcp(self, listener, "127.0.0.1", "127.0.0.1");
    check_failure(self, rk_tcp_listen(self, NULL, rk_socket_port(listener), NULL, &other),
                  RK_EXISTS, "eaddrinuse");
}

PROCESS_TEST(tcp_and_udp_work_over_ipv6) {
    rk_term socket, from, data;
    if (rk_tcp_listen(self, "::1", 0, NULL, &socket) == RK_SYSTEM)
        skip_test("this machine has no IPv6 loopback");
    check_tcp(self, socket, "0:0::1", "::1");
    check_ok(rk_udp_open(self, "::1", 0, NULL, &socket));
    check_ok(rk_udp_send(self, socket, rk_socket_address(self, socket), RK_NIL, PATIENCE));
    check_ok(rk_udp_receive(self, socket, PATIENCE, &from, &data));
    check(rk_match(self, from, "{<<\"::1\">>, %}", rk_socket_port(socket)));
}

STRESSED_TEST(a_name_is_looked_up) {
    rk_term addresses, listener;
    check_ok(rk_resolve(self, "localhost", PATIENCE, &addresses));
    check_term_contains(self, addresses, "<<\"127.0.0.1\">>");
    check_ok(rk_resolve(self, "::1", RK_NO_WAIT, &addresses));
    check_term(self, addresses, "[<<\"::1\">>]");
    check_failure(self, rk_resolve(self, "", PATIENCE, &addresses), RK_INVALID, "einval");
    check_ok(rk_tcp_listen(self, "localhost", 0, NULL, &listener));
    check_tcp(self, listener, "localhost", "127.0.0.1");
}

STRESSED_TEST(a_refused_connection_leaves_nothing_open) {
    /* The port of a connection's own end is taken, and has no listener. */
    rk_term socket, taken = connect_over_loopback(self, NULL).far;
    size_t before = open_descriptors();
    check_failure(self, rk_tcp_connect(self, NULL, rk_socket_port(taken), NULL, PATIENCE, &socket),
                  RK_SYSTEM, "econnrefused");
    check_int(open_descriptors(), before);
}

PROCESS_TEST(connecting_to_a_full_backlog_times_out) {
    rk_socket_options narrow = {.backlog = 1};
    rk_term tcp, local, socket;
    char name[64];
    check(snprintf(name, sizeof name, "@rookery-test-%d", getpid()) > 0);
    check_ok(rk_tcp_listen(self, NULL, 0, &narrow, &tcp));
    check_ok(rk_unix_listen(self, name, &narrow, &local));
    rk_status status = RK_OK;
    for (int i = 0; i < 10 && status == RK_OK; i++)
        status = rk_tcp_connect(self, NULL, rk_socket_port(tcp), NULL, MOMENT, &socket);
    check_status(status, RK_TIMEOUT);
    status = RK_OK;
    for (int i = 0; i < 10 && status == RK_OK; i++)
        status = rk_unix_connect(self, name, NULL, MOMENT, &socket);
    check_status(status, RK_TIMEOUT);
    check_ok(rk_socket_accept(self, local, PATIENCE, &socket));
    check_ok(rk_unix_connect(self, name, NULL, PATIENCE, &socket));
    check_equal(self, rk_socket_peer(self, socket), rk_make(self, "{local, %}", RK_AS_TEXT(name)));
}

static int option_of(rk_term socket, int level, int name) {
    int value;
    check_int(getsockopt(rk_socket_fd(socket), level, name, &value, &(socklen_t){sizeof value}), 0);
    return value;
}

PROCESS_TEST(options_reach_the_kernel_and_accepted_connections) {
    connection link = connect_over_loopback(self, NULL);
    check(option_of(link.near, IPPROTO_TCP, TCP_NODELAY) &&
          option_of(link.far, IPPROTO_TCP, TCP_NODELAY));
    check(!option_of(link.near, SOL_SOCKET, SO_KEEPALIVE));
    check(fcntl(rk_socket_fd(link.near), F_GETFD) & fcntl(rk_socket_fd(link.far), F_GETFD) &
          FD_CLOEXEC);
    rk_socket_options options = {
        .delay = true, .keep_alive = true, .reuse_port = true, .send_buffer = 20000};
    link = connect_over_loopback(self, &options);
    check(!option_of(link.near, IPPROTO_TCP, TCP_NODELAY));
    check(option_of(link.near, SOL_SOCKET, SO_KEEPALIVE));
    check_range(option_of(link.near, SOL_SOCKET, SO_SNDBUF), 20000, 40000);
    rk_term first, second;
    check_ok(rk_tcp_listen(self, NULL, 0, &options, &first));
    check_ok(rk_tcp_listen(self, NULL, rk_socket_port(first), &options, &second));
}

STRESSED_TEST(a_unix_listener_replaces_only_a_dead_one_and_removes_its_file) {
    check_int(chdir(scratch_dir()), 0);
    rk_term listener, other;
    check_failure(self, rk_unix_connect(self, "s", NULL, PATIENCE, &other), RK_NOT_FOUND, "enoent");
    int dead = socket(AF_UNIX, SOCK_STREAM, 0);
    check_int(bind(dead, (struct sockaddr *)&(struct sockaddr_un){AF_UNIX, "s"},
                   sizeof(struct sockaddr_un)),
              0);
    close(dead);
    check_ok(rk_unix_listen(self, "s", NULL, &listener));
    check_status(rk_unix_listen(self, "s", NULL, &other), RK_EXISTS);
    check_term(self, rk_socket_address(self, listener), "{local, <<\"s\">>}");
    check_ok(rk_unix_connect(self, "s", NULL, PATIENCE, &other));
    check_served(self, listener, other);
    rk_socket_close(self, listener);
    check(access("s", F_OK) != 0);

    check_ok(rk_unix_listen(self, "s", NULL, &listener));
    check(unlink("s") == 0 && mknod("s", S_IFREG | 0600, 0) == 0);
    rk_socket_close(self, listener);
    check_status(rk_unix_listen(self, "s", NULL, &other), RK_EXISTS);
    check_int(access("s", F_OK), 0);
    char long_path[200] = {0};
    memset(long_path, 'x', sizeof long_path - 1);
    check_failure(self, rk_unix_listen(self, long_path, NULL, &other), RK_INVALID, "enametoolong");
}

STRESSED_TEST(descriptors_can_be_adopted) {
    int ends[2];
    rk_term near, far, listener;
    check_int(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    check_ok(rk_socket_adopt(self, ends[0], &(rk_socket_options){.framing = RK_FRAME_LINE}, &near));
    check_ok(rk_socket_adopt(self, ends[1], NULL, &far));
    say(self, far, "a\nb\n");
    check_read(self, near, "a");
    check_ok(rk_tcp_listen(self, NULL, 0, NULL, &near));
    check_ok(rk_socket_adopt(self, dup(rk_socket_fd(near)), NULL, &listener));
    rk_socket_close(self, near);
    check_tcp(self, listener, NULL, "127.0.0.1");
    check_int(pipe(ends), 0);
    check_failure(self, rk_socket_adopt(self, ends[0], NULL, &near), RK_INVALID, "enotsock");
    check_int(fcntl(ends[0], F_GETFD), -1);
}

STRESSED_TEST(datagrams_keep_their_bounds_and_their_sender) {
    rk_term near, far, from, data;
    check_ok(rk_udp_open(self, NULL, 0, NULL, &near));
    check_ok(rk_udp_open(self, NULL, 0, NULL, &far));
    rk_term to = rk_socket_address(self, near), sender = rk_socket_address(self, far);
    check_status(rk_udp_receive(self, near, MOMENT, NULL, &data), RK_TIMEOUT);
    const size_t sizes[] = {0, 1, 65, 65507};
    for (size_t i = 0; i < 4; i++) {
        check_ok(rk_udp_send(self, far, to, noise(self, sizes[i], i), PATIENCE));
        check_ok(rk_udp_receive(self, near, PATIENCE, &from, &data));
        check_equal(self, data, noise(self, sizes[i], i));
        check_equal(self, from, sender);
    }
    check_failure(self, rk_udp_send(self, far, to, noise(self, 65508, 1), PATIENCE), RK_LIMIT,
                  "emsgsize");
    rk_socket_activate(self, near, 1);
    check_ok(rk_udp_send(self, far, to, rk_make(self, "[$a, [<<\"b\">>]]"), PATIENCE));
    check_next(self, "{datagram, %, %, <<\"ab\">>}", near, sender);
    check_next(self, "{passive, %}", near);
}

static void send_nowhere(rk_proc *self, rk_term to) {
    rk_term socket;
    check_ok(rk_udp_open(self, NULL, 0, NULL, &socket));
    check_ok(rk_udp_send(self, socket, to, RK_NIL, PATIENCE));
}

PROCESS_TEST(a_datagram_needs_a_numeric_address) {
    RK_FOR_EACH(to, rk_make(self, "[x, {<<\"localhost\">>, 1}, {<<\"127.0.0.1\">>, 65536}]"))
        check_term_contains(self, exit_reason_of(self, send_nowhere, to), "with a numeric host");
}

static void accept_one(rk_proc *self, rk_term listener) {
    rk_term socket;
    check_ok(rk_socket_accept(self, listener, PATIENCE, &socket));
    say(self, socket, "in");
}

PROCESS_TEST(a_lack_of_descriptors_neither_spins_nor_ends_a_listener) {
    rk_term passive, active, clients[3], socket;
    check_ok(rk_tcp_listen(self, NULL, 0, NULL, &passive));
    check_ok(rk_tcp_listen(self, NULL, 0, NULL, &active));
    for (size_t i = 0; i < 3; i++)
        check_ok(rk_tcp_connect(self, NULL, rk_socket_port(i ? passive : active), NULL, PATIENCE,
                                &clients[i]));
    exhaust_descriptors();
    check_failure(self, rk_udp_open(self, NULL, 0, NULL, &socket), RK_LIMIT, "emfile");
    check_failure(self, rk_socket_accept(self, passive, MOMENT, &socket), RK_LIMIT, "emfile");
    rk_spawn_link(self, accept_one, passive);
    rk_spawn_link(self, accept_one, passive);
    rk_socket_activate(self, active, 1);
    clock_t before = clock();
    check(rk_is_none(rk_receive(self, RK_MILLIS(400))));
    check_range(clock() - before, 0, CLOCKS_PER_SEC / 10);
    restore_descriptors();
    check_next(self, "{accepted, %, _}", active);
    check_read(self, clients[1], "in");
    check_read(self, clients[2], "in");
    check_logged("cannot accept connections for now: emfile");
}

PROCESS_TEST(a_lack_of_descriptors_is_not_an_unknown_name) {
    rk_term result;
    for (int round = 0; round < 2;
         round++) { /* before the resolver has read its settings, and after */
        exhaust_descriptors();
        check_failure(self, rk_resolve(self, "localhost", PATIENCE, &result), RK_LIMIT, "emfile");
        check_failure(self, rk_tcp_listen(self, "localhost", 0, NULL, &result), RK_LIMIT, "emfile");
        check_ok(rk_resolve(self, "127.0.0.1", PATIENCE, &result));
        restore_descriptors();
        check_ok(rk_resolve(self, "localhost", PATIENCE, &result));
    }
}

PROCESS_TEST(a_numeric_host_is_read_as_the_c_library_reads_it) {
    const char *const hosts[][2] = {{"127.1", "127.0.0.1"},
                                    {"0x7f.0.0.010", "127.0.0.8"},
                                    {"0:0::0001", "::1"},
                                    {"fe80::1%lo", "fe80::1%lo"}};
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++) {
        rk_term addresses;
        check_ok(rk_resolve(self, hosts[i][0], RK_NO_WAIT, &addresses));
        check_equal(self, addresses, rk_make(self, "[%]", RK_AS_TEXT(hosts[i][1])));
    }
}

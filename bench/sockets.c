/* sockets.c: an echo server, busy and idle. Its clients are another OS process; see load.h. */
#include "bench.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A connection as a process that blocks */

static void echo_blocking(rk_proc *self, rk_term socket) {
    rk_term data;
    require(rk_socket_hand_over(self, socket, rk_self(self)) == RK_OK, "cannot take a socket");
    while (rk_socket_read(self, socket, RK_FOREVER, &data) == RK_OK &&
           rk_socket_write(self, socket, data, RK_FOREVER) == RK_OK) {
    }
}

/* A connection as a server with an active socket */

enum {
    CREDIT = 100
};

static rk_result take_socket(rk_proc *self, rk_term socket, void *state) {
    (void)state;
    require(rk_socket_hand_over(self, socket, rk_self(self)) == RK_OK, "cannot take a socket");
    rk_socket_activate(self, socket, CREDIT);
    return RK_NOREPLY;
}

static rk_result echo_message(rk_proc *self, rk_term msg, void *state) {
    rk_term socket = *(rk_term *)state, data;
    if (rk_match(self, msg, "{passive, _}"))
        rk_socket_activate(self, socket, CREDIT);
    else if (!rk_match(self, msg, "{data, _, %}", &data) ||
             rk_socket_write(self, socket, data, RK_FOREVER) != RK_OK)
        return RK_STOP(rk_atom("normal"));
    return RK_NOREPLY;
}

static const rk_server echo_server = {.init = take_socket, .handle_info = echo_message};

static void acceptor(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, listener), (bool, active));
    rk_term socket;
    while (rk_socket_accept(self, listener, RK_FOREVER, &socket) == RK_OK) {
        if (active)
            rk_server_start_link(self, &echo_server, socket);
        else
            rk_spawn(self, echo_blocking, socket);
    }
}

/* Starts a server and the load generator, and returns the line that the latter prints. */
static const char *serve(rk_proc *self, bool active, const char *mode, long connections,
                         pid_t *generator) {
    rk_term listener, output, line = RK_NONE;
    require(rk_tcp_listen(self, NULL, 0, NULL, &listener) == RK_OK, "cannot listen");
    rk_spawn(self, acceptor, rk_make(self, "{%, %}", listener, RK_AS_BOOL(active)));

    char program[] = "rookery-bench", flag[] = "--load", verb[8], port[8], count[24];
    snprintf(verb, sizeof verb, "%s", mode);
    snprintf(port, sizeof port, "%u", rk_socket_port(listener));
    snprintf(count, sizeof count, "%ld", connections);
    char *arguments[] = {program, flag, verb, port, connections ? count : NULL, NULL};
    int ends[2];
    posix_spawn_file_actions_t actions;
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
                posix_spawn_file_actions_init(&actions) == 0 &&
                posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) == 0 &&
                posix_spawn(generator, "/proc/self/exe", &actions, NULL, arguments, environ) == 0,
            "cannot start the load generator");
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    rk_socket_options lines = {.framing = RK_FRAME_LINE};
    require(rk_socket_adopt(self, ends[0], &lines, &output) == RK_OK &&
                rk_socket_read(self, output, RK_FOREVER, &line) == RK_OK,
            "the load generator failed");
    return rk_c_string(self, line);
}

static double cpu_us(void) {
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e6 +
           (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

static void measure_echo(rk_proc *self, bool active, long round_trips) {
    pid_t generator;
    double before = cpu_us();
    char *rest;
    long checksum = strtol(serve(self, active, "echo", 0, &generator), &rest, 10);
    double rate = strtod(rest, &rest);
    extra_number("p50_us", strtod(rest, &rest));
    extra_number("p99_us", strtod(rest, &rest));
    extra_number("cpu_us", (cpu_us() - before) / (double)round_trips);
    waitpid(generator, NULL, 0);
    report(rate, "roundtrips/s", checksum, triangle(round_trips));
}

void tcp_echo(rk_proc *self, long round_trips) {
    measure_echo(self, false, round_trips);
}

void tcp_echo_active(rk_proc *self, long round_trips) {
    measure_echo(self, true, round_trips);
}

static void measure_idle(rk_proc *self, bool active, long count) {
    struct rlimit limit;
    require(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_max > (rlim_t)count + 100,
            "the limit on descriptors is too low");
    limit.rlim_cur = limit.rlim_max;
    require(setrlimit(RLIMIT_NOFILE, &limit) == 0, "cannot raise the limit on descriptors");
    pid_t generator;
    long before_kb = status_kb("VmRSS");
    long connected = strtol(serve(self, active, "idle", count, &generator), NULL, 10);
    extra_number("at_once", (double)(status_kb("VmRSS") - before_kb) * 1024 / (double)count);
    rk_sleep(self, RK_SECONDS(2));
    double bytes = (double)(status_kb("VmRSS") - before_kb) * 1024;
    report(bytes / (double)count, "bytes/connection", connected, count);
}

void idle_connections(rk_proc *self, long count) {
    measure_idle(self, false, count);
}

void idle_connections_active(rk_proc *self, long count) {
    measure_idle(self, true, count);
}

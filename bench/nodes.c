/* nodes.c: calls and a stream of messages between two nodes on loopback.
 *
 * The server is this program again, with the cookie in its environment. It prints its port, so no
 * EPMD is needed, and ends when its standard input does.
 */
#include "bench.h"

#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#define COOKIE_VARIABLE "BENCH_SERVER_COOKIE"
#define SERVER_NODE "server@127.0.0.1"

static rk_result add_and_tell(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)from;
    long *total = state, n;
    rk_assert_match(self, request, "{add, %}", &n);
    return RK_REPLY(rk_int(self, *total += n));
}

static rk_result add(rk_proc *self, rk_term message, void *state) {
    long *total = state, n;
    rk_assert_match(self, message, "{add, %}", &n);
    *total += n;
    return RK_NOREPLY;
}

static const rk_server adder = {
    .state_size = sizeof(long), .handle_call = add_and_tell, .handle_info = add};

static RK_NORETURN void be_the_server(rk_proc *self, const char *cookie) {
    rk_node_options node = {.cookie = cookie, .no_epmd = true, .stop_on_eof = true};
    require(rk_server_start(self, &adder, RK_NONE, &(rk_spawn_options){.name = rk_atom("adder")},
                            NULL) == RK_OK &&
                rk_node_start(self, SERVER_NODE, &node) == RK_OK,
            "the server node did not start");
    uint16_t port = rk_node_port();
    require(write(STDOUT_FILENO, &port, sizeof port) == sizeof port, "the client has gone");
    for (;;)
        rk_sleep(self, RK_FOREVER);
}

typedef struct {
    pid_t process;
    int input;
    rk_term adder;
} server_node;

/* Returns the port that it listens on. */
static uint16_t launch(rk_proc *self, server_node *server, const char *cookie) {
    rk_runtime_stats runtime;
    rk_runtime_info(self, &runtime);
    char program[] = "/proc/self/exe", workload[] = "remote_call", secret[64], schedulers[64];
    snprintf(secret, sizeof secret, COOKIE_VARIABLE "=%s", cookie);
    snprintf(schedulers, sizeof schedulers, "%zu", runtime.schedulers);
    int input[2], output[2];
    posix_spawn_file_actions_t files;
    uint16_t port = 0;
    require(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0 &&
                posix_spawn_file_actions_init(&files) == 0 &&
                posix_spawn_file_actions_adddup2(&files, input[0], STDIN_FILENO) == 0 &&
                posix_spawn_file_actions_adddup2(&files, output[1], STDOUT_FILENO) == 0 &&
                posix_spawn(&server->process, program, &files, NULL,
                            (char *[]){program, workload, schedulers, NULL},
                            (char *[]){secret, NULL}) == 0,
            "cannot start the server");
    posix_spawn_file_actions_destroy(&files);
    close(input[0]);
    close(output[1]);
    require(rk_fd_wait(self, output[0], RK_READABLE, RK_FOREVER, NULL) == RK_OK &&
                read(output[0], &port, sizeof port) == sizeof port,
            "the server did not start");
    close(output[0]);
    server->input = input[1];
    return port;
}

static server_node connect_to_server(rk_proc *self) {
    const char *given = getenv(COOKIE_VARIABLE); /* NOLINT(concurrency-mt-unsafe): none is set */
    if (given)
        be_the_server(self, given);
    uint64_t random[2];
    char cookie[33];
    require(getrandom(random, sizeof random, 0) == sizeof random, "no randomness for a cookie");
    snprintf(cookie, sizeof cookie, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    server_node server = {.adder = rk_make(self, "{adder, %}", RK_AS_ATOM(SERVER_NODE))};
    rk_node_options node = {.cookie = cookie,
                            .no_epmd = true,
                            .no_listen = true,
                            .peer_port = launch(self, &server, cookie)};
    require(rk_node_start(self, "client@127.0.0.1", &node) == RK_OK &&
                rk_node_connect(self, rk_atom(SERVER_NODE), RK_FOREVER) == RK_OK,
            "cannot connect to the server");
    return server;
}

static void stop_server(const server_node *server) {
    close(server->input);
    waitpid(server->process, NULL, 0);
}

static long total_after(rk_proc *self, const server_node *server, long n) {
    rk_term total;
    require(rk_call(self, server->adder, rk_make(self, "{add, %}", n), RK_FOREVER, &total) == RK_OK,
            "a call failed");
    return rk_int_value(total);
}

void remote_call(rk_proc *self, long count) {
    server_node server = connect_to_server(self);
    long total = 0;
    int64_t start = rk_now();
    for (long n = count; n > 0; n--)
        total = total_after(self, &server, n);
    double micros = ns_each(start, count) / 1e3;
    stop_server(&server);
    report(micros, "us/call", total, triangle(count));
}

void remote_stream(rk_proc *self, long count) {
    server_node server = connect_to_server(self);
    int64_t start = rk_now();
    for (long i = 1; i <= count; i++)
        rk_send(self, server.adder, rk_make(self, "{add, %}", i));
    long total = total_after(self, &server, 0);
    double rate = 1e9 / ns_each(start, count);
    stop_server(&server);
    report(rate, "msg/s", total, triangle(count));
}

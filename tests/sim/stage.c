#include "sim/stage.h"

#include <inttypes.h>
#include <stdio.h>

void for_each_seed(void (*body)(rk_proc *self), uint64_t count) {
    for (uint64_t seed = 1; seed <= count; seed++) {
        clear_log();
        (void)fprintf(stderr, "under the seed %" PRIu64 "\n", seed);
        run_as_process(body, &(rk_options){.seed = seed});
    }
}

rk_term start_idle(rk_proc *self, const char *host, const rk_sim_host_options *options) {
    return rk_sim_start(self, host, wait_for_ever, RK_NIL, options);
}

static void watch_over(rk_proc *self, rk_term job) {
    rk_term caller, arg;
    uintptr_t fn;
    rk_assert_match(self, job, "{%, %, %}", &caller, &fn, &arg);
    rk_term reason = exit_reason_of(self, (rk_proc_fn *)fn, arg);
    rk_send(self, caller, rk_make(self, "{ran, %}", reason));
}

rk_term run_on(rk_proc *self, const char *host, rk_proc_fn *fn, rk_term arg) {
    rk_term reason;
    rk_sim_spawn(self, host, watch_over,
                 rk_make(self, "{%, %, %}", rk_self(self), (uintptr_t)fn, arg));
    check(rk_expect(self, RK_FOREVER, "{ran, %}", &reason));
    return reason;
}

rk_term outcome(rk_proc *self, rk_status status) {
    return status == RK_OK ? rk_atom("ok") : rk_reason(self);
}

rk_term read_within(rk_proc *self, rk_term socket, rk_time timeout) {
    rk_term frame;
    return rk_socket_read(self, socket, timeout, &frame) == RK_OK ? frame : rk_reason(self);
}

rk_term write_text(rk_proc *self, rk_term socket, const char *text) {
    return outcome(self, rk_socket_write(self, socket, rk_text(self, text), PATIENCE));
}

rk_term pattern_of(rk_proc *self, size_t size, uint64_t seed) {
    rk_builder builder = {0};
    uint8_t *bytes = rk_builder_extend(self, &builder, size);
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++, bits >>= 8)
        bytes[i] = (uint8_t)(i % 8 ? bits : (bits = random_next(&seed)));
    return rk_builder_finish(self, &builder);
}

/* Lies in the frames of a process that waits for the answer, on a private stack. */
typedef struct {
    enum {
        LISTEN,
        CONNECT,
        ACCEPT,
        UDP
    } what;
    const char *to;
    uint16_t port;
    const rk_socket_options *options;
    rk_time timeout;
} opening;

static rk_term open_here(rk_proc *self, const opening *job, rk_term listener) {
    rk_term socket = RK_NONE;
    const char *address = rk_sim_host(self) ? "0.0.0.0" : NULL;
    rk_status status =
        job->what == LISTEN   ? rk_tcp_listen(self, address, job->port, job->options, &socket)
        : job->what == ACCEPT ? rk_socket_accept(self, listener, job->timeout, &socket)
        : job->what == CONNECT
            ? rk_tcp_connect(self, job->to, job->port, job->options, job->timeout, &socket)
            : rk_udp_open(self, address, job->port, NULL, &socket);
    return status == RK_OK ? socket : rk_reason(self);
}

static void open_and_own(rk_proc *self, rk_term request) {
    rk_term caller, listener;
    uintptr_t job;
    rk_assert_match(self, request, "{%, %, %}", &caller, &job, &listener);
    rk_term socket = open_here(self, (const opening *)job, listener);
    rk_send(self, caller, rk_make(self, "{opened, %}", socket));
    rk_sleep(self, RK_FOREVER);
}

static rk_term open_on(rk_proc *self, const char *host, const opening *job, rk_term listener) {
    if (!host)
        return open_here(self, job, listener);
    rk_term socket;
    rk_sim_spawn(self, host, open_and_own,
                 rk_make(self, "{%, %, %}", rk_self(self), (uintptr_t)job, listener));
    check(rk_expect(self, RK_FOREVER, "{opened, %}", &socket));
    return socket;
}

rk_term listen_on(rk_proc *self, const char *host, uint16_t port,
                  const rk_socket_options *options) {
    return open_on(self, host, &(opening){LISTEN, NULL, port, options}, RK_NIL);
}

rk_term connect_from(rk_proc *self, const char *host, const char *to, uint16_t port,
                     const rk_socket_options *options, rk_time timeout) {
    return open_on(self, host, &(opening){CONNECT, to, port, options, timeout}, RK_NIL);
}

rk_term accept_on(rk_proc *self, const char *host, rk_term listener, rk_time timeout) {
    return open_on(self, host, &(opening){ACCEPT, .timeout = timeout}, listener);
}

rk_term udp_on(rk_proc *self, const char *host, uint16_t port) {
    return open_on(self, host, &(opening){UDP, .port = port}, RK_NIL);
}

int64_t ms_since(int64_t start) {
    return (rk_now() - start) / RK_MILLIS(1).ns;
}

/* stage.h: what the tests of the simulator share. */
#ifndef TESTS_SIM_STAGE_H
#define TESTS_SIM_STAGE_H

#include "support/harness.h"
#include "support/probes.h"

#define PATIENCE RK_SECONDS(30)
#define PORT 7000

/* A test that runs under each of the seeds from 1 to `count`. */
#define SEEDED_TEST(name, count)                                                                   \
    static void name##_body(rk_proc *self);                                                        \
    TEST(name) {                                                                                   \
        for_each_seed(name##_body, count);                                                         \
    }                                                                                              \
    static void name##_body(rk_proc *self)

void for_each_seed(void (*body)(rk_proc *self), uint64_t count);

/* Starts a host whose program only waits. */
rk_term start_idle(rk_proc *self, const char *host, const rk_sim_host_options *options);

/* Runs `fn` on `host`, and returns its exit reason. */
rk_term run_on(rk_proc *self, const char *host, rk_proc_fn *fn, rk_term arg);

/* `ok`, or the reason for `status`. */
rk_term outcome(rk_proc *self, rk_status status);

/* The next frame, or the reason that there is none. */
rk_term read_within(rk_proc *self, rk_term socket, rk_time timeout);

rk_term write_text(rk_proc *self, rk_term socket, const char *text);

/* Bytes that depend on `seed`, and do not repeat. */
rk_term pattern_of(rk_proc *self, size_t size, uint64_t seed);

/* Sockets of `host`, which the caller may use. With a null host they are the caller's own. Each
 * call gives the socket, or the reason for its failure. */
rk_term listen_on(rk_proc *self, const char *host, uint16_t port, const rk_socket_options *options);
rk_term connect_from(rk_proc *self, const char *host, const char *to, uint16_t port,
                     const rk_socket_options *options, rk_time timeout);
rk_term accept_on(rk_proc *self, const char *host, rk_term listener, rk_time timeout);
rk_term udp_on(rk_proc *self, const char *host, uint16_t port);

/* The milliseconds since `start`, on the caller's clock. */
int64_t ms_since(int64_t start);

#endif

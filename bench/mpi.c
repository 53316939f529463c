/* mpi.c: messages and streams between two PEs that are ranks on this machine. */
#include "bench.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MARK "RK_BENCH_LAUNCHED"

enum {
    WARM_UP = 1000,
    BUFFERS = 16,
    BUFFER_BYTES = 1 << 20
};

/* The settings are those of the peer, and mean nothing to another MPI. */
void launch_ranks(char **argv) {
    if (getenv(MARK))
        return;
#ifndef RK_HAVE_MPI
    fail_run("this build has no MPI module");
#endif
    static const char *const settings[][2] = {{MARK, "1"},
                                              {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
                                              {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
                                              {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
                                              {"OMPI_MCA_pml", "ob1"},
                                              {"OMPI_MCA_btl", "self,vader"},
                                              {"OMPI_MCA_btl_tcp_if_include", "lo"},
                                              {"OMPI_MCA_oob_tcp_if_include", "lo"}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        setenv(settings[i][0], settings[i][1], false);
    execlp("mpirun", "mpirun", "-n", "2", argv[0], argv[1], argv[2], NULL);
    fail_run("cannot run mpirun");
}

static void echo(rk_proc *self, rk_term client) {
    for (;;)
        rk_send(self, client, rk_receive(self, RK_FOREVER));
}
RK_REGISTER(echo);

static long round_trips(rk_proc *self, rk_term server, long count) {
    long sum = 0;
    for (long i = 1; i <= count; i++) {
        rk_send(self, server, rk_int(self, i));
        sum += rk_int_value(rk_receive(self, RK_FOREVER));
    }
    return sum;
}

static rk_term warm_up(rk_proc *self) {
    require(rk_pe_count() == 2, "it needs two PEs");
    rk_term server = rk_spawn_on(self, 1, echo, rk_self(self));
    round_trips(self, server, WARM_UP);
    return server;
}

void mpi_pingpong(rk_proc *self, long count) {
    rk_term server = warm_up(self);
    int64_t start = rk_now();
    long sum = round_trips(self, server, count);
    report(ns_each(start, count) / 1e3, "us/roundtrip", sum, triangle(count));
}

/* Reads `{Number, _}` to the end of a stream that the client is to write, and replies with the sum.
 */
static void consume(rk_proc *self, rk_term client) {
    rk_term channel, element, stream = rk_placeholder(self, &channel);
    rk_send(self, client, channel);
    long sum = 0;
    while (rk_stream_next(self, stream, RK_FOREVER, &element) == RK_OK)
        sum += rk_int_value(rk_element(element, 0));
    rk_send(self, client, rk_int(self, sum));
}
RK_REGISTER(consume);

/* Streams `{I, Payload}` for I from 1, with the payloads in turn. Returns elements a second. */
static double stream(rk_proc *self, long count, const rk_term payloads[static BUFFERS], long *sum) {
    warm_up(self);
    rk_spawn_on(self, 1, consume, rk_self(self));
    rk_term channel = rk_receive(self, RK_FOREVER);
    int64_t start = rk_now();
    for (long i = 1; i <= count; i++)
        require(rk_stream_put(self, channel, rk_make(self, "{%, %}", i, payloads[i % BUFFERS])),
                "the stream was closed");
    rk_channel_close(self, channel);
    *sum = rk_int_value(rk_receive(self, RK_FOREVER));
    return 1e9 / ns_each(start, count);
}

void mpi_stream(rk_proc *self, long count) {
    rk_term payloads[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) {
        rk_builder builder = {0};
        memset(rk_builder_extend(self, &builder, BUFFER_BYTES), 1, BUFFER_BYTES);
        payloads[i] = rk_builder_finish(self, &builder);
    }
    long sum;
    double rate = stream(self, count, payloads, &sum);
    report(rate * (double)BUFFER_BYTES / 1e9, "GB/s", sum, triangle(count));
}

void mpi_stream_small(rk_proc *self, long count) {
    rk_term payloads[BUFFERS];
    for (int i = 0; i < BUFFERS; i++)
        payloads[i] = rk_int(self, i);
    long sum;
    double rate = stream(self, count, payloads, &sum);
    report(rate, "msg/s", sum, triangle(count));
}

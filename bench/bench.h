/* bench.h: what the workloads share. peers/README.md defines the work that each one does.
 *
 * A workload is a process that takes its `size` from the table in main.c, and calls report. It uses
 * the public API and default settings, apart from what its definition names.
 */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <rookery.h>

typedef void workload_fn(rk_proc *self, long size);

/* messages.c */
workload_fn shallow_ring, compact_ring, deep_ring;
workload_fn ring, pingpong, fanin, fanin_on_heap, fanin_1k, selective, senders, queued,
    queued_off_heap;

/* savina.c */
workload_fn chameneos, big, bounded_buffer, banking;

/* processes.c */
workload_fn spawn_tree, spawn_serial, idle, idle_compact, timers;

/* blocking.c */
workload_fn blocking, blocking_announced;

/* servers.c */
workload_fn calls, call_many, backlog, backlog_off_heap, idle_servers;

/* sockets.c */
workload_fn tcp_echo, tcp_echo_active, idle_connections, idle_connections_active;

/* collection.c */
workload_fn trees, pause_times, window, hog_spin, hog_sleep, heartbeat;

/* scaling.c */
workload_fn scale_spawn, scale_messages, scale_timers, scale_sockets, scale_table;

/* A tool that counts what those do may define this. It hears when the timed part begins and ends,
 * and how many operations that had. */
__attribute__((weak)) void scaling_window(bool opens, long operations);

/* inspection.c */
workload_fn snapshots;

/* terms.c */
workload_fn big_map, quicksort;

/* tables.c */
workload_fn shared_table, table_growth;

/* encoding.c */
workload_fn etf_encode, etf_decode;

/* mpi.c */
workload_fn mpi_pingpong, mpi_stream, mpi_stream_small;

/* Runs this command again as two ranks, unless it is one of them. */
void launch_ranks(char **argv);

/* nodes.c */
workload_fn remote_call, remote_stream;

/* skeletons.c */
workload_fn tiny_map, tiny_job, tiny_pool, tiny_divide;

/* events.c */
workload_fn user_events;

/* Prints one JSON line, or fails the run if the checksum is wrong. */
void report(double value, const char *unit, long checksum, long expected);

/* Add a field to the next line. The text needs no escaping. */
void extra_number(const char *name, double value);
void extra_text(const char *name, const char *text);

RK_NORETURN void fail_run(const char *complaint);

static inline void require(bool ok, const char *complaint) {
    if (!ok)
        fail_run(complaint);
}

/* A figure from /proc/self/status, such as "VmRSS". */
long status_kb(const char *key);

/* Runs `fn` as a linked process, and waits for it to end. */
void run_to_end(rk_proc *self, rk_proc_fn *fn, rk_term arg, rk_mailbox_options mailbox);

static inline long triangle(long n) {
    return n * (n + 1) / 2;
}

/* The number that is drawn after `x`. */
static inline long draw(long x) {
    return 48271 * x % 2147483647;
}

/* A weighted sum, with one more item. Places count from 1. */
static inline long add_weighted(long sum, long place, long item) {
    return (sum + place * item) % 1000000007;
}

/* Nanoseconds since `start`, for each of `count` operations. */
static inline double ns_each(int64_t start, long count) {
    return (double)(rk_now() - start) / (double)count;
}

#endif

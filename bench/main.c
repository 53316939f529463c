/* main.c: rookery-bench WORKLOAD [THREADS] runs one workload, and prints as the peers do. */
#include "bench.h"
#include "load.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    workload_fn *run;
    long size;
} workload;

static const workload workloads[] = {
    {"ring", ring, 5000000},
    {"ring_100k", shallow_ring, 100000},
    {"ring_100k_compact", compact_ring, 100000},
    {"deep_10k", deep_ring, 10000},
    {"pingpong", pingpong, 2000000},
    {"fanin", fanin, 62500},
    {"fanin_on_heap", fanin_on_heap, 62500},
    {"fanin_1k", fanin_1k, 4000},
    {"select", selective, 20000},
    {"senders", senders, 1280000},
    {"queued_1m", queued, 1000000},
    {"queued_3m", queued, 3000000},
    {"queued_10m", queued, 10000000},
    {"queued_1m_off_heap", queued_off_heap, 1000000},
    {"queued_3m_off_heap", queued_off_heap, 3000000},
    {"queued_10m_off_heap", queued_off_heap, 10000000},
    {"chameneos", chameneos, 500000},
    {"big", big, 10000},
    {"bndbuffer", bounded_buffer, 15000},
    {"banking", banking, 200000},
    {"spawn", spawn_tree, 1000000},
    {"spawn_serial", spawn_serial, 1000000},
    {"idle", idle, 1000000},
    {"idle_compact", idle_compact, 1000000},
    {"idle_10m", idle, 10000000},
    {"timers", timers, 1000000},
    {"blocking", blocking, 200},
    {"blocking_announced", blocking_announced, 200},
    {"call", calls, 1000000},
    {"call_many", call_many, 40000},
    {"backlog_1m", backlog, 1000000},
    {"backlog_5m", backlog, 5000000},
    {"backlog_1m_off_heap", backlog_off_heap, 1000000},
    {"backlog_5m_off_heap", backlog_off_heap, 5000000},
    {"idle_server", idle_servers, 1000000},
    {"echo", tcp_echo, 200000},
    {"echo_active", tcp_echo_active, 200000},
    {"idle_connections", idle_connections, 15000},
    {"idle_connections_active", idle_connections_active, 15000},
    {"table", shared_table, 1000000},
    {"table_growth", table_growth, 10000000},
    {"scale_spawn", scale_spawn, 500},
    {"scale_messages", scale_messages, 500},
    {"scale_timers", scale_timers, 500},
    {"scale_sockets", scale_sockets, 500},
    {"scale_table", scale_table, 500},
    {"trees", trees, 18},
    {"pause", pause_times, 512},
    {"pause_4g", pause_times, 4096},
    {"window", window, 1000000},
    {"big_map", big_map, 1000000},
    {"quicksort", quicksort, 500000},
    {"snapshot", snapshots, 1000000},
    {"hog_spin", hog_spin, 1000},
    {"hog_sleep", hog_sleep, 1000},
    {"heartbeat", heartbeat, 100000},
    {"tiny_map", tiny_map, 2000000},
    {"tiny_job", tiny_job, 2000000},
    {"tiny_pool", tiny_pool, 2000000},
    {"tiny_divide", tiny_divide, 2000000},
    {"event", user_events, 20000000},
#if RK_HAVE_ERLANG
    {"etf_encode", etf_encode, 2000},
    {"etf_decode", etf_decode, 2000},
    {"remote_call", remote_call, 20000},
    {"remote_stream", remote_stream, 500000},
#endif
    {"mpi_pingpong", mpi_pingpong, 200000},
    {"mpi_stream", mpi_stream, 4096},
    {"mpi_stream_small", mpi_stream_small, 1000000},
    {0},
};

static const workload *chosen;
static unsigned threads; /* as the runtime counts them, since ROOKERY_SCHEDULERS overrides ours */
static char extras[1024];

void fail_run(const char *complaint) {
    fprintf(stderr, "rookery-bench: %s: %s\n", chosen->name, complaint);
    _Exit(1);
}

long status_kb(const char *key) {
    FILE *status = fopen("/proc/self/status", "r");
    require(status, "cannot read the process status");
    long kb = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            kb = strtol(line + strlen(key) + 1, NULL, 10);
    fclose(status);
    return kb;
}

void extra_number(const char *name, double value) {
    size_t used = strlen(extras);
    int decimals = value == (double)(long)value ? 0 : value < 1 ? 6 : 3;
    snprintf(extras + used, sizeof extras - used, ",\"%s\":%.*f", name, decimals, value);
}

void extra_text(const char *name, const char *text) {
    size_t used = strlen(extras);
    snprintf(extras + used, sizeof extras - used, ",\"%s\":\"%s\"", name, text);
}

void report(double value, const char *unit, long checksum, long expected) {
    require(checksum == expected, "wrong checksum");
    printf("{\"peer\":\"rookery\",\"version\":\"%s\",\"workload\":\"%s\",\"threads\":%u,"
           "\"value\":%.3f,\"unit\":\"%s\",\"checksum\":%ld,\"peak_rss_kb\":%ld%s}\n",
           rk_version(), chosen->name, threads, value, unit, checksum, status_kb("VmHWM"), extras);
    require(fflush(stdout) == 0, "cannot write the result");
    extras[0] = '\0';
}

void run_to_end(rk_proc *self, rk_proc_fn *fn, rk_term arg, rk_mailbox_options mailbox) {
    rk_term monitor;
    rk_spawn_with(self, fn, arg,
                  &(rk_spawn_options){.link = true, .monitor = &monitor, .mailbox = mailbox});
    rk_assert_receive(self, RK_FOREVER, "{'DOWN', %, process, _, normal}", monitor);
}

static void app(rk_proc *self, rk_term argv) {
    (void)argv;
    rk_runtime_stats runtime;
    rk_runtime_info(self, &runtime);
    threads = (unsigned)runtime.schedulers;
    chosen->run(self, chosen->size);
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (const workload *w = workloads; w->name; w++)
            puts(w->name);
        return 0;
    }
    if (argc >= 2 && strcmp(argv[1], "--load") == 0)
        return generate_load(argc - 1, argv + 1);
    char *end = NULL;
    long schedulers = argc == 3 ? strtol(argv[2], &end, 10) : 1;
    if (argc < 2 || argc > 3 || (end && *end) || schedulers < 1 || schedulers > UINT32_MAX) {
        fputs("usage: rookery-bench WORKLOAD [THREADS]\n       rookery-bench --list\n", stderr);
        return 2;
    }
    /* For `event`. To keep a log of any workload, set ROOKERY_TELEMETRY_FILE. */
    rk_options options = {.schedulers = (uint32_t)schedulers, .telemetry.file = "/dev/null"};
    for (chosen = workloads; chosen->name; chosen++) {
        if (strcmp(chosen->name, argv[1]) != 0)
            continue;
        if (strncmp(chosen->name, "mpi_", strlen("mpi_")) == 0)
            launch_ranks(argv);
        return rk_main_with(argc, argv, app, &options);
    }
    fprintf(stderr, "rookery-bench: no workload is named \"%s\"; --list names them\n", argv[1]);
    return 2;
}

/* report.h: the clock, checksum test and JSON line shared by the C and C++ peers. */
#ifndef PEERS_REPORT_H
#define PEERS_REPORT_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
    double value;
    const char *unit;
    long got, want; /* the checksum, and what it should be */
} outcome;

static inline void require(int ok, const char *complaint) {
    if (!ok) {
        fprintf(stderr, "%s\n", complaint);
        _Exit(1);
    }
}

static inline long triangle(long n) {
    return n * (n + 1) / 2;
}

static inline double now_ns(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec * 1e9 + (double)t.tv_nsec;
}

static inline long status_kb(const char *key) {
    char line[256];
    long kb = 0;
    FILE *f = fopen("/proc/self/status", "r");
    require(f != NULL, "cannot read the process status");
    while (fgets(line, sizeof line, f))
        if (strncmp(line, key, strlen(key)) == 0)
            kb = strtol(line + strlen(key) + 1, NULL, 10);
    fclose(f);
    return kb;
}

static inline void report(const char *peer, const char *version, const char *workload, int threads,
                          outcome r) {
    require(r.got == r.want, "wrong checksum");
    printf("{\"peer\":\"%s\",\"version\":\"%s\",\"workload\":\"%s\",\"threads\":%d,"
           "\"value\":%.3f,\"unit\":\"%s\",\"checksum\":%ld,\"peak_rss_kb\":%ld}\n",
           peer, version, workload, threads, r.value, r.unit, r.got, status_kb("VmHWM"));
    fflush(stdout);
}

#endif

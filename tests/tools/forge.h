/* forge.h: writes logs with chosen events at chosen times, for tests of the rookery command. */
#ifndef TESTS_TOOLS_FORGE_H
#define TESTS_TOOLS_FORGE_H

#include "telemetry/emit.h"
#include "telemetry/format.h"

#include <stdio.h>

enum {
    FORGE_THREADS = 8,
    FORGE_WORDS = 8192
};

/* A tick is a nanosecond. Set `time` and `thread` before each event, and the fields of `mark`
 * before the mark that is to show them. */
typedef struct {
    int64_t time;
    uint32_t thread;
    rk__clock_mark mark;

    FILE *file;
    uint32_t strings;
    size_t used[FORGE_THREADS];
    uint64_t words[FORGE_THREADS][FORGE_WORDS];
} forge;

/* Starts a log of all kinds at time zero. `head` holds lines such as "schedulers 2\n", and is
 * followed by this release's schema unless it has events of its own. */
forge *forge_open(const char *path, const char *head);
void forge_close(forge *log);

/* FORGE(log, gc_begin, forge_pid(1), true). Fields that are left out are zero. */
#define FORGE(log, name, ...)                                                                      \
    forge_event(log, RK_EVENT_##name, RK_FIELDS_OF_##name,                                         \
                (uint64_t[RK_FIELDS_OF_##name]){__VA_ARGS__})
#define FORGE_CODE(log, code, ...)                                                                 \
    forge_event(log, code, RK__FIELD_COUNT(__VA_ARGS__), (uint64_t[]){__VA_ARGS__})
void forge_event(forge *log, unsigned code, size_t count, const uint64_t *fields);

/* Writes the events of every thread, and a clock mark. A full buffer does that too. */
void forge_round(forge *log);

void forge_chunk(forge *log, unsigned type, uint32_t thread, const void *payload, size_t size);

/* Values for fields. The pid prints as <0.slot.1>. */
uint64_t forge_string(forge *log, const char *text);
uint64_t forge_pid(uint64_t slot);
uint64_t forge_real(double x);

#endif

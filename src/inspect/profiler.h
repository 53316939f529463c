/* profiler.h: samples of where this PE spends CPU time, for `rookery profile`.
 * The structs here are the protocol's. Design: docs/design/profiling.md
 */
#ifndef RK_INSPECT_PROFILER_H
#define RK_INSPECT_PROFILER_H

#include "inspect/inspector.h"

enum {
    /* An rk__profile_request. The answer goes on until the client closes its side. */
    RK_REQUEST_PROFILE = 32,
    RK_PART_SAMPLE = 33, /* an rk__sample_head, and then its frames */
    RK_PART_PROFILE_PROGRESS = 34
};

enum {
    RK_HIGHEST_SAMPLE_RATE = 1000,
    RK_MOST_SAMPLE_FRAMES = 512
};

typedef struct {
    uint32_t rate; /* samples for each second of CPU time */
} rk__profile_request;

/* `depth` addresses of 64 bits end the part. The innermost comes first. */
typedef struct {
    uint32_t periods; /* how many samples this one counts as */
    uint16_t depth;
    uint8_t is_complete; /* the last frame is the base of its stack */
    uint8_t is_process;  /* if not, `label` is the name of a thread */
    uint64_t function;   /* names the process, if `label` is empty */
    char label[64];
} rk__sample_head;

/* Sent several times a second, and at the end. Both count from the start. */
typedef struct {
    int64_t cpu_time; /* of all threads, sampled or not */
    uint64_t lost;    /* periods whose samples found no room */
} rk__profile_progress;

rk__request_handler rk__serve_profile;

#endif

/* describe.h: processes, and what they are doing, in words. Users' text passes through as it is. */
#ifndef RK_INSPECT_DESCRIBE_H
#define RK_INSPECT_DESCRIBE_H

#include "inspect/snapshot.h"

/* Text that is cut when it is full. Zeroed, it is empty. */
typedef struct {
    size_t length;
    char text[2000];
} rk__words;

RK_PRINTF(2, 3) void rk__say(rk__words *words, const char *format, ...);

void rk__say_count(rk__words *words, uint64_t count);   /* 1,234 */
void rk__say_duration(rk__words *words, int64_t ns);    /* 4.2 s; 3 h 7 min */
void rk__say_pid(rk__words *words, rk__global_pid pid); /* <0.5.1> */

/* "ledger <0.5.1>"; `label` may be empty. */
void rk__say_process(rk__words *words, const char *label, rk__global_pid pid);

typedef struct {
    unsigned activity, cause;
    uint32_t flags;             /* of a row */
    const char *pattern, *file; /* of its receive; empty if it would take any message */
    uint32_t line;
    const char *awaited; /* the process that it waits for, in words; or empty */
} rk__doing;

/* Without `awaited`. */
rk__doing rk__doing_of_row(const rk__snapshot *snapshot, const rk__snapshot_row *row);

/* What the members of a group have in common. */
rk__doing rk__doing_of_group(const rk__snapshot *snapshot, const rk__snapshot_group *group);

/* "waits for a reply from ledger <0.5.1>"; with `plural`, "wait for...". */
void rk__say_doing(rk__words *words, const rk__doing *doing, bool plural);

#define RK_NAMED_IN_CYCLE 8

typedef struct {
    const rk__snapshot_row *row;
    int64_t pe;
} rk__cycle_step;

typedef struct {
    uint64_t count, calls; /* of its members, and of those that wait for a reply */
    int64_t age;           /* negative if it is not to be told */
    rk__cycle_step first[RK_NAMED_IN_CYCLE + 1]; /* as many as there are */
} rk__cycle_summary;

/* "a cycle of calls has lasted 2.0 s: a <0.1.1> waits for a reply from b <0.2.1>, which..." */
void rk__say_cycle(rk__words *words, const rk__cycle_summary *cycle);

#endif

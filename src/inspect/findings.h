/* findings.h: what is wrong with a program, by the snapshots of its PEs. The `rookery` command and
 * the runtime both use this. The snapshots need RK_SNAPSHOT_GROUPS, and should have GROWTH. */
#ifndef RK_INSPECT_FINDINGS_H
#define RK_INSPECT_FINDINGS_H

#include "inspect/describe.h"

/* The gravest first. */
#define RK_FINDING_KINDS(X)                                                                        \
    X(RK_FOUND_CYCLE, "cycle")                                                                     \
    X(RK_FOUND_STUCK_IN_C, "stuck_in_c")                                                           \
    X(RK_FOUND_GROWING_MAILBOX, "growing_mailbox")                                                 \
    X(RK_FOUND_LONG_MAILBOX, "long_mailbox")                                                       \
    X(RK_FOUND_LONG_WAIT, "long_wait")                                                             \
    X(RK_FOUND_SKIPPED, "skipped_messages")

typedef enum {
#define RK__ROW(constant, name) constant,
    RK_FINDING_KINDS(RK__ROW)
#undef RK__ROW
} rk__finding_kind;

/* A process that has a row. */
typedef struct {
    const rk__snapshot *snapshot;
    const rk__snapshot_row *row;
} rk__member;

typedef struct {
    rk__finding_kind kind;
    uint64_t count;  /* of the processes that it is about */
    int64_t age;     /* ns: of a cycle; or the longest among the processes */
    uint64_t weight; /* orders those of one kind */
    /* In `members`: all of a cycle, each of which waits for the next; or else some examples. */
    size_t first_member, member_count;
} rk__finding;

/* It points into the snapshots. */
typedef struct {
    const rk__snapshot *snapshots;
    size_t snapshot_count;
    rk__vector findings; /* of rk__finding, by kind, and then the worst first */
    rk__vector members;
    rk__table by_pe, by_name;
} rk__findings;

/* False if memory has run out. Either way, rk__findings_free is due. */
bool rk__findings_make(const rk__snapshot *snapshots, size_t count, rk__findings *found);
void rk__findings_free(rk__findings *found);

static inline const rk__member *rk__finding_members(const rk__findings *found,
                                                    const rk__finding *finding) {
    return (const rk__member *)found->members.items + finding->first_member;
}

static inline rk__global_pid rk__member_pid(rk__member member) {
    return (rk__global_pid){member.row->pid, member.snapshot->totals.pe};
}

/* The process that `waiter` waits for. Its row is null if it has none. */
rk__member rk__findings_awaited(const rk__findings *found, rk__member waiter);

/* finding_text.c */

const char *rk__finding_kind_name(rk__finding_kind kind);

/* Adds one sentence, with no full stop. */
void rk__finding_text(const rk__findings *found, const rk__finding *finding, rk__words *words);

rk__cycle_summary rk__cycle_summary_of(const rk__findings *found, const rk__finding *cycle);

/* Adds what a process is doing, and whom it waits for. */
void rk__say_member_doing(rk__words *words, const rk__findings *found, rk__member member,
                          bool plural);

#endif

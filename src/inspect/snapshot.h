/* snapshot.h: what one PE is doing, taken a process at a time while the program runs.
 *
 * A snapshot is a series of parts, which go to a socket or into an rk__snapshot. Every process is
 * counted in a group of its like. Only those of interest also get a row, so a snapshot of a million
 * idle processes is small. The structs here are the protocol's: they grow only at their ends.
 * Design: docs/design/inspection.md
 */
#ifndef RK_INSPECT_SNAPSHOT_H
#define RK_INSPECT_SNAPSHOT_H

#include "inspect/protocol.h"
#include "util/table.h"
#include "util/vector.h"

enum {
    RK_PART_TOTALS = 17,
    RK_PART_TEXT = 18, /* with no NUL. Texts are numbered from 1 as they come, and 0 is empty */
    RK_PART_GROUP = 19,
    RK_PART_ROW = 20,
    RK_PART_TABLE = 21,
    RK_PART_DETAIL = 22,
    RK_PART_CHILD = 23
};

/* With no flag, a snapshot has only its totals. */
enum {
    RK_SNAPSHOT_GROUPS = 1 << 0, /* and rows for the processes that findings are made from */
    RK_SNAPSHOT_BACKTRACES = 1 << 1,
    RK_SNAPSHOT_GROWTH = 1 << 2, /* look again, a little later, at backlogs and waits for others */
    RK_SNAPSHOT_TREE = 1 << 3,   /* rows for supervisors and their children */
    RK_SNAPSHOT_EVERY_ROW = 1 << 4,
    RK_SNAPSHOT_TABLES = 1 << 5,
    /* If nobody has registered the request's `name`, take the first process with that label. The
     * totals then say how many processes have it. */
    RK_SNAPSHOT_BY_LABEL = 1 << 6,
    RK_SNAPSHOT_USUAL =
        RK_SNAPSHOT_GROUPS | RK_SNAPSHOT_BACKTRACES | RK_SNAPSHOT_GROWTH | RK_SNAPSHOT_TABLES
};

typedef struct {
    uint32_t flags;
    uint32_t most_details; /* of each kind, for one process */
    /* With either of these, the snapshot has only that process, with its details, and no totals
     * but the PE. */
    uint64_t pid;
    char name[1024];
} rk__snapshot_request;

#define RK_MOST_RELAYED 512

/* Asks one PE for the snapshots of others. */
typedef struct {
    uint32_t count;
    int32_t pes[RK_MOST_RELAYED];
    rk__snapshot_request snapshot;
} rk__relay_request;

/* A pid as its own PE has it. Zeroed, it is none; `pe` is negative for one of an Erlang node. */
typedef struct {
    uint64_t bits;
    int64_t pe;
} rk__global_pid;

#define RK_ACTIVITIES(X)                                                                           \
    X(RK_IS_RUNNING, "running") /* on a thread */                                                  \
    X(RK_IS_READY, "ready")                                                                        \
    X(RK_IS_WAITING, "waiting")                                                                    \
    X(RK_IS_HIBERNATING, "hibernating") /* waiting with no frames, as an idle server does */       \
    X(RK_IS_EXITING, "exiting")

typedef enum {
#define RK__ROW(constant, name) constant,
    RK_ACTIVITIES(RK__ROW)
#undef RK__ROW
    RK_ACTIVITY_COUNT
} rk__activity;

typedef struct {
    int64_t pe;
    int64_t took; /* ns */
    uint64_t processes, activities[RK_ACTIVITY_COUNT];
    uint64_t queued, longest_queue, memory, runnable;
    uint64_t schedulers, threads, stacks, max_stacks, atoms;
    uint64_t steals, hand_offs, evictions;
} rk__snapshot_totals;

enum {
    RK_MOST_FRAMES = 48,
    RK_GROUP_EXAMPLES = 3,
    RK_GROUP_LABELS = 4
};

/* Processes with the same function, priority, activity, wait and backtrace. Groups are numbered
 * from 0 as they come, which is after the rows. */
typedef struct {
    uint64_t count, memory, queued;
    int64_t shortest, longest;            /* of the ages of its members */
    uint64_t examples[RK_GROUP_EXAMPLES]; /* pids; the later ones may be zero */
    uint32_t function;                    /* a text: their function, or their kind of server */
    uint32_t labels[RK_GROUP_LABELS];     /* texts: the first that were met among its members */
    uint64_t label_counts[RK_GROUP_LABELS];
    uint32_t pattern, file, line; /* of the receive that they wait in; texts but `line` */
    uint8_t activity;
    uint8_t cause;  /* of their wait: an rk__block_cause */
    uint8_t is_cut; /* the backtrace goes on past these frames */
    uint8_t depth;
    uint64_t frames[RK_MOST_FRAMES];       /* the innermost first; each lies inside its call */
    uint32_t frame_names[RK_MOST_FRAMES];  /* texts */
    uint32_t frame_places[RK_MOST_FRAMES]; /* texts: "name (module+0xoffset)" */
    uint8_t priority;                      /* an rk_priority */
} rk__snapshot_group;

enum {
    RK_ROW_NAMED = 1 << 0, /* `label` is its registered name */
    RK_ROW_TRAPS_EXITS = 1 << 1,
    RK_ROW_SUPERVISOR = 1 << 2,
    RK_ROW_COMPACT = 1 << 3,
    RK_ROW_BOUNDED = 1 << 4,
    RK_ROW_OWN_THREAD = 1 << 5, /* or it is an attached thread */
    RK_ROW_ANNOUNCED = 1 << 6,  /* it is in a blocking region */
    RK_ROW_ASLEEP = 1 << 7,     /* its thread is; known only along with backtraces */
    RK_ROW_ATTACHED = 1 << 8,
    RK_ROW_KILLED = 1 << 9, /* and has yet to end */
    RK_ROW_LASTS = 1 << 10  /* its `wait_id` was the same at the second look */
};

#define RK_NO_GROUP UINT32_MAX

/* One process. If it has a second row, the first stands. */
typedef struct {
    uint64_t pid;
    uint64_t supervisor;    /* or zero */
    rk__global_pid awaited; /* whose reply, or room in whose mailbox, it waits for */
    uint64_t wait_id;       /* differs from one such wait to the next; zero without one */
    int64_t age;            /* ns of its wait; or, if it runs, since its last yield point */
    int64_t timeout;        /* ns until its wait ends; RK_NEVER if it does not */
    uint64_t queued, memory, heap_size, reductions;
    int64_t growth; /* of its mailbox, in messages a second */
    uint32_t group; /* RK_NO_GROUP if that is not known */
    uint32_t flags;
    uint32_t awaited_name; /* a text, if `awaited` has no bits: a name, or an Erlang node's pid */
    uint32_t pattern, file, line; /* as in a group */
    uint8_t activity, cause;
    char label[64];   /* its registered name, or else its label, or else its function */
    uint8_t priority; /* an rk_priority */
} rk__snapshot_row;

/* A child that has an id, as its supervisor knows it. */
typedef struct {
    uint64_t supervisor;
    uint64_t pid; /* zero unless it is running */
    uint32_t id;  /* a text */
    uint32_t is_restarting;
} rk__snapshot_child;

typedef struct {
    uint64_t serial, owner, size, memory, max_memory;
    uint32_t name; /* a text */
    uint32_t is_ordered;
} rk__snapshot_table;

#define RK_DETAIL_KINDS(X)                                                                         \
    X(RK_DETAIL_MESSAGE, "messages")                                                               \
    X(RK_DETAIL_LINK, "links")                                                                     \
    X(RK_DETAIL_MONITOR, "monitors")                                                               \
    X(RK_DETAIL_WATCHER, "monitored_by")                                                           \
    X(RK_DETAIL_TIMER, "timers")

typedef enum {
#define RK__ROW(constant, name) constant,
    RK_DETAIL_KINDS(RK__ROW)
#undef RK__ROW
    RK_DETAIL_KIND_COUNT
} rk__detail_kind;

#define RK_UNCOUNTED UINT64_MAX /* as `omitted`: there are more, but nobody knows how many */

/* A message, link, monitor or timer of the one process that was asked for. */
typedef struct {
    uint32_t kind;
    uint32_t text;      /* the message; or the other process's name */
    rk__global_pid pid; /* the other process */
    int64_t due;        /* a timer's: ns from now */
    int64_t period;     /* a repeating timer's */
    uint64_t omitted;   /* if this is not zero, the part only counts those that are left out here */
} rk__snapshot_detail;

/* Takes a snapshot. Any thread may call, with no lock held. It needs no scheduler, locks one
 * process at a time, and blocks for about a second at most beyond its work. Fails with RK_NOPROC if
 * the one process asked for does not exist, with RK_NO_MEMORY, or with RK_CANCELLED if the sink
 * refuses a part. */
rk_status rk__snapshot_take(const rk__snapshot_request *request, rk__part_sink *sink);

/* A snapshot in memory, which its `sink` fills. The sink refuses a part only for lack of memory. */
typedef struct {
    rk__part_sink sink;
    rk__snapshot_totals totals;
    rk__vector groups, rows, children, tables, details; /* of the structs above */
    rk__vector text_starts, text_bytes;
    rk__table row_numbers; /* from each pid to its place in `rows`, plus one */
} rk__snapshot;

void rk__snapshot_init(rk__snapshot *snapshot);
void rk__snapshot_free(rk__snapshot *snapshot);

/* A number that the snapshot lacks gives an empty text, or an empty group. */
const char *rk__snapshot_text(const rk__snapshot *snapshot, uint32_t number);
const rk__snapshot_group *rk__snapshot_group_at(const rk__snapshot *snapshot, uint32_t number);

/* Null if the process has no row. */
const rk__snapshot_row *rk__snapshot_row_of(const rk__snapshot *snapshot, uint64_t pid);

/* As in the lists above, in RK_BLOCK_CAUSES and in rk_priority, or "unknown". */
const char *rk__activity_name(unsigned activity);
const char *rk__cause_name(unsigned cause);
const char *rk__priority_name(unsigned priority);
const char *rk__detail_kind_name(unsigned kind);

/* The word for one RK_ROW_ flag; null for one that is not shown. */
const char *rk__row_flag_name(uint32_t flag);

#endif

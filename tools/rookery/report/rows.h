/* rows.h: who has a row on the page, and which row stands for those who have none.
 *
 * A node (a PE) holds schedulers, a row for its other threads, and groups, one for each label. In a
 * simulated run it also holds hosts, which have groups of their own. A group counts all its
 * processes, and holds the few that have rows of their own. The number of rows is bounded: they go
 * first to those that rows_reserve names, and then to whoever comes.
 */
#ifndef TOOL_REPORT_ROWS_H
#define TOOL_REPORT_ROWS_H

#include "analysis/analysis.h"
#include "report/track.h"
#include "util/table.h"

enum {
    MAX_SPAN_DEPTH = 16
};

/* The label of the group for all labels that have none of their own. */
#define OTHER_LABELS UINT32_MAX

/* The number of the node for all PEs that have none of their own. */
#define OTHER_PES (FOREIGN_NODE + 1)

typedef enum {
    ROW_NODE,
    ROW_SCHEDULER,
    ROW_THREADS, /* those that serve no scheduler */
    ROW_HOST,
    ROW_GROUP,
    ROW_PROCESS,
    ROW_COUNTER
} row_kind;

typedef enum {
    LAYER_SCHEDULERS, /* and nodes */
    LAYER_GROUPS,
    LAYER_PROCESSES,
    LAYER_CHARTS, /* the gauges of nodes and groups, and counters */
    LAYER_PROCESS_CHARTS,
    LAYER_COUNTS, /* of runnable and of living processes, which change far more often */
    LAYER_COUNT
} layer_name;

typedef enum {
    TRACK_STATES, /* how many are in each state, from STATE_RUNNING to STATE_COLLECTING */
    TRACK_SPANS,  /* a process's innermost span: the tag is its name */
    TRACK_HEAP,
    TRACK_QUEUE,
    TRACK_VALUE,    /* a counter's */
    TRACK_RUNNABLE, /* how many are; a merged piece of TRACK_STATES has lost the peak */
    TRACK_ALIVE,
    TRACK_COUNT
} track_name;

typedef struct page_row {
    row_kind kind;
    uint32_t index;
    struct page_row *parent; /* null for a node */
    uint32_t number;         /* of a node or a scheduler */
    log_string label;
    step_track tracks[TRACK_COUNT];

    bool has_log;       /* of a node */
    uint32_t capacity;  /* of a node: its schedulers */
    uint64_t processes; /* of a host or a group: those that ended in it, or were left there */
    work_totals totals; /* of the same */

    /* Of a scheduler, now. */
    log_pid occupant;
    bool asleep;
    uint32_t handed_off;     /* how many processes run on, after a hand-off from it */
    uint32_t handed_off_row; /* that of the last of them */

    process_info process; /* as last seen */
    bool reserved;        /* its group is already the one that the process will end in */
    size_t span_depth;
    log_string spans[MAX_SPAN_DEPTH];
} page_row;

typedef struct {
    track_layer layers[LAYER_COUNT];
    rk__vector all;                 /* of page_row *, by index */
    rk__table by_key, by_pid;       /* to a page_row * */
    rk__table labels;               /* those that have groups, plus one */
    size_t counts[ROW_COUNTER + 1]; /* by kind */
    size_t process_limit, node_limit;
    bool left_out[ROW_COUNTER + 1]; /* by kind: one was asked for, and there was no room */
} row_set;

/* `segments` is shared among the layers. The set must not move. */
void rows_init(row_set *rows, const log_reader *reader, size_t process_limit, size_t segments);
void rows_free(row_set *rows);

/* Gives rows to the labels and processes that matter most in a summary of the same events. */
void rows_reserve(row_set *rows, const log_reader *reader, const run_summary *summary);

/* Each finds or adds a row. A node or group with no room is counted in one that stands for many,
 * and a host in its node; for the other kinds the result is then null. Host zero is the node. */
page_row *node_row(row_set *rows, uint32_t node);
page_row *host_row(row_set *rows, uint32_t node, log_string host);
page_row *group_row(row_set *rows, uint32_t node, log_string host, log_string label);
page_row *threads_row(row_set *rows, uint32_t node);
page_row *scheduler_row(row_set *rows, uint32_t node, uint32_t number);
page_row *counter_row(row_set *rows, uint32_t node, log_string name);
page_row *process_row(row_set *rows, const process_info *process);

/* The row of `pid` if it has one, and otherwise that of its group. */
page_row *nearest_row(row_set *rows, log_pid pid, log_string host, log_string label);

static inline size_t row_count(const row_set *rows) {
    return rows->all.used / sizeof(page_row *);
}

static inline page_row *row_at(const row_set *rows, size_t index) {
    return ((page_row **)rows->all.items)[index];
}

#endif

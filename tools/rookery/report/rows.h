/* rows.h: who has a row on the page, and which row stands for those who have none.
 *
 * A node (a PE) holds schedulers and groups, one for each label. A group counts all its processes,
 * and holds the few that have rows of their own. The number of rows is bounded: they go first to
 * those that rows_reserve names, and then to whoever comes.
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

typedef enum {
    ROW_NODE,
    ROW_SCHEDULER,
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
    LAYER_COUNT
} layer_name;

typedef enum {
    TRACK_STATES, /* how many are in each state, from STATE_RUNNING to STATE_COLLECTING */
    TRACK_SPANS,  /* a process's innermost span: the tag is its name */
    TRACK_HEAP,
    TRACK_QUEUE,
    TRACK_VALUE, /* a counter's */
    TRACK_COUNT
} track_name;

typedef struct page_row {
    row_kind kind;
    uint32_t index;
    struct page_row *parent; /* null for a node */
    uint32_t number;         /* of a node or a scheduler */
    log_string label;
    step_track tracks[TRACK_COUNT];

    log_pid occupant; /* of a scheduler, now */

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
    size_t process_limit;
    bool left_out[ROW_COUNTER + 1]; /* by kind: one was asked for, and there was no room */
} row_set;

/* `segments` is shared among the layers. The first rows are the nodes of the logs, in their
 * order. The set must not move. */
void rows_init(row_set *rows, const log_reader *reader, size_t process_limit, size_t segments);
void rows_free(row_set *rows);

/* Gives rows to the labels and processes that matter most in a summary of the same events. */
void rows_reserve(row_set *rows, const log_reader *reader, const run_summary *summary);

/* Each finds or adds a row. A node or group with no room is counted in one that stands for many;
 * for the other kinds the result is then null. */
page_row *node_row(row_set *rows, uint32_t node);
page_row *group_row(row_set *rows, uint32_t node, log_string label);
page_row *scheduler_row(row_set *rows, uint32_t node, uint32_t number);
page_row *counter_row(row_set *rows, uint32_t node, log_string name);
page_row *process_row(row_set *rows, const process_info *process);

static inline size_t row_count(const row_set *rows) {
    return rows->all.used / sizeof(page_row *);
}

static inline page_row *row_at(const row_set *rows, size_t index) {
    return ((page_row **)rows->all.items)[index];
}

#endif

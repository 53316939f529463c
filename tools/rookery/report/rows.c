/* rows.c: making rows, and choosing the processes that deserve one. */
#include "report/rows.h"

#include "analysis/findings.h"
#include "support.h"

#include <stdlib.h>

enum {
    MAX_LABELS = 40,
    MAX_LOGGED_NODES = 128,
    MAX_NODES = 2 * MAX_LOGGED_NODES, /* those without a log are only ever sent to */
    MAX_HOSTS = 64,
    MAX_GROUPS = 1024,
    MAX_SCHEDULERS = 1024,
    MAX_COUNTERS = 16,
    EXITS_PER_LABEL = 4
};

static const struct {
    size_t sixteenths; /* of all segments */
    bool gauges;
} layer_plans[LAYER_COUNT] = {
    [LAYER_SCHEDULERS] = {3, false},    [LAYER_GROUPS] = {2, false},
    [LAYER_PROCESSES] = {6, false},     [LAYER_CHARTS] = {2, true},
    [LAYER_PROCESS_CHARTS] = {1, true}, [LAYER_COUNTS] = {2, true},
};

static int compare_logs(const void *a, const void *b) {
    return RK_ORDER_OF((*(const log_info *const *)a)->pe, (*(const log_info *const *)b)->pe);
}

/* Nodes go to the first PEs. A scheduler that never ran anything is worth seeing too. */
static void add_logged_nodes(row_set *rows, const log_reader *reader) {
    rk__vector logs = {0};
    for (size_t i = 0; i < reader_log_count(reader); i++)
        *VECTOR_PUSH(&logs, const log_info *) = reader_log(reader, i);
    VECTOR_SORT(&logs, const log_info *, compare_logs);
    rows->node_limit = MAX_LOGGED_NODES;
    for (size_t i = 0; i < reader_log_count(reader); i++) {
        const log_info *log = VECTOR_ITEMS(&logs, const log_info *)[i];
        page_row *node = node_row(rows, log->node);
        node->has_log = true;
        node->capacity = (uint32_t)rk__max(node->capacity, log->schedulers);
        for (uint32_t n = 0; n < log->schedulers && scheduler_row(rows, log->node, n);)
            n++;
    }
    if (!rows->left_out[ROW_NODE])
        rows->node_limit = MAX_NODES;
    rk__vector_free(&logs);
}

void rows_init(row_set *rows, const log_reader *reader, size_t process_limit, size_t segments) {
    memset(rows, 0, sizeof *rows);
    rows->process_limit = process_limit;
    int64_t from = reader_filter(reader)->from;
    for (size_t i = 0; i < LAYER_COUNT; i++)
        rows->layers[i] = (track_layer){.budget = segments / 16 * layer_plans[i].sixteenths,
                                        .gauges = layer_plans[i].gauges,
                                        .origin = from > 0 ? from : 0};
    add_logged_nodes(rows, reader);
}

void rows_free(row_set *rows) {
    for (size_t i = 0; i < row_count(rows); i++) {
        for (size_t t = 0; t < TRACK_COUNT; t++)
            track_free(&row_at(rows, i)->tracks[t]);
        free(row_at(rows, i));
    }
    for (size_t i = 0; i < LAYER_COUNT; i++)
        layer_free(&rows->layers[i]);
    rk__vector_free(&rows->all);
    rk__table_clear(&rows->by_key);
    rk__table_clear(&rows->by_pid);
    rk__table_clear(&rows->labels);
}

static page_row *add_row(row_set *rows, row_kind kind, page_row *parent) {
    page_row *added = allocate(sizeof *added);
    added->kind = kind;
    added->index = (uint32_t)row_count(rows);
    added->parent = parent;
    layer_name states = kind == ROW_PROCESS                     ? LAYER_PROCESSES
                        : kind == ROW_GROUP || kind == ROW_HOST ? LAYER_GROUPS
                                                                : LAYER_SCHEDULERS;
    layer_name gauges = kind == ROW_PROCESS ? LAYER_PROCESS_CHARTS : LAYER_CHARTS;
    for (size_t t = 0; t < TRACK_COUNT; t++)
        added->tracks[t].layer = &rows->layers[t < TRACK_HEAP       ? states
                                               : t < TRACK_RUNNABLE ? gauges
                                                                    : LAYER_COUNTS];
    rows->counts[kind]++;
    return *VECTOR_PUSH(&rows->all, page_row *) = added;
}

static bool has_room(row_set *rows, row_kind kind, size_t limit) {
    bool room = rows->counts[kind] < limit;
    rows->left_out[kind] |= !room;
    return room;
}

/* The row of `kind` under `parent` that `name`, a number or a label, stands for. */
static page_row *find_or_add(row_set *rows, row_kind kind, page_row *parent, uint32_t name,
                             size_t limit) {
    uint64_t key = (uint64_t)(kind + 1) << 60 | (uint64_t)(parent ? parent->index : 0) << 32 | name;
    page_row *found = (page_row *)(uintptr_t)table_get(&rows->by_key, key);
    if (found || !has_room(rows, kind, limit))
        return found;
    found = add_row(rows, kind, parent);
    if (kind == ROW_NODE || kind == ROW_SCHEDULER)
        found->number = name;
    else
        found->label = name;
    *table_slot(&rows->by_key, key) = (uintptr_t)found;
    return found;
}

page_row *node_row(row_set *rows, uint32_t node) {
    if (node & FOREIGN_NODE)
        return find_or_add(rows, ROW_NODE, NULL, FOREIGN_NODE, SIZE_MAX);
    page_row *own = find_or_add(rows, ROW_NODE, NULL, node, rows->node_limit);
    return own ? own : find_or_add(rows, ROW_NODE, NULL, OTHER_PES, SIZE_MAX);
}

page_row *host_row(row_set *rows, uint32_t node, log_string host) {
    page_row *parent = node_row(rows, node);
    page_row *own = host ? find_or_add(rows, ROW_HOST, parent, host, MAX_HOSTS) : NULL;
    return own ? own : parent;
}

page_row *threads_row(row_set *rows, uint32_t node) {
    return find_or_add(rows, ROW_THREADS, node_row(rows, node), 0, SIZE_MAX);
}

static bool admit_label(row_set *rows, log_string label) {
    if (rows->labels.count < MAX_LABELS)
        *table_slot(&rows->labels, (uint64_t)label + 1) = true;
    return table_get(&rows->labels, (uint64_t)label + 1);
}

page_row *group_row(row_set *rows, uint32_t node, log_string host, log_string label) {
    page_row *parent = host_row(rows, node, host);
    page_row *own =
        admit_label(rows, label) ? find_or_add(rows, ROW_GROUP, parent, label, MAX_GROUPS) : NULL;
    if (own)
        return own;
    rows->left_out[ROW_GROUP] = true;
    return find_or_add(rows, ROW_GROUP, parent, OTHER_LABELS, SIZE_MAX);
}

page_row *scheduler_row(row_set *rows, uint32_t node, uint32_t number) {
    page_row *parent = node_row(rows, node);
    return parent->number == node ? find_or_add(rows, ROW_SCHEDULER, parent, number, MAX_SCHEDULERS)
                                  : NULL;
}

page_row *counter_row(row_set *rows, uint32_t node, log_string name) {
    return find_or_add(rows, ROW_COUNTER, node_row(rows, node), name, MAX_COUNTERS);
}

page_row *process_row(row_set *rows, const process_info *process) {
    page_row *found = (page_row *)(uintptr_t)table_get(&rows->by_pid, process->pid);
    if (found || !has_room(rows, ROW_PROCESS, rows->process_limit))
        return found;
    found = add_row(rows, ROW_PROCESS, NULL);
    found->process = *process;
    *table_slot(&rows->by_pid, process->pid) = (uintptr_t)found;
    return found;
}

page_row *nearest_row(row_set *rows, log_pid pid, log_string host, log_string label) {
    page_row *own = (page_row *)(uintptr_t)table_get(&rows->by_pid, pid);
    return own ? own : group_row(rows, pid_node(pid), host, label);
}

static void reserve_process(row_set *rows, const process_info *process) {
    page_row *row = process_row(rows, process);
    if (row) {
        row->parent = group_row(rows, pid_node(process->pid), process->host, process->label);
        row->reserved = true;
    }
}

/* Time counts three times, since it is what a timeline shows. */
enum {
    MERITS = 7
};

static uint64_t merit(const work_totals *totals, size_t which) {
    uint64_t busy = (uint64_t)busy_time(totals);
    const uint64_t merits[MERITS] = {busy,
                                     totals->sent + totals->received,
                                     busy,
                                     totals->queue_peak,
                                     busy,
                                     totals->heap_peak,
                                     (uint64_t)totals->longest_run};
    return merits[which];
}

static const process_info *best_without_row(const row_set *rows, const run_summary *summary,
                                            size_t which) {
    const process_info *best = NULL;
    for (size_t i = 0; i < summary->leader_count; i++) {
        const process_info *leader = &summary->leaders[i];
        if ((!best || merit(&leader->totals, which) > merit(&best->totals, which)) &&
            !table_get(&rows->by_pid, leader->pid))
            best = leader;
    }
    return best;
}

/* The first few of each label that failed or were replaced, and what replaced them. */
static void reserve_for_exits(row_set *rows, const run_summary *summary) {
    rk__table by_label = {0};
    for (size_t i = 0; i < summary->record_count; i++) {
        const exit_record *record = &summary->records[i];
        if (rows->counts[ROW_PROCESS] + 2 > rows->process_limit / 2)
            break;
        if ((*table_slot(&by_label, pair_key(record->host, record->label)))++ >= EXITS_PER_LABEL)
            continue;
        process_info named = {.pid = record->pid, .label = record->label, .host = record->host};
        reserve_process(rows, &named);
        named.pid = record->replacement;
        if (named.pid)
            reserve_process(rows, &named);
    }
    rk__table_clear(&by_label);
}

void rows_reserve(row_set *rows, const log_reader *reader, const run_summary *summary) {
    for (size_t i = 0; i < summary->group_count; i++)
        admit_label(rows, summary->groups[i].label);

    finding findings[MAX_FINDINGS];
    size_t finding_count = find_findings(reader, summary, findings);
    for (size_t f = 0; f < finding_count; f++)
        for (size_t i = 0; i < summary->leader_count; i++)
            if (summary->leaders[i].pid == findings[f].pid)
                reserve_process(rows, &summary->leaders[i]);

    reserve_for_exits(rows, summary);
    for (size_t turn = 0; rows->counts[ROW_PROCESS] < rows->process_limit; turn++) {
        const process_info *best = best_without_row(rows, summary, turn % MERITS);
        if (!best)
            break;
        reserve_process(rows, best);
    }
}

/* table.c: the columns of `top`, and sorting by them. */
#include "top/table.h"

#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

const table_column table_columns[COLUMN_COUNT] = {
    {"PID", "the process", 'p', 14, FORM_PID, .importance = 9},
    {"LABEL", "its name, or its function's", 'l', 14, FORM_LABEL, .importance = 11},
    {"ALIVE", "how many processes have the label", 'a', 10, FORM_COUNT, MEASURE_ALIVE, 0, 8},
    {"STATE", "running, runnable, collecting, or what it is blocked in", 't', 12, FORM_STATE,
     .kinds = RK_KIND_schedule | BY_SNAPSHOTS, .importance = 6},
    {"CPU", "time spent running or collecting, as a share of one core", 'c', 6, FORM_SHARE,
     MEASURE_BUSY, RK_KIND_schedule | BY_SNAPSHOTS, 10},
    {"REDS", "reductions each second: work done in the runtime's calls", 'e', 12, FORM_COUNT,
     MEASURE_REDUCTIONS, BY_SNAPSHOTS, 4},
    {"WAIT", "time spent runnable, waiting for a scheduler", 'w', 8, FORM_SHARE, MEASURE_RUNNABLE,
     RK_KIND_schedule, 2},
    {"GC", "time spent collecting", 'g', 5, FORM_SHARE, MEASURE_COLLECTING, RK_KIND_gc, 3},
    {"RUNS", "turns on a scheduler each second", 'n', 10, FORM_COUNT, MEASURE_RUNS,
     RK_KIND_schedule, 0},
    {"IN", "messages received each second", 'i', 10, FORM_COUNT, MEASURE_RECEIVED, RK_KIND_signal,
     4},
    {"OUT", "messages sent each second", 'o', 10, FORM_COUNT, MEASURE_SENT, RK_KIND_signal, 1},
    {"MAILBOX", "messages waiting", 'm', 10, FORM_COUNT, MEASURE_QUEUE,
     RK_KIND_signal | BY_SNAPSHOTS, 7},
    {"HEAP", "the size of its heap", 'h', 9, FORM_BYTES, MEASURE_HEAP, RK_KIND_gc | BY_SNAPSHOTS,
     5},
};

const table_column *column_named(const char *title) {
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        if (strcasecmp(table_columns[i].title, title) == 0)
            return &table_columns[i];
    return NULL;
}

bool column_applies(const table_column *column, bool of_labels, uint32_t kinds) {
    if (!column_is_known(column, kinds))
        return false;
    if (column->form == FORM_PID || column->form == FORM_STATE)
        return !of_labels;
    return of_labels || column->measure != MEASURE_ALIVE;
}

const char *cell_text(const table_column *column, const sample_line *line, shown *buffer) {
    double value = line->value[column->measure];
    switch (column->form) {
    case FORM_LABEL:
        return line->label;
    case FORM_STATE:
        return line->state;
    case FORM_PID:
        *buffer = show_pid(line->pid);
        break;
    case FORM_SHARE:
        *buffer = show_share(value, 1);
        if (value >= 100) /* the waits of a label's many processes */
            (void)snprintf(buffer->text, sizeof buffer->text, "%.0fx", value);
        break;
    case FORM_COUNT:
        *buffer = show_count(nearest_count(value));
        break;
    case FORM_BYTES:
        *buffer = show_bytes(value);
        break;
    }
    return buffer->text;
}

typedef struct {
    const table_column *column;
    int direction;
} line_order;

static int compare_lines(const void *left, const void *right, void *context) {
    const sample_line *a = left, *b = right;
    const line_order *order = context;
    measure_name measure = order->column->measure;
    int by_pid = RK_ORDER_OF(a->pid, b->pid);
    int result = order->column->form == FORM_PID     ? by_pid
                 : order->column->form == FORM_LABEL ? strcmp(a->label, b->label)
                 : order->column->form == FORM_STATE
                     ? strcmp(a->state, b->state)
                     : RK_ORDER_OF(b->value[measure], a->value[measure]);
    if (result)
        return result * order->direction;
    return by_pid ? by_pid : strcmp(a->label, b->label);
}

void sort_lines(rk__vector *lines, size_t wanted, const table_column *column, bool reversed) {
    sample_line *items = VECTOR_ITEMS(lines, sample_line);
    size_t count = VECTOR_COUNT(lines, sample_line), candidates = 0;
    line_order order = {column, reversed ? -1 : 1};
    if (count == 0 || wanted == 0)
        return;
    /* Candidates gather at the front, and are cut back to the best whenever they have doubled. */
    bool cut = false;
    for (size_t i = 0; i < count; i++) {
        if (cut && compare_lines(&items[i], &items[wanted - 1], &order) > 0)
            continue;
        sample_line displaced = items[candidates];
        items[candidates++] = items[i];
        items[i] = displaced;
        if (candidates == 2 * wanted) {
            qsort_r(items, candidates, sizeof *items, compare_lines, &order);
            candidates = wanted;
            cut = true;
        }
    }
    qsort_r(items, candidates, sizeof *items, compare_lines, &order);
}

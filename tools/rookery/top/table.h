/* table.h: the columns of the tables of processes and labels: their text, and their order. */
#ifndef TOOL_TOP_TABLE_H
#define TOOL_TOP_TABLE_H

#include "text.h"
#include "top/sample.h"

typedef enum {
    FORM_PID,
    FORM_LABEL,
    FORM_STATE,
    FORM_SHARE, /* this and those below show a measure */
    FORM_COUNT,
    FORM_BYTES
} column_form;

typedef struct {
    const char *title; /* also its name for --sort */
    const char *meaning;
    char key;  /* that sorts by it */
    int width; /* the least, for the label */
    column_form form;
    measure_name measure;
    uint32_t kinds; /* it is known if any of these is on; zero for always */
    int importance; /* on a narrow screen the least important go first */
} table_column;

enum {
    COLUMN_COUNT = 13,
    BY_SNAPSHOTS = 1 << 8 /* among the kinds: the program gives snapshots and samples */
};

extern const table_column table_columns[COLUMN_COUNT];

/* In any case of letters. Null if there is none. */
const table_column *column_named(const char *title);

static inline bool column_is_known(const table_column *column, uint32_t kinds) {
    return !column->kinds || (column->kinds & kinds);
}

/* Whether the table of labels, or else that of processes, has the column while `kinds` are on. */
bool column_applies(const table_column *column, bool of_labels, uint32_t kinds);

/* The text of a cell, which may be in `buffer`. */
const char *cell_text(const table_column *column, const sample_line *line, shown *buffer);

/* Puts the first `wanted` lines in their places: text upwards and numbers downwards, unless
 * reversed. The rest follow in any order, so a million lines cost little more than one pass. */
void sort_lines(rk__vector *lines, size_t wanted, const table_column *column, bool reversed);

#endif

/* columns.h: tables and paragraphs of printable text, laid out for a terminal. */
#ifndef TOOL_COLUMNS_H
#define TOOL_COLUMNS_H

#include "output.h"
#include "util/vector.h"

/* Cells are added row by row. Zeroed, it is empty. */
typedef struct {
    rk__vector cells; /* of char * */
} columns;

RK_PRINTF(2, 3) void add_cell(columns *table, const char *format, ...);

/* Prints the table under `title`, unless it has no rows, and empties it. `headings` is a list that
 * ends in null. A column is aligned to the right unless its heading starts with '<', and is left
 * out if all its cells are empty. */
void put_columns(output *out, const char *title, const char *const *headings, columns *table);

/* Prints `text` after `lead`, and wraps it to line up there. */
void put_paragraph(output *out, const char *lead, const char *text);

#endif

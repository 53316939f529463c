/* columns.c: tables and paragraphs of printable text, laid out for a terminal. */
#include "columns.h"

#include "support.h"
#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_COLUMNS = 16,
    WIDEST_CELL = 40,
    PAGE_WIDTH = 80
};

void add_cell(columns *table, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text - strlen("..."), format, arguments);
    va_end(arguments);
    if (text_width(text) > WIDEST_CELL)
        memcpy(text + text_fit(text, WIDEST_CELL - strlen("...")), "...", sizeof "...");
    *VECTOR_PUSH(&table->cells, char *) = must(strdup(text));
}

/* `cells` is null for the headings themselves. */
static void put_row(output *out, const char *const *headings, const size_t *widths, char **cells) {
    size_t owed = 0; /* spaces, so that no line ends in them */
    for (size_t i = 0; headings[i]; i++) {
        if (widths[i] == 0)
            continue;
        bool left = headings[i][0] == '<';
        const char *text = cells ? cells[i] : headings[i] + left;
        size_t padding = widths[i] - text_width(text);
        owed += 2 + (left ? 0 : padding);
        if (*text) {
            put_format(out, "%*s%s", (int)owed, "", text);
            owed = 0;
        }
        owed += left ? padding : 0;
    }
    put_char(out, '\n');
}

void put_columns(output *out, const char *title, const char *const *headings, columns *table) {
    char **cells = table->cells.items;
    size_t cell_count = VECTOR_COUNT(&table->cells, char *), widths[MAX_COLUMNS] = {0}, count = 1;
    while (headings[count])
        count++;
    RK_REQUIRE(count <= MAX_COLUMNS && cell_count % count == 0);
    for (size_t i = 0; i < cell_count; i++) {
        const char *heading = headings[i % count];
        if (*cells[i])
            widths[i % count] = rk__max(rk__max(widths[i % count], text_width(cells[i])),
                                        strlen(heading) - (*heading == '<'));
    }
    if (cell_count > 0) {
        put_format(out, "\n%s\n", title);
        put_row(out, headings, widths, NULL);
    }
    for (size_t i = 0; i < cell_count; i += count)
        put_row(out, headings, widths, cells + i);
    for (size_t i = 0; i < cell_count; i++)
        free(cells[i]);
    rk__vector_free(&table->cells);
}

/* Whether a line may end at `at`. A command in back quotes stays whole, so that it can be copied.
 */
static bool may_break(const char *text, size_t at) {
    bool quoted = false;
    for (size_t i = 0; i < at; i++)
        quoted ^= text[i] == '`';
    return text[at] == '\0' || (text[at] == ' ' && !quoted);
}

void put_paragraph(output *out, const char *lead, const char *text) {
    size_t indent = strlen(lead);
    for (; *text; text += strspn(text, " "), lead = "") {
        size_t size = text_fit(text, PAGE_WIDTH - indent);
        while (size > 0 && !may_break(text, size))
            size--;
        if (size == 0)
            while (!may_break(text, ++size))
                continue;
        put_format(out, "%*s%.*s\n", (int)indent, lead, (int)size, text);
        text += size;
    }
}

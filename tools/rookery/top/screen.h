/* screen.h: the terminal of `top`: what it shows, and what keys do. All of ncurses is behind it. */
#ifndef TOOL_TOP_SCREEN_H
#define TOOL_TOP_SCREEN_H

#include "top/table.h"

typedef enum {
    VIEW_PROCESSES,
    VIEW_LABELS,
    VIEW_FINDINGS,
    VIEW_HELP
} view_name;

typedef struct {
    view_name view;
    const table_column *sort;
    bool reversed, frozen, quit;
    int64_t interval;
    size_t scroll;  /* lines above the first shown */
    uint32_t asked; /* the kinds last asked for */
    bool asking;    /* the program has yet to show that it heard */
} screen_state;

/* Takes over the terminal until screen_close or the command's end. Ends the command if it cannot.
 */
void screen_open(void);
void screen_close(void);

/* Obeys the keys that are waiting. True if there were any, or the terminal changed its size. */
bool screen_read_keys(screen_state *state, log_reader *reader);

/* Sorts the sample's lines, and draws them. */
void screen_draw(screen_state *state, live_sample *sample);

/* The kinds that are on in any of the programs. */
uint32_t kinds_on(const log_reader *reader);

/* The same, with BY_SNAPSHOTS if the programs give those. */
uint32_t sources_of(const log_reader *reader);

/* Sorts by `column`, and asks for the kind that it needs if that is off. */
void screen_sort(screen_state *state, log_reader *reader, const table_column *column);

#endif

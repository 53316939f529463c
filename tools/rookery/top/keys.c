/* keys.c: what each key does in `top`. */
#include "top/screen.h"

#include <curses.h>

enum {
    ESCAPE = 27,
    CONTROL_L = 12
};

uint32_t kinds_on(const log_reader *reader) {
    uint32_t kinds = 0;
    for (size_t i = 0; i < reader_log_count(reader); i++)
        kinds |= reader_log(reader, i)->mask;
    return kinds;
}

uint32_t sources_of(const log_reader *reader) {
    return kinds_on(reader) | (reader_log(reader, 0)->has_snapshots ? BY_SNAPSHOTS : 0);
}

/* A second key may come before the program has answered the first. */
static uint32_t kinds_to_be(const screen_state *state, const log_reader *reader) {
    return state->asking ? state->asked : kinds_on(reader);
}

static void ask_for(screen_state *state, log_reader *reader, uint32_t kinds) {
    state->asked = kinds;
    state->asking = true;
    reader_request(reader, state->asked);
}

static void show_view(screen_state *state, view_name view) {
    state->view = view;
    state->scroll = 0;
}

static void sort_by(screen_state *state, const table_column *column) {
    state->reversed = column == state->sort && !state->reversed;
    state->sort = column;
    state->scroll = 0;
}

void screen_sort(screen_state *state, log_reader *reader, const table_column *column) {
    uint32_t kinds = kinds_to_be(state, reader), needed = column->kinds & UINT8_MAX;
    if (needed && !column_is_known(column, kinds | (sources_of(reader) & BY_SNAPSHOTS)))
        ask_for(state, reader, kinds | needed);
    sort_by(state, column);
}

static void sort_by_neighbour(screen_state *state, const log_reader *reader, size_t step) {
    size_t index = (size_t)(state->sort - table_columns);
    do
        index = (index + step) % COLUMN_COUNT;
    while (!column_applies(&table_columns[index], state->view == VIEW_LABELS, sources_of(reader)));
    sort_by(state, &table_columns[index]);
}

static void obey(screen_state *state, log_reader *reader, int key) {
    size_t page = LINES > 10 ? (size_t)LINES - 9 : 1;
    switch (key) {
    case 'q':
        state->quit = true;
        break;
    case '\t':
        show_view(state, state->view < VIEW_FINDINGS ? state->view + 1 : VIEW_PROCESSES);
        break;
    case '?':
    case ESCAPE:
        show_view(state, key == '?' && state->view != VIEW_HELP ? VIEW_HELP : VIEW_PROCESSES);
        break;
    case ' ':
        state->frozen = !state->frozen;
        break;
    case 'r':
        sort_by(state, state->sort);
        break;
    case KEY_LEFT:
    case KEY_RIGHT:
        sort_by_neighbour(state, reader, key == KEY_RIGHT ? 1 : COLUMN_COUNT - 1);
        break;
    case KEY_DOWN:
    case KEY_NPAGE:
        state->scroll += key == KEY_DOWN ? 1 : page;
        break;
    case KEY_UP:
    case KEY_PPAGE:
        state->scroll -= rk__min(state->scroll, key == KEY_UP ? 1 : page);
        break;
    case KEY_HOME:
        state->scroll = 0;
        break;
    case CONTROL_L:
        clearok(stdscr, true);
        break;
    default:
        if (key >= '1' && key <= '8')
            ask_for(state, reader, kinds_to_be(state, reader) ^ 1U << (key - '1'));
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            if (table_columns[i].key == key)
                screen_sort(state, reader, &table_columns[i]);
    }
}

bool screen_read_keys(screen_state *state, log_reader *reader) {
    bool any = false;
    state->asking &= state->asked != kinds_on(reader);
    for (int key; (key = getch()) != ERR; any = true)
        obey(state, reader, key);
    return any;
}

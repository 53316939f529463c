/* screen.c: draws `top`. All text goes through put_clipped, and is printable before it gets there.
 */
#include "top/screen.h"

#include "log/nodes.h"
#include "support.h"
#include "telemetry/emit.h"
#include "telemetry/format.h"

#include <curses.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PAIR_GOOD = 1,
    PAIR_WARNING,
    PAIR_BAD,
    PAIR_ACCENT,
    BAR_WIDTH = 26,
    MAX_BAR_LINES = 4,
    MAX_LABEL_WIDTH = 48,
    ESCAPE_DELAY_MS = 50,
    STALE_NS = 1000000000 /* beyond the interval */
};

#define GOOD COLOR_PAIR(PAIR_GOOD)
#define WARNING COLOR_PAIR(PAIR_WARNING)
#define BAD (COLOR_PAIR(PAIR_BAD) | A_BOLD)
#define ACCENT COLOR_PAIR(PAIR_ACCENT)

static SCREEN *terminal;

void screen_close(void) {
    if (terminal) {
        endwin();
        delscreen(terminal);
        terminal = NULL;
    }
}

void screen_open(void) {
    terminal = newterm(NULL, stdout, stdin);
    if (!terminal)
        fatal("cannot use the terminal \"%s\"; check TERM", getenv("TERM") ? getenv("TERM") : "");
    (void)atexit(screen_close);
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    const char *plain = getenv("NO_COLOR");
    if (has_colors() && !(plain && *plain) && start_color() == OK && use_default_colors() == OK) {
        init_pair(PAIR_GOOD, COLOR_GREEN, -1);
        init_pair(PAIR_WARNING, COLOR_YELLOW, -1);
        init_pair(PAIR_BAD, COLOR_RED, -1);
        init_pair(PAIR_ACCENT, COLOR_CYAN, -1);
    }
}

/* Where the next text goes. It may be off the screen, and then nothing is drawn. */
typedef struct {
    int y, x;
    int top, bottom; /* the lines that may be drawn on, the last excluded */
} text_pen;

static void new_line(text_pen *pen) {
    pen->y++;
    pen->x = 0;
}

/* Writes what fits in `width` columns, and moves on by them all. */
static void put_clipped(text_pen *pen, attr_t look, const char *text, int width) {
    int room = width < COLS - pen->x ? width : COLS - pen->x;
    if (room > 0 && pen->y >= pen->top && pen->y < pen->bottom) {
        attrset((int)look);
        mvhline(pen->y, pen->x, ' ' | look, room);
        size_t size = text_fit(text, (size_t)room);
        if (size > 0)
            mvaddnstr(pen->y, pen->x, text, (int)size);
    }
    pen->x += width;
}

RK_PRINTF(3, 4) static void put(text_pen *pen, attr_t look, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    put_clipped(pen, look, text, (int)text_width(text));
}

static void put_wrapped(text_pen *pen, attr_t look, const char *text) {
    int indent = pen->x;
    for (size_t size; *text; text += size + strspn(text + size, " ")) {
        size = strcspn(text, " ");
        char word[sizeof((finding *)NULL)->detail];
        (void)snprintf(word, sizeof word, "%.*s", (int)size, text);
        if (pen->x > indent && pen->x + (int)text_width(word) > COLS)
            *pen = (text_pen){pen->y + 1, indent, pen->top, pen->bottom};
        put(pen, look, "%s ", word);
    }
    new_line(pen);
}

static void draw_title(text_pen *pen, const screen_state *state, const live_sample *sample) {
    const log_info *log = reader_log(sample->reader, 0);
    size_t logs = reader_log_count(sample->reader);
    const run_summary *summary = sample->summary;
    put(pen, A_BOLD, "%s", *log->program ? log->program : "rookery top");
    if (reader_ended(sample->reader))
        put(pen, BAD, "  %s", log->crashed ? "has crashed" : "has ended");
    if (state->frozen)
        put(pen, WARNING | A_BOLD, "  frozen");
    if (summary->lost)
        put(pen, BAD, "  %s events dropped", show_count(summary->lost).text);
    if (logs > 1)
        put(pen, A_NORMAL, "  %zu PEs", logs);
    else
        put(pen, A_NORMAL, "  pid %u", log->os_pid);
    put(pen, A_NORMAL, "  watched %s", show_duration((double)(summary->end - summary->start)).text);
    if (kinds_on(sample->reader) & RK_KINDS_WITH_NAMES)
        put(pen, A_NORMAL, "  %s events/s",
            show_count(nearest_count(sample->events_per_second)).text);
    else if (sample->snapshots > 0 &&
             summary->end - sample->snapshot_at > state->interval + STALE_NS)
        put(pen, WARNING, "  snapshot %s old",
            show_duration((double)(summary->end - sample->snapshot_at)).text);
    new_line(pen);

    const double *whole = sample->whole.value;
    uint32_t kinds = sources_of(sample->reader);
    put(pen, A_NORMAL, "Processes %s", show_count(nearest_count(whole[MEASURE_ALIVE])).text);
    if (kinds & RK_KIND_signal)
        put(pen, A_NORMAL, "  messages %s/s, %s waiting",
            show_count(nearest_count(whole[MEASURE_SENT])).text,
            show_count(nearest_count(whole[MEASURE_QUEUE])).text);
    else if (kinds & BY_SNAPSHOTS)
        put(pen, A_NORMAL, "  messages %s waiting",
            show_count(nearest_count(whole[MEASURE_QUEUE])).text);
    if (kinds & (RK_KIND_gc | BY_SNAPSHOTS))
        put(pen, A_NORMAL, "  heaps %s", show_bytes(whole[MEASURE_HEAP]).text);
    new_line(pen);
}

static void draw_kinds(text_pen *pen, uint32_t kinds) {
    for (unsigned bit = 0; bit < RK_COUNT_OF(rk__kind_names); bit++) {
        bool on = kinds >> bit & 1;
        put(pen, on ? GOOD : A_DIM, "%u%c%s ", bit + 1, on ? '+' : '-', rk__kind_names[bit]);
    }
    new_line(pen);
}

static void draw_schedulers(text_pen *pen, const live_sample *sample) {
    static const char bar[] = "||||||||||||";
    const int length = sizeof bar - 1;
    size_t count = VECTOR_COUNT(&sample->schedulers, scheduler_load);
    size_t across = rk__max((size_t)COLS / BAR_WIDTH, 1);
    size_t room = across * rk__min(MAX_BAR_LINES, rk__max((size_t)LINES / 8, 2));
    for (size_t i = 0; i < rk__min(count, room); i++) {
        const scheduler_load *scheduler = &VECTOR_ITEMS(&sample->schedulers, scheduler_load)[i];
        if (i > 0 && i % across == 0)
            new_line(pen);
        pen->x = (int)(i % across) * BAR_WIDTH;
        if (i == room - 1 && count > room) {
            put(pen, A_NORMAL, "and %zu more schedulers", count - i);
            break;
        }
        if (reader_log_count(sample->reader) > 1)
            put(pen, ACCENT, "%2u.%-2u", pe_of_node(scheduler->node), scheduler->number);
        else
            put(pen, ACCENT, "%3u ", scheduler->number);
        put(pen, A_NORMAL, "[");
        put(pen, GOOD, "%-*.*s", length, (int)lround(scheduler->load * length), bar);
        put(pen, A_NORMAL, "%5s]", show_share(scheduler->load, 1).text);
    }
    new_line(pen);
}

/* Gives each column its width, or zero if it does not fit. The label takes what is left. */
static void lay_out(const screen_state *state, const table_column *sort, uint32_t kinds,
                    int widths[COLUMN_COUNT]) {
    int room = COLS + 1, *label = widths;
    memset(widths, 0, COLUMN_COUNT * sizeof *widths);
    for (int importance = COLUMN_COUNT; importance >= 0; importance--) {
        for (size_t i = 0; i < COLUMN_COUNT; i++) {
            const table_column *column = &table_columns[i];
            if ((column == sort ? COLUMN_COUNT : column->importance) != importance ||
                !column_applies(column, state->view == VIEW_LABELS, kinds))
                continue;
            if (column->form == FORM_LABEL)
                label = &widths[i];
            if (column->width < room || column->form == FORM_LABEL)
                room -= (widths[i] = column->width) + 1;
        }
    }
    if (room > 0)
        *label = (int)rk__min((size_t)*label + (size_t)room, MAX_LABEL_WIDTH);
}

static void put_cell(text_pen *pen, attr_t look, const table_column *column, int width,
                     const char *text) {
    int spare = width - (int)text_width(text);
    int lead = column->form >= FORM_SHARE && spare > 0 ? spare : 0;
    put_clipped(pen, look, "", lead);
    /* A number cut short would read as another. */
    put_clipped(pen, look, spare < 0 && column->form >= FORM_SHARE ? "##########" : text,
                width - lead);
    pen->x++;
}

static void draw_table(text_pen *pen, screen_state *state, live_sample *sample) {
    bool of_labels = state->view == VIEW_LABELS;
    rk__vector *lines = of_labels ? &sample->labels : &sample->processes;
    const table_column *sort = state->sort;
    uint32_t kinds = sources_of(sample->reader);
    if (!column_applies(sort, of_labels, kinds))
        sort = column_named("CPU");
    int widths[COLUMN_COUNT];
    lay_out(state, sort, kinds, widths);

    put_clipped(pen, A_REVERSE, "", COLS);
    pen->x = 0;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        const table_column *column = &table_columns[i];
        bool upwards = (column->form < FORM_SHARE) != state->reversed;
        char title[16];
        (void)snprintf(title, sizeof title, "%s%s", column->title,
                       column != sort ? ""
                       : upwards      ? "^"
                                      : "v");
        if (widths[i])
            put_cell(pen, A_REVERSE | (column == sort ? ACCENT : 0), column, widths[i], title);
    }
    new_line(pen);

    size_t count = VECTOR_COUNT(lines, sample_line);
    size_t height = pen->y < pen->bottom ? rk__min((size_t)(pen->bottom - pen->y), count) : 0;
    state->scroll = rk__min(state->scroll, count - height);
    sort_lines(lines, state->scroll + height, sort, state->reversed);
    for (size_t place = state->scroll; place < state->scroll + height; place++, new_line(pen)) {
        const sample_line *line = &VECTOR_ITEMS(lines, sample_line)[place];
        for (size_t i = 0; i < COLUMN_COUNT; i++) {
            const table_column *column = &table_columns[i];
            shown buffer;
            if (widths[i])
                put_cell(pen, column == sort ? A_BOLD : A_NORMAL, column, widths[i],
                         cell_text(column, line, &buffer));
        }
    }
}

static void draw_findings(text_pen *pen, const live_sample *sample) {
    const attr_t looks[] = {
        [SEVERITY_NOTE] = A_BOLD, [SEVERITY_WARNING] = WARNING | A_BOLD, [SEVERITY_SERIOUS] = BAD};
    if (sample->finding_count == 0)
        put_wrapped(pen, A_NORMAL, "Nothing stands out.");
    for (size_t i = 0; i < sample->finding_count; i++, new_line(pen)) {
        const finding *found = &sample->findings[i];
        put_wrapped(pen, looks[found->severity], found->title);
        pen->x = 2;
        put_wrapped(pen, A_NORMAL, found->detail);
        if (*found->advice) {
            put(pen, ACCENT, "  Try: ");
            put_wrapped(pen, A_NORMAL, found->advice);
        }
    }
}

static void draw_help(text_pen *pen) {
    static const char *const keys[][2] = {
        {"Tab", "processes, labels, findings"},
        {"1 to 8", "switch a kind of event on (+) or off (-) in the program. gc, schedule and "
                   "signal add columns, and slow a busy program"},
        {"Left Right", "sort by the next column; r reverses"},
        {"Up Down", "scroll; also PgUp, PgDn and Home"},
        {"Space", "freeze the figures, and let them go again"},
        {"q", "quit"}};
    for (size_t i = 0; i < RK_COUNT_OF(keys); i++) {
        put(pen, ACCENT, "%-12s", keys[i][0]);
        put_wrapped(pen, A_NORMAL, keys[i][1]);
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        put(pen, ACCENT, "%-2c%-10s", table_columns[i].key, table_columns[i].title);
        put_wrapped(pen, A_NORMAL, table_columns[i].meaning);
    }
}

static void draw_prose(text_pen *pen, screen_state *state, const live_sample *sample) {
    pen->top = pen->y;
    pen->y -= (int)state->scroll;
    if (state->view == VIEW_HELP)
        draw_help(pen);
    else
        draw_findings(pen, sample);
    if (pen->y < pen->bottom)
        state->scroll -= rk__min(state->scroll, (size_t)(pen->bottom - pen->y));
}

static void draw_foot(const screen_state *state, const live_sample *sample) {
    text_pen pen = {.y = LINES - 1, .bottom = LINES};
    put(&pen, state->view == VIEW_PROCESSES ? A_REVERSE : A_NORMAL, " Processes ");
    put(&pen, state->view == VIEW_LABELS ? A_REVERSE : A_NORMAL, " Labels ");
    bool is_serious = sample->finding_count > 0 && sample->findings[0].severity == SEVERITY_SERIOUS;
    put(&pen, (state->view == VIEW_FINDINGS ? A_REVERSE : A_NORMAL) | (is_serious ? BAD : 0),
        " Findings (%zu) ", sample->finding_count);
    put(&pen, A_DIM, "  Tab view  1-8 kinds  ? help  q quit");
}

void screen_draw(screen_state *state, live_sample *sample) {
    text_pen pen = {.bottom = LINES - 1};
    attrset(A_NORMAL);
    erase();
    draw_title(&pen, state, sample);
    draw_kinds(&pen, kinds_on(sample->reader));
    if (sources_of(sample->reader) & (RK_KIND_schedule | BY_SNAPSHOTS))
        draw_schedulers(&pen, sample);
    if (state->view == VIEW_PROCESSES || state->view == VIEW_LABELS)
        draw_table(&pen, state, sample);
    else
        draw_prose(&pen, state, sample);
    draw_foot(state, sample);
    refresh();
}

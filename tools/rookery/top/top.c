/* top.c: the verb that shows a running program live. It reads the tether all the time, so that the
 * program need drop nothing, and looks at the totals once in each interval. */
#include "command.h"
#include "support.h"

#include <stdlib.h>

#ifdef RK_HAVE_NCURSES

#include "log/tether.h"
#include "platform/os.h"
#include "top/screen.h"

#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    EVENTS_BETWEEN_KEYS = 50000,
    MILLISECOND = 1000 * 1000,
    FIRST_LOOK = 300 * MILLISECOND,
    LEAST_INTERVAL = 100 * MILLISECOND,
    DEFAULT_INTERVAL = 1000 * MILLISECOND,
    LONGEST_WAIT_MS = 200,
    REST_FACTOR = 4 /* so that a look at a million processes leaves the machine to the program */
};

static volatile sig_atomic_t stopped;

static void note_stop(int number) {
    (void)number;
    stopped = 1;
}

/* A terminal that has gone sends no SIGHUP if we are not in its session. */
static bool terminal_is_gone(void) {
    struct pollfd input = {.fd = STDIN_FILENO};
    return poll(&input, 1, 0) > 0;
}

/* True if there may be more at once. */
static bool read_events(live_sample *sample) {
    for (size_t i = 0; i < EVENTS_BETWEEN_KEYS; i++) {
        const log_event *event = reader_next(sample->reader);
        if (!event)
            return false;
        sample_add(sample, event);
    }
    return true;
}

static void watch(screen_state *state, live_sample *sample) {
    log_reader *reader = sample->reader;
    int64_t next_look = rk__os_now() + FIRST_LOOK;
    bool shows_end = false;
    sample_update(sample, true);
    for (bool stale = true; !state->quit && !stopped && !terminal_is_gone();) {
        if (stale)
            screen_draw(state, sample);
        uint32_t kinds = kinds_on(reader);
        bool lacks_snapshots = sample->snapshots < reader_log_count(reader);
        if (!read_events(sample))
            reader_wait(reader, STDIN_FILENO, LONGEST_WAIT_MS);
        if (lacks_snapshots && sample->snapshots >= reader_log_count(reader))
            next_look = 0;
        stale = screen_read_keys(state, reader) || kinds != kinds_on(reader);
        if (reader_ended(reader)) {
            /* The last figures stay, since by now no process is left to show. */
            if (!shows_end && !state->frozen)
                sample_update(sample, sample->processes.used == 0);
            stale |= !shows_end;
            shows_end = true;
        } else if (rk__os_now() >= next_look && !state->frozen) {
            int64_t began = rk__os_now();
            sample_update(sample, true);
            int64_t rest = (rk__os_now() - began) * REST_FACTOR;
            next_look = rk__os_now() + (rest > state->interval ? rest : state->interval);
            stale = true;
        }
    }
}

static int run(const command_line *command) {
    const char *sort = command_option(command, "sort");
    const table_column *column = column_named(sort ? sort : "cpu");
    if (!column)
        usage_error(command, "--sort: there is no column \"%s\"", sort);
    int64_t interval = command_duration(command, "interval", DEFAULT_INTERVAL);
    if (interval < LEAST_INTERVAL)
        usage_error(command, "--interval must be at least 100ms");
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        fatal("top needs a terminal; `rookery stats` and `rookery dump` read a tether without one");

    struct stat file;
    for (char **operand = command->operands; *operand; operand++)
        if (stat(*operand, &file) == 0 && S_ISREG(file.st_mode))
            fatal("%s is a file, and top watches a running program; try `rookery stats`", *operand);

    log_filter filter = command->filter;
    filter.only_watches = true;
    rk__vector found = command->operand_count == 0 ? tether_find_only_program() : (rk__vector){0};
    log_reader *reader = found.used > 0
                             ? reader_open(found.items, VECTOR_COUNT(&found, char *), &filter)
                             : reader_open(command->operands, command->operand_count, &filter);
    for (char **name; (name = rk__vector_pop(&found, sizeof *name));)
        free(*name);
    rk__vector_free(&found);
    reader_never_block(reader);
    reader_watch(reader, interval, true);
    screen_state state = {.interval = interval, .asked = reader_requested(reader), .asking = true};
    screen_sort(&state, reader, column);
    live_sample sample;
    sample_init(&sample, reader);

    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < RK_COUNT_OF(endings); i++)
        sigaction(endings[i], &(struct sigaction){.sa_handler = note_stop}, NULL);
    screen_open();
    watch(&state, &sample);
    screen_close();

    sample_free(&sample);
    reader_close(reader);
    return EXIT_SUCCESS;
}

#else

static int run(const command_line *command) {
    (void)command;
    fatal("this build has no `top`; install ncurses (libncurses-dev) and build again");
}

#endif

const command_verb top_verb = {
    .name = "top",
    .operands = "[PID|SOCKET]...",
    .summary = "Shows the processes of a running program, live",
    .details = "Name any program by its process id; with none, it finds your only tethered one.\n"
               "It shows snapshots and samples, which cost the program little. The keys 1 to 8\n"
               "switch kinds of event on, for the columns wait, gc, runs, in and out; ? lists\n"
               "the other keys. The other columns: pid, label, alive, state, cpu, reds,\n"
               "mailbox, heap.\n",
    .example = "  ./program &\n  rookery top --sort mailbox $!\n",
    .options = {{"sort", "COLUMN", "the column to sort by at first; default cpu"},
                {"interval", "TIME", "how often the figures change; default 1s"}},
    .run = run,
};

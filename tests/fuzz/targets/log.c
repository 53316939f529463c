/* log.c: the input is a word of choices, and then the draft of a log; or of two to merge, with a
 * signature between them. The first choice is what reads them. */
#include "fuzz/targets/drafts.h"
#include "log/chunks.h"
#include "log/reader.h"
#include "log/tether.h"
#include "tools/forge.h"
#include "util/hash.h"

#include <math.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#ifdef RK_HAVE_SQLITE
#include <sqlite3.h>
#endif
#ifdef RK_HAVE_NCURSES
#include "top/screen.h"
#endif

extern const command_verb dump_verb, replay_verb, report_verb, sql_verb, stats_verb, trace_verb;

static const rk__signature signature = RK_LOG_SIGNATURE;
static const log_filter everything = {.to = INT64_MAX};

typedef struct {
    uint8_t use, filter;
    uint8_t piece; /* what is added to each piece of a tether; or the events between top's looks */
    uint8_t keys[5]; /* that top is given, one at each look */
} choices;

typedef struct {
    choices chosen;
    fuzz_file logs[2];
    char *paths[2]; /* the second may be null */
} subject;

static log_reader *open_logs(const subject *given) {
    return reader_open(given->paths, given->paths[1] ? 2 : 1, &everything);
}

/* The reader alone */

/* Returns whether there are events, and no damage. */
static bool read_twice(rk_proc *self, const subject *given) {
    (void)self;
    log_reader *reader = open_logs(given);
    uint64_t events[2] = {0};
    for (size_t pass = 0; pass < 2; pass++) {
        RK_REQUIRE(pass == 0 || reader_rewind(reader));
        int64_t time = 0;
        for (const log_event *event; (event = reader_next(reader)); events[pass]++) {
            RK_REQUIRE(event->time >= time && event->time <= reader_log(reader, event->log)->end);
            time = event->time;
        }
    }
    RK_REQUIRE(events[0] == events[1]);
    bool sound = events[0] > 0 && reader_log(reader, 0)->damaged == 0;
    reader_close(reader);
    return sound;
}

/* A tether gets its next piece only when the reader would wait. */
static struct {
    int near_end, far_end;
    rk__bytes unsent;
    size_t piece;
} tether = {.far_end = -1};

static void send_bytes(size_t most) {
    size_t size = rk__min(most, tether.unsent.size);
    RK_REQUIRE(write(tether.far_end, tether.unsent.bytes, size) == (ssize_t)size);
    tether.unsent = (rk__bytes){tether.unsent.bytes + size, tether.unsent.size - size};
    if (size == 0)
        shutdown(tether.far_end, SHUT_WR);
}

static void send_piece(void *unused) {
    (void)unused;
    send_bytes(tether.piece);
}

FUZZ_STAND_IN(tether_of_process);
FUZZ_STAND_IN(chunks_wait);

int tether_of_process_stand_in(const char *os_pid) {
    (void)os_pid;
    return tether.near_end;
}

void chunks_wait_stand_in(chunk_input *in) {
    (void)in;
    send_piece(NULL);
}

/* Returns a hash of the events. */
static uint64_t read_tether(rk__bytes log, size_t piece) {
    int ends[2];
    RK_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    tether = (__typeof__(tether)){ends[0], ends[1], log, piece};
    send_bytes(sizeof signature);
    char own_id[16];
    (void)snprintf(own_id, sizeof own_id, "%d", getpid());
    log_reader *reader = reader_open((char *[]){own_id}, 1, &everything);
    reader_on_idle(reader, send_piece, NULL);
    uint64_t hash = 0;
    for (const log_event *event; (event = reader_next(reader));)
        hash = rk__hash_bytes(rk__hash_word(hash + event->type->index, (uint64_t)event->time),
                              event->field, event->type->field_count * sizeof *event->field);
    reader_close(reader);
    close(ends[1]);
    return hash;
}

static bool read_live(rk_proc *self, const subject *given) {
    RK_REQUIRE(lseek(given->logs[0].fd, 0, SEEK_SET) == 0);
    rk_term log = fuzz_read(self, given->logs[0].fd);
    rk__bytes bytes = {rk_binary_bytes(log), rk__min(rk_binary_size(log), 1 << 16)};
    uint64_t hash = read_tether(bytes, bytes.size);
    RK_REQUIRE(read_tether(bytes, bytes.size / 16 + given->chosen.piece) == hash);
    RK_KEEP_ALIVE(log);
    return hash != 0;
}

/* Verbs that print */

static const char *const filters[] = {NULL, "--pid=0.1.1", "--pid=worker", "--from=10ms",
                                      "--to=20ms"};

static const char *output_of(rk_proc *self, const subject *given, const command_verb *verb,
                             const char *option) {
    const char *words[] = {option, filters[given->chosen.filter % RK_COUNT_OF(filters)],
                           given->paths[0], given->paths[1], verb->writes_output ? "-" : NULL};
    const char *text;
    RK_REQUIRE(fuzz_run_verb(self, verb, words, RK_COUNT_OF(words), &text) == EXIT_SUCCESS);
    return text;
}

static bool print_text(rk_proc *self, const subject *given) {
    const command_verb *verb = given->chosen.piece % 2 ? &dump_verb : &stats_verb;
    fuzz_require_printable(output_of(self, given, verb, NULL));
    return true;
}

static bool print_json(rk_proc *self, const subject *given) {
    const char *text = given->chosen.piece % 2 ? output_of(self, given, &dump_verb, "--json")
                                               : output_of(self, given, &trace_verb, NULL);
    fuzz_require_printable(text);
    while (*text)
        text = fuzz_past_json(text);
    return true;
}

static bool print_page(rk_proc *self, const subject *given) {
    static const char mark[] = "application/json\">";
    const char *option = given->chosen.piece % 2 ? "--processes=2" : "--detail=1K";
    const char *text = strstr(output_of(self, given, &report_verb, option), mark);
    RK_REQUIRE(text && *fuzz_past_json(text + strlen(mark)) == '<');
    return true;
}

/* replay */

/* There is one runtime at a time, so a replay's processes run in this one. They log nothing. */
static rk_proc *replayer;

FUZZ_STAND_IN(rk_main_with);

int rk_main_with_stand_in(int argc, char **argv, rk_proc_fn *app, const rk_options *options) {
    if (!replayer)
        return real_rk_main_with(argc, argv, app, options);
    rk_term monitor;
    rk_spawn_monitor(replayer, app, RK_NIL, &monitor);
    RK_REQUIRE(
        rk_match(replayer, rk_receive(replayer, RK_FOREVER), "{'DOWN', %, _, _, normal}", monitor));
    forge_close(forge_open(options->telemetry.file, ""));
    return 0;
}

/* It fails if there is no collection to replay. */
static bool replay(rk_proc *self, const subject *given) {
    const char *words[] = {"--limit=256K", "--min-size=0", given->paths[0], given->paths[1]}, *text;
    replayer = self;
    int status = fuzz_run_verb(self, &replay_verb, words, RK_COUNT_OF(words), &text);
    replayer = NULL;
    fuzz_require_printable(text);
    RK_REQUIRE((status == EXIT_SUCCESS) == (strstr(text, "(recorded)") != NULL));
    return true;
}

/* sql */

#ifdef RK_HAVE_SQLITE

static int add_count(void *total, int columns, char **values, char **names) {
    (void)columns, (void)names;
    *(uint64_t *)total += strtoull(*values, NULL, 10);
    return SQLITE_OK;
}

static uint64_t rows_of_events(const char *path) {
    sqlite3 *db;
    sqlite3_stmt *tables;
    uint64_t rows = 0;
    RK_REQUIRE(sqlite3_open_v2(path, &db, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK);
    RK_REQUIRE(sqlite3_prepare_v2(db,
                                  "SELECT printf('SELECT count(*) FROM \"%w\"', name) "
                                  "FROM sqlite_master WHERE name != 'logs'",
                                  -1, &tables, NULL) == SQLITE_OK);
    while (sqlite3_step(tables) == SQLITE_ROW)
        RK_REQUIRE(sqlite3_exec(db, (const char *)sqlite3_column_text(tables, 0), add_count, &rows,
                                NULL) == SQLITE_OK);
    RK_REQUIRE(sqlite3_finalize(tables) == SQLITE_OK && sqlite3_close(db) == SQLITE_OK);
    return rows;
}

static bool load_database(rk_proc *self, const subject *given) {
    char path[] = P_tmpdir "/rookery-fuzz-XXXXXX";
    RK_REQUIRE(close(mkstemp(path)) == 0);
    const char *words[] = {given->paths[0], given->paths[1], path}, *text;
    RK_REQUIRE(fuzz_run_verb(self, &sql_verb, words, RK_COUNT_OF(words), &text) == EXIT_SUCCESS);
    log_reader *reader = open_logs(given);
    uint64_t events = 0;
    while (reader_next(reader))
        events++;
    reader_close(reader);
    RK_REQUIRE(rows_of_events(path) == events && unlink(path) == 0);
    return true;
}

#endif

/* top */

#ifdef RK_HAVE_NCURSES

static void require_sound_lines(const rk__vector *lines) {
    const sample_line *line = lines->items;
    for (size_t left = lines->used / sizeof *line; left > 0; left--, line++) {
        fuzz_require_printable(line->label);
        fuzz_require_printable(line->state);
        for (size_t i = 0; i < MEASURE_COUNT; i++)
            RK_REQUIRE(isfinite(line->value[i]));
    }
}

/* The verb itself wants a terminal, and looks by the clock. This is its loop, with files. */
static bool show_live(rk_proc *self, const subject *given) {
    (void)self;
    const size_t looks = RK_COUNT_OF(given->chosen.keys);
    fuzz_file keys = fuzz_new_file(), screen = fuzz_new_file();
    int saved[] = {fuzz_redirect(STDIN_FILENO, keys), fuzz_redirect(STDOUT_FILENO, screen)};
    log_reader *reader = open_logs(given);
    reader_never_block(reader);
    screen_state state = {.sort = &table_columns[given->chosen.filter % COLUMN_COUNT]};
    live_sample sample;
    sample_init(&sample, reader);
    screen_open();
    for (size_t look = 0; look < looks; look++) {
        const log_event *event;
        for (size_t left = look + 1 < looks ? given->chosen.piece : SIZE_MAX;
             left > 0 && (event = reader_next(reader)); left--)
            sample_add(&sample, event);
        sample_update(&sample, true);
        require_sound_lines(&sample.processes);
        require_sound_lines(&sample.labels);
        RK_REQUIRE(pwrite(keys.fd, &given->chosen.keys[look], 1, (off_t)look) == 1);
        screen_read_keys(&state, reader);
        screen_draw(&state, &sample);
    }
    screen_close();
    sample_free(&sample);
    reader_close(reader);
    RK_REQUIRE(fflush(stdout) == 0);
    fuzz_restore(STDIN_FILENO, saved[0]);
    fuzz_restore(STDOUT_FILENO, saved[1]);
    close(keys.fd);
    close(screen.fd);
    return true;
}

#endif

/* The whole */

/* Each returns whether the input is accepted. */
static bool (*const uses[])(rk_proc *self, const subject *given) = {
    read_twice,    read_live, print_text, print_json, print_page, replay,
#ifdef RK_HAVE_SQLITE
    load_database,
#endif
#ifdef RK_HAVE_NCURSES
    show_live,
#endif
};

static bool run(rk_proc *self, const uint8_t *bytes, size_t size) {
    subject given;
    if (size < sizeof given.chosen)
        return false;
    memcpy(&given.chosen, bytes, sizeof given.chosen);
    const uint8_t *first = bytes + sizeof given.chosen, *end = bytes + size;
    const uint8_t *cut = memmem(first, (size_t)(end - first), &signature, sizeof signature);
    const uint8_t *second = cut ? cut + sizeof signature : end;
    given.logs[0] = fuzz_fair_copy((rk__bytes){first, (size_t)((cut ? cut : end) - first)});
    given.logs[1] = fuzz_fair_copy((rk__bytes){second, (size_t)(end - second)});
    given.paths[0] = given.logs[0].path;
    given.paths[1] = cut ? given.logs[1].path : NULL;
    bool accepted = uses[given.chosen.use % RK_COUNT_OF(uses)](self, &given);
    close(given.logs[0].fd);
    close(given.logs[1].fd);
    return accepted;
}

static rk_term drafts_for_each_use(rk_proc *self) {
    rk_term seeds = RK_NIL;
    uint8_t piece = 0;
    for (rk_term drafts = fuzz_drafts(self), draft; rk_list_next(&drafts, &draft); piece++) {
        for (size_t use = 0; use < RK_COUNT_OF(uses); use++) {
            choices chosen = {(uint8_t)use, 0, piece, {'m', '\t', 'r', '\t', '\t'}};
            rk_term seed = rk_make(self, "[%, %]", RK_AS_BYTES(&chosen, sizeof chosen), draft);
            seeds = rk_cons(self, rk_iolist_flatten(self, seed), seeds);
        }
    }
    return seeds;
}

static void choose_terminal(rk_proc *self) {
    (void)self;
    RK_REQUIRE(setenv("TERM", "vt100", 1) == 0); /* NOLINT(concurrency-mt-unsafe): none reads now */
}

const fuzz_target fuzz_log = {choose_terminal, drafts_for_each_use, run, .in_words = true};

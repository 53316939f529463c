/* answer.c: the input is a word that picks a verb, and then all that inspectors say to it: that of
 * PE 0, that of PE 1, and that of PE 0 as a relay, with BETWEEN_SCRIPTS after each. The seeds are
 * mostly what this runtime's own inspector says. */
#include "fuzz/targets/inspector.h"
#include "fuzz/targets/verbs.h"
#include "inspect/metrics.h"
#include "inspect/profiler.h"
#include "metrics/scrape.h"
#include "pe/codec/frame.h"
#include "support.h"
#include "symbols.h"
#include "text.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define BETWEEN_SCRIPTS "--------"

extern const command_verb profile_verb, ps_verb;

enum {
    RELAY = 2,
    SCRIPTS,
    MOST_PES = 1024,
    NO_OS_PROCESS = INT_MAX /* the id of PE 1 */
};

static struct {
    rk__bytes whole, scripts[SCRIPTS];
    bool has_relay;
    size_t connections; /* to PE 0 */
    rk__vector far_ends, names;
} scene;

/* Connections */

static void find_pes(rk__vector *sockets) {
    for (int32_t pe = 0; pe < 2 && scene.scripts[pe].size > 0; pe++)
        *VECTOR_PUSH(sockets, live_socket) = (live_socket){1, pe, pe ? NO_OS_PROCESS : getpid()};
}

static int open_scripted(const live_socket *to) {
    bool is_relay = to->pe == 0 && scene.connections++ > 0 && scene.has_relay;
    rk__bytes script = scene.scripts[is_relay ? RELAY : to->pe];
    int ends[2];
    RK_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    RK_REQUIRE(write(ends[1], script.bytes, script.size) >= 0 && shutdown(ends[1], SHUT_WR) == 0);
    *VECTOR_PUSH(&scene.far_ends, int) = ends[1];
    return ends[0];
}

/* Symbols. Reading them is libdw's work, so here an address is a place in the input, and its
 * function is the text there. Its upper bits say what else is known. */

symbols *symbols_of_process(pid_t pid) {
    (void)pid;
    return (symbols *)&scene;
}

symbols *symbols_of_module(const char *path) {
    (void)path;
    return (symbols *)&scene;
}

void symbols_free(symbols *table) {
    (void)table;
}

const symbol *symbols_find(symbols *table, uint64_t address) {
    (void)table;
    static const symbol caller = {"main", true, "/rookery/src/process/call.c", 1, "program"};
    size_t at = (uint16_t)address % scene.whole.size;
    const char *text = (const char *)scene.whole.bytes + at;
    symbol *found = *VECTOR_PUSH(&scene.names, symbol *) = allocate(sizeof *found);
    *found = (symbol){text_clean(text, strnlen(text, rk__min(scene.whole.size - at, 60)), true),
                      !(address >> 16 & 1),
                      address >> 17 & 1 ? caller.file : NULL,
                      1,
                      "program",
                      address,
                      address >> 18 & 1 ? &caller : NULL};
    return found;
}

/* Verbs */

typedef enum {
    TEXT,
    JSON,
    SVG
} output_form;

static const struct {
    const command_verb *verb; /* null for a scrape of metrics */
    output_form form;
    const char *words[2];
} uses[] = {{&ps_verb, TEXT, {"--limit=2"}},
            {&ps_verb, TEXT, {"--tree", "--all"}},
            {&ps_verb, JSON, {"--json", "--tree"}},
            {&ps_verb, TEXT, {"left"}},
            {&ps_verb, JSON, {"--json", "2.1.1"}},
            {&profile_verb, TEXT},
            {&profile_verb, TEXT, {"--folded=-", "--by-pe"}},
            {&profile_verb, SVG, {"--svg=-"}},
            {NULL, TEXT}};

/* Names stay text: every tag is closed, and every ampersand starts a character's number. */
static void require_drawing(const char *text) {
    const char *script = strstr(text, "<script>");
    size_t depth = 0;
    RK_REQUIRE(script);
    for (const char *at = strchr(text, '\n'); (at = strpbrk(at + 1, "<&")) < script;) {
        const char *end = strpbrk(at + 1, "<>");
        RK_REQUIRE(*at == '&' ? at[1] == '#' : *end == '>');
        if (*at == '<' && end[-1] != '/')
            depth = at[1] == '/' ? depth - 1 : depth + 1;
    }
    RK_REQUIRE(depth == 1);
}

static bool run_verb(rk_proc *self, size_t use) {
    char own_id[16];
    (void)snprintf(own_id, sizeof own_id, "%d", getpid());
    const char *words[] = {own_id, uses[use].words[0], uses[use].words[1]}, *text;
    if (fuzz_run_verb(self, uses[use].verb, words, RK_COUNT_OF(words), &text) != EXIT_SUCCESS)
        return false;
    fuzz_require_printable(text);
    if (uses[use].form == JSON)
        RK_REQUIRE(*fuzz_past_json(text) == '\0');
    else if (uses[use].form == SVG)
        require_drawing(text);
    return true;
}

/* Every line is whole, and is a comment or says which PE it is of. */
static bool scrape_once(void) {
    scrape_target target = {1, geteuid()};
    *VECTOR_PUSH(&target.pes, int32_t) = 0;
    char *text, error[400];
    size_t size;
    FILE *page = must(open_memstream(&text, &size));
    bool is_scraped = scrape(&target, page, error, sizeof error);
    RK_REQUIRE(fclose(page) == 0 && is_scraped == (size > 0) && strlen(text) == size);
    for (const char *line = text, *end; *line; line = end + 1) {
        RK_REQUIRE((end = strchr(line, '\n')));
        RK_REQUIRE(*line == '#' || memmem(line, (size_t)(end - line), "{pe=\"", 5) ||
                   strncmp(line, "rookery_workers ", 16) == 0);
    }
    free(text);
    rk__vector_free(&target.pes);
    return is_scraped;
}

/* Whether a PE greets, and has more to say. If none does, a verb ends the command. A program is
 * trusted with the number of its PEs, each of which takes memory. */
static bool has_answer(void) {
    live_program program;
    char error[400];
    if (!live_try_open(&program, getpid(), error, sizeof error))
        return false;
    bool has_more = program.first->hello.pe_count <= MOST_PES &&
                    live_next(&program.pes[program.first - program.pes], &(live_part){0});
    live_close(&program);
    scene.connections = 0;
    return has_more;
}

static bool run(rk_proc *self, const uint8_t *bytes, size_t size) {
    if (size < sizeof(uint64_t))
        return false;
    size_t use = bytes[0] % RK_COUNT_OF(uses);
    scene = (__typeof__(scene)){{bytes, size}, .has_relay = uses[use].verb == &ps_verb};
    const uint8_t *at = bytes + sizeof(uint64_t), *end = bytes + size;
    for (rk__bytes *script = scene.scripts; script < scene.scripts + SCRIPTS; script++) {
        const uint8_t *cut =
            memmem(at, (size_t)(end - at), BETWEEN_SCRIPTS, strlen(BETWEEN_SCRIPTS));
        *script = (rk__bytes){at, (size_t)((cut ? cut : end) - at)};
        at = cut ? cut + strlen(BETWEEN_SCRIPTS) : end;
    }
    bool accepted = has_answer() && (uses[use].verb ? run_verb(self, use) : scrape_once());
    for (int *fd; (fd = rk__vector_pop(&scene.far_ends, sizeof *fd));)
        close(*fd);
    for (symbol **name; (name = rk__vector_pop(&scene.names, sizeof(symbol *))); free(*name))
        free((void *)(*name)->function);
    rk__vector_free(&scene.far_ends);
    rk__vector_free(&scene.names);
    return accepted;
}

/* Seeds */

static rk_term greeting(rk_proc *self, int32_t pe) {
    rk__hello hello = {1, pe, 3, "std::map<int, T>::operator()(int) const"};
    return fuzz_part(self, RK_PART_HELLO, &hello, sizeof hello);
}

/* The parts of the answer to a request, each padded to whole words. Every wait has lasted. */
static rk_term answer_to(rk_proc *self, uint32_t type, const rk__snapshot_request *request) {
    rk_term said = fuzz_ask_inspector(self, fuzz_part(self, type, request, sizeof *request));
    rk_term parts = RK_NIL;
    rk__bytes rest = rk__bytes_of(said);
    for (live_part part; fuzz_next_part(&rest, &part);) {
        size_t size = rk__words_for(part.size) * sizeof(rk__word);
        void *copy = memcpy(allocate(size), part.bytes, part.size);
        if (part.type == RK_PART_ROW)
            ((rk__snapshot_row *)copy)->flags |= RK_ROW_LASTS;
        if (part.type != RK_PART_HELLO)
            parts = rk_cons(self, fuzz_part(self, part.type, copy, size), parts);
        free(copy);
    }
    RK_KEEP_ALIVE(said);
    return rk_reverse(self, parts);
}

static rk_term samples(rk_proc *self) {
    const uint64_t name = sizeof(uint64_t) + sizeof(rk__part_head) + offsetof(rk__hello, name);
    struct {
        rk__sample_head head;
        uint64_t frames[3];
    } sample = {{2, 3, true, true, .label = "<worker>;"}, {name, name | 6 << 16, 1 << 16}},
      other = sample;
    other.head = (rk__sample_head){1, 2, .function = name | 4 << 16};
    rk__profile_progress progress = {INT64_MAX, (uint64_t)1 << 62};
    return rk_make(self, "[%, %, %, %]", fuzz_part(self, RK_PART_SAMPLE, &sample, sizeof sample),
                   fuzz_part(self, RK_PART_SAMPLE, &other, sizeof other),
                   fuzz_part(self, RK_PART_PROFILE_PROGRESS, &progress, sizeof progress),
                   fuzz_part(self, RK_PART_END, NULL, 0));
}

/* One meter has no type, and the text stops in the middle of a line. */
static rk_term odd_metrics(rk_proc *self) {
    static const char text[] = "# HELP a b\na 1\n# HELP c d\n# TYPE c summary\nc_sum";
    uint64_t use = RK_COUNT_OF(uses) - 1;
    return rk_iolist_flatten(self, rk_make(self, "[%, %, %, %]", RK_AS_BYTES(&use, sizeof use),
                                           greeting(self, 0),
                                           fuzz_part(self, RK_PART_METERS, text, strlen(text)),
                                           fuzz_part(self, RK_PART_END, NULL, 0)));
}

static rk_term answers_for_each_use(rk_proc *self) {
    fuzz_start_inspected(self);
    rk__snapshot_request all = {RK_SNAPSHOT_USUAL | RK_SNAPSHOT_TREE};
    rk__snapshot_request one = {RK_SNAPSHOT_BACKTRACES, 3, .name = "left"};
    rk_term of_all = answer_to(self, RK_REQUEST_SNAPSHOT, &all), seeds = RK_NIL;
    rk_term of_one = answer_to(self, RK_REQUEST_SNAPSHOT, &one);
    rk_term relayed = rk_make(self, "[%, %, %, %]", greeting(self, 0),
                              fuzz_part(self, RK_PART_PE, &(int64_t){2}, 8),
                              fuzz_part(self, RK_PART_WORKER, &(int64_t){5}, 8), of_one);
    for (uint64_t use = 0; use < RK_COUNT_OF(uses); use++) {
        rk_term first = uses[use].verb == &ps_verb ? use < 3 ? of_all : of_one
                        : uses[use].verb           ? samples(self)
                                                   : answer_to(self, RK_REQUEST_METRICS, &all);
        rk_term seed = rk_make(
            self, "[%, %, %, %, %, %, %, %]", RK_AS_BYTES(&use, sizeof use), greeting(self, 0),
            first, RK_AS_TEXT(BETWEEN_SCRIPTS), greeting(self, 1), use < 3 ? of_one : first,
            RK_AS_TEXT(BETWEEN_SCRIPTS), uses[use].verb == &ps_verb ? relayed : RK_NIL);
        seeds = rk_cons(self, rk_iolist_flatten(self, seed), seeds);
    }
    return rk_cons(self, odd_metrics(self), seeds);
}

static void prepare(rk_proc *self) {
    (void)self;
    fuzz_on_find = find_pes;
    fuzz_on_live_connect = open_scripted;
}

const fuzz_target fuzz_answer = {prepare, answers_for_each_use, run, .in_words = true};

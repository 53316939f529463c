/* log.c: the input is a word of choices, and then the draft of a log, or of two to merge.
 *
 * A draft has no signature, and one within it starts the second log. A chunk whose checksum is zero
 * is given the right one, so that mutations reach what is behind it. If it is a head that names a
 * thread, it is also given this release's schema, which would otherwise be most of the input. */
#include "command.h"
#include "fuzz/targets/stage.h"
#include "log/reader.h"
#include "tools/forge.h"
#include "util/utf8.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

extern const command_verb dump_verb, report_verb, stats_verb, trace_verb;

static const rk__signature signature = RK_LOG_SIGNATURE;

typedef struct {
    int fd;
    char path[32];
} memory_file;

static memory_file new_file(void) {
    memory_file file = {memfd_create("fuzz", MFD_CLOEXEC)};
    RK_REQUIRE(file.fd >= 0);
    (void)snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

static rk_term close_file(rk_proc *self, memory_file file) {
    RK_REQUIRE(lseek(file.fd, 0, SEEK_SET) == 0);
    rk_term bytes = fuzz_read(self, file.fd);
    close(file.fd);
    return bytes;
}

/* Writes the chunk or the byte that `draft` starts with, and returns how much that was. */
static size_t write_piece(forge *log, rk__bytes draft) {
    rk__chunk chunk = {0};
    if (draft.size >= sizeof chunk)
        memcpy(&chunk, draft.bytes, sizeof chunk);
    if (chunk.magic != RK_CHUNK_MAGIC || chunk.checksum || chunk.size > draft.size - sizeof chunk) {
        RK_REQUIRE(fputc(draft.bytes[0], log->file) != EOF);
        return 1;
    }
    const char *payload = (const char *)draft.bytes + sizeof chunk;
    char *head = NULL;
    if (chunk.type == RK_CHUNK_HEAD && chunk.thread)
        RK_REQUIRE(asprintf(&head, "%.*s\n%s", (int)chunk.size, payload, rk__schema) > 0);
    forge_chunk(log, chunk.type, chunk.thread, head ? head : payload,
                head ? strlen(head) : chunk.size);
    free(head);
    return sizeof chunk + chunk.size;
}

static memory_file fair_copy(rk__bytes draft) {
    static forge log;
    memory_file file = new_file();
    RK_REQUIRE((log.file = fdopen(dup(file.fd), "wb")));
    RK_REQUIRE(fwrite(&signature, sizeof signature, 1, log.file) == 1);
    for (size_t at = 0; at < draft.size;)
        at += write_piece(&log, (rk__bytes){draft.bytes + at, draft.size - at});
    RK_REQUIRE(fclose(log.file) == 0);
    return file;
}

/* What is printed */

static void require_printable(const char *text, size_t size) {
    uint32_t character;
    for (size_t at = 0, length; at < size; at += length) {
        length = rk__utf8_decode((const uint8_t *)text + at, size - at, &character);
        RK_REQUIRE(length > 0 && (character >= ' ' || character == '\n'));
    }
}

static const char *past_string(const char *at) {
    RK_REQUIRE(*at == '"');
    for (at++; *at != '"'; at += 1 + (*at == '\\'))
        RK_REQUIRE(*at && *at != '\n' && (*at != '\\' || (at[1] && strchr("\"\\/bfnrtu", at[1]))));
    return at + 1;
}

static const char *past_word(const char *at) {
    static const char *const words[] = {"null", "true", "false"};
    if (isdigit((unsigned char)at[*at == '-'])) {
        while (isdigit((unsigned char)*at) || (*at && strchr("-+.e", *at)))
            at++;
        return at;
    }
    size_t i = 0;
    while (strncmp(at, words[i], strlen(words[i])) != 0)
        RK_REQUIRE(++i < RK_COUNT_OF(words));
    return at + strlen(words[i]);
}

static const char *past_space(const char *at) {
    while (*at == ' ' || *at == '\n')
        at++;
    return at;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the verbs nest their output */
static const char *past_json(const char *at) {
    at = past_space(at);
    if (*at != '[' && *at != '{')
        return past_space(*at == '"' ? past_string(at) : past_word(at));
    char close = *at == '[' ? ']' : '}';
    if (*past_space(at + 1) == close)
        return past_space(past_space(at + 1) + 1);
    do {
        if (close == '}')
            RK_REQUIRE(*(at = past_string(past_space(at + 1))) == ':');
        at = past_json(at + 1);
    } while (*at == ',');
    RK_REQUIRE(*at == close);
    return past_space(at + 1);
}

/* Verbs */

static const struct {
    const command_verb *verb;
    const char *option;
    const char *json_after; /* null if it prints none */
} uses[] = {{&dump_verb, NULL, NULL},
            {&dump_verb, "--json", ""},
            {&stats_verb, NULL, NULL},
            {&trace_verb, NULL, ""},
            {&report_verb, "--processes=2", "application/json\">"},
            {&report_verb, "--detail=1K", "application/json\">"}};

static const char *const filters[] = {NULL, "--pid=0.1.1", "--pid=worker", "--from=10ms",
                                      "--to=20ms"};

static rk_term output_of(rk_proc *self, const command_verb *verb, int count, char **arguments) {
    memory_file out = new_file();
    int saved = dup(STDOUT_FILENO);
    RK_REQUIRE(saved >= 0 && dup2(out.fd, STDOUT_FILENO) >= 0);
    command_line command;
    optind = 0;
    command_parse(&command, verb, count, arguments);
    RK_REQUIRE(verb->run(&command) == EXIT_SUCCESS);
    command_free(&command);
    RK_REQUIRE(dup2(saved, STDOUT_FILENO) >= 0 && close(saved) == 0);
    return close_file(self, out);
}

static void run_verb(rk_proc *self, size_t use, const char *filter, char *const paths[2]) {
    const command_verb *verb = uses[use].verb;
    const char *words[] = {verb->name, uses[use].option, filter,
                           paths[0],   paths[1],         verb->writes_output ? "-" : NULL};
    char *arguments[RK_COUNT_OF(words) + 1] = {0};
    int count = 0;
    for (size_t i = 0; i < RK_COUNT_OF(words); i++)
        if (words[i])
            arguments[count++] = (char *)words[i];
    rk_term output = output_of(self, verb, count, arguments);
    const char *text = rk_c_string(self, output), *mark = uses[use].json_after;
    RK_REQUIRE(text && rk_binary_size(output) < 16 << 20);
    if (mark && *mark) {
        RK_REQUIRE((text = strstr(text, mark)));
        RK_REQUIRE(*past_json(text + strlen(mark)) == '<');
        return;
    }
    require_printable(text, rk_binary_size(output));
    while (mark && *text)
        text = past_json(text);
}

/* Returns whether there are events, and no damage. */
static bool read_twice(char *const paths[2]) {
    log_filter everything = {.to = INT64_MAX};
    log_reader *reader = reader_open(paths, paths[1] ? 2 : 1, &everything);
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

static bool run(rk_proc *self, const uint8_t *bytes, size_t size) {
    const size_t choices = sizeof(uint64_t);
    if (size < choices)
        return false;
    const uint8_t *first = bytes + choices, *end = bytes + size;
    const uint8_t *cut = memmem(first, size - choices, &signature, sizeof signature);
    const uint8_t *second = cut ? cut + sizeof signature : end;
    memory_file logs[] = {fair_copy((rk__bytes){first, (size_t)((cut ? cut : end) - first)}),
                          fair_copy((rk__bytes){second, (size_t)(end - second)})};
    char *paths[] = {logs[0].path, cut ? logs[1].path : NULL};
    size_t use = bytes[0] % (RK_COUNT_OF(uses) + 1);
    bool accepted = use < RK_COUNT_OF(uses) || read_twice(paths);
    if (use < RK_COUNT_OF(uses))
        run_verb(self, use, filters[bytes[1] % RK_COUNT_OF(filters)], paths);
    close(logs[0].fd);
    close(logs[1].fd);
    return accepted;
}

/* Seeds */

static rk_term draft_of(rk_proc *self, rk_term log) {
    rk_builder draft = {0};
    rk__chunk chunk;
    for (size_t at = sizeof signature, size; at < rk_binary_size(log); at += sizeof chunk + size) {
        const uint8_t *payload = rk_binary_bytes(log) + at + sizeof chunk;
        memcpy(&chunk, payload - sizeof chunk, sizeof chunk);
        size = chunk.size;
        const uint8_t *schema = memmem(payload, size, rk__schema, strlen(rk__schema));
        if (schema) {
            chunk.size = (uint32_t)(schema - payload);
            chunk.thread = 1;
        }
        chunk.checksum = 0;
        rk_builder_append(self, &draft, &chunk, sizeof chunk);
        rk_builder_append(self, &draft, payload, chunk.size);
    }
    return rk_builder_finish(self, &draft);
}

#define LATER(log, ...) ((log)->time += 3000000, FORGE(log, __VA_ARGS__))

static void forge_collections(forge *log, uint64_t pid, uint64_t name) {
    LATER(log, object_alloc, pid, 4096);
    for (uint64_t major = 0; major < 2; major++) {
        LATER(log, gc_begin, pid, major);
        LATER(log, gc_end, pid, major, 1 << 20, 64, 1 << 21, 1 << 22, 1 << 23, 1 << 19);
    }
    LATER(log, process_label, pid, name);
    LATER(log, runtime_long_stretch, pid, 2000000000);
}

static void forge_signals(forge *log, uint64_t pid, uint64_t name) {
    uint64_t other = forge_pid(2);
    LATER(log, process_spawn, other, pid, name);
    LATER(log, process_link, pid, other);
    LATER(log, signal_send, pid, other, 4096, 32);
    LATER(log, schedule_ready, other);
    LATER(log, schedule_steal, 1, 0, 1);
    log->thread = 1;
    LATER(log, schedule_run, other, 1);
    LATER(log, signal_receive, other, 4096, 20000);
    LATER(log, signal_lanes, other, true);
    LATER(log, runtime_mailbox_growth, other, 1000000);
    LATER(log, schedule_block, other, RK_BLOCK_RECEIVE);
    LATER(log, process_unlink, pid, other);
    log->thread = 0;
}

static void forge_marks(forge *log, uint64_t pid, uint64_t name) {
    uint64_t one = forge_real(1);
    forge_chunk(log, RK_CHUNK_ADDRESSES, 0, &(rk__address_label){4096, name},
                sizeof(rk__address_label));
    LATER(log, user_begin, pid, name);
    LATER(log, user_instant, pid, name, 4096, 1);
    LATER(log, user_counter, pid, name, one);
    LATER(log, user_end, pid, name);
    LATER(log, meter_summary, name, 2, one, one, one, one, one, one, one, one, one);
}

static void forge_troubles(forge *log, uint64_t pid, uint64_t name) {
    LATER(log, signal_pe_send, pid, 1, name, 64);
    LATER(log, signal_pe_receive, 1, name, 64);
    LATER(log, runtime_pe_lost, 1);
    LATER(log, runtime_stack_stall, forge_pid(2), pid);
    LATER(log, schedule_hand_off, 0, pid);
    LATER(log, schedule_sleep, 1);
    log->mark.lost = 5;
    forge_round(log);
    LATER(log, schedule_wake, 1);
    LATER(log, runtime_mask, log->mark.mask = RK_KIND_schedule);
}

static rk_term forged(rk_proc *self, const char *head, __typeof__(forge_marks) *middle) {
    memory_file file = new_file();
    forge *log = forge_open(file.path, head);
    uint64_t pid = forge_pid(1), name = forge_string(log, "worker");
    FORGE(log, runtime_start, 2);
    LATER(log, process_spawn, pid, 0, name);
    LATER(log, schedule_run, pid, 0);
    middle(log, pid, name);
    LATER(log, schedule_block, pid, RK_BLOCK_EXIT);
    LATER(log, process_exit, pid, name);
    LATER(log, runtime_stop, 0);
    forge_close(log);
    return draft_of(self, close_file(self, file));
}

static rk_term of_another_release(rk_proc *self) {
    memory_file file = new_file();
    forge *log =
        forge_open(file.path, "enum cause io fog\n"
                              "event schedule_block 1 schedule cause:cause pid:pid x:real\n"
                              "event novel 2 weather pid:pid name:string at:word n:int\n");
    FORGE_CODE(log, 1, 1, forge_pid(1), forge_real(2));
    FORGE_CODE(log, 2, forge_pid(1), forge_string(log, "<\"\xc3\xa9\n"), 3, 4);
    forge_close(log);
    return draft_of(self, close_file(self, file));
}

/* The heads are whole words long, so that what follows them is aligned. */
static rk_term drafts_for_each_use(rk_proc *self) {
    const char *head = "program abcdefghij\nschedulers 2\n";
    const char *second = "pe 1\npe_count 2\nbegan 100\nschedulers 1\nwall_clock 12345\n";
    rk_term drafts =
        rk_make(self, "[%, %, %, %, [%, %, %], %]", forged(self, head, forge_collections),
                forged(self, head, forge_signals), forged(self, head, forge_marks),
                of_another_release(self), forged(self, head, forge_troubles),
                RK_AS_BYTES(&signature, sizeof signature), forged(self, second, forge_marks),
                draft_of(self, fuzz_read_file(self, "tools/version1.rklog")));
    rk_term seeds = RK_NIL;
    for (rk_term draft; rk_list_next(&drafts, &draft);) {
        for (uint64_t use = 0; use <= RK_COUNT_OF(uses); use++) {
            rk_term seed = rk_make(self, "[%, %]", RK_AS_BYTES(&use, sizeof use), draft);
            seeds = rk_cons(self, rk_iolist_flatten(self, seed), seeds);
        }
    }
    return seeds;
}

const fuzz_target fuzz_log = {.seeds = drafts_for_each_use, .run = run, .in_words = true};

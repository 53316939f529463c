/* reader.c: merges logs by time, keeps track of labels, and applies the filter. */
#include "log/reader.h"

#include "command.h"
#include "log/matcher.h"
#include "log/nodes.h"
#include "log/operands.h"
#include "log/seats.h"
#include "log/source.h"
#include "log/tether.h"
#include "text.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    EVENTS_PER_PROGRESS = 1 << 15,
    OPEN_FILES = 16,
    INTERRUPT_CHECK_MS = 200
};

struct log_reader {
    log_catalog catalog;
    const log_filter *filter;
    seat_map labels;         /* generation << 32 | label */
    rk__table wanted_labels; /* the filter's, as log_strings */
    rk__vector by_node;      /* of uint32_t: the index of its log, plus one */
    message_matcher matcher;
    char *operands;
    uint64_t events_read;
    uint32_t requested;
    bool live, numbers_messages, never_block, ended, picked_any, quiet;
    void (*idle)(void *context);
    void *idle_context;
    struct sigaction old_interrupt;

    /* A source that has not ended is in one of these two. */
    log_source **ready;   /* with an event: a heap, by its time */
    log_source **waiting; /* to be asked for one */
    size_t ready_count, waiting_count;

    size_t count;
    log_source *sources[];
};

static volatile sig_atomic_t interrupted;

static void note_interrupt(int number) {
    (void)number;
    interrupted = 1;
}

/* Gives each log its PE's number, or where that is taken a number that no PE has. */
static void number_nodes(log_reader *reader) {
    uint32_t spare = 0;
    for (size_t i = 0; i < reader->count; i++)
        spare = (uint32_t)rk__max(spare, reader->sources[i]->pe + 1);
    rk__table taken = {0};
    for (size_t i = 0; i < reader->count; i++) {
        log_source *source = reader->sources[i];
        source->info.pe = (*table_slot(&taken, source->pe + 1))++ ? spare++ : source->pe;
        source->event.node = source->info.node = node_of_pe(source->info.pe, true);
        *VECTOR_AT(&reader->by_node, uint32_t, source->info.node) = (uint32_t)i + 1;
        source->event.log = (uint32_t)i;
    }
    rk__table_clear(&taken);
}

static void choose_origin(log_reader *reader) {
    int64_t origin = INT64_MAX;
    for (size_t i = 0; i < reader->count; i++) {
        const log_source *source = reader->sources[i];
        if (source->began + source->offset < origin)
            origin = source->began + source->offset;
    }
    for (size_t i = 0; i < reader->count; i++)
        source_set_origin(reader->sources[i], origin);
}

/* Marks the types that --kind asks for, and returns their kinds. */
static uint32_t choose_types(log_reader *reader) {
    event_type **types = reader->catalog.types.items;
    size_t type_count = reader_type_count(reader);
    size_t word_count = VECTOR_COUNT(&reader->filter->kinds, const char *);
    uint32_t kinds = 0;
    for (size_t t = 0; t < type_count; t++)
        types[t]->wanted = word_count == 0;
    for (size_t w = 0; w < word_count; w++) {
        const char *word = VECTOR_ITEMS(&reader->filter->kinds, const char *)[w];
        uint32_t mask;
        bool is_mask = rk__parse_mask(word, &mask), known = is_mask;
        for (size_t t = 0; t < type_count; t++) {
            if (is_mask ? (types[t]->kind_mask & mask) || mask == UINT8_MAX
                        : !strcasecmp(types[t]->name, word) || !strcasecmp(types[t]->kind, word)) {
                types[t]->wanted = known = true;
                kinds |= types[t]->kind_mask;
            }
        }
        if (!known) {
            warning("--kind: \"%s\" is no event, and none of " RK_KIND_LIST "all", word);
            give_up(EXIT_USAGE);
        }
    }
    return kinds;
}

static void request(const log_source *source, uint32_t type, uint32_t value) {
    /* A failure means that the program has gone, which the next read shows. */
    if (source->info.live)
        (void)send(source->in.fd, &(rk__tether_request){type, value}, sizeof(rk__tether_request),
                   MSG_NOSIGNAL);
}

log_reader *reader_open(char *const *operands, size_t operand_count, const log_filter *filter) {
    rk__vector named = tether_expand(operands, operand_count);
    char **paths = named.items;
    size_t count = VECTOR_COUNT(&named, char *);
    log_reader *reader = allocate(sizeof *reader + count * sizeof(log_source *));
    reader->ready = allocate(count * sizeof(log_source *));
    reader->waiting = allocate(count * sizeof(log_source *));
    reader->operands = operands_as_words(operands, operand_count);
    reader->filter = filter;
    reader->count = count;
    catalog_init(&reader->catalog);
    for (size_t i = 0; i < count; i++) {
        reader->sources[i] = source_open(paths[i], &reader->catalog);
        reader->waiting[reader->waiting_count++] = reader->sources[i];
        if (i >= OPEN_FILES)
            chunks_spare_descriptor(&reader->sources[i]->in);
        free(paths[i]);
    }
    rk__vector_free(&named);
    number_nodes(reader);
    choose_origin(reader);
    for (size_t i = 0; i < VECTOR_COUNT(&filter->labels, const char *); i++) {
        const char *label = VECTOR_ITEMS(&filter->labels, const char *)[i];
        *table_slot(&reader->wanted_labels,
                    catalog_intern(&reader->catalog, label, strlen(label))) = 1;
    }
    uint32_t kinds = choose_types(reader);
    for (size_t i = 0; i < count; i++) {
        const log_source *source = reader->sources[i];
        reader->live |= source->info.live;
        bool is_sparing = filter->only_watches && source->info.has_snapshots;
        uint32_t otherwise = is_sparing ? RK_KIND_runtime : UINT8_MAX & ~RK_KIND_object;
        uint32_t wanted = kinds ? kinds : source->info.mask ? source->info.mask : otherwise;
        if (kinds || source->info.mask == 0)
            request(source, RK_REQUEST_MASK, wanted);
        reader->requested |= wanted;
    }
    for (size_t t = 0; t < reader_type_count(reader) && filter->only_watches; t++)
        VECTOR_ITEMS(&reader->catalog.types, event_type *)[t]->wanted = true;
    if (reader->live) {
        struct sigaction once = {.sa_handler = note_interrupt, .sa_flags = (int)SA_RESETHAND};
        sigaction(SIGINT, &once, &reader->old_interrupt);
    }
    return reader;
}

void reader_close(log_reader *reader) {
    progress_clear();
    if (reader->live)
        sigaction(SIGINT, &reader->old_interrupt, NULL);
    for (size_t i = 0; i < reader->count; i++)
        source_close(reader->sources[i]);
    catalog_free(&reader->catalog);
    seats_clear(&reader->labels);
    matcher_clear(&reader->matcher);
    nodes_forget();
    rk__table_clear(&reader->wanted_labels);
    rk__vector_free(&reader->by_node);
    free(reader->operands);
    free(reader->ready);
    free(reader->waiting);
    free(reader);
}

bool reader_rewind(log_reader *reader) {
    for (size_t i = 0; i < reader->count; i++)
        if (!reader->sources[i]->in.is_file)
            return false;
    for (size_t i = 0; i < reader->count; i++) {
        source_rewind(reader->sources[i]);
        reader->waiting[i] = reader->sources[i];
    }
    reader->waiting_count = reader->count;
    reader->ready_count = 0;
    seats_clear(&reader->labels);
    matcher_clear(&reader->matcher);
    reader->ended = false;
    reader->quiet = true;
    return true;
}

static bool is_before(const log_source *a, const log_source *b) {
    return a->event.time < b->event.time ||
           (a->event.time == b->event.time && a->event.log < b->event.log);
}

static void push_ready(log_reader *reader, log_source *source) {
    log_source **heap = reader->ready;
    size_t at = reader->ready_count++;
    for (; at > 0 && is_before(source, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = source;
}

static log_source *pop_ready(log_reader *reader) {
    log_source **heap = reader->ready, *first = heap[0], *moved = heap[--reader->ready_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < reader->ready_count; at = child) {
        child += child + 1 < reader->ready_count && is_before(heap[child + 1], heap[child]);
        if (!is_before(heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return first;
}

/* The source with the earliest event, unless one that is waiting may yet have an earlier. */
static log_source *take_earliest(log_reader *reader) {
    int64_t horizon = INT64_MAX;
    size_t asked = reader->waiting_count;
    reader->waiting_count = 0;
    for (size_t i = 0; i < asked; i++) {
        log_source *source = reader->waiting[i];
        source->in.at_end |= interrupted && source->info.live;
        step result = source_next(source);
        source->info.ended = result == STEP_END;
        if (result == STEP_READY) {
            push_ready(reader, source);
        } else if (result == STEP_WAIT) {
            reader->waiting[reader->waiting_count++] = source;
            horizon = source->info.end < horizon ? source->info.end : horizon;
        }
    }
    if (reader->ready_count > 0 && reader->ready[0]->event.time <= horizon)
        return reader->waiting[reader->waiting_count++] = pop_ready(reader);
    reader->ended = horizon == INT64_MAX || horizon > reader->filter->to;
    return NULL;
}

static void show_progress(const log_reader *reader) {
    uint64_t bytes = 0, total = 0;
    for (size_t i = 0; i < reader->count; i++) {
        bytes += reader->sources[i]->in.offset;
        total += reader->sources[i]->in.size;
    }
    progress_show(bytes, total >= bytes ? total : 0);
}

static void track_label(log_reader *reader, const log_event *event) {
    unsigned code = event->type->code;
    bool spawn = code == RK_EVENT_process_spawn;
    bool seen = code == RK_EVENT_snapshot_process && event->snapshot_process.label;
    if (!(spawn || seen || code == RK_EVENT_process_label) || !event->pid)
        return;
    /* A process_label may race with its process's end, and come after the slot's next spawn. */
    uint64_t *entry = seat_word(&reader->labels, event->pid);
    if (spawn || *entry == 0 || rk__is_later_generation(event->pid, *entry >> 32))
        *entry = event->pid % RK_LOG_GENERATIONS << 32 | event->field[spawn ? 2 : 1];
}

log_string reader_label(const log_reader *reader, log_pid pid) {
    const uint64_t *entry = seat_find(&reader->labels, pid);
    return entry && *entry >> 32 == pid % RK_LOG_GENERATIONS ? (log_string)*entry : 0;
}

void reader_number_messages(log_reader *reader) {
    reader->numbers_messages = true;
}

static bool is_picked(const log_reader *reader, log_pid pid) {
    for (size_t i = 0; i < VECTOR_COUNT(&reader->filter->pids, log_pid); i++)
        if (VECTOR_ITEMS(&reader->filter->pids, log_pid)[i] == pid)
            return true;
    return reader->wanted_labels.count > 0 &&
           table_get(&reader->wanted_labels, reader_label(reader, pid));
}

static bool passes(log_reader *reader, const log_event *event) {
    const event_type *type = event->type;
    if (event->time < reader->filter->from)
        return false;
    bool is_bound = type->code == RK_EVENT_snapshot_begin || type->code == RK_EVENT_snapshot_end;
    if (type->code == RK_EVENT_runtime_lost || (is_bound && reader->filter->only_watches))
        return true;
    if (!type->wanted || !filter_picks_processes(reader->filter))
        return type->wanted;
    for (unsigned i = 0; i < type->field_count; i++)
        if (type->fields[i].type == FIELD_PID && is_picked(reader, event->field[i]))
            return reader->picked_any = true;
    return false;
}

const log_event *reader_next(log_reader *reader) {
    while (!reader->ended) {
        log_source *source = take_earliest(reader);
        if (RK_LIKELY(source)) {
            log_event *event = &source->event;
            if ((reader->ended = event->time > reader->filter->to))
                break;
            if (++reader->events_read % EVENTS_PER_PROGRESS == 0)
                show_progress(reader);
            track_label(reader, event);
            match_transfer(&reader->matcher, event, source->pe);
            if (reader->numbers_messages)
                match_message(&reader->matcher, event);
            if (passes(reader, event))
                return event;
        } else if (reader->never_block) {
            return NULL;
        } else if (!reader->ended) {
            if (reader->idle)
                reader->idle(reader->idle_context);
            reader_wait(reader, -1, INTERRUPT_CHECK_MS);
        }
    }
    progress_clear();
    if (filter_picks_processes(reader->filter) && !reader->picked_any && !reader->quiet)
        warning("no event passes --pid; `rookery stats` lists pids and labels");
    int64_t end = 0;
    for (size_t i = 0; i < reader->count; i++)
        end = reader_log(reader, i)->end > end ? reader_log(reader, i)->end : end;
    if (reader->filter->from > end && !reader->quiet)
        warning("--from is past the end of the run, which is at %s",
                show_duration((double)end).text);
    reader->quiet = true;
    return NULL;
}

void reader_never_block(log_reader *reader) {
    reader->never_block = reader->quiet = true;
    progress_disable();
    for (size_t i = 0; i < reader->count; i++)
        reader->sources[i]->in.quiet = true;
}

bool reader_ended(const log_reader *reader) {
    return reader->ended;
}

void reader_wait(log_reader *reader, int other_fd, int milliseconds) {
    size_t count = reader->ended ? 0 : reader->waiting_count;
    struct pollfd *watched = allocate((count + 1) * sizeof *watched);
    for (size_t i = 0; i <= count; i++)
        watched[i] = (struct pollfd){.fd = i < count ? reader->waiting[i]->in.fd : other_fd,
                                     .events = POLLIN};
    (void)poll(watched, count + 1, milliseconds);
    free(watched);
}

void reader_on_idle(log_reader *reader, void (*idle)(void *context), void *context) {
    reader->idle = idle;
    reader->idle_context = context;
}

void reader_request(log_reader *reader, uint32_t mask) {
    for (size_t i = 0; i < reader->count; i++)
        request(reader->sources[i], RK_REQUEST_MASK, mask);
}

uint32_t reader_requested(const log_reader *reader) {
    return reader->requested;
}

void reader_watch(log_reader *reader, int64_t period, bool with_samples) {
    uint32_t milliseconds = (uint32_t)rk__min((uint64_t)period / 1000000, UINT32_MAX);
    for (size_t i = 0; i < reader->count; i++) {
        request(reader->sources[i], RK_REQUEST_SNAPSHOTS, milliseconds);
        request(reader->sources[i], RK_REQUEST_SAMPLES, with_samples);
    }
}

const char *reader_operands(const log_reader *reader) {
    return reader->operands;
}

size_t reader_log_of(const log_reader *reader, uint32_t node) {
    bool listed = node < VECTOR_COUNT(&reader->by_node, uint32_t);
    return listed ? (size_t)VECTOR_ITEMS(&reader->by_node, uint32_t)[node] - 1 : NO_LOG;
}

size_t reader_log_count(const log_reader *reader) {
    return reader->count;
}

const log_info *reader_log(const log_reader *reader, size_t index) {
    return &reader->sources[index]->info;
}

const log_filter *reader_filter(const log_reader *reader) {
    return reader->filter;
}

size_t reader_type_count(const log_reader *reader) {
    return VECTOR_COUNT(&reader->catalog.types, event_type *);
}

const event_type *reader_type(const log_reader *reader, size_t index) {
    return VECTOR_ITEMS(&reader->catalog.types, event_type *)[index];
}

const char *reader_string(const log_reader *reader, log_string string) {
    return VECTOR_ITEMS(&reader->catalog.strings, catalog_string)[string].text;
}

const char *reader_printable(const log_reader *reader, log_string string) {
    return VECTOR_ITEMS(&reader->catalog.strings, catalog_string)[string].printable;
}

log_string reader_address(const log_reader *reader, const log_event *event, uint64_t address) {
    return (log_string)table_get(&reader->sources[event->log]->addresses, address);
}

const char *reader_enum(const log_reader *reader, uint64_t value) {
    const log_catalog *catalog = &reader->catalog;
    if (value >= VECTOR_COUNT(&catalog->enum_names, log_string))
        value = catalog->unknown_value;
    return reader_string(reader, VECTOR_ITEMS(&catalog->enum_names, log_string)[value]);
}

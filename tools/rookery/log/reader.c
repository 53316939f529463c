/* reader.c: merges logs by time, keeps track of labels, and applies the filter. */
#include "log/reader.h"

#include "command.h"
#include "log/source.h"
#include "text.h"
#include "util/hash.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    EVENTS_PER_PROGRESS = 1 << 15,
    MAX_IN_FLIGHT = 1 << 22,
    INTERRUPT_CHECK_MS = 200
};

typedef struct {
    log_source *source;
    step state; /* STEP_WAIT also stands for "not asked yet" */
} source_feed;

struct log_reader {
    log_catalog catalog;
    const log_filter *filter;
    rk__table labels;        /* from a seat to generation << 32 | label */
    rk__table wanted_labels; /* the filter's, as log_strings */
    rk__table in_flight;     /* from a hash of receiver and id, to the number */
    uint64_t events_read, messages;
    bool live, numbers_messages, never_block, ended, picked_any, quiet;
    void (*idle)(void *context);
    void *idle_context;
    struct sigaction old_interrupt;
    size_t count;
    source_feed feeds[];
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
        spare = (uint32_t)rk__max(spare, reader->feeds[i].source->pe + 1);
    rk__table taken = {0};
    for (size_t i = 0; i < reader->count; i++) {
        log_source *source = reader->feeds[i].source;
        source->info.node = (*table_slot(&taken, source->pe + 1))++ ? spare++ : source->pe;
        source->event.node = source->info.node;
        source->event.log = (uint32_t)i;
    }
    rk__table_clear(&taken);
}

static void choose_origin(log_reader *reader) {
    int64_t origin = INT64_MAX;
    for (size_t i = 0; i < reader->count; i++) {
        const log_source *source = reader->feeds[i].source;
        if (source->began + source->offset < origin)
            origin = source->began + source->offset;
    }
    for (size_t i = 0; i < reader->count; i++)
        source_set_origin(reader->feeds[i].source, origin);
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

static void request(const log_source *source, uint32_t mask) {
    /* A failure means that the program has gone, which the next read shows. */
    if (source->info.live)
        (void)send(source->in.fd, &(rk__tether_request){RK_REQUEST_MASK, mask},
                   sizeof(rk__tether_request), MSG_NOSIGNAL);
}

log_reader *reader_open(char *const *paths, size_t count, const log_filter *filter) {
    if (count > MAX_LOGS)
        fatal("at most %d logs can be merged, not %zu", MAX_LOGS, count);
    log_reader *reader = allocate(sizeof *reader + count * sizeof(source_feed));
    reader->filter = filter;
    reader->count = count;
    catalog_init(&reader->catalog);
    for (size_t i = 0; i < count; i++)
        reader->feeds[i] = (source_feed){source_open(paths[i], &reader->catalog), STEP_WAIT};
    number_nodes(reader);
    choose_origin(reader);
    for (size_t i = 0; i < VECTOR_COUNT(&filter->labels, const char *); i++) {
        const char *label = VECTOR_ITEMS(&filter->labels, const char *)[i];
        *table_slot(&reader->wanted_labels,
                    catalog_intern(&reader->catalog, label, strlen(label))) = 1;
    }
    uint32_t kinds = choose_types(reader);
    for (size_t i = 0; i < count; i++) {
        const log_source *source = reader->feeds[i].source;
        reader->live |= source->info.live;
        if (kinds || source->info.mask == 0)
            request(source, kinds ? kinds : UINT8_MAX & ~RK_KIND_object);
    }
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
        source_close(reader->feeds[i].source);
    catalog_free(&reader->catalog);
    rk__table_clear(&reader->labels);
    rk__table_clear(&reader->in_flight);
    rk__table_clear(&reader->wanted_labels);
    free(reader);
}

bool reader_rewind(log_reader *reader) {
    for (size_t i = 0; i < reader->count; i++)
        if (!reader->feeds[i].source->in.is_file)
            return false;
    for (size_t i = 0; i < reader->count; i++) {
        source_rewind(reader->feeds[i].source);
        reader->feeds[i].state = STEP_WAIT;
    }
    rk__table_clear(&reader->labels);
    rk__table_clear(&reader->in_flight);
    reader->messages = 0;
    reader->ended = false;
    reader->quiet = true;
    return true;
}

/* The feed with the earliest event, unless one that is waiting may yet have an earlier. */
static source_feed *earliest_feed(log_reader *reader) {
    source_feed *earliest = NULL;
    int64_t horizon = INT64_MAX;
    for (source_feed *feed = reader->feeds; feed < reader->feeds + reader->count; feed++) {
        log_source *source = feed->source;
        if (feed->state == STEP_WAIT) {
            source->in.at_end |= interrupted && source->info.live;
            feed->state = source_next(source);
        }
        if (feed->state == STEP_WAIT && source->info.end < horizon)
            horizon = source->info.end;
        if (feed->state == STEP_READY &&
            (!earliest || source->event.time < earliest->source->event.time))
            earliest = feed;
    }
    if (earliest && earliest->source->event.time <= horizon)
        return earliest;
    reader->ended = horizon == INT64_MAX || horizon > reader->filter->to;
    return NULL;
}

static void show_progress(const log_reader *reader) {
    uint64_t bytes = 0, total = 0;
    for (size_t i = 0; i < reader->count; i++) {
        bytes += reader->feeds[i].source->in.offset;
        total += reader->feeds[i].source->in.size;
    }
    progress_show(bytes, total >= bytes ? total : 0);
}

static void track_label(log_reader *reader, const log_event *event) {
    unsigned code = event->type->code;
    bool spawn = code == RK_EVENT_process_spawn;
    if (!(spawn || code == RK_EVENT_process_label) || !event->pid)
        return;
    /* A process_label may race with its process's end, and come after the slot's next spawn. */
    uint64_t *entry = table_slot(&reader->labels, pid_seat(event->pid));
    if (spawn || *entry == 0 || rk__is_later_generation(event->pid, *entry >> 32))
        *entry = event->pid % RK_LOG_GENERATIONS << 32 | event->field[spawn ? 2 : 1];
}

log_string reader_label(const log_reader *reader, log_pid pid) {
    uint64_t entry = table_get(&reader->labels, pid_seat(pid));
    return entry >> 32 == pid % RK_LOG_GENERATIONS ? (log_string)entry : 0;
}

/* A message that goes straight to a heap has the pid for its id, and is the only such one. */
static uint64_t flight_key(log_pid receiver, uint64_t id) {
    return rk__hash_word(rk__hash_word(0, receiver), (id & 0xff) == RK_LOG_PID_TAG ? 0 : id) | 1;
}

static void number_message(log_reader *reader, log_event *event) {
    bool send = event->type->code == RK_EVENT_signal_send;
    if (!send && event->type->code != RK_EVENT_signal_receive)
        return;
    uint64_t receiver = event->field[send ? 1 : 0], *id = &event->field[send ? 2 : 1];
    if (*id == 0)
        return;
    uint64_t key = flight_key(receiver, *id);
    if (send) {
        if (reader->in_flight.count >= MAX_IN_FLIGHT)
            rk__table_clear(&reader->in_flight);
        *id = *table_slot(&reader->in_flight, key) = ++reader->messages;
        return;
    }
    rk__entry *entry = rk__table_find(&reader->in_flight, key);
    if (!entry) /* it went straight to the heap, and was then queued under another id */
        entry = rk__table_find(&reader->in_flight, flight_key(receiver, RK_LOG_PID_TAG));
    *id = entry ? entry->value : 0;
    if (entry)
        rk__table_remove(&reader->in_flight, entry);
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
    if (type->code == RK_EVENT_runtime_lost)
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
        source_feed *feed = earliest_feed(reader);
        if (RK_LIKELY(feed)) {
            log_event *event = &feed->source->event;
            if ((reader->ended = event->time > reader->filter->to))
                break;
            feed->state = STEP_WAIT;
            if (++reader->events_read % EVENTS_PER_PROGRESS == 0)
                show_progress(reader);
            track_label(reader, event);
            if (reader->numbers_messages)
                number_message(reader, event);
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
        reader->feeds[i].source->in.quiet = true;
}

bool reader_ended(const log_reader *reader) {
    return reader->ended;
}

void reader_wait(log_reader *reader, int other_fd, int milliseconds) {
    struct pollfd watched[MAX_LOGS + 1];
    nfds_t count = 0;
    watched[count++] = (struct pollfd){.fd = other_fd, .events = POLLIN};
    for (size_t i = 0; i < reader->count && !reader->ended; i++)
        if (reader->feeds[i].state == STEP_WAIT)
            watched[count++] =
                (struct pollfd){.fd = reader->feeds[i].source->in.fd, .events = POLLIN};
    (void)poll(watched, count, milliseconds);
}

void reader_on_idle(log_reader *reader, void (*idle)(void *context), void *context) {
    reader->idle = idle;
    reader->idle_context = context;
}

void reader_request(log_reader *reader, uint32_t mask) {
    for (size_t i = 0; i < reader->count; i++)
        request(reader->feeds[i].source, mask);
}

size_t reader_log_count(const log_reader *reader) {
    return reader->count;
}

const log_info *reader_log(const log_reader *reader, size_t index) {
    return &reader->feeds[index].source->info;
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
    return (log_string)table_get(&reader->feeds[event->log].source->addresses, address);
}

const char *reader_enum(const log_reader *reader, uint64_t value) {
    const log_catalog *catalog = &reader->catalog;
    if (value >= VECTOR_COUNT(&catalog->enum_names, log_string))
        value = catalog->unknown_value;
    return reader_string(reader, VECTOR_ITEMS(&catalog->enum_names, log_string)[value]);
}

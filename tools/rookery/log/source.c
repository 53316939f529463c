/* source.c: the events of one log, in order of time.
 *
 * Each thread's chunks are in order, and each clock mark says that all threads have written what
 * came before it. So a heap of chunks sorts the log while holding only a few rounds of it. An
 * event is held back for one more mark, since its thread may have been between reading the clock
 * and publishing it. One that comes later still is given the time of the event before it.
 */
#include "log/source.h"

#include "log/nodes.h"
#include "text.h"
#include "util/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_BUFFERED ((size_t)64 << 20) /* past this, stop waiting for a mark */
#define MAX_STRING_ID (1U << 20)
#define MAX_CLOCK 0x1p60 /* sums of a few clock readings must not overflow */

/* The events of one chunk that have not been delivered. */
typedef struct {
    int64_t ticks; /* of the event at `next` */
    uint64_t serial;
    const uint64_t *next, *end;
    uint64_t *words;
    uint64_t end_offset;
    uint32_t thread;
} batch;

static int64_t limit_clock(double ns) {
    return (int64_t)(ns > MAX_CLOCK ? MAX_CLOCK : ns > -MAX_CLOCK ? ns : -MAX_CLOCK);
}

static int64_t limit_reading(int64_t ns) {
    return fabs((double)ns) < MAX_CLOCK ? ns : limit_clock((double)ns);
}

/* The ticks nearest to `near` whose low 56 bits are those in `stamp`. */
static int64_t widen(uint64_t stamp, uint64_t near) {
    return (int64_t)(near + (uint64_t)((int64_t)((stamp & ~(uint64_t)0xff) - (near << 8)) >> 8));
}

static int64_t widen_newest(source_position *at, uint64_t stamp) {
    if (!at->has_ticks)
        at->newest_ticks = stamp >> 8;
    at->has_ticks = true;
    return widen(stamp, at->newest_ticks);
}

static bool is_before(const batch *a, const batch *b) {
    return a->ticks < b->ticks || (a->ticks == b->ticks && a->serial < b->serial);
}

static void sink_first(batch *heap, size_t count) {
    for (size_t at = 0, child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &heap[at]))
            return;
        batch moved = heap[at];
        heap[at] = heap[child];
        heap[child] = moved;
    }
}

static void take_events(log_source *source, const rk__chunk *chunk, const char *payload) {
    source_position *at = &source->at;
    uint64_t *words = memcpy(must(malloc(chunk->size)), payload, chunk->size);
    batch added = {
        widen_newest(at, words[0]), at->serial++, words, words + chunk->size / sizeof *words, words,
        source->in.offset,          chunk->thread};
    at->buffered += chunk->size + sizeof added;
    size_t place = VECTOR_COUNT(&at->batches, batch);
    (void)VECTOR_PUSH(&at->batches, batch);
    batch *heap = at->batches.items;
    for (; place > 0 && is_before(&added, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = added;
}

static void drop_first_batch(source_position *at) {
    batch *heap = at->batches.items;
    at->buffered -= (size_t)(heap->end - heap->words) * sizeof(uint64_t) + sizeof *heap;
    free(heap->words);
    at->batches.used -= sizeof *heap;
    heap[0] = heap[VECTOR_COUNT(&at->batches, batch)];
}

static bool take_strings(log_source *source, const char *payload, size_t size) {
    for (size_t at = 0; at < size;) {
        rk__string_head head;
        memcpy(&head, payload + at, sizeof head);
        at += sizeof head;
        if (head.length > size - at || head.id > MAX_STRING_ID)
            return false;
        *VECTOR_AT(&source->strings, log_string, head.id) =
            catalog_intern(source->catalog, payload + at, head.length);
        at += rk__round_up(head.length, sizeof(uint64_t));
    }
    return true;
}

static log_string string_of(const log_source *source, uint64_t id) {
    log_string string = id < VECTOR_COUNT(&source->strings, log_string)
                            ? VECTOR_ITEMS(&source->strings, log_string)[id]
                            : 0;
    return string || id == 0 ? string : source->catalog->unknown;
}

static void take_addresses(log_source *source, const char *payload, size_t size) {
    rk__address_label label;
    for (size_t at = 0; at + sizeof label <= size; at += sizeof label) {
        memcpy(&label, payload + at, sizeof label);
        if (label.address)
            *table_slot(&source->addresses, label.address) = string_of(source, label.string);
    }
}

static void take_mark(log_source *source, const char *payload) {
    source_position *at = &source->at;
    rk__clock_mark mark;
    memcpy(&mark, payload, sizeof mark);
    mark.ticks = at->newest_ticks = (uint64_t)widen_newest(at, rk__stamp(mark.ticks, 0));
    mark.ns = limit_reading(mark.ns);
    if (!(mark.ns_per_tick > 0 && mark.ns_per_tick < 1e9))
        mark.ns_per_tick = 1;
    if (!source->aligned && (mark.flags & RK_MARK_ALIGNED)) {
        source->offset = limit_reading(mark.offset);
        source->aligned = true;
    }
    if (!at->has_mark) {
        at->has_mark = true;
        at->from = at->to = mark;
        at->to.lost = 0;
        at->ns_per_tick = mark.ns_per_tick;
        source->info.partial = mark.flags & RK_MARK_PARTIAL;
    }
    *VECTOR_PUSH(&at->marks, rk__clock_mark) = mark;
    at->buffered += sizeof mark;
}

/* The rest of the line of `head` that starts with `key`; empty if there is none. */
static const char *fact(const char *head, const char *key) {
    for (const char *line = head; *line; line += strcspn(line, "\n"), line += *line == '\n')
        if (strncmp(line, key, strlen(key)) == 0 && line[strlen(key)] == ' ')
            return line + strlen(key) + 1;
    return "";
}

static void copy_fact(const char *head, const char *key, char *to, size_t size) {
    const char *value = fact(head, key);
    char *printable = text_clean(value, strcspn(value, "\n"), true);
    size_t length = rk__utf8_cut(printable, strnlen(printable, size - 1));
    *(char *)mempcpy(to, printable, length) = '\0';
    free(printable);
}

static int64_t number_fact(const char *head, const char *key) {
    return strtoll(fact(head, key), NULL, 10);
}

static bool take_head(log_source *source, const char *payload, size_t size) {
    char *head = must(strndup(payload, size));
    log_info *info = &source->info;
    copy_fact(head, "program", info->program, sizeof info->program);
    copy_fact(head, "release", info->release, sizeof info->release);
    copy_fact(head, "variety", info->variety, sizeof info->variety);
    source->pe = (uint32_t)number_fact(head, "pe") % INT32_MAX;
    info->pe_count = (uint32_t)number_fact(head, "pe_count");
    info->schedulers = (uint32_t)number_fact(head, "schedulers");
    info->os_pid = (uint32_t)number_fact(head, "os_pid");
    /* The wall clock counts from 1970, and so is already past MAX_CLOCK. */
    info->wall_clock = (int64_t)rk__min((uint64_t)number_fact(head, "wall_clock"), INT64_MAX / 2);
    source->began = limit_reading(number_fact(head, "began"));
    source->has_head = true;
    bool sound = catalog_read_schema(source->catalog, head, &source->schema);
    free(head);
    return sound;
}

static step read_chunk(log_source *source) {
    rk__chunk chunk;
    const char *payload;
    step result = chunks_next(&source->in, &chunk, &payload);
    source->at.drained = result == STEP_END;
    source->info.damaged = source->in.damaged;
    if (result != STEP_READY)
        return result;
    bool sound = true;
    if (chunk.type == RK_CHUNK_EVENTS && chunk.size > 0)
        take_events(source, &chunk, payload);
    else if (chunk.type == RK_CHUNK_CLOCK && (sound = chunk.size >= sizeof(rk__clock_mark)))
        take_mark(source, payload);
    else if (chunk.type == RK_CHUNK_STRINGS)
        sound = take_strings(source, payload, chunk.size);
    else if (chunk.type == RK_CHUNK_ADDRESSES)
        take_addresses(source, payload, chunk.size);
    else if (chunk.type == RK_CHUNK_HEAD && !source->has_head)
        sound = take_head(source, payload, chunk.size);
    if (!sound)
        chunks_report_damage(&source->in, source->in.offset - chunk.size, chunk.size);
    return result;
}

static void read_to_first_mark(log_source *source) {
    source_position *at = &source->at;
    while (!at->drained && at->buffered < MAX_BUFFERED &&
           !(at->has_mark && (source->aligned || source->in.is_tether)))
        if (read_chunk(source) == STEP_WAIT)
            chunks_wait(&source->in);
    if (!at->has_mark) {
        at->from = at->to = (rk__clock_mark){at->newest_ticks, source->began, .ns_per_tick = 1};
        at->ns_per_tick = 1;
        at->has_mark = true;
    }
    source->info.mask = source->info.kinds = at->to.mask;
    source->aligned = true;
}

log_source *source_open(const char *path, log_catalog *catalog) {
    log_source *source = allocate(sizeof *source);
    source->catalog = catalog;
    source->path = must(strdup(path));
    chunks_open(&source->in, source->path);
    char *printable = text_clean(source->in.path, strlen(source->in.path), true);
    source->info =
        (log_info){.path = printable, .size = source->in.size, .live = source->in.is_tether};
    read_to_first_mark(source);
    if (!source->has_head) {
        if (source->at.batches.used > 0)
            warning("%s: its schema is missing; using this release's", source->in.path);
        catalog_read_schema(catalog, rk__schema, &source->schema);
        source->began = source->at.from.ns;
        source->has_head = true;
    }
    for (size_t code = 0; code < RK_COUNT_OF(source->schema.plans); code++) {
        const event_type *type = source->schema.plans[code].type;
        source->info.has_snapshots |= type && type->code == RK_EVENT_snapshot_process;
    }
    return source;
}

static void forget_position(source_position *at) {
    while (at->batches.used > 0)
        drop_first_batch(at);
    rk__vector_free(&at->batches);
    rk__vector_free(&at->marks);
    rk__table_clear(&at->far_pes);
    *at = (source_position){0};
}

void source_close(log_source *source) {
    forget_position(&source->at);
    chunks_close(&source->in);
    rk__vector_free(&source->strings);
    rk__table_clear(&source->addresses);
    free((char *)source->info.path);
    free(source->path);
    free(source);
}

/* Moves info.end up to `ns`, which is by the log's own clock, and returns it. */
static int64_t reach(log_source *source, int64_t ns) {
    int64_t time = ns + source->offset - source->origin;
    if (time > source->info.end)
        source->info.end = time;
    return source->info.end;
}

void source_set_origin(log_source *source, int64_t origin) {
    source->origin = origin;
    source->info.start = reach(source, source->info.partial ? source->at.from.ns : source->began);
    source->info.wall_clock += source->info.start - (source->began + source->offset - origin);
}

void source_rewind(log_source *source) {
    forget_position(&source->at);
    chunks_rewind(&source->in);
    source->info.end = source->info.start;
    source->info.lost = 0;
    source->info.complete = false;
    read_to_first_mark(source);
}

static log_pid pid_of(const log_source *source, uint64_t bits, uint32_t far_pe) {
    const unsigned node_shift = SLOT_BITS + GENERATION_BITS;
    if (bits == 0)
        return 0;
    if ((bits & 0xff) != RK_LOG_PID_TAG) { /* origin:24 id:32 */
        uint64_t node = FOREIGN_NODE | (bits >> 40) % FOREIGN_NODE;
        return node << node_shift | (bits >> 8 & UINT32_MAX);
    }
    uint64_t pe = bits >> RK_LOG_PID_PE_SHIFT;
    if (far_pe && pe == far_pe % RK_LOG_NEAR_PES + 1)
        pe = (uint64_t)far_pe + 1;
    uint64_t node =
        pe == 0 || pe - 1 == source->pe ? source->info.node : node_of_pe((uint32_t)(pe - 1), false);
    return node << node_shift | (bits >> 8) % ((uint64_t)1 << node_shift);
}

static uint64_t enum_of(const log_source *source, unsigned enumeration, uint64_t value) {
    if (enumeration == 0 || value >= source->schema.enums[enumeration - 1].count)
        return source->catalog->unknown_value;
    return source->schema.enums[enumeration - 1].values[value];
}

static void decode(log_source *source, const event_plan *plan, const uint64_t *words) {
    log_event *event = &source->event;
    const event_type *type = event->type = plan->type;
    rk__table *far_pes = &source->at.far_pes;
    uint64_t thread = (uint64_t)event->thread + 1;
    uint32_t far_pe = far_pes->count > 0 ? (uint32_t)rk__table_pop(far_pes, thread) : 0;
    if (plan->count != type->field_count)
        memset(event->field, 0, sizeof event->field);
    for (unsigned i = 0; i < plan->count; i++) {
        field_type field = type->fields[plan->place[i]].type;
        uint64_t word = words[i];
        if (field == FIELD_PID)
            word = pid_of(source, word, far_pe);
        else if (field == FIELD_STRING)
            word = string_of(source, word);
        else if (field == FIELD_ENUM)
            word = enum_of(source, plan->enumeration[i], word);
        event->field[plan->place[i]] = word;
    }
    event->pid = type->fields[0].type == FIELD_PID ? event->field[0] : 0;
    if (type->code == RK_EVENT_runtime_far_pe)
        *table_slot(far_pes, thread) = event->field[0];
}

/* Delivers the earliest event. False if its chunk makes no sense from there on, or it is only
 * a part of the next. */
static bool deliver(log_source *source) {
    source_position *at = &source->at;
    batch *first = at->batches.items;
    const event_plan *plan = &source->schema.plans[*first->next & 0xff];
    size_t left = (size_t)(first->end - first->next);
    bool sound = plan->type && plan->count < left;
    if (RK_LIKELY(sound)) {
        double elapsed = (double)(int64_t)((uint64_t)first->ticks - at->from.ticks);
        source->event.time = reach(source, at->from.ns + limit_clock(elapsed * at->ns_per_tick));
        source->event.thread = first->thread;
        decode(source, plan, first->next + 1);
        first->next += 1 + plan->count;
    } else {
        size_t size = left * sizeof(uint64_t);
        chunks_report_damage(&source->in, first->end_offset - size, size);
        source->info.damaged = source->in.damaged;
    }
    if (RK_LIKELY(sound && first->next < first->end))
        first->ticks = widen(*first->next, (uint64_t)first->ticks);
    else
        drop_first_batch(at);
    sink_first(first, VECTOR_COUNT(&at->batches, batch));
    return sound && plan->type->code != RK_EVENT_runtime_far_pe;
}

/* Moves on to the events between the mark that was reached and the next. */
static void pass_mark(log_source *source) {
    source_position *at = &source->at;
    rk__clock_mark *marks = at->marks.items;
    at->from = at->to;
    at->to = marks[at->next_mark++];
    at->buffered -= sizeof *marks;
    size_t left = VECTOR_COUNT(&at->marks, rk__clock_mark) - at->next_mark;
    if (left <= at->next_mark) {
        memmove(marks, marks + at->next_mark, left * sizeof *marks);
        at->marks.used = left * sizeof *marks;
        at->next_mark = 0;
    }
    int64_t ticks = (int64_t)(at->to.ticks - at->from.ticks);
    at->ns_per_tick =
        ticks > 0 ? (double)(at->to.ns - at->from.ns) / (double)ticks : at->to.ns_per_tick;

    log_info *info = &source->info;
    info->mask = at->to.mask;
    info->kinds |= at->to.mask;
    info->complete = at->to.flags & RK_MARK_LAST;
    info->crashed = at->to.flags & RK_MARK_CRASH;
    if (at->to.lost > info->lost) {
        at->unreported_loss = at->to.lost - info->lost;
        info->lost = at->to.lost;
    }
}

static void report_loss(log_source *source) {
    source_position *at = &source->at;
    log_event *event = &source->event;
    memset(event->field, 0, sizeof event->field);
    event->type = catalog_known_type(source->catalog, RK_EVENT_runtime_lost);
    event->time = source->info.end;
    event->thread = 0;
    event->pid = 0;
    event->field[0] = at->unreported_loss;
    event->field[1] = at->to.ns > at->from.ns ? (uint64_t)(at->to.ns - at->from.ns) : 0;
    at->unreported_loss = 0;
}

static step finish(log_source *source) {
    const log_info *info = &source->info;
    if (!source->at.finished && !source->in.quiet) {
        if (info->lost > 0)
            warning("%s: the program could not deliver %s events", source->in.path,
                    show_count(info->lost).text);
        if (!info->complete && !info->live && !source->in.cut)
            warning("%s: ends early, at offset %" PRIu64
                    "; the program is running, was killed or could not write",
                    source->in.path, source->in.offset);
    }
    source->at.finished = true;
    return STEP_END;
}

step source_next(log_source *source) {
    source_position *at = &source->at;
    for (;;) {
        size_t marks = VECTOR_COUNT(&at->marks, rk__clock_mark) - at->next_mark;
        bool no_more = at->drained || at->buffered > MAX_BUFFERED;
        const batch *first = at->batches.used > 0 ? at->batches.items : NULL;
        if (first && (first->ticks <= (int64_t)at->to.ticks || (no_more && marks == 0))) {
            if (deliver(source))
                return STEP_READY;
            continue;
        }
        reach(source, at->to.ns);
        if (marks >= 2 || (no_more && marks == 1)) {
            pass_mark(source);
            if (at->unreported_loss > 0) {
                report_loss(source);
                return STEP_READY;
            }
        } else if (at->drained) {
            return finish(source);
        } else if (read_chunk(source) == STEP_WAIT) {
            return STEP_WAIT;
        }
    }
}

/* recorder.c: the flight recorder.
 *
 * Chunks lie whole in a ring, and the oldest make way for the newest. A process may well outlive
 * the event that named it, so names are noted as their events leave, and a saved log starts with
 * them. It also starts with a snapshot, which rewind.c works back to that time.
 */
#include "telemetry/recorder.h"

#include "platform/float_mode.h"
#include "platform/os.h"
#include "telemetry/batch.h"
#include "telemetry/file.h"
#include "telemetry/rewind.h"
#include "telemetry/writer.h"
#include "util/table.h"

#include <errno.h>
#include <string.h>

static struct {
    char *bytes;
    size_t size;
    /* The chunks are those from `oldest` to `newest_end`; or if `wrap` is not zero, those from
     * `oldest` to `wrap` and then from the start to `newest_end`. */
    size_t oldest, wrap, newest_end;
    rk__table names; /* from a pid's slot plus one, to generation << 32 | label; zero once ended */
    bool overwritten, must_not_allocate;
    rk__rewind snapshot; /* for the next save */
} ring;

static const rk__chunk *chunk_at(size_t offset) {
    return (const rk__chunk *)(void *)(ring.bytes + offset);
}

/* Different threads' chunks leave in no particular order, so an event may be out of date. */
static void note_name(uint64_t pid, uint64_t label) {
    uint64_t generation = (pid >> 8) % RK_LOG_GENERATIONS;
    uint64_t key = (pid >> 8) / RK_LOG_GENERATIONS + 1;
    rk__entry *entry = rk__table_find(&ring.names, key);
    if (entry && (entry->value >> 32 == generation
                      ? (uint32_t)entry->value == 0
                      : !rk__is_later_generation(generation, entry->value >> 32)))
        return;
    if (entry || (entry = rk__table_insert(&ring.names, key)))
        entry->value = generation << 32 | (uint32_t)label;
}

static void note_names(const rk__chunk *chunk) {
    const uint64_t *event = (const uint64_t *)(chunk + 1),
                   *end = event + chunk->size / sizeof *event;
    for (; event < end; event += 1 + rk__field_counts[*event & 0xff]) {
        unsigned code = *event & 0xff;
        if (code == RK_EVENT_process_spawn && event[3])
            note_name(event[1], event[3]);
        else if ((code == RK_EVENT_process_label || code == RK_EVENT_snapshot_process) && event[2])
            note_name(event[1], event[2]);
        else if (code == RK_EVENT_process_exit)
            note_name(event[1], 0);
    }
}

static void drop_oldest(void) {
    const rk__chunk *chunk = chunk_at(ring.oldest);
    if (chunk->type == RK_CHUNK_EVENTS && !ring.must_not_allocate)
        note_names(chunk);
    ring.overwritten = true;
    ring.oldest += sizeof *chunk + chunk->size;
    if (ring.oldest == ring.wrap)
        ring.oldest = ring.wrap = 0;
}

static rk_status keep(void *context, const void *bytes, size_t size) {
    (void)context;
    RK_ASSERT(size <= ring.size / 2);
    while (ring.newest_end + size > (ring.wrap ? ring.oldest : ring.size)) {
        if (ring.wrap) {
            drop_oldest();
        } else {
            ring.wrap = ring.newest_end;
            ring.newest_end = 0;
        }
    }
    memcpy(ring.bytes + ring.newest_end, bytes, size);
    ring.newest_end += size;
    return RK_OK;
}

static rk_status open_ring(void *context) {
    (void)context;
    ring.bytes = rk__os_map(ring.size, 0);
    return ring.bytes ? RK_OK : RK_NO_MEMORY;
}

static void close_ring(void *context) {
    (void)context;
    rk__os_unmap(ring.bytes, ring.size);
    rk__table_clear(&ring.names);
    memset(&ring, 0, sizeof ring);
}

rk__sink rk__recorder_sink(size_t size) {
    ring.size = rk__round_up(size, rk__os_page_size());
    return (rk__sink){.plinth = {.open = open_ring, .write = keep, .close = close_ring},
                      .name = "the flight recorder",
                      .headless = true};
}

void rk__recorder_stop_allocating(void) {
    ring.must_not_allocate = true;
}

void rk__recorder_observe(bool in_crash) {
    if (ring.bytes)
        rk__rewind_take(&ring.snapshot, in_crash);
}

/* Steps through the chunks, oldest first. Null gives the first, and follows the last. */
static const rk__chunk *next_chunk(const rk__chunk *chunk) {
    if (!chunk)
        return chunk_at(ring.oldest); /* there is always the mark from when it was attached */
    size_t offset = (size_t)((const char *)(chunk + 1) - ring.bytes) + chunk->size;
    if (offset == ring.newest_end)
        return NULL;
    return chunk_at(offset == ring.wrap ? 0 : offset);
}

/* A mark for the time of the earliest event that is kept, worked back from the present. */
static rk__clock_mark first_mark(void) {
    RK_DEFAULT_FLOAT_MODE();
    rk__clock_mark mark = rk__writer_mark();
    uint64_t now = rk__stamp(mark.ticks, 0xff), age = 0;
    for (const rk__chunk *chunk = NULL; (chunk = next_chunk(chunk));) {
        int64_t ticks = (int64_t)(now - *(const uint64_t *)(chunk + 1)) >> 8;
        if (chunk->type == RK_CHUNK_EVENTS && ticks > (int64_t)age)
            age = (uint64_t)ticks;
    }
    mark.ticks -= age;
    mark.ns -= (int64_t)((double)age * mark.ns_per_tick);
    mark.flags = (mark.flags & RK_MARK_ALIGNED) | RK_MARK_PARTIAL;
    return mark;
}

static rk_status send_names(rk__sink *sink, uint64_t ticks) {
    static rk__batch batch;
    rk_status status = RK_OK;
    for (rk__entry *entry = rk__table_next(&ring.names, NULL); entry && status == RK_OK;) {
        for (batch.used = 0; entry && batch.used + RK_FIELDS_OF_process_label < RK_BATCH_WORDS;
             entry = rk__table_next(&ring.names, entry)) {
            uint64_t number = (entry->key - 1) * RK_LOG_GENERATIONS + (entry->value >> 32);
            uint64_t fields[] = {number << 8 | RK_LOG_PID_TAG, (uint32_t)entry->value};
            if (fields[1])
                rk__batch_add(&batch, ticks, RK_EVENT_process_label, fields);
        }
        status = rk__batch_send(&batch, sink);
    }
    return status;
}

static rk_status send_recording(rk__sink *sink, uint32_t flags) {
    rk_status status = RK_OK;
    if (ring.overwritten) {
        rk__clock_mark first = first_mark();
        status = rk__sink_send_mark(sink, first);
        for (const rk__chunk *chunk = NULL; (chunk = next_chunk(chunk));)
            rk__rewind_undo(&ring.snapshot, chunk);
        if (status == RK_OK)
            status = send_names(sink, first.ticks);
        if (status == RK_OK)
            status = rk__rewind_send_start(&ring.snapshot, sink, &first);
    }
    for (const rk__chunk *chunk = NULL; status == RK_OK && (chunk = next_chunk(chunk));)
        status = rk__sink_send(sink, chunk);
    if (status == RK_OK)
        status = rk__rewind_send_end(&ring.snapshot, sink);
    sink->flags = flags;
    return status == RK_OK ? rk__sink_send_mark(sink, rk__writer_mark()) : status;
}

static rk_status save(const char *path, uint32_t flags) {
    static rk__log_file file; /* too large for a signal's stack */
    if (!ring.bytes)
        return RK_NOT_FOUND;
    if (!memccpy(file.path, path, '\0', sizeof file.path)) {
        errno = ENAMETOOLONG;
        return RK_SYSTEM;
    }
    (void)rk__writer_round(0, true);
    rk__sink sink = {.plinth = rk__file_plinth(&file)};
    rk_status status = sink.plinth.open(&file);
    if (status != RK_OK)
        return status;
    status = send_recording(&sink, flags);
    int cause = errno;
    sink.plinth.close(&file);
    errno = cause;
    return status;
}

rk_status rk__recorder_save(const char *path, uint32_t flags) {
    rk_status status = save(path, flags);
    int cause = errno;
    rk__rewind_free(&ring.snapshot);
    errno = cause;
    return status;
}

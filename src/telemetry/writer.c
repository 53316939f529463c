/* writer.c: carries events from the threads' buffers to the sinks.
 *
 * A thread writes its own buffer when it is full. Every so often all buffers are written, followed
 * by a clock mark: a round. Rounds are what lets a reader sort a log of any length in little
 * memory. Design: docs/design/telemetry.md
 */
#include "telemetry/writer.h"

#include "platform/lock.h"
#include "platform/os.h"
#include "telemetry/control.h"
#include "telemetry/record.h"

#include <errno.h>
#include <stdarg.h>
#include <time.h>

enum {
    ROUND_BYTES = 1 << 20,
    MARKS_AFTER_EVENTS = 3 /* a reader holds events back until it has seen later marks */
};

/* For threads that have no buffer of their own. They append under the lock. */
static rk__event_buffer shared;

/* For service threads, which must not wait for the writer's lock: its holder may be stuck in a
 * write. Each round empties this buffer. Events that find it full are counted as lost. */
static struct {
    RK_SPIN_LOCK(RK_RANK_SERVICE_EVENTS) lock; /* held to append, and to move `top` back */
    uint64_t lost;
    rk__event_buffer buffer;
} service;

static struct {
    RK_MUTEX(RK_RANK_TELEMETRY_WRITER) lock;
    rk__list buffers, sinks;
    uint32_t threads;
    size_t unmarked_bytes;
    unsigned marks_due;
    int64_t offset;
    uint32_t flags;
    rk_status failure; /* the first of this round */
    uint64_t lost;
} writer;

#define FOR_EACH_SINK(sink)                                                                        \
    for (rk__sink *sink = sink_at(writer.sinks.first); sink; sink = sink_at(sink->node.next))

static rk__sink *sink_at(rk__node *node) {
    return node ? RK_CONTAINER_OF(node, rk__sink, node) : NULL;
}

void rk__writer_lock(void) {
    RK_ASSERT(!rk__on_service_thread());
    rk__mutex_lock(&writer.lock);
}

void rk__writer_unlock(void) {
    rk__mutex_unlock(&writer.lock);
}

bool rk__writer_lock_in_time(void) {
    return rk__mutex_lock_in_time(&writer.lock);
}

static void note(rk_status status) {
    if (writer.failure == RK_OK)
        writer.failure = status;
}

static uint64_t count_events(const uint64_t *from, const uint64_t *to) {
    uint64_t count = 0;
    for (; from < to; from += 1 + rk__field_counts[*from & 0xff])
        count++;
    return count;
}

static void write_buffer(rk__event_buffer *buffer) {
    /* Acquire pairs with the release in rk__append. */
    uint64_t *from = buffer->written,
             *to = atomic_load_explicit(&buffer->top, memory_order_acquire);
    buffer->written = to;
    if (from == to || !writer.sinks.first)
        return;
    rk__chunk *chunk = (rk__chunk *)(void *)from - 1;
    writer.unmarked_bytes += rk__chunk_seal(chunk, RK_CHUNK_EVENTS, (uint32_t)buffer->thread,
                                            (size_t)(to - from) * sizeof *from);
    writer.marks_due = MARKS_AFTER_EVENTS;
    FOR_EACH_SINK(sink) {
        rk_status status = rk__sink_send(sink, chunk);
        uint64_t lost = status == RK_OK ? 0 : count_events(from, to);
        sink->lost += lost;
        writer.lost += lost;
        note(status);
    }
}

static void start_again(rk__event_buffer *buffer) {
    buffer->written = buffer->words;
    /* Relaxed: others read it only under the lock. */
    atomic_store_explicit(&buffer->top, buffer->words, memory_order_relaxed);
}

/* The events go out by way of the shared buffer, which has just been written, so that the service
 * threads' lock is held only for a copy. */
static void write_service_events(void) {
    rk__lock_acquire(&service.lock);
    const uint64_t *top = atomic_load_explicit(&service.buffer.top, memory_order_relaxed);
    size_t words = top ? (size_t)(top - service.buffer.words) : 0;
    uint64_t lost = service.lost;
    memcpy(shared.words, service.buffer.words, words * sizeof *top);
    start_again(&service.buffer);
    service.lost = 0;
    rk__lock_release(&service.lock);

    shared.written = shared.words;
    atomic_store_explicit(&shared.top, shared.words + words, memory_order_relaxed);
    write_buffer(&shared);
    FOR_EACH_SINK(sink) {
        sink->lost += lost;
        writer.lost += lost;
    }
}

static void write_all_buffers(void) {
    write_buffer(&shared);
    write_service_events();
    for (rk__node *node = writer.buffers.first; node; node = node->next)
        write_buffer(RK_CONTAINER_OF(node, rk__event_buffer, node));
}

rk__clock_mark rk__writer_mark(void) {
    rk__clock_mark mark = rk__clock_mark_now();
    mark.offset = writer.offset;
    mark.flags = writer.flags;
    mark.mask = rk_telemetry_mask();
    return mark;
}

rk_status rk__writer_round(uint32_t flags, bool forced) {
    if (!writer.sinks.first)
        return RK_OK;
    writer.flags |= flags;
    writer.failure = RK_OK;
    rk__clock_mark mark = rk__writer_mark();
    write_all_buffers();
    if (forced)
        writer.marks_due = MARKS_AFTER_EVENTS;
    FOR_EACH_SINK(sink) {
        if (writer.marks_due > 0 || sink->wants_pulse) {
            note(rk__sink_send_mark(sink, mark));
            note(rk__sink_flush(sink));
        } else if (sink->always_flushes) {
            note(rk__sink_flush(sink));
        }
    }
    writer.marks_due -= writer.marks_due > 0;
    writer.unmarked_bytes = 0;
    return writer.failure;
}

void rk__writer_reset(void) {
    RK_ASSERT(!writer.sinks.first);
    writer.threads = 0;
    writer.lost = 0;
    writer.offset = 0;
    writer.flags = rk__telemetry_setup.pe == 0 ? RK_MARK_ALIGNED : 0;
}

void rk__writer_attach(rk__sink *sink) {
    write_all_buffers();
    rk__list_append(&writer.sinks, &sink->node);
    (void)rk__sink_send_mark(sink, rk__writer_mark());
}

void rk__writer_detach(rk__sink *sink) {
    rk__list_remove(&writer.sinks, &sink->node);
}

void rk__telemetry_align(int64_t offset_ns) {
    rk__writer_lock();
    writer.offset = offset_ns;
    writer.flags |= RK_MARK_ALIGNED;
    (void)rk__writer_round(0, true);
    rk__writer_unlock();
}

uint64_t rk_telemetry_lost(void) {
    rk__writer_lock();
    uint64_t lost = writer.lost;
    rk__writer_unlock();
    return lost;
}

rk_status rk_telemetry_flush(void) {
    rk__writer_lock();
    rk_status status = rk__writer_round(0, true);
    rk__writer_unlock();
    return status;
}

/* The calling thread's buffer, or the shared one if it can have none. */
static rk__event_buffer *own_buffer(void) {
    rk__thread *thread = rk__thread_self();
    if (thread && !thread->events && (thread->events = rk__os_map(sizeof *thread->events, 0))) {
        start_again(thread->events);
        thread->events->thread = ++writer.threads;
        rk__list_append(&writer.buffers, &thread->events->node);
    }
    if (!shared.written)
        start_again(&shared);
    return thread && thread->events ? thread->events : &shared;
}

static void record_for_service(unsigned code, const uint64_t *fields) {
    rk__lock_acquire(&service.lock);
    if (!service.buffer.written)
        start_again(&service.buffer);
    service.lost += !rk__append(&service.buffer, code, fields, rk__field_counts[code]);
    rk__lock_release(&service.lock);
}

void rk__record_slow(unsigned code, const uint64_t *fields) {
    if (rk__on_service_thread()) {
        record_for_service(code, fields);
        return;
    }
    int saved = errno;
    rk__writer_lock();
    rk__event_buffer *buffer = own_buffer();
    while (!rk__append(buffer, code, fields, rk__field_counts[code])) {
        write_buffer(buffer);
        start_again(buffer);
        if (writer.unmarked_bytes >= ROUND_BYTES)
            (void)rk__writer_round(0, false);
    }
    rk__writer_unlock();
    errno = saved;
}

void rk__emit(unsigned code, ...) {
    uint64_t fields[RK_MAX_FIELDS];
    size_t count = rk__field_counts[code];
    va_list arguments;
    va_start(arguments, code);
    for (size_t i = 0; i < count; i++)
        fields[i] = va_arg(arguments, uint64_t);
    va_end(arguments);
    rk__record(code, fields, count);
}

void rk__telemetry_leave_thread(void) {
    rk__thread *thread = rk__thread_self();
    if (!thread || !thread->events)
        return;
    rk__writer_lock();
    write_buffer(thread->events);
    rk__list_remove(&writer.buffers, &thread->events->node);
    rk__writer_unlock();
    rk__os_unmap(thread->events, sizeof *thread->events);
    thread->events = NULL;
}

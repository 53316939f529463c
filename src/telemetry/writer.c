/* writer.c: carries events from the threads' buffers to the sinks.
 *
 * The thread `rk-events` writes the buffers that are full. Every so often all buffers are written,
 * followed by a clock mark: a round. Rounds are what lets a reader sort a log of any length in
 * little memory. Design: docs/design/telemetry.md
 */
#include "telemetry/writer.h"

#include "platform/lock.h"
#include "platform/os.h"
#include "telemetry/buffers.h"
#include "telemetry/control.h"

#include <stdarg.h>

enum {
    ROUND_BYTES = 1 << 20,
    THREAD_STACK = 1 << 20, /* the user's plinth runs on it */
    MARKS_AFTER_EVENTS = 3  /* a reader holds events back until it has seen later marks */
};

static struct {
    RK_MUTEX(RK_RANK_TELEMETRY_WRITER) lock;
    rk__list sinks;
    size_t unmarked_bytes;
    unsigned marks_due;
    int64_t offset;
    uint32_t flags;
    rk_status failure;     /* the first of this round */
    _Atomic uint64_t lost; /* relaxed: a count, which is read without the lock */
    _Atomic bool stopping; /* sequentially consistent, as is the wake that follows a store */
    rk__os_thread thread;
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

static void count_lost(rk__sink *sink, uint64_t events) {
    sink->lost += events;
    atomic_fetch_add_explicit(&writer.lost, events, memory_order_relaxed);
}

static void write_buffer(rk__event_buffer *buffer) {
    /* Acquire pairs with the release in rk__append. */
    uint64_t *from = buffer->written,
             *to = atomic_load_explicit(&buffer->top, memory_order_acquire);
    buffer->written = to;
    if (from == to || !writer.sinks.first)
        return;
    rk__chunk *chunk = (rk__chunk *)(void *)from - 1;
    writer.unmarked_bytes +=
        rk__chunk_seal(chunk, RK_CHUNK_EVENTS, buffer->thread, (size_t)(to - from) * sizeof *from);
    writer.marks_due = MARKS_AFTER_EVENTS;
    FOR_EACH_SINK(sink) {
        rk_status status = rk__sink_send(sink, chunk);
        count_lost(sink, status == RK_OK ? 0 : count_events(from, to));
        note(status);
    }
}

static void write_buffers(bool all) {
    uint64_t dropped = rk__buffers_drain(write_buffer, all);
    FOR_EACH_SINK(sink) {
        count_lost(sink, dropped);
    }
}

void rk__writer_expect_marks(void) {
    writer.marks_due = MARKS_AFTER_EVENTS;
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
    write_buffers(true);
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
    rk__buffers_free();
    rk__buffers_reset();
    atomic_store_explicit(&writer.lost, 0, memory_order_relaxed);
    writer.offset = 0;
    writer.flags = rk__telemetry_setup.pe == 0 ? RK_MARK_ALIGNED : 0;
}

void rk__writer_attach(rk__sink *sink) {
    write_buffers(true);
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
    return atomic_load_explicit(&writer.lost, memory_order_relaxed) + rk__buffers_dropped();
}

rk_status rk_telemetry_flush(void) {
    rk__writer_lock();
    rk_status status = rk__writer_round(0, true);
    rk__writer_unlock();
    return status;
}

static void *write_full_buffers(void *unused) {
    rk__os_adopt_thread("rk-events");
    while (!atomic_load(&writer.stopping)) {
        rk__buffers_await_work();
        rk__writer_lock();
        write_buffers(false);
        if (writer.unmarked_bytes >= ROUND_BYTES)
            (void)rk__writer_round(0, false);
        rk__writer_unlock();
    }
    return unused;
}

bool rk__writer_start(void) {
    atomic_store(&writer.stopping, false);
    return rk__os_thread_start(&writer.thread, THREAD_STACK, write_full_buffers, NULL);
}

void rk__writer_stop(void) {
    atomic_store(&writer.stopping, true);
    rk__buffers_wake();
    rk__os_thread_join(&writer.thread);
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
    rk__buffers_retire_own();
}

/* record.h: each thread's buffer of events, and the path by which an event gets there.
 *
 * The owner appends at `top`, with no lock. Whoever holds the writer's lock may write out what
 * lies between `written` and `top`. Neither moves back until the owner has retired the buffer.
 */
#ifndef RK_TELEMETRY_RECORD_H
#define RK_TELEMETRY_RECORD_H

#include "platform/list.h"
#include "platform/thread.h"
#include "telemetry/clock.h"
#include "telemetry/emit.h"

#include <string.h>

enum {
    RK_BUFFER_WORDS = 8184 /* so that a buffer is 64 KiB */
};

typedef struct rk__event_buffer {
    uint64_t *_Atomic top;
    uint64_t *written;
    rk__node node;
    uint32_t thread;
    bool is_retired; /* its owner will append no more */
    /* A chunk's head goes just before its events: here at first, and later over written ones. */
    uint64_t head_room[sizeof(rk__chunk) / sizeof(uint64_t)];
    uint64_t words[RK_BUFFER_WORDS];
} rk__event_buffer;

static RK_ALWAYS_INLINE bool rk__has_room(rk__event_buffer *buffer, size_t count) {
    return atomic_load_explicit(&buffer->top, memory_order_relaxed) <
           buffer->words + RK_BUFFER_WORDS - count;
}

/* False if the event does not fit. */
static RK_ALWAYS_INLINE bool rk__append(rk__event_buffer *buffer, unsigned code,
                                        const uint64_t *fields, size_t count) {
    /* Relaxed: only this thread stores it. */
    uint64_t *top = atomic_load_explicit(&buffer->top, memory_order_relaxed);
    if (RK_UNLIKELY(top >= buffer->words + RK_BUFFER_WORDS - count))
        return false;
    for (size_t i = 0; i < count; i++)
        top[1 + i] = fields[i]; /* NOLINT(clang-analyzer-core.uninitialized.Assign) */
    top[0] = rk__stamp(rk__clock_ticks(), code);
    /* Release publishes the event to the acquire in write_buffer. */
    atomic_store_explicit(&buffer->top, top + 1 + count, memory_order_release);
    return true;
}

/* For a thread whose buffer is full, or that has none. */
RK_COLD void rk__record_slow(unsigned code, const uint64_t *fields);

/* Records an event whatever the mask. With a constant `count` it is a few stores. */
static RK_ALWAYS_INLINE void rk__record(unsigned code, const uint64_t *fields, size_t count) {
    rk__thread *thread = rk__thread_self();
    if (RK_UNLIKELY(!thread || !thread->events || !rk__append(thread->events, code, fields, count)))
        rk__record_slow(code, fields);
}

static inline uint64_t rk__real_field(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

#endif

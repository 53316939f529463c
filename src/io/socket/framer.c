/* framer.c: lines and length prefixes. Each byte is scanned once, and copied a bounded number of
 * times, however the stream is split. */
#include "io/socket/framer.h"

#include "io/socket/layer.h"
#include "memory/pool.h"
#include "sched/failure.h"
#include "util/big_endian.h"

#include <errno.h>

#define DEFAULT_MAX_FRAME ((size_t)1 << 20)
#define USUAL_BUFFER (RK_POOL_MAX - 64) /* with its header, the largest that a thread caches */
#define FLOOD_BUFFER ((size_t)256 << 10)

/* The most that one call copies, since its caller holds the socket's lock. */
#define COPY_AT_ONCE ((size_t)1 << 20)

enum {
    LEAST_ROOM = RK_LAYER_RECORD,
    SPARSE = 8 /* an idle buffer is kept if one part in this many is in use */
};

typedef struct rk__growth {
    rk__shared *buffer;
    size_t copied; /* of the unread bytes */
} rk__growth;

/* Where a frame lies among the unread bytes. */
typedef struct {
    size_t before, size, after;
} extent;

void rk__framing_check(const char *function, rk_framing framing) {
    unsigned value = (unsigned)framing;
    if (value > RK_FRAME_LINE || (value & (value - 1)) != 0)
        rk__fail("badarg", "%s: expected an rk_framing, got %u", function, value);
}

void rk__framer_set(rk__framer *framer, rk_framing framing, size_t max_frame) {
    framer->framing = framing;
    framer->max_frame = max_frame ? rk__min(max_frame, RK_MAX_OBJECT_BYTES) : DEFAULT_MAX_FRAME;
}

rk__bytes rk__framer_held(const rk__framer *framer) {
    const uint8_t *bytes = framer->buffer ? framer->buffer->data : "";
    return (rk__bytes){bytes + framer->start, framer->end - framer->start};
}

static rk__outcome find_line(rk__framer *framer, rk__bytes held, bool last, extent *line) {
    const uint8_t *feed = memchr(held.bytes + framer->scanned, '\n', held.size - framer->scanned);
    size_t length = framer->scanned = feed ? (size_t)(feed - held.bytes) : held.size;
    /* A carriage return at the very end may yet turn out to be part of the line's ending. */
    size_t returns = length > 0 && held.bytes[length - 1] == '\r' && (feed || !last);
    *line = (extent){.size = length - returns, .after = returns + (feed != NULL)};
    if (line->size > framer->max_frame)
        return rk__outcome_of(EMSGSIZE);
    return feed || last ? RK_DONE : RK_BLOCKED;
}

static rk__outcome find_prefixed(const rk__framer *framer, rk__bytes held, extent *frame) {
    *frame = (extent){.before = rk__prefix_size(framer->framing)};
    if (held.size < frame->before)
        return RK_BLOCKED;
    frame->size = rk__get_be(held.bytes, frame->before);
    if (frame->size > framer->max_frame)
        return rk__outcome_of(EMSGSIZE);
    return held.size - frame->before < frame->size ? RK_BLOCKED : RK_DONE;
}

static rk__outcome find(rk__framer *framer, rk__bytes held, bool last, extent *frame) {
    if (held.size == 0)
        return RK_BLOCKED;
    if (framer->framing == RK_FRAME_LINE)
        return find_line(framer, held, last, frame);
    if (framer->framing != RK_FRAME_NONE)
        return find_prefixed(framer, held, frame);
    frame->size = rk__min(held.size, framer->max_frame);
    return RK_DONE;
}

static void drop_growth(rk__framer *framer) {
    if (RK_LIKELY(!framer->growth))
        return;
    if (framer->growth->buffer)
        rk__shared_release(framer->growth->buffer);
    rk__pool_free(framer->growth, sizeof *framer->growth);
    framer->growth = NULL;
}

rk__outcome rk__framer_cut(rk__framer *framer, size_t exactly, bool last, rk__input_frame *frame) {
    rk__bytes held = rk__framer_held(framer);
    extent found = {.size = exactly};
    rk__outcome outcome = held.size < exactly ? RK_BLOCKED : RK_DONE;
    if (exactly == RK_NEXT_FRAME)
        outcome = find(framer, held, last, &found);
    if (outcome.status != RK_OK)
        return outcome;
    rk__shared_retain(framer->buffer);
    *frame = (rk__input_frame){framer->buffer, {held.bytes + found.before, found.size}};
    framer->start += found.before + found.size + found.after;
    framer->scanned = 0;
    drop_growth(framer);
    return RK_DONE;
}

/* Takes over `buffer`, which starts with a copy of the unread bytes. */
static void switch_to(rk__framer *framer, rk__shared *buffer) {
    if (framer->buffer)
        rk__shared_release(framer->buffer);
    framer->buffer = buffer;
    framer->end -= framer->start;
    framer->start = 0;
}

/* Moves the unread bytes to a new buffer, if there is memory for one. */
static rk__outcome move_to(rk__framer *framer, size_t capacity) {
    rk__bytes held = rk__framer_held(framer);
    rk__shared *buffer = rk__shared_bytes(capacity);
    if (!buffer)
        return RK_OUTCOME(RK_NO_MEMORY);
    memcpy(buffer->data, held.bytes, held.size);
    switch_to(framer, buffer);
    return RK_DONE;
}

/* One step of moving more unread bytes than may be copied at once. */
static RK_NOINLINE rk__outcome move_in_steps(rk__framer *framer, size_t capacity) {
    if (!framer->growth && (framer->growth = rk__pool_alloc(sizeof *framer->growth)))
        *framer->growth = (rk__growth){.buffer = rk__shared_bytes(capacity)};
    rk__growth *growth = framer->growth;
    if (!growth || !growth->buffer) {
        drop_growth(framer);
        return RK_OUTCOME(RK_NO_MEMORY);
    }
    rk__bytes held = rk__framer_held(framer);
    size_t step = rk__min(held.size - growth->copied, COPY_AT_ONCE);
    memcpy((uint8_t *)growth->buffer->data + growth->copied, held.bytes + growth->copied, step);
    if ((growth->copied += step) < held.size)
        return RK_BLOCKED;
    switch_to(framer, growth->buffer);
    growth->buffer = NULL;
    drop_growth(framer);
    return RK_DONE;
}

rk__outcome rk__framer_room(rk__framer *framer, uint8_t **room, size_t *size) {
    if (!framer->buffer || framer->buffer->size - framer->end < LEAST_ROOM) {
        size_t held = framer->end - framer->start;
        size_t capacity = rk__max(framer->flooded ? FLOOD_BUFFER : USUAL_BUFFER,
                                  held + rk__max(held, LEAST_ROOM));
        rk__outcome moved =
            held <= COPY_AT_ONCE ? move_to(framer, capacity) : move_in_steps(framer, capacity);
        if (moved.status != RK_OK)
            return moved;
    }
    *room = (uint8_t *)framer->buffer->data + framer->end;
    *size = rk__min(framer->buffer->size - framer->end, COPY_AT_ONCE);
    return RK_DONE;
}

void rk__framer_filled(rk__framer *framer, size_t size) {
    framer->end += size;
    framer->flooded = framer->end == framer->buffer->size;
}

void rk__framer_shrink(rk__framer *framer) {
    size_t held = framer->end - framer->start;
    if (held == 0)
        rk__framer_clear(framer);
    else if (held < framer->buffer->size / SPARSE && held <= COPY_AT_ONCE)
        move_to(framer, held);
}

void rk__framer_clear(rk__framer *framer) {
    drop_growth(framer);
    if (framer->buffer)
        rk__shared_release(framer->buffer);
    framer->buffer = NULL;
    framer->start = framer->end = framer->scanned = 0;
}

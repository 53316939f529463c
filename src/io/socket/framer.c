/* framer.c: lines and length prefixes. Each byte is scanned once, and copied a bounded number of
 * times, however the stream is split. */
#include "io/socket/framer.h"

#include "io/socket/layer.h"
#include "memory/pool.h"
#include "sched/failure.h"

#include <errno.h>

#define DEFAULT_MAX_FRAME ((size_t)1 << 20)
#define USUAL_BUFFER (RK_POOL_MAX - 64) /* with its header, the most that a thread has cached */
#define FLOOD_BUFFER ((size_t)256 << 10)

enum {
    LEAST_ROOM = RK_LAYER_RECORD,
    SPARSE = 8 /* a resting buffer is at least one part in this many full */
};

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
    for (size_t i = 0; i < frame->before; i++)
        frame->size = frame->size << 8 | held.bytes[i];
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

rk__outcome rk__framer_cut(rk__framer *framer, size_t exactly, bool last, rk__cutting *frame) {
    rk__bytes held = rk__framer_held(framer);
    extent found = {.size = exactly};
    rk__outcome outcome = held.size < exactly ? RK_BLOCKED : RK_DONE;
    if (exactly == RK_NEXT_FRAME)
        outcome = find(framer, held, last, &found);
    if (outcome.status != RK_OK)
        return outcome;
    rk__shared_retain(framer->buffer);
    *frame = (rk__cutting){framer->buffer, {held.bytes + found.before, found.size}};
    framer->start += found.before + found.size + found.after;
    framer->scanned = 0;
    return RK_DONE;
}

/* Moves the unread bytes to a new buffer, if there is memory for one. */
static bool move_to(rk__framer *framer, size_t capacity) {
    rk__bytes held = rk__framer_held(framer);
    rk__shared *buffer = rk__shared_bytes(capacity);
    if (!buffer)
        return false;
    memcpy(buffer->data, held.bytes, held.size);
    if (framer->buffer)
        rk__shared_release(framer->buffer);
    framer->buffer = buffer;
    framer->start = 0;
    framer->end = held.size;
    return true;
}

uint8_t *rk__framer_room(rk__framer *framer, size_t *size) {
    if (!framer->buffer || framer->buffer->size - framer->end < LEAST_ROOM) {
        size_t least = framer->flooded ? FLOOD_BUFFER : USUAL_BUFFER;
        size_t held = framer->end - framer->start;
        if (!move_to(framer, rk__max(least, held + rk__max(held, LEAST_ROOM))))
            return NULL;
    }
    *size = framer->buffer->size - framer->end;
    return (uint8_t *)framer->buffer->data + framer->end;
}

void rk__framer_filled(rk__framer *framer, size_t size) {
    framer->end += size;
    framer->flooded = framer->end == framer->buffer->size;
}

void rk__framer_rest(rk__framer *framer) {
    size_t held = framer->end - framer->start;
    if (held == 0)
        rk__framer_clear(framer);
    else if (held < framer->buffer->size / SPARSE)
        move_to(framer, held);
}

void rk__framer_clear(rk__framer *framer) {
    if (framer->buffer)
        rk__shared_release(framer->buffer);
    framer->buffer = NULL;
    framer->start = framer->end = framer->scanned = 0;
}

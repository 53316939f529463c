/* wire.c: queueing frames for a neighbour, and waiting for a wire to change. */
#include "pe/transport/wire.h"

#include "memory/pool.h"
#include "process/wait.h"

#include <string.h>

_Static_assert(sizeof(rk__wire_chunk) + RK_CHUNK_BYTES <= RK_POOL_MAX, "a chunk is a small object");

void rk__wire_init(rk__wire *wire, const rk__carrier *carrier) {
    *wire = (rk__wire){.carrier = carrier, .pe = -1};
}

void rk__chunk_free(rk__wire_chunk *chunk) {
    if (chunk->blob)
        rk__shared_release(chunk->blob);
    rk__pool_free(chunk, sizeof *chunk + chunk->capacity);
}

void rk__chunks_free(rk__list *chunks) {
    while (chunks->first)
        rk__chunk_free(rk__chunk_at(rk__list_pop(chunks)));
}

static void set_backlog(rk__wire *wire, size_t size) {
    atomic_store_explicit(&wire->backlog, size, memory_order_relaxed);
}

void rk__wire_progress(rk__wire *wire, size_t size) {
    size_t before = rk__wire_backlog(wire);
    set_backlog(wire, before - size);
    if (before > RK_BACKLOG_LIMIT / 2 && before - size <= RK_BACKLOG_LIMIT / 2)
        rk__wake_all(&wire->waiters);
}

void rk__wire_shut(rk__wire *wire, rk__wire_state state) {
    rk__mutex_lock(&wire->mutex);
    rk__list unsent = wire->queue;
    wire->queue = (rk__list){0};
    wire->state = state;
    set_backlog(wire, 0);
    rk__wake_all(&wire->waiters);
    rk__mutex_unlock(&wire->mutex);
    rk__chunks_free(&unsent);
    rk__deframer_clear(&wire->deframer);
}

static rk__wire_chunk *add_chunk(rk__list *chunks, size_t capacity) {
    rk__wire_chunk *chunk = rk__pool_alloc(sizeof *chunk + capacity);
    if (chunk) {
        *chunk = (rk__wire_chunk){.bytes = (const uint8_t *)(chunk + 1),
                                  .capacity = (uint32_t)capacity,
                                  .opens_frame = !chunks->first};
        rk__list_append(chunks, &chunk->node);
    }
    return chunk;
}

/* Copies into `chunk` and those after it, which have the room. Returns the last one used. */
static inline rk__wire_chunk *fill(rk__wire_chunk *chunk, const void *bytes, size_t size) {
    for (const uint8_t *from = bytes;; chunk = rk__chunk_at(chunk->node.next)) {
        size_t part = rk__min(size, chunk->capacity - chunk->size);
        memcpy((uint8_t *)(chunk + 1) + chunk->size, from, part);
        chunk->size += part;
        from += part;
        if ((size -= part) == 0)
            return chunk;
    }
}

static void write_text(rk__wire_chunk *chunk, const rk__envelope *envelope,
                       const rk__frame *frame) {
    memcpy((uint8_t *)(chunk + 1) + chunk->size, envelope, sizeof *envelope); /* it always fits */
    chunk->size += sizeof *envelope;
    for (size_t i = 0; i < frame->blob_count; i++)
        chunk = fill(chunk, &(uint64_t){frame->blobs[i].size}, sizeof(uint64_t));
    fill(chunk, frame->words, frame->word_count * sizeof(rk__word));
}

/* Makes the chunks of one frame. If `roomy`, later frames can join the last. */
static bool make_chunks(rk__list *chunks, const rk__frame *frame, size_t text_size, bool roomy) {
    for (size_t left = text_size; left > 0; left -= rk__min(left, RK_CHUNK_BYTES))
        if (!add_chunk(chunks, roomy ? RK_CHUNK_BYTES : rk__min(left, RK_CHUNK_BYTES)))
            return false;
    for (size_t i = 0; i < frame->blob_count; i++) {
        rk__wire_chunk *chunk = add_chunk(chunks, 0);
        if (!chunk)
            return false;
        chunk->blob = frame->blobs[i].shared;
        chunk->bytes = frame->blobs[i].bytes;
        chunk->size = frame->blobs[i].size;
    }
    return true;
}

/* The last chunk of the frames that have begun to leave, or null. */
static rk__node *end_of_begun(const rk__wire *wire) {
    rk__node *last = NULL;
    for (rk__node *node = wire->queue.first; node; last = node, node = node->next)
        if (rk__chunk_at(node)->opens_frame && rk__chunk_at(node)->taken == 0)
            break;
    return last;
}

void rk__wire_cut(rk__wire *wire) {
    rk__list unsent = {0};
    rk__mutex_lock(&wire->mutex);
    rk__node *begun = end_of_begun(wire), *node = begun ? begun->next : wire->queue.first;
    while (node && (node = node->next) && !rk__chunk_at(node)->opens_frame) {
    }
    for (rk__node *next; node; node = next) {
        next = node->next;
        rk__list_remove(&wire->queue, node);
        rk__list_append(&unsent, node);
        set_backlog(wire, rk__wire_backlog(wire) - rk__chunk_at(node)->size);
    }
    wire->state = RK_WIRE_GONE;
    rk__wake_all(&wire->waiters);
    rk__mutex_unlock(&wire->mutex);
    rk__chunks_free(&unsent);
}

static bool enqueue(rk__wire *wire, const rk__envelope *envelope, const rk__frame *frame) {
    size_t size = sizeof *envelope + (frame->blob_count + frame->word_count) * sizeof(rk__word);
    bool urgent = envelope->kind != RK_FRAME_DATA &&
                  (envelope->kind == RK_FRAME_FINISH || envelope->kind == RK_FRAME_DISMISS);
    rk__wire_chunk *last = rk__chunk_at(wire->queue.last);
    bool may_share = last && !urgent && frame->blob_count == 0;
    if (may_share && last->size + size <= last->capacity) {
        write_text(last, envelope, frame);
    } else {
        rk__list chunks = {0};
        if (!make_chunks(&chunks, frame, size, may_share)) {
            for (rk__node *node = chunks.first; node; node = node->next)
                rk__chunk_at(node)->blob = NULL; /* not retained yet */
            rk__chunks_free(&chunks);
            return false;
        }
        for (size_t i = 0; i < frame->blob_count; i++)
            rk__shared_retain(frame->blobs[i].shared);
        write_text(rk__chunk_at(chunks.first), envelope, frame);
        rk__node *previous = urgent ? end_of_begun(wire) : wire->queue.last;
        for (rk__node *node = chunks.first, *next; node; previous = node, node = next) {
            next = node->next;
            rk__list_insert(&wire->queue, previous, node);
        }
    }
    for (size_t i = 0; i < frame->blob_count; i++)
        size += frame->blobs[i].size;
    set_backlog(wire, rk__wire_backlog(wire) + size);
    return true;
}

rk_status rk__wire_send(rk__wire *wire, rk_pe pe, const rk__envelope *envelope,
                        const rk__frame *frame) {
    rk_status status = RK_OK;
    rk__mutex_lock(&wire->mutex);
    if (wire->pe != pe || wire->state == RK_WIRE_GONE) {
        status = RK_NOCONNECTION;
    } else if (wire->state == RK_WIRE_OPEN) {
        if (enqueue(wire, envelope, frame)) {
            wire->carrier->flush_and_unlock(wire);
            return RK_OK;
        }
        status = RK_NO_MEMORY;
    }
    rk__mutex_unlock(&wire->mutex);
    return status;
}

typedef struct {
    const rk__wire *wire;
    rk_pe pe;
    bool (*done)(const rk__wire *wire);
} condition;

static rk__wait_verdict check_wire(rk__wait_spec *wait) {
    const condition *wanted = wait->subject;
    const rk__wire *wire = wanted->wire;
    bool gone = wire->pe != wanted->pe || wire->state == RK_WIRE_GONE;
    return gone || wanted->done(wire) ? RK_WAIT_OVER : RK_WAIT_BLOCKED;
}

rk_status rk__wire_await(rk_proc *self, rk__wire *wire, rk_pe pe,
                         bool (*done)(const rk__wire *wire), int64_t deadline) {
    rk__wait_spec wait = {.check = check_wire,
                          .subject = &(condition){wire, pe, done},
                          .queue = &wire->waiters,
                          RK_GUARDED_BY(&wire->mutex),
                          .cause = RK_BLOCK_PORT,
                          .deadline = deadline};
    rk__mutex_lock(&wire->mutex);
    rk_status status = rk__wait_until(self, &wait);
    rk__mutex_unlock(&wire->mutex);
    return status == RK_CANNOT_WAIT ? RK_NO_MEMORY : status;
}

static bool has_room(const rk__wire *wire) {
    return rk__wire_backlog(wire) <= RK_BACKLOG_LIMIT / 2;
}

rk_status rk__wire_await_room(rk_proc *self, rk__wire *wire, rk_pe pe, int64_t deadline) {
    if (RK_LIKELY(rk__wire_backlog(wire) <= RK_BACKLOG_LIMIT) || self->no_yield)
        return RK_OK;
    return rk__wire_await(self, wire, pe, has_room, deadline);
}

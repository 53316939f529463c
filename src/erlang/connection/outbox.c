/* outbox.c: framing and fragments. A large binary stays where it is until its turn comes. */
#include "erlang/connection/outbox.h"

#include "erlang/settings.h"
#include "memory/pool.h"

#include <string.h>

enum {
    LENGTH_SIZE = 4,
    LANES_IN_A_BATCH = 4
};

/* A signal that is not framed yet, and how much of it has been copied out. */
typedef struct {
    rk__node node;
    size_t allocated; /* with the bytes that follow it, if the encoder owns none */
    rk__encoder encoder;
    size_t control_size;
    rk_term sender;
    size_t left, own_at, splice, splice_at;
    uint64_t sequence; /* zero until its first fragment has gone */
} piece;

typedef struct {
    rk__node node;
    rk_term sender;
    rk__list pieces; /* never empty */
} lane;

rk_status rk__encode_signal(rk__encoded *packet, rk_term sender, rk_term control, rk_term payload) {
    rk__encoder *encoder = &packet->encoder;
    encoder->bytes = (rk__vector)RK_VECTOR_IN(packet->room);
    encoder->splices = (rk__vector){0};
    encoder->splice_from = encoder->spliced_size = 0;
    encoder->features = 0;
    encoder->unsigned_zeros = false;
    encoder->max_size = rk__settings.options.max_message;
    packet->sender = sender;
    rk_status status = rk__encode(encoder, control);
    packet->control_size = encoder->bytes.used;
    if (status != RK_OK || rk__is_none(payload))
        return status;
    encoder->splice_from = RK_FRAGMENT_SIZE;
    encoder->max_size = rk__max(encoder->max_size - packet->control_size, 1);
    return rk__encode(encoder, payload);
}

void rk__encoded_free(rk__encoded *packet) {
    if (packet->encoder.bytes.owned || packet->encoder.splices.owned)
        rk__encoder_free(&packet->encoder);
}

/* Takes over what the packet owns. */
static piece *piece_new(rk__encoded *packet) {
    rk__encoder *encoder = &packet->encoder;
    size_t used = encoder->bytes.used, inline_size = encoder->bytes.owned ? 0 : used;
    piece *made = rk__pool_alloc(sizeof *made + inline_size);
    if (!made)
        return NULL;
    *made = (piece){.allocated = sizeof *made + inline_size,
                    .encoder = *encoder,
                    .control_size = packet->control_size,
                    .sender = packet->sender,
                    .left = used + encoder->spliced_size};
    if (inline_size)
        made->encoder.bytes.items = memcpy(made + 1, encoder->bytes.items, used);
    encoder->bytes = encoder->splices = (rk__vector){0};
    return made;
}

static void piece_free(piece *done) {
    rk__encoder_free(&done->encoder);
    rk__pool_free(done, done->allocated);
}

/* Null if there is none. */
static piece *first_piece(const rk__list *pieces) {
    return pieces->first ? RK_CONTAINER_OF(pieces->first, piece, node) : NULL;
}

static piece *pop_piece(rk__list *pieces) {
    return pieces->first ? RK_CONTAINER_OF(rk__list_pop(pieces), piece, node) : NULL;
}

static void copy_out(piece *from, uint8_t *to, size_t size) {
    const rk__encoder *encoder = &from->encoder;
    const rk__splice *splices = encoder->splices.items;
    from->left -= size;
    for (size_t step; size > 0; to += step, size -= step) {
        bool spliced = from->splice < encoder->splices.used / sizeof *splices;
        size_t own_end = spliced ? splices[from->splice].at : encoder->bytes.used;
        if (!spliced || from->own_at < own_end) {
            step = rk__min(size, own_end - from->own_at);
            memcpy(to, (const uint8_t *)encoder->bytes.items + from->own_at, step);
            from->own_at += step;
            continue;
        }
        const rk__splice *splice = &splices[from->splice];
        step = rk__min(size, splice->size - from->splice_at);
        memcpy(to, splice->bytes + from->splice_at, step);
        if ((from->splice_at += step) == splice->size) {
            from->splice++;
            from->splice_at = 0;
        }
    }
}

/* Adds a frame of `size` bytes, and returns them for the caller to fill. */
static uint8_t *new_frame(rk__vector *frames, size_t size) {
    uint8_t *frame = rk__vector_push(frames, LENGTH_SIZE + size);
    return frame ? rk__put_be(frame, LENGTH_SIZE, size) : NULL;
}

/* Adds a frame with a header that names no cached atoms, and returns the `size` bytes after it. */
static uint8_t *new_whole_frame(rk__vector *frames, size_t size) {
    static const uint8_t header[] = {RK_EXTERNAL_VERSION, RK_HEADER_WHOLE, 0};
    uint8_t *frame = new_frame(frames, sizeof header + size);
    return frame ? (uint8_t *)memcpy(frame, header, sizeof header) + sizeof header : NULL;
}

static bool frame_whole(rk__vector *frames, piece *signal) {
    uint8_t *at = new_whole_frame(frames, signal->left);
    if (at)
        copy_out(signal, at, signal->left);
    return at != NULL;
}

/* Writes the next part of a frame in the form that has no header: some of the control message, or
 * some of the payload. */
static bool frame_pass_through(rk__vector *frames, piece *signal) {
    size_t control_left = signal->control_size - rk__min(signal->own_at, signal->control_size);
    size_t size = rk__min(control_left ? control_left : signal->left, RK_FRAGMENT_SIZE);
    bool first = signal->own_at == 0, payload_is_next = size == control_left && size < signal->left;
    uint8_t *at = rk__vector_push(frames, (first ? LENGTH_SIZE + 2 : 0) + size + payload_is_next);
    if (!at)
        return false;
    if (first) {
        at = rk__put_be(at, LENGTH_SIZE, 2 + signal->left + (signal->left > signal->control_size));
        *at++ = RK_PASS_THROUGH;
        *at++ = RK_EXTERNAL_VERSION;
    }
    copy_out(signal, at, size);
    if (payload_is_next)
        at[size] = RK_EXTERNAL_VERSION;
    return true;
}

/* Fragments count down to 1, and the first holds all of the control message. */
static bool frame_fragment(rk__outbox *outbox, rk__vector *frames, piece *signal) {
    bool first = signal->sequence == 0;
    size_t size = rk__min(signal->left, RK_FRAGMENT_SIZE + (first ? signal->control_size : 0));
    if (first && size == signal->left)
        return frame_whole(frames, signal);
    uint8_t *at = new_frame(frames, 2 + 2 * sizeof(uint64_t) + first + size);
    if (!at)
        return false;
    if (first)
        signal->sequence = ++outbox->last_sequence;
    *at++ = RK_EXTERNAL_VERSION;
    *at++ = first ? RK_HEADER_FIRST : RK_HEADER_NEXT;
    at = rk__put_be(at, sizeof(uint64_t), signal->sequence);
    at = rk__put_be(at, sizeof(uint64_t),
                    1 + (signal->left - size + RK_FRAGMENT_SIZE - 1) / RK_FRAGMENT_SIZE);
    if (first)
        *at++ = 0;
    copy_out(signal, at, size);
    return true;
}

static bool is_small(const rk__outbox *outbox, rk_term sender, size_t size) {
    return size <= RK_FRAGMENT_SIZE &&
           !(outbox->lanes.first && rk__table_find(&outbox->lane_of_sender, sender.bits));
}

static lane *lane_for(rk__outbox *outbox, rk_term sender) {
    lane *own = (lane *)rk__table_value(&outbox->lane_of_sender, sender.bits);
    if (own || !(own = rk__pool_zalloc(sizeof *own)))
        return own;
    if (!rk__table_set(&outbox->lane_of_sender, sender.bits, (uintptr_t)own)) {
        rk__pool_free(own, sizeof *own);
        return NULL;
    }
    own->sender = sender;
    rk__list_append(&outbox->lanes, &own->node);
    return own;
}

/* keep_in, frame_now and place take over the piece. */

static void keep_in(rk__outbox *outbox, rk__list *pieces, piece *signal) {
    rk__list_append(pieces, &signal->node);
    outbox->size += signal->left;
}

static bool frame_next(rk__outbox *outbox, rk__vector *frames, piece *signal) {
    return outbox->fragments ? frame_fragment(outbox, frames, signal)
                             : frame_pass_through(frames, signal);
}

static bool frame_now(rk__outbox *outbox, piece *signal) {
    size_t before = outbox->frames.used;
    while (signal->left > 0 && frame_next(outbox, &outbox->frames, signal)) {
    }
    outbox->size += outbox->frames.used - before;
    bool framed = signal->left == 0;
    piece_free(signal);
    return framed;
}

static bool place(rk__outbox *outbox, piece *signal) {
    if (!outbox->open) {
        keep_in(outbox, &outbox->early, signal);
        return true;
    }
    rk_term sender = outbox->fragments ? signal->sender : rk__small(0);
    if (is_small(outbox, sender, signal->left))
        return frame_now(outbox, signal);
    lane *own = lane_for(outbox, sender);
    if (own)
        keep_in(outbox, &own->pieces, signal);
    else
        piece_free(signal);
    return own != NULL;
}

bool rk__frame_small(rk__vector *frames, const rk__encoded *packet) {
    size_t size = packet->encoder.bytes.used;
    bool fits = size <= RK_FRAGMENT_SIZE && packet->encoder.spliced_size == 0;
    uint8_t *at = fits ? new_whole_frame(frames, size) : NULL;
    if (at)
        memcpy(at, packet->encoder.bytes.items, size);
    return at != NULL;
}

bool rk__outbox_add_frames(rk__outbox *outbox, const rk__vector *frames) {
    void *at = rk__vector_push(&outbox->frames, frames->used);
    if (at) {
        memcpy(at, frames->items, frames->used);
        outbox->size += frames->used;
    }
    return at != NULL;
}

bool rk__outbox_add(rk__outbox *outbox, rk__encoded *packet) {
    size_t size = packet->encoder.bytes.used, before = outbox->frames.used;
    if (RK_UNLIKELY(!outbox->fragments || packet->encoder.spliced_size > 0 ||
                    !is_small(outbox, packet->sender, size))) {
        piece *signal = piece_new(packet);
        return signal && place(outbox, signal);
    }
    bool framed = rk__frame_small(&outbox->frames, packet);
    outbox->size += outbox->frames.used - before;
    return framed;
}

bool rk__outbox_open(rk__outbox *outbox, bool fragments) {
    outbox->open = true;
    outbox->fragments = fragments;
    outbox->size = 0;
    for (piece *signal; (signal = pop_piece(&outbox->early));)
        if (!place(outbox, signal))
            return false;
    return true;
}

/* Frames about one fragment's worth of a lane. */
static bool serve(rk__outbox *outbox, lane *turn, rk__vector *batch) {
    size_t goal = batch->used + RK_FRAGMENT_SIZE;
    for (piece *signal; batch->used < goal && (signal = first_piece(&turn->pieces));) {
        size_t before = signal->left;
        if (!frame_next(outbox, batch, signal))
            return false;
        outbox->size -= before - signal->left;
        if (signal->left == 0)
            piece_free(pop_piece(&turn->pieces));
    }
    return true;
}

static void free_pieces(rk__list *pieces) {
    for (piece *signal; (signal = pop_piece(pieces));)
        piece_free(signal);
}

/* The lane has already left the list of lanes. */
static void lane_free(rk__outbox *outbox, lane *done) {
    rk__table_pop(&outbox->lane_of_sender, done->sender.bits);
    free_pieces(&done->pieces);
    rk__pool_free(done, sizeof *done);
}

bool rk__outbox_take(rk__outbox *outbox, rk__vector *batch) {
    rk__vector spare = *batch;
    *batch = outbox->frames;
    outbox->frames = spare;
    outbox->size -= batch->used;
    for (int i = 0; i < LANES_IN_A_BATCH && outbox->lanes.first; i++) {
        lane *turn = RK_CONTAINER_OF(rk__list_pop(&outbox->lanes), lane, node);
        bool served = serve(outbox, turn, batch);
        if (turn->pieces.first)
            rk__list_append(&outbox->lanes, &turn->node);
        else
            lane_free(outbox, turn);
        if (!served)
            return false;
    }
    return true;
}

void rk__outbox_clear(rk__outbox *outbox) {
    free_pieces(&outbox->early);
    while (outbox->lanes.first)
        lane_free(outbox, RK_CONTAINER_OF(rk__list_pop(&outbox->lanes), lane, node));
    rk__vector_free(&outbox->frames);
    *outbox = (rk__outbox){0};
}

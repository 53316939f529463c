/* frames.c: lengths, headers and fragments. Memory is taken only for bytes that have arrived. */
#include "erlang/connection/frames.h"

#include "erlang/settings.h"
#include "rookery.h"
#include "term/core/data.h"

enum {
    LENGTH_SIZE = 4,
    HEADERS_SIZE = 32, /* the most that a frame has besides a message */
    FRAGMENT_HEADER_SIZE = 2 + 2 * sizeof(uint64_t),
    FRAGMENT_COST = 128, /* what keeping one takes, besides its bytes */
    PARTIAL_MESSAGES = 4 /* how many of the largest size may be under way at once */
};

/* Part of a binary. The binary keeps the bytes in place for as long as it is in a local. */
typedef struct {
    rk_term binary;
    const uint8_t *bytes;
    size_t size;
} span;

static span all_of(rk_term binary) {
    return (span){binary, rk_binary_bytes(binary), rk_binary_size(binary)};
}

void rk__frames_init(rk_proc *self, rk__frames *frames) {
    size_t allowance = rk__settings.options.max_new_atoms;
    *frames = (rk__frames){.decoder = {.new_atoms = allowance, .new_origins = allowance},
                           .partial = rk_map_new(self)};
}

static const char *decode(rk_proc *self, rk__decoder *decoder, bool versioned, rk_term *term) {
    if (versioned &&
        (decoder->at == decoder->size || decoder->bytes[decoder->at++] != RK_EXTERNAL_VERSION))
        return "a term has no version byte";
    rk_status status = rk__decode(self, decoder, term);
    if (status == RK_OK)
        return NULL;
    return status == RK_NO_MEMORY ? rk_status_text(status) : decoder->error.cause;
}

static bool is_flat(rk_term control) {
    if (!rk__boxed_is(control, RK_BOX_TUPLE))
        return false;
    for (size_t i = 0; i < rk__field_count(control); i++)
        if (!rk__is_immediate(rk__field(control, i)))
            return false;
    return true;
}

static const char *decode_control(rk_proc *self, rk__frames *frames, bool versioned,
                                  rk_term *control) {
    rk__decoder *decoder = &frames->decoder;
    size_t start = decoder->at;
    if (frames->last_size > 0 && frames->last_size <= decoder->size - start &&
        memcmp(decoder->bytes + start, frames->last_bytes, frames->last_size) == 0) {
        decoder->at += frames->last_size;
        *control = frames->last_control;
        return NULL;
    }
    const char *fault = decode(self, decoder, versioned, control);
    if (!fault && decoder->at - start <= sizeof frames->last_bytes && is_flat(*control)) {
        frames->last_control = *control;
        frames->last_size = decoder->at - start;
        memcpy(frames->last_bytes, decoder->bytes + start, frames->last_size);
    }
    return fault;
}

/* `at` is just past the tag of the header, or of a frame that has none. */
static const char *decode_message(rk_proc *self, rk__frames *frames, span message, size_t at,
                                  bool has_header, rk__arrival *got) {
    rk__decoder *decoder = &frames->decoder;
    decoder->bytes = message.bytes;
    decoder->size = message.size;
    decoder->owner = message.size > RK_FRAGMENT_SIZE
                         ? ((const rk__binary_box *)rk__address(message.binary))->shared
                         : NULL;
    if (has_header && (at == decoder->size || decoder->bytes[at++] != 0))
        return "a header is cut short, or uses the atom cache, which was not agreed";
    decoder->at = at;
    const char *fault = decode_control(self, frames, !has_header, &got->control);
    if (!fault && decoder->at < decoder->size)
        fault = decode(self, decoder, !has_header, &got->payload);
    RK_KEEP_ALIVE(message.binary);
    return fault || decoder->at == decoder->size ? fault : "bytes follow the message";
}

static const char *take_fragment(rk_proc *self, rk__frames *frames, span frame, rk_term *whole) {
    if (frame.size < FRAGMENT_HEADER_SIZE)
        return "a fragment's header is cut short";
    bool first = frame.bytes[1] == RK_HEADER_FIRST;
    uint64_t number = rk__get_be(frame.bytes + 2 + sizeof(uint64_t), sizeof(uint64_t));
    rk_term sequence = rk_uint(self, rk__get_be(frame.bytes + 2, sizeof(uint64_t)));
    rk_term so_far = rk_map_get(frames->partial, sequence), parts = RK_NIL;
    size_t before = 0, added = frame.size - FRAGMENT_HEADER_SIZE;
    if (number == 0 || (first ? !rk_is_none(so_far)
                              : !rk_match(self, so_far, "{%, %, %}", number, &before, &parts)))
        return "a fragment is out of sequence";

    size_t limit = rk__settings.options.max_message + HEADERS_SIZE;
    size_t cost = rk__max(added, FRAGMENT_COST);
    if (before + cost > limit + FRAGMENT_COST)
        return "a message is larger than max_message";
    if ((frames->partial_size += cost) > PARTIAL_MESSAGES * limit)
        return "unfinished messages take more than four times max_message";
    size_t offset = (size_t)(frame.bytes - rk_binary_bytes(frame.binary)) + FRAGMENT_HEADER_SIZE;
    parts = rk_cons(self, rk_binary_slice(self, frame.binary, offset, added), parts);
    if (number > 1) {
        frames->partial = rk_map_put(self, frames->partial, sequence,
                                     rk_make(self, "{%, %, %}", number - 1, before + cost, parts));
        return NULL;
    }
    frames->partial = rk_map_remove(self, frames->partial, sequence);
    frames->partial_size -= before + cost;
    *whole = rk_iolist_flatten(self, rk_reverse(self, parts));
    return NULL;
}

/* Returns null, or what is wrong with the frame. */
static const char *take_frame(rk_proc *self, rk__frames *frames, span frame, rk__arrival *got) {
    if (frame.bytes[0] == RK_PASS_THROUGH)
        return decode_message(self, frames, frame, 1, false, got);
    int tag = frame.bytes[0] == RK_EXTERNAL_VERSION && frame.size > 1 ? frame.bytes[1] : 0;
    if (tag == RK_HEADER_WHOLE)
        return decode_message(self, frames, frame, 2, true, got);
    if (tag != RK_HEADER_FIRST && tag != RK_HEADER_NEXT)
        return "a frame has an unknown header";
    rk_term whole = RK_NONE;
    const char *fault = take_fragment(self, frames, frame, &whole);
    return rk_is_none(whole) ? fault : decode_message(self, frames, all_of(whole), 0, true, got);
}

void rk__frames_feed(rk__frames *frames, rk_term binary) {
    frames->input = binary;
    frames->input_at = 0;
}

/* How many bytes the frame that begins with these is known to take, with its length. */
static size_t extent_of(const uint8_t *bytes, size_t size) {
    return LENGTH_SIZE + (size < LENGTH_SIZE ? 0 : rk__get_be(bytes, LENGTH_SIZE));
}

/* Finds the next frame, with its length. RK_NOT_FOUND if more input is needed; or RK_LIMIT. */
static rk_status cut(rk_proc *self, rk__frames *frames, span *frame) {
    rk_builder *torn = &frames->torn;
    rk__bytes input = rk__lend_bytes(frames->input);
    for (;;) {
        const uint8_t *rest = input.bytes + frames->input_at;
        size_t left = input.size - frames->input_at;
        size_t extent = torn->size ? extent_of(torn->bytes, torn->size) : extent_of(rest, left);
        if (extent > rk__settings.options.max_message + HEADERS_SIZE)
            return RK_LIMIT;
        if (RK_LIKELY(torn->size == 0 && extent <= left)) {
            frames->input_at += extent;
            *frame = (span){frames->input, rest, extent};
            return RK_OK;
        }
        if (torn->size == extent) {
            *frame = all_of(rk_builder_finish(self, torn));
            return RK_OK;
        }
        if (left == 0)
            return RK_NOT_FOUND;
        size_t step = rk__min(left, extent - torn->size);
        rk_builder_append(self, torn, rest, step);
        frames->input_at += step;
    }
}

rk__arrival rk__frames_next(rk_proc *self, rk__frames *frames) {
    rk__arrival got = {.kind = RK_ARRIVED_SIGNAL};
    while (!got.fault && rk__is_none(got.control)) {
        span frame;
        rk_status status = cut(self, frames, &frame);
        if (status == RK_NOT_FOUND)
            return (rk__arrival){.kind = RK_ARRIVED_NOTHING};
        if (status != RK_OK)
            got.fault = "a frame is larger than max_message";
        else if (frame.size == LENGTH_SIZE)
            return (rk__arrival){.kind = RK_ARRIVED_TICK};
        else
            got.fault = take_frame(
                self, frames,
                (span){frame.binary, frame.bytes + LENGTH_SIZE, frame.size - LENGTH_SIZE}, &got);
    }
    if (got.fault)
        got.kind = RK_ARRIVED_FAULT;
    return got;
}

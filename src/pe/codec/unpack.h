/* unpack.h: turning the words of a frame into terms, where they lie. Nothing in them is trusted. */
#ifndef RK_PE_CODEC_UNPACK_H
#define RK_PE_CODEC_UNPACK_H

#include "pe/routing/peer.h"
#include "pe/transport.h"
#include "util/vector.h"

typedef struct {
    rk__peer *peer;
    const rk__frame *frame;
    rk__word *at, *end;
    rk__vector objects; /* of the term being read, as terms */
    rk__vector held;    /* a reference to each shared object that it has made */
    rk_term first_objects[32];
} rk__unpacker;

/* Starts after the frame's head. */
static inline void rk__unpacker_begin(rk__unpacker *in, rk__peer *peer, const rk__frame *frame) {
    in->peer = peer;
    in->frame = frame;
    in->at = frame->words + 1;
    in->end = frame->words + frame->word_count;
    in->objects = (rk__vector)RK_VECTOR_IN(in->first_objects);
    in->held = (rk__vector){0};
}

static inline bool rk__unpacker_is_done(const rk__unpacker *in) {
    return in->at == in->end;
}

/* Reads the next term, which lies outside any heap and is valid until rk__unpacker_end, and the
 * weight that its sender gave it. Fails with RK_INVALID, RK_NO_MEMORY or RK_LIMIT. */
rk_status rk__unpack(rk__unpacker *in, rk_term *term, size_t *weight);

/* Reads the rest of an ATOMS message. Fails as rk__unpack. */
rk_status rk__unpack_atoms(rk__unpacker *in);

void rk__unpacker_end(rk__unpacker *in);

#endif

/* unpack.c: one pass over a term's objects. Each is checked and made whole before the next, and can
 * refer only to those before it, so whatever a check looks at has already passed its own. */
#include "pe/codec/unpack.h"

#include "memory/slots.h"
#include "pe/codec/frame.h"
#include "pe/codec/shape.h"
#include "pe/port/export.h"
#include "term/core/atom.h"
#include "term/core/data.h"
#include "term/identity/origin.h"

/* Fields */

static bool read_atom(const rk__unpacker *in, rk_term *atom) {
    if (rk__payload(*atom) < RK_PREDEFINED_ATOM_COUNT)
        return true;
    atom->bits = rk__table_value(&in->peer->atoms, atom->bits);
    return atom->bits != 0;
}

/* Whether a PE could have made this pid or reference. */
static bool is_identifier(rk_term term) {
    if (rk__immediate_is(term, RK_IMM_PID) || rk__immediate_is(term, RK_IMM_TIMER))
        return rk__is_slot_id(rk__payload(term));
    return rk__immediate_is(term, RK_IMM_REF);
}

static rk_status read_identifier(const rk__unpacker *in, rk_term *field) {
    bool ours = field->bits & RK_WIRE_YOURS;
    field->bits &= ~(rk__word)RK_WIRE_YOURS;
    if (!is_identifier(*field))
        return RK_INVALID;
    return ours ? RK_OK : rk__peer_identifier(in->peer, *field, field);
}

static RK_ALWAYS_INLINE rk_status read_field(const rk__unpacker *in, rk__word *word) {
    rk_term field = rk__term(*word);
    if (rk__is_small(field) || rk__is_nil(field))
        return RK_OK;
    rk_status status = RK_OK;
    if ((field.bits & RK_TAG_MASK) == 0) {
        size_t count = in->objects.used / sizeof field;
        size_t index = count - (field.bits >> RK_WIRE_SHIFT);
        if (RK_UNLIKELY(index >= count))
            return RK_INVALID;
        field = ((const rk_term *)in->objects.items)[index];
    } else if (rk__is_atom(field)) {
        status = read_atom(in, &field) ? RK_OK : RK_INVALID;
    } else {
        status = read_identifier(in, &field);
    }
    *word = field.bits;
    return status;
}

/* Objects that do not travel as they are */

static rk_status read_foreign(const rk__unpacker *in, const rk__word *object, size_t length,
                              rk_term *term) {
    rk__wire_foreign wire;
    if (length != RK_WORDS_OF(wire))
        return RK_INVALID;
    memcpy(&wire, object, sizeof wire);
    bool of_pe = rk__is_small_within(wire.node, 0, RK_MAX_PES - 1);
    if ((of_pe ? wire.creation != RK_PE_CREATION
               : !rk__is_atom(wire.node) || !read_atom(in, &wire.node)) ||
        (wire.kind != RK_IMM_REMOTE_PID && wire.kind != RK_IMM_PE_REF))
        return RK_INVALID;
    rk_status status =
        rk__remote_pid((rk__origin){wire.node, wire.creation, wire.high}, wire.id, term);
    if (status != RK_OK)
        return status;
    *term = rk__immediate((rk__immediate_kind)wire.kind, rk__payload(*term));
    rk__home home = rk__home_of(*term);
    bool is_pid = wire.kind == RK_IMM_REMOTE_PID;
    bool sound = home.pe < 0 ? is_pid && !of_pe
                             : home.pe != rk__own_pe && is_identifier(home.term) &&
                                   rk__immediate_is(home.term, RK_IMM_PID) == is_pid;
    return sound ? RK_OK : RK_INVALID;
}

/* Takes over a reference to `shared`, which is null if memory has run out. */
static bool hold(rk__unpacker *in, rk__shared *shared) {
    rk__shared **slot = shared ? rk__vector_push(&in->held, sizeof(rk__shared *)) : NULL;
    if (slot)
        *slot = shared;
    else if (shared)
        rk__shared_release(shared);
    return slot != NULL;
}

static rk_status read_binary(rk__unpacker *in, rk__word *object, size_t length) {
    rk__wire_binary wire;
    if (length < RK_WORDS_OF(wire))
        return RK_INVALID;
    memcpy(&wire, object, sizeof wire);
    rk__binary_box box = {rk__header(RK_BOX_BINARY, RK_WORDS_OF(box) - 1, 0), .size = wire.size};
    if (wire.blob > 0) {
        if (wire.blob > in->frame->blob_count || in->frame->blobs[wire.blob - 1].size != wire.size)
            return RK_INVALID;
        box.shared = in->frame->blobs[wire.blob - 1].shared;
        box.bytes = in->frame->blobs[wire.blob - 1].bytes;
    } else {
        if (wire.size >= RK_BLOB_MIN || length != RK_WORDS_OF(wire) + rk__words_for(wire.size))
            return RK_INVALID;
        if (!hold(in, box.shared = rk__shared_bytes(wire.size)))
            return RK_NO_MEMORY;
        box.bytes = memcpy(box.shared->data, object + RK_WORDS_OF(wire), wire.size);
    }
    memcpy(object, &box, sizeof box);
    return RK_OK;
}

static rk_status read_placeholder(rk__unpacker *in, rk__word *object, size_t length) {
    rk__wire_placeholder wire;
    if (length != RK_WORDS_OF(wire))
        return RK_INVALID;
    memcpy(&wire, object, sizeof wire);
    if (!rk__is_port_name(wire.pe, wire.id) || wire.export > RK_MAX_PORT_ID ||
        !rk__is_window(wire.window))
        return RK_INVALID;
    rk__inport *inport = rk__import((rk__port_name){in->peer->pe, wire.export},
                                    rk__port_named(wire.pe, wire.id), (uint32_t)wire.window);
    if (!inport || !hold(in, &inport->shared))
        return RK_NO_MEMORY;
    rk__placeholder_box box = {rk__header(RK_BOX_PLACEHOLDER, RK_WORDS_OF(box) - 1, 0),
                               &inport->shared, wire.pe, wire.id};
    memcpy(object, &box, sizeof box);
    return RK_OK;
}

/* Terms */

static RK_ALWAYS_INLINE rk_status read_object(rk__unpacker *in, rk__word *object, size_t length,
                                              rk_term *term) {
    bool boxed = rk__is_header(*object);
    *term = boxed ? rk__boxed_at(object) : rk__cons_at(object);
    if (boxed && rk__header_is_raw(*object)) {
        switch (rk__header_kind(*object)) {
        case RK_WIRE_FOREIGN:
            return read_foreign(in, object, length, term);
        case RK_BOX_BINARY:
            return read_binary(in, object, length);
        case RK_BOX_PLACEHOLDER:
            return read_placeholder(in, object, length);
        default:
            return rk__is_well_shaped(*term) ? RK_OK : RK_INVALID;
        }
    }
    for (size_t at = boxed; at < length; at++) {
        rk_status status = read_field(in, &object[at]);
        if (RK_UNLIKELY(status != RK_OK))
            return status;
    }
    return !boxed || (uint16_t)*object == RK_BOX_TUPLE || rk__is_well_shaped(*term) ? RK_OK
                                                                                    : RK_INVALID;
}

rk_status rk__unpack(rk__unpacker *in, rk_term *term, size_t *weight) {
    in->objects.used = 0;
    while (in->end - in->at >= 2) {
        rk__word *object = in->at;
        if (rk__header_kind(*object) == RK_WIRE_END) {
            in->at += 2;
            *weight = rk__header_size(*object);
            rk_status status = read_field(in, &object[1]);
            *term = rk__term(object[1]);
            return status;
        }
        size_t length = rk__object_words(*object);
        if (RK_UNLIKELY(length > (size_t)(in->end - object)))
            break;
        in->at += length;
        rk_term made;
        rk_status status = read_object(in, object, length, &made);
        if (RK_UNLIKELY(status != RK_OK))
            return status;
        rk_term *slot = rk__vector_push(&in->objects, sizeof *slot);
        if (RK_UNLIKELY(!slot))
            return RK_NO_MEMORY;
        *slot = made;
    }
    return RK_INVALID;
}

rk_status rk__unpack_atoms(rk__unpacker *in) {
    while (!rk__unpacker_is_done(in)) {
        const rk__word *at = in->at;
        size_t left = (size_t)(in->end - at);
        if (left < 2 || !rk__is_atom(rk__term(at[0])) || at[1] > (left - 2) * sizeof *at)
            return RK_INVALID;
        rk_term atom;
        rk_status status = rk_try_atom((const char *)(at + 2), at[1], &atom);
        if (status != RK_OK)
            return status;
        if (!rk__table_set(&in->peer->atoms, at[0], atom.bits))
            return RK_NO_MEMORY;
        in->at += 2 + rk__words_for(at[1]);
    }
    return RK_OK;
}

void rk__unpacker_end(rk__unpacker *in) {
    for (rk__shared **shared; (shared = rk__vector_pop(&in->held, sizeof(rk__shared *)));)
        rk__shared_release(*shared);
    if (in->held.owned)
        rk__vector_free(&in->held);
    if (in->objects.owned)
        rk__vector_free(&in->objects);
}

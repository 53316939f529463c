/* binary_pattern.c: see binary_pattern.h.
 *
 * A match walks the segments once to test, and again to bind. Each field is laid out on the C stack
 * as a term, so that argument.c compares and stores it as it does any other. Building also takes
 * two passes: one finds the sizes, and the other writes into a single allocation.
 */
#include "term/pattern/binary_pattern.h"

#include "heap/heap.h"
#include "rookery/binary.h"
#include "rookery/heap.h"
#include "term/pattern/argument.h"
#include "util/utf8.h"

/* Compiling */

#define KIND(name) (1U << RK_ARG_##name)
#define INTO_INTEGERS (2 * KIND(INTO_UINT64) - KIND(INTO_INT8))

const char *rk__segment_wants(const rk__bits_segment *segment, const uint8_t *kinds, size_t *arg) {
    static const struct {
        unsigned kinds;
        const char *wanted;
    } types[] = {
        [RK_BITS_INTEGER] = {KIND(INT) | KIND(UINT) | KIND(BOOL) | KIND(INTO_BOOL) | INTO_INTEGERS,
                             "an integer or a bool, or its segment needs /binary or /float"},
        [RK_BITS_UTF8] = {KIND(INT) | KIND(UINT) | INTO_INTEGERS, "an integer, for /utf8"},
        [RK_BITS_FLOAT] = {KIND(FLOAT) | KIND(INTO_FLOAT) | KIND(INTO_DOUBLE),
                           "a double or a float, for /float"},
        [RK_BITS_BINARY] = {KIND(TEXT) | KIND(BYTES) | KIND(INTO_TEXT) | KIND(INTO_BYTES),
                            "a term, text or bytes, for /binary"}};
    *arg = segment->value.index;
    if (segment->value.kind == RK_OPERAND_ARG &&
        !(1U << kinds[*arg] & (types[segment->type].kinds | KIND(TERM) | KIND(INTO_TERM))))
        return types[segment->type].wanted;
    *arg = segment->size.index;
    if (segment->size.kind == RK_OPERAND_ARG && !(1U << kinds[*arg] & (KIND(INT) | KIND(UINT))))
        return "an integer, since it is a size";
    return NULL;
}

static bool is_value(const rk__bits_segment *segment, const uint8_t *kinds) {
    return segment->value.kind == RK_OPERAND_ARG && !rk__kind_binds(kinds[segment->value.index]);
}

void rk__segment_limits_uses(const rk__bits_segment *segment, const uint8_t *kinds,
                             rk__program *program) {
    if (segment->type != RK_BITS_LITERAL && segment->value.kind == RK_OPERAND_NONE)
        program->cannot_make = "only a match can skip with _";
    if (segment->size.kind == RK_OPERAND_NAME && segment->type != RK_BITS_BINARY)
        program->cannot_make = "in building, a named field can only be the size of a binary";
    if (segment->type == RK_BITS_BINARY && segment->is_open && !segment->is_last &&
        !is_value(segment, kinds) && (segment[1].type != RK_BITS_LITERAL || segment[1].bits % 8))
        program->cannot_match = "a piece with no size must come last, or before literal bytes";
}

/* What matching and building share */

static const rk__bits_segment *first_segment(const rk__binary_pattern *pattern) {
    return &pattern->syntax->segments[pattern->node->value];
}

static const rk__bits_segment *next_segment(const rk__bits_segment *segment) {
    return segment->is_last ? NULL : segment + 1;
}

static const uint8_t *literal_of(const rk__binary_pattern *pattern,
                                 const rk__bits_segment *segment) {
    return (const uint8_t *)pattern->syntax->literals + segment->literal;
}

/* The value argument of a segment as a term, with a bool as 0 or 1. */
static rk_term value_of(const rk__binary_pattern *pattern, const rk__bits_segment *segment,
                        rk__value_room *room) {
    rk_arg_kind kind = pattern->kinds[segment->value.index];
    rk_arg arg = pattern->args[segment->value.index];
    return kind == RK_ARG_BOOL ? rk__small(arg.integer != 0) : rk__argument_value(kind, arg, room);
}

/* The size in bits of a segment that has one. False if it is negative or absurd. */
static bool size_of(const rk__binary_pattern *pattern, const rk__bits_segment *segment,
                    const int64_t *names, size_t *bits) {
    int64_t units = segment->size.kind == RK_OPERAND_ARG
                        ? pattern->args[segment->size.index].integer
                    : segment->size.kind == RK_OPERAND_NAME ? names[segment->size.index]
                                                            : 0;
    if (units < 0 || units > (int64_t)RK_MAX_OBJECT_BYTES)
        return false;
    int64_t total = units * segment->unit + segment->bits;
    *bits = (size_t)total;
    return total >= 0;
}

/* Matching */

typedef struct {
    const rk__binary_pattern *pattern;
    rk_term binary;
    const uint8_t *bytes;
    size_t at, end; /* in bits */
    int64_t names[RK_MAX_SIZE_NAMES];
} cursor;

/* The bytes of a piece that has no size: those of its value, or up to the literal that follows it,
 * or the rest. A literal that ends the pattern is looked for only at the end. */
static bool find_extent(const cursor *c, const rk__bits_segment *segment, size_t *size) {
    const uint8_t *start = c->bytes + c->at / 8;
    *size = (c->end - c->at) / 8;
    if (is_value(segment, c->pattern->kinds)) {
        rk__value_room room;
        rk_term value = value_of(c->pattern, segment, &room);
        *size = rk__is_binary(value) ? rk__bytes_of(value).size : 0;
    } else if (!segment->is_last) {
        const rk__bits_segment *next = segment + 1;
        size_t length = (size_t)next->bits / 8;
        if (length > *size)
            return false;
        const uint8_t *stop = next->is_last
                                  ? start + *size - length
                                  : memmem(start, *size, literal_of(c->pattern, next), length);
        if (!stop)
            return false;
        *size = (size_t)(stop - start);
    }
    return true;
}

static bool has_literal(const cursor *c, const uint8_t *literal, size_t bits) {
    size_t done = c->at % 8 == 0 ? bits - bits % 8 : 0;
    if (memcmp(c->bytes + c->at / 8, literal, done / 8) != 0)
        return false;
    for (size_t width; done < bits; done += width) {
        width = rk__min(bits - done, 64);
        if (rk__get_bits(c->bytes, c->at + done, width) != rk__get_bits(literal, done, width))
            return false;
    }
    return true;
}

static rk_term number_at(const cursor *c, const rk__bits_segment *segment, size_t bits,
                         rk__value_room *room) {
    rk_arg raw = {.natural =
                      rk__in_segment_order(segment, rk__get_bits(c->bytes, c->at, bits), bits)};
    if (segment->type == RK_BITS_FLOAT) {
        raw.real = rk__float_from_bits(raw.natural, bits);
        return rk__argument_value(RK_ARG_FLOAT, raw, room);
    }
    if (!segment->is_signed || bits == 0)
        return rk__argument_value(RK_ARG_UINT, raw, room);
    raw.integer = (int64_t)(raw.natural << (64 - bits)) >> (64 - bits);
    return rk__argument_value(RK_ARG_INT, raw, room);
}

/* Moves past one segment, and returns its field: `[]` if there is none to look at, and RK_NONE if
 * the binary does not go on with such a segment. */
static rk_term take_field(cursor *c, const rk__bits_segment *segment, rk__value_room *room) {
    size_t left = c->end - c->at, bits = 0;
    rk_term field = RK_NIL;
    if (segment->type == RK_BITS_UTF8) {
        uint32_t character = 0;
        if (left > 0)
            bits = 8 * rk__utf8_decode(c->bytes + c->at / 8, left / 8, &character);
        c->at += bits;
        return bits > 0 ? rk__small(character) : RK_NONE;
    }
    if (segment->is_open ? !find_extent(c, segment, &bits)
                         : !size_of(c->pattern, segment, c->names, &bits))
        return RK_NONE;
    bits *= segment->is_open ? 8 : 1;
    if (bits > left)
        return RK_NONE;
    if (segment->type == RK_BITS_LITERAL)
        field = has_literal(c, literal_of(c->pattern, segment), bits) ? RK_NIL : RK_NONE;
    else if (segment->type == RK_BITS_BINARY)
        field = rk__binary_in(room, c->bytes + c->at / 8, bits / 8);
    else if (segment->value.kind != RK_OPERAND_NONE)
        field = bits <= 64 ? number_at(c, segment, bits, room) : RK_NONE;
    c->at += bits;
    if (segment->value.kind == RK_OPERAND_NAME &&
        !rk__to_int64(field, &c->names[segment->value.index]))
        return RK_NONE;
    return field;
}

static cursor start_of(const rk__binary_pattern *pattern, rk_term binary) {
    rk__bytes whole = rk__bytes_of(binary);
    return (cursor){pattern, binary, whole.bytes, .end = 8 * whole.size};
}

/* A `bool *` takes the fields 0 and 1. */
static rk_term as_bound(rk_arg_kind kind, rk_term field) {
    bool is_bit = rk__same(field, rk__small(0)) || rk__same(field, rk__small(1));
    return kind == RK_ARG_INTO_BOOL && is_bit ? rk_bool(rk__small_value(field)) : field;
}

static bool accepts(const rk__binary_pattern *pattern, const rk__bits_segment *segment,
                    rk_term field) {
    rk_arg_kind kind = pattern->kinds[segment->value.index];
    if (rk__kind_binds(kind))
        return rk__argument_fits(kind, pattern->args[segment->value.index], as_bound(kind, field));
    rk__value_room room;
    rk_term value = value_of(pattern, segment, &room);
    return rk__same(field, value) || rk_equal(field, value);
}

bool rk__binary_matches(const rk__binary_pattern *pattern, rk_term binary) {
    cursor c = start_of(pattern, binary);
    for (const rk__bits_segment *at = first_segment(pattern); at; at = next_segment(at)) {
        rk__value_room room;
        rk_term field = take_field(&c, at, &room);
        if (rk__is_none(field) ||
            (at->value.kind == RK_OPERAND_ARG && !accepts(pattern, at, field)))
            return false;
    }
    return c.at == c.end;
}

/* The field that `c` has just passed, as a term of the running process. */
static rk_term field_in_heap(const cursor *c, rk_term field) {
    if (rk__is_immediate(field))
        return field;
    rk_proc *self = (rk_proc *)RK_CONTAINER_OF(rk__running_task(), rk__mutator, task);
    if (rk__is_binary(field)) {
        size_t size = rk__bytes_of(field).size;
        return rk_binary_slice(self, c->binary, c->at / 8 - size, size);
    }
    return rk__boxed_at(memcpy(rk__alloc(self, 2), rk__address(field), 2 * sizeof(rk__word)));
}

void rk__binary_bind(const rk__binary_pattern *pattern, rk_term binary) {
    cursor c = start_of(pattern, binary);
    for (const rk__bits_segment *at = first_segment(pattern); at; at = next_segment(at)) {
        rk__value_room room;
        rk_term field = take_field(&c, at, &room);
        if (rk__is_none(field)) /* binding has overwritten text that the pattern compares with */
            break;
        if (at->value.kind != RK_OPERAND_ARG || is_value(at, pattern->kinds))
            continue;
        rk_arg_kind kind = pattern->kinds[at->value.index];
        rk_arg arg = pattern->args[at->value.index];
        if (kind == RK_ARG_INTO_BYTES)
            rk__lend_bytes(binary);
        if (arg.out)
            rk__argument_store(kind, arg,
                               kind == RK_ARG_INTO_TERM ? field_in_heap(&c, field)
                                                        : as_bound(kind, field));
    }
    RK_KEEP_ALIVE(binary);
}

/* Building */

typedef struct {
    const rk__binary_pattern *pattern;
    const rk_pattern *site;
    int64_t names[RK_MAX_SIZE_NAMES];
    size_t namers[RK_MAX_SIZE_NAMES]; /* the number, from 1, of the argument that set each name */
    uint8_t *bytes;                   /* null in the pass that only measures */
    size_t at;                        /* in bits */
} writer;

RK_NORETURN static void refuse(const writer *w, rk__operand arg, const char *cause) {
    rk__fail_site(w->site, arg.index + 1, cause);
}

static void put_bits(writer *w, size_t width, uint64_t value) {
    if (w->bytes)
        rk__put_bits(w->bytes, w->at, width, value);
    w->at += width;
}

static void put_bytes(writer *w, const uint8_t *bytes, size_t bits) {
    size_t done = w->at % 8 == 0 ? bits - bits % 8 : 0;
    if (w->bytes)
        memcpy(w->bytes + w->at / 8, bytes, done / 8);
    w->at += done;
    for (size_t width; done < bits; done += width) {
        width = rk__min(bits - done, 64);
        put_bits(w, width, rk__get_bits(bytes, done, width));
    }
}

/* A piece whose size is a named field gives that field its value. */
static void put_piece(writer *w, const rk__bits_segment *segment, rk_term value) {
    if (!rk__is_binary(value))
        refuse(w, segment->value, "is not a binary");
    rk__bytes piece = rk__bytes_of(value);
    size_t bits = 8 * piece.size, name = segment->size.index;
    if (piece.size > RK_MAX_OBJECT_BYTES)
        refuse(w, segment->value, "is too large");
    if (segment->size.kind == RK_OPERAND_NAME && w->namers[name] == 0) {
        w->names[name] = ((int64_t)bits - segment->bits) / segment->unit;
        w->namers[name] = segment->value.index + 1;
    }
    if (!segment->is_open &&
        (!size_of(w->pattern, segment, w->names, &bits) || bits / 8 != piece.size))
        refuse(w, segment->value, "does not have the size of its segment");
    put_bytes(w, piece.bytes, bits);
}

static void put_character(writer *w, const rk__bits_segment *segment, rk_term value) {
    uint64_t character;
    if (!rk__to_uint64(value, &character) || !rk__is_character(character))
        refuse(w, segment->value, "is not a Unicode character");
    uint8_t bytes[RK_UTF8_MAX];
    put_bytes(w, bytes, 8 * rk__utf8_encode((uint32_t)character, bytes));
}

/* Stores the two's complement of `value`, if that is an integer that `width` bits hold. */
static bool integer_to_bits(rk_term value, size_t width, uint64_t *bits) {
    int64_t integer;
    if (rk__to_uint64(value, bits))
        return rk__fits_bits(*bits, false, width);
    if (!rk__to_int64(value, &integer))
        return false;
    *bits = (uint64_t)integer;
    return rk__fits_bits(-*bits, true, width);
}

static void put_number(writer *w, const rk__bits_segment *segment, rk_term value) {
    size_t width = 0;
    uint64_t bits = 0;
    if (!size_of(w->pattern, segment, w->names, &width) || width > 64)
        refuse(w, segment->size, "is not the size of an integer of up to 64 bits");
    if (segment->type == RK_BITS_INTEGER && !integer_to_bits(value, width, &bits))
        refuse(w, segment->value, "is not an integer that fits its segment");
    if (segment->type == RK_BITS_FLOAT &&
        (!rk__boxed_is(value, RK_BOX_FLOAT) ||
         !rk__float_to_bits(rk__float_value(value), width, &bits)))
        refuse(w, segment->value, "is not a float that fits its segment");
    put_bits(w, width, rk__in_segment_order(segment, bits, width));
}

/* The field's value is known only in the second pass. */
static void put_named_size(writer *w, const rk__bits_segment *segment) {
    size_t name = segment->value.index, width = 0;
    uint64_t size = (uint64_t)w->names[name];
    if (!size_of(w->pattern, segment, w->names, &width) || width > 64)
        refuse(w, segment->size, "is not the size of an integer of up to 64 bits");
    if (!rk__fits_bits(size << segment->is_signed, false, width))
        rk__fail_site(w->site, w->namers[name], "is too long for the field that gives its size");
    put_bits(w, width, rk__in_segment_order(segment, size, width));
}

static void put_segments(writer *w) {
    rk__value_room room;
    w->at = 0;
    for (const rk__bits_segment *at = first_segment(w->pattern); at; at = next_segment(at))
        if (at->type == RK_BITS_LITERAL)
            put_bytes(w, literal_of(w->pattern, at), (size_t)at->bits);
        else if (at->value.kind == RK_OPERAND_NAME)
            put_named_size(w, at);
        else if (at->type == RK_BITS_BINARY)
            put_piece(w, at, value_of(w->pattern, at, &room));
        else if (at->type == RK_BITS_UTF8)
            put_character(w, at, value_of(w->pattern, at, &room));
        else
            put_number(w, at, value_of(w->pattern, at, &room));
}

rk_term rk__binary_make(rk_proc *self, const rk__binary_pattern *pattern, const rk_pattern *site) {
    writer w = {pattern, site};
    put_segments(&w);
    rk_term binary = rk__binary_new(self, w.at / 8, &w.bytes);
    put_segments(&w);
    return binary;
}

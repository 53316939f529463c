/* argument.c: what each kind of argument equals, accepts and stores. */
#include "term/pattern/argument.h"

#include "platform/float_mode.h"
#include "rookery/binary.h"
#include "term/core/atom.h"
#include "term/pattern/program.h"

#include <float.h>
#include <math.h>

/* Arguments that are values */

static rk_term number_in(rk__value_room *room, rk__box_kind kind, bool negative, rk__word payload) {
    room->words[0] = rk__header(kind, 1, negative);
    room->words[1] = payload;
    return rk__boxed_at(room);
}

rk_term rk__binary_in(rk__value_room *room, const void *bytes, size_t size) {
    rk__word header = rk__header(RK_BOX_BINARY, sizeof(rk__binary_box) / sizeof(rk__word) - 1, 0);
    room->binary = (rk__binary_box){.header = header, .bytes = size > 0 ? bytes : "", .size = size};
    return rk__boxed_at(room);
}

rk_term rk__argument_value(rk_arg_kind kind, rk_arg arg, rk__value_room *room) {
    switch (kind) {
    case RK_ARG_INT:
    case RK_ARG_UINT: {
        bool negative = kind == RK_ARG_INT && arg.integer < 0;
        if (negative ? arg.integer >= RK_SMALL_MIN : arg.natural <= (uint64_t)RK_SMALL_MAX)
            return rk__small(arg.integer);
        return number_in(room, RK_BOX_BIG, negative, negative ? -arg.natural : arg.natural);
    }
    case RK_ARG_FLOAT:
        return number_in(room, RK_BOX_FLOAT, false, arg.natural);
    case RK_ARG_BOOL:
        return rk_bool(arg.integer != 0);
    case RK_ARG_TEXT:
        return rk__binary_in(room, arg.in, strlen(arg.in));
    case RK_ARG_BYTES: {
        const rk_bytes_arg *bytes = arg.in;
        return rk__binary_in(room, bytes->data, bytes->size);
    }
    case RK_ARG_ATOM:
        return rk_existing_atom(arg.in, strlen(arg.in));
    default:
        return arg.term;
    }
}

/* Arguments that bind */

static bool fits_integer(rk__integer_type type, rk_term term) {
    RK_ASSERT(type.size > 0);
    unsigned spare = 64 - 8U * type.size;
    int64_t integer;
    uint64_t natural;
    if (type.is_signed)
        return rk__to_int64(term, &integer) && integer <= INT64_MAX >> spare &&
               integer >= INT64_MIN >> spare;
    return rk__to_uint64(term, &natural) && natural <= UINT64_MAX >> spare;
}

static RK_NOINLINE bool fits_float(rk_term number) {
    RK_DEFAULT_FLOAT_MODE();
    double magnitude = fabs(rk__float_fence(rk__float_value(number)));
    volatile bool fits = !isfinite(magnitude) || magnitude <= (double)FLT_MAX;
    return fits;
}

static bool fits_text(const rk_into_text_arg *into, rk__bytes text) {
    return text.size < into->size && !memchr(text.bytes, 0, text.size);
}

bool rk__argument_fits(rk_arg_kind kind, rk_arg arg, rk_term term) {
    switch (kind) {
    case RK_ARG_INTO_TERM:
        return true;
    case RK_ARG_INTO_DOUBLE:
        return rk__boxed_is(term, RK_BOX_FLOAT);
    case RK_ARG_INTO_FLOAT:
        return rk__boxed_is(term, RK_BOX_FLOAT) && fits_float(term);
    case RK_ARG_INTO_BOOL:
        return rk_is_bool(term);
    case RK_ARG_INTO_ATOM:
        return rk__is_atom(term);
    case RK_ARG_INTO_TEXT:
        return rk__is_binary(term) && fits_text(arg.in, rk__bytes_of(term));
    case RK_ARG_INTO_BYTES:
        return rk__is_binary(term);
    default:
        return fits_integer(rk__integer_type_of(kind), term);
    }
}

/* An integer that fits 64 bits, in two's complement. */
static uint64_t integer_bits(rk_term integer) {
    if (rk__is_small(integer))
        return (uint64_t)rk__small_value(integer);
    uint64_t magnitude = rk__big_limbs(integer)[0];
    return rk__big_is_negative(integer) ? -magnitude : magnitude;
}

static RK_NOINLINE void store_float(volatile float *into, rk_term number) {
    RK_DEFAULT_FLOAT_MODE();
    *into = (float)rk__float_fence(rk__float_value(number));
}

static void store_text(const rk_into_text_arg *into, rk__bytes text) {
    if (into->buffer)
        *(char *)mempcpy(into->buffer, text.bytes, text.size) = '\0';
}

static void store_bytes(const rk_into_bytes_arg *into, rk__bytes binary) {
    if (into->data)
        memcpy(into->data, &binary.bytes, sizeof binary.bytes);
    rk__keep_in_memory(into->data);
    if (into->size)
        *into->size = binary.size;
}

void rk__argument_store(rk_arg_kind kind, rk_arg arg, rk_term term) {
    switch (kind) {
    case RK_ARG_INTO_TERM:
        *(rk_term *)arg.out = term;
        break;
    case RK_ARG_INTO_DOUBLE:
        *(double *)arg.out = rk__float_value(term);
        break;
    case RK_ARG_INTO_FLOAT:
        store_float(arg.out, term);
        break;
    case RK_ARG_INTO_BOOL:
        *(bool *)arg.out = rk__same(term, RK_ATOM(true));
        break;
    case RK_ARG_INTO_ATOM:
        *(const char **)arg.out = rk__atom_text(term)->bytes;
        break;
    case RK_ARG_INTO_TEXT:
        store_text(arg.in, rk__bytes_of(term));
        break;
    case RK_ARG_INTO_BYTES:
        store_bytes(arg.in, rk__lend_bytes(term));
        break;
    default:
        rk__store_integer(arg.out, rk__integer_type_of(kind).size, integer_bits(term));
        break;
    }
}

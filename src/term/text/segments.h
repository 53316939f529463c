/* segments.h: the segments of `<<...>>`, as the reader leaves them, and access to a binary's bits.
 *
 * Literals that follow one another are joined into one segment. A binary of literals alone is no
 * list of segments at all, but an RK_NODE_LITERAL.
 */
#ifndef RK_TERM_TEXT_SEGMENTS_H
#define RK_TERM_TEXT_SEGMENTS_H

#include "platform/compiler.h"

/* The most named fields in one binary. */
#define RK_MAX_SIZE_NAMES 8

typedef enum {
    RK_BITS_INTEGER,
    RK_BITS_FLOAT,
    RK_BITS_UTF8,
    RK_BITS_BINARY,
    RK_BITS_LITERAL
} rk__bits_type;

/* What stands for a segment's value, or for the part of its size that varies. */
typedef struct {
    enum {
        RK_OPERAND_NONE, /* as a value, `_` or a literal */
        RK_OPERAND_ARG,  /* `%`; `index` is its number in the pattern */
        RK_OPERAND_NAME  /* a named field; `index` is its number in the binary */
    } kind;
    size_t index;
} rk__operand;

/* Its size in bits is `bits`, plus `unit` times the value of `size`. A size that varies does so by
 * whole bytes, so the reader knows where in a byte each segment starts. */
typedef struct {
    rk__bits_type type;
    rk__operand value, size;
    int64_t bits;
    unsigned unit;
    size_t literal; /* for RK_BITS_LITERAL, the offset of its bytes among the syntax's literals */
    bool is_signed, is_little;
    bool is_open; /* it has no size: a binary that was given none, or a character */
    bool is_last;
} rk__bits_segment;

/* A field of 64 bits that starts inside a byte lies in nine. */
typedef unsigned __int128 rk__bit_window;

static inline rk__bit_window rk__low_bits(rk__bit_window window, size_t width) {
    return window & (((rk__bit_window)1 << width) - 1);
}

/* The `width` bits, at most 64, that start at bit `at`. The first is the most significant. */
static inline uint64_t rk__get_bits(const uint8_t *bytes, size_t at, size_t width) {
    size_t end = at + width;
    rk__bit_window window = 0;
    for (size_t i = at / 8; i < (end + 7) / 8; i++)
        window = window << 8 | bytes[i];
    return (uint64_t)rk__low_bits(window >> -end % 8, width);
}

/* Writes the low `width` bits of `value` at bit `at`, and clears the rest of their last byte. */
static inline void rk__put_bits(uint8_t *bytes, size_t at, size_t width, uint64_t value) {
    size_t end = at + width;
    rk__bit_window window = rk__low_bits(value, width) << -end % 8;
    for (size_t i = (end + 7) / 8; i > at / 8; window >>= 8) {
        i--;
        bytes[i] = (uint8_t)(8 * i < at ? bytes[i] | window : window);
    }
}

/* Converts between the order of a segment's bytes and the usual one, in either direction. */
static inline uint64_t rk__in_segment_order(const rk__bits_segment *segment, uint64_t value,
                                            size_t width) {
    return segment->is_little && width > 0 ? __builtin_bswap64(value) >> (64 - width) : value;
}

/* Whether `width` bits hold an integer, as either a signed or an unsigned one. */
static inline bool rk__fits_bits(uint64_t magnitude, bool negative, size_t width) {
    if (width == 0)
        return magnitude == 0;
    uint64_t most = UINT64_MAX >> (64 - width);
    return magnitude <= (negative ? most / 2 + 1 : most);
}

/* Stores the bits of a float of 32 or 64 bits. False if `value` is finite, and too large. */
bool rk__float_to_bits(double value, size_t width, uint64_t *bits);
double rk__float_from_bits(uint64_t bits, size_t width);

#endif

/* foreign.h: the layouts of terms that mostly come from Erlang. Each holds only terms, in the order
 * in which Erlang compares them, so heaps copy them and compare.c walks them as they do tuples.
 */
#ifndef RK_TERM_CORE_FOREIGN_H
#define RK_TERM_CORE_FOREIGN_H

#include "term/core/data.h"

/* RK_BOX_BIT_STRING: bits that are not a whole number of bytes. */
enum {
    RK_BITS_BYTES,   /* a binary, whose last byte is filled up with zeros */
    RK_BITS_IN_LAST, /* from 1 to 7 */
    RK_BITS_FIELDS
};

/* RK_BOX_FUN. Its aux says which of the next two layouts it has. */
enum {
    RK_FUN_CLOSURE,
    RK_FUN_EXPORT
};

enum {
    RK_FUN_MODULE,
    RK_EXPORT_NAME,
    RK_EXPORT_ARITY,
    RK_EXPORT_FIELDS
};

enum {
    RK_CLOSURE_INDEX = RK_FUN_MODULE + 1,
    RK_CLOSURE_OLD_UNIQ,
    RK_CLOSURE_FREE,  /* a tuple of the values that it closes over */
    RK_CLOSURE_ARITY, /* from here on the fields are not compared */
    RK_CLOSURE_DIGEST,
    RK_CLOSURE_OLD_INDEX,
    RK_CLOSURE_CREATOR,
    RK_CLOSURE_FIELDS
};

/* RK_BOX_PORT and RK_BOX_REMOTE_REF. The number is in pieces of 32 bits, highest first. */
#define RK_REF_MAX_PIECES 5
enum {
    RK_ID_NODE,
    RK_ID_CREATION,
    RK_ID_NUMBER,
    RK_PORT_FIELDS = RK_ID_NUMBER + 2,
    RK_REF_PIECES_SENT = RK_ID_NUMBER + RK_REF_MAX_PIECES, /* not compared */
    RK_REF_FIELDS
};

/* RK_BOX_RECORD: a native record, as of OTP 29. */
enum {
    RK_RECORD_MODULE,
    RK_RECORD_NAME,
    RK_RECORD_EXPORTED, /* 0 or 1 */
    RK_RECORD_NAMES,    /* a tuple of atoms, in the order of the record's definition */
    RK_RECORD_VALUES,   /* a tuple of as many terms */
    RK_RECORD_FIELDS
};

static inline uint32_t rk__field_number(rk_term boxed, size_t index) {
    return (uint32_t)rk__small_value(rk__field(boxed, index));
}

static inline uint64_t rk__port_number(rk_term port) {
    return (uint64_t)rk__field_number(port, RK_ID_NUMBER) << 32 |
           rk__field_number(port, RK_ID_NUMBER + 1);
}

/* Piece 0 is the lowest. */
static inline uint32_t rk__ref_piece(rk_term remote_ref, size_t index) {
    return rk__field_number(remote_ref, RK_REF_PIECES_SENT - 1 - index);
}

/* The fields of an object that decide its order and its hash. The rest are kept only so that it
 * goes back as it came. */
static inline size_t rk__compared_fields(rk_term boxed) {
    if (rk__kind(boxed) == RK_BOX_REMOTE_REF)
        return RK_REF_PIECES_SENT;
    if (rk__kind(boxed) == RK_BOX_FUN && rk__aux(boxed) == RK_FUN_CLOSURE)
        return RK_CLOSURE_ARITY;
    return rk__field_count(boxed);
}

/* The bytes of a binary or a bit string. */
static inline rk_term rk__padded(rk_term bits) {
    return rk__kind(bits) == RK_BOX_BIT_STRING ? rk__field(bits, RK_BITS_BYTES) : bits;
}

static inline unsigned rk__bits_in_last_byte(rk_term bits) {
    return rk__kind(bits) == RK_BOX_BIT_STRING ? rk__field_number(bits, RK_BITS_IN_LAST) : 8;
}

/* An object with a copy of `count` fields. */
rk_term rk__object(rk_proc *self, rk__box_kind kind, unsigned aux, size_t count,
                   const rk_term *fields);

#endif

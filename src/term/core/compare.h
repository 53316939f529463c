/* compare.h: the two orders of terms. Comparing works on any thread, in or out of a heap, and
 * allocates in no heap. A deep term needs pool memory; if there is none, the calling process ends.
 */
#ifndef RK_TERM_CORE_COMPARE_H
#define RK_TERM_CORE_COMPARE_H

#include "term/core/atom.h"

#include <string.h>

typedef enum {
    RK_BY_VALUE, /* rk_compare's: 1 and 1.0 are level */
    RK_AS_KEYS   /* that of map keys: integers before floats, -0.0 before 0.0; level means equal */
} rk__ordering;

/* Orders two terms that are not identical. */
int rk__order_distinct(rk_term a, rk_term b, rk__ordering ordering);

/* Orders two integers or floats. */
int rk__order_numbers(rk_term a, rk_term b, rk__ordering ordering);

static inline int rk__order_bytes(const void *a, size_t a_size, const void *b, size_t b_size) {
    int order = memcmp(a, b, rk__min(a_size, b_size));
    return order ? RK_ORDER_OF(order, 0) : RK_ORDER_OF(a_size, b_size);
}

/* UTF-8 sorts bytewise as its characters do, and most names differ in their first 8 bytes. */
static inline int rk__order_atoms(rk_term a, rk_term b) {
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
                   "the swap puts the first byte on top");
    const rk__string *x = rk__atom_text(a);
    const rk__string *y = rk__atom_text(b);
    uint64_t x_start;
    uint64_t y_start;
    memcpy(&x_start, x->bytes, sizeof x_start);
    memcpy(&y_start, y->bytes, sizeof y_start);
    if (RK_LIKELY(x_start != y_start))
        return __builtin_bswap64(x_start) < __builtin_bswap64(y_start) ? -1 : 1;
    return rk__order_bytes(x->bytes, x->size, y->bytes, y->size);
}

/* Returns -1, 0 or 1. */
static inline int rk__order(rk_term a, rk_term b, rk__ordering ordering) {
    if (rk__same(a, b))
        return 0;
    if (rk__is_small(a) && rk__is_small(b))
        return (int64_t)a.bits < (int64_t)b.bits ? -1 : 1;
    if (rk__is_atom(a) && rk__is_atom(b))
        return rk__order_atoms(a, b);
    return rk__order_distinct(a, b, ordering);
}

/* Whether only an identical word can equal `term`. A reference also equals its alias. */
static inline bool rk__equals_only_itself(rk_term term) {
    return rk__is_immediate(term) && !rk__immediate_is(term, RK_IMM_REF) &&
           !rk__immediate_is(term, RK_IMM_PE_REF);
}

#endif

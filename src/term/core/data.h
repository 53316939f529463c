/* data.h: unchecked access to numbers, tuples, lists, binaries and references, for code that has
 * already looked at the type. Maps are in term/map/map.h.
 */
#ifndef RK_TERM_CORE_DATA_H
#define RK_TERM_CORE_DATA_H

#include "heap/alloc.h"
#include "rookery/term.h"

#include <string.h>

/* No address space has more bytes, and a sum of a few such sizes does not wrap. */
#define RK_MAX_OBJECT_BYTES ((size_t)1 << 48)

/* The words after the header of a boxed term: for a tuple, its elements. */
static inline const rk_term *rk__fields(rk_term boxed) {
    return (const rk_term *)(rk__address(boxed) + 1);
}

static inline size_t rk__field_count(rk_term boxed) {
    return rk__header_size(*rk__address(boxed));
}

static inline rk__box_kind rk__kind(rk_term boxed) {
    return rk__header_kind(*rk__address(boxed));
}

static inline unsigned rk__aux(rk_term boxed) {
    return rk__header_aux(*rk__address(boxed));
}

/* Allocates a boxed object, whose `count` fields the caller must fill before it allocates again. */
static RK_ALWAYS_INLINE rk__word *rk__alloc_boxed(rk_proc *self, rk__box_kind kind, size_t count,
                                                  unsigned aux) {
    rk__word *object = rk__alloc(self, 1 + count);
    object[0] = rk__header(kind, count, aux);
    return object;
}

/* Whether `words` can be allocated at once. A hot constructor hands the other case to a function of
 * its own, and so saves no registers. */
static RK_ALWAYS_INLINE bool rk__has_room(rk_proc *self, size_t words) {
    const rk__heap *heap = rk__heap_of(self);
    return words <= ((uintptr_t)heap->limit - (uintptr_t)heap->top) / sizeof(rk__word);
}

/* Numbers. An RK_BOX_BIG never holds a value that fits a small integer, nor a zero top limb. */

static inline double rk__float_value(rk_term number) {
    double value;
    memcpy(&value, rk__fields(number), sizeof value);
    return value;
}

/* Floats are compared and classified by their bits, so that no mode of the user's can trap, or take
 * a tiny one for zero. The magnitudes are in the order of the values, with every NaN above
 * infinity. */
#define RK_FLOAT_SIGN ((uint64_t)1 << 63)
#define RK_FLOAT_INFINITY ((uint64_t)0x7FF << 52)

static inline uint64_t rk__float_bits(rk_term number) {
    return rk__field(number, 0).bits;
}

static inline bool rk__float_is_nan(uint64_t bits) {
    return (bits & ~RK_FLOAT_SIGN) > RK_FLOAT_INFINITY;
}

static inline const uint64_t *rk__big_limbs(rk_term big) {
    return rk__address(big) + 1;
}

static inline bool rk__big_is_negative(rk_term big) {
    return rk__aux(big) != 0;
}

/* Whether `term`, which may be anything, is an integer from 0 to 255. */
static inline bool rk__is_byte(rk_term term) {
    return (term.bits & ~(rk__small(UINT8_MAX).bits ^ RK_TAG_SMALL)) == RK_TAG_SMALL;
}

/* Whether `term`, which may be anything, is an integer in range; if so, stores it. */
bool rk__to_int64(rk_term term, int64_t *value);
bool rk__to_uint64(rk_term term, uint64_t *value);

/* Lists */

static inline bool rk__is_nil(rk_term term) {
    return term.bits == RK_IMM_NIL;
}

static inline rk_term rk__head(rk_term cell) {
    return rk__term(rk__address(cell)[0]);
}

static inline rk_term rk__tail(rk_term cell) {
    return rk__term(rk__address(cell)[1]);
}

/* The length of a proper list. Anything else is a `badarg` of `function`, which wanted
 * `expected`. */
size_t rk__length(const char *function, const char *expected, rk_term list);

/* Copies the items of a list to an array with room for them. */
static inline void rk__copy_items(rk_term list, rk_term *items) {
    for (; rk__is_cons(list); list = rk__tail(list))
        *items++ = rk__head(list);
}

/* A list of `count` items that ends in `tail`. The caller keeps the array `items` alive. */
rk_term rk__list_onto(rk_proc *self, size_t count, const rk_term *items, rk_term tail);

/* Binaries. The unused bytes of an RK_BOX_BYTES may hold anything. */

typedef struct {
    const uint8_t *bytes;
    size_t size;
} rk__bytes;

static inline bool rk__is_binary(rk_term term) {
    return rk__is_boxed(term) &&
           (rk__kind(term) == RK_BOX_BYTES || rk__kind(term) == RK_BOX_BINARY);
}

static inline rk__bytes rk__bytes_of(rk_term binary) {
    if (rk__kind(binary) == RK_BOX_BYTES)
        return (rk__bytes){(const uint8_t *)rk__fields(binary),
                           rk__field_count(binary) * sizeof(rk__word) - rk__aux(binary)};
    const rk__binary_box *box = (const rk__binary_box *)rk__address(binary);
    return (rk__bytes){box->bytes, box->size};
}

/* As rk__bytes_of, for a pointer that goes to the user, who may keep it out of the collector's
 * sight. The bytes then stay where they are while the term is in a local variable. */
static inline rk__bytes rk__lend_bytes(rk_term binary) {
    if (rk__kind(binary) == RK_BOX_BINARY && rk__is_movable(binary.bits) && !rk__aux(binary))
        *rk__address(binary) = rk__header(RK_BOX_BINARY, rk__field_count(binary), RK_BINARY_LENT);
    return rk__bytes_of(binary);
}

/* Makes the compiler keep the user's `variable` in memory, where the collector sees it, for as long
 * as it is in scope: even if link-time optimisation shows that nothing reads it. */
static inline void rk__keep_in_memory(void *variable) {
    __asm__ volatile("" : : "r"(variable) : "memory");
}

/* A binary of `size` unset bytes, for the caller to fill before anyone reads it. */
rk_term rk__binary_new(rk_proc *self, size_t size, uint8_t **bytes);

/* A binary of bytes inside `shared`, copied if they are few. Takes over one reference, on failure
 * too. */
rk_term rk__binary_of_shared(rk_proc *self, rk__shared *shared, const uint8_t *bytes, size_t size);

/* References. An alias stands for its plain reference; any other term is returned as it is. */
static inline rk_term rk__unaliased(rk_term term) {
    return rk__boxed_is(term, RK_BOX_ALIAS) ? rk__field(term, 0) : term;
}

static inline bool rk__is_tuple_of(rk_term term, size_t count) {
    return rk__boxed_is(term, RK_BOX_TUPLE) && rk__field_count(term) == count;
}

#endif

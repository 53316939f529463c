/* word.h: how a term is laid out in 64-bit words.
 *
 *   ...pppp c00   a boxed object: a header, then its payload     c: in no heap (a constant)
 *   ...pppp c10   a list cell: two terms, no header
 *   ...iiii i01   an integer of 62 bits
 *   size:48 aux:8 kind:5 011   a header; never a term
 *   payload:56 kind:5 111      any other immediate
 *
 * Zero is RK_NONE, and never appears inside an object. Objects never change once they are
 * filled in, so none points to an object younger than itself.
 * Programs have the layout of integers, cells and tuples compiled in, by rookery/inline.h.
 * Design: docs/design/heaps.md
 */
#ifndef RK_HEAP_WORD_H
#define RK_HEAP_WORD_H

#include "platform/compiler.h"

typedef uint64_t rk__word;

enum {
    RK_TAG_CONS = 2,
    RK_TAG_CONSTANT = 4,
    RK_TAG_SMALL = 1,
    RK_TAG_HEADER = 3,
    RK_TAG_IMMEDIATE = 7,
    RK_TAG_MASK = 7
};

/* The low byte of an immediate that is not an integer. */
#define RK_IMMEDIATE(n) ((n) << 3 | RK_TAG_IMMEDIATE)
typedef enum {
    RK_IMM_NIL = RK_IMMEDIATE(0),
    RK_IMM_ATOM = RK_IMMEDIATE(1),       /* an index into the atom table */
    RK_IMM_PID = RK_IMMEDIATE(2),        /* slot:26 generation:20 of the process table */
    RK_IMM_REMOTE_PID = RK_IMMEDIATE(3), /* origin:24 id:32 */
    RK_IMM_REF = RK_IMMEDIATE(4),        /* a serial number */
    RK_IMM_TIMER = RK_IMMEDIATE(5),      /* a reference: slot:26 generation:20 of the timer table */
    RK_IMM_PE_REF = RK_IMMEDIATE(6)      /* a reference of another PE: origin:24 id:32 */
} rk__immediate_kind;

/* The low byte of a header. It is all that the heap knows of an object: below 16 the payload is
 * terms, from 16 it is raw, and from 24 its first word points to an rk__shared. */
#define RK_BOXED(n) ((n) << 3 | RK_TAG_HEADER)
typedef enum {
    RK_BOX_TUPLE = RK_BOXED(0),
    RK_BOX_MAP = RK_BOXED(1),   /* see term/map/map.h */
    RK_BOX_ALIAS = RK_BOXED(3), /* a reference that is a destination: its RK_IMM_REF, its pid */
    RK_BOX_BIT_STRING = RK_BOXED(4), /* for these five, see term/core/foreign.h */
    RK_BOX_FUN = RK_BOXED(5),
    RK_BOX_PORT = RK_BOXED(6),
    RK_BOX_REMOTE_REF = RK_BOXED(7),
    RK_BOX_RECORD = RK_BOXED(8),
    RK_BOX_CHANNEL = RK_BOXED(9), /* the PE, id and window of its placeholder, as integers */

    RK_BOX_FLOAT = RK_BOXED(16),
    RK_BOX_BIG = RK_BOXED(17),     /* magnitude in limbs, lowest first; aux is 1 if negative */
    RK_BOX_BYTES = RK_BOXED(18),   /* a binary of up to 64 bytes; aux counts the unused ones */
    RK_BOX_FILLER = RK_BOXED(22),  /* dead space beside a pinned object */
    RK_BOX_FORWARD = RK_BOXED(23), /* only while copying: the upper 56 bits are the copy */

    RK_BOX_BINARY = RK_BOXED(24),     /* an rk__binary_box */
    RK_BOX_RESOURCE = RK_BOXED(25),   /* an rk__handle_box */
    RK_BOX_PLACEHOLDER = RK_BOXED(26) /* an rk__placeholder_box */
} rk__box_kind;

#define RK_SMALL_MAX (((int64_t)1 << 61) - 1)
#define RK_SMALL_MIN (-((int64_t)1 << 61))
#define RK_INLINE_BINARY_MAX ((size_t)64)

typedef struct {
    rk__word header;
    struct rk__shared *shared;
} rk__handle_box;

/* `shared` is an inport. The rest is the PE and id that it was made with, and is its identity. */
typedef struct {
    rk__word header;
    struct rk__shared *shared;
    rk_term pe, id;
} rk__placeholder_box;

/* Bytes that lie somewhere inside `shared`. The collector may copy a small slice out of a large
 * object, unless the user may hold a pointer to it: which RK_BINARY_LENT, in aux, says. */
#define RK_BINARY_LENT 1U
typedef struct {
    rk__word header;
    struct rk__shared *shared;
    const uint8_t *bytes;
    size_t size;
} rk__binary_box;

static inline rk_term rk__term(rk__word word) {
    return (rk_term){word};
}

/* Identity, which for immediates is equality. */
static inline bool rk__same(rk_term a, rk_term b) {
    return a.bits == b.bits;
}

static inline bool rk__is_none(rk_term term) {
    return term.bits == 0;
}

/* Immediates */

static inline bool rk__is_immediate(rk_term term) {
    return term.bits & 1;
}

static inline bool rk__is_small(rk_term term) {
    return (term.bits & 3) == RK_TAG_SMALL;
}

static inline bool rk__fits_small(int64_t n) {
    return n >= RK_SMALL_MIN && n <= RK_SMALL_MAX;
}

static inline rk_term rk__small(int64_t n) {
    return rk__term((rk__word)n << 2 | RK_TAG_SMALL);
}

static inline int64_t rk__small_value(rk_term term) {
    return (int64_t)term.bits >> 2;
}

static inline rk_term rk__immediate(rk__immediate_kind kind, uint64_t payload) {
    return rk__term(payload << 8 | kind);
}

static inline bool rk__immediate_is(rk_term term, rk__immediate_kind kind) {
    return (uint8_t)term.bits == kind;
}

static inline uint64_t rk__payload(rk_term term) {
    return term.bits >> 8;
}

/* Headers */

/* `size` counts the words after the header. */
static inline rk__word rk__header(rk__box_kind kind, size_t size, unsigned aux) {
    return (rk__word)size << 16 | (rk__word)aux << 8 | kind;
}

static inline bool rk__is_header(rk__word word) {
    return (word & RK_TAG_MASK) == RK_TAG_HEADER;
}

static inline rk__box_kind rk__header_kind(rk__word header) {
    return (rk__box_kind)(uint8_t)header;
}

static inline size_t rk__header_size(rk__word header) {
    return header >> 16;
}

static inline unsigned rk__header_aux(rk__word header) {
    return (uint8_t)(header >> 8);
}

static inline bool rk__header_is_raw(rk__word header) {
    return (uint8_t)header >= RK_BOXED(16);
}

static inline bool rk__header_is_handle(rk__word header) {
    return (uint8_t)header >= RK_BOXED(24);
}

/* The length in words of the object that starts with `first`. */
static inline size_t rk__object_words(rk__word first) {
    return rk__is_header(first) ? rk__header_size(first) + 1 : 2;
}

/* Pointers */

/* Whether a word of an object points into a heap. RK_NONE must be ruled out first. */
static inline bool rk__is_movable(rk__word word) {
    return (word & (1 | RK_TAG_CONSTANT)) == 0;
}

static inline rk__word *rk__address(rk_term term) {
    return (rk__word *)(term.bits & ~(rk__word)RK_TAG_MASK);
}

/* The movable `term`, for a copy of its object that lies at `copy`. */
static inline rk_term rk__moved_to(rk_term term, const rk__word *copy) {
    return rk__term((rk__word)copy | (term.bits & RK_TAG_CONS));
}

static inline bool rk__is_cons(rk_term term) {
    return (term.bits & 3) == RK_TAG_CONS;
}

static inline rk_term rk__cons_at(const rk__word *cell) {
    return rk__term((rk__word)cell | RK_TAG_CONS);
}

static inline bool rk__is_boxed(rk_term term) {
    return (term.bits & 3) == 0 && term.bits != 0;
}

static inline rk_term rk__boxed_at(const void *object) {
    return rk__term((rk__word)object);
}

static inline bool rk__boxed_is(rk_term term, rk__box_kind kind) {
    return rk__is_boxed(term) && rk__header_kind(*rk__address(term)) == kind;
}

/* The word after the header of a boxed object is its field 0. */
static inline rk_term rk__field(rk_term boxed, size_t index) {
    return rk__term(rk__address(boxed)[1 + index]);
}

#endif

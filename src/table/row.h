/* row.h: an entry as a table stores it: a header, the key, the value and a deadline, in one
 * allocation.
 *
 * The key and the value each start with their first object's header, if they have one, and
 * otherwise with the term's word. So a binary costs no pointer.
 *
 * A row never changes once it is in an index, with one exception. A *counter*, a row whose value is
 * a small integer, takes a new small integer in place until it is frozen. A writer freezes a
 * counter before replacing or removing it, so that no update is lost with the row.
 */
#ifndef RK_TABLE_ROW_H
#define RK_TABLE_ROW_H

#include "heap/word.h"
#include "platform/os.h"
#include "rookery/term.h"

#define RK_ROW_HASH_BITS 40

/* A wide row starts with these words, since its header cannot hold them. */
enum {
    RK_ROW_LENGTH,
    RK_ROW_VALUE_AT,
    RK_ROW_PREFIX
};

/* Set in the value of a frozen counter. A small integer has this bit clear. */
#define RK_ROW_FROZEN ((rk__word)2)

typedef struct {
    uint64_t hash : RK_ROW_HASH_BITS;    /* zero in an ordered table */
    uint64_t length : 10, value_at : 10; /* in `words` */
    uint64_t is_wide : 1, is_counter : 1, has_handles : 1;
    uint64_t expires : 1; /* its last word is its deadline */
    rk__word words[];
} rk__row;

/* Copies `key` and `value`, which may lie anywhere. Null if memory has run out. */
rk__row *rk__row_make(rk_term key, uint64_t hash, rk_term value, int64_t deadline);

/* Frees a row. May run destructors, so no lock may be held. */
void rk__row_free(void *object);

static inline size_t rk__row_length(const rk__row *row) {
    return row->is_wide ? row->words[RK_ROW_LENGTH] : row->length;
}

static inline size_t rk__row_size(const rk__row *row) {
    return sizeof *row + rk__row_length(row) * sizeof(rk__word);
}

size_t rk__row_shared_weight(rk__row *row);

/* The bytes that the row keeps in use, with its binaries and resources. */
static inline size_t rk__row_weight(rk__row *row) {
    return rk__round_up(rk__row_size(row), 16) +
           (row->has_handles ? rk__row_shared_weight(row) : 0);
}

static inline int64_t rk__row_deadline(const rk__row *row) {
    return row->expires ? (int64_t)row->words[rk__row_length(row) - 1] : RK_NEVER;
}

static inline rk_term rk__row_part(const rk__word *start) {
    return rk__is_header(*start) ? rk__boxed_at(start) : rk__term(*start);
}

/* The key and the value lie in the row, so no heap may point to them. */
static inline rk_term rk__row_key(const rk__row *row) {
    return rk__row_part(row->words + (row->is_wide ? RK_ROW_PREFIX : 0));
}

static inline rk__word *rk__row_value_start(rk__row *row) {
    return row->words + (row->is_wide ? row->words[RK_ROW_VALUE_AT] : row->value_at);
}

/* Every access to a counter's word is sequentially consistent, like those to an index, so that the
 * operations on all keys fall in one order. */
static inline _Atomic rk__word *rk__row_counter(rk__row *row) {
    return (_Atomic rk__word *)rk__row_value_start(row);
}

static inline rk_term rk__row_value(rk__row *row) {
    return row->is_counter ? rk__term(atomic_load(rk__row_counter(row)) & ~RK_ROW_FROZEN)
                           : rk__row_part(rk__row_value_start(row));
}

static RK_ALWAYS_INLINE bool rk__row_has_key(const rk__row *row, rk_term key, uint64_t hash) {
    return row->hash == hash &&
           (rk__same(rk__row_key(row), key) || rk_equal(rk__row_key(row), key));
}

/* Changes a counter from `seen` to the small integer `value`. False if it is frozen, or has another
 * value. */
static inline bool rk__row_update(rk__row *row, rk_term seen, rk_term value) {
    return atomic_compare_exchange_strong(rk__row_counter(row), &seen.bits, value.bits);
}

/* Sees that the row keeps the value `seen` for good. False if it has another value. */
static inline bool rk__row_freeze(rk__row *row, rk_term seen) {
    rk__word found = seen.bits, frozen = seen.bits | RK_ROW_FROZEN;
    return !row->is_counter ||
           atomic_compare_exchange_strong(rk__row_counter(row), &found, frozen) || found == frozen;
}

#endif

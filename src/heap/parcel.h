/* parcel.h: a term on its way between heaps: a message in a queue, an exit reason, an argument.
 *
 * A parcel belongs to no heap, so a backlog costs the collector nothing. Its term can be read where
 * it is, by one thread at a time. A small one is copied into the heap that opens it, and its memory
 * is reused while still in cache; a large one is a chain of blocks, which joins that heap as it is.
 */
#ifndef RK_HEAP_PARCEL_H
#define RK_HEAP_PARCEL_H

#include "heap/copy.h"
#include "platform/pool.h"

#define RK_PARCEL_WORDS ((size_t)509) /* the most that a small one holds: 4 KiB in all */

typedef struct rk__parcel {
    struct rk__parcel *next; /* for whoever queues it */
    rk_term term;
    uint32_t length; /* of `words` */
    bool has_handles, is_large;
    rk__word words[]; /* the objects; or, if it is large, its first block and its size */
} rk__parcel;

static inline size_t rk__parcel_size(size_t length) {
    return sizeof(rk__parcel) + length * sizeof(rk__word);
}

rk__parcel *rk__parcel_pack_deep(rk_term term);

/* The words of `term` if it is one object that points into no heap, as most messages are. Zero for
 * an immediate or a constant, and SIZE_MAX otherwise. */
static RK_ALWAYS_INLINE size_t rk__flat_words(rk_term term) {
    if (!rk__is_movable(term.bits) || rk__is_none(term))
        return 0;
    const rk__word *object = rk__address(term);
    size_t words = rk__object_words(*object);
    if (rk__is_cons(term) || rk__header_is_raw(*object) || words > 16)
        return SIZE_MAX;
    for (size_t i = 1; i < words; i++)
        if (rk__is_movable(object[i]))
            return SIZE_MAX;
    return words;
}

/* Copies `term`, which may be RK_NONE, and which no other thread is reading unless it is a
 * constant. It may lie in a heap, in a parcel or in a local array. Null if memory has run out. */
static RK_ALWAYS_INLINE rk__parcel *rk__parcel_pack(rk_term term) {
    size_t length = rk__flat_words(term);
    if (length == SIZE_MAX)
        return rk__parcel_pack_deep(term);
    rk__parcel *parcel = rk__pool_alloc(rk__parcel_size(length));
    if (RK_UNLIKELY(!parcel))
        return NULL;
    rk__prefetch_ahead(parcel, parcel->next); /* which is still the pool's link */
    *parcel = (rk__parcel){.term = term, .length = (uint32_t)length};
    if (length > 0) {
        rk__copy_words(parcel->words, rk__address(term), length);
        parcel->term = rk__boxed_at(parcel->words);
    }
    return parcel;
}

rk_term rk__parcel_open_slow(rk_proc *self, rk__parcel *parcel);

/* Moves the term into the heap of `self`, and frees the parcel: also when that ends the process. */
static RK_ALWAYS_INLINE rk_term rk__parcel_open(rk_proc *self, rk__parcel *parcel) {
    rk__heap *heap = rk__heap_of(self);
    rk_term term = parcel->term;
    size_t length = parcel->length;
    if (length > 0) {
        rk__word *to = heap->top;
        if (RK_UNLIKELY(parcel->has_handles || parcel->is_large ||
                        length * sizeof *to > (uintptr_t)heap->limit - (uintptr_t)to))
            return rk__parcel_open_slow(self, parcel);
        heap->top = to + length;
        rk__relocate(to, parcel->words, length);
        term.bits = (rk__word)to | (term.bits & RK_TAG_CONS);
    }
    rk__pool_free(parcel, rk__parcel_size(length));
    return term;
}

/* It may run destructors, so no lock of a process may be held. */
void rk__parcel_free(rk__parcel *parcel);

/* Frees parcels that are linked through `next`. */
void rk__parcels_free(rk__parcel *list);

/* The bytes of its objects. */
size_t rk__parcel_bytes(const rk__parcel *parcel);

/* The bytes that it keeps in use, with its binaries and resources. */
size_t rk__parcel_weight(const rk__parcel *parcel);

#endif

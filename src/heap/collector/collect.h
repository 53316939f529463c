/* collect.h: one collection, and the parts that carry it out. Only this floor includes it. */
#ifndef RK_HEAP_COLLECTOR_COLLECT_H
#define RK_HEAP_COLLECTOR_COLLECT_H

#include "heap/state.h"
#include "platform/sanitizer.h"

/* An object that a frame points into. During the collection it is forwarded to itself. */
typedef struct {
    rk__word *object;
    rk__word first;
} rk__pin;

/* Which objects of a block have been reached, for one that is collected in place. */
typedef struct rk__marks {
    struct rk__marks *next;
    rk__block *block;
    size_t live; /* words */
    uint64_t bits[RK_BLOCK_MAX / sizeof(rk__word) / 64];
} rk__marks;

static inline size_t rk__mark_index(const rk__word *object) {
    return (uintptr_t)object % RK_BLOCK_MAX / sizeof(rk__word);
}

static inline bool rk__is_marked(const rk__marks *marks, const rk__word *object) {
    return marks->bits[rk__mark_index(object) / 64] >> rk__mark_index(object) % 64 & 1;
}

/* Turns dead words into one object that is never pinned. */
static inline void rk__fill(rk__word *from, const rk__word *to) {
    rk__poison(from, (size_t)(to - from) * sizeof *from);
    *from = rk__header(RK_BOX_FILLER, (size_t)(to - from) - 1, 0);
}

typedef struct {
    /* What is asked for. */
    bool major;
    bool tenure_all;   /* whatever survives is old, which leaves the fewest blocks */
    bool in_place;     /* full old blocks are marked, not emptied */
    bool frameless;    /* the owner's frames are not roots */
    size_t first_size; /* of the first block copied into */

    /* What happened, in bytes. */
    size_t copied, marked, promoted, pinned, large, scanned_roots;

    rk__mutator *owner;
    rk__heap_state *state;
    rk__block *condemned;
    rk__space young, old;
    rk__block *large_queue;     /* reached, but not yet scanned */
    rk__vector ambiguous_roots; /* the words of the frames that may be pointers, in order */
    rk__vector pins;            /* those of one block together, and in order */
    rk__vector slices;          /* surviving handles to a small part of a binary */
    rk__marks *marks;
    rk__vector grey; /* marked objects that have not been scanned */
    bool failed;
} rk__collection;

/* The bytes that a finished major collection has found live. */
static inline size_t rk__live_size(const rk__heap_state *state, const rk__collection *gc) {
    return gc->copied + gc->pinned + gc->large + gc->marked + state->offheap_refs.weight;
}

/* policy.c */

/* Runs rk__collect on a heap that has a state, accounts for it, and plans the next. */
bool rk__heap_collect(rk_proc *self, rk__collection *gc);

/* collect.c */

/* Runs a collection whose first group of fields is set, and the rest zero. The heap has a state,
 * and its newest block is closed. On failure every term is still readable. */
bool rk__collect(rk_proc *self, rk__collection *gc);

/* pins.c */

/* Finds the ambiguous roots, and pins the condemned objects that they point into. False, with
 * nothing changed, if memory has run out. */
bool rk__pins_find(rk__collection *gc, const void *frames);

/* Whether an ambiguous root lies from `low` to `high`, both included. */
bool rk__ambiguous_root_within(const rk__collection *gc, const void *low, const void *high);

/* Gives the pinned objects their first words back. */
void rk__pins_restore(rk__collection *gc);

/* Fills the dead space of each pinned block, so that nothing in it can be found again. */
void rk__pins_fill_gaps(rk__collection *gc);

/* marks.c */

/* Takes the blocks that are to be collected in place out of `condemned`. */
void rk__marks_begin(rk__collection *gc);

/* Puts them back, pinned if anything in them lives, and fills their dead space. */
void rk__marks_end(rk__collection *gc);

/* offheap_refs.c */

/* Adds `shared`, taking over a reference, and says by how much the weight grew. False, with the
 * reference released, if memory has run out. */
bool rk__offheap_refs_add(rk__offheap_refs *offheap_refs, rk__shared *shared, size_t *added);

/* Widens `*low` and `*high` to cover the data of the objects that the collection may release. */
void rk__offheap_refs_span(const rk__collection *gc, uintptr_t *low, uintptr_t *high);

void rk__offheap_refs_begin(rk__collection *gc);

/* Notes a handle that survives, at `age`. */
void rk__offheap_refs_mark(rk__collection *gc, rk__word *handle, rk__word header, unsigned age,
                           bool moved);

/* Releases what nothing marked. The heap is whole again by now. */
void rk__offheap_refs_sweep(rk__collection *gc);

void rk__offheap_refs_free(rk__offheap_refs *offheap_refs);

#endif

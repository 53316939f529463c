/* collect.h: one copying collection, and the parts that carry it out. Only this floor includes it.
 */
#ifndef RK_HEAP_COLLECTOR_COLLECT_H
#define RK_HEAP_COLLECTOR_COLLECT_H

#include "heap/collector/ambiguous_roots.h"
#include "heap/offheap_refs.h"

/* An object that a frame points into. During the collection it is forwarded to itself. */
typedef struct {
    rk__word *object;
    rk__word first; /* the word that the forwarding replaced */
} rk__pin;

typedef struct {
    /* What is asked for. */
    bool major;           /* every generation is collected; never during a cycle */
    bool into_middle;     /* a minor collection promotes to the middle generation, not the old */
    bool tenure_all;      /* whatever survives is promoted, which leaves the fewest blocks */
    bool frameless;       /* the owner's frames are not roots */
    size_t first_size;    /* of the first block copied into */
    size_t copy_out_room; /* the most bytes of slices to copy out of their binaries */

    /* What happened, in bytes. */
    size_t copied, promoted, pinned, large;

    rk__mutator *owner;
    rk__heap_state *state;
    rk__block *condemned;
    uint64_t filter[16]; /* of the condemned blocks */
    rk__space young, tenured;
    rk__block *large_queue; /* reached, but not yet scanned */
    rk__ambiguous_roots ambiguous_roots;
    rk__vector pins;          /* the pins of one block lie together, in order */
    rk__vector binary_slices; /* surviving handles to a small part of a binary */
    bool failed;
} rk__collection;

static inline unsigned rk__oldest_condemned(const rk__collection *gc) {
    return gc->major ? RK_AGE_OLD : RK_AGE_SURVIVOR;
}

/* The bytes that a finished major collection has found live. */
static inline size_t rk__live_size(const rk__heap_state *state, const rk__collection *gc) {
    return gc->copied + gc->pinned + gc->large + rk__total_weight(state);
}

/* collect.c */

/* Runs a collection whose first group of fields is set, and the rest zero. The heap has a state,
 * and its newest block is closed. On failure every term is still readable. */
bool rk__collect(rk_proc *self, rk__collection *gc);

/* Moves all of the young generation, dead or alive, to the middle one, without reading or moving an
 * object. Returns the bytes that had been allocated in eden. */
size_t rk__promote_untraced(rk__heap *heap);

/* pins.c */

/* Finds the ambiguous roots, and pins the condemned objects that they point into. False, with
 * nothing changed, if memory has run out. */
bool rk__pins_find(rk__collection *gc, const void *frames);

/* Gives the pinned objects their first words back. */
void rk__pins_restore(rk__collection *gc);

/* Fills the dead space of each pinned block, so that no dead object in it can be found again. */
void rk__pins_fill_gaps(rk__collection *gc);

/* handles.c */

/* Widens `*low` and `*high` to cover the data of the objects that the collection may release. */
void rk__handles_span(const rk__collection *gc, uintptr_t *low, uintptr_t *high);

/* Takes the shared objects that may be released to be dead, unless a frame points into them. */
void rk__handles_begin(rk__collection *gc);

/* Notes a handle that survives, at `age`. `moved` is false if the handle is pinned. */
void rk__handles_note(rk__collection *gc, rk__word *handle, rk__word header, unsigned age,
                      bool moved);

/* Releases the shared objects that nothing needs. The heap is whole again by now. */
void rk__handles_sweep(rk__collection *gc);

#endif

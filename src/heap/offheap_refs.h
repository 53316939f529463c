/* offheap_refs.h: the references that a heap has to shared objects. Only this floor includes it.
 *
 * A heap has one reference to each object, so an object counts once however many handles there are.
 * Invariant: a reference is at least as old as every handle to its object. So a collection that
 * leaves the older generations alone sees every handle to the objects that it may release.
 */
#ifndef RK_HEAP_OFFHEAP_REFS_H
#define RK_HEAP_OFFHEAP_REFS_H

#include "heap/state.h"

typedef struct rk__offheap_ref {
    rk__shared *shared;
    struct rk__offheap_ref *next; /* in its generation, or in a cycle */
    uint32_t used_in_cycle;       /* the number of the last cycle that found it in use */
    uint8_t age;                  /* never RK_AGE_EDEN */

    /* What the running collection has found out. */
    bool is_needed; /* something other than a few small slices needs the object */
    bool promoted;  /* a handle to the object is being promoted */
    size_t covered; /* the bytes of the small slices */
} rk__offheap_ref;

/* Null if the heap does not hold `shared`. */
static inline rk__offheap_ref *rk__offheap_ref_find(const rk__heap_state *state,
                                                    const rk__shared *shared) {
    return rk__ref_index_find(&state->ref_index, shared);
}

/* Takes over a reference to `shared`, and returns the heap's own, which has `age` if it is new.
 * Null, with the reference released, if memory has run out. */
rk__offheap_ref *rk__offheap_ref_add(rk__heap_state *state, rk__shared *shared, unsigned age);

/* Moves a reference that is on no list to the generation of `age`. */
void rk__offheap_ref_file(rk__heap_state *state, rk__offheap_ref *ref, unsigned age);

/* Releases and frees a reference that is on no list. */
void rk__offheap_ref_release(rk__heap_state *state, rk__offheap_ref *ref);

/* Counts a live handle, of at most `largest` bytes, towards `ref->covered`. If the handle is no
 * such slice, or the slices now cover too much to be worth copying out, sets `ref->is_needed`
 * instead.
 */
void rk__offheap_ref_count_slice(rk__offheap_ref *ref, const rk__word *handle, rk__word header,
                                 size_t largest);

/* Gives a slice bytes of its own, with a reference of `age`. Null if memory has run out. */
rk__offheap_ref *rk__slice_copy_out(rk__heap_state *state, rk__binary_box *slice, unsigned age);

#endif

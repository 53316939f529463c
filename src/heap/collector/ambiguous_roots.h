/* ambiguous_roots.h: the words of a process's frames and registers that may be pointers.
 *
 * Such a word is believed only if it lies inside an object of a block that is being collected, or
 * inside the data of a shared object. Only this floor includes this file.
 */
#ifndef RK_HEAP_COLLECTOR_AMBIGUOUS_ROOTS_H
#define RK_HEAP_COLLECTOR_AMBIGUOUS_ROOTS_H

#include "heap/state.h"

/* Zeroed, it is an empty set that is sorted. */
typedef struct {
    rk__vector words;
    size_t unheaped, unsorted; /* how many words each half of a heapsort has still to place */
} rk__ambiguous_roots;

static inline size_t rk__ambiguous_root_count(const rk__ambiguous_roots *roots) {
    return roots->words.used / sizeof(uintptr_t);
}

/* Replaces the set with the words from `low` to `high`, both included, that are in the running
 * owner's frames from `frames` up, or are lent to those frames. The registers must have been
 * spilled there. False if memory has run out. */
bool rk__ambiguous_roots_gather(rk__ambiguous_roots *roots, rk__mutator *owner, const void *frames,
                                uintptr_t low, uintptr_t high);

/* Sorts until `*work` runs out, and returns whether the set is sorted, as the rest need it to be.
 */
bool rk__ambiguous_roots_sort(rk__ambiguous_roots *roots, rk__work *work);

/* Whether a root lies from `low` to `high`, both included. */
bool rk__ambiguous_root_within(const rk__ambiguous_roots *roots, const void *low, const void *high);

/* Whether a root points into the data of `shared`, or just past it. */
static inline bool rk__ambiguous_root_into(const rk__ambiguous_roots *roots,
                                           const rk__shared *shared) {
    return shared->data &&
           rk__ambiguous_root_within(roots, shared->data, (char *)shared->data + shared->size);
}

/* Calls `visit`, in order, for each object of `block` that a root points into. The visitor may
 * overwrite the object's first word. */
void rk__each_pinned_object(const rk__ambiguous_roots *roots, rk__block *block,
                            void (*visit)(rk__block *block, rk__word *object, void *context),
                            void *context);

#endif

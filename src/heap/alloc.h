/* alloc.h: allocating in a process's heap.
 *
 * Any allocation may collect, unless collection is paused. The collector finds terms and pointers
 * in the caller's frames and registers by itself, and leaves those objects where they are. It does
 * not see malloc'ed or pool memory. So:
 *  - fill in every word of what you allocated before you allocate again;
 *  - build from the leaves up, unless collection is paused: once you allocate again, an object may
 *    be old or already marked, and a pointer stored in it would go unseen;
 *  - read terms out of an array of the user's after allocating, since the collector updates a
 * rooted one. One allocation may hold several objects, in any order. Several objects cost least
 * that way, up to RK_LARGE_WORDS in all; above that an allocation must be a single object.
 */
#ifndef RK_HEAP_ALLOC_H
#define RK_HEAP_ALLOC_H

#include "heap/shared.h"
#include "heap/word.h"

#define RK_LARGE_WORDS ((size_t)1024)

/* Every rk_proc starts with one. */
typedef struct rk__heap {
    rk__word *top, *limit;        /* the free part of the newest block */
    struct rk__block *eden;       /* the blocks filled since the last collection, newest first */
    struct rk__heap_state *state; /* null while the heap is one block, and has nothing else */
} rk__heap;

static inline rk__heap *rk__heap_of(rk_proc *self) {
    return (rk__heap *)self;
}

rk__word *rk__try_alloc_slow(rk_proc *self, size_t words);
rk__word *rk__alloc_slow(rk_proc *self, size_t words);

/* Ends the process because an allocation failed, with `no_memory` or `max_heap_size`. */
RK_NORETURN RK_COLD void rk__fail_allocation(rk_proc *self);

/* Ends the process if memory has run out or its heap is past its limit. */
static RK_ALWAYS_INLINE rk__word *rk__alloc(rk_proc *self, size_t words) {
    rk__heap *heap = rk__heap_of(self);
    rk__word *object = heap->top;
    if (RK_UNLIKELY(words > ((uintptr_t)heap->limit - (uintptr_t)object) / sizeof(rk__word)))
        return rk__alloc_slow(self, words);
    heap->top = object + words;
    return object;
}

/* As rk__alloc, but returns null, so that the caller can free what it holds. The caller must then
 * call rk__fail_allocation: the heap may have stopped collecting, or be past its limit. */
static RK_ALWAYS_INLINE rk__word *rk__try_alloc(rk_proc *self, size_t words) {
    rk__heap *heap = rk__heap_of(self);
    rk__word *object = heap->top;
    if (RK_UNLIKELY(words > ((uintptr_t)heap->limit - (uintptr_t)object) / sizeof(rk__word)))
        return rk__try_alloc_slow(self, words);
    heap->top = object + words;
    return object;
}

/* Allocates a handle of `words` words in all, and fills in its header and `shared`. The heap takes
 * over one of the caller's references, on failure too, when this returns null as rk__try_alloc
 * does. A further handle to something that the heap already holds, such as a slice, can use plain
 * rk__alloc. */
void *rk__try_alloc_handle(rk_proc *self, rk__box_kind kind, size_t words, rk__shared *shared);

/* Between these two calls nothing is collected and nothing moves, so a term can be built from the
 * root down, and terms can wait in a vector. Every word must be valid when the pause ends. Pauses
 * nest. Pausing may collect first, and ends the process if it cannot. */
void rk__pause_collection(rk_proc *self);
void rk__resume_collection(rk_proc *self);

/* Keeps `reason` for rk_reason, and returns `status`. Does not collect. */
RK_API rk_status rk__explain(rk_proc *self, rk_status status, rk_term reason);

/* What rk__explain last kept, or RK_NONE. */
rk_term rk__explanation(rk_proc *self);

#endif

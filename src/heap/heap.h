/* heap.h: a process's heap, as the floors that own processes see it.
 *
 * Only its owner touches a heap, with one exception: a sender that has claimed the owner while it
 * waits may allocate from the free part of the newest block.
 * Design: docs/design/heaps.md
 */
#ifndef RK_HEAP_HEAP_H
#define RK_HEAP_HEAP_H

#include "heap/alloc.h"
#include "rookery/heap.h"
#include "sched/task.h"
#include "util/table.h"
#include "util/vector.h"

/* The start of every rk_proc: what the collector needs to know of a process. */
typedef struct {
    rk__heap heap;
    rk__task task;
    rk_term resume_arg; /* a root: all that a process with no frames keeps */
    /* The message last received. It is a root only while `unread`; after that it is kept for crash
     * reports, and cleared when it is collected. */
    rk_term message;
    bool unread;
    /* Relaxed: written by the owner, and read by anyone for reports. */
    _Atomic uint32_t size_in_lines, minors, majors;
} rk__mutator;

static inline rk__mutator *rk__mutator_of(rk_proc *self) {
    return (rk__mutator *)self;
}

/* The shared objects that a heap holds, each once. */
typedef struct {
    rk__table marks;    /* from each object to what the collector knows of it */
    rk__vector objects; /* the old ones first */
    size_t old_count;
    size_t weight, old_weight;
} rk__offheap_refs;

typedef struct rk__heap_state {
    bool untidy;  /* it may hold enough garbage to collect when its owner is idle */
    bool too_big; /* why an allocation failed, if not for lack of memory */
    bool frozen;  /* a collection ran out of memory, and there can be no other */
    uint8_t
        patience; /* the log2 of how much longer to leave it untidy, when tidying frees little */
    uint16_t paused;
    bool loan_was_lost; /* for lack of memory, so no collection is safe */

    struct rk__block *survivors, *old, *old_last; /* `old_last` may have room */
    size_t eden_size, survivor_size, old_size;    /* of their blocks */
    size_t pressure;                              /* weight taken on since the last collection */
    size_t budget;     /* a collection is due when eden and pressure reach this */
    size_t old_budget; /* and is major when the old generation has reached this */
    uint64_t minors_left;
    int64_t collected_at;

    size_t min_size, max_size;
    uint64_t minors_per_major;

    rk__offheap_refs offheap_refs;
    rk__table roots;  /* from each array to its length */
    rk__vector loans; /* of rk__loan */
    rk_term explanation;
} rk__heap_state;

/* Sets the defaults of a runtime. In `stress` every allocation collects. */
void rk__heaps_start(const rk_heap_options *options, bool stress);

/* Frees the constants. */
void rk__heaps_stop(void);

/* Gives a heap that has not been used yet its own options. False if memory has run out. */
bool rk__heap_configure(rk_proc *self, const rk_heap_options *options);

/* Starts an unused heap with a copy of the movable `*term`, if that is small and plain. */
bool rk__heap_seed(rk_proc *proc, rk_term *term);

void rk__heap_free_slow(rk_proc *self);

/* Frees the heap, and releases what it holds. */
static inline void rk__heap_free(rk_proc *self) {
    if (rk__heap_of(self)->eden || rk__heap_of(self)->state)
        rk__heap_free_slow(self);
}

/* The bytes of its blocks and of the shared objects that it holds. Any thread may call. */
static inline size_t rk__heap_size(rk__mutator *owner) {
    return (size_t)atomic_load_explicit(&owner->size_in_lines, memory_order_relaxed) *
           RK_CACHE_LINE;
}

static inline bool rk__heap_is_untidy(const rk__heap *heap) {
    return heap->state && heap->state->untidy;
}

/* How long an untidy heap may be left so, in nanoseconds. */
int64_t rk__heap_tidy_delay(const rk__heap *heap);

/* Collects everything into as little memory as it can. If `frameless`, the caller's frames are not
 * roots and any term in them is dead afterwards. Ends the process if memory runs out. */
void rk__heap_shrink(rk_proc *self, bool frameless);

/* The same, but if it fails it returns false, which is for rk__fail_allocation. */
bool rk__heap_tidy(rk_proc *self, bool frameless);

/* Takes over one reference to `shared`. False, with the reference released, if memory has run out.
 */
bool rk__heap_hold(rk_proc *self, rk__shared *shared);

/* Brings the next collection nearer, for memory that a handle in the heap keeps in use. */
void rk__heap_weigh(rk_proc *self, size_t bytes);

/* The shared objects that the heap holds, until it next allocates. */
rk__shared *const *rk__heap_held(rk_proc *self, size_t *count);
bool rk__heap_holds(rk_proc *self, const rk__shared *shared);

/* Lets go of `held`, and points every handle to it at `fresh`: an object of the same weight that
 * nobody else has, whose reference it takes over. It walks the heap. False, with that reference
 * released, if memory has run out. */
bool rk__heap_exchange(rk_proc *self, rk__shared *held, rk__shared *fresh);

/* Collects if `incoming` more bytes make that due. False is for rk__fail_allocation. */
bool rk__heap_make_room(rk_proc *self, size_t incoming);

/* Makes a chain of blocks part of eden, once there is room for it. */
void rk__heap_adopt(rk_proc *self, struct rk__block *blocks);

/* Checks the heap's invariants, and panics if one is broken. */
void rk__heap_verify(rk_proc *self);

#endif

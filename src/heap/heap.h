/* heap.h: a process's heap, as the floors that own processes see it.
 *
 * A heap is held in three parts, which differ in who pays for them. rk__heap is the allocation
 * pointer, which inline code uses. rk__mutator adds what else the collector needs of every process.
 * rk__heap_state is the collector's accounts, and is allocated only when a heap outgrows one block.
 *
 * Only the owner touches a heap, with one exception: a sender that has claimed the waiting owner
 * may allocate from the free part of the newest block. Design: docs/design/heaps.md
 */
#ifndef RK_HEAP_HEAP_H
#define RK_HEAP_HEAP_H

#include "heap/alloc.h"
#include "heap/ref_index.h"
#include "rookery/heap.h"
#include "sched/task.h"
#include "util/table.h"
#include "util/vector.h"

/* The start of every rk_proc: what the collector needs to know of a process. */
typedef struct {
    rk__heap heap;
    rk__task task;
    rk_term resume_arg; /* a root: all that a process with no frames keeps */
    /* The message last received. It is a root only while `unread`. After that it is kept for crash
     * reports, which read it with rk__heap_last_message, until a collection finds it dead. */
    rk_term message;
    bool unread;
    /* Relaxed: written by the owner, and read by anyone for reports. */
    _Atomic uint32_t size_in_lines, minors, majors;
} rk__mutator;

static inline rk__mutator *rk__mutator_of(rk_proc *self) {
    return (rk__mutator *)self;
}

/* The blocks of one age, and the references to shared objects that are as old. */
typedef struct {
    struct rk__block *blocks; /* the first may have room for more objects */
    struct rk__offheap_ref *refs;
    size_t size, weight; /* the bytes of the blocks, and of the shared objects */
} rk__generation;

typedef struct rk__heap_state {
    bool untidy : 1;  /* the heap may hold enough garbage to collect when its owner is idle */
    bool too_big : 1; /* an allocation failed because of `max_size`, not for lack of memory */
    bool frozen : 1;  /* the process is ending for lack of memory, and collects no more */
    bool
        loan_was_lost : 1; /* for lack of memory, so the frames no longer show all that is in use */
    bool survivors_scatter : 1; /* the last minor cycle had to copy much of what it found live */
    uint8_t patience;           /* the log2 of the factor by which fruitless tidying is put off */
    uint8_t untraced_left;      /* minor collections that will promote without tracing */
    uint8_t untraced_log;       /* the log2 of the length of the next run of those */
    uint16_t paused;            /* the depth of rk__pause_collection */
    uint16_t young_refs;        /* the length of `young.refs`, or UINT16_MAX if that is more */

    size_t eden_size;
    rk__generation young; /* the survivors' blocks; eden's are in rk__heap, but its refs are here */
    rk__generation middle, old;
    rk__ref_index ref_index; /* from each shared object to its rk__offheap_ref */

    size_t pressure;        /* weight taken on since the last collection */
    size_t budget;          /* a minor collection is due when eden and pressure reach this */
    size_t old_budget;      /* a major one is due when the old generation passes this */
    uint32_t middle_budget; /* a minor cycle is due when the middle generation passes this */
    uint32_t cycle_number;
    struct rk__cycle *cycle; /* the incremental collection that is under way, or null */
    uint32_t minors_left, minors_per_major;
    int64_t collected_at;
    size_t min_size, max_size;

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

/* Starts an unused heap with a copy of the movable `*term`. False if the term is large, or has
 * handles, or if memory has run out. */
bool rk__heap_seed(rk_proc *proc, rk_term *term);

/* Puts off the first tracing of an unused heap that is about to take an argument of `bytes`. */
void rk__heap_size_for_argument(rk_proc *self, size_t bytes);

void rk__heap_free_slow(rk_proc *self);

/* Frees the heap, and releases the shared objects that it holds. */
static inline void rk__heap_free(rk_proc *self) {
    if (rk__heap_of(self)->eden || rk__heap_of(self)->state)
        rk__heap_free_slow(self);
}

/* Whether rk__heap_free would take longer than a slice of collection. */
static inline bool rk__heap_is_slow_to_free(const rk__heap *heap) {
    const size_t quick_size = (size_t)1 << 20, quick_refs = 1024;
    const rk__heap_state *state = heap->state;
    return state && (state->eden_size + state->middle.size + state->old.size > quick_size ||
                     rk__ref_index_count(&state->ref_index) > quick_refs);
}

/* Does one slice of rk__heap_free, and returns whether the heap is gone. Every term of the heap is
 * dead from the first call, and the owner may not allocate until the last. */
bool rk__heap_free_slice(rk_proc *self);

/* The bytes of the heap's blocks and of the shared objects that it holds. Any thread may call. */
static inline size_t rk__heap_size(rk__mutator *owner) {
    return (size_t)atomic_load_explicit(&owner->size_in_lines, memory_order_relaxed) *
           RK_CACHE_LINE;
}

static inline bool rk__heap_is_untidy(const rk__heap *heap) {
    return heap->state && heap->state->untidy;
}

/* Whether an incremental collection is under way, which an idle owner should finish soon. */
static inline bool rk__heap_is_in_cycle(const rk__heap *heap) {
    return heap->state && heap->state->cycle;
}

/* How long an untidy heap may wait for rk__heap_tidy, in nanoseconds. */
int64_t rk__heap_tidy_delay(const rk__heap *heap);

typedef enum {
    RK_TIDY_DONE,
    RK_TIDY_AGAIN, /* there is more to do, after rk__heap_tidy_delay */
    RK_TIDY_FAILED /* the process must end; `too_big` says why */
} rk__tidy_result;

/* Collects for an idle owner: all of a small heap, or one slice of a large one. If `frameless`, the
 * caller's frames are not roots, and any term in them is dead afterwards. */
rk__tidy_result rk__heap_tidy(rk_proc *self, bool frameless);

/* Collects the whole heap at once, into as little memory as it can. `frameless` is as for
 * rk__heap_tidy. Ends the process if memory runs out. */
void rk__heap_shrink(rk_proc *self, bool frameless);

/* For an owner that is dropping its frames: empties eden, if that is one block to which no root
 * points. A server whose state has not changed then handles each message in the same memory. */
void rk__heap_rewind(rk_proc *self);

/* The message that `self` read last, or RK_NONE if that has been collected. */
rk_term rk__heap_last_message(rk_proc *self);

/* Takes over one reference to `shared`, and adds the object's weight to `*weight` if it is new to
 * the heap. False, with the reference released, if memory has run out. */
bool rk__heap_hold(rk_proc *self, rk__shared *shared, size_t *weight);

/* Brings the next collection nearer, for memory that a handle in the heap keeps in use. */
void rk__heap_weigh(rk_proc *self, size_t bytes);

/* Calls `visit`, which may not allocate on the heap, for each shared object that the heap holds. */
void rk__heap_each_held(rk_proc *self, void (*visit)(rk__shared *shared, void *context),
                        void *context);

bool rk__heap_holds(rk_proc *self, const rk__shared *shared);

/* Lets go of `held`, and points every handle to it at `fresh`: an object of the same weight that
 * nobody else has, whose reference the heap takes over. Unless `held` is young, this walks the
 * whole heap. False, with `fresh` released, if memory has run out. */
bool rk__heap_exchange(rk_proc *self, rk__shared *held, rk__shared *fresh);

/* Collects if `incoming` more bytes make that due. On false, call rk__fail_allocation. */
bool rk__heap_make_room(rk_proc *self, size_t incoming);

/* Makes a chain of blocks part of the heap, after rk__heap_make_room for their bytes. */
void rk__heap_adopt(rk_proc *self, struct rk__block *blocks);

/* Checks the heap's invariants, and panics if one is broken. */
void rk__heap_verify(rk_proc *self);

#endif

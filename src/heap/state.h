/* state.h: the accounts of a heap, and its open block. Only this floor includes it. */
#ifndef RK_HEAP_STATE_H
#define RK_HEAP_STATE_H

#include "heap/block.h"
#include "heap/heap.h"

#define RK_KIB ((size_t)1024)
#define RK_FIRST_BUDGET (2 * RK_KIB)
#define RK_OLD_ALLOWANCE (16 * RK_KIB) /* growth of the old generation that no major is worth */
#define RK_ALWAYS_UNTIDY (64 * RK_KIB)

/* The most that a collection which nobody asked for traces in one go. */
#define RK_SMALL_HEAP_SIZE (512 * RK_KIB)
#define RK_SMALL_HEAP_REFS ((size_t)3000)

/* Slices are measured in work, not in time, so that a seeded run repeats. One unit is a word that
 * is read in order: about 2 ns. The other steps are priced as if they missed the cache. */
typedef int64_t rk__work;
enum {
    RK_WORK_SLICE = 12000,
    RK_WORK_PER_REDUCTION = 16,
    RK_WORK_JUMP = 40,   /* following a pointer into another block */
    RK_WORK_BLOCK = 120, /* preparing, sweeping or freeing a block, apart from its objects */
    RK_WORK_REF = 100    /* finding or releasing a shared object */
};
#define RK_WORK_UNLIMITED (INT64_MAX / 2)

/* Whether every allocation collects. */
extern __attribute__((visibility("hidden"))) bool rk__heaps_are_stressed;

/* Creates the state if need be. Null if memory has run out. */
rk__heap_state *rk__heap_state_of(rk_proc *self);

/* Whether the state says nothing that a fresh one would not. */
bool rk__heap_state_is_plain(const rk__heap_state *state);

/* Frees a state that holds no shared objects, but not the blocks that it lists. */
void rk__heap_state_free(rk__heap *heap);

/* Calls `visit` for each block, with the end of its objects. With `young_only` it leaves out all
 * but eden and the survivors. */
typedef void rk__block_visitor(rk__block *block, rk__word *end, void *context);
void rk__heap_each_block(const rk__heap *heap, bool young_only, rk__block_visitor *visit,
                         void *context);

/* Calls `visit` for each run of roots that may be updated: all but the owner's frames. A root may
 * hold RK_NONE. */
typedef void rk__root_visitor(rk__word *roots, size_t count, void *context);
void rk__heap_each_root(rk__mutator *owner, rk__root_visitor *visit, void *context);

static inline rk__generation *rk__generation_of(rk__heap_state *state, unsigned age) {
    return age == RK_AGE_OLD ? &state->old : age == RK_AGE_MIDDLE ? &state->middle : &state->young;
}

static inline size_t rk__generation_total(const rk__generation *generation) {
    return generation->size + generation->weight;
}

static inline size_t rk__young_total(const rk__heap_state *state) {
    return state->eden_size + rk__generation_total(&state->young);
}

static inline size_t rk__blocks_size(const rk__heap_state *state) {
    return state->eden_size + state->young.size + state->middle.size + state->old.size;
}

static inline size_t rk__total_weight(const rk__heap_state *state) {
    return state->young.weight + state->middle.weight + state->old.weight;
}

static inline size_t rk__total_size(const rk__heap_state *state) {
    return rk__blocks_size(state) + rk__total_weight(state);
}

static inline void rk__publish_size(rk__mutator *owner, size_t size) {
    atomic_store_explicit(&owner->size_in_lines,
                          (uint32_t)rk__min(UINT32_MAX, (size + RK_CACHE_LINE - 1) / RK_CACHE_LINE),
                          memory_order_relaxed);
}

static inline void rk__note_size(rk__mutator *owner) {
    rk__heap_state *state = owner->heap.state;
    size_t size = rk__total_size(state);
    rk__publish_size(owner, size);
    if (state->eden_size > RK_FIRST_BUDGET / 2 || size > RK_ALWAYS_UNTIDY ||
        rk__ref_index_count(&state->ref_index) > 0 || state->cycle)
        state->untidy = true;
}

static inline void rk__set_budget(rk__heap_state *state, size_t budget) {
    state->budget = rk__min(rk__max(budget, state->min_size), state->max_size / 2);
}

/* Eden's first block is open while `top` is set. */
static inline void rk__close_block(rk__heap *heap) {
    if (heap->top)
        heap->eden->used = (uint32_t)(heap->top - heap->eden->words);
    heap->top = heap->limit = NULL;
}

static inline void rk__open_block(rk__heap *heap, rk__block *block) {
    rk__close_block(heap);
    rk__block_push(&heap->eden, block);
    heap->top = heap->limit = rk__block_end(block);
}

#endif

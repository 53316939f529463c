/* state.h: the accounts of a heap, and its open block. Only this floor includes it. */
#ifndef RK_HEAP_STATE_H
#define RK_HEAP_STATE_H

#include "heap/block.h"
#include "heap/heap.h"

#define RK_KIB ((size_t)1024)
#define RK_FIRST_BUDGET (2 * RK_KIB)
#define RK_OLD_ALLOWANCE (16 * RK_KIB) /* growth of the old generation that no major is worth */
#define RK_ALWAYS_UNTIDY (64 * RK_KIB)

/* Whether every allocation collects. */
extern __attribute__((visibility("hidden"))) bool rk__heaps_are_stressed;

/* Creates the state if need be. Null if memory has run out. */
rk__heap_state *rk__heap_state_of(rk_proc *self);

/* Whether the state says nothing that a fresh one would not. */
bool rk__heap_state_is_plain(const rk__heap_state *state);

/* Frees the state, but not the blocks that it lists. */
void rk__heap_state_free(rk__heap *heap);

static inline size_t rk__total_size(const rk__heap_state *state) {
    return state->eden_size + state->survivor_size + state->old_size + state->offheap_refs.weight;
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
    state->untidy |= state->eden_size > RK_FIRST_BUDGET / 2 || size > RK_ALWAYS_UNTIDY ||
                     state->offheap_refs.objects.used > 0;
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
    block->next = heap->eden;
    heap->eden = block;
    heap->top = heap->limit = rk__block_end(block);
}

#endif

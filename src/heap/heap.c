/* heap.c: a heap's options, and making and freeing its state. */
#include "heap/collector/collect.h"

static rk_heap_options defaults;
bool rk__heaps_are_stressed;

void rk__heaps_start(const rk_heap_options *options, bool stressed) {
    defaults = *options;
    defaults.max_size = defaults.max_size ? defaults.max_size : SIZE_MAX;
    defaults.minors_per_major = defaults.minors_per_major ? defaults.minors_per_major : UINT64_MAX;
    rk__heaps_are_stressed = stressed;
}

static void apply(rk__heap_state *state, const rk_heap_options *options) {
    state->min_size = options->min_size ? options->min_size : defaults.min_size;
    state->max_size = options->max_size ? options->max_size : defaults.max_size;
    state->minors_per_major =
        options->minors_per_major ? options->minors_per_major : defaults.minors_per_major;
    state->minors_left = state->minors_per_major;
    rk__set_budget(state, RK_FIRST_BUDGET);
}

rk__heap_state *rk__heap_state_of(rk_proc *self) {
    rk__heap *heap = rk__heap_of(self);
    if (RK_UNLIKELY(!heap->state) && (heap->state = rk__pool_zalloc(sizeof *heap->state))) {
        apply(heap->state, &defaults);
        heap->state->old_budget = RK_OLD_ALLOWANCE;
        heap->state->eden_size = heap->eden ? rk__block_size(heap->eden) : 0;
    }
    return heap->state;
}

bool rk__heap_configure(rk_proc *self, const rk_heap_options *options) {
    rk__heap_state *state = rk__heap_state_of(self);
    if (state)
        apply(state, options);
    return state != NULL;
}

bool rk__heap_state_is_plain(const rk__heap_state *state) {
    return state->old_size <= RK_FIRST_BUDGET && !(state->old && state->old->next) &&
           state->offheap_refs.objects.used == 0 && state->roots.count == 0 &&
           rk__is_none(state->explanation) && state->min_size == defaults.min_size &&
           state->max_size == defaults.max_size &&
           state->minors_per_major == defaults.minors_per_major;
}

void rk__heap_state_free(rk__heap *heap) {
    rk__offheap_refs_free(&heap->state->offheap_refs);
    rk__table_clear(&heap->state->roots);
    rk__vector_free(&heap->state->loans);
    rk__pool_free(heap->state, sizeof *heap->state);
    heap->state = NULL;
}

void rk__heap_free_slow(rk_proc *self) {
    rk__heap *heap = rk__heap_of(self);
    if (!heap->state) {
        rk__block_free(heap->eden);
    } else {
        rk__blocks_free(heap->eden);
        rk__blocks_free(heap->state->survivors);
        rk__blocks_free(heap->state->old);
        rk__heap_state_free(heap);
    }
    *heap = (rk__heap){0};
}

/* heap.c: a heap's options, walking its blocks and roots, and making and freeing its state. */
#include "heap/collector/cycle.h"

static rk_heap_options defaults;
bool rk__heaps_are_stressed;

void rk__heaps_start(const rk_heap_options *options, bool stressed) {
    defaults = *options;
    defaults.max_size = defaults.max_size ? defaults.max_size : SIZE_MAX;
    defaults.minors_per_major =
        defaults.minors_per_major ? rk__min(defaults.minors_per_major, UINT32_MAX) : UINT32_MAX;
    rk__heaps_are_stressed = stressed;
}

static void apply(rk__heap_state *state, const rk_heap_options *options) {
    state->min_size = options->min_size ? options->min_size : defaults.min_size;
    state->max_size = options->max_size ? options->max_size : defaults.max_size;
    state->minors_per_major = (uint32_t)rk__min(
        options->minors_per_major ? options->minors_per_major : defaults.minors_per_major,
        UINT32_MAX);
    state->minors_left = state->minors_per_major;
    rk__set_budget(state, RK_FIRST_BUDGET);
}

rk__heap_state *rk__heap_state_of(rk_proc *self) {
    rk__heap *heap = rk__heap_of(self);
    if (RK_UNLIKELY(!heap->state) && (heap->state = rk__pool_zalloc(sizeof *heap->state))) {
        apply(heap->state, &defaults);
        heap->state->old_budget = RK_OLD_ALLOWANCE;
        heap->state->middle_budget = RK_SMALL_HEAP_SIZE;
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
    return state->old.size <= RK_FIRST_BUDGET && !(state->old.blocks && state->old.blocks->next) &&
           rk__ref_index_count(&state->ref_index) == 0 && state->roots.count == 0 &&
           rk__is_none(state->explanation) && state->min_size == defaults.min_size &&
           state->max_size == defaults.max_size &&
           state->minors_per_major == defaults.minors_per_major;
}

static void each_in_chain(const rk__heap *heap, rk__block *block, rk__block_visitor *visit,
                          void *context) {
    for (; block; block = block->next)
        visit(block, block == heap->eden && heap->top ? heap->top : rk__block_end(block), context);
}

void rk__heap_each_block(const rk__heap *heap, bool young_only, rk__block_visitor *visit,
                         void *context) {
    const rk__heap_state *state = heap->state;
    each_in_chain(heap, heap->eden, visit, context);
    each_in_chain(heap, state->young.blocks, visit, context);
    if (young_only)
        return;
    each_in_chain(heap, state->middle.blocks, visit, context);
    each_in_chain(heap, state->old.blocks, visit, context);
    if (!state->cycle)
        return;
    for (size_t i = 0; i < RK_CYCLE_CHAINS; i++)
        each_in_chain(heap, state->cycle->chains[i], visit, context);
    const rk__marks *const lists[] = {state->cycle->waiting, state->cycle->passed};
    for (size_t i = 0; i < RK_COUNT_OF(lists); i++)
        for (const rk__marks *marks = lists[i]; marks; marks = marks->next)
            visit(marks->block, rk__block_end(marks->block), context);
}

/* rk__heap_rewind checks the same roots by itself. */
void rk__heap_each_root(rk__mutator *owner, rk__root_visitor *visit, void *context) {
    rk__heap_state *state = owner->heap.state;
    visit(&owner->resume_arg.bits, 1, context);
    visit(&state->explanation.bits, 1, context);
    if (owner->unread)
        visit(&owner->message.bits, 1, context);
    for (rk__entry *root = NULL; (root = rk__table_next(&state->roots, root));)
        visit((rk__word *)root->key, root->value, context);
}

void rk__heap_state_free(rk__heap *heap) {
    rk__ref_index_clear(&heap->state->ref_index);
    rk__table_clear(&heap->state->roots);
    rk__vector_free(&heap->state->loans);
    rk__pool_free(heap->state, sizeof *heap->state);
    heap->state = NULL;
}

static void free_blocks(rk__block **chain, rk__work *work) {
    for (; *chain && *work > 0; *work -= RK_WORK_BLOCK)
        rk__block_free(rk__block_pop(chain));
}

static void release_refs(rk__heap_state *state, rk__offheap_ref **list, rk__work *work) {
    for (rk__offheap_ref *ref; (ref = *list) && *work > 0; *work -= RK_WORK_REF) {
        *list = ref->next;
        rk__offheap_ref_release(state, ref);
    }
}

/* Returns whether `work` was enough to free all of a heap that has a state. */
static bool free_some(rk__heap *heap, rk__work work) {
    rk__heap_state *state = heap->state;
    heap->top = heap->limit = NULL;
    free_blocks(&heap->eden, &work);
    for (unsigned age = RK_AGE_SURVIVOR; age <= RK_AGE_OLD; age++) {
        release_refs(state, &rk__generation_of(state, age)->refs, &work);
        free_blocks(&rk__generation_of(state, age)->blocks, &work);
    }
    if (state->cycle) {
        for (size_t i = 0; i < RK_COUNT_OF(state->cycle->refs); i++)
            release_refs(state, &state->cycle->refs[i], &work);
        for (size_t i = 0; i < RK_CYCLE_CHAINS; i++)
            free_blocks(&state->cycle->chains[i], &work);
        rk__cycle_free(state, &work);
    }
    if (work > 0)
        rk__heap_state_free(heap);
    return work > 0;
}

bool rk__heap_free_slice(rk_proc *self) {
    rk__mutator *owner = rk__mutator_of(self);
    owner->message = owner->resume_arg = RK_NONE;
    owner->unread = false;
    rk__task_charge(&owner->task, RK_WORK_SLICE / RK_WORK_PER_REDUCTION);
    return free_some(&owner->heap, RK_WORK_SLICE);
}

void rk__heap_free_slow(rk_proc *self) {
    rk__heap *heap = rk__heap_of(self);
    if (heap->state)
        free_some(heap, RK_WORK_UNLIMITED);
    else
        rk__block_free(heap->eden);
    *heap = (rk__heap){0};
}

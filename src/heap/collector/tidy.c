/* tidy.c: shrinking a heap to what is live, when its owner is idle or asks for that. */
#include "heap/collector/collect.h"
#include "heap/copy.h"

enum {
    TIDY_DELAY_NS = 250000000,
    TIDY_NS_PER_BYTE = 20, /* keeps tidying to a few percent of the time, at worst */
    MAX_PATIENCE = 8
};

int64_t rk__heap_tidy_delay(const rk__heap *heap) {
    const rk__heap_state *state = heap->state;
    if (!state)
        return TIDY_DELAY_NS;
    size_t blocks = state->eden_size + state->survivor_size + state->old_size;
    return TIDY_DELAY_NS + (int64_t)(blocks * TIDY_NS_PER_BYTE << state->patience);
}

static void make_only_block(rk__mutator *owner, rk__block *block) {
    owner->heap = (rk__heap){0};
    if (block) {
        block->age = RK_AGE_EDEN;
        rk__open_block(&owner->heap, block);
    }
    rk__publish_size(owner, block ? rk__block_size(block) : 0);
}

/* A heap with no state is one block with no handles, which is cheaper to copy than to collect. */
static RK_NOINLINE void shrink_only_block(rk__mutator *owner) {
    rk__block *from = owner->heap.eden, *to = NULL;
    rk_term *kept = &owner->resume_arg;
    if (!from || owner->unread)
        return;
    if (!rk__is_none(*kept) && rk__is_movable(kept->bits)) {
        rk__word scratch[RK_FIRST_BUDGET / sizeof(rk__word)];
        bool handles = false;
        size_t words = rk__copy_small(*kept, scratch, RK_COUNT_OF(scratch), &handles);
        if (words == 0 || rk__block_size_for(words) >= rk__block_size(from) ||
            !(to = rk__block_new(words, 0, RK_AGE_EDEN)))
            return;
        to->used = (uint32_t)rk__copy_small(*kept, to->words, words, &handles);
        *kept = rk__moved_to(*kept, to->words);
    }
    owner->message = RK_NONE;
    rk__block_free(from);
    make_only_block(owner, to);
}

static bool collect_whole(rk_proc *self, rk__collection *gc, bool frameless, size_t first_size) {
    *gc = (rk__collection){
        .major = true, .tenure_all = true, .frameless = frameless, .first_size = first_size};
    rk__heap_state *state = rk__heap_state_of(self);
    if (!state || !rk__heap_collect(self, gc))
        return false;
    state->too_big = rk__live_size(state, gc) > state->max_size;
    return !state->too_big;
}

bool rk__heap_tidy(rk_proc *self, bool frameless) {
    rk__mutator *owner = rk__mutator_of(self);
    if (frameless && !owner->heap.state) {
        shrink_only_block(owner);
        return true;
    }
    if (owner->heap.state && (owner->heap.state->frozen || owner->heap.state->paused))
        return true;
    size_t before = rk__heap_size(owner);
    rk__collection gc;
    if (!collect_whole(self, &gc, frameless, RK_BLOCK_MIN))
        return false;
    rk__heap_state *state = owner->heap.state;
    size_t exact = rk__block_size_for(gc.copied / sizeof(rk__word));
    if (frameless && gc.copied > 0 && exact <= RK_BLOCK_MAX && state->old->next &&
        !collect_whole(self, &gc, frameless, exact))
        return false;

    bool fruitful = rk__total_size(state) < before - before / 4;
    state->patience = fruitful ? 0 : (uint8_t)rk__min(state->patience + 2U, MAX_PATIENCE);
    state->untidy = false;
    rk__note_size(owner);
    if (frameless && rk__heap_state_is_plain(state)) {
        rk__block *block = state->old;
        rk__heap_state_free(&owner->heap);
        make_only_block(owner, block);
    }
    return true;
}

void rk__heap_shrink(rk_proc *self, bool frameless) {
    if (!rk__heap_tidy(self, frameless))
        rk__fail_allocation(self);
}

void rk_collect(rk_proc *self) {
    rk__heap_shrink(self, false);
}

/* tidy.c: shrinking a heap to what is live, when its owner is idle or asks for that. */
#include "heap/collector/cycle.h"
#include "heap/collector/policy.h"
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
    if (state->cycle)
        return 0;
    return TIDY_DELAY_NS + (int64_t)(rk__blocks_size(state) * TIDY_NS_PER_BYTE << state->patience);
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
    *gc = (rk__collection){.major = true,
                           .tenure_all = true,
                           .frameless = frameless,
                           .first_size = first_size,
                           .copy_out_room = SIZE_MAX};
    rk__heap_state *state = rk__heap_state_of(self);
    if (!state || !rk__heap_finish_cycle(self, frameless) || !rk__heap_collect(self, gc))
        return false;
    state->too_big = rk__live_size(state, gc) > state->max_size;
    return !state->too_big;
}

/* Tidying that frees little is put off for longer the next time. */
static void note_tidied(rk__mutator *owner, size_t size_before) {
    rk__heap_state *state = owner->heap.state;
    bool fruitful = rk__total_size(state) < size_before - size_before / 4;
    state->patience = fruitful ? 0 : (uint8_t)rk__min(state->patience + 2U, MAX_PATIENCE);
    state->untidy = false;
    rk__note_size(owner);
}

static bool may_collect(const rk__heap_state *state) {
    return !state || !(state->frozen || state->paused);
}

static bool shrink(rk_proc *self, bool frameless) {
    rk__mutator *owner = rk__mutator_of(self);
    if (frameless && !owner->heap.state) {
        shrink_only_block(owner);
        return true;
    }
    if (!may_collect(owner->heap.state))
        return true;
    size_t before = rk__heap_size(owner);
    rk__collection gc;
    if (!collect_whole(self, &gc, frameless, RK_BLOCK_MIN))
        return false;
    rk__heap_state *state = owner->heap.state;
    size_t exact = rk__block_size_for(gc.copied / sizeof(rk__word));
    if (frameless && gc.copied > 0 && exact <= RK_BLOCK_MAX && state->old.blocks->next &&
        !collect_whole(self, &gc, frameless, exact))
        return false;

    note_tidied(owner, before);
    if (frameless && rk__heap_state_is_plain(state)) {
        rk__block *block = state->old.blocks;
        rk__heap_state_free(&owner->heap);
        make_only_block(owner, block);
    }
    return true;
}

rk__tidy_result rk__heap_tidy(rk_proc *self, bool frameless) {
    rk__mutator *owner = rk__mutator_of(self);
    rk__heap_state *state = owner->heap.state;
    if (!state || !may_collect(state) || rk__heap_is_small(owner))
        return shrink(self, frameless) ? RK_TIDY_DONE : RK_TIDY_FAILED;
    if (!state->cycle) {
        if (!rk__heap_begin_cycle(self, true, 0))
            return RK_TIDY_FAILED;
        RK_REQUIRE(state->cycle);
        state->cycle->tidies = true;
    }
    bool tidies = state->cycle->tidies, left_garbage = state->cycle->left_garbage;
    size_t before = rk__max(state->cycle->condemned, rk__total_size(state));
    if (!rk__heap_run_slice(self, RK_WORK_SLICE, frameless))
        return RK_TIDY_FAILED;
    /* A cycle that allocation began has not seen what the owner dropped before it went idle. */
    if (state->cycle || !tidies || left_garbage)
        return RK_TIDY_AGAIN;
    if (rk__heap_is_small(owner))
        return shrink(self, frameless) ? RK_TIDY_DONE : RK_TIDY_FAILED;
    state->middle_budget = RK_SMALL_HEAP_SIZE;
    note_tidied(owner, before);
    return RK_TIDY_DONE;
}

void rk__heap_shrink(rk_proc *self, bool frameless) {
    if (!shrink(self, frameless))
        rk__fail_allocation(self);
}

void rk_collect(rk_proc *self) {
    rk__heap_shrink(self, false);
}

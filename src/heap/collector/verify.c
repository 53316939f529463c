/* verify.c: a heap's invariants, as code. */
#include "heap/collector/collect.h"

#include <stdlib.h>

/* Which words of a block start an object. It uses malloc, so that injected faults pass it by. */
typedef struct {
    rk__block *block;
    const rk__word *end;
    uint8_t *starts;
} survey;

typedef struct {
    const rk__heap_state *state;
    survey *blocks;
    size_t count;
} atlas;

static int by_address(const void *a, const void *b) {
    uintptr_t left = (uintptr_t)((const survey *)a)->block;
    uintptr_t right = (uintptr_t)((const survey *)b)->block;
    return (left > right) - (left < right);
}

static int covers(const void *address, const void *item) {
    const survey *block = item;
    if ((uintptr_t)address < (uintptr_t)block->block->words)
        return -1;
    return (uintptr_t)address >= (uintptr_t)block->end;
}

/* `age` is that of the object that holds the term. */
static void verify_term(const atlas *heap, rk__word word, unsigned age) {
    RK_REQUIRE(word != 0 && !rk__is_header(word));
    if (!rk__is_movable(word))
        return;
    const rk__word *object = rk__address(rk__term(word));
    const survey *target = bsearch(object, heap->blocks, heap->count, sizeof(survey), covers);
    RK_REQUIRE(target && "a term points into its own process's heap");
    size_t at = (size_t)(object - target->block->words);
    RK_REQUIRE(at < RK_BLOCK_MAX / sizeof *object && target->starts[at / 8] >> at % 8 & 1);
    RK_REQUIRE(rk__is_header(*object) != rk__is_cons(rk__term(word)));
    RK_REQUIRE(target->block->age >= age && "no object points to a younger one");
}

static void verify_objects(const atlas *heap, const survey *in) {
    unsigned age = in->block->age;
    for (const rk__word *at = in->block->words; at < in->end; at += rk__object_words(*at)) {
        if (!rk__is_header(*at) || !rk__header_is_raw(*at)) {
            for (size_t i = rk__is_header(*at); i < rk__object_words(*at); i++)
                verify_term(heap, at[i], age);
        } else if (rk__header_is_handle(*at)) {
            const rk__shared *shared = ((const rk__handle_box *)at)->shared;
            RK_REQUIRE(rk__table_find(&heap->state->offheap_refs.marks, (uintptr_t)shared));
        }
    }
}

static void verify_root(const atlas *heap, rk_term term) {
    if (!rk__is_none(term))
        verify_term(heap, term.bits, RK_AGE_EDEN);
}

static size_t start_bytes(const rk__block *block) {
    return rk__block_is_large(block) ? RK_BLOCK_MAX / 64 : rk__block_size(block) / 64;
}

static void survey_block(survey *block) {
    const rk__word *at = block->block->words;
    for (; at < block->end; at += rk__object_words(*at)) {
        size_t index = (size_t)(at - block->block->words);
        RK_REQUIRE(!rk__is_forward(*at));
        RK_REQUIRE(index == 0 || !rk__block_is_large(block->block));
        if (rk__header_kind(*at) != RK_BOX_FILLER)
            block->starts[index / 8] |= (uint8_t)(1U << index % 8);
    }
    RK_REQUIRE(at == block->end);
}

void rk__heap_verify(rk_proc *self) {
    rk__mutator *owner = rk__mutator_of(self);
    const rk__heap_state *state = rk__heap_state_of(self);
    if (!state)
        return;
    rk__block *const chains[] = {owner->heap.eden, state->survivors, state->old};
    const size_t sizes[] = {state->eden_size, state->survivor_size, state->old_size};
    size_t count = 0, bitmap_bytes = 0;
    for (unsigned age = RK_AGE_EDEN; age <= RK_AGE_OLD; age++) {
        size_t size = 0;
        for (const rk__block *block = chains[age]; block; block = block->next, count++) {
            RK_REQUIRE(block->age == age && !block->condemned && !block->pinned);
            size += rk__block_size(block);
            bitmap_bytes += start_bytes(block);
        }
        RK_REQUIRE(size == sizes[age]);
    }

    atlas heap = {state, calloc(1, count * sizeof(survey) + bitmap_bytes + 1), 0};
    if (!heap.blocks)
        return;
    uint8_t *bitmap = (uint8_t *)(heap.blocks + count);
    for (unsigned age = RK_AGE_EDEN; age <= RK_AGE_OLD; age++) {
        for (rk__block *block = chains[age]; block; block = block->next) {
            bool open = block == owner->heap.eden && owner->heap.top;
            heap.blocks[heap.count] =
                (survey){block, open ? owner->heap.top : rk__block_end(block), bitmap};
            survey_block(&heap.blocks[heap.count++]);
            bitmap += start_bytes(block);
        }
    }
    qsort(heap.blocks, count, sizeof(survey), by_address);
    for (size_t i = 0; i < count; i++)
        verify_objects(&heap, &heap.blocks[i]);
    verify_root(&heap, owner->resume_arg);
    verify_root(&heap, owner->message);
    verify_root(&heap, state->explanation);
    for (rk__entry *root = NULL; (root = rk__table_next(&state->roots, root));)
        for (size_t i = 0; i < root->value; i++)
            verify_root(&heap, ((const rk_term *)root->key)[i]);
    free(heap.blocks);
}

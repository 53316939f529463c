/* block.c: making and freeing blocks, and growing a space. */
#include "heap/block.h"

rk__block *rk__block_new(size_t words, size_t wanted, unsigned age) {
    if (words >= UINT32_MAX)
        return NULL;
    rk__block shape = {.age = (uint8_t)age};
    if (words > RK_LARGE_WORDS)
        shape.used = (uint32_t)words;
    else
        shape.shift = (uint8_t)rk__log2_ceil(
            rk__max(rk__block_size_for(words), rk__min(wanted, RK_BLOCK_MAX)));
    rk__block *block = rk__pool_alloc(rk__block_size(&shape));
    if (block)
        *block = shape;
    return block;
}

void rk__blocks_free(rk__block *chain) {
    for (rk__block *block; (block = rk__block_pop(&chain));)
        rk__block_free(block);
}

void rk__space_seal(rk__space *space) {
    if (!space->last)
        return;
    size_t used = (size_t)(space->top - space->last->words);
    space->filled += used - space->last->used;
    space->last->used = (uint32_t)used;
}

void rk__space_resume(rk__space *space, rk__block *block) {
    block->next = NULL;
    space->first = space->last = space->scan_block = block;
    space->top = space->scan = rk__block_end(block);
    space->limit = rk__block_limit(block);
    space->next_size = 2 * rk__block_size(block);
}

rk__word *rk__space_grow(rk__space *space, size_t words) {
    rk__block *block = rk__block_new(words, space->next_size, space->age);
    if (!block)
        return NULL;
    rk__space_seal(space);
    if (space->last) {
        space->last->next = block;
    } else {
        space->first = space->scan_block = block;
        space->scan = block->words;
    }
    space->last = block;
    space->size += rk__block_size(block);
    space->top = block->words + words;
    if (rk__block_is_large(block)) {
        space->limit = space->top;
        space->filled += words;
        space->next_size = RK_BLOCK_FIRST; /* the next large one may close that block too */
    } else {
        space->limit = rk__block_limit(block);
        space->next_size = 2 * rk__block_size(block);
    }
    return block->words;
}

/* pins.c: keeping in place, during a copying collection, the objects that the owner's frames and
 * registers may point into. */
#include "heap/collector/collect.h"

static bool gather(rk__collection *gc, const void *frames) {
    uintptr_t low = UINTPTR_MAX, high = 0;
    for (rk__block *block = gc->condemned; block; block = block->next) {
        low = rk__min(low, (uintptr_t)block->words);
        high = rk__max(high, (uintptr_t)rk__block_end(block));
    }
    rk__handles_span(gc, &low, &high);
    rk__work work = RK_WORK_UNLIMITED;
    return rk__ambiguous_roots_gather(&gc->ambiguous_roots, gc->owner, frames, low, high) &&
           rk__ambiguous_roots_sort(&gc->ambiguous_roots, &work);
}

static void pin(rk__block *block, rk__word *object, void *context) {
    rk__collection *gc = context;
    *(rk__pin *)rk__vector_push(&gc->pins, sizeof(rk__pin)) = (rk__pin){object, *object};
    *object = rk__forward_to(object);
    block->pinned = true;
}

bool rk__pins_find(rk__collection *gc, const void *frames) {
    if (!gather(gc, frames))
        return false;
    size_t count = rk__ambiguous_root_count(&gc->ambiguous_roots);
    if (!rk__vector_grow(&gc->pins, 2 * count * sizeof(rk__pin))) /* one root can pin two objects */
        return false;
    for (rk__block *block = gc->condemned; block && count > 0; block = block->next)
        rk__each_pinned_object(&gc->ambiguous_roots, block, pin, gc);
    return true;
}

void rk__pins_restore(rk__collection *gc) {
    const rk__pin *pins = gc->pins.items;
    for (size_t i = 0; i < gc->pins.used / sizeof *pins; i++)
        *pins[i].object = pins[i].first;
}

void rk__pins_fill_gaps(rk__collection *gc) {
    const rk__pin *pins = gc->pins.items;
    rk__block *block = NULL;
    for (size_t i = 0; i < gc->pins.used / sizeof *pins; i++) {
        rk__word *object = pins[i].object;
        if (rk__block_of(object) != block) {
            block = rk__block_of(object);
            block->used = 0;
        }
        RK_ASSERT(block);
        if (rk__block_end(block) < object)
            rk__fill(rk__block_end(block), object);
        block->used = (uint32_t)(object + rk__object_words(*object) - block->words);
    }
}

/* pins.c: finding the objects that a process's frames and registers may point into.
 *
 * A word is believed only if it lies inside an object of a block that is being collected. It may be
 * stale, and name a dead object; that is safe, because a dead object is either intact, with all
 * that it points to, or has been replaced by filler.
 */
#include "heap/collector/collect.h"

#include "heap/loans.h"
#include "platform/fiber.h"

#include <stdlib.h>

enum {
    SHORT_SORT = 48
};

static int by_address(const void *a, const void *b) {
    uintptr_t left = *(const uintptr_t *)a, right = *(const uintptr_t *)b;
    return (left > right) - (left < right);
}

static void sort(uintptr_t *words, size_t count) {
    if (count > SHORT_SORT) {
        qsort(words, count, sizeof *words, by_address);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        uintptr_t word = words[i];
        size_t at = i;
        for (; at > 0 && words[at - 1] > word; at--)
            words[at] = words[at - 1];
        words[at] = word;
    }
}

static size_t root_count(const rk__collection *gc) {
    return gc->ambiguous_roots.used / sizeof(uintptr_t);
}

typedef struct {
    rk__vector *ambiguous_roots;
    uintptr_t low, high;
} root_filter;

static bool keep_ambiguous_roots(const uintptr_t *words, size_t count, void *context) {
    const root_filter range = *(root_filter *)context;
    for (size_t i = 0; i < count; i++) {
        if (words[i] < range.low || words[i] > range.high)
            continue;
        uintptr_t *root = rk__vector_push(range.ambiguous_roots, sizeof *root);
        if (!root)
            return false;
        *root = words[i];
    }
    return true;
}

static bool gather(rk__collection *gc, const uintptr_t *frames) {
    root_filter range = {&gc->ambiguous_roots, UINTPTR_MAX, 0};
    for (rk__block *block = gc->condemned; block; block = block->next) {
        range.low = rk__min(range.low, (uintptr_t)block->words);
        range.high = rk__max(range.high, (uintptr_t)rk__block_end(block));
    }
    rk__offheap_refs_span(gc, &range.low, &range.high);
    const uintptr_t *top = rk__task_stack_top(&gc->owner->task);
    gc->scanned_roots += (size_t)(top - frames) * sizeof *top;
    if (gc->state->loan_was_lost || !rk__frames_read(frames, top, keep_ambiguous_roots, &range))
        return false;
    rk__vector *loans = &gc->state->loans;
    rk__loans_expire(loans, frames, top);
    for (size_t i = 0; i < loans->used / sizeof(rk__loan); i++)
        if (!keep_ambiguous_roots(&((const rk__loan *)loans->items)[i].pointer, 1, &range))
            return false;
    sort(gc->ambiguous_roots.items, root_count(gc));
    return true;
}

/* The index of the first ambiguous root that is at least `address`. */
static size_t first_from(const rk__collection *gc, const void *address) {
    const uintptr_t *ambiguous_roots = gc->ambiguous_roots.items;
    size_t low = 0, high = root_count(gc);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ambiguous_roots[middle] < (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool rk__ambiguous_root_within(const rk__collection *gc, const void *low, const void *high) {
    size_t at = first_from(gc, low);
    return at < root_count(gc) &&
           ((const uintptr_t *)gc->ambiguous_roots.items)[at] <= (uintptr_t)high;
}

static void pin_block(rk__collection *gc, rk__block *block) {
    const uintptr_t *root = (uintptr_t *)gc->ambiguous_roots.items + first_from(gc, block->words);
    const uintptr_t *last = (uintptr_t *)gc->ambiguous_roots.items + root_count(gc);
    rk__word *end = rk__block_end(block);
    for (rk__word *at = block->words; at < end && root < last && *root <= (uintptr_t)end;) {
        rk__word *object = at, first = *at;
        at += rk__object_words(first);
        if (*root > (uintptr_t)at)
            continue;
        /* A loop over bytes may hold only the pointer to their end. */
        bool hit = *root < (uintptr_t)at || rk__header_kind(first) == RK_BOX_BYTES;
        while (root < last && *root < (uintptr_t)at)
            root++;
        if (hit && rk__header_kind(first) != RK_BOX_FILLER) {
            *(rk__pin *)rk__vector_push(&gc->pins, sizeof(rk__pin)) = (rk__pin){object, first};
            *object = rk__forward_to(object);
            block->pinned = true;
        }
    }
}

bool rk__pins_find(rk__collection *gc, const void *frames) {
    /* One ambiguous root can pin two objects. */
    if (!gather(gc, frames) || !rk__vector_grow(&gc->pins, 2 * root_count(gc) * sizeof(rk__pin)))
        return false;
    if (root_count(gc) > 0)
        for (rk__block *block = gc->condemned; block; block = block->next)
            pin_block(gc, block);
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
            block->sparse = true;
        }
        RK_ASSERT(block);
        if (rk__block_end(block) < object)
            rk__fill(rk__block_end(block), object);
        block->used = (uint32_t)(object + rk__object_words(*object) - block->words);
    }
}

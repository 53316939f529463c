/* collect.c: the copying collector, which is generational and mostly-copying (Bartlett, 1988).
 *
 * It runs to its end in one go: on the young generation, on all of a small heap, and on all of any
 * heap when the user asks. Larger collections are cycles, which cycle.h describes.
 *
 * These invariants hold between any two collections or slices, and verify.c checks them.
 *
 * 1. An object never changes its value once it is filled in. The collector may point one of its
 *    fields at an equal copy of what the field named.
 * 2. No object points to an object of a younger generation. So any generation can be collected
 *    together with the younger ones from the roots alone, with no write barrier or remembered set.
 *    To keep this true, all the survivors of a generation age by the same step, whether they are
 *    copied or stay: a block that is kept for its pinned objects ages with them.
 * 3. An object that the owner's frames or registers point into does not move, because those words
 *    may not be pointers at all, and so cannot be updated.
 * 4. A dead object is either intact, with everything that it points to, or has become filler. So a
 *    stale word in a frame can keep garbage alive, but can never revive a broken object.
 * Design: docs/design/heaps.md
 */
#include "heap/collector/collect.h"

#include "platform/fiber.h"

static unsigned next_age(const rk__collection *gc, const rk__block *block) {
    return block->age == RK_AGE_EDEN && !gc->tenure_all ? RK_AGE_SURVIVOR : gc->tenured.age;
}

static RK_ALWAYS_INLINE bool may_be_condemned(const rk__collection *gc, rk__word pointer) {
    return rk__page_filter_has(gc->filter, RK_COUNT_OF(gc->filter), pointer);
}

static RK_NOINLINE void keep_large(rk__collection *gc, rk__block *block) {
    block->condemned = false;
    *rk__block_end(block) = (rk__word)gc->large_queue;
    gc->large_queue = block;
}

/* Updates a slot that points into a heap. The cells of a list are copied in a row, so that lists
 * which are reached together do not end up interleaved. */
static RK_ALWAYS_INLINE void evacuate(rk__collection *gc, rk__word *slot) {
    rk__word word = *slot;
    for (;;) {
        rk__word tag = word & RK_TAG_CONS, *object = (rk__word *)(word - tag);
        if (!may_be_condemned(gc, word))
            return;
        rk__block *block = rk__block_of(object);
        if (!block->condemned)
            return;
        rk__word first = *object;
        if (rk__is_forward(first)) {
            *slot = (rk__word)rk__forwarded(first) | tag;
            return;
        }
        size_t words = tag ? 2 : rk__header_size(first) + 1;
        if (RK_UNLIKELY(words > RK_LARGE_WORDS)) {
            keep_large(gc, block);
            return;
        }
        rk__space *to = next_age(gc, block) == RK_AGE_SURVIVOR ? &gc->young : &gc->tenured;
        rk__word *copy = rk__space_alloc(to, words);
        if (RK_UNLIKELY(!copy)) {
            gc->failed = true;
            return;
        }
        rk__copy_words(copy, object, words);
        *object = rk__forward_to(copy);
        *slot = (rk__word)copy | tag;
        if (!tag || !rk__is_movable(word = copy[1]))
            return;
        slot = &copy[1];
    }
}

static RK_NOINLINE void visit_roots(rk__word *roots, size_t count, void *context) {
    rk__collection *gc = context;
    for (size_t i = 0; i < count; i++)
        if (roots[i] && rk__is_movable(roots[i]))
            evacuate(gc, &roots[i]);
}

/* Scans objects that lie end to end, or the tail of one that is not raw. */
static void scan(rk__collection *gc, rk__word *at, const rk__word *end, unsigned age) {
    for (; at < end; at++) {
        rk__word word = *at;
        if (rk__is_movable(word)) {
            if (!may_be_condemned(gc, word))
                continue;
            evacuate(gc, at);
            if (RK_UNLIKELY(gc->failed))
                return;
        } else if (rk__is_header(word) && rk__header_is_raw(word)) {
            if (rk__header_is_handle(word))
                rk__handles_note(gc, at, word, age, true);
            at += rk__header_size(word);
        } else if (rk__is_header(word) && rk__is_plain_row(at)) {
            at += rk__header_size(word);
        }
    }
}

static void scan_pins(rk__collection *gc) {
    rk__pin *pins = gc->pins.items;
    for (size_t i = 0; i < gc->pins.used / sizeof *pins; i++) {
        rk__word *object = pins[i].object, first = pins[i].first;
        size_t words = rk__object_words(first);
        unsigned age = next_age(gc, rk__block_of(object));
        gc->pinned += words * sizeof(rk__word);
        if (rk__is_header(first) && rk__header_is_raw(first)) {
            if (rk__header_is_handle(first))
                rk__handles_note(gc, object, first, age, false);
            continue;
        }
        visit_roots(&pins[i].first, 1, gc); /* the head of a list cell */
        scan(gc, object + 1, object + words, age);
    }
}

static void scan_copies(rk__collection *gc) {
    rk__word *from, *to;
    while (!gc->failed) {
        if (rk__space_unscanned(&gc->young, &from, &to)) {
            scan(gc, from, to, RK_AGE_SURVIVOR);
        } else if (rk__space_unscanned(&gc->tenured, &from, &to)) {
            scan(gc, from, to, gc->tenured.age);
        } else if (gc->large_queue) {
            rk__block *block = gc->large_queue;
            gc->large_queue = (rk__block *)*rk__block_end(block);
            gc->large += block->used * sizeof(rk__word);
            scan(gc, block->words, rk__block_end(block), next_age(gc, block));
        } else {
            return;
        }
    }
}

static void update_last_message(rk__collection *gc) {
    rk_term *message = &gc->owner->message;
    if (rk__is_none(*message) || !rk__is_movable(message->bits))
        return;
    const rk__word *object = rk__address(*message);
    if (rk__block_of(object)->condemned)
        *message =
            rk__is_forward(*object) ? rk__moved_to(*message, rk__forwarded(*object)) : RK_NONE;
}

static void condemn(rk__collection *gc, rk__block **chain, size_t *size) {
    for (rk__block *block; (block = rk__block_pop(chain));) {
        block->condemned = true;
        rk__block_push(&gc->condemned, block);
        rk__page_filter_add(gc->filter, RK_COUNT_OF(gc->filter), block);
    }
    *size = 0;
}

static void free_condemned(rk__collection *gc) {
    for (rk__block *block; (block = rk__block_pop(&gc->condemned));) {
        if (block->condemned && !block->pinned) {
            rk__block_free(block);
            continue;
        }
        block->age = (uint8_t)next_age(gc, block);
        block->condemned = block->pinned = false;
        rk__generation *generation = rk__generation_of(gc->state, block->age);
        rk__block_push(&generation->blocks, block);
        generation->size += rk__block_size(block);
    }
}

/* Adds the blocks of `space` to their generation, with the one that may have room at the front.
 * Returns the bytes that were copied into the space. */
static size_t install(rk__collection *gc, rk__space *space) {
    rk__generation *generation = rk__generation_of(gc->state, space->age);
    rk__space_seal(space);
    for (rk__block *block; (block = rk__block_pop(&space->first));)
        rk__block_push(&generation->blocks, block);
    generation->size += space->size;
    return space->filled * sizeof(rk__word);
}

/* Gives up half way. An object and its copy are equal, so once the originals have their first
 * words back it does not matter which one a pointer names. Both are kept. */
static RK_COLD void abandon(rk__collection *gc) {
    for (rk__block *block = gc->condemned; block; block = block->next) {
        for (rk__word *at = block->words; at < rk__block_end(block); at += rk__object_words(*at))
            if (rk__is_forward(*at))
                *at = *rk__forwarded(*at);
        block->pinned = true;
    }
    gc->state->frozen = true;
}

/* `frames` is where the owner's frames start, or null if they are not roots. */
static bool collect(rk__collection *gc, const void *frames) {
    rk__heap_state *state = gc->state;
    condemn(gc, &gc->owner->heap.eden, &state->eden_size);
    for (unsigned age = RK_AGE_SURVIVOR; age <= rk__oldest_condemned(gc); age++)
        condemn(gc, &rk__generation_of(state, age)->blocks, &rk__generation_of(state, age)->size);
    gc->young = (rk__space){.age = RK_AGE_SURVIVOR, .next_size = gc->first_size};
    gc->tenured = (rk__space){.age = gc->into_middle ? RK_AGE_MIDDLE : RK_AGE_OLD,
                              .next_size = gc->first_size};
    rk__block **tenured = &rk__generation_of(state, gc->tenured.age)->blocks;
    if (*tenured && !rk__block_is_large(*tenured))
        rk__space_resume(&gc->tenured, rk__block_pop(tenured));

    gc->failed = frames && !rk__pins_find(gc, frames);
    if (!gc->failed) {
        rk__handles_begin(gc);
        scan_pins(gc);
        rk__heap_each_root(gc->owner, visit_roots, gc);
        scan_copies(gc);
    }
    if (!gc->failed)
        update_last_message(gc);
    rk__pins_restore(gc);
    if (gc->failed)
        abandon(gc);
    else
        rk__pins_fill_gaps(gc);
    free_condemned(gc);
    gc->promoted = install(gc, &gc->tenured);
    gc->copied = gc->promoted + install(gc, &gc->young);
    if (!gc->failed)
        rk__handles_sweep(gc);
    return !gc->failed;
}

/* This function's frame holds working memory, which must not be taken for roots. So it is never
 * inlined, and the scan of the owner's frames starts above it. */
static RK_UNWATCHED bool collect_below_frames(rk__mutator *owner, rk__collection *request) {
    uintptr_t ambiguous_roots[64];
    rk__pin pins[32];
    rk__collection gc = *request;
    gc.owner = owner;
    gc.state = owner->heap.state;
    gc.ambiguous_roots.words = (rk__vector)RK_VECTOR_IN(ambiguous_roots);
    gc.pins = (rk__vector)RK_VECTOR_IN(pins);
    bool done = collect(&gc, gc.frameless ? NULL : __builtin_dwarf_cfa());
    rk__vector_free(&gc.ambiguous_roots.words);
    rk__vector_free(&gc.pins);
    rk__vector_free(&gc.binary_slices);
    request->copied = gc.copied;
    request->promoted = gc.promoted;
    request->pinned = gc.pinned;
    request->large = gc.large;
    return done;
}

RK_NOINLINE bool rk__collect(rk_proc *self, rk__collection *gc) {
    __builtin_unwind_init(); /* spills every callee-saved register into this frame */
    bool done = collect_below_frames(rk__mutator_of(self), gc);
    __asm__ volatile("" ::: "memory"); /* a tail call would take the registers back out */
    return done;
}

size_t rk__promote_untraced(rk__heap *heap) {
    rk__heap_state *state = heap->state;
    rk__close_block(heap);
    size_t new_words = 0;
    for (rk__block *block;
         (block = rk__block_pop(&state->young.blocks)) || (block = rk__block_pop(&heap->eden));) {
        new_words += block->age == RK_AGE_EDEN ? block->used : 0;
        block->age = RK_AGE_MIDDLE;
        rk__block_push(&state->middle.blocks, block);
    }
    state->middle.size += state->eden_size + state->young.size;
    for (rk__offheap_ref *ref; (ref = state->young.refs);) {
        state->young.refs = ref->next;
        rk__offheap_ref_file(state, ref, RK_AGE_MIDDLE);
    }
    state->eden_size = state->young.size = state->pressure = state->young_refs = 0;
    return new_words * sizeof(rk__word);
}

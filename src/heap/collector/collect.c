/* collect.c: a generational, mostly-copying collection, after Bartlett (1988, 1989).
 *
 * What the owner's frames point into is pinned; everything else that is reachable is copied. What
 * survives from eden becomes a survivor, and a survivor becomes old.
 *
 * Invariant: no object points to a younger one, so a minor collection needs no remembered set.
 * Objects never change, and every survivor of a collection ages by one step, whether it is copied
 * or stays: a block that is kept for its pins ages with them.
 */
#include "heap/collector/collect.h"

#include "platform/fiber.h"

static unsigned next_age(const rk__collection *gc, const rk__block *block) {
    return block->age == RK_AGE_EDEN && !gc->tenure_all ? RK_AGE_SURVIVOR : RK_AGE_OLD;
}

static RK_NOINLINE void keep_large(rk__collection *gc, rk__block *block) {
    block->condemned = false;
    *rk__block_end(block) = (rk__word)gc->large_queue;
    gc->large_queue = block;
}

/* Marks an object of a block that is collected in place. False if it already was. */
static RK_ALWAYS_INLINE bool mark(rk__block *block, const rk__word *object) {
    rk__marks *marks = block->marks;
    if (rk__is_marked(marks, object))
        return false;
    marks->bits[rk__mark_index(object) / 64] |= (uint64_t)1 << rk__mark_index(object) % 64;
    marks->live += rk__object_words(*object);
    return true;
}

static RK_ALWAYS_INLINE void mark_for_later(rk__collection *gc, rk__block *block,
                                            rk__word *object) {
    if (!mark(block, object))
        return;
    rk__word **grey = rk__vector_push(&gc->grey, sizeof *grey);
    if (grey)
        *grey = object;
    else
        gc->failed = true;
}

/* Updates a slot that points into a heap. The cells of a list are copied in a row, so that lists
 * which are reached together do not end up interleaved. */
static RK_ALWAYS_INLINE void evacuate(rk__collection *gc, rk__word *slot) {
    rk__word word = *slot;
    for (;;) {
        rk__word tag = word & RK_TAG_CONS, *object = (rk__word *)(word - tag);
        rk__block *block = rk__block_of(object);
        if (!block->condemned)
            return;
        if (RK_UNLIKELY(block->marking)) {
            mark_for_later(gc, block, object);
            return;
        }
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
        rk__space *to = next_age(gc, block) == RK_AGE_OLD ? &gc->old : &gc->young;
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

static RK_NOINLINE void visit_root(rk__collection *gc, rk__word *slot) {
    if (*slot && rk__is_movable(*slot))
        evacuate(gc, slot);
}

/* Scans objects that lie end to end, or the tail of one that is not raw. */
static void scan(rk__collection *gc, rk__word *at, const rk__word *end, unsigned age) {
    for (; at < end; at++) {
        rk__word word = *at;
        if (rk__is_movable(word)) {
            evacuate(gc, at);
            if (RK_UNLIKELY(gc->failed))
                return;
        } else if (rk__is_header(word) && rk__header_is_raw(word)) {
            if (rk__header_is_handle(word))
                rk__offheap_refs_mark(gc, at, word, age, true);
            at += rk__header_size(word);
        }
    }
}

/* The first field is scanned last, and so its object is popped first: a list then needs no stack.
 */
static RK_NOINLINE void scan_marked(rk__collection *gc) {
    for (rk__word **grey; !gc->failed && (grey = rk__vector_pop(&gc->grey, sizeof *grey));) {
        rk__word *object = *grey, first = *object;
        __builtin_prefetch(object + 64);
        if (rk__is_header(first) && rk__header_is_raw(first)) {
            if (rk__header_is_handle(first))
                rk__offheap_refs_mark(gc, object, first, RK_AGE_OLD, false);
            continue;
        }
        for (size_t i = rk__object_words(first); i-- > 0;)
            if (rk__is_movable(object[i]))
                evacuate(gc, &object[i]);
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
                rk__offheap_refs_mark(gc, object, first, age, false);
            continue;
        }
        visit_root(gc, &pins[i].first); /* the head of a list cell */
        scan(gc, object + 1, object + words, age);
    }
}

static void scan_roots(rk__collection *gc) {
    rk__heap_state *state = gc->state;
    visit_root(gc, &gc->owner->resume_arg.bits);
    visit_root(gc, &state->explanation.bits);
    if (gc->owner->unread)
        visit_root(gc, &gc->owner->message.bits);
    for (rk__entry *root = NULL; (root = rk__table_next(&state->roots, root));) {
        for (size_t i = 0; i < root->value; i++)
            visit_root(gc, (rk__word *)root->key + i);
        gc->scanned_roots += root->value * sizeof(rk_term);
    }
}

static void scan_copies(rk__collection *gc) {
    rk__word *from, *to;
    while (!gc->failed) {
        if (rk__space_unscanned(&gc->young, &from, &to)) {
            scan(gc, from, to, RK_AGE_SURVIVOR);
        } else if (rk__space_unscanned(&gc->old, &from, &to)) {
            scan(gc, from, to, RK_AGE_OLD);
        } else if (gc->grey.used > 0) {
            scan_marked(gc);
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
    const rk__block *block = rk__block_of(object);
    if (block->condemned && !(block->marking && rk__is_marked(block->marks, object)))
        *message =
            rk__is_forward(*object) ? rk__moved_to(*message, rk__forwarded(*object)) : RK_NONE;
}

/* Puts a chain in front of another. */
static rk__block *join(rk__block *front, rk__block *back) {
    rk__block **link = &front;
    while (*link)
        link = &(*link)->next;
    *link = back;
    return front;
}

static void condemn(rk__collection *gc, rk__block **chain, size_t *size) {
    while (*chain) {
        rk__block *block = *chain;
        *chain = block->next;
        block->condemned = true;
        block->next = gc->condemned;
        gc->condemned = block;
    }
    *size = 0;
}

static void keep_block(rk__collection *gc, rk__block *block) {
    rk__heap_state *state = gc->state;
    block->age = (uint8_t)next_age(gc, block);
    block->condemned = block->pinned = false;
    bool old = block->age == RK_AGE_OLD;
    rk__block **chain = old ? &state->old : &state->survivors;
    block->next = *chain;
    *chain = block;
    *(old ? &state->old_size : &state->survivor_size) += rk__block_size(block);
}

static void install_spaces(rk__collection *gc) {
    rk__heap_state *state = gc->state;
    rk__space_seal(&gc->young);
    rk__space_seal(&gc->old);
    gc->copied = (gc->young.filled + gc->old.filled) * sizeof(rk__word);
    gc->promoted = gc->old.filled * sizeof(rk__word);
    state->survivors = gc->young.first;
    state->survivor_size = gc->young.size;
    if (!state->old_last) /* otherwise the space went on from it */
        state->old = join(state->old, gc->old.first);
    state->old_last = gc->old.last;
    state->old_size += gc->old.size;
}

static void free_condemned(rk__collection *gc) {
    while (gc->condemned) {
        rk__block *block = gc->condemned;
        gc->condemned = block->next;
        if (block->pinned || !block->condemned)
            keep_block(gc, block);
        else
            rk__block_free(block);
    }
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

/* `frames` is where the owner's frames start, or null. */
static bool collect(rk__collection *gc, const void *frames) {
    rk__heap_state *state = gc->state;
    condemn(gc, &gc->owner->heap.eden, &state->eden_size);
    condemn(gc, &state->survivors, &state->survivor_size);
    if (gc->major) {
        condemn(gc, &state->old, &state->old_size);
        state->old_last = NULL;
    }
    gc->young = (rk__space){.age = RK_AGE_SURVIVOR, .next_size = gc->first_size};
    gc->old = (rk__space){.age = RK_AGE_OLD, .next_size = gc->first_size};
    if (state->old_last)
        rk__space_resume(&gc->old, state->old_last);

    gc->failed = frames && !rk__pins_find(gc, frames);
    if (!gc->failed) {
        rk__offheap_refs_begin(gc);
        if (gc->in_place)
            rk__marks_begin(gc);
        scan_pins(gc);
        scan_roots(gc);
        scan_copies(gc);
    }
    if (!gc->failed)
        update_last_message(gc);
    rk__marks_end(gc);
    rk__pins_restore(gc);
    if (gc->failed)
        abandon(gc);
    else
        rk__pins_fill_gaps(gc);
    install_spaces(gc);
    free_condemned(gc);
    if (!gc->failed)
        rk__offheap_refs_sweep(gc);
    return !gc->failed;
}

/* Its own frame holds working memory, which must not be taken for roots; so it is a separate
 * function, and scanning starts above it. */
static RK_UNWATCHED bool collect_below_frames(rk__mutator *owner, rk__collection *request) {
    uintptr_t ambiguous_roots[64];
    rk__pin pins[32];
    rk__collection gc = *request;
    gc.owner = owner;
    gc.state = owner->heap.state;
    gc.ambiguous_roots = (rk__vector)RK_VECTOR_IN(ambiguous_roots);
    gc.pins = (rk__vector)RK_VECTOR_IN(pins);
    bool done = collect(&gc, gc.frameless ? NULL : __builtin_dwarf_cfa());
    rk__vector_free(&gc.ambiguous_roots);
    rk__vector_free(&gc.pins);
    rk__vector_free(&gc.slices);
    rk__vector_free(&gc.grey);
    request->copied = gc.copied;
    request->promoted = gc.promoted;
    request->pinned = gc.pinned;
    request->large = gc.large;
    request->marked = gc.marked;
    request->scanned_roots = gc.scanned_roots;
    return done;
}

RK_NOINLINE bool rk__collect(rk_proc *self, rk__collection *gc) {
    __builtin_unwind_init(); /* spills every callee-saved register into this frame */
    bool done = collect_below_frames(rk__mutator_of(self), gc);
    __asm__ volatile("" ::: "memory"); /* a tail call would take them back out */
    return done;
}

/* compact.c: emptying, a slice at a time, the blocks that a cycle has found mostly dead.
 *
 * The owner keeps reading the originals, so none can hold a forwarding word. Instead the live
 * objects of a block are copied in order, and the address of a copy is computed from the marks, as
 * in the Compressor (Kermany and Petrank, 2006). Then one pass over everything that may point to an
 * original updates it. The owner can store a stale pointer only in a new object or a root, so the
 * pass ends by catching up with the newest object and updating the roots, within one slice.
 */
#include "heap/collector/cycle.h"

#include <string.h>

#define LEAST_GAIN (64 * RK_KIB)
#define LEAST_ROOM (4096 * RK_KIB)

enum {
    FULLEST_COPIED = RK_FULLNESS_STEPS * 3 / 4 - 1,
    ROOM_PART = 5, /* the copies may add one part in this many to the heap's blocks */
    GAIN_PART = 4  /* and must free one part in this many of the blocks that are to be updated */
};

size_t rk__fullness_of(const rk__marks *marks) {
    if (marks->pinned || rk__block_is_large(marks->block))
        return RK_FULLNESS_STEPS;
    return marks->live * sizeof(rk__word) * RK_FULLNESS_STEPS >> marks->block->shift;
}

bool rk__cycle_plan_compaction(rk__cycle *cycle) {
    size_t room = rk__max(rk__blocks_size(cycle->state) / ROOM_PART, LEAST_ROOM);
    size_t gain = cycle->wasted_weight;
    size_t fullest = rk__heaps_are_stressed ? RK_FULLNESS_STEPS - 1 : FULLEST_COPIED;
    for (size_t step = 0; step <= fullest && cycle->to_copy < room; step++) {
        size_t live = cycle->by_fullness[step].live, dead = cycle->by_fullness[step].size - live;
        cycle->cutoff = step;
        cycle->quota = rk__min(live, room - cycle->to_copy);
        cycle->to_copy += cycle->quota;
        gain += live ? (size_t)((double)dead * (double)cycle->quota / (double)live) : 0;
    }
    if (gain < (rk__heaps_are_stressed ? 1 : rk__max(cycle->kept / GAIN_PART, LEAST_GAIN)))
        return false;
    cycle->left_garbage = cycle->to_copy == room;
    memset(cycle->filter, 0, sizeof cycle->filter);
    return true;
}

/* Whether `object` is a slice of a binary that only small slices need. */
static bool is_wasteful_slice(rk__cycle *cycle, const rk__word *object) {
    if (rk__header_kind(*object) != RK_BOX_BINARY)
        return false;
    cycle->work -= RK_WORK_REF;
    const rk__offheap_ref *ref =
        rk__offheap_ref_find(cycle->state, ((const rk__binary_box *)object)->shared);
    return !ref->is_needed;
}

static bool is_worth_copying(rk__cycle *cycle, const rk__marks *marks) {
    size_t fullness = rk__fullness_of(marks);
    if (fullness == RK_FULLNESS_STEPS)
        return false;
    if (fullness == cycle->cutoff && cycle->quota > 0) {
        cycle->quota -= rk__min(cycle->quota, marks->live * sizeof(rk__word));
        return true;
    }
    if (fullness < cycle->cutoff)
        return true;
    if (!marks->has_binary_slices || cycle->wasted_weight == 0)
        return false;
    const rk__word *end = rk__block_end(marks->block);
    for (const rk__word *at = marks->block->words; at < end; at += rk__object_words(*at))
        if (is_wasteful_slice(cycle, at))
            return true;
    return false;
}

/* Room for `words` after the last copy, or in a new block. Null if memory has run out. */
static rk__word *room_for(rk__cycle *cycle, size_t words) {
    rk__block *block = cycle->chains[RK_CHAIN_COPIES];
    if (!block || (size_t)(rk__block_limit(block) - rk__block_end(block)) < words) {
        size_t to_come = cycle->to_copy - rk__min(cycle->to_copy, cycle->copied);
        size_t wanted = rk__max(rk__max(to_come, cycle->copied / 4), rk__block_size_for(words));
        if (!(block = rk__block_new(0, wanted, RK_AGE_OLD)))
            return NULL;
        block->is_plain = true;
        rk__block_push(&cycle->chains[RK_CHAIN_COPIES], block);
        cycle->state->old.size += rk__block_size(block);
    }
    block->used += (uint32_t)words;
    cycle->copied += words * sizeof(rk__word);
    return rk__block_end(block) - words;
}

/* The live words that lie before the word at `index`, in its span. */
static RK_ALWAYS_INLINE size_t live_before(const rk__marks *marks, size_t index) {
    uint64_t below = ((uint64_t)1 << index % RK_SPAN_WORDS) - 1;
    return (size_t)__builtin_popcountll(marks->bits[index / RK_SPAN_WORDS] & below);
}

/* Copies the live objects that start in the span of `*next`, from `*next` on, and moves `*next`
 * past them. False if memory has run out. */
static bool copy_span(rk__cycle *cycle, const rk__marks *marks, uintptr_t *copies,
                      const rk__word **next) {
    const rk__word *start = marks->block->words, *first = *next, *at = first;
    size_t index = (size_t)(first - start), span = index / RK_SPAN_WORDS, words = 0;
    const rk__word *end = start + rk__min((span + 1) * RK_SPAN_WORDS, marks->block->used);
    for (; at < end; at += rk__object_words(*at))
        words += rk__header_kind(*at) == RK_BOX_FILLER ? 0 : rk__object_words(*at);
    *next = at;
    rk__word *to = words ? room_for(cycle, words) : NULL;
    if (!to)
        return words == 0;
    if (marks->has_pointers || marks->has_binary_slices)
        cycle->chains[RK_CHAIN_COPIES]->is_plain = false;
    copies[span] = (uintptr_t)to - live_before(marks, index) * sizeof *to;
    for (at = first; at < end; at += words) {
        words = rk__object_words(*at);
        if (rk__header_kind(*at) != RK_BOX_FILLER) {
            rk__copy_words(to, at, words);
            to += words;
        }
    }
    return true;
}

/* Starts to load a block's live objects together. A walk that jumps from one to the next over the
 * filler would wait for each in turn. */
static RK_ALWAYS_INLINE void prefetch_live(const rk__marks *marks) {
    const size_t line_words = RK_CACHE_LINE / sizeof(rk__word);
    const uint64_t line_starts = UINT64_MAX / ((1U << line_words) - 1);
    for (size_t span = 0, count = rk__span_count(marks->block); span < count; span++) {
        uint64_t bits = marks->bits[span];
        for (size_t shift = 1; shift < line_words; shift *= 2)
            bits |= bits >> shift;
        for (bits &= line_starts; bits; bits &= bits - 1)
            __builtin_prefetch(marks->block->words + span * RK_SPAN_WORDS + __builtin_ctzll(bits));
    }
}

/* If memory runs out the block stays where it is, and any copies that were made are garbage. */
static void copy_block(rk__cycle *cycle, rk__marks *marks) {
    size_t size = rk__span_count(marks->block) * sizeof *marks->copies;
    uintptr_t *copies = rk__pool_alloc(size);
    if (!copies)
        return;
    prefetch_live(marks);
    for (const rk__word *next = marks->block->words; next < rk__block_end(marks->block);) {
        if (!copy_span(cycle, marks, copies, &next)) {
            rk__pool_free(copies, size);
            return;
        }
    }
    marks->copies = copies;
    rk__page_filter_add(cycle->filter, RK_COUNT_OF(cycle->filter), marks->block);
    cycle->work -= 4 * (rk__work)marks->live; /* the copies may be the first touch of their pages */
    cycle->progress += marks->live * sizeof(rk__word);
}

bool rk__cycle_copy(rk__cycle *cycle) {
    for (rk__marks *marks; cycle->work > 0 && (marks = rk__marks_pop(&cycle->waiting));) {
        rk__cycle_count_block(cycle, marks->block);
        if (is_worth_copying(cycle, marks))
            copy_block(cycle, marks);
        rk__marks_push(&cycle->passed, marks);
    }
    return !cycle->waiting;
}

/* Points a slot that holds a movable term at the copy, if there is one. `*last` is the block that
 * was last looked at, which is in the cache. */
static RK_ALWAYS_INLINE void update_slot(rk__cycle *cycle, rk__word *slot, uintptr_t *last) {
    if (!rk__cycle_filter_has(cycle, *slot))
        return;
    const rk__word *object = rk__address(rk__term(*slot));
    const rk__block *block = rk__block_of(object);
    cycle->work -= (uintptr_t)block == *last ? 1 : RK_WORK_JUMP / 2; /* these misses overlap */
    *last = (uintptr_t)block;
    if (!block->in_cycle || !block->marks->copies)
        return;
    RK_ASSERT(rk__is_marked(block->marks, object));
    size_t index = (size_t)(object - block->words);
    *slot = (block->marks->copies[index / RK_SPAN_WORDS] +
             live_before(block->marks, index) * sizeof *slot) |
            (*slot & RK_TAG_CONS);
}

static void update_roots(rk__word *roots, size_t count, void *context) {
    uintptr_t last = UINTPTR_MAX;
    for (size_t i = 0; i < count; i++)
        if (roots[i] && rk__is_movable(roots[i]))
            update_slot(context, &roots[i], &last);
}

/* The owner cannot have a pointer into the bytes of this handle, which it has never seen. */
static RK_NOINLINE void copy_out_if_wasteful(rk__cycle *cycle, rk__word *copy) {
    rk__binary_box *slice = (rk__binary_box *)copy;
    if (is_wasteful_slice(cycle, copy) && rk__slice_copy_out(cycle->state, slice, RK_AGE_OLD)) {
        cycle->work -= RK_WORK_REF + (rk__work)(slice->size / 2);
        cycle->left_garbage = true;
    }
}

/* Returns whether it reached the end of the cycle's range. */
static bool update_range(rk__cycle *cycle) {
    rk__word *at = cycle->range.at, *end = cycle->range.end;
    uintptr_t last = UINTPTR_MAX;
    rk__work scanned = 0;
    for (; at < end && scanned < cycle->work; at++, scanned++) {
        if (rk__is_movable(*at)) {
            update_slot(cycle, at, &last);
        } else if (rk__is_header(*at) && rk__header_is_raw(*at)) {
            if (RK_UNLIKELY(cycle->updating_copies && cycle->wasted_weight > 0))
                copy_out_if_wasteful(cycle, at);
            scanned += (rk__work)rk__min(rk__header_size(*at), RK_WORK_JUMP / 4);
            at += rk__header_size(*at);
        } else if (rk__is_header(*at) && rk__is_plain_row(at)) {
            scanned += (rk__work)rk__header_size(*at);
            at += rk__header_size(*at);
        }
    }
    cycle->range.at = at;
    cycle->work -= scanned;
    cycle->progress += (size_t)scanned * sizeof *at;
    return at == end;
}

/* Updates the rooted arrays in slices, and returns whether it is through. The owner may change them
 * meanwhile, so this proves nothing; but the last, whole pass then finds little to do. */
static bool update_roots_ahead(rk__cycle *cycle) {
    const rk__table *arrays = &cycle->state->roots;
    while (cycle->root_entry < arrays->capacity && cycle->work > 0) {
        const rk__entry *array = &arrays->entries[cycle->root_entry];
        size_t left = array->key ? array->value - rk__min(array->value, cycle->root_offset) : 0;
        size_t count = rk__min(left, RK_SPAN_WORDS);
        if (count > 0)
            update_roots((rk__word *)array->key + cycle->root_offset, count, cycle);
        cycle->root_offset = count < left ? cycle->root_offset + count : 0;
        cycle->root_entry += count == left;
        cycle->work -= 1 + (rk__work)count;
    }
    return cycle->root_entry >= arrays->capacity;
}

/* The next block to update, or null. The copies come first, while nothing else points to them. The
 * originals are updated too, since a frame may keep one. A minor collection can add to the first
 * block of the middle generation, so a block leaves that chain before it is read. */
static rk__block *next_to_update(rk__cycle *cycle) {
    rk__heap_state *state = cycle->state;
    rk__block *block = rk__block_pop(&cycle->chains[RK_CHAIN_COPIES]);
    if ((cycle->updating_copies = block != NULL)) {
        rk__block_push(&state->old.blocks, block);
        return block;
    }
    if (cycle->waiting) {
        rk__marks_push(&cycle->passed, rk__marks_pop(&cycle->waiting));
        return cycle->passed->block;
    }
    if (!state->middle.blocks)
        cycle->allocated += rk__promote_untraced(&cycle->owner->heap);
    if ((block = rk__block_pop(&state->middle.blocks)))
        rk__block_push(&cycle->chains[RK_CHAIN_NEWER], block);
    return block;
}

/* Whether the block that next_to_update has just returned is known to hold no pointer. */
static bool needs_no_update(const rk__cycle *cycle, const rk__block *block) {
    return cycle->updating_copies ? block->is_plain
                                  : block->in_cycle && !block->marks->has_pointers;
}

/* Once no block is left, the roots are updated and the frames read in the same slice: the owner
 * must not run in between, or it could hide a pointer to an original. */
bool rk__cycle_update(rk__cycle *cycle) {
    while (update_range(cycle) &&
           (cycle->chains[RK_CHAIN_COPIES] || cycle->waiting || update_roots_ahead(cycle))) {
        rk__block *block = next_to_update(cycle);
        if (block && needs_no_update(cycle, block)) {
            rk__cycle_count_block(cycle, block);
            if (cycle->work <= 0)
                return false;
            continue;
        }
        if (block) {
            if (block->in_cycle)
                prefetch_live(block->marks);
            cycle->range = (rk__range){block->words, rk__block_end(block)};
            cycle->work -= RK_WORK_JUMP;
            continue;
        }
        cycle->state->middle.blocks = cycle->chains[RK_CHAIN_NEWER];
        cycle->chains[RK_CHAIN_NEWER] = NULL;
        rk__heap_each_root(cycle->owner, update_roots, cycle);
        update_roots(&cycle->owner->message.bits, 1, cycle);
        rk__cycle_read_frames(cycle);
        return true;
    }
    return false;
}

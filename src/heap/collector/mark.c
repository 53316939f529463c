/* mark.c: finding, a slice at a time, the condemned objects that a cycle's snapshot reaches.
 *
 * Marking is depth first. The grey stack holds ranges of fields, not objects, so a tuple of any
 * size is one entry and can be left half scanned, and a list of any length needs no more than one.
 */
#include "heap/collector/cycle.h"

#define LARGEST_COPY_OUT                                                                           \
    (128 * RK_KIB) /* copying out a larger slice would itself be a long pause */

enum {
    PREFETCHED_LINES = 4 /* of the child of a row, which is often a row too */
};

static RK_NOINLINE bool grow_grey(rk__cycle *cycle) {
    rk__grey_chunk *chunk = rk__pool_alloc(sizeof *chunk);
    if (!chunk) {
        cycle->failed = true;
        return false;
    }
    chunk->below = cycle->grey;
    cycle->grey = chunk;
    cycle->grey_count = 0;
    cycle->work -= RK_WORK_BLOCK;
    return true;
}

static RK_ALWAYS_INLINE bool push_grey(rk__cycle *cycle, rk__range range) {
    if (RK_UNLIKELY(cycle->grey_count == RK_COUNT_OF(cycle->grey->ranges)) && !grow_grey(cycle))
        return false;
    cycle->grey->ranges[cycle->grey_count++] = range;
    return true;
}

/* False if the stack is empty. Its last chunk stays. */
static RK_ALWAYS_INLINE bool pop_grey(rk__cycle *cycle, rk__range *range) {
    if (RK_UNLIKELY(cycle->grey_count == 0)) {
        rk__grey_chunk *empty = cycle->grey;
        if (!empty->below)
            return false;
        cycle->grey = empty->below;
        cycle->grey_count = RK_COUNT_OF(empty->ranges);
        rk__pool_free(empty, sizeof *empty);
    }
    *range = cycle->grey->ranges[--cycle->grey_count];
    return true;
}

static RK_NOINLINE void set_many_bits(uint64_t *bits, size_t index, size_t count) {
    if (count > RK_LARGE_WORDS)
        count = 1;
    for (size_t run; count > 0; index += run, count -= run) {
        run = rk__min(count, RK_SPAN_WORDS - index % RK_SPAN_WORDS);
        bits[index / RK_SPAN_WORDS] |= UINT64_MAX >> (RK_SPAN_WORDS - run) << index % RK_SPAN_WORDS;
    }
}

static RK_ALWAYS_INLINE void set_bits(uint64_t *bits, size_t index, size_t count) {
    if (RK_LIKELY(index % RK_SPAN_WORDS + count < RK_SPAN_WORDS))
        bits[index / RK_SPAN_WORDS] |= (((uint64_t)1 << count) - 1) << index % RK_SPAN_WORDS;
    else
        set_many_bits(bits, index, count);
}

/* Notes that a marked handle keeps its shared object in use. The first handle that a cycle finds
 * to an object resets what earlier collections had counted for that object. */
static RK_NOINLINE void note_handle(rk__cycle *cycle, rk__marks *marks, const rk__word *handle) {
    rk__heap_state *state = cycle->state;
    rk__offheap_ref *ref = rk__offheap_ref_find(state, ((const rk__handle_box *)handle)->shared);
    if (ref->used_in_cycle != state->cycle_number) {
        ref->used_in_cycle = state->cycle_number;
        ref->is_needed =
            !cycle->major && ref->age == RK_AGE_OLD; /* it may have handles out of sight */
        ref->covered = 0;
    }
    if (!ref->is_needed)
        rk__offheap_ref_count_slice(ref, handle, *handle, LARGEST_COPY_OUT);
    marks->has_binary_slices |= !ref->is_needed;
    cycle->work -= RK_WORK_REF;
}

/* Marks an object that a frame pointed into at the snapshot, and keeps its block from being copied.
 */
static void mark_pinned(rk__block *block, rk__word *object, void *context) {
    rk__cycle *cycle = context;
    size_t words = rk__object_words(*object);
    set_bits(block->marks->bits, (size_t)(object - block->words), words);
    block->marks->pinned = block->marks->has_pointers = true;
    cycle->work -= RK_WORK_JUMP;
    if (!rk__is_header(*object) || !rk__header_is_raw(*object))
        push_grey(cycle, (rk__range){object, object + words});
    else if (rk__header_is_handle(*object))
        note_handle(cycle, block->marks, object);
}

bool rk__cycle_prepare(rk__cycle *cycle) {
    if ((!cycle->grey && !grow_grey(cycle)) ||
        !rk__ambiguous_roots_sort(&cycle->ambiguous_roots, &cycle->work))
        return false;
    while (cycle->work > 0 && !cycle->failed) {
        rk__block **chain =
            &cycle->chains[cycle->chains[RK_CHAIN_MIDDLE] ? RK_CHAIN_MIDDLE : RK_CHAIN_OLD];
        if (!*chain)
            return true;
        rk__marks *marks = rk__pool_zalloc(rk__marks_size(*chain));
        if ((cycle->failed = !marks))
            break;
        rk__block *block = marks->block = rk__block_pop(chain);
        __builtin_prefetch(*chain);
        block->marks = marks;
        block->in_cycle = true;
        block->age = RK_AGE_OLD;
        rk__marks_push(&cycle->passed, marks);
        rk__page_filter_add(cycle->filter, RK_COUNT_OF(cycle->filter), block);
        rk__each_pinned_object(&cycle->ambiguous_roots, block, mark_pinned, cycle);
        rk__cycle_count_block(cycle, block);
        cycle->work -= marks->pinned ? (rk__work)rk__min(block->used, RK_BLOCK_MAX / 8) : 0;
    }
    return false;
}

/* Starts to load the condemned objects that `fields` name, and the headers of their blocks, so
 * that the marker does not wait for each in turn. */
static RK_ALWAYS_INLINE void prefetch_children(const rk__cycle *cycle, rk__range fields) {
    for (const rk__word *at = fields.at; at != fields.end; at++) {
        if (rk__is_movable(*at) && rk__cycle_filter_has(cycle, *at)) {
            const rk__word *child = rk__address(rk__term(*at));
            for (size_t line = 0; line < PREFETCHED_LINES; line++)
                __builtin_prefetch((const char *)child + line * RK_CACHE_LINE);
            __builtin_prefetch(rk__block_of(child));
        }
    }
}

/* Returns whether no range is left. */
static bool mark_ranges(rk__cycle *cycle) {
    rk__range range = cycle->range;
    rk__work scanned = 0;    /* words; all other work is taken from the cycle's as it is done */
    rk__marks *marks = NULL; /* of the block last marked in, whose objects lie in `size` bytes */
    uintptr_t start = 0, size = 0;
    bool over = false;
    while (scanned < cycle->work) {
        if (range.at == range.end && (over = !pop_grey(cycle, &range)))
            break;
        rk__word word = *range.at++;
        scanned++;
        if (!rk__is_movable(word))
            continue;
        rk__word tag = word & RK_TAG_CONS, *object = (rk__word *)(word - tag);
        if (RK_UNLIKELY((uintptr_t)object - start >= size)) {
            if (!rk__cycle_filter_has(cycle, word))
                continue;
            __builtin_prefetch(object);
            const rk__block *block = rk__block_of(object);
            cycle->work -= RK_WORK_JUMP;
            if (!block->in_cycle)
                continue;
            marks = block->marks;
            start = (uintptr_t)block->words;
            size = block->used * sizeof(rk__word);
        }
        RK_ASSERT(marks);
        size_t index = ((uintptr_t)object - start) / sizeof(rk__word);
        if (marks->bits[index / RK_SPAN_WORDS] >> index % RK_SPAN_WORDS & 1)
            continue;
        __builtin_prefetch(object + RK_SPAN_WORDS); /* its neighbours are likely to be next */
        __builtin_prefetch(object - RK_SPAN_WORDS);
        size_t words = tag ? 2 : rk__header_size(*object) + 1;
        set_bits(marks->bits, index, words);
        if (!tag && rk__header_is_raw(*object)) {
            if (rk__header_is_handle(*object))
                note_handle(cycle, marks, object);
            scanned += (rk__work)rk__min(words, RK_SPAN_WORDS);
            continue;
        }
        rk__range fields = {object + !tag, object + words};
        if (rk__is_row(words - 1)) {
            if (rk__is_plain_row(object))
                fields.at = fields.end;
            else
                prefetch_children(cycle, fields);
        }
        while (fields.at != fields.end && !rk__is_movable(*fields.at) && words <= RK_SPAN_WORDS)
            fields.at++;
        scanned += fields.at - object;
        if (fields.at == fields.end) /* a leaf, which spares a push and a pop */
            continue;
        marks->has_pointers = true;
        if (range.at != range.end && !push_grey(cycle, range))
            break;
        range = fields;
    }
    cycle->range = range;
    cycle->progress += (size_t)scanned * sizeof(rk__word);
    cycle->work -= scanned;
    return over;
}

static void forget_message_if_dead(rk_term *message) {
    if (rk__is_none(*message) || !rk__is_movable(message->bits))
        return;
    const rk__block *block = rk__block_of(rk__address(*message));
    if (block->in_cycle && !rk__is_marked(block->marks, rk__address(*message)))
        *message = RK_NONE;
}

bool rk__cycle_mark(rk__cycle *cycle) {
    if (!mark_ranges(cycle))
        return false;
    if (cycle->message_is_grey) {
        cycle->message_is_grey = false;
        cycle->range = (rk__range){&cycle->last_message.bits, &cycle->last_message.bits + 1};
        if (!mark_ranges(cycle))
            return false;
    }
    forget_message_if_dead(&cycle->owner->message);
    rk__vector_free(&cycle->roots);
    return true;
}

rk_term rk__heap_last_message(rk_proc *self) {
    const rk__mutator *owner = rk__mutator_of(self);
    rk_term message = owner->unread ? RK_NONE : owner->message;
    if (rk__heap_is_in_cycle(&owner->heap) && !rk__is_none(message) &&
        rk__is_movable(message.bits) && rk__block_of(rk__address(message))->age >= RK_AGE_MIDDLE) {
        owner->heap.state->cycle->last_message = message;
        owner->heap.state->cycle->message_is_grey = true;
    }
    return message;
}

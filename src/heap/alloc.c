/* alloc.c: adding to eden, when the open block cannot simply be bumped. */
#include "heap/collector/policy.h"
#include "heap/copy.h"
#include "heap/offheap_refs.h"
#include "sched/failure.h"
#include "telemetry/emit.h"

enum {
    WORDS_BETWEEN_SLICES = 256,
    FEW_ROOTS = 16
};

/* Adds a full block, and leaves the open one open. */
static void add_block(rk__heap *heap, rk__block *block) {
    rk__block_push(heap->top ? &heap->eden->next : &heap->eden, block);
}

/* `limit` is never so far off that a large object would fit. While allocations are watched, by
 * stress mode or by telemetry, it stays at `top`. During a cycle it is near, so that the slow
 * path comes often to run slices. So the fast path needs a test for none of these. */
static RK_ALWAYS_INLINE rk__word *bump(rk__heap *heap, size_t words) {
    rk__word *object = heap->top;
    heap->top += words;
    size_t room = rk__heaps_are_stressed || RK_TELEMETRY_ON(object) ? 0
                  : rk__heap_is_in_cycle(heap)                      ? WORDS_BETWEEN_SLICES
                                                                    : RK_LARGE_WORDS;
    heap->limit = heap->top + rk__min(room, (size_t)(rk__block_limit(heap->eden) - heap->top));
    return object;
}

static bool fits_open_block(const rk__heap *heap, size_t words) {
    RK_ASSERT(!heap->top || heap->eden);
    return heap->top &&
           words <= rk__min(RK_LARGE_WORDS, (size_t)(rk__block_limit(heap->eden) - heap->top));
}

bool rk__heap_seed(rk_proc *proc, rk_term *term) {
    rk__block *block = rk__pool_alloc(RK_BLOCK_FIRST);
    if (!block)
        return false;
    *block = (rk__block){.shift = __builtin_ctz(RK_BLOCK_FIRST)};
    bool handles = false;
    size_t words = rk__copy_small(*term, block->words,
                                  (RK_BLOCK_FIRST - sizeof *block) / sizeof(rk__word), &handles);
    if (words == 0 || handles) {
        rk__pool_free(block, RK_BLOCK_FIRST);
        return false;
    }
    rk__heap *heap = rk__heap_of(proc);
    heap->eden = block;
    heap->top = block->words;
    *term = rk__moved_to(*term, bump(heap, words));
    rk__publish_size(rk__mutator_of(proc), RK_BLOCK_FIRST);
    return true;
}

/* Whether any of these roots points into `block`. */
static RK_ALWAYS_INLINE bool any_within(const rk_term *roots, size_t count, rk__block *block) {
    size_t size = (size_t)1 << block->shift;
    for (size_t i = 0; i < count; i++)
        if (roots[i].bits - (uintptr_t)block < size)
            return true;
    return false;
}

/* Whether the accounts show, in a few steps, that nothing but the record's roots needs `eden`. */
static RK_ALWAYS_INLINE bool state_can_spare(const rk__heap_state *state, rk__block *eden) {
    if (state->cycle || state->young.refs || state->paused || state->frozen ||
        state->roots.capacity > FEW_ROOTS || any_within(&state->explanation, 1, eden))
        return false;
    const rk__entry *root = state->roots.entries;
    for (size_t left = state->roots.count; left > 0; root++) {
        if (!root->key)
            continue;
        if (root->value > FEW_ROOTS || any_within((const rk_term *)root->key, root->value, eden))
            return false;
        left--;
    }
    return true;
}

/* No older object points to eden, and loans end with the frames, so only the roots matter: those of
 * rk__heap_each_root. Telemetry counts allocation at collections, so nothing is rewound while it
 * watches. */
void rk__heap_rewind(rk_proc *self) {
    rk__mutator *owner = rk__mutator_of(self);
    rk__heap *heap = &owner->heap;
    rk__block *eden = heap->eden;
    if (!heap->top || eden->next || owner->unread || RK_METERING(gc_pause_ns) ||
        any_within(&owner->resume_arg, 1, eden) ||
        (heap->state && !state_can_spare(heap->state, eden)))
        return;
    if (rk__is_movable(owner->message.bits))
        owner->message = RK_NONE;
    rk__poison(eden->words, (size_t)(heap->top - eden->words) * sizeof(rk__word));
    heap->top = eden->words;
    bump(heap, 0);
}

/* A pinned object keeps its whole block, so a block is a small part of the budget. */
static size_t wanted_block_size(const rk__heap_state *state) {
    if (!state || rk__heaps_are_stressed)
        return RK_BLOCK_FIRST;
    return rk__min(rk__max(state->eden_size, state->budget / 8), state->budget / 4);
}

rk__word *rk__try_alloc_slow(rk_proc *self, size_t words) {
    rk__mutator *owner = rk__mutator_of(self);
    rk__heap *heap = &owner->heap;
    size_t bytes = rk__min(words, SIZE_MAX / 16) * sizeof(rk__word);
    RK_EMIT(object_alloc, owner->task.id, bytes);
    bool first = !heap->eden && !heap->state && bytes <= RK_FIRST_BUDGET / 2;
    if (rk__heaps_are_stressed || !(first || fits_open_block(heap, words))) {
        if (!rk__heap_make_room(self, bytes))
            return NULL;
    } else if (rk__heap_is_in_cycle(heap) && !rk__heap_keep_pace(self, bytes)) {
        return NULL;
    }
    if (fits_open_block(heap, words))
        return bump(heap, words);

    rk__block *block =
        rk__block_new(words, rk__max(RK_BLOCK_FIRST, wanted_block_size(heap->state)), RK_AGE_EDEN);
    if (!block)
        return NULL;
    if (heap->state) {
        heap->state->eden_size += rk__block_size(block);
        rk__note_size(owner);
    } else {
        rk__publish_size(owner, rk__block_size(block));
    }
    if (rk__block_is_large(block)) {
        add_block(heap, block);
        return block->words;
    }
    rk__open_block(heap, block);
    return bump(heap, words);
}

rk__word *rk__alloc_slow(rk_proc *self, size_t words) {
    rk__word *object = rk__try_alloc_slow(self, words);
    if (!object)
        rk__fail_allocation(self);
    return object;
}

void rk__fail_allocation(rk_proc *self) {
    rk__heap_state *state = rk__heap_of(self)->state;
    if (state)
        state->frozen = true; /* what was being built may be half made */
    if (state && state->too_big)
        rk__fail_bare("max_heap_size", "its heap grew past its limit");
    rk__fail_bare("no_memory", "the system has no memory left for it");
}

/* Takes over a reference, and counts the object as pressure if it is new to the heap. */
static bool add_ref(rk__mutator *owner, rk__shared *shared) {
    rk__heap_state *state = owner->heap.state;
    size_t before = state->young.weight;
    if (!rk__offheap_ref_add(state, shared, RK_AGE_SURVIVOR))
        return false;
    state->pressure += state->young.weight - before;
    rk__note_size(owner);
    return true;
}

bool rk__heap_hold(rk_proc *self, rk__shared *shared, size_t *weight) {
    const rk__heap_state *state = rk__heap_state_of(self);
    if (!state) {
        rk__shared_release(shared);
        return false;
    }
    size_t before = state->pressure;
    bool held = add_ref(rk__mutator_of(self), shared);
    *weight += state->pressure - before;
    rk__heap_weigh(self, 0);
    return held;
}

void rk__heap_weigh(rk_proc *self, size_t bytes) {
    rk__heap_state *state = rk__heap_of(self)->state;
    state->pressure += bytes;
    if (state->eden_size + state->pressure > state->budget && !state->paused)
        rk__close_block(rk__heap_of(self)); /* so the next allocation collects */
}

void *rk__try_alloc_handle(rk_proc *self, rk__box_kind kind, size_t words, rk__shared *shared) {
    /* Collecting before the handle exists, not after, lets a short-lived one die young. */
    rk__heap_state *state = rk__heap_state_of(self);
    bool held = state && rk__offheap_ref_find(state, shared);
    rk__handle_box *handle = NULL;
    if (state && (held || rk__heap_make_room(self, shared->weight)))
        handle = (rk__handle_box *)rk__try_alloc(self, words);
    if (!handle) {
        rk__shared_release(shared);
        return NULL;
    }
    *handle = (rk__handle_box){rk__header(kind, words - 1, 0), shared};
    return add_ref(rk__mutator_of(self), shared) ? handle : NULL;
}

void rk__heap_adopt(rk_proc *self, rk__block *blocks) {
    rk__mutator *owner = rk__mutator_of(self);
    for (rk__block *block; (block = rk__block_pop(&blocks));) {
        add_block(&owner->heap, block);
        owner->heap.state->eden_size += rk__block_size(block);
        RK_EMIT(object_alloc, owner->task.id, block->used * sizeof(rk__word));
    }
    rk__note_size(owner);
    rk__heap_promote_bulk(self);
}

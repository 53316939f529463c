/* heap.c: growing a heap, and deciding when and how to collect it.
 *
 * Eden is a budget, not a place: blocks are added as they fill, so an idle process holds only what
 * it has allocated since it last collected. The budget grows while a process allocates fast,
 * or while much survives.
 */
#include "heap/collect.h"
#include "heap/copy.h"
#include "platform/pool.h"
#include "rookery/time.h"
#include "sched/failure.h"
#include "telemetry/emit.h"

#define KIB ((size_t)1024)
#define FIRST_BUDGET (2 * KIB)
#define CALM_BUDGET (8 * KIB)    /* for a process that allocates slowly */
#define BUSY_BUDGET (128 * KIB)  /* for one that allocates fast */
#define MAX_BUDGET (32768 * KIB) /* for one whose objects keep surviving */
#define OLD_ALLOWANCE (16 * KIB) /* growth of the old generation that no major is worth */
#define HAND_OFF_SIZE (2048 * KIB)
#define IN_PLACE_SIZE (1024 * KIB)
#define ALWAYS_UNTIDY (64 * KIB)
#define VERIFY_SIZE (32 * KIB) /* larger heaps are verified only at major collections */

enum {
    BYTES_PER_REDUCTION = 64,
    BUSY_NS_PER_BYTE = 8, /* only a few processes on a core can allocate faster than this */
    COLLECTION_COST = 20,
    TIDY_DELAY_NS = 250000000,
    TIDY_NS_PER_BYTE = 20, /* keeps tidying to a few percent of the time, at worst */
    MAX_PATIENCE = 8,
    STRESS_MINORS = 5
};

static rk_heap_options defaults;
static bool stress;

void rk__heaps_start(const rk_heap_options *options, bool stressed) {
    defaults = *options;
    defaults.max_size = defaults.max_size ? defaults.max_size : SIZE_MAX;
    defaults.minors_per_major = defaults.minors_per_major ? defaults.minors_per_major : UINT64_MAX;
    stress = stressed;
}

static size_t total_size(const rk__heap_state *state) {
    return state->eden_size + state->survivor_size + state->old_size + state->holdings.weight;
}

static void publish_size(rk__mutator *owner, size_t size) {
    atomic_store_explicit(&owner->size_in_lines,
                          (uint32_t)rk__min(UINT32_MAX, (size + RK_CACHE_LINE - 1) / RK_CACHE_LINE),
                          memory_order_relaxed);
}

static void note_size(rk__mutator *owner) {
    rk__heap_state *state = owner->heap.state;
    size_t size = total_size(state);
    publish_size(owner, size);
    state->untidy |= state->eden_size > FIRST_BUDGET / 2 || size > ALWAYS_UNTIDY ||
                     state->holdings.objects.used > 0;
}

static void set_budget(rk__heap_state *state, size_t budget) {
    state->budget = rk__min(rk__max(budget, state->min_size), state->max_size / 2);
}

static void apply(rk__heap_state *state, const rk_heap_options *options) {
    state->min_size = options->min_size ? options->min_size : defaults.min_size;
    state->max_size = options->max_size ? options->max_size : defaults.max_size;
    state->minors_per_major =
        options->minors_per_major ? options->minors_per_major : defaults.minors_per_major;
    state->minors_left = state->minors_per_major;
    set_budget(state, FIRST_BUDGET);
}

rk__heap_state *rk__heap_state_of(rk_proc *self) {
    rk__heap *heap = rk__heap_of(self);
    if (RK_UNLIKELY(!heap->state) && (heap->state = rk__pool_zalloc(sizeof *heap->state))) {
        apply(heap->state, &defaults);
        heap->state->old_budget = OLD_ALLOWANCE;
        heap->state->eden_size = heap->eden ? rk__block_size(heap->eden) : 0;
    }
    return heap->state;
}

bool rk__heap_configure(rk_proc *self, const rk_heap_options *options) {
    rk__heap_state *state = rk__heap_state_of(self);
    if (state)
        apply(state, options);
    return state != NULL;
}

static void free_state(rk__heap *heap) {
    rk__holdings_free(&heap->state->holdings);
    rk__table_clear(&heap->state->roots);
    rk__pool_free(heap->state, sizeof *heap->state);
    heap->state = NULL;
}

void rk__heap_free_slow(rk_proc *self) {
    rk__heap *heap = rk__heap_of(self);
    if (!heap->state) {
        rk__block_free(heap->eden);
    } else {
        rk__blocks_free(heap->eden);
        rk__blocks_free(heap->state->survivors);
        rk__blocks_free(heap->state->old);
        free_state(heap);
    }
    *heap = (rk__heap){0};
}

/* Eden's first block is open while `top` is set. */
static void close_block(rk__heap *heap) {
    if (heap->top)
        heap->eden->used = (uint32_t)(heap->top - heap->eden->words);
    heap->top = heap->limit = NULL;
}

static void open_block(rk__heap *heap, rk__block *block) {
    close_block(heap);
    block->next = heap->eden;
    heap->eden = block;
    heap->top = heap->limit = rk__block_end(block);
}

/* Adds a full block, and leaves the open one open. */
static void add_block(rk__heap *heap, rk__block *block) {
    rk__block **link = heap->top ? &heap->eden->next : &heap->eden;
    block->next = *link;
    *link = block;
}

/* Collection */

static size_t live_size(const rk__heap_state *state, const rk__collection *gc) {
    return gc->copied + gc->pinned + gc->large + gc->marked + state->holdings.weight;
}

static size_t old_generation(const rk__heap_state *state) {
    return state->old_size + state->holdings.old_weight;
}

static void plan_next(rk__mutator *owner, const rk__collection *gc) {
    rk__heap_state *state = owner->heap.state;
    size_t budget = state->budget;
    int64_t now = rk_now();
    bool busy = (uint64_t)(now - state->collected_at) / BUSY_NS_PER_BYTE < budget;
    size_t enough = busy ? BUSY_BUDGET : CALM_BUDGET;
    budget = budget < enough ? rk__min(2 * budget, enough) : rk__max(budget - budget / 4, enough);
    size_t work = gc->major ? state->survivor_size : gc->copied + gc->pinned + gc->large;
    budget = rk__max(rk__max(budget, rk__min(16 * work, MAX_BUDGET)), 2 * gc->scanned_roots);
    set_budget(state, gc->tenure_all ? FIRST_BUDGET : budget);
    state->collected_at = now;
    state->pressure = 0;
    if (gc->major)
        state->old_budget = old_generation(state) + live_size(state, gc) + OLD_ALLOWANCE;
    state->minors_left = gc->major ? state->minors_per_major : state->minors_left - 1;
}

static size_t eden_bytes(rk__block *eden) {
    size_t words = 0;
    for (; eden; eden = eden->next)
        words += eden->used;
    return words * sizeof(rk__word);
}

static void count(_Atomic uint32_t *counter) {
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

static bool run(rk_proc *self, rk__collection *gc) {
    rk__mutator *owner = rk__mutator_of(self);
    rk__heap_state *state = owner->heap.state;
    close_block(&owner->heap);
    size_t before = total_size(state);
    /* Eden is mostly garbage, which costs nothing, unless much survived last time. */
    if (2 * state->survivor_size + (gc->major ? state->old_size : 0) > HAND_OFF_SIZE)
        rk__task_hand_off(&owner->task);
    int64_t start = RK_METERING(gc_pause_ns) ? rk_now() : 0;
    size_t allocated = start ? eden_bytes(owner->heap.eden) : 0;
    RK_EMIT(gc_begin, owner->task.id, gc->major);

    bool done = rk__collect(self, gc);
    plan_next(owner, gc);
    note_size(owner);
    count(gc->major ? &owner->majors : &owner->minors);
    rk__task_charge(&owner->task,
                    COLLECTION_COST + (gc->copied + gc->marked) / BYTES_PER_REDUCTION);

    size_t after = total_size(state);
    RK_EMIT(gc_end, owner->task.id, gc->major, gc->copied, gc->pinned,
            before - rk__min(before, after), allocated, after, gc->promoted);
    if (start)
        RK_METER(gc_pause_ns, rk_now() - start);
    if (done && (stress || RK_CHECKED) && (gc->major || state->old_size < VERIFY_SIZE))
        rk__heap_verify(self);
    return done;
}

static bool major_is_due(const rk__heap_state *state) {
    return old_generation(state) > state->old_budget || state->minors_left == 0 ||
           (stress && (state->minors_per_major - state->minors_left) % STRESS_MINORS == 0 &&
            state->minors_left != state->minors_per_major && state->old_size < VERIFY_SIZE);
}

/* Collects, and checks that what is left leaves room for `incoming` bytes. */
static bool collect_for(rk_proc *self, size_t incoming) {
    rk__heap_state *state = rk__heap_of(self)->state;
    bool major = major_is_due(state);
    for (;; major = true) {
        rk__collection gc = {.major = major,
                             .in_place = major && state->old_size > IN_PLACE_SIZE,
                             .first_size = RK_BLOCK_FIRST};
        if (!run(self, &gc))
            return false;
        /* Only a major collection knows what is live. */
        size_t size = major ? live_size(state, &gc) : total_size(state);
        if (size + incoming <= state->max_size)
            return true;
        if (major) {
            state->too_big = true;
            return false;
        }
    }
}

bool rk__heap_make_room(rk_proc *self, size_t incoming) {
    rk__heap_state *state = rk__heap_state_of(self);
    if (!state)
        return false;
    size_t young = state->eden_size + state->pressure;
    if (state->frozen) /* the process is ending, and its clean-ups may allocate */
        return true;
    if (incoming > state->max_size || (state->paused && young > state->max_size)) {
        state->too_big = true;
        return false;
    }
    return state->paused || (young + incoming <= state->budget && !stress) ||
           collect_for(self, incoming);
}

/* Allocation */

/* `limit` is never so far off that a large object would fit. While allocations are watched, by
 * stress mode or by telemetry, it stays at `top`. So the fast path needs a test for neither. */
static RK_ALWAYS_INLINE rk__word *bump(rk__heap *heap, size_t words) {
    rk__word *object = heap->top;
    heap->top += words;
    size_t room = stress || RK_TELEMETRY_ON(object) ? 0 : RK_LARGE_WORDS;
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
    term->bits = (rk__word)bump(heap, words) | (term->bits & RK_TAG_CONS);
    publish_size(rk__mutator_of(proc), RK_BLOCK_FIRST);
    return true;
}

/* A pinned object keeps its whole block, so a block is a small part of the budget. */
static size_t wanted_block_size(const rk__heap_state *state) {
    if (!state || stress)
        return RK_BLOCK_FIRST;
    return rk__min(rk__max(state->eden_size, state->budget / 8), state->budget / 4);
}

rk__word *rk__try_alloc_slow(rk_proc *self, size_t words) {
    rk__mutator *owner = rk__mutator_of(self);
    rk__heap *heap = &owner->heap;
    size_t bytes = rk__min(words, SIZE_MAX / 16) * sizeof(rk__word);
    RK_EMIT(object_alloc, owner->task.id, bytes);
    bool first = !heap->eden && !heap->state && bytes <= FIRST_BUDGET / 2;
    if ((stress || !(first || fits_open_block(heap, words))) && !rk__heap_make_room(self, bytes))
        return NULL;
    if (fits_open_block(heap, words))
        return bump(heap, words);

    rk__block *block =
        rk__block_new(words, rk__max(RK_BLOCK_FIRST, wanted_block_size(heap->state)), RK_AGE_EDEN);
    if (!block)
        return NULL;
    if (heap->state) {
        heap->state->eden_size += rk__block_size(block);
        note_size(owner);
    } else {
        publish_size(owner, rk__block_size(block));
    }
    if (rk__block_is_large(block)) {
        add_block(heap, block);
        return block->words;
    }
    open_block(heap, block);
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

bool rk__heap_hold(rk_proc *self, rk__shared *shared) {
    rk__heap_state *state = rk__heap_state_of(self);
    size_t added;
    if (!state)
        rk__shared_release(shared);
    if (!state || !rk__holdings_add(&state->holdings, shared, &added))
        return false;
    note_size(rk__mutator_of(self));
    rk__heap_weigh(self, added);
    return true;
}

void rk__heap_weigh(rk_proc *self, size_t bytes) {
    rk__heap_state *state = rk__heap_of(self)->state;
    state->pressure += bytes;
    if (state->eden_size + state->pressure > state->budget && !state->paused)
        close_block(rk__heap_of(self)); /* so the next allocation collects */
}

void *rk__try_alloc_handle(rk_proc *self, rk__box_kind kind, size_t words, rk__shared *shared) {
    /* Collecting before the handle exists, not after, lets a short-lived one die young. */
    rk__heap_state *state = rk__heap_state_of(self);
    bool held = state && rk__table_find(&state->holdings.marks, (uintptr_t)shared);
    rk__handle_box *handle = NULL;
    if (state && (held || rk__heap_make_room(self, shared->weight)))
        handle = (rk__handle_box *)rk__try_alloc(self, words);
    if (!handle) {
        rk__shared_release(shared);
        return NULL;
    }
    *handle = (rk__handle_box){rk__header(kind, words - 1, 0), shared};
    size_t added;
    if (!rk__holdings_add(&state->holdings, shared, &added))
        return NULL;
    state->pressure += added;
    note_size(rk__mutator_of(self));
    return handle;
}

void rk__heap_adopt(rk_proc *self, rk__block *blocks) {
    rk__mutator *owner = rk__mutator_of(self);
    while (blocks) {
        rk__block *block = blocks;
        blocks = block->next;
        add_block(&owner->heap, block);
        owner->heap.state->eden_size += rk__block_size(block);
        RK_EMIT(object_alloc, owner->task.id, block->used * sizeof(rk__word));
    }
    note_size(owner);
}

void rk__pause_collection(rk_proc *self) {
    if (!rk__heap_make_room(self, 0))
        rk__fail_allocation(self);
    rk__heap_of(self)->state->paused++;
}

void rk__resume_collection(rk_proc *self) {
    rk__heap_of(self)->state->paused--;
}

/* Shrinking */

int64_t rk__heap_tidy_delay(const rk__heap *heap) {
    const rk__heap_state *state = heap->state;
    if (!state)
        return TIDY_DELAY_NS;
    size_t blocks = state->eden_size + state->survivor_size + state->old_size;
    return TIDY_DELAY_NS + (int64_t)(blocks * TIDY_NS_PER_BYTE << state->patience);
}

static void make_only_block(rk__mutator *owner, rk__block *block) {
    owner->heap = (rk__heap){0};
    if (block) {
        block->age = RK_AGE_EDEN;
        open_block(&owner->heap, block);
    }
    publish_size(owner, block ? rk__block_size(block) : 0);
}

/* A heap with no state is one block with no handles, which is cheaper to copy than to collect. */
static RK_NOINLINE void shrink_only_block(rk__mutator *owner) {
    rk__block *from = owner->heap.eden, *to = NULL;
    rk_term *kept = &owner->resume_arg;
    if (!from || owner->unread)
        return;
    if (!rk__is_none(*kept) && rk__is_movable(kept->bits)) {
        rk__word scratch[FIRST_BUDGET / sizeof(rk__word)];
        bool handles = false;
        size_t words = rk__copy_small(*kept, scratch, RK_COUNT_OF(scratch), &handles);
        if (words == 0 || rk__block_size_for(words) >= rk__block_size(from) ||
            !(to = rk__block_new(words, 0, RK_AGE_EDEN)))
            return;
        to->used = (uint32_t)rk__copy_small(*kept, to->words, words, &handles);
        kept->bits = (rk__word)to->words | (kept->bits & RK_TAG_CONS);
    }
    owner->message = RK_NONE;
    rk__block_free(from);
    make_only_block(owner, to);
}

/* Whether the state says nothing that a fresh one would not. */
static bool is_plain(const rk__heap_state *state) {
    return state->old_size <= FIRST_BUDGET && !(state->old && state->old->next) &&
           state->holdings.objects.used == 0 && state->roots.count == 0 &&
           rk__is_none(state->explanation) && state->min_size == defaults.min_size &&
           state->max_size == defaults.max_size &&
           state->minors_per_major == defaults.minors_per_major;
}

static bool collect_whole(rk_proc *self, rk__collection *gc, bool frameless, size_t first_size) {
    *gc = (rk__collection){
        .major = true, .tenure_all = true, .frameless = frameless, .first_size = first_size};
    rk__heap_state *state = rk__heap_state_of(self);
    if (!state || !run(self, gc))
        return false;
    state->too_big = live_size(state, gc) > state->max_size;
    return !state->too_big;
}

bool rk__heap_tidy(rk_proc *self, bool frameless) {
    rk__mutator *owner = rk__mutator_of(self);
    if (frameless && !owner->heap.state) {
        shrink_only_block(owner);
        return true;
    }
    if (owner->heap.state && (owner->heap.state->frozen || owner->heap.state->paused))
        return true;
    size_t before = rk__heap_size(owner);
    rk__collection gc;
    if (!collect_whole(self, &gc, frameless, RK_BLOCK_MIN))
        return false;
    rk__heap_state *state = owner->heap.state;
    size_t exact = rk__block_size_for(gc.copied / sizeof(rk__word));
    if (frameless && gc.copied > 0 && exact <= RK_BLOCK_MAX && state->old->next &&
        !collect_whole(self, &gc, frameless, exact))
        return false;

    bool fruitful = total_size(state) < before - before / 4;
    state->patience = fruitful ? 0 : (uint8_t)rk__min(state->patience + 2U, MAX_PATIENCE);
    state->untidy = false;
    note_size(owner);
    if (frameless && is_plain(state)) {
        rk__block *block = state->old;
        free_state(&owner->heap);
        make_only_block(owner, block);
    }
    return true;
}

void rk__heap_shrink(rk_proc *self, bool frameless) {
    if (!rk__heap_tidy(self, frameless))
        rk__fail_allocation(self);
}

void rk_collect(rk_proc *self) {
    rk__heap_shrink(self, false);
}

/* policy.c: deciding when a heap is collected, how much of it, and by which collector.
 *
 * Eden is a budget, not a place: blocks are added as they fill, so an idle process holds only what
 * it has allocated since it last collected. The budget grows while a process allocates fast, or
 * while much survives, but never past what can be copied in a short pause. When a good part of even
 * that much survives, minor collections stop tracing, and leave the work to a cycle.
 *
 * Start reading at rk__heap_make_room, which an allocation calls when it needs a new block. When
 * eden has used its budget, collect_for collects the young generation, or all of a small heap, with
 * the copying collector of collect.c. If an older generation of a large heap is past its budget,
 * collect_for also starts a cycle (cycle.h), which later allocations advance through pacing.c.
 * Collections that no allocation causes start in tidy.c.
 */
#include "heap/collector/policy.h"

#include "heap/collector/cycle.h"
#include "rookery/time.h"
#include "telemetry/emit.h"

#define CALM_BUDGET (8 * RK_KIB)      /* for a process that allocates slowly */
#define BUSY_BUDGET (128 * RK_KIB)    /* for one that allocates fast */
#define MAX_BUDGET (256 * RK_KIB)     /* for one whose objects keep surviving */
#define SCATTER_BUDGET (448 * RK_KIB) /* for one that keeps no survivors beside eden */
#define MUCH_SURVIVING (MAX_BUDGET / 8)
#define MOST_SURVIVING (SCATTER_BUDGET * 5 / 8)
#define MANY_ROOTS (40 * RK_KIB) /* more than a minor collection should read */
#define STRESSED_SMALL_SIZE (32 * RK_KIB)

enum {
    ARGUMENT_FACTOR = 4, /* what a heap first holds untraced, over its process's argument */
    BYTES_PER_REDUCTION = 64,
    BUSY_NS_PER_BYTE = 8, /* only a few processes on a core can allocate faster than this */
    COLLECTION_COST = 20,
    MAX_UNTRACED_LOG = 5,
    STRESS_MINORS = 5, /* stress mode has a major collection after this many minor ones */
    STRESS_TURNS = 4   /* and makes one in this many a cycle */
};

/* About how many bytes of frames and rooted arrays a collection has to read. */
static size_t roots_size(rk__mutator *owner) {
    const rk__table *arrays = &owner->heap.state->roots;
    size_t size =
        (uintptr_t)rk__task_stack_top(&owner->task) - (uintptr_t)__builtin_frame_address(0);
    size += (size_t)arrays->capacity * sizeof(rk__entry);
    for (rk__entry *root = NULL;
         size <= RK_SMALL_HEAP_SIZE && (root = rk__table_next(arrays, root));)
        size += root->value * sizeof(rk_term);
    return size;
}

static bool is_small(const rk__heap_state *state, size_t roots) {
    return !state->cycle && rk__ref_index_count(&state->ref_index) <= RK_SMALL_HEAP_REFS &&
           rk__blocks_size(state) + roots <= RK_SMALL_HEAP_SIZE;
}

bool rk__heap_is_small(rk__mutator *owner) {
    return is_small(owner->heap.state, roots_size(owner));
}

void rk__heap_count(rk__mutator *owner, bool major) {
    _Atomic uint32_t *counter = major ? &owner->majors : &owner->minors;
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* `work` is the bytes that the next minor collection is expected to trace. */
static void plan_budget(rk__mutator *owner, size_t work) {
    rk__heap_state *state = owner->heap.state;
    size_t budget = state->budget;
    int64_t now = rk_now();
    bool busy = (uint64_t)(now - state->collected_at) / BUSY_NS_PER_BYTE < budget;
    size_t enough = busy ? BUSY_BUDGET : CALM_BUDGET;
    budget = budget < enough ? rk__min(2 * budget, enough) : rk__max(budget - budget / 4, enough);
    budget = rk__max(budget, rk__max(16 * work, 2 * roots_size(owner)));
    bool has_eden_alone = state->survivors_scatter && state->young.size == 0;
    rk__set_budget(state, rk__min(budget, has_eden_alone ? SCATTER_BUDGET : MAX_BUDGET));
    state->collected_at = now;
    state->pressure = 0;
}

/* A process nearly always needs its argument for a while, and builds terms of a like size from it.
 * Collections that began at the usual budget would trace all of those again at each doubling. */
void rk__heap_size_for_argument(rk_proc *self, size_t bytes) {
    rk__heap_state *state = bytes > MUCH_SURVIVING ? rk__heap_state_of(self) : NULL;
    if (!state)
        return;
    size_t allowance = rk__min(ARGUMENT_FACTOR * bytes, RK_SLACK);
    rk__set_budget(state, rk__min(allowance, MAX_BUDGET));
    state->untraced_left = (uint8_t)(allowance / MAX_BUDGET);
    state->middle_budget = (uint32_t)rk__max(allowance, RK_SMALL_HEAP_SIZE);
    state->old_budget += rk__min(allowance, RK_SMALL_HEAP_SIZE);
}

/* Sets the budgets after a copying collection, and decides whether the next ones will trace. */
static void plan_next(rk__mutator *owner, const rk__collection *gc) {
    rk__heap_state *state = owner->heap.state;
    size_t work = gc->major ? state->young.size : gc->copied + gc->pinned + gc->large;
    plan_budget(owner, work);
    if (gc->major && gc->tenure_all) {
        rk__set_budget(state, RK_FIRST_BUDGET);
        state->middle_budget = RK_SMALL_HEAP_SIZE;
    }
    if (gc->major)
        state->old_budget =
            rk__generation_total(&state->old) + rk__live_size(state, gc) + RK_OLD_ALLOWANCE;
    state->minors_left =
        gc->major ? state->minors_per_major : state->minors_left - (state->minors_left > 0);
    /* Each run of untraced collections ends in a traced one, which shows whether to go on.
     * Survivors that lie scattered among the dead cost less to copy now than in a cycle. */
    size_t from_eden = gc->copied - (gc->major || !gc->tenure_all ? gc->promoted : 0);
    bool much = state->survivors_scatter ? from_eden > MOST_SURVIVING
                                         : (gc->major ? from_eden : work) > MUCH_SURVIVING;
    state->untraced_left = (uint8_t)(much ? 1U << state->untraced_log : 0);
    state->untraced_log = (uint8_t)(much ? rk__min(state->untraced_log + 1U, MAX_UNTRACED_LOG) : 0);
}

static size_t eden_bytes(rk__block *eden) {
    size_t words = 0;
    for (; eden; eden = eden->next)
        words += eden->used;
    return words * sizeof(rk__word);
}

bool rk__heap_collect(rk_proc *self, rk__collection *gc) {
    rk__mutator *owner = rk__mutator_of(self);
    rk__heap_state *state = owner->heap.state;
    rk__close_block(&owner->heap);
    size_t before = rk__total_size(state);
    if (gc->major && rk__blocks_size(state) > RK_HAND_OFF_SIZE)
        rk__task_hand_off(&owner->task);
    int64_t start = RK_METERING(gc_pause_ns) ? rk_now() : 0;
    size_t allocated = start ? eden_bytes(owner->heap.eden) : 0;
    RK_EMIT(gc_begin, owner->task.id, gc->major);

    bool done = rk__collect(self, gc);
    plan_next(owner, gc);
    rk__note_size(owner);
    rk__heap_count(owner, gc->major);
    rk__task_charge(&owner->task, COLLECTION_COST + gc->copied / BYTES_PER_REDUCTION);

    size_t after = rk__total_size(state), freed = before - rk__min(before, after);
    if (state->cycle)
        state->cycle->discarded += freed;
    RK_EMIT(gc_end, owner->task.id, gc->major, gc->copied, gc->pinned, freed, allocated, after,
            gc->promoted);
    if (start)
        RK_METER(gc_pause_ns, rk_now() - start);
    if (done)
        rk__heap_verify_if_checked(self, gc->major);
    return done;
}

/* A minor collection that reads no object, and frees none. */
static void collect_untraced(rk_proc *self) {
    rk__mutator *owner = rk__mutator_of(self);
    rk__heap_state *state = owner->heap.state;
    int64_t start = RK_METERING(gc_pause_ns) ? rk_now() : 0;
    RK_EMIT(gc_begin, owner->task.id, false);
    size_t allocated = rk__promote_untraced(&owner->heap);
    plan_budget(owner, state->untraced_left > 0 ? MAX_BUDGET : 0);
    if (state->untraced_left > 0)
        state->untraced_left--;
    state->minors_left -= state->minors_left > 0;
    rk__heap_count(owner, false);
    rk__task_charge(&owner->task, COLLECTION_COST);
    RK_EMIT(gc_end, owner->task.id, false, 0, 0, 0, allocated, rk__total_size(state), allocated);
    if (start)
        RK_METER(gc_pause_ns, rk_now() - start);
    rk__heap_verify_if_checked(self, false);
}

static bool young_is_too_big_to_copy(const rk__heap_state *state) {
    return state->eden_size + state->young.size > RK_SMALL_HEAP_SIZE ||
           state->young_refs > RK_SMALL_HEAP_REFS;
}

void rk__heap_promote_bulk(rk_proc *self) {
    const rk__heap_state *state = rk__heap_of(self)->state;
    if (young_is_too_big_to_copy(state) && state->eden_size + state->pressure > state->budget &&
        !state->paused && !state->frozen)
        collect_untraced(self);
}

static bool collect_young(rk_proc *self, size_t roots) {
    const rk__heap_state *state = rk__heap_of(self)->state;
    if (state->untraced_left > 0 || roots > MANY_ROOTS || young_is_too_big_to_copy(state) ||
        (rk__heaps_are_stressed && state->cycle && state->minors_left % STRESS_TURNS == 0)) {
        collect_untraced(self);
        return true;
    }
    /* A small heap has no middle generation, until an untraced collection gives it one. */
    bool into_middle = !is_small(state, roots) || state->middle.blocks || state->middle.refs;
    /* Scattered survivors are many and long-lived, and copying them twice doubles the pause. */
    rk__collection gc = {.into_middle = into_middle,
                         .tenure_all = into_middle && state->survivors_scatter,
                         .first_size = RK_BLOCK_FIRST,
                         .copy_out_room = MAX_BUDGET};
    return rk__heap_collect(self, &gc);
}

/* Collects all of a small heap, and checks that what is left leaves room for `incoming` bytes. */
static bool collect_small_heap(rk_proc *self, size_t incoming) {
    rk__heap_state *state = rk__heap_of(self)->state;
    rk__collection gc = {.major = true, .first_size = RK_BLOCK_FIRST, .copy_out_room = SIZE_MAX};
    if (!rk__heap_collect(self, &gc))
        return false;
    state->too_big = rk__live_size(state, &gc) + incoming > state->max_size;
    return !state->too_big;
}

static bool start_cycle(rk_proc *self, bool major, size_t incoming) {
    return rk__heap_begin_cycle(self, major, incoming) && rk__heap_run_slice(self, 1, false);
}

static bool major_is_due(const rk__heap_state *state, bool small) {
    size_t minors = state->minors_per_major - state->minors_left;
    size_t tenured = rk__generation_total(&state->old);
    if (small)
        tenured += rk__generation_total(&state->middle);
    return tenured > state->old_budget || state->minors_left == 0 ||
           (rk__heaps_are_stressed && minors >= STRESS_MINORS &&
            state->old.size < STRESSED_SMALL_SIZE);
}

/* The heap and `incoming` are past the limit, and only a major collection knows what is live. A
 * large heap finds out in slices, unless one allocation is a good part of the limit. */
static bool enforce_limit(rk_proc *self, size_t incoming) {
    const rk__heap_state *state = rk__heap_of(self)->state;
    if (rk__heap_is_small(rk__mutator_of(self)))
        return collect_small_heap(self, incoming);
    if (incoming > state->max_size / 8)
        return rk__heap_finish_cycle(self, false) && start_cycle(self, true, incoming) &&
               rk__heap_finish_cycle(self, false);
    size_t unseen = rk__generation_total(&state->middle) + rk__young_total(state) + incoming;
    return state->cycle || unseen < state->max_size / 64 || start_cycle(self, true, incoming);
}

/* Runs the collections that are due before `incoming` more bytes are allocated. */
static bool collect_for(rk_proc *self, size_t incoming) {
    rk__mutator *owner = rk__mutator_of(self);
    const rk__heap_state *state = owner->heap.state;
    size_t roots = roots_size(owner);
    bool small = is_small(state, roots), major = major_is_due(state, small);
    bool stress_turn =
        rk__heaps_are_stressed &&
        atomic_load_explicit(&owner->majors, memory_order_relaxed) % STRESS_TURNS == 1;
    if (major && small && !stress_turn)
        return collect_small_heap(self, incoming);
    if (!collect_young(self, roots))
        return false;
    if (rk__total_size(state) + incoming > state->max_size)
        return enforce_limit(self, incoming);
    if (state->cycle || !(major || rk__generation_total(&state->middle) > state->middle_budget))
        return true;
    return start_cycle(self, major, 0);
}

bool rk__heap_make_room(rk_proc *self, size_t incoming) {
    rk__heap_state *state = rk__heap_state_of(self);
    if (!state)
        return false;
    if (state->frozen) /* the process is ending, and its clean-ups may allocate */
        return true;
    if (incoming > state->max_size ||
        (state->paused && state->eden_size + state->pressure > state->max_size)) {
        state->too_big = true;
        return false;
    }
    if (state->paused)
        return true;
    bool due = state->eden_size + state->pressure + incoming > state->budget;
    /* A small allocation pays for a minor collection or for a slice, but not for both. */
    if (state->cycle && (!due || incoming > CALM_BUDGET || rk__heaps_are_stressed)) {
        if (!rk__heap_keep_pace(self, incoming))
            return false;
        if (!state->cycle && rk__heaps_are_stressed) /* that was this allocation's collection */
            return true;
    }
    return !(due || rk__heaps_are_stressed) || collect_for(self, incoming);
}

void rk__pause_collection(rk_proc *self) {
    if (!rk__heap_make_room(self, 0))
        rk__fail_allocation(self);
    rk__heap_of(self)->state->paused++;
}

void rk__resume_collection(rk_proc *self) {
    rk__heap_of(self)->state->paused--;
    rk__heap_promote_bulk(self);
}

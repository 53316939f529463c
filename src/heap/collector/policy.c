/* policy.c: deciding when a heap is collected, and how much of it.
 *
 * Eden is a budget, not a place: blocks are added as they fill, so an idle process holds only what
 * it has allocated since it last collected. The budget grows while a process allocates fast,
 * or while much survives.
 */
#include "heap/collector/collect.h"
#include "rookery/time.h"
#include "telemetry/emit.h"

#define CALM_BUDGET (8 * RK_KIB)    /* for a process that allocates slowly */
#define BUSY_BUDGET (128 * RK_KIB)  /* for one that allocates fast */
#define MAX_BUDGET (32768 * RK_KIB) /* for one whose objects keep surviving */
#define HAND_OFF_SIZE (2048 * RK_KIB)
#define IN_PLACE_SIZE (1024 * RK_KIB)
#define VERIFY_SIZE (32 * RK_KIB) /* larger heaps are verified only at major collections */

enum {
    BYTES_PER_REDUCTION = 64,
    BUSY_NS_PER_BYTE = 8, /* only a few processes on a core can allocate faster than this */
    COLLECTION_COST = 20,
    STRESS_MINORS = 5
};

static size_t old_generation(const rk__heap_state *state) {
    return state->old_size + state->offheap_refs.old_weight;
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
    rk__set_budget(state, gc->tenure_all ? RK_FIRST_BUDGET : budget);
    state->collected_at = now;
    state->pressure = 0;
    if (gc->major)
        state->old_budget = old_generation(state) + rk__live_size(state, gc) + RK_OLD_ALLOWANCE;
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

bool rk__heap_collect(rk_proc *self, rk__collection *gc) {
    rk__mutator *owner = rk__mutator_of(self);
    rk__heap_state *state = owner->heap.state;
    rk__close_block(&owner->heap);
    size_t before = rk__total_size(state);
    /* Eden is mostly garbage, which costs nothing, unless much survived last time. */
    if (2 * state->survivor_size + (gc->major ? state->old_size : 0) > HAND_OFF_SIZE)
        rk__task_hand_off(&owner->task);
    int64_t start = RK_METERING(gc_pause_ns) ? rk_now() : 0;
    size_t allocated = start ? eden_bytes(owner->heap.eden) : 0;
    RK_EMIT(gc_begin, owner->task.id, gc->major);

    bool done = rk__collect(self, gc);
    plan_next(owner, gc);
    rk__note_size(owner);
    count(gc->major ? &owner->majors : &owner->minors);
    rk__task_charge(&owner->task,
                    COLLECTION_COST + (gc->copied + gc->marked) / BYTES_PER_REDUCTION);

    size_t after = rk__total_size(state);
    RK_EMIT(gc_end, owner->task.id, gc->major, gc->copied, gc->pinned,
            before - rk__min(before, after), allocated, after, gc->promoted);
    if (start)
        RK_METER(gc_pause_ns, rk_now() - start);
    if (done && (rk__heaps_are_stressed || RK_CHECKED) &&
        (gc->major || state->old_size < VERIFY_SIZE))
        rk__heap_verify(self);
    return done;
}

static bool major_is_due(const rk__heap_state *state) {
    return old_generation(state) > state->old_budget || state->minors_left == 0 ||
           (rk__heaps_are_stressed &&
            (state->minors_per_major - state->minors_left) % STRESS_MINORS == 0 &&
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
        if (!rk__heap_collect(self, &gc))
            return false;
        /* Only a major collection knows what is live. */
        size_t size = major ? rk__live_size(state, &gc) : rk__total_size(state);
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
    return state->paused || (young + incoming <= state->budget && !rk__heaps_are_stressed) ||
           collect_for(self, incoming);
}

void rk__pause_collection(rk_proc *self) {
    if (!rk__heap_make_room(self, 0))
        rk__fail_allocation(self);
    rk__heap_of(self)->state->paused++;
}

void rk__resume_collection(rk_proc *self) {
    rk__heap_of(self)->state->paused--;
}

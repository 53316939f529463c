/* pacing.c: pacing a cycle by allocation, accounting for its slices, and planning the next cycle.
 *
 * In steady churn a heap peaks at under 2.5 times what is live, plus RK_SLACK. A major cycle starts
 * when the old generation reaches 1.5 times that, with the middle generation adding up to an
 * eighth. Marking and compaction each let the heap grow by about an eighth more, and the copies add
 * a fifth.
 */
#include "heap/collector/cycle.h"
#include "heap/collector/policy.h"
#include "rookery/time.h"
#include "telemetry/emit.h"

#define BYTES_PER_EXTRA_SLICE (8 * RK_KIB)

enum {
    PACE = 8,           /* bytes of progress for each byte that the heap grows by */
    OVERDUE_PART = 3,   /* a cycle is overdue once the heap has grown by one part in this many */
    MIDDLE_FACTOR = 16, /* the middle generation's budget, over what last survived from it */
    MIDDLE_PART = 12,   /* and the old generation, over the most that the budget may be */
    SLICE_COST = 20,
    STRESS_WORK = 1000
};

bool rk__heap_begin_cycle(rk_proc *self, bool major, size_t incoming) {
    rk__heap_state *state = rk__heap_of(self)->state;
    if (!(state->cycle = rk__pool_zalloc(sizeof *state->cycle)))
        return false;
    state->cycle->major = major;
    state->cycle->incoming = incoming;
    if (major)
        state->minors_left = state->minors_per_major;
    return true;
}

/* A large middle generation lets more die in it, which is no use if nearly everything survives. */
static size_t middle_budget_after(const rk__cycle *cycle, size_t live, size_t old) {
    size_t limit = live < cycle->condemned - cycle->condemned / 4 ? RK_SLACK : RK_SLACK / 4;
    limit = rk__min(rk__max(old / MIDDLE_PART, limit), UINT32_MAX);
    return rk__max(rk__min(MIDDLE_FACTOR * (live + cycle->roots_read), limit), RK_SMALL_HEAP_SIZE);
}

static void end_cycle(rk__mutator *owner) {
    rk__heap_state *state = owner->heap.state;
    const rk__cycle *cycle = state->cycle;
    size_t old = rk__generation_total(&state->old), live = cycle->live + cycle->live_weight;
    if (cycle->major) {
        size_t growth = rk__max(live / 2, rk__min(live, RK_SLACK));
        state->old_budget = rk__max(live + growth, old + live / 4) + RK_OLD_ALLOWANCE;
    } else {
        state->middle_budget = (uint32_t)middle_budget_after(cycle, live, old);
        state->survivors_scatter = cycle->copied > cycle->live / 4;
    }
    rk__heap_count(owner, cycle->major);
    rk__cycle_free(state, &(rk__work){RK_WORK_UNLIMITED});
}

bool rk__heap_run_slice(rk_proc *self, rk__work work, bool frameless) {
    rk__mutator *owner = rk__mutator_of(self);
    rk__heap_state *state = owner->heap.state;
    const rk__cycle *cycle = state->cycle;
    size_t before = rk__total_size(state), copied = cycle->copied;
    int64_t start = RK_METERING(gc_pause_ns) ? rk_now() : 0;
    RK_EMIT(gc_slice_begin, owner->task.id, cycle->major);

    work = rk__cycle_advance(owner, work, frameless);
    /* An allocation is no yield point, so the process may go on for many slices more. */
    if (rk__task_charge(&owner->task, SLICE_COST + (uint64_t)work / RK_WORK_PER_REDUCTION))
        rk__task_hand_off_if_late(&owner->task);
    rk__note_size(owner);
    bool major = cycle->major, last = cycle->phase == RK_PHASE_DONE;
    if (major && cycle->phase > RK_PHASE_RELEASE &&
        cycle->live + cycle->live_weight + cycle->incoming > state->max_size)
        state->too_big = true;
    state->frozen = cycle->failed || state->too_big;

    size_t after = rk__total_size(state);
    RK_EMIT(gc_slice_end, owner->task.id, major, last, cycle->copied - copied,
            before - rk__min(before, after), after, last ? cycle->live : 0);
    /* The slices did the job of an untraced minor collection too. */
    if (last && cycle->allocated > 0) {
        RK_EMIT(gc_begin, owner->task.id, false);
        RK_EMIT(gc_end, owner->task.id, false, 0, 0, 0, cycle->allocated, after, cycle->allocated);
    }
    if (last)
        end_cycle(owner);
    if (start)
        RK_METER(gc_pause_ns, rk_now() - start);
    if (!state->frozen)
        rk__heap_verify_if_checked(self, major && last);
    return !state->frozen;
}

bool rk__heap_finish_cycle(rk_proc *self, bool frameless) {
    const rk__heap_state *state = rk__heap_of(self)->state;
    if (!state->cycle)
        return true;
    if (rk__total_size(state) > RK_HAND_OFF_SIZE)
        rk__task_hand_off(&rk__mutator_of(self)->task);
    return rk__heap_run_slice(self, RK_WORK_UNLIMITED, frameless);
}

bool rk__heap_keep_pace(rk_proc *self, size_t incoming) {
    const rk__heap_state *state = rk__heap_of(self)->state;
    const rk__cycle *cycle = state->cycle;
    if (!cycle || state->paused || state->frozen)
        return true;
    size_t growth = rk__generation_total(&state->middle) + rk__young_total(state);
    /* Garbage that dies young pays a little too, so that the cycle ends if nothing is promoted. */
    bool is_ahead = cycle->progress >= PACE * growth + cycle->discarded;
    if (is_ahead && state->minors_left > 0 && !rk__heaps_are_stressed)
        return true;
    /* One slice for each allocation cannot keep up with a stream of large ones. If that has let the
     * heap grow too far, slices lengthen with the allocation, and with the delay. */
    size_t overdue = growth / rk__max(cycle->condemned / OVERDUE_PART, 4 * RK_SMALL_HEAP_SIZE);
    size_t slices =
        1 + overdue * rk__min(incoming / BYTES_PER_EXTRA_SLICE, UINT16_MAX) + overdue / 2;
    return rk__heap_run_slice(
        self, (rk__work)slices * (rk__heaps_are_stressed ? STRESS_WORK : RK_WORK_SLICE), false);
}

/* cycle.c: taking a cycle's snapshot, moving it from phase to phase, and freeing it. */
#include "heap/collector/cycle.h"

#include "platform/fiber.h"

/* No object lies outside this range, so the small numbers and most text in the frames are skipped.
 */
#define LOWEST_ADDRESS ((uintptr_t)4096)
#define HIGHEST_ADDRESS ((uintptr_t)1 << 56)

static RK_UNWATCHED void read_frames_above(rk__cycle *cycle) {
    const void *frames = __builtin_dwarf_cfa();
    size_t most = (uintptr_t)rk__task_stack_top(&cycle->owner->task) - (uintptr_t)frames;
    cycle->failed |= !rk__vector_grow(&cycle->ambiguous_roots.words, most) ||
                     !rk__ambiguous_roots_gather(&cycle->ambiguous_roots, cycle->owner, frames,
                                                 LOWEST_ADDRESS, HIGHEST_ADDRESS);
    cycle->work -= (rk__work)(most / sizeof(rk__word));
}

RK_NOINLINE void rk__cycle_read_frames(rk__cycle *cycle) {
    rk__vector_free(&cycle->ambiguous_roots.words);
    cycle->ambiguous_roots = (rk__ambiguous_roots){0};
    if (cycle->frameless)
        return;
    __builtin_unwind_init(); /* spills every callee-saved register into this frame */
    read_frames_above(cycle);
    __asm__ volatile("" ::: "memory"); /* a tail call would take the registers back out */
}

static void copy_roots(rk__word *roots, size_t count, void *context) {
    rk__cycle *cycle = context;
    if (cycle->failed || (cycle->failed = !rk__vector_grow(&cycle->roots, count * sizeof *roots)))
        return;
    rk__word *copies = cycle->roots.items;
    size_t used = cycle->roots.used / sizeof *roots;
    for (size_t i = 0; i < count; i++) {
        copies[used] = roots[i];
        used += roots[i] && rk__is_movable(roots[i]);
    }
    cycle->roots.used = used * sizeof *roots;
    cycle->roots_read += count * sizeof *roots;
    cycle->work -= (rk__work)count;
}

static void condemn(rk__cycle *cycle, rk__generation *generation, size_t chain) {
    cycle->chains[chain] = generation->blocks;
    cycle->refs[chain] = generation->refs;
    cycle->condemned += rk__generation_total(generation);
    generation->blocks = NULL;
    generation->refs = NULL;
}

/* From here on, all that is condemned is accounted to the old generation, where it will end up. */
static bool take_snapshot(rk__cycle *cycle) {
    rk__heap_state *state = cycle->state;
    cycle->allocated += rk__promote_untraced(&cycle->owner->heap);
    condemn(cycle, &state->middle, RK_CHAIN_MIDDLE);
    if (cycle->major)
        condemn(cycle, &state->old, RK_CHAIN_OLD);
    state->old.size += state->middle.size;
    state->old.weight += state->middle.weight;
    state->middle = (rk__generation){0};
    state->cycle_number++;

    rk__cycle_read_frames(cycle);
    rk__heap_each_root(cycle->owner, copy_roots, cycle);
    if (cycle->roots.used > 0) {
        rk__word *roots = cycle->roots.items;
        cycle->range = (rk__range){roots, roots + cycle->roots.used / sizeof *roots};
    }
    return true;
}

/* A phase that deals with every block moves the blocks' marks from `waiting` to `passed`, and the
 * next phase starts with that list as its `waiting`. */
rk__work rk__cycle_advance(rk__mutator *owner, rk__work work, bool frameless) {
    static bool (*const phases[])(rk__cycle * cycle) = {
        [RK_PHASE_SNAPSHOT] = take_snapshot,    [RK_PHASE_PREPARE] = rk__cycle_prepare,
        [RK_PHASE_MARK] = rk__cycle_mark,       [RK_PHASE_SWEEP] = rk__cycle_sweep,
        [RK_PHASE_RELEASE] = rk__cycle_release, [RK_PHASE_COPY] = rk__cycle_copy,
        [RK_PHASE_UPDATE] = rk__cycle_update,   [RK_PHASE_FINISH] = rk__cycle_finish};
    rk__cycle *cycle = owner->heap.state->cycle;
    cycle->owner = owner;
    cycle->state = owner->heap.state;
    cycle->work = work;
    cycle->frameless = frameless;
    while (cycle->phase != RK_PHASE_DONE && cycle->work > 0 && phases[cycle->phase](cycle) &&
           !cycle->failed) {
        bool skip = cycle->phase == RK_PHASE_RELEASE && !rk__cycle_plan_compaction(cycle);
        cycle->phase = skip ? RK_PHASE_FINISH : cycle->phase + 1;
        if (cycle->passed) {
            cycle->waiting = cycle->passed;
            cycle->passed = NULL;
        }
    }
    return work - cycle->work;
}

rk__block *rk__marks_free(rk__marks *marks) {
    rk__block *block = marks->block;
    if (marks->copies)
        rk__pool_free(marks->copies, rk__span_count(block) * sizeof *marks->copies);
    rk__pool_free(marks, rk__marks_size(block));
    block->in_cycle = false;
    return block;
}

void rk__cycle_free(rk__heap_state *state, rk__work *work) {
    rk__cycle *cycle = state->cycle;
    for (; *work > 0; *work -= RK_WORK_BLOCK) {
        rk__grey_chunk *chunk = cycle->grey;
        if (chunk) {
            cycle->grey = chunk->below;
            rk__pool_free(chunk, sizeof *chunk);
        } else if (cycle->waiting || cycle->passed) {
            rk__marks *marks = rk__marks_pop(cycle->waiting ? &cycle->waiting : &cycle->passed);
            rk__block_free(rk__marks_free(marks));
        } else {
            rk__vector_free(&cycle->roots);
            rk__vector_free(&cycle->ambiguous_roots.words);
            rk__pool_free(cycle, sizeof *cycle);
            state->cycle = NULL;
            return;
        }
    }
}

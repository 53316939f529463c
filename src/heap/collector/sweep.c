/* sweep.c: freeing, a slice at a time, what a cycle has found dead or has copied. */
#include "heap/collector/cycle.h"

enum {
    WORK_PER_GAP = 8,
    PROGRESS_PER_REF = 64
};

static void free_block(rk__cycle *cycle, rk__marks *marks) {
    cycle->state->old.size -= rk__block_size(marks->block);
    rk__block_free(rk__marks_free(marks));
}

/* The index of the first word, from `index` on, whose mark is `marked`; or `end` if there is none.
 */
static size_t find_mark(const rk__marks *marks, size_t index, size_t end, bool marked) {
    while (index < end) {
        uint64_t bits = marks->bits[index / RK_SPAN_WORDS];
        bits = (marked ? bits : ~bits) >> index % RK_SPAN_WORDS;
        if (bits)
            return rk__min(index + (size_t)__builtin_ctzll(bits), end);
        index += RK_SPAN_WORDS - index % RK_SPAN_WORDS;
    }
    return end;
}

/* Turns each run of dead objects into filler, or drops it if it is the last. Returns the live
 * words.
 */
static size_t fill_gaps(rk__cycle *cycle, const rk__marks *marks) {
    rk__block *block = marks->block;
    size_t live = 0, end = block->used, gap = 0;
    for (size_t run; (run = find_mark(marks, gap, end, true)) < end; cycle->work -= WORK_PER_GAP) {
        if (run > gap)
            rk__fill(block->words + gap, block->words + run);
        gap = find_mark(marks, run, end, false);
        live += gap - run;
    }
    block->used = (uint32_t)gap;
    return live;
}

bool rk__cycle_sweep(rk__cycle *cycle) {
    for (rk__marks *marks; cycle->work > 0 && (marks = rk__marks_pop(&cycle->waiting));) {
        rk__block *block = marks->block;
        rk__cycle_count_block(cycle, block);
        if (rk__block_is_large(block))
            marks->live = marks->bits[0] ? block->used : 0;
        else
            marks->live = (uint32_t)fill_gaps(cycle, marks);
        if (marks->live == 0) {
            free_block(cycle, marks);
            continue;
        }
        size_t live = marks->live * sizeof(rk__word), fullness = rk__fullness_of(marks);
        cycle->live += live;
        cycle->kept += rk__block_size(block);
        if (fullness < RK_FULLNESS_STEPS) {
            cycle->by_fullness[fullness].live += live;
            cycle->by_fullness[fullness].size += rk__block_size(block);
        }
        rk__marks_push(&cycle->passed, marks);
    }
    return !cycle->waiting;
}

/* A binary that only small slices need is kept for now, since the owner may be reading those bytes.
 * Compaction gives the slices bytes of their own, and the next major cycle finds the binary dead.
 */
static void release_if_dead(rk__cycle *cycle, rk__offheap_ref *ref) {
    rk__heap_state *state = cycle->state;
    ref->age = RK_AGE_OLD; /* where the snapshot moved its weight */
    if (rk__ambiguous_root_into(&cycle->ambiguous_roots, ref->shared)) {
        ref->is_needed = true;
    } else if (ref->used_in_cycle != state->cycle_number) {
        rk__offheap_ref_release(state, ref);
        return;
    }
    cycle->live_weight += ref->is_needed ? ref->shared->weight : ref->covered;
    cycle->wasted_weight += ref->is_needed ? 0 : ref->shared->weight;
    rk__offheap_ref_file(state, ref, RK_AGE_OLD);
}

bool rk__cycle_release(rk__cycle *cycle) {
    for (size_t i = 0; i < RK_COUNT_OF(cycle->refs); i++) {
        for (rk__offheap_ref *ref; (ref = cycle->refs[i]); cycle->work -= RK_WORK_REF) {
            if (cycle->work <= 0)
                return false;
            if ((cycle->refs[i] = ref->next))
                __builtin_prefetch(ref->next->shared);
            release_if_dead(cycle, ref);
            cycle->progress += PROGRESS_PER_REF;
        }
    }
    return true;
}

bool rk__cycle_finish(rk__cycle *cycle) {
    if (!rk__ambiguous_roots_sort(&cycle->ambiguous_roots, &cycle->work))
        return false;
    for (rk__marks *marks; cycle->work > 0 && (marks = rk__marks_pop(&cycle->waiting));) {
        rk__block *block = marks->block;
        rk__cycle_count_block(cycle, block);
        if (marks->copies &&
            !rk__ambiguous_root_within(&cycle->ambiguous_roots, block->words, rk__block_end(block)))
            free_block(cycle, marks);
        else
            rk__block_push(&cycle->state->old.blocks, rk__marks_free(marks));
    }
    return !cycle->waiting;
}

/* marks.c: collecting the full blocks of a large old generation where they are.
 *
 * Copying half a gigabyte needs another half, and touching that for the first time costs more than
 * the copy. So a major collection of a large heap only marks the objects of a block that was mostly
 * live when last seen. A block with none is freed; in any other, dead objects become filler, and if
 * they are many the block is flagged, and copied out of next time (as in Blackburn and McKinley's
 * Immix, 2008).
 */
#include "heap/collector/collect.h"

static bool is_worth_marking(const rk__block *block) {
    return block->age == RK_AGE_OLD && block->shift == RK_PAGE_SHIFT && !block->pinned &&
           !block->sparse && block->used > RK_BLOCK_MAX / sizeof(rk__word) / 2;
}

void rk__marks_begin(rk__collection *gc) {
    for (rk__block **link = &gc->condemned; *link;) {
        rk__block *block = *link;
        rk__marks *marks = is_worth_marking(block) ? rk__pool_zalloc(sizeof *marks) : NULL;
        if (!marks) {
            link = &block->next;
            continue;
        }
        *link = block->next;
        block->marks = marks;
        block->marking = true;
        marks->block = block;
        marks->next = gc->marks;
        gc->marks = marks;
    }
}

static void fill_dead(rk__block *block, const rk__marks *marks) {
    rk__word *end = rk__block_end(block), *gap = NULL;
    for (rk__word *at = block->words; at < end; at += rk__object_words(*at)) {
        if (!rk__is_marked(marks, at)) {
            gap = gap ? gap : at;
        } else if (gap) {
            rk__fill(gap, at);
            gap = NULL;
        }
    }
    if (gap)
        block->used = (uint32_t)(gap - block->words);
}

void rk__marks_end(rk__collection *gc) {
    while (gc->marks) {
        rk__marks *marks = gc->marks;
        rk__block *block = marks->block;
        gc->marks = marks->next;
        gc->marked += marks->live * sizeof(rk__word);
        block->marking = false;
        block->pinned = marks->live > 0 || gc->failed;
        if (marks->live > 0 && marks->live < block->used && !gc->failed) {
            block->sparse = marks->live < RK_BLOCK_MAX / sizeof(rk__word) * 2 / 3;
            fill_dead(block, marks);
        }
        block->next = gc->condemned;
        gc->condemned = block;
        rk__pool_free(marks, sizeof *marks);
    }
}

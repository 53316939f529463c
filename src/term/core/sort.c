/* sort.c: stable sorts, which move rows to and fro between the two halves of a tuple. Many small
 * integers are sorted by their digits, and anything else by merging. */
#include "term/core/sort.h"

#include "term/core/data.h"

enum {
    DIGIT_BITS = 8,
    DIGIT_VALUES = 1 << DIGIT_BITS,
    FEWEST_FOR_RADIX = 96
};

rk_term *rk__sort_space(rk_proc *self, size_t count, rk_term *space) {
    rk__word *tuple = rk__alloc_boxed(self, RK_BOX_TUPLE, 2 * count, 0);
    for (size_t i = 1; i <= 2 * count; i++)
        tuple[i] = RK_IMM_NIL;
    *space = rk__boxed_at(tuple);
    return (rk_term *)(tuple + 1);
}

/* A row is one term or two. */
static RK_ALWAYS_INLINE void copy_row(rk_term *to, const rk_term *from, size_t width) {
    to[0] = from[0];
    to[width - 1] = from[width - 1];
}

/* Merges the sorted runs [left, middle) and [middle, end) into `out`. */
static void merge(const rk_term *left, const rk_term *middle, const rk_term *end, rk_term *out,
                  size_t width, rk__ordering ordering) {
    const rk_term *right = middle;
    bool in_order = right == end || rk__order(*(middle - width), *right, ordering) <= 0;
    for (; !in_order && left < middle && right < end; out += width) {
        bool right_first = rk__order(*left, *right, ordering) > 0;
        copy_row(out, right_first ? right : left, width);
        right += right_first * width;
        left += !right_first * width;
    }
    while (left < middle)
        *out++ = *left++;
    while (right < end)
        *out++ = *right++;
}

/* Returns the half in which the `total` sorted terms lie. */
static rk_term *merge_sort(rk_term *from, rk_term *to, size_t total, size_t width,
                           rk__ordering ordering) {
    for (size_t run = width; run < total; run *= 2) {
        for (size_t at = 0; at < total; at += 2 * run)
            merge(from + at, from + rk__min(at + run, total), from + rk__min(at + 2 * run, total),
                  to + at, width, ordering);
        rk_term *merged = to;
        to = from;
        from = merged;
    }
    return from;
}

/* Sorts keys that are small integers, whose words are from `least` to `least + range`. Returns the
 * half in which the sorted terms lie. */
static rk_term *radix_sort(rk_term *from, rk_term *to, size_t total, size_t width, uint64_t least,
                           uint64_t range) {
    for (int shift = 2 /* past the tag */; shift < 64 && range >> shift; shift += DIGIT_BITS) {
        size_t places[DIGIT_VALUES] = {0};
        for (size_t at = 0; at < total; at += width)
            places[((from[at].bits - least) >> shift) % DIGIT_VALUES] += width;
        for (size_t digit = 0, next = 0; digit < DIGIT_VALUES; digit++) {
            next += places[digit];
            places[digit] = next;
        }
        for (size_t at = total; at > 0;) {
            at -= width;
            size_t *place = &places[((from[at].bits - least) >> shift) % DIGIT_VALUES];
            copy_row(to + (*place -= width), from + at, width);
        }
        rk_term *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

void rk__sort(rk_term *rows, size_t count, size_t width, rk__ordering ordering) {
    RK_ASSERT(width == 1 || width == 2);
    size_t total = count * width, at = 0;
    int64_t least = INT64_MAX, most = INT64_MIN;
    bool ascending = true;
    for (; at < total && rk__is_small(rows[at]); at += width) {
        int64_t key = (int64_t)rows[at].bits;
        ascending &= key >= most;
        least = key < least ? key : least;
        most = key > most ? key : most;
    }
    if (at == total && ascending)
        return;
    const rk_term *sorted = at == total && count >= FEWEST_FOR_RADIX
                                ? radix_sort(rows, rows + total, total, width, (uint64_t)least,
                                             (uint64_t)most - (uint64_t)least)
                                : merge_sort(rows, rows + total, total, width, ordering);
    if (sorted != rows)
        memcpy(rows, sorted, total * sizeof *rows);
}

/* sort.c: a bottom-up merge sort, between the two halves of a tuple. */
#include "term/core/sort.h"

#include "term/core/data.h"

rk_term *rk__sort_space(rk_proc *self, size_t count, rk_term *space) {
    rk__word *tuple = rk__alloc_boxed(self, RK_BOX_TUPLE, 2 * count, 0);
    for (size_t i = 1; i <= 2 * count; i++)
        tuple[i] = RK_IMM_NIL;
    *space = rk__boxed_at(tuple);
    return (rk_term *)(tuple + 1);
}

/* Merges the sorted runs [left, middle) and [middle, end) into `out`. */
static void merge(const rk_term *left, const rk_term *middle, const rk_term *end, rk_term *out,
                  size_t width, rk__ordering ordering) {
    const rk_term *right = middle;
    bool in_order = right == end || rk__order(*(middle - width), *right, ordering) <= 0;
    while (!in_order && left < middle && right < end) {
        const rk_term **least = rk__order(*left, *right, ordering) <= 0 ? &left : &right;
        for (size_t i = 0; i < width; i++)
            *out++ = *(*least)++;
    }
    while (left < middle)
        *out++ = *left++;
    while (right < end)
        *out++ = *right++;
}

void rk__sort(rk_term *rows, size_t count, size_t width, rk__ordering ordering) {
    size_t total = count * width;
    rk_term *from = rows;
    rk_term *to = rows + total;
    for (size_t run = width; run < total; run *= 2) {
        for (size_t at = 0; at < total; at += 2 * run)
            merge(from + at, from + rk__min(at + run, total), from + rk__min(at + 2 * run, total),
                  to + at, width, ordering);
        rk_term *merged = to;
        to = from;
        from = merged;
    }
    if (from != rows)
        memcpy(rows, from, total * sizeof *rows);
}

/* list.c: making and reading lists. */
#include "rookery/heap.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/sort.h"

/* The most cells that are made by one allocation. */
#define RUN_CELLS (RK_LARGE_WORDS / 8)

static RK_ALWAYS_INLINE rk_term make_cell(rk_proc *self, rk_term head, rk_term tail) {
    rk__word *cell = rk__alloc(self, 2);
    cell[0] = head.bits;
    cell[1] = tail.bits;
    return rk__cons_at(cell);
}

static RK_NOINLINE rk_term cons_slowly(rk_proc *self, rk_term head, rk_term tail) {
    if (rk__is_none(head) || rk__is_none(tail))
        rk__bad_argument("rk_cons", "a term", RK_NONE);
    return make_cell(self, head, tail);
}

rk_term rk_cons(rk_proc *self, rk_term head, rk_term tail) {
    if (RK_UNLIKELY(rk__is_none(head) || rk__is_none(tail) || !rk__has_room(self, 2)))
        return cons_slowly(self, head, tail);
    return make_cell(self, head, tail);
}

rk_term rk_head(rk_term cell) {
    RK_CHECK_ARGUMENT(rk__is_cons(cell), "a non-empty list", cell);
    return rk__head(cell);
}

rk_term rk_tail(rk_term cell) {
    RK_CHECK_ARGUMENT(rk__is_cons(cell), "a non-empty list", cell);
    return rk__tail(cell);
}

bool rk_list_next(rk_term *list, rk_term *item) {
    rk_term cell = *list;
    if (!rk__is_cons(cell)) {
        RK_CHECK_ARGUMENT(rk__is_nil(cell), "a proper list", cell);
        return false;
    }
    *item = rk__head(cell);
    *list = rk__tail(cell);
    return true;
}

/* Builds runs of cells, the last run first, each in one allocation. */
rk_term rk__list_onto(rk_proc *self, size_t count, const rk_term *items, rk_term tail) {
    while (count > 0) {
        size_t run = rk__min(count, RUN_CELLS);
        rk__word *cells = rk__alloc(self, 2 * run);
        for (size_t i = run; i-- > 0;) {
            cells[2 * i] = items[--count].bits;
            cells[2 * i + 1] = tail.bits;
            tail = rk__cons_at(&cells[2 * i]);
        }
    }
    return tail;
}

rk_term rk_list(rk_proc *self, size_t count, const rk_term *items) {
    rk__check_terms(__func__, count, items);
    return rk__list_onto(self, count, items, RK_NIL);
}

size_t rk__length(const char *function, const char *expected, rk_term list) {
    size_t length = 0;
    rk_term rest = list;
    for (; rk__is_cons(rest); rest = rk__tail(rest))
        length++;
    if (RK_UNLIKELY(!rk__is_nil(rest)))
        rk__bad_argument(function, expected, list);
    return length;
}

size_t rk_length(rk_term list) {
    return rk__length(__func__, "a proper list", list);
}

rk_term rk_reverse(rk_proc *self, rk_term list) {
    rk_term reversed = RK_NIL;
    rk_term rest = list;
    for (; rk__is_cons(rest); rest = rk__tail(rest))
        reversed = make_cell(self, rk__head(rest), reversed);
    RK_CHECK_ARGUMENT(rk__is_nil(rest), "a proper list", list);
    return reversed;
}

/* The first `count` items of `list`, at least one, in front of `tail`. */
static rk_term copy_run(rk_proc *self, rk_term list, size_t count, rk_term tail) {
    rk__word *cells = rk__alloc(self, 2 * count), *end = cells + 2 * count;
    for (rk__word *cell = cells; cell < end; cell += 2, list = rk__tail(list)) {
        cell[0] = rk__head(list).bits;
        cell[1] = rk__cons_at(cell + 2).bits;
    }
    end[-1] = tail.bits;
    return rk__cons_at(cells);
}

/* A cell must be made after its tail, so this notes where each run starts, and copies the last
 * first. */
rk_term rk_append(rk_proc *self, rk_term list, rk_term tail) {
    RK_CHECK_TERM(tail);
    if (rk__is_nil(tail)) {
        rk__length(__func__, "a proper list", list);
        return list;
    }
    rk_term earlier_runs = RK_NIL, run = list, rest;
    size_t count;
    for (;; run = rest) {
        for (count = 0, rest = run; count < RUN_CELLS && rk__is_cons(rest); count++)
            rest = rk__tail(rest);
        if (!rk__is_cons(rest))
            break;
        earlier_runs = make_cell(self, run, earlier_runs);
    }
    RK_CHECK_ARGUMENT(rk__is_nil(rest), "a proper list", list);
    if (count > 0)
        tail = copy_run(self, run, count, tail);
    for (; rk__is_cons(earlier_runs); earlier_runs = rk__tail(earlier_runs))
        tail = copy_run(self, rk__head(earlier_runs), RUN_CELLS, tail);
    return tail;
}

rk_term rk_sort(rk_proc *self, rk_term list) {
    size_t count = rk__length(__func__, "a proper list", list);
    rk_term space;
    rk_term *items = rk__sort_space(self, count, &space);
    rk__copy_items(list, items);
    rk__sort(items, count, 1, RK_BY_VALUE);
    rk_term sorted = rk__list_onto(self, count, items, RK_NIL);
    RK_KEEP_ALIVE(space);
    return sorted;
}

/* sort.h: a stable sort of terms. Its memory is in the heap, so a process that ends leaks none. */
#ifndef RK_TERM_CORE_SORT_H
#define RK_TERM_CORE_SORT_H

#include "term/core/compare.h"

/* Room for `count` terms and for sorting them. Fill and sort it before the next allocation, and
 * keep `*space` alive while reading it. */
rk_term *rk__sort_space(rk_proc *self, size_t count, rk_term *space);

/* Sorts `count` rows of one or two terms by the first of each. `rows` is from rk__sort_space. */
void rk__sort(rk_term *rows, size_t count, size_t width, rk__ordering ordering);

#endif

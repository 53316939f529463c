/* skeletons.c: what an item costs when it does next to nothing. ROOKERY_PES spreads the work. */
#include "bench.h"

static rk_term same(rk_proc *self, rk_term item, rk_term shared) {
    (void)self, (void)shared;
    return item;
}
RK_REGISTER(same);

static rk_term numbers_to(rk_proc *self, long count) {
    rk_term numbers = RK_NIL;
    for (; count > 0; count--)
        numbers = rk_cons(self, rk_int(self, count), numbers);
    return numbers;
}

static long sum_of(rk_term numbers) {
    long sum = 0;
    RK_FOR_EACH(number, numbers)
        sum += rk_int_value(number);
    return sum;
}

void tiny_map(rk_proc *self, long size) {
    rk_term results, items = numbers_to(self, size);
    int64_t start = rk_now();
    require(rk_parallel_map(self, same, items, NULL, &results) == RK_OK, "the map failed");
    double each = ns_each(start, size);
    report(each, "ns/item", sum_of(results), triangle(size));
}

void tiny_job(rk_proc *self, long size) {
    rk_term items = numbers_to(self, size);
    int64_t start = rk_now();
    rk_term job = rk_job_map(self, same, items, NULL);
    long sum = 0;
    for (rk_job_result result; rk_job_next(self, job, RK_FOREVER, &result) == RK_OK;)
        sum += rk_int_value(result.value);
    report(ns_each(start, size), "ns/item", sum, triangle(size));
}

/* The nodes of a binary tree are numbered from 1 to `last`. */
static rk_term children(rk_proc *self, rk_term node, rk_term last, rk_term *more) {
    for (int64_t n = rk_int_value(node), child = 2 * n; child <= 2 * n + 1; child++)
        if (child <= rk_int_value(last))
            *more = rk_cons(self, rk_int(self, child), *more);
    return node;
}
RK_REGISTER(children);

void tiny_pool(rk_proc *self, long size) {
    rk_term results;
    rk_job_options options = {.shared = rk_int(self, size)};
    int64_t start = rk_now();
    require(rk_work_pool(self, children, rk_make(self, "[1]"), &options, &results) == RK_OK,
            "the pool failed");
    double each = ns_each(start, size);
    report(each, "ns/item", sum_of(results), triangle(size));
}

static rk_term add_subtrees(rk_proc *self, rk_term node, rk_term sums, rk_term last) {
    (void)last;
    return rk_int(self, rk_int_value(node) + sum_of(sums));
}
RK_REGISTER(add_subtrees);

void tiny_divide(rk_proc *self, long size) {
    rk_term sum;
    rk_job_options options = {.shared = rk_int(self, size)};
    int64_t start = rk_now();
    require(rk_divide_and_conquer(self, children, add_subtrees, rk_int(self, 1), &options, &sum) ==
                RK_OK,
            "the division failed");
    report(ns_each(start, size), "ns/item", rk_int_value(sum), triangle(size));
}

/* terms.c: the workloads that spend their time on large maps and long lists. */
#include "bench.h"

/* big_map */

static rk_term scattered(rk_proc *self, long i) {
    return rk_int(self, i * 2654435761 & 0xffffffff);
}

void big_map(rk_proc *self, long count) {
    int64_t start = rk_now();
    rk_term map = rk_map_new(self);
    for (long i = count; i > 0; i--)
        map = rk_map_put(self, map, scattered(self, i), rk_int(self, i));
    double insert_ns = ns_each(start, count);

    start = rk_now();
    long sum = 0;
    for (long i = count; i > 0; i--)
        sum += rk_int_value(rk_map_get(map, scattered(self, i)));
    double lookup_ns = ns_each(start, count);

    extra_number("insert_ns", insert_ns);
    extra_number("lookup_ns", lookup_ns);
    report(insert_ns + lookup_ns, "ns/key", sum, triangle(count));
}

/* quicksort */

enum {
    SORTED_DIRECTLY = 2048
};

static void sorter(rk_proc *self, rk_term job);

static void start_sorter(rk_proc *self, rk_term tag, rk_term list) {
    rk_spawn(self, sorter, rk_tuple3(self, rk_self(self), tag, list));
}

static rk_term sorted(rk_proc *self, rk_term list) {
    if (rk_length(list) <= SORTED_DIRECTLY)
        return rk_sort(self, list);
    rk_term pivot = rk_head(list), below = RK_NIL, above = RK_NIL;
    RK_FOR_EACH(item, rk_tail(list)) {
        if (rk_int_value(item) < rk_int_value(pivot))
            below = rk_cons(self, item, below);
        else
            above = rk_cons(self, item, above);
    }
    start_sorter(self, rk_make(self, "below"), below);
    start_sorter(self, rk_make(self, "above"), above);
    rk_term low, high;
    rk_assert_receive(self, RK_FOREVER, "{below, %}", &low);
    rk_assert_receive(self, RK_FOREVER, "{above, %}", &high);
    return rk_append(self, low, rk_cons(self, pivot, high));
}

static void sorter(rk_proc *self, rk_term job) {
    rk_term parent = rk_element(job, 0), tag = rk_element(job, 1);
    rk_send(self, parent, rk_tuple2(self, tag, sorted(self, rk_element(job, 2))));
}

void quicksort(rk_proc *self, long count) {
    rk_items draws = {0};
    for (long i = 0, x = 1; i < count; i++) {
        x = draw(x);
        rk_items_add(self, &draws, rk_int(self, x));
    }
    rk_term list = rk_items_list(self, &draws), all;

    int64_t start = rk_now();
    start_sorter(self, rk_make(self, "all"), list);
    rk_assert_receive(self, RK_FOREVER, "{all, %}", &all);
    double each = ns_each(start, count);

    long sum = 0, place = 0;
    RK_FOR_EACH(item, all)
        sum = add_weighted(sum, ++place, rk_int_value(item));
    report(each, "ns/element", sum, 377082677);
}

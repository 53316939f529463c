/* The maps and pools that wait for their whole result. */
#include "skeleton/items.h"

static rk_term mapped(rk_proc *self, rk_item_fn *fn, rk_term items, rk_job_options options) {
    rk_term results;
    check_ok(rk_parallel_map(self, fn, items, &options, &results));
    return results;
}

static void a_map_keeps_the_order_of_its_items(rk_proc *self) {
    rk_term results, items = count_to(self, many());
    check_ok(rk_parallel_map(self, square, count_to(self, 4), NULL, &results));
    check_term(self, results, "[1, 4, 9, 16]");
    const rk_job_options settings[] = {{.workers = 5},
                                       {.batch = 7, .prefetch = 1},
                                       {.prefetch = RK_MAX_PREFETCH},
                                       {.isolate = true}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        check_equal(self, mapped(self, obey, items, settings[i]), items);
    results = mapped(self, obey, items, (rk_job_options){.unordered = true});
    check_equal(self, rk_sort(self, results), items);
    check(rk_is_none(rk_receive(self, RK_NO_WAIT)));
}

static void no_items_give_no_results(rk_proc *self) {
    rk_term result;
    check_term(self, mapped(self, square, RK_NIL, (rk_job_options){0}), "[]");
    check_ok(rk_parallel_reduce(self, square, add, rk_int(self, 7), RK_NIL, NULL, &result));
    check_term(self, result, "7");
    check_ok(rk_work_pool(self, branch, RK_NIL, NULL, &result));
    check_term(self, result, "[]");
    check_term(self, failures_of(self, rk_job_map(self, obey, RK_NIL, NULL), RK_NIL), "[]");
}

static rk_term listed(rk_proc *self, rk_term item, rk_term shared) {
    return rk_make(self, "{%, %}", item, item);
}
RK_REGISTER(listed);

/* Associative, and fails unless its arguments are neighbours. */
static rk_term join_ranges(rk_proc *self, rk_term left, rk_term right, rk_term shared) {
    long first, middle, last;
    rk_assert_match(self, shared, "secret");
    rk_assert_match(self, left, "{%, %}", &first, &middle);
    rk_assert_match(self, right, "{%, %}", middle + 1, &last);
    return rk_make(self, "{%, %}", first, last);
}
RK_REGISTER(join_ranges);

static void a_reduction_goes_from_left_to_right(rk_proc *self) {
    rk_term range;
    rk_job_options options = {.shared = rk_atom("secret"), .workers = 3};
    check_ok(rk_parallel_reduce(self, listed, join_ranges, rk_make(self, "{0, 0}"),
                                count_to(self, many()), &options, &range));
    check(rk_match(self, range, "{0, %}", many()));
}

static void items_can_come_from_a_stream(rk_proc *self) {
    rk_term sum, stream = rk_produce(self, far(1), count_up, rk_int(self, many() + 1));
    check_ok(rk_parallel_reduce(self, obey, add, rk_int(self, 0), stream, NULL, &sum));
    check_int(rk_int_value(sum), many() * (many() + 1) / 2);
}

static void a_pool_runs_the_tasks_that_tasks_make(rk_proc *self) {
    rk_term results;
    rk_job_options options = {.shared = rk_int(self, many())};
    check_ok(rk_work_pool(self, branch, rk_make(self, "[1]"), &options, &results));
    check_equal(self, rk_sort(self, results), count_to(self, many()));
}

static rk_term only_leaves(rk_proc *self, rk_term task, rk_term shared, rk_term *more) {
    branch(self, task, shared, more);
    return rk_is_nil(*more) ? task : RK_NONE;
}
RK_REGISTER(only_leaves);

static void a_task_need_have_no_result(rk_proc *self) {
    rk_term results;
    rk_job_options options = {.shared = rk_int(self, 7)};
    check_ok(rk_work_pool(self, only_leaves, rk_make(self, "[1]"), &options, &results));
    check_term(self, rk_sort(self, results), "[4, 5, 6, 7]");
}

/* Quicksort, which keeps the pivot. Slow leaves make its workers hand back their stacks. */
static rk_term partition(rk_proc *self, rk_term list, rk_term slow, rk_term *parts) {
    if (rk_is_nil(list)) {
        if (!rk_is_none(slow))
            rk_sleep(self, RK_MILLIS(1));
        return list;
    }
    rk_term sides[] = {RK_NIL, RK_NIL};
    RK_FOR_EACH(item, rk_tail(list)) {
        bool above = rk_compare(item, rk_head(list)) > 0;
        sides[above] = rk_cons(self, item, sides[above]);
    }
    *parts = rk_list(self, 2, sides);
    return rk_head(list);
}
RK_REGISTER(partition);

static rk_term join_sorted(rk_proc *self, rk_term pivot, rk_term solutions, rk_term shared) {
    rk_term below, above;
    rk_assert_match(self, solutions, "[%, %]", &below, &above);
    return rk_append(self, below, rk_cons(self, pivot, above));
}
RK_REGISTER(join_sorted);

static void check_sorts(rk_proc *self, long count, rk_term slow) {
    rk_term list = RK_NIL, sorted;
    for (long i = 0; i < count; i++)
        list = rk_cons(self, rk_uint(self, rk_hash(rk_int(self, i)) % 1000000), list);
    check_ok(rk_divide_and_conquer(self, partition, join_sorted, list,
                                   &(rk_job_options){.shared = slow}, &sorted));
    check_equal(self, sorted, rk_sort(self, list));
}

static void solutions_are_combined_in_order(rk_proc *self) {
    check_sorts(self, 0, RK_NONE);
    check_sorts(self, many(), RK_NONE);
    check_sorts(self, is_stressed() ? 30 : 150, rk_bool(true));
}

static rk_term peel(rk_proc *self, rk_term n, rk_term shared, rk_term *parts) {
    if (rk_int_value(n) == 0)
        return n;
    *parts = rk_make(self, "[%]", rk_int_value(n) - 1);
    return RK_NONE;
}
RK_REGISTER(peel);

static rk_term one_more(rk_proc *self, rk_term kept, rk_term solutions, rk_term shared) {
    check(rk_is_none(kept));
    return rk_int(self, rk_int_value(rk_head(solutions)) + 1);
}
RK_REGISTER(one_more);

static void a_division_can_be_of_any_depth(rk_proc *self) {
    rk_term depth, wanted = rk_int(self, is_stressed() ? 100 : scaled(100000));
    check_ok(rk_divide_and_conquer(self, peel, one_more, wanted, NULL, &depth));
    check_equal(self, depth, wanted);
}

static rk_term sum_of_squares(rk_proc *self, rk_term n, rk_term shared) {
    rk_term sum, items = count_to(self, rk_int_value(n));
    check_ok(rk_parallel_reduce(self, square, add, rk_int(self, 0), items, NULL, &sum));
    return sum;
}
RK_REGISTER(sum_of_squares);

static void skeletons_nest(rk_proc *self) {
    check_term(self, mapped(self, sum_of_squares, count_to(self, 4), (rk_job_options){0}),
               "[1, 5, 14, 30]");
}

static rk_term where(rk_proc *self, rk_term item, rk_term shared) {
    return which_pe(self, item);
}
RK_REGISTER(where);

static void the_pes_can_be_chosen(rk_proc *self) {
    rk_pe worker;
    check_ok(rk_worker_start(self, NULL, &worker));
    rk_job_options options = {.pes = &worker, .pe_count = 1};
    RK_FOR_EACH(pe, mapped(self, where, count_to(self, 20), options))
        check_int(rk_int_value(pe), worker);
    RK_FOR_EACH(pe, mapped(self, where, count_to(self, 20), (rk_job_options){.isolate = true}))
        check(rk_int_value(pe) >= rk_pe_count());

    check(rk_worker_kill(self, worker));
    rk_term results;
    check_status(rk_parallel_map(self, where, count_to(self, 20), &options, &results), RK_EXITED);
    check(rk_match(self, rk_reason(self), "{no_workers, {pe_down, %, killed}}", worker));
}

static rk_term unregistered(rk_proc *self, rk_term item, rk_term shared) {
    return item;
}

static void with_no_name(rk_proc *self, rk_term unused) {
    rk_job_map(self, unregistered, RK_NIL, NULL);
}

static void with_no_list(rk_proc *self, rk_term unused) {
    rk_job_map(self, obey, rk_make(self, "[1 | 2]"), NULL);
}

static void with_a_deadline(rk_proc *self, rk_term unused) {
    rk_job_map(self, obey, RK_NIL, &(rk_job_options){.item_timeout = rk_deadline(PATIENCE)});
}

static void with_an_endless_backoff(rk_proc *self, rk_term unused) {
    rk_job_map(self, obey, RK_NIL, &(rk_job_options){.backoff = RK_FOREVER});
}

static void with_too_much_prefetch(rk_proc *self, rk_term unused) {
    rk_job_pool(self, branch, RK_NIL, &(rk_job_options){.prefetch = RK_MAX_PREFETCH + 1});
}

static void with_no_count_of_pes(rk_proc *self, rk_term unused) {
    rk_job_map(self, obey, RK_NIL, &(rk_job_options){.pes = &(rk_pe){0}});
}

static void with_no_job(rk_proc *self, rk_term unused) {
    rk_job_cancel(self, rk_make(self, "{job, 1, 2, 3}"));
}

static void bad_arguments_are_refused(rk_proc *self) {
    check_refused(self, with_no_name, "rk_job_map: the function is not registered");
    check_refused(self, with_no_list, "expected a list or a stream");
    check_refused(self, with_a_deadline, "must be a duration");
    check_refused(self, with_an_endless_backoff, "backoff cannot be RK_FOREVER");
    check_refused(self, with_too_much_prefetch, "rk_job_pool: prefetch is at most");
    check_refused(self, with_no_count_of_pes, "pes and pe_count");
    check_refused(self, with_no_job, "expected a job");
}

const scenario result_scenarios[] = {SCENARIO(a_map_keeps_the_order_of_its_items),
                                     SCENARIO(no_items_give_no_results),
                                     SCENARIO(a_reduction_goes_from_left_to_right),
                                     SCENARIO(items_can_come_from_a_stream),
                                     SCENARIO(a_pool_runs_the_tasks_that_tasks_make),
                                     SCENARIO(a_task_need_have_no_result),
                                     SCENARIO(solutions_are_combined_in_order),
                                     SCENARIO(a_division_can_be_of_any_depth),
                                     SCENARIO(skeletons_nest),
                                     SCENARIO(the_pes_can_be_chosen),
                                     SCENARIO(bad_arguments_are_refused),
                                     {0}};

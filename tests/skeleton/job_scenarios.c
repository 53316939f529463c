/* Jobs that go well: their order, their progress, their bounds and their end. */
#include "skeleton/items.h"

static rk_term asking(rk_proc *self, long count) {
    rk_term items = RK_NIL;
    while (count-- > 0)
        items = rk_make(self, "[{ask, %} | %]", count, items);
    return items;
}

static rk_term nth_asker(rk_proc *self, long n) {
    return asker(self, rk_make(self, "{ask, %}", n));
}

static void every_worker_of_every_pe_takes_part(rk_proc *self) {
    long count = 2L * rk_pe_count();
    rk_term items = asking(self, count), workers = RK_NIL, pes = RK_NIL;
    rk_term job =
        rk_job_map(self, obey, items, &(rk_job_options){.shared = rk_self(self), .workers = 2});
    for (long n = 0; n < count; n++)
        workers = rk_cons(self, nth_asker(self, n), workers);
    rk_job_stats stats = progress_of(job);
    check(stats.total == (size_t)count && stats.running == stats.total && stats.succeeded == 0);
    check_int(stats.workers, count);

    RK_FOR_EACH(worker, workers) {
        pes = rk_cons(self, rk_int(self, rk_pe_of(worker)), pes);
        rk_send(self, worker, RK_NIL);
    }
    long n = 0;
    RK_FOR_EACH(pe, rk_sort(self, pes))
        check_int(rk_int_value(pe), n++ / 2);
    check_term(self, failures_of(self, job, items), "[]");
    stats = progress_of(job);
    check(stats.succeeded == stats.total && stats.running == 0 && stats.workers == 0);
    check(stats.failed == 0 && stats.retried == 0);
}

static void results_come_as_they_finish_or_in_order(rk_proc *self) {
    rk_job_options options = {.shared = rk_self(self), .workers = 2, .prefetch = 1};
    rk_term items = rk_make(self, "[{ask, 0}, 1]"), job = rk_job_map(self, obey, items, &options);
    size_t index;
    wait_until(self, progress_of(job).succeeded == 1);
    rk_term stream = rk_job_stream(job);
    check_status(rk_await_any(self, 1, &stream, RK_MILLIS(10), &index), RK_TIMEOUT);
    rk_send(self, nth_asker(self, 0), RK_NIL);
    check_term(self, failures_of(self, job, items), "[]");

    options.unordered = true;
    job = rk_job_map(self, obey, items, &options);
    check_int(next_result(self, job).index, 1);
    rk_send(self, nth_asker(self, 0), RK_NIL);
    check_term(self, next_of(self, rk_job_stream(job)), "{ok, 0, {ask, 0}}");
}

static void an_ordered_pool_goes_breadth_first(rk_proc *self) {
    rk_job_options options = {.shared = rk_int(self, many()), .workers = 3};
    rk_term job = rk_job_pool(self, branch, rk_make(self, "[1]"), &options);
    check_term(self, failures_of(self, job, count_to(self, many())), "[]");
    check_int(progress_of(job).total, many());
}

static void a_worker_holds_as_many_batches_as_it_is_told(rk_proc *self) {
    rk_pe pe = far(1);
    rk_job_options options = {
        .shared = rk_self(self), .workers = 1, .prefetch = 4, .pes = &pe, .pe_count = 1};
    rk_term job = rk_job_map(self, obey, asking(self, 20), &options);
    nth_asker(self, 0);
    wait_until(self, progress_of(job).running >= 4);
    rk_sleep(self, RK_MILLIS(10));
    check_int(progress_of(job).running, 4);
}

/* A worker holds three batches at most. */
static void small_items_travel_together(rk_proc *self) {
    if (is_stressed())
        return;
    rk_term stream = rk_produce(self, rk_pe_self(), count_up, RK_NONE);
    rk_pe pe = far(1);
    rk_term job = rk_job_map(self, square, stream,
                             &(rk_job_options){.workers = 1, .pes = &pe, .pe_count = 1});
    rk_time deadline = rk_deadline(PATIENCE);
    while (progress_of(job).running <= 100) {
        next_result(self, job);
        check(rk_remaining(deadline) > 0);
    }
}

static void an_endless_job_keeps_within_its_window(rk_proc *self) {
    enum {
        WINDOW = 16
    };
    rk_term stream =
        rk_produce_with(self, far(1), count_up, RK_NONE, &(rk_port_options){.window = WINDOW});
    rk_term job = rk_job_map(self, square, stream, &(rk_job_options){.window = WINDOW});
    for (long n = 0; n < 100; n++)
        check_int(rk_int_value(next_result(self, job).value), n * n);
    rk_sleep(self, RK_MILLIS(50));
    check_range(progress_of(job).total, 100, 100 + 3 * WINDOW);
}

static void a_slow_item_holds_back_only_a_window(rk_proc *self) {
    rk_term items = with_one(self, 50, 0, rk_make(self, "{ask, 0}"));
    rk_job_options options = {.shared = rk_self(self), .workers = 2, .prefetch = 1, .window = 10};
    rk_term job = rk_job_map(self, obey, items, &options);
    wait_until(self, progress_of(job).succeeded >= 9);
    rk_sleep(self, RK_MILLIS(20));
    check_int(progress_of(job).succeeded, 9);
    rk_send(self, nth_asker(self, 0), RK_NIL);
    check_term(self, failures_of(self, job, items), "[]");
}

static rk_term locate_shared(rk_proc *self, rk_term item, rk_term shared) {
    if (rk_int_value(item) % 10 == 0) /* so that new workers need it too */
        rk_exit(self, rk_atom("on_purpose"));
    return rk_make(self, "{%, %}", rk_pe_self(), (uintptr_t)rk_binary_bytes(shared));
}
RK_REGISTER(locate_shared);

static void each_pe_has_one_copy_of_the_shared_input(rk_proc *self) {
    rk_job_options options = {.shared = patterned(self, 1 << 20), .workers = 3, .batch = 1};
    rk_term job = rk_job_map(self, locate_shared, count_to(self, 60), &options);
    rk_term places = rk_map_new(self), pe, address;
    for (int i = 0; i < 60; i++) {
        if (!rk_match(self, next_result(self, job).value, "{%, %}", &pe, &address))
            continue;
        if (rk_is_none(rk_map_get(places, pe)))
            places = rk_map_put(self, places, pe, address);
        check_equal(self, address, rk_map_get(places, pe));
    }
    check_int(progress_of(job).failed, 6);
}

static void cancelling_stops_the_workers(rk_proc *self) {
    for (int isolate = 0; isolate < 2; isolate++) {
        rk_job_options options = {.shared = rk_self(self), .isolate = isolate};
        rk_term job = rk_job_map(self, obey, asking(self, 1), &options);
        rk_term worker = nth_asker(self, 0), monitor = rk_monitor(self, worker);
        rk_send(self, worker, isolate ? rk_make(self, "{spin, 0}") : rk_make(self, "{poll, 0}"));
        rk_job_cancel(self, job);
        check_status(rk_job_next(self, job, PATIENCE, &(rk_job_result){0}), RK_EXITED);
        check_term(self, rk_reason(self), "cancelled");
        down_reason(self, monitor);
        wait_until(self, !isolate || !rk_is_none(rk_pe_exit_reason(self, rk_pe_of(worker))));
    }
}

static void own_a_job(rk_proc *self, rk_term parent) {
    rk_send(self, parent,
            rk_make(self, "{job, %}",
                    rk_job_map(self, obey, asking(self, 1), &(rk_job_options){.shared = parent})));
    rk_receive(self, RK_FOREVER);
}

static void a_job_ends_with_its_owner(rk_proc *self) {
    rk_term job, owner = rk_spawn(self, own_a_job, rk_self(self));
    rk_term monitor = rk_monitor(self, nth_asker(self, 0));
    check(rk_expect(self, PATIENCE, "{job, %}", &job));
    rk_send(self, owner, RK_NIL);
    check_status(rk_job_next(self, job, PATIENCE, &(rk_job_result){0}), RK_EXITED);
    check_term(self, rk_reason(self), "shutdown");
    down_reason(self, monitor);
}

static void wait_for_a_map(rk_proc *self, rk_term parent) {
    rk_term results;
    rk_unwind_on_kill(self, true);
    rk_job_options options = {.shared = parent};
    check_status(rk_parallel_map(self, obey, asking(self, 1), &options, &results), RK_CANCELLED);
}
RK_REGISTER(wait_for_a_map);

static void a_map_ends_with_its_caller_or_its_pe(rk_proc *self) {
    rk_term caller = rk_spawn_on(self, far(1), wait_for_a_map, rk_self(self));
    rk_term monitor = rk_monitor(self, nth_asker(self, 0));
    rk_kill(self, caller);
    down_reason(self, monitor);

    rk_pe worker;
    check_ok(rk_worker_start(self, NULL, &worker));
    rk_spawn_on(self, worker, wait_for_a_map, rk_self(self));
    monitor = rk_monitor(self, nth_asker(self, 0));
    check(rk_worker_kill(self, worker));
    down_reason(self, monitor);
}

static void a_job_that_nobody_wants_ends(rk_proc *self) {
    rk_term job =
        rk_job_map(self, obey, asking(self, 1), &(rk_job_options){.shared = rk_self(self)});
    rk_term monitor = rk_monitor(self, nth_asker(self, 0));
    rk_placeholder_close(self, rk_job_stream(job));
    down_reason(self, monitor);
}

const scenario job_scenarios[] = {SCENARIO(every_worker_of_every_pe_takes_part),
                                  SCENARIO(results_come_as_they_finish_or_in_order),
                                  SCENARIO(an_ordered_pool_goes_breadth_first),
                                  SCENARIO(a_worker_holds_as_many_batches_as_it_is_told),
                                  SCENARIO(small_items_travel_together),
                                  SCENARIO(an_endless_job_keeps_within_its_window),
                                  SCENARIO(a_slow_item_holds_back_only_a_window),
                                  SCENARIO(each_pe_has_one_copy_of_the_shared_input),
                                  SCENARIO(cancelling_stops_the_workers),
                                  SCENARIO(a_job_ends_with_its_owner),
                                  SCENARIO(a_map_ends_with_its_caller_or_its_pe),
                                  SCENARIO(a_job_that_nobody_wants_ends),
                                  {0}};

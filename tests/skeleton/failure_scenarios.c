/* Items that fail, hang or kill their PE, and PEs that die for no item's fault. */
#include "skeleton/items.h"

#include <signal.h>
#include <unistd.h>

/* Long enough that no innocent item is late on a loaded machine. */
#define ITEM_TIMEOUT RK_MILLIS(400)

static rk_term failures_among(rk_proc *self, rk_term items, rk_job_options options) {
    return failures_of(self, rk_job_map(self, obey, items, &options), items);
}

static void a_failed_item_fails_the_call(rk_proc *self) {
    rk_term results, items = with_one(self, many(), many() / 2, rk_make(self, "{exit, boom}"));
    check_status(rk_parallel_map(self, obey, items, NULL, &results), RK_EXITED);
    check_term(self, rk_reason(self), "{item_failed, {exit, boom}, boom}");
    items = rk_make(self, "[1, two, 3]");
    check_status(rk_parallel_reduce(self, square, add, rk_int(self, 0), items, NULL, &results),
                 RK_EXITED);
    check(rk_match(self, rk_reason(self), "{item_failed, two, {badarg, _}}"));
    check_status(rk_divide_and_conquer(self, branch, add, rk_atom("odd"), NULL, &results),
                 RK_EXITED);
    check(rk_match(self, rk_reason(self), "{item_failed, odd, {badarg, _}}"));
}

static void a_crash_costs_no_other_item_a_second_run(rk_proc *self) {
    rk_term items = RK_NIL, expected = RK_NIL, item;
    long count = many() / 10, told = 0;
    for (long n = count - 1; n >= 0; n--) {
        bool fails = n % 300 == 5;
        item = fails ? rk_make(self, "{exit, %}", n) : rk_make(self, "{tell, %}", n);
        items = rk_cons(self, item, items);
        expected = fails ? rk_make(self, "[{%, %} | %]", n, n, expected) : expected;
    }
    check_equal(self, failures_among(self, items, (rk_job_options){.shared = rk_self(self)}),
                expected);
    while (rk_expect(self, RK_NO_WAIT, "{ran, _}"))
        told++;
    check_int(told, count - (long)rk_length(expected));
}

static void an_item_is_retried_as_often_as_allowed(rk_proc *self) {
    rk_term item = rk_make(self, "{ask, 0}"), items = with_one(self, 9, 4, item);
    rk_job_options options = {.shared = rk_self(self), .retries = 2};
    for (int failures = 2; failures <= 3; failures++) {
        rk_term job = rk_job_map(self, obey, items, &options);
        for (int attempt = 0; attempt < 3; attempt++)
            rk_send(self, asker(self, item),
                    attempt < failures ? rk_make(self, "{exit, %}", attempt) : RK_NIL);
        check_term(self, failures_of(self, job, items), failures == 2 ? "[]" : "[{4, 2}]");
        check_int(progress_of(job).retried, 2);
    }
}

static void an_item_that_times_out_is_tried_elsewhere_after_a_pause(rk_proc *self) {
    rk_term item = rk_make(self, "{ask, 0}"),
            items = rk_make(self, "[% | %]", item, count_to(self, 8));
    rk_job_options options = {.shared = rk_self(self), .retries = 2, .item_timeout = ITEM_TIMEOUT};
    rk_term job = rk_job_map(self, obey, items, &options);
    rk_term first = asker(self, item), second = asker(self, item);
    check(rk_pe_count() == 1 || rk_pe_of(second) != rk_pe_of(first));
    rk_send(self, second, RK_NIL);
    check_term(self, failures_of(self, job, items), "[]");
}

static void the_pause_between_tries_doubles_and_holds_up_no_other_item(rk_proc *self) {
    rk_term item = rk_make(self, "{ask, 0}"), items = rk_make(self, "[%, {tell, 1}]", item);
    rk_job_options options = {.shared = rk_self(self), .retries = 2, .backoff = RK_MILLIS(20)};
    rk_term job = rk_job_map(self, obey, items, &options), worker = asker(self, item);
    for (int64_t pause = 20; pause <= 40; pause *= 2) {
        int64_t failed_at = rk_now();
        rk_send(self, worker, rk_make(self, "{exit, again}"));
        worker = asker(self, item);
        check(rk_now() - failed_at >= RK_MILLIS(pause).ns);
    }
    rk_send(self, worker, RK_NIL);
    check_term(self, failures_of(self, job, items), "[]");
    check(rk_expect(self, PATIENCE, "{ran, _}"));

    options.backoff = RK_SECONDS(3600);
    options.workers = 1;
    job = rk_job_map(self, obey, rk_make(self, "[{exit, 1}, {tell, 2}]"), &options);
    check(rk_expect(self, PATIENCE, "{ran, _}"));
    rk_job_cancel(self, job);
}

static rk_term branch_then_obey(rk_proc *self, rk_term task, rk_term parent, rk_term *more) {
    if (rk_is_tuple(task))
        *more = rk_make(self, "[1, 2]");
    return obey(self, task, parent);
}
RK_REGISTER(branch_then_obey);

static void a_task_that_is_retried_makes_its_tasks_once(rk_proc *self) {
    rk_term task = rk_make(self, "{ask, 0}");
    rk_term job = rk_job_pool(self, branch_then_obey, rk_make(self, "[%]", task),
                              &(rk_job_options){.shared = rk_self(self), .retries = 1});
    rk_send(self, asker(self, task), rk_make(self, "{exit, normal}"));
    rk_send(self, asker(self, task), RK_NIL);
    check_term(self, failures_of(self, job, rk_make(self, "[%, 1, 2]", task)), "[]");
}

static rk_term misbehave(rk_proc *self, rk_term item, rk_term shared) {
    if (rk_match(self, item, "resource"))
        return some_resource(self);
    return rk_match(self, item, "nothing") ? RK_NONE : item;
}
RK_REGISTER(misbehave);

static void a_result_that_cannot_be_sent_fails_its_item(rk_proc *self) {
    rk_term items =
        rk_cons(self, rk_atom("nothing"), with_one(self, 200, 150, rk_atom("resource")));
    rk_term job = rk_job_map(self, misbehave, items, &(rk_job_options){.isolate = true});
    check(rk_match(self, failures_of(self, job, items), "[{0, {badarg, _}}, {151, {badarg, _}}]"));
}

static void a_job_fails_after_the_items_of_a_failed_stream(rk_proc *self) {
    rk_term channel, stream = rk_placeholder(self, &channel);
    rk_term job = rk_job_map(self, square, stream, NULL);
    check(rk_stream_put(self, channel, rk_int(self, 3)));
    rk_channel_fail(self, channel, rk_atom("torn"));
    check_term(self, next_result(self, job).value, "9");
    check_status(rk_job_next(self, job, PATIENCE, &(rk_job_result){0}), RK_EXITED);
    check_term(self, rk_reason(self), "{input_failed, torn}");
}

static void workers_that_cannot_start_fail_the_job(rk_proc *self) {
    rk_term results;
    rk_pe pe = 0;
    rk_job_options options = {
        .shared = some_resource(self), .isolate = true, .pes = &pe, .pe_count = 1};
    check_status(rk_parallel_map(self, obey, count_to(self, 1), &options, &results), RK_EXITED);
    check(rk_match(self, rk_reason(self), "{no_workers, _}"));
}

/* Timeouts */

static void check_times_out(rk_proc *self, rk_term item, bool isolate) {
    rk_pe pe = far(1);
    rk_job_options options = {
        .item_timeout = ITEM_TIMEOUT, .isolate = isolate, .pes = &pe, .pe_count = 1};
    int64_t start = rk_now();
    check_term(self, failures_among(self, with_one(self, 50, 30, item), options),
               "[{30, timeout}]");
    check(rk_now() - start >= ITEM_TIMEOUT.ns);
}

static void an_item_that_waits_for_too_long_is_killed(rk_proc *self) {
    check_times_out(self, rk_make(self, "{sleep, 0}"), false);
}

static void what_a_cancelled_item_returns_is_no_result(rk_proc *self) {
    check_times_out(self, rk_make(self, "{poll, 0}"), false);
}

static void an_item_stuck_in_c_goes_with_its_pe(rk_proc *self) {
    check_times_out(self, rk_make(self, "{spin, 0}"), true);
}

static _Atomic bool released;

static rk_term hold_thread(rk_proc *self, rk_term item, rk_term parent) {
    if (!rk_is_atom(item))
        return item;
    rk_send(self, parent, rk_make(self, "{started, %}", rk_self(self)));
    while (!released)
        usleep(1000);
    return item;
}
RK_REGISTER(hold_thread);

static void a_job_goes_on_without_a_worker_that_it_cannot_stop(rk_proc *self) {
    rk_pe pe = rk_pe_self();
    rk_term pid, items = with_one(self, 9, 4, rk_atom("stuck"));
    rk_job_options options = {.shared = rk_self(self),
                              .item_timeout = ITEM_TIMEOUT,
                              .workers = 1,
                              .batch = 1,
                              .pes = &pe,
                              .pe_count = 1};
    rk_term job = rk_job_map(self, hold_thread, items, &options);
    rk_term monitor = watch_started(self, &pid);
    check_term(self, failures_of(self, job, items), "[{4, timeout}]");
    released = true;
    check_term(self, down_reason(self, monitor), "killed");
}

static rk_term nap(rk_proc *self, rk_term item, rk_term shared) {
    rk_sleep(self, RK_MILLIS(50));
    return item;
}
RK_REGISTER(nap);

static void time_in_a_queue_does_not_count(rk_proc *self) {
    rk_pe pe = far(1);
    rk_term items = count_to(self, 12);
    rk_job_options options = {.item_timeout = ITEM_TIMEOUT,
                              .workers = 1,
                              .prefetch = RK_MAX_PREFETCH,
                              .pes = &pe,
                              .pe_count = 1};
    check_term(self, failures_of(self, rk_job_map(self, nap, items, &options), items), "[]");
}

/* Lost PEs */

static void an_item_that_keeps_killing_its_pe_is_the_only_one_to_fail(rk_proc *self) {
    long count = many() / 10, index = count / 2;
    rk_term items = with_one(self, count, index, rk_make(self, "{segv, 0}"));
    rk_term failures = failures_among(self, items, (rk_job_options){.isolate = true, .workers = 1});
    check(rk_match(self, failures, "[{%, {pe_down, _, {signal, %}}}]", index, SIGSEGV));
}

static void an_item_survives_the_loss_of_two_pes(rk_proc *self) {
    rk_term item = rk_make(self, "{ask, 0}"), items = with_one(self, 40, 20, item);
    rk_job_options options = {.shared = rk_self(self), .isolate = true, .workers = 1};
    rk_term job = rk_job_map(self, obey, items, &options);
    for (int loss = 0; loss < 2; loss++)
        rk_send(self, asker(self, item), rk_make(self, "{kill_pe, 0}"));
    rk_send(self, asker(self, item), RK_NIL);
    check_term(self, failures_of(self, job, items), "[]");
    check(progress_of(job).retried >= 2);
}

static void an_item_kills_just_one_pe_that_is_not_the_jobs(rk_proc *self) {
    rk_pe pes[2];
    for (int i = 0; i < 2; i++)
        check_ok(rk_worker_start(self, NULL, &pes[i]));
    rk_term items = with_one(self, 50, 25, rk_make(self, "{kill_pe, 0}"));
    rk_job_options options = {.pes = pes, .pe_count = 2, .workers = 2};
    check(rk_match(self, failures_among(self, items, options), "[{25, {pe_down, _, _}}]"));
    check_int(rk_worker_kill(self, pes[0]) + rk_worker_kill(self, pes[1]), 1);
}

/* Ends its PE on the 40th call there. */
static rk_term wear_out(rk_proc *self, rk_term item, rk_term shared) {
    static int calls;
    if (++calls == 40)
        raise(SIGKILL);
    return item;
}
RK_REGISTER(wear_out);

static void pes_that_keep_dying_fail_no_item(rk_proc *self) {
    rk_pe pe = far(1);
    rk_term sum;
    rk_job_options options = {.isolate = true, .workers = 2, .pes = &pe, .pe_count = 1};
    check_ok(rk_parallel_reduce(self, wear_out, add, rk_int(self, 0), count_to(self, 200), &options,
                                &sum));
    check_term(self, sum, "20100");
}

const scenario failure_scenarios[] = {
    SCENARIO(a_failed_item_fails_the_call),
    SCENARIO(a_crash_costs_no_other_item_a_second_run),
    SCENARIO(an_item_is_retried_as_often_as_allowed),
    SCENARIO(an_item_that_times_out_is_tried_elsewhere_after_a_pause),
    SCENARIO(the_pause_between_tries_doubles_and_holds_up_no_other_item),
    SCENARIO(a_task_that_is_retried_makes_its_tasks_once),
    SCENARIO(a_result_that_cannot_be_sent_fails_its_item),
    SCENARIO(a_job_fails_after_the_items_of_a_failed_stream),
    SCENARIO(workers_that_cannot_start_fail_the_job),
    SCENARIO(an_item_that_waits_for_too_long_is_killed),
    SCENARIO(what_a_cancelled_item_returns_is_no_result),
    SCENARIO(an_item_stuck_in_c_goes_with_its_pe),
    SCENARIO(a_job_goes_on_without_a_worker_that_it_cannot_stop),
    SCENARIO(time_in_a_queue_does_not_count),
    SCENARIO(an_item_that_keeps_killing_its_pe_is_the_only_one_to_fail),
    SCENARIO(an_item_survives_the_loss_of_two_pes),
    SCENARIO(an_item_kills_just_one_pe_that_is_not_the_jobs),
    SCENARIO(pes_that_keep_dying_fail_no_item),
    {0}};

/* items.c: what the scenarios of the skeletons share. */
#include "skeleton/items.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

long many(void) {
    return is_stressed() ? 60 : scaled(10000);
}

rk_term obey(rk_proc *self, rk_term item, rk_term shared) {
    rk_term order = item, reason;
    if (!rk_is_tuple(item))
        return item;
    if (rk_match(self, item, "{ask, _}")) {
        rk_send(self, shared, rk_make(self, "{asks, %, %}", item, rk_self(self)));
        order = rk_receive(self, RK_FOREVER);
    }
    if (rk_match(self, order, "{tell, _}"))
        rk_send(self, shared, rk_make(self, "{ran, %}", item));
    if (rk_match(self, order, "{exit, %}", &reason))
        rk_exit(self, reason);
    if (rk_match(self, order, "{segv, _}")) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    if (rk_match(self, order, "{kill_pe, _}"))
        raise(SIGKILL);
    if (rk_match(self, order, "{sleep, _}"))
        rk_sleep(self, RK_FOREVER);
    while (rk_match(self, order, "{spin, _}") ||
           (rk_match(self, order, "{poll, _}") && !rk_cancelled(self)))
        usleep(1000);
    return item;
}
RK_REGISTER(obey);

rk_term square(rk_proc *self, rk_term item, rk_term shared) {
    return rk_int(self, rk_int_value(item) * rk_int_value(item));
}
RK_REGISTER(square);

rk_term add(rk_proc *self, rk_term left, rk_term right, rk_term shared) {
    return rk_int(self, rk_int_value(left) + rk_int_value(right));
}
RK_REGISTER(add);

rk_term branch(rk_proc *self, rk_term task, rk_term shared, rk_term *more) {
    for (int64_t n = rk_int_value(task), child = 2 * n + 1; child >= 2 * n; child--)
        if (child <= rk_int_value(shared))
            *more = rk_cons(self, rk_int(self, child), *more);
    return task;
}
RK_REGISTER(branch);

rk_term with_one(rk_proc *self, long count, long index, rk_term odd) {
    rk_term items = rk_tuple_from_list(self, count_to(self, count));
    return rk_tuple_to_list(self, rk_set_element(self, items, (size_t)index, odd));
}

rk_term asker(rk_proc *self, rk_term item) {
    rk_term pid;
    check(rk_expect(self, PATIENCE, "{asks, %, %}", item, &pid));
    return pid;
}

rk_job_result next_result(rk_proc *self, rk_term job) {
    rk_job_result result;
    check_ok(rk_job_next(self, job, PATIENCE, &result));
    return result;
}

rk_job_stats progress_of(rk_term job) {
    rk_job_stats stats;
    rk_job_info(job, &stats);
    return stats;
}

rk_term failures_of(rk_proc *self, rk_term job, rk_term items) {
    rk_term failures = RK_NIL;
    size_t index = 0;
    RK_FOR_EACH(item, items) {
        rk_job_result result = next_result(self, job);
        bool failed = rk_is_none(result.value);
        check_int(result.index, index++);
        check_equal(self, failed ? result.item : result.value, item);
        if (failed)
            failures = rk_make(self, "[{%, %} | %]", result.index, result.reason, failures);
    }
    check_status(rk_job_next(self, job, PATIENCE, &(rk_job_result){0}), RK_CLOSED);
    return rk_reverse(self, failures);
}

void check_refused(rk_proc *self, rk_proc_fn *fn, const char *part) {
    rk_term reason = exit_reason_of(self, fn, RK_NONE);
    check_term_contains(self, reason, "{badarg,");
    check_term_contains(self, reason, part);
}

/* worker.c: runs batches of items. If an item ends the process, a clean-up sends the results before
 * it, so that the coordinator knows which it was and nothing is run twice. */
#include "skeleton/worker.h"

#include "rookery/port.h"
#include "skeleton/divide.h"

#include <stdio.h>

typedef struct {
    rk_term keeper, coordinator;
    rk__job_spec spec;
    size_t count;   /* of the items of this batch that have succeeded */
    rk_term values; /* the results of those items, reversed */
} worker;

/* Returns `values` with the result of `item`. */
static rk_term run_item(rk_proc *self, const rk__job_spec *spec, rk_term item, rk_term values,
                        int64_t deadline) {
    if (spec->kind == RK_JOB_DIVIDE)
        return rk_cons(self, rk__divide_work(self, spec, item, deadline), values);
    if (spec->kind == RK_JOB_POOL) {
        rk_term more, result = rk__job_spec_task(self, spec, item, &more);
        return rk_cons(self, rk_cons(self, more, rk__wrap(self, result)), values);
    }
    rk_term result = rk__returned(((rk_item_fn *)spec->fn)(self, item, spec->shared));
    if (spec->kind == RK_JOB_REDUCE && !rk_is_nil(values))
        return rk_cons(self, rk__job_spec_combine(self, spec, rk_head(values), result), RK_NIL);
    return rk_cons(self, result, values);
}

static void send_partial_results(rk_proc *self, void *data) {
    const worker *me = data;
    rk_send(self, me->coordinator,
            rk_make(self, "{dying, %, %, {%, %}}", me->keeper, rk_self(self), me->count,
                    rk_reverse(self, me->values)));
}

/* Returns the nanoseconds that the batch took. */
static int64_t run_batch(rk_proc *self, worker *me, rk_term batch) {
    int64_t time_budget, start = rk_now(), spent = 0;
    rk_term items, item;
    rk_assert_match(self, batch, "{%, %}", &time_budget, &items);
    me->count = 0;
    me->values = RK_NIL;
    rk_cleanup_push(self, send_partial_results, me);
    while (spent < time_budget && rk_list_next(&items, &item)) {
        rk_term values = run_item(self, &me->spec, item, me->values, start + time_budget);
        if (rk_cancelled(self)) /* the item may have noticed, and returned too soon */
            rk_exit(self, rk_make(self, "killed"));
        me->values = values;
        me->count++;
        spent = rk_now() - start;
    }
    rk_cleanup_pop(self, false);
    return spent;
}

void rk__work(rk_proc *self, rk_term arg) {
    worker me;
    size_t prefetch;
    rk_term spec, batch, requests[RK_MAX_PREFETCH] = {0}, channels[RK_MAX_PREFETCH];
    rk_assert_match(self, arg, "{%, {%, %, %}}", &me.keeper, &me.coordinator, &prefetch, &spec);
    me.spec = rk__job_spec_open(self, spec);
    for (size_t i = 0; i < prefetch; i++)
        requests[i] = rk_placeholder(self, &channels[i]);
    rk_send(self, me.coordinator,
            rk_make(self, "{ready, %, %, %}", me.keeper, rk_self(self),
                    rk_list(self, prefetch, channels)));

    for (size_t i = 0; rk__await_outcome(self, requests[i], &batch) == RK_OK;) {
        int64_t spent = run_batch(self, &me, batch);
        if (rk_pe_self() >= rk_pe_count()) /* such a PE ends by SIGKILL */
            (void)fflush(stdout);
        requests[i] = rk_placeholder(self, &channels[i]);
        rk_send(self, me.coordinator,
                rk_make(self, "{done, %, %, {%, %, %, %}}", me.keeper, rk_self(self), me.count,
                        rk_reverse(self, me.values), spent, channels[i]));
        i = i + 1 < prefetch ? i + 1 : 0;
        rk_yield(self); /* the coordinator may share this scheduler, and others wait for it */
    }
}
RK_REGISTER(rk__work);

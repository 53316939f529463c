/* results.c: a settlement is `{done, Count, Values}` or `{failed, Item, Reason}`. The tasks that a
 * task makes are added when its result is delivered, which gives an ordered pool one order. */
#include "skeleton/results.h"

#include "rookery/port.h"

rk__results rk__results_new(rk_proc *self, rk__work_queue *work_queue, rk_term channel,
                            rk_term spec, rk_term initial) {
    rk__results results = {.job = work_queue->job,
                           .work_queue = work_queue,
                           .channel = channel,
                           .early = rk_map_new(self),
                           .gathered = initial,
                           .tree = {.open = rk_map_new(self)}};
    if (results.job->kind == RK_JOB_REDUCE)
        results.spec = rk__job_spec_open(self, spec);
    return results;
}

static void give(rk_proc *self, rk__results *results, size_t index, rk_term value) {
    if (results->job->streams)
        rk_stream_put(self, results->channel, rk_make(self, "{ok, %, %}", index, value));
    else
        results->gathered = rk_cons(self, value, results->gathered);
}

static void deliver_value(rk_proc *self, rk__results *results, size_t index, rk_term value) {
    switch (results->job->kind) {
    case RK_JOB_MAP:
        give(self, results, index, value);
        break;
    case RK_JOB_REDUCE:
        results->gathered = rk__job_spec_combine(self, &results->spec, results->gathered, value);
        break;
    case RK_JOB_POOL:
        rk__work_queue_add(self, results->work_queue, rk_head(value));
        if (!rk_is_nil(rk_tail(value)))
            give(self, results, index, rk__unwrap(rk_tail(value)));
        break;
    case RK_JOB_DIVIDE:
        rk__divide_absorb(self, &results->tree, results->work_queue, value);
        break;
    }
}

static void deliver(rk_proc *self, rk__results *results, size_t index, rk_term settlement) {
    size_t count = 1;
    rk_term values, item, reason;
    if (rk_match(self, settlement, "{done, %, %}", &count, &values)) {
        RK_FOR_EACH(value, values)
            deliver_value(self, results, index++, value);
    } else {
        rk_assert_match(self, settlement, "{failed, %, %}", &item, &reason);
        rk_stream_put(self, results->channel,
                      rk_make(self, "{error, %, %, %}", index, item, reason));
    }
    results->delivered += count;
}

static void settle(rk_proc *self, rk__results *results, size_t first, rk_term settlement) {
    if (!results->job->ordered) {
        deliver(self, results, first, settlement);
        return;
    }
    results->early = rk_map_put(self, results->early, rk_uint(self, first), settlement);
    for (;;) {
        rk_term index = rk_uint(self, results->delivered), due = rk_map_get(results->early, index);
        if (rk_is_none(due))
            return;
        results->early = rk_map_remove(self, results->early, index);
        deliver(self, results, results->delivered, due);
    }
}

void rk__results_succeed(rk_proc *self, rk__results *results, size_t first, size_t count,
                         rk_term values) {
    rk__job_count(&results->job->succeeded, count);
    if (count > 0)
        settle(self, results, first, rk_make(self, "{done, %, %}", count, values));
}

void rk__results_fail(rk_proc *self, rk__results *results, size_t index, rk_term item,
                      rk_term reason) {
    rk__job_count(&results->job->failed, 1);
    if (results->job->kind == RK_JOB_DIVIDE)
        item = rk__divide_subject(item);
    if (!results->job->streams)
        rk_exit(self, rk_make(self, "{item_failed, %, %}", item, reason));
    settle(self, results, index, rk_make(self, "{failed, %, %}", item, reason));
}

void rk__results_finish(rk_proc *self, const rk__results *results) {
    if (results->job->streams)
        return;
    rk__job_kind kind = results->job->kind;
    rk_fill(self, results->channel,
            kind == RK_JOB_DIVIDE   ? results->tree.solution
            : kind == RK_JOB_REDUCE ? results->gathered
                                    : rk_reverse(self, results->gathered));
}

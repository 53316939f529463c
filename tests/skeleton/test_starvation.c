/* Whichever allocation fails, a skeleton gives the right result or an error, and leaves nothing. */
#include "skeleton/items.h"

static void run_a_pool(rk_proc *self) {
    rk_term results;
    rk_job_options options = {.shared = rk_int(self, 5), .workers = 2};
    insist(self, rk_work_pool(self, branch, rk_make(self, "[1]"), &options, &results));
    check(rk_match(self, rk_sort(self, results), "[1, 2, 3, 4, 5]"));
}

TEST(in_a_pool) {
    check_any_allocation_may_fail(run_a_pool);
}

static void run_a_job(rk_proc *self) {
    rk_term job = rk_job_map(self, obey, rk_make(self, "[0, {exit, boom}, 2]"),
                             &(rk_job_options){.retries = 1, .item_timeout = PATIENCE});
    for (size_t index = 0; index < 3; index++) {
        rk_job_result result;
        insist(self, rk_job_next(self, job, PATIENCE, &result));
        check_int(result.index, index);
        check(index == 1 ? rk_is_none(result.value) : rk_match(self, result.value, "%", index));
    }
}

TEST(in_a_job) {
    check_any_allocation_may_fail(run_a_job);
}

static rk_term pass_on(rk_proc *self, const rk_ring_node *node, rk_term input) {
    rk_stream_put(self, node->to_next, input);
    insist(self, rk_stream_next(self, node->from_previous, PATIENCE, &input));
    return input;
}
RK_REGISTER(pass_on);

static void run_a_ring_and_a_pipeline(rk_proc *self) {
    rk_term results, first;
    insist(self, rk_ring(self, pass_on, rk_make(self, "[1, 2]"), &results));
    const rk_stage stages[] = {{.each = square}, {.each = square}};
    insist(self, rk_stream_next(self, rk_pipeline(self, results, 2, stages), PATIENCE, &first));
    check_int(rk_int_value(first), 16);
}

TEST(in_a_ring_and_a_pipeline) {
    check_any_allocation_may_fail(run_a_ring_and_a_pipeline);
}

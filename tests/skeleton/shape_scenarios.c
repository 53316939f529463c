/* Pipelines, rings and tori. */
#include "skeleton/items.h"

static rk_term rest_of(rk_proc *self, rk_term stream, rk_status end) {
    rk_term elements = RK_NIL, element;
    rk_status status;
    while ((status = rk_stream_next(self, stream, PATIENCE, &element)) == RK_OK)
        elements = rk_cons(self, element, elements);
    check_status(status, end);
    return rk_reverse(self, elements);
}

static rk_term multiples_of(rk_proc *self, rk_term n, rk_term divisor) {
    return rk_int_value(n) % rk_int_value(divisor) == 0 ? n : RK_NONE;
}
RK_REGISTER(multiples_of);

static void running_sum(rk_proc *self, rk_term input, rk_term output, rk_term sum) {
    for (rk_term n; rk_stream_next(self, input, RK_FOREVER, &n) == RK_OK;)
        rk_stream_put(self, output, sum = add(self, sum, n, RK_NONE));
}
RK_REGISTER(running_sum);

static void a_pipeline_maps_filters_and_keeps_state(rk_proc *self) {
    const rk_stage stages[] = {{.each = multiples_of, .arg = rk_int(self, 2)},
                               {.each = square, .window = 1},
                               {.run = running_sum, .arg = rk_int(self, 100)}};
    rk_term inputs[] = {count_to(self, 7), rk_produce(self, far(2), count_up, rk_int(self, 8))};
    check_term(self, rest_of(self, rk_pipeline(self, inputs[0], 3, stages), RK_CLOSED),
               "[104, 120, 156]");
    check_term(self, rest_of(self, rk_pipeline(self, inputs[1], 3, stages), RK_CLOSED),
               "[100, 104, 120, 156]");
}

static void a_failure_comes_down_the_pipeline(rk_proc *self) {
    const rk_stage stages[] = {
        {.each = obey}, {.run = running_sum, .arg = rk_int(self, 0)}, {.each = square}};
    rk_term output = rk_pipeline(self, rk_make(self, "[1, 2, {exit, boom}, 4]"), 3, stages);
    check_term(self, rest_of(self, output, RK_EXITED), "[1, 9]");
    check_term(self, rk_reason(self), "boom");
}

/* Passes its input on, or counts for ever if it has none. */
static void announce(rk_proc *self, rk_term input, rk_term output, rk_term parent) {
    rk_send(self, parent, rk_make(self, "{started, %}", rk_self(self)));
    if (rk_is_none(input))
        count_up(self, output, RK_NONE);
    else
        running_sum(self, input, output, rk_int(self, 0));
}
RK_REGISTER(announce);

static void stages_are_spread_and_end_with_the_reader(rk_proc *self) {
    rk_stage stage = {.run = announce, .arg = rk_self(self), .window = 8};
    rk_term output = rk_pipeline(self, RK_NONE, 3, (rk_stage[]){stage, stage, stage});
    rk_term monitors[3], pid, pes = rk_map_new(self);
    for (int i = 0; i < 3; i++) {
        monitors[i] = watch_started(self, &pid);
        pes = rk_map_put(self, pes, rk_int(self, rk_pe_of(pid)), pid);
    }
    check_int(rk_map_size(pes), rk_pe_count() < 3 ? rk_pe_count() : 3);
    check_term(self, next_of(self, output), "0");
    rk_placeholder_close(self, output);
    for (int i = 0; i < 3; i++)
        down_reason(self, monitors[i]);
}

static void a_job_can_feed_a_pipeline(rk_proc *self) {
    rk_term job = rk_job_map(self, square, count_to(self, 2), NULL);
    rk_term output = rk_pipeline(self, rk_job_stream(job), 1, &(rk_stage){.each = obey});
    check_term(self, rest_of(self, output, RK_CLOSED), "[{ok, 0, 1}, {ok, 1, 4}]");
}

static rk_term meet_on_ring(rk_proc *self, const rk_ring_node *node, rk_term input) {
    rk_stream_put(self, node->to_next, input);
    rk_stream_put(self, node->to_previous, rk_tuple2(self, rk_atom("back"), input));
    return rk_make(self, "{%, %, %, %}", node->index, node->size,
                   next_of(self, node->from_previous), next_of(self, node->from_next));
}
RK_REGISTER(meet_on_ring);

static rk_term round_the_ring(rk_proc *self, rk_ring_fn *fn, rk_term inputs) {
    rk_term results;
    check_ok(rk_ring(self, fn, inputs, &results));
    return results;
}

static void a_ring_joins_neighbours_both_ways(rk_proc *self) {
    check_term(self, round_the_ring(self, meet_on_ring, rk_make(self, "[a, b, c]")),
               "[{0, 3, c, {back, b}}, {1, 3, a, {back, c}}, {2, 3, b, {back, a}}]");
    check_term(self, round_the_ring(self, meet_on_ring, rk_make(self, "[a]")),
               "[{0, 1, a, {back, a}}]");
    check_term(self, round_the_ring(self, meet_on_ring, RK_NIL), "[]");
    check(rk_is_none(rk_receive(self, RK_NO_WAIT)));
}

static rk_term write_before_reading(rk_proc *self, const rk_ring_node *node, rk_term count) {
    count_up(self, node->to_next, count);
    rk_channel_close(self, node->to_next);
    return rk_uint(self, rk_length(rest_of(self, node->from_previous, RK_CLOSED)));
}
RK_REGISTER(write_before_reading);

static void a_ring_of_full_streams_does_not_deadlock(rk_proc *self) {
    rk_term counts = rk_make(self, "[%, %, %]", many(), many(), many());
    check_equal(self, round_the_ring(self, write_before_reading, counts), counts);
}

static rk_term meet_on_torus(rk_proc *self, const rk_torus_node *node, rk_term input) {
    check(node->rows == 3 && node->columns == 4);
    check_int(rk_int_value(input), 10 * node->row + node->column);
    const rk_term to[] = {node->to_right, node->to_left, node->to_below, node->to_above};
    rk_term from[] = {node->from_left, node->from_right, node->from_above, node->from_below};
    for (int i = 0; i < 4; i++)
        rk_stream_put(self, to[i], input);
    for (int i = 0; i < 4; i++)
        from[i] = next_of(self, from[i]);
    return rk_list(self, 4, from);
}
RK_REGISTER(meet_on_torus);

static void a_torus_joins_neighbours_on_four_sides(rk_proc *self) {
    rk_term results, inputs = rk_make(self, "[[0, 1, 2, 3], [10, 11, 12, 13], [20, 21, 22, 23]]");
    check_ok(rk_torus(self, meet_on_torus, inputs, &results));
    check_term(self, results,
               "[[[3, 1, 20, 10], [0, 2, 21, 11], [1, 3, 22, 12], [2, 0, 23, 13]],"
               " [[13, 11, 0, 20], [10, 12, 1, 21], [11, 13, 2, 22], [12, 10, 3, 23]],"
               " [[23, 21, 10, 0], [20, 22, 11, 1], [21, 23, 12, 2], [22, 20, 13, 3]]]");
    check_ok(rk_torus(self, meet_on_torus, RK_NIL, &results));
    check_term(self, results, "[]");
}

static rk_term obey_on_ring(rk_proc *self, const rk_ring_node *node, rk_term parent) {
    return obey(self, rk_make(self, "{ask, %}", node->index), parent);
}
RK_REGISTER(obey_on_ring);

static void wait_for_a_ring(rk_proc *self, rk_term parent) {
    rk_term results;
    check_status(rk_ring(self, obey_on_ring, rk_make(self, "[%, %]", parent, parent), &results),
                 RK_EXITED);
    rk_exit(self, rk_reason(self));
}

static void a_ring_ends_with_any_node_or_its_caller(rk_proc *self) {
    for (int kill_caller = 0; kill_caller < 2; kill_caller++) {
        rk_term outcome, caller = rk_spawn_monitor(self, wait_for_a_ring, rk_self(self), &outcome);
        rk_term bystander = rk_monitor(self, asker(self, rk_make(self, "{ask, 0}")));
        rk_term other = asker(self, rk_make(self, "{ask, 1}"));
        rk_kill(self, kill_caller ? caller : other);
        check_term(self, down_reason(self, outcome),
                   kill_caller ? "killed" : "{node_failed, 1, killed}");
        down_reason(self, bystander);
    }
}

static void with_ragged_rows(rk_proc *self, rk_term results) {
    check_ok(rk_torus(self, meet_on_torus, rk_make(self, "[[1, 2], [3]]"), &results));
}

static void with_an_empty_stage(rk_proc *self, rk_term unused) {
    rk_pipeline(self, RK_NIL, 2, (rk_stage[]){{.each = square}, {.window = 1}});
}

static void with_nothing_to_map(rk_proc *self, rk_term unused) {
    rk_pipeline(self, RK_NONE, 1, &(rk_stage){.each = square});
}

static void bad_shapes_are_refused(rk_proc *self) {
    check_refused(self, with_ragged_rows, "lists of one length");
    check_refused(self, with_an_empty_stage, "stage 1 must set one of");
    check_refused(self, with_nothing_to_map, "a list or a stream");
}

const scenario shape_scenarios[] = {SCENARIO(a_pipeline_maps_filters_and_keeps_state),
                                    SCENARIO(a_failure_comes_down_the_pipeline),
                                    SCENARIO(stages_are_spread_and_end_with_the_reader),
                                    SCENARIO(a_job_can_feed_a_pipeline),
                                    SCENARIO(a_ring_joins_neighbours_both_ways),
                                    SCENARIO(a_ring_of_full_streams_does_not_deadlock),
                                    SCENARIO(a_torus_joins_neighbours_on_four_sides),
                                    SCENARIO(a_ring_ends_with_any_node_or_its_caller),
                                    SCENARIO(bad_shapes_are_refused),
                                    {0}};

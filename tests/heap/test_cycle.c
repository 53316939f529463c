/* The incremental collector: cycles are driven slice by slice, and the heap is verified between. */
#include "support/harness.h"
#include "support/probes.h"

#include "heap/collector/cycle.h"
#include "heap/collector/policy.h"

#include <signal.h>
#include <string.h>

#define APART static __attribute__((noinline))
#define MIB ((size_t)1 << 20)

static rk__cycle *cycle_of(rk_proc *self) {
    return rk__heap_state_of(self)->cycle;
}

static void run_slice(rk_proc *self, rk__work work) {
    if (!rk__heap_run_slice(self, work, false))
        rk__fail_allocation(self);
}

static void begin_cycle(rk_proc *self, bool major) {
    if (!rk__heap_state_of(self) || !rk__heap_finish_cycle(self, false) ||
        !rk__heap_begin_cycle(self, major, 0))
        rk__fail_allocation(self);
    run_slice(self, 1);
}

static void run_until(rk_proc *self, rk__phase phase) {
    while (cycle_of(self) && cycle_of(self)->phase < phase)
        run_slice(self, 1);
}

static void whole_cycle(rk_proc *self) {
    scrub_stack();
    begin_cycle(self, true);
    while (cycle_of(self))
        run_slice(self, RK_WORK_SLICE);
}

static size_t heap_size(rk_proc *self) {
    return stats_of(self, rk_self(self)).heap_size;
}

/* A random program. A node is `{Sum, Number, Bytes, Child, ...}`, and the model of each slot is the
 * sum, which covers everything under the node. Children are taken from deep inside other nodes, so
 * the program keeps moving pointers from where the collector has not been to where it has. */

enum {
    SLOTS = 48,
    LOCALS = 4
};

static const uint8_t *pattern(void) {
    static uint8_t bytes[20000];
    for (size_t i = bytes[1] ? sizeof bytes : 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i * 7 + i / 256);
    return bytes;
}

static uint64_t stated_sum(rk_term node) {
    return (uint64_t)rk_int_value(rk_element(node, 0));
}

static uint64_t sum_parts(rk_term number, rk_term bytes, rk_term left, rk_term right) {
    uint64_t sum = (uint64_t)sum_of(number) + (rk_is_binary(bytes) ? rk_hash(bytes) : 1);
    return (sum + (rk_is_nil(left) ? 0 : 3 * stated_sum(left) + 5 * stated_sum(right))) % 1000003;
}

static rk_term random_child(rk_term node) {
    return rk_is_nil(rk_element(node, 3)) ? node : rk_element(node, 3 + random_below(2));
}

static void check_path(rk_term node) {
    for (int depth = 0; depth < 6; depth++, node = random_child(node))
        check_int(stated_sum(node), sum_parts(rk_element(node, 1), rk_element(node, 2),
                                              rk_element(node, 3), rk_element(node, 4)));
}

static rk_term random_bytes(rk_proc *self, rk_term donor) {
    size_t size = rk_is_binary(donor) ? rk_binary_size(donor) : 0;
    if (size > 1000 && random_below(2))
        return rk_binary_slice(self, donor, random_below(size / 2), 65 + random_below(100));
    if (random_below(10) == 0)
        return new_token(self, 0);
    return rk_binary(self, pattern() + random_below(100),
                     random_below(random_below(6) ? 100 : 19000));
}

static rk_term random_node(rk_proc *self, rk_term left, rk_term right) {
    rk_term number = count_to(self, (long)random_below(random_below(20) ? 4 : 80));
    rk_term bytes = random_bytes(self, rk_is_nil(left) ? left : rk_element(left, 2));
    size_t arity = random_below(100) ? 5 : 5 + random_below(1200);
    rk_term sum = rk_uint(self, sum_parts(number, bytes, left, right));
    rk_term node = rk_make(self, "{%, %, %, %, %}", sum, number, bytes, left, right);
    if (arity == 5)
        return node;
    rk_term rest = RK_NIL;
    for (size_t i = 5; i < arity; i++)
        rest = rk_cons(self, right, rest);
    return rk_tuple_from_list(self, rk_append(self, rk_tuple_to_list(self, node), rest));
}

static struct {
    rk_term roots[SLOTS];
    uint64_t sums[SLOTS];
    long phases_seen[RK_PHASE_DONE];
} program;

static void check_all(rk_proc *self, void *unused) {
    (void)self, (void)unused;
    for (size_t i = 0; i < SLOTS && !rk_is_none(program.roots[i]); i++) {
        check_int(stated_sum(program.roots[i]), program.sums[i]);
        check_path(program.roots[i]);
    }
}

static rk_term random_operand(const volatile rk_term *locals) {
    rk_term node = random_below(4) ? program.roots[random_below(SLOTS)]
                                   : rk__term(locals[random_below(LOCALS)].bits);
    for (uint64_t depth = random_below(3); depth > 0; depth--)
        node = random_child(node);
    return node;
}

static void play(rk_proc *self, rk_term steps) {
    volatile rk_term locals[LOCALS];
    memset(program.roots, 0, sizeof program.roots);
    rk_root_add(self, program.roots, SLOTS);
    RK_DEFER(self, check_all, NULL); /* the terms are whole even if memory runs out */
    for (long step = 0; step < rk_int_value(steps); step++) {
        bool leaf = step < SLOTS || random_below(3) == 0;
        rk_term node = leaf ? random_node(self, RK_NIL, RK_NIL)
                            : random_node(self, random_operand(locals), random_operand(locals));
        if (random_below(12) == 0) {
            rk_send(self, rk_self(self), node);
            node = rk_receive(self, RK_FOREVER);
        }
        size_t slot = step < SLOTS ? (size_t)step : random_below(SLOTS);
        program.roots[slot] = node;
        program.sums[slot] = stated_sum(node);
        if (step < LOCALS || random_below(30) == 0)
            locals[step < LOCALS ? (size_t)step : random_below(LOCALS)].bits = node.bits;
        if (step < SLOTS)
            continue;
        check_path(random_operand(locals));
        if (cycle_of(self)) {
            program.phases_seen[cycle_of(self)->phase]++;
            run_slice(self, 1 + (rk__work)random_below(1500));
            rk__heap_verify(self);
        } else if (random_below(20) == 0) {
            begin_cycle(self, random_below(2));
        }
        if (random_below(700) == 0)
            rk_collect(self);
    }
    rk_exit(self, rk_atom("done"));
}

STRESSED_TEST(a_random_program_agrees_with_its_model_between_any_two_slices) {
    long steps = under_stress() ? 300 : 500 + scaled(3500);
    check_term(self, exit_reason_of(self, play, rk_int(self, steps)), "done");
    check_int(tokens_alive(), 0);
    check(program.phases_seen[RK_PHASE_MARK] > 0 || under_stress());
}

static long nth;

static void play_and_fail(rk_proc *self, rk_term steps) {
    rk__pool_fail_nth(nth);
    play(self, steps);
}

static void watch_one_failure(rk_proc *self, rk_term unused) {
    (void)unused;
    rk_term reason = exit_reason_of(self, play_and_fail, rk_int(self, 150));
    rk__pool_fail_nth(0);
    rk_exit(self, reason);
}

static void run_one_failure(rk_proc *self) {
    rk_term reason = exit_reason_of(self, watch_one_failure, RK_NIL);
    check(rk_match(self, reason, "done") || rk_match(self, reason, "no_memory"));
}

TEST(a_random_program_survives_the_failure_of_any_allocation) {
    size_t before = 0;
    for (int round = 0; round < scaled(60); round++) {
        nth = 100 + (long)random_below(700);
        run_as_process(run_one_failure, &(rk_options){.schedulers = 1, .log_level = RK_LOG_OFF});
        check_int(tokens_alive(), 0);
        before = round == 0 ? rk__pages_in_use() : before;
        check_int(rk__pages_in_use(), before);
    }
}

/* Cases that a random program seldom meets. */

/* Leaves `{I, Token}` for every tenth I below `count` in a list, among as many dead ones. */
APART rk_term sparse_list(rk_proc *self, long count) {
    rk_term all = RK_NIL, kept = RK_NIL;
    for (long i = 0; i < count; i++)
        all = rk_make(self, "[{%, %} | %]", i, i % 1000 ? RK_NIL : new_token(self, 0), all);
    whole_cycle(self);
    RK_FOR_EACH(item, all)
        if (rk_int_value(rk_element(item, 0)) % 10 == 0)
            kept = rk_cons(self, item, kept);
    return kept;
}

static void check_sparse(rk_term list, long count) {
    long expected = 0;
    RK_FOR_EACH(item, list) {
        check_int(rk_int_value(rk_element(item, 0)), expected);
        expected += 10;
    }
    check_int(expected, count);
}

PROCESS_TEST(a_cycle_compacts_and_spares_what_the_frames_take_meanwhile) {
    rk_term list = sparse_list(self, 100000);
    scrub_stack();
    begin_cycle(self, true);
    run_until(self, RK_PHASE_UPDATE);
    check(cycle_of(self) && cycle_of(self)->copied > 0);
    rk_term deep = list;
    for (int i = 0; i < 5000; i++)
        deep = rk_tail(deep);
    rk_term original = rk_head(deep), holder = rk_tuple2(self, rk_head(rk_tail(deep)), RK_NIL);
    run_until(self, RK_PHASE_DONE);
    rk__heap_verify(self);
    check_term(self, rk_element(original, 0), "50000");
    check_term(self, holder, "{{50010, []}, []}");
    check_sparse(list, 100000);
    check_range(heap_size(self), 400000, MIB);
}

/* Rows of numbers, of which every `stride`th has a pointer in one field. One row in four is kept.
 */
APART rk_term sparse_rows(rk_proc *self, long count, long stride) {
    rk_items all = {0}, kept = {0};
    for (long i = 0; i < 4 * count; i++) {
        rk_term fields[70];
        long row = i / 4, width = 6 + row % 64;
        for (long at = 0; at < width; at++)
            fields[at] = rk_int(self, row);
        if (row % stride == 0)
            fields[row / 64 % width] = rk_float(self, (double)row);
        rk_items_add(self, &all, rk_tuple(self, (size_t)width, fields));
    }
    rk_term rows = rk_tuple_from_list(self, rk_items_list(self, &all));
    whole_cycle(self);
    for (long i = 0; i < count; i++)
        rk_items_add(self, &kept, rk_element(rows, 4 * (size_t)i));
    RK_KEEP_ALIVE(rows);
    return rk_tuple_from_list(self, rk_items_list(self, &kept));
}

PROCESS_TEST(a_cycle_finds_a_lone_pointer_in_any_field_among_rows_of_numbers) {
    const long count = 5000;
    for (long stride = 1; stride < 1000; stride *= 17) {
        rk_term rows = sparse_rows(self, count, stride);
        scrub_stack();
        begin_cycle(self, true);
        run_until(self, RK_PHASE_UPDATE);
        check(cycle_of(self) && cycle_of(self)->copied > 0);
        run_until(self, RK_PHASE_DONE);
        rk__heap_verify(self);
        for (long i = 0; i < count; i += stride) {
            rk_term row = rk_element(rows, (size_t)i);
            check_equal(self, rk_element(row, (size_t)(i / 64 % (6 + i % 64))),
                        rk_float(self, (double)i));
        }
    }
}

static void reverse_twice(rk_proc *self, rk_term list) {
    check_equal(self, rk_reverse(self, rk_reverse(self, list)), list);
    check(!cycle_of(self) && rk__heap_of(self)->state->cycle_number == 0);
    for (int i = 0; i < 100; i++)
        rk_reverse(self, list);
    check_range(heap_size(self), MIB, 48 * MIB);
    RK_KEEP_ALIVE(list);
}

PROCESS_TEST(a_large_argument_puts_off_the_first_cycle_but_not_the_others) {
    check_term(self, exit_reason_of(self, reverse_twice, count_to(self, 100000)), "normal");
}

static void stop_in_phase(rk_proc *self, rk_term phase) {
    rk_term list = sparse_list(self, 20000);
    scrub_stack();
    begin_cycle(self, true);
    run_until(self, (rk__phase)rk_int_value(rk_element(phase, 0)));
    check(cycle_of(self));
    if (rk_match(self, phase, "{_, collect}"))
        rk_collect(self);
    if (rk_match(self, phase, "{_, kill}"))
        rk_kill(self, rk_self(self));
    rk_exit(self, list);
}

PROCESS_TEST(a_process_can_collect_or_end_in_any_phase) {
    for (int phase = RK_PHASE_PREPARE; phase < RK_PHASE_DONE; phase++) {
        check_term(self, exit_reason_of(self, stop_in_phase, rk_make(self, "{%, kill}", phase)),
                   "killed");
        check_int(tokens_alive(), 0);
    }
    for (int phase = RK_PHASE_PREPARE; phase < RK_PHASE_DONE; phase++) {
        check_sparse(exit_reason_of(self, stop_in_phase, rk_make(self, "{%, exit}", phase)), 20000);
        check_sparse(exit_reason_of(self, stop_in_phase, rk_make(self, "{%, collect}", phase)),
                     20000);
    }
}

APART void post_token(rk_proc *self) {
    rk_send(self, rk_self(self), new_token(self, 0));
}

APART void run_apart(rk_proc *self, void (*fn)(rk_proc *self)) {
    fn(self);
    count_to(self, 3); /* what the registers last held may be kept */
}

PROCESS_TEST(a_shared_object_that_comes_back_after_the_snapshot_is_kept) {
    run_apart(self, post_token);
    scrub_stack();
    begin_cycle(self, true);
    run_until(self, RK_PHASE_SWEEP);
    rk_term token = rk_receive(self, RK_FOREVER);
    run_until(self, RK_PHASE_DONE);
    check_int(tokens_alive(), 1);
    RK_KEEP_ALIVE(token);
}

APART void read_a_message(rk_proc *self) {
    rk_send(self, rk_self(self), rk_tuple2(self, RK_NIL, count_to(self, 20)));
    rk_receive(self, RK_FOREVER);
}

PROCESS_TEST(the_last_message_is_kept_if_a_report_reads_it_after_the_snapshot) {
    run_apart(self, read_a_message);
    scrub_stack();
    begin_cycle(self, true);
    rk_term last = rk__heap_last_message(self);
    run_until(self, RK_PHASE_DONE);
    rk__heap_verify(self);
    check_int(sum_of(rk_element(last, 1)), 210);
}

APART rk_term small_slices(rk_proc *self, long count) {
    rk_term slices = RK_NIL;
    rk__pause_collection(self); /* so that no copying collection sees them first */
    for (long i = 0; i < count; i++)
        slices = rk_cons(self, rk_binary_slice(self, rk_binary(self, pattern(), 4000), 500, 100),
                         slices);
    rk__resume_collection(self);
    return slices;
}

PROCESS_TEST(cycles_free_the_binaries_that_only_small_slices_need) {
    rk_term slices = small_slices(self, 4000);
    check_range(heap_size(self), 15 * MIB, 20 * MIB);
    whole_cycle(self);
    whole_cycle(self);
    check_range(heap_size(self), 0, 4 * MIB);
    RK_FOR_EACH(slice, slices)
        check(memcmp(rk_binary_bytes(slice), pattern() + 500, 100) == 0);
}

APART uintptr_t hidden_term(rk_proc *self) {
    return ~rk_tuple2(self, count_to(self, 5), RK_NIL).bits;
}

static void hide_from_the_marker(rk_proc *self) {
    volatile uintptr_t hidden = hidden_term(self);
    rk_term slow_to_mark = count_to(self, 50);
    scrub_stack();
    begin_cycle(self, true);
    run_until(self, RK_PHASE_MARK);
    rk_tuple2(self, rk__term(~hidden), slow_to_mark);
    rk__heap_verify(self);
}

static void run_with_a_missed_object(void) {
    run_as_process(hide_from_the_marker, NULL);
}

TEST(the_verifier_finds_an_object_that_the_marker_will_miss) {
    check_int(exit_status_of(run_with_a_missed_object), 128 + SIGABRT);
    check_contains(captured_log(), "an object that is kept");
}

/* Pauses and pacing. Reductions stand in for time, since every collection is charged for its work.
 */

APART rk_term shape(rk_proc *self, int kind) {
    rk_term term = kind == 3 ? rk_map_new(self) : RK_NIL;
    for (long i = 0; i < (kind < 2 ? 200000 : 30000); i++) {
        if (kind == 0)
            term = rk_tuple2(self, term, rk_float(self, 1));
        else if (kind < 3)
            term =
                rk_cons(self, kind == 1 ? rk_float(self, 1) : rk_binary(self, pattern(), 70), term);
        else
            term = rk_map_put(self, term, rk_uint(self, random_bits()), RK_NIL);
    }
    return kind == 1 ? rk_tuple_from_list(self, term) : term;
}

static void allocate_beside(rk_proc *self, rk_term kind) {
    rk_term large = shape(self, (int)rk_int_value(kind));
    rk__task *task = &rk__mutator_of(self)->task;
    uint64_t most = 0, majors = stats_of(self, rk_self(self)).major_collections;
    while (stats_of(self, rk_self(self)).major_collections < majors + 2) {
        rk_term list = RK_NIL;
        for (int i = 0; i < 20000; i++) {
            uint64_t before = rk__task_reductions(task);
            list = rk_cons(self, RK_NIL, list);
            most = rk__max(most, rk__task_reductions(task) - before);
        }
    }
    check_range(most, 500, 12000); /* collecting any of these whole costs over 30,000 */
    RK_KEEP_ALIVE(large);
}

PROCESS_TEST_WITH(no_allocation_pays_for_a_whole_large_heap, .heap = {.minors_per_major = 40}) {
    for (int kind = 0; kind < 4; kind++)
        check_term(self, exit_reason_of(self, allocate_beside, rk_int(self, kind)), "normal");
}

static void hold_too_much(rk_proc *self, rk_term list) {
    for (size_t bytes = 0;; bytes += 16) {
        list = rk_cons(self, RK_NIL, list);
        check(bytes < 12 * MIB);
    }
}

static void churn_under_limit(rk_proc *self, rk_term arg) {
    rk_term kept = count_to(self, 6 * MIB / 16);
    for (int i = 0; i < 60; i++)
        arg = count_to(self, 20000);
    check_int(rk_length(kept) + rk_length(arg), 6 * MIB / 16 + 20000);
}

PROCESS_TEST_WITH(a_large_heap_is_limited_by_what_is_live, .heap = {.max_size = 8 * MIB}) {
    check_term(self, exit_reason_of(self, hold_too_much, RK_NIL), "max_heap_size");
    check_term(self, exit_reason_of(self, churn_under_limit, RK_NIL), "normal");
}

static void drop_and_idle(rk_proc *self, rk_term parent) {
    rk_term kept = count_to(self, 100000);
    run_apart(self, post_token);
    run_apart(self, read_a_message);
    begin_cycle(self, true);
    rk_send(self, parent, RK_NIL);
    run_apart(self, read_a_message);
    scrub_stack();
    rk_sleep(self, RK_FOREVER);
    RK_KEEP_ALIVE(kept);
}

PROCESS_TEST(an_idle_process_finishes_its_cycle_and_then_frees_what_it_dropped) {
    rk_term pid = rk_spawn(self, drop_and_idle, rk_self(self));
    rk_receive(self, RK_FOREVER);
    wait_until(self, tokens_alive() == 0);
    check_range(stats_of(self, pid).heap_size, 1600000, 2 * MIB);
}

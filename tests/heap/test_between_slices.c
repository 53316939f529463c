/* Everything that builds a term in steps, or brings one in from outside, is done in each phase of a
 * cycle that compacts, from parts that the cycle has condemned. The verifier runs between phases.
 */
#include "support/harness.h"
#include "support/probes.h"

#include "heap/collector/cycle.h"
#include "heap/collector/policy.h"

#define APART static __attribute__((noinline))

enum {
    PARTS = 40
};

/* The list of parts, and what a step made of that list. No frame names either at the snapshot. */
static rk_term roots[2];

static rk__cycle *cycle_of(rk_proc *self) {
    return rk__heap_of(self)->state->cycle;
}

static void run_until(rk_proc *self, rk__phase phase) {
    while (cycle_of(self) && cycle_of(self)->phase < phase) {
        rk__phase before = cycle_of(self)->phase;
        check(rk__heap_run_slice(self, 800, false));
        if (!cycle_of(self) || cycle_of(self)->phase != before)
            rk__heap_verify(self);
    }
}

/* `{I, Slice}`, where the slice is a small part of a binary that nothing else needs. */
static rk_term part(rk_proc *self, int i) {
    char bytes[2000];
    for (size_t at = 0; at < sizeof bytes; at++)
        bytes[at] = (char)(at * 3 + (size_t)i);
    return rk_tuple2(self, rk_int(self, i),
                     rk_binary_slice(self, rk_binary(self, bytes, sizeof bytes), 100, 200));
}

/* Leaves the parts scattered among garbage, which no copying collection has seen. */
APART void scatter_parts(rk_proc *self) {
    rk__pause_collection(self);
    roots[0] = roots[1] = RK_NIL;
    for (int i = PARTS; i-- > 0;) {
        roots[0] = rk_cons(self, part(self, i), roots[0]);
        count_to(self, 200);
    }
    rk__resume_collection(self);
}

APART void check_parts(rk_proc *self) {
    int i = 0;
    RK_FOR_EACH(item, roots[1])
        check_equal(self, item, part(self, i++));
    check_int(i, PARTS);
}

/* Each step returns a list that equals `parts`. */

static rk_term by_items(rk_proc *self, rk_term parts) {
    rk_items items = {0};
    RK_FOR_EACH(item, parts)
        rk_items_add(self, &items, item);
    return rk_items_list(self, &items);
}

static rk_term by_sorting(rk_proc *self, rk_term parts) {
    return rk_sort(self, rk_reverse(self, parts));
}

static rk_term by_maps(rk_proc *self, rk_term parts) {
    rk_term map = rk_map_from_list(self, rk_reverse(self, parts));
    return rk_map_to_list(self, rk_map_merge(self, map, rk_map_from_list(self, parts)));
}

static rk_term by_builder(rk_proc *self, rk_term parts) {
    rk_items items = {0};
    RK_FOR_EACH(item, parts) {
        rk_builder builder = {0};
        for (size_t at = 0; at < 200; at += 100) {
            rk_term half = rk_binary_slice(self, rk_element(item, 1), at, 100);
            rk_builder_append(self, &builder, rk_binary_bytes(half), 100);
        }
        rk_items_add(self, &items,
                     rk_set_element(self, item, 1, rk_builder_finish(self, &builder)));
    }
    return rk_items_list(self, &items);
}

static rk_term by_parsing(rk_proc *self, rk_term parts) {
    rk_term text = rk_to_text(self, parts), copy;
    check_ok(rk_parse(self, (const char *)rk_binary_bytes(text), rk_binary_size(text), &copy));
    return copy;
}

static rk_term by_message(rk_proc *self, rk_term parts) {
    rk_send(self, rk_self(self), parts);
    return rk_receive(self, RK_FOREVER);
}

static rk_term by_table(rk_proc *self, rk_term parts) {
    rk_term table = rk_table_new(self, NULL);
    rk_table_put(self, table, RK_NIL, parts);
    return rk_table_take(self, table, RK_NIL);
}

static rk_term by_placeholder(rk_proc *self, rk_term parts) {
    rk_term value;
    check_ok(rk_await(self, rk_remote_data(self, parts), RK_FOREVER, &value));
    return value;
}

typedef rk_term step_fn(rk_proc *self, rk_term parts);

APART void take_step(rk_proc *self, step_fn *step) {
    roots[1] = step(self, roots[0]);
    roots[0] = RK_NIL;
}

/* Returns whether the cycle copied anything. */
static bool step_in_phase(rk_proc *self, step_fn *step, rk__phase phase) {
    rk_collect(self);
    scatter_parts(self);
    scrub_stack();
    check(rk__heap_begin_cycle(self, true, 0) && rk__heap_run_slice(self, 1, false));
    run_until(self, phase);
    bool copied = cycle_of(self) && cycle_of(self)->copied > 0;
    take_step(self, step);
    scrub_stack();
    run_until(self, RK_PHASE_DONE);
    check(rk__heap_begin_cycle(self, true, 0)); /* this one releases the sliced binaries */
    run_until(self, RK_PHASE_DONE);
    check_parts(self);
    return copied;
}

static void try_every_step(rk_proc *self, rk_term unused) {
    static step_fn *const steps[] = {by_items,   by_sorting, by_maps,  by_builder,
                                     by_parsing, by_message, by_table, by_placeholder};
    (void)unused;
    roots[0] = roots[1] = RK_NONE;
    rk_root_add(self, roots, RK_COUNT_OF(roots));
    for (size_t i = 0; i < RK_COUNT_OF(steps); i++) {
        bool compacted = false;
        for (int phase = RK_PHASE_PREPARE; phase < RK_PHASE_DONE; phase++)
            if (!under_stress() || phase == RK_PHASE_UPDATE) /* where every allocation verifies */
                compacted |= step_in_phase(self, steps[i], (rk__phase)phase);
        check(compacted);
    }
}

STRESSED_TEST(terms_can_be_built_from_condemned_parts_in_any_phase) {
    try_every_step(self, RK_NIL);
}

PROCESS_TEST(terms_can_be_built_in_any_phase_on_a_compact_stack) {
    rk_monitor(self,
               rk_spawn_with(self, try_every_step, RK_NIL, &(rk_spawn_options){.compact = true}));
    check_term(self, rk_element(rk_receive(self, RK_FOREVER), 4), "normal");
}

/* A second holder makes the close change every handle in this heap, originals and copies alike. */
APART void scatter_shared_placeholder(rk_proc *self) {
    rk_term channel, placeholder = rk_placeholder(self, &channel);
    rk_send(self, rk_spawn_link(self, wait_for_ever, RK_NIL), placeholder);
    rk__pause_collection(self);
    count_to(self, 5000);
    roots[0] = roots[1] = rk_tuple2(self, placeholder, channel);
    count_to(self, 5000);
    rk__resume_collection(self);
}

PROCESS_TEST(a_placeholder_can_be_closed_in_any_phase) {
    rk_root_add(self, roots, RK_COUNT_OF(roots));
    for (int phase = RK_PHASE_PREPARE; phase < RK_PHASE_DONE; phase++) {
        rk_collect(self);
        scatter_shared_placeholder(self);
        scrub_stack();
        check(rk__heap_begin_cycle(self, true, 0) && rk__heap_run_slice(self, 1, false));
        run_until(self, (rk__phase)phase);
        rk_placeholder_close(self, rk_element(roots[0], 0));
        run_until(self, RK_PHASE_DONE);
        rk_term value;
        check_status(rk_await(self, rk_element(roots[1], 0), RK_NO_WAIT, &value), RK_CLOSED);
    }
}

/* What the collector keeps, and what it frees. The checked library verifies the heap as it goes. */
#include "support/harness.h"
#include "support/probes.h"

#include "heap/heap.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define APART static __attribute__((noinline))

/* Allocates enough to cause several collections, and to overwrite whatever they freed. */
APART void churn(rk_proc *self) {
    uint64_t before = stats_of(self, rk_self(self)).minor_collections;
    while (stats_of(self, rk_self(self)).minor_collections < before + 3)
        count_to(self, under_stress() ? 1 : 200);
    rk_collect(self);
    count_to(self, 200);
}

STRESSED_TEST(terms_in_registers_survive) {
    rk_term a = rk_make(self, "{a, [1]}"), b = rk_make(self, "{b, [2]}");
    rk_term c = rk_make(self, "{c, [3]}"), d = rk_make(self, "{d, [4]}");
    rk_term e = rk_make(self, "{e, [5]}"), f = rk_make(self, "{f, [6]}");
    churn(self);
    check_term(self, rk_make(self, "[%, %, %, %, %, %]", a, b, c, d, e, f),
               "[{a, [1]}, {b, [2]}, {c, [3]}, {d, [4]}, {e, [5]}, {f, [6]}]");
}

APART const uint8_t *bytes_only(rk_proc *self, size_t size, size_t offset) {
    uint8_t text[1000];
    memset(text, 'x', sizeof text);
    return rk_binary_bytes(rk_binary(self, text, size)) + offset;
}

STRESSED_TEST(a_pointer_into_or_just_past_bytes_keeps_them) {
    const size_t sizes[] = {8, 64, 65, 1000};
    for (size_t i = 0; i < 8; i++) {
        size_t size = sizes[i / 2], offset = i % 2 ? size : size / 2;
        const uint8_t *volatile inside = bytes_only(self, size, offset);
        scrub_stack();
        churn(self);
        for (size_t at = 0; at < size; at++)
            check_int((inside - offset)[at], 'x');
    }
}

APART long sum_from(rk_proc *self, rk_term tuple, size_t low, size_t high) {
    long sum = 0;
    for (size_t i = low; i < high; i++) {
        sum += rk_int_value(rk_element(tuple, i - low));
        churn(self);
    }
    return sum;
}

STRESSED_TEST(an_offset_index_does_not_hide_the_tuple) {
    volatile size_t low = 100000;
    check_int(sum_from(self, rk_tuple_from_list(self, count_to(self, 5)), low, low + 5), 15);
}

STRESSED_TEST(roots_follow_what_moves) {
    rk_term *roots = calloc(100, sizeof *roots);
    check(roots);
    rk_root_add(self, roots, 100);
    for (long i = 0; i < 100; i += 2)
        roots[i] = rk_make(self, "{%, %}", i, new_token(self, 0));
    churn(self);
    for (long i = 0; i < 100; i += 2)
        check(rk_match(self, roots[i], "{%, _}", i) && rk_is_none(roots[i + 1]));
    check_int(tokens_alive(), 50);
    rk_root_remove(self, roots);
    free(roots);
    scrub_stack();
    rk_collect(self);
    check_range(tokens_alive(), 0, 3);
}

static void remove_no_root(rk_proc *self, rk_term arg) {
    rk_root_remove(self, &arg);
}

PROCESS_TEST(removing_what_is_no_root_is_an_error) {
    check_term_contains(self, exit_reason_of(self, remove_no_root, RK_NIL), "is not a root");
}

APART void scatter(rk_proc *self, volatile uintptr_t *hidden, size_t count) {
    for (size_t i = 0; i < count; i++)
        hidden[i] = ~rk_make(self, "{%, [a, b], %}", count_to(self, 3), new_token(self, 0)).bits;
}

STRESSED_TEST(stale_words_that_point_at_dead_objects_are_harmless) {
    volatile uintptr_t words[64];
    for (int round = 0; round < 20; round++) {
        rk_term neighbour = rk_make(self, "{kept, %}", round);
        scatter(self, words, 64);
        rk_collect(self);
        for (size_t i = 0; i < 64; i++)
            words[i] = ~words[i] + random_below(64);
        churn(self);
        check(rk_match(self, neighbour, "{kept, %}", round));
    }
}

/* Each slot holds a term that shares parts with older ones, and the model holds its checksum. */
enum {
    SLOTS = 32
};

static uint64_t checksum(rk_term term) {
    return (uint64_t)rk_int_value(rk_element(term, 0));
}

static void verify_deeply(rk_term term, int depth) {
    uint64_t sum = (uint64_t)sum_of(rk_element(term, 1)) + rk_binary_size(rk_element(term, 2));
    for (size_t i = 3; i < rk_arity(term) && i < 5; i++) {
        sum += checksum(rk_element(term, i));
        if (depth > 0)
            verify_deeply(rk_element(term, i), depth - 1);
    }
    check_int(checksum(term), sum % 1000003);
}

static rk_term random_node(rk_proc *self, rk_term left, rk_term right) {
    static const char bytes[5000];
    long length = (long)random_below(8);
    size_t size = random_below(8) ? random_below(80) : random_below(sizeof bytes);
    size_t arity = rk_is_none(left) ? 3 : random_below(60) ? 5 : 1100;
    uint64_t sum = (uint64_t)(length * (length + 1) / 2) + size;
    sum += arity > 3 ? checksum(left) + checksum(right) : 0;
    rk_term items[1100] = {rk_uint(self, sum % 1000003), count_to(self, length),
                           rk_binary(self, bytes, size), left};
    for (size_t i = 4; i < arity; i++)
        items[i] = right;
    return rk_tuple(self, arity, items);
}

STRESSED_TEST(random_graphs_agree_with_their_checksums) {
    rk_term *roots = calloc(SLOTS, sizeof *roots), pinned[4] = {0};
    uint64_t model[SLOTS];
    check(roots);
    rk_root_add(self, roots, SLOTS);
    rk_term peer = rk_spawn(self, echo_server, RK_NONE);
    for (int step = 0; step < (under_stress() ? 600 : 20000); step++) {
        size_t at = step < SLOTS ? (size_t)step : random_below(SLOTS);
        bool leaf = step < SLOTS || random_below(2);
        roots[at] = leaf
                        ? random_node(self, RK_NONE, RK_NONE)
                        : random_node(self, roots[random_below(SLOTS)], roots[random_below(SLOTS)]);
        model[at] = checksum(roots[at]);
        if (random_below(10) == 0)
            pinned[random_below(4)] = roots[at];
        if (random_below(40) == 0) {
            rk_send(self, peer, rk_tuple2(self, rk_self(self), roots[at]));
            roots[at] = rk_receive(self, RK_FOREVER);
        }
        if (step < SLOTS || step % 50 != 0)
            continue;
        rk__heap_verify(self);
        for (size_t i = 0; i < SLOTS; i++) {
            check_int(checksum(roots[i]), model[i]);
            verify_deeply(roots[i], 3);
            if (!rk_is_none(pinned[i % 4]))
                verify_deeply(pinned[i % 4], 1);
        }
    }
    rk_root_remove(self, roots);
    free(roots);
}

PROCESS_TEST(a_large_old_generation_is_compacted_when_sparse) {
    enum {
        COUNT = 25000 /* over two megabytes */
    };
    rk_term *roots = calloc(COUNT, sizeof *roots);
    check(roots);
    rk_root_add(self, roots, COUNT);
    for (long i = 0; i < COUNT; i++)
        roots[i] =
            rk_make(self, "{%, %, %}", i, count_to(self, 3), i % 100 ? RK_NIL : new_token(self, 0));
    size_t full = 0;
    for (long step = 1; stats_of(self, rk_self(self)).major_collections < 12; step++) {
        long i = (long)random_below(COUNT);
        if (i % 100 != 0)
            roots[i] = rk_make(self, "{%, %, %}", i, count_to(self, 3), count_to(self, step % 9));
        if (step == COUNT)
            full = stats_of(self, rk_self(self)).heap_size;
    }
    for (long i = 0; i < COUNT; i++)
        check(rk_match(self, roots[i], "{%, [1, 2, 3], _}", i));
    check_int(tokens_alive(), COUNT / 100);
    check_range(stats_of(self, rk_self(self)).heap_size, 1, 4 * full);
    rk_root_remove(self, roots);
    free(roots);
}

static void break_the_heap(rk_proc *self) {
    rk_term old = rk_tuple2(self, RK_NIL, RK_NIL);
    rk_collect(self);
    rk__address(old)[1] = rk_tuple2(self, RK_NIL, RK_NIL).bits;
    rk__heap_verify(self);
}

static void run_broken(void) {
    run_as_process(break_the_heap, NULL);
}

TEST(the_verifier_finds_an_old_object_that_points_to_a_young_one) {
    check_int(exit_status_of(run_broken), 128 + SIGABRT);
    check_contains(captured_log(), "younger");
}

PROCESS_TEST_WITH(stress_mode_collects_at_every_allocation, .stress = true) {
    /* How long a cycle lasts depends on the blocks that stale words pin, and so on the compiler. */
    rk_term list = RK_NIL;
    rk_process_stats before = stats_of(self, rk_self(self));
    for (long count = 0, minors = 0; count < 100 || before.major_collections < 10; count++) {
        list = rk_cons(self, RK_NIL, list);
        rk_process_stats after = stats_of(self, rk_self(self));
        check_int(after.minor_collections + after.major_collections,
                  before.minor_collections + before.major_collections + 1);
        bool in_major =
            after.major_collections > before.major_collections || rk__heap_of(self)->state->cycle;
        minors = in_major ? 0 : minors + 1;
        check_range(minors, 0, 5);
        check_range(count, 0, 300);
        before = after;
    }
}

static void allocate_and_report(rk_proc *self, rk_term arg) {
    (void)arg;
    for (int i = 0; i < 1000; i++)
        count_to(self, 100); /* 1.6 MB in all */
    rk_process_stats stats = stats_of(self, rk_self(self));
    rk_exit(self, rk_make(self, "{%, %}", stats.minor_collections, stats.major_collections));
}

static void collections_with(rk_proc *self, rk_heap_options heap, long *minors, long *majors) {
    rk_term ref;
    rk_spawn_with(self, allocate_and_report, RK_NONE,
                  &(rk_spawn_options){.heap = heap, .monitor = &ref});
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, {%, %}}", ref, minors, majors));
}

PROCESS_TEST_WITH(options_and_defaults_set_how_often_a_heap_is_collected,
                  .heap = {.min_size = 400000}) {
    long minors, majors;
    collections_with(self, (rk_heap_options){0}, &minors, &majors);
    check_range(minors + majors, 3, 4);
    collections_with(self, (rk_heap_options){.min_size = 4 << 20}, &minors, &majors);
    check_int(minors + majors, 0);
    collections_with(self, (rk_heap_options){.min_size = 1, .minors_per_major = 1}, &minors,
                     &majors);
    check_range(majors, 2, minors + 1);
    check_range(minors, majors - 1, majors + 1);
}

PROCESS_TEST(a_collection_is_charged_in_reductions) {
    rk_term list = count_to(self, 100000);
    uint64_t before = stats_of(self, rk_self(self)).reductions;
    rk_collect(self);
    check_range(stats_of(self, rk_self(self)).reductions - before, 10000, 100000);
    RK_KEEP_ALIVE(list);
}

/* test_binary.c: binaries, the builder, iolists and resources. */
#include "refusal.h"

#include "memory/pool.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static uint8_t sample_byte(size_t index) {
    return (uint8_t)(1 + index % 251);
}

static void fill(uint8_t *bytes, size_t offset, size_t size) {
    for (size_t i = 0; i < size; i++)
        bytes[i] = sample_byte(offset + i);
}

static void check_sample(rk_term binary, size_t offset, size_t size) {
    check_int(rk_binary_size(binary), size);
    for (size_t i = 0; i < size; i++)
        check_int(rk_binary_bytes(binary)[i], sample_byte(offset + i));
}

static rk_term sample(rk_proc *self, size_t size) {
    uint8_t bytes[1000];
    fill(bytes, 0, size);
    return rk_binary(self, bytes, size);
}

static atomic_int held;

static void count_free(void *buffer) {
    free(buffer);
    held--;
}

static rk_term adopt_sample(rk_proc *self, size_t size) {
    uint8_t *bytes = malloc(size);
    check(bytes);
    fill(bytes, 0, size);
    held++;
    return rk_binary_adopt(self, bytes, size, count_free, bytes);
}

/* A heap may be freed after its process's monitors have fired. */
static void await_held(rk_proc *self, int count) {
    for (int i = 0; i < 10000 && held != count; i++)
        rk_sleep(self, RK_MILLIS(1));
    check_int(held, count);
}

STRESSED_TEST(binaries_of_every_size_keep_their_bytes) {
    for (size_t size = 0; size < 100; size++) {
        rk_term binary = sample(self, size);
        const char *text = rk_c_string(self, binary);
        check_int(strlen(text), size);
        check_sample(rk_text(self, text), 0, size);
        check_sample(binary, 0, size);
    }
    check(rk_c_string(self, rk_binary(self, "a\0b", 3)) == NULL);
    check_term(self, rk_binary(self, NULL, 0), "<<>>");
}

STRESSED_TEST(a_long_slice_shares_its_bytes) {
    rk_term whole = sample(self, 1000);
    rk_term slice = rk_binary_slice(self, rk_binary_slice(self, whole, 100, 900), 50, 800);
    check(rk_binary_bytes(slice) == rk_binary_bytes(whole) + 150);
    check_sample(slice, 150, 800);
    check_sample(rk_binary_slice(self, whole, 936, 64), 936, 64);
    check_sample(rk_binary_slice(self, whole, 1000, 0), 0, 0);
    check_sample(rk_binary_slice(self, sample(self, 20), 3, 9), 3, 9);
    rk_term head = rk_binary_slice(self, whole, 0, 65);
    check_equal(self, head, sample(self, 65));
    check(rk_hash(head) == rk_hash(sample(self, 65)));
}

static void slice_and_exit(rk_proc *self, rk_term binary) {
    rk_term slice = rk_binary_slice(self, binary, 10, 900);
    rk_collect(self);
    rk_exit(self, slice);
}

STRESSED_TEST(a_constant_can_be_sliced) {
    rk_term constant = rk_freeze(self, sample(self, 1000));
    check_sample(exit_reason_of(self, slice_and_exit, constant), 10, 900);
    rk_collect(self);
    check_sample(constant, 0, 1000);
}

static void adopt_and_send(rk_proc *self, rk_term to) {
    rk_send(self, to, adopt_sample(self, 1000));
}

static void receive_adopted(rk_proc *self, rk_term arg) {
    (void)arg;
    check_term(self, exit_reason_of(self, adopt_and_send, rk_self(self)), "normal");
    rk_term binary = rk_receive(self, RK_FOREVER);
    rk_collect(self);
    check_int(held, 1);
    check_sample(binary, 0, 1000);
}

STRESSED_TEST(an_adopted_buffer_is_freed_once_by_its_last_holder) {
    check_term(self, exit_reason_of(self, receive_adopted, RK_NIL), "normal");
    await_held(self, 0);
    check_sample(adopt_sample(self, 64), 0, 64);
    check_int(held, 0);
    static const uint8_t constant[100];
    check(rk_binary_bytes(rk_binary_adopt(self, constant, 100, NULL, NULL)) == constant);
}

static void exit_with_short_slice(rk_proc *self, rk_term arg) {
    (void)arg;
    rk_exit(self, rk_binary_slice(self, adopt_sample(self, 1 << 20), 500, 64));
}

PROCESS_TEST(a_short_slice_does_not_hold_its_parent) {
    rk_term slice = exit_reason_of(self, exit_with_short_slice, RK_NIL);
    await_held(self, 0);
    check_sample(slice, 500, 64);
}

static void exit_with_long_slice(rk_proc *self, rk_term arg) {
    (void)arg;
    rk_exit(self, rk_binary_slice(self, adopt_sample(self, 1 << 20), 500, 1000));
}

PROCESS_TEST(a_collection_frees_the_large_parent_of_a_small_slice) {
    rk_term slice = exit_reason_of(self, exit_with_long_slice, RK_NIL);
    rk_collect(self);
    await_held(self, 0);
    check_sample(slice, 500, 1000);
}

static const uint8_t *stashed;

static __attribute__((noinline)) void stash_bytes(rk_term binary) {
    stashed = rk_binary_bytes(binary);
}

PROCESS_TEST(a_slice_stays_put_for_a_pointer_that_is_kept_elsewhere) {
    rk_term slice = exit_reason_of(self, exit_with_long_slice, RK_NIL);
    stash_bytes(slice);
    rk_collect(self);
    check(rk_binary_bytes(slice) == stashed);
    check_sample(slice, 500, 1000);
}

static __attribute__((noinline)) const uint8_t *bytes_alone(rk_proc *self, size_t size) {
    return rk_binary_bytes(adopt_sample(self, size));
}

STRESSED_TEST(a_raw_pointer_keeps_its_bytes) {
    const uint8_t *volatile few = bytes_alone(self, 40);
    const uint8_t *volatile past_many = bytes_alone(self, 1000) + 1000;
    for (int i = 0; i < 3; i++) {
        sample(self, 60);
        rk_collect(self);
    }
    check_int(held, 1);
    check_sample(rk_binary(self, few, 40), 0, 40);
    check_sample(rk_binary(self, past_many - 1000, 1000), 0, 1000);
}

static __attribute__((noinline)) void borrow_in_turn(rk_proc *self) {
    for (volatile int i = 0; i < 100; i++)
        check(rk_binary_bytes(adopt_sample(self, 1000)));
    rk_collect(self);
    check_range(held, 1, 3);
}

PROCESS_TEST(a_loan_ends_with_the_next_round_or_with_its_function) {
    borrow_in_turn(self);
    rk_collect(self);
    check_int(held, 0);
}

STRESSED_TEST(an_array_is_aligned_and_copied_only_if_need_be) {
    rk_term whole = sample(self, 1000);
    size_t count;
    check(rk_binary_array(self, whole, sizeof(double), &count) == rk_binary_bytes(whole));
    check_int(count, 125);
    for (size_t offset = 0; offset <= 16; offset++) {
        for (size_t size = 16; size <= 800; size *= 7) {
            const void *array =
                rk_binary_array(self, rk_binary_slice(self, whole, offset, size), 16, &count);
            rk_collect(self);
            check_int((uintptr_t)array % 16, 0);
            check_sample(rk_binary(self, array, count * 16), offset, size);
        }
    }
}

STRESSED_TEST(a_builder_grows_and_freezes) {
    rk_builder builder = {0};
    check_term(self, rk_builder_finish(self, &builder), "<<>>");
    for (size_t total = 1; total < 5000; total *= 4) {
        for (size_t at = 0; at < total; at += 7)
            fill(rk_builder_extend(self, &builder, 7), at, 7);
        builder.size = total;
        rk_term binary = rk_builder_finish(self, &builder);
        rk_builder_append(self, &builder, "again", 5);
        check_term(self, rk_builder_finish(self, &builder), "<<\"again\">>");
        check_sample(binary, 0, total);
    }
}

STRESSED_TEST(a_well_filled_builder_is_frozen_in_place) {
    rk_builder builder = {0};
    uint8_t *bytes = rk_builder_extend(self, &builder, 1000);
    fill(bytes, 0, 753);
    builder.size = 753;
    check(rk_binary_bytes(rk_builder_finish(self, &builder)) == bytes);
    fill(rk_builder_extend(self, &builder, 251), 0, 251);
    rk_builder_append(self, &builder, builder.bytes, builder.size);
    check_sample(rk_builder_finish(self, &builder), 0, 502);
}

STRESSED_TEST(iolists_flatten_in_order) {
    rk_term iolist = rk_make(self, "[<<\"a\">>, [], [98, [<<>>, 99] | <<\"d\">>], 0, 255 | <<1>>]");
    check_int(rk_iolist_size(iolist), 7);
    check_term(self, rk_iolist_flatten(self, iolist), "<<97, 98, 99, 100, 0, 255, 1>>");
    check_term(self, rk_iolist_flatten(self, RK_NIL), "<<>>");
    rk_term part = sample(self, 251);
    check_sample(rk_iolist_flatten(self, rk_make(self, "[[%] | %]", part, part)), 0, 502);
}

static rk_term deep_iolist(rk_proc *self, size_t depth) {
    rk_term iolist = RK_NIL;
    for (size_t i = 0; i < depth; i++)
        iolist = rk_cons(self, iolist, rk_cons(self, rk_int(self, sample_byte(i)), RK_NIL));
    return iolist;
}

PROCESS_TEST(an_iolist_may_be_a_million_deep) {
    check_sample(rk_iolist_flatten(self, deep_iolist(self, 1000000)), 0, 1000000);
}

/* An iolist in which 2^`levels` paths lead to `leaf`, by heads and by tails. */
static rk_term doubled(rk_proc *self, const char *leaf, int levels) {
    rk_term iolist;
    check_ok(rk_parse(self, leaf, strlen(leaf), &iolist));
    for (int i = 0; i < levels; i++)
        iolist = rk_cons(self, iolist, i % 3 ? iolist : rk_cons(self, iolist, RK_NIL));
    return iolist;
}

PROCESS_TEST(an_iolist_with_countless_pieces_has_an_exact_size) {
    for (int levels = 0; levels <= 60; levels += 3)
        check_int(rk_iolist_size(doubled(self, "[1, [<<2, 3>>, []] | <<4, 5>>]", levels)),
                  (int64_t)5 << levels);
}

PROCESS_TEST(an_iolist_with_countless_empty_paths_flattens) {
    rk_term empty = doubled(self, "[<<>>, []]", 200);
    rk_term iolist = rk_make(self, "[1, %, 2, [% | <<3>>] | %]", empty, empty, empty);
    check_sample(rk_iolist_flatten(self, iolist), 0, 3);
}

/* Walking the chain for each repeat would take ten billion steps. */
PROCESS_TEST(an_iolist_that_repeats_a_deep_chain_flattens_in_linear_time) {
    const long count = scaled(100000);
    rk_term empty = rk_make(self, "[<<>>]"), chain = rk_make(self, "[1, <<2>>]"), all = RK_NIL;
    for (long i = 0; i < count; i++) {
        chain = i % 3 == 0   ? rk_cons(self, chain, RK_NIL)
                : i % 3 == 1 ? rk_cons(self, chain, empty)
                             : rk_cons(self, empty, chain);
        all = rk_cons(self, chain, all);
    }
    rk_term flat = rk_iolist_flatten(self, all);
    size_t size = rk_binary_size(flat);
    const uint8_t *bytes = rk_binary_bytes(flat);
    check_int(size, 2 * count);
    for (size_t i = 0; i < size; i++)
        check_int(bytes[i], 1 + i % 2);
}

static void destroy_counted(void *object) {
    check_int(*(int *)object, 42);
    held--;
}

static const rk_resource_type counted = {.name = "counted", .destroy = destroy_counted};
static const rk_resource_type other = {.name = "other"};

static rk_term new_counted(rk_proc *self, size_t weight) {
    rk_term resource = rk_resource_new(self, &counted, sizeof(int), weight);
    int *object = rk_resource_get(resource, &counted);
    check_int(*object, 0);
    check_int((uintptr_t)object % 16, 0);
    *object = 42;
    held++;
    return resource;
}

static void *retained;

static void make_and_retain(rk_proc *self, rk_term arg) {
    (void)arg;
    retained = rk_resource_get(new_counted(self, 0), &counted);
    rk_resource_retain(retained);
}

static void revive_and_release(rk_proc *self, rk_term arg) {
    (void)arg;
    rk_term resource = rk_resource_term(self, retained);
    rk_resource_release(retained);
    rk_collect(self);
    check_int(held, 1);
    check(rk_resource_is(resource, &counted) && !rk_resource_is(resource, &other));
    rk_term again = rk_resource_term(self, rk_resource_get(resource, &counted));
    check(rk_equal(again, resource) && rk_hash(again) == rk_hash(resource));
}

STRESSED_TEST(a_retained_resource_outlives_its_heaps) {
    check_term(self, exit_reason_of(self, make_and_retain, RK_NIL), "normal");
    check_term(self, exit_reason_of(self, revive_and_release, RK_NIL), "normal");
    await_held(self, 0);
}

PROCESS_TEST(the_weight_of_resources_hastens_collection) {
    for (int i = 0; i < 1000; i++) {
        new_counted(self, 64 << 20);
        check_range(held, 1, 50);
    }
}

/* Everything here that allocates, with the nth allocation failing. */
static void use_everything(rk_proc *self, rk_term nth) {
    rk__pool_fail_nth(rk_int_value(nth));
    rk_builder builder = {0};
    rk_builder_extend(self, &builder, 100)[0] = 0;
    rk_builder_extend(self, &builder, 1000)[0] = 0;
    rk_term kept =
        rk_tuple3(self, adopt_sample(self, 10), adopt_sample(self, 1000), new_counted(self, 0));
    rk_term deep = deep_iolist(self, 3000);
    check_sample(rk_iolist_flatten(self, deep), 0, 3000);
    check(rk_equal(deep, deep_iolist(self, 3000)));
    check(rk_hash(deep) != rk_hash(kept));
    rk_exit(self, rk_bool(rk__pool_fail_nth(0) > 0));
}

PROCESS_TEST_WITH(a_failed_allocation_ends_one_process_and_leaks_nothing, .schedulers = 1) {
    int failures = 0;
    for (int nth = 1;; nth++) {
        rk_term reason = exit_reason_of(self, use_everything, rk_int(self, nth));
        await_held(self, 0);
        if (rk_equal(reason, rk_bool(true)))
            break;
        if (!rk_is_bool(reason)) {
            check_term_contains(self, reason, "no_memory");
            failures++;
        }
    }
    check_range(failures, 10, 1000);
}

REFUSAL_TEST(the_size_of_a_list, badarg, "rk_binary_size: expected a binary",
             rk_binary_size(RK_NIL))
REFUSAL_TEST(null_text, badarg, "rk_text: expected a string, got a null", rk_text(self, NULL))
REFUSAL_TEST(a_slice_past_the_end, badarg, "a part of 9 bytes, got 5 from offset 5",
             rk_binary_slice(self, sample(self, 9), 5, 5))
REFUSAL_TEST(a_slice_that_wraps, badarg, "rk_binary_slice",
             rk_binary_slice(self, sample(self, 9), 2, SIZE_MAX))
REFUSAL_TEST(a_ragged_array, badarg, "whole items of 8 bytes, got 9",
             rk_binary_array(self, sample(self, 9), 8, &(size_t){0}))
REFUSAL_TEST(a_huge_builder, no_memory, "a binary of",
             rk_builder_extend(self, &(rk_builder){0}, SIZE_MAX))
REFUSAL_TEST(a_raised_builder, badarg, "size was raised",
             rk_builder_finish(self, &(rk_builder){.size = 1}))
REFUSAL_TEST(an_iolist_with_a_character, badarg, "iolist, got 256",
             rk_iolist_size(rk_make(self, "[1, [256]]")))
REFUSAL_TEST(an_iolist_that_ends_in_a_byte, badarg, "iolist, got 2",
             rk_iolist_flatten(self, rk_make(self, "[1 | 2]")))
REFUSAL_TEST(an_iolist_too_large_for_memory, no_memory, "a binary of 1125899906842624 bytes",
             rk_iolist_flatten(self, doubled(self, "[1]", 50)))
REFUSAL_TEST(an_iolist_too_large_to_count, system_limit, "rk_iolist_size: the iolist has over",
             rk_iolist_size(doubled(self, "[1]", 100)))
REFUSAL_TEST(an_atom_after_countless_pieces, badarg, "iolist, got last",
             rk_iolist_size(rk_make(self, "[%, [last]]", doubled(self, "[1]", 50))))
REFUSAL_TEST(a_byte_as_the_tail_of_countless_empty_paths, badarg, "iolist, got 7",
             rk_iolist_flatten(self, rk_make(self, "[%, 1 | 7]", doubled(self, "[]", 100))))
REFUSAL_TEST(a_resource_of_another_type, badarg, "expected a resource of type other",
             rk_resource_get(new_counted(self, 0), &other))
REFUSAL_TEST(a_huge_resource, no_memory, "rk_resource_new",
             rk_resource_new(self, &other, SIZE_MAX, 0))

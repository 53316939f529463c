/* Reading and writing entries, from one process. */
#include "table/kinds.h"
#include "term/refusal.h"

#include "table/table.h"

#include <string.h>

#define KEY rk_atom("key")

static rk_term filled_binary(rk_proc *self, size_t size, int byte) {
    rk_builder builder = {0};
    memset(rk_builder_extend(self, &builder, size), byte, size);
    return rk_builder_finish(self, &builder);
}

static rk_term assorted_terms(rk_proc *self) {
    return rk_make(
        self,
        "[1, 1.0, 0.0, -0.0, -1, 18446744073709551616, a, [], {}, #{}, <<>>, <<\"a\">>, [1],"
        " [1 | 2], {1}, {1.0}, {a, {b, [c]}}, #{a => 1}, %, %, %, %, %, {%}, %]",
        rk_self(self), rk_make_ref(self), new_token(self, 0), filled_binary(self, 64, 1),
        filled_binary(self, 65, 1), filled_binary(self, 5000, 2),
        rk_freeze(self, rk_make(self, "{frozen, [1]}")));
}

STRESSED_KINDS_TEST(any_term_is_a_key_or_a_value) {
    rk_term terms = assorted_terms(self);
    RK_FOR_EACH(key, terms) {
        check(rk_is_none(rk_table_get(self, table, key)));
        RK_FOR_EACH(value, terms) {
            rk_table_put(self, table, key, value);
            check_equal(self, rk_table_get(self, table, key), value);
        }
        rk_table_put(self, table, key, key);
    }
    check_int(rk_table_size(self, table), rk_length(terms));
    RK_FOR_EACH(key, terms) {
        check(rk_table_has(self, table, key));
        check_equal(self, rk_table_take(self, table, key), key);
        check(!rk_table_has(self, table, key));
        check(!rk_table_delete(self, table, key));
        check(rk_is_none(rk_table_take(self, table, key)));
    }
    check_int(rk_table_size(self, table), 0);
    check_int(memory_of(self, table), 0);
}

KINDS_TEST(entries_of_every_length_are_kept_whole) {
    for (long length = 0; length < 60000; length += length < 530 ? 1 : length) {
        rk_term list = count_to(self, length);
        put_until(self, table, list, list, RK_SECONDS(1000));
        rk_table_put(self, table, KEY, list);
        check_equal(self, rk_table_take(self, table, list), list);
        check_equal(self, rk_table_take(self, table, KEY), list);
    }
    check_int(memory_of(self, table), 0);
}

KINDS_TEST(a_term_keeps_its_sharing) {
    rk_term graph = RK_NIL;
    for (int i = 0; i < 200; i++)
        graph = rk_tuple2(self, graph, graph);
    rk_table_put(self, table, graph, graph);
    check(rk_equal(rk_table_get(self, table, graph), graph));
    check_range(memory_of(self, table), 1, 20000);
}

KINDS_TEST(an_alias_finds_the_entry_of_its_reference) {
    rk_term ref = rk_make_ref(self);
    rk__word alias[] = {rk__header(RK_BOX_ALIAS, 2, 0), ref.bits, rk_self(self).bits};
    rk_table_put(self, table, ref, KEY);
    check_equal(self, rk_table_get(self, table, rk__boxed_at(alias)), KEY);
}

STRESSED_KINDS_TEST(a_put_can_depend_on_presence) {
    const rk_table_put_options if_absent = {.if_absent = true}, if_present = {.if_present = true};
    check_status(rk_table_try_put(self, table, KEY, rk_int(self, 1), &if_present), RK_NOT_FOUND);
    check_ok(rk_table_try_put(self, table, KEY, rk_int(self, 2), &if_absent));
    check_status(rk_table_try_put(self, table, KEY, rk_int(self, 3), &if_absent), RK_EXISTS);
    check_term(self, rk_reason(self), "exists");
    check_term(self, rk_table_get(self, table, KEY), "2");
    check_ok(rk_table_try_put(self, table, KEY, rk_make(self, "{4}"), &if_present));
    check_term(self, rk_table_get(self, table, KEY), "{4}");
}

STRESSED_KINDS_TEST(a_swap_needs_the_expected_value) {
    rk_term one = rk_make(self, "{1}"), two = rk_int(self, 2);
    check_status(rk_table_compare_and_swap(self, table, KEY, one, two), RK_NOT_FOUND);
    check_ok(rk_table_compare_and_swap(self, table, KEY, RK_NONE, RK_NONE));
    check_ok(rk_table_compare_and_swap(self, table, KEY, RK_NONE, one));
    check_status(rk_table_compare_and_swap(self, table, KEY, RK_NONE, two), RK_EXISTS);
    check_status(rk_table_compare_and_swap(self, table, KEY, rk_make(self, "{1.0}"), two),
                 RK_EXISTS);
    check_ok(rk_table_compare_and_swap(self, table, KEY, rk_make(self, "{1}"), two));
    check_ok(rk_table_compare_and_swap(self, table, KEY, two, RK_NONE));
    check_int(rk_table_size(self, table), 0);
}

STRESSED_KINDS_TEST(a_counter_spans_64_bits) {
    int64_t sum;
    check_ok(rk_table_add(self, table, KEY, -5, RK_FOREVER, &sum));
    check_int(sum, -5);
    check_ok(rk_table_add(self, table, KEY, INT64_MIN + 5, RK_FOREVER, NULL));
    check_int(rk_int_value(rk_table_get(self, table, KEY)), INT64_MIN);
    check_status(rk_table_add(self, table, KEY, -1, RK_FOREVER, &sum), RK_INVALID);
    check_term(self, rk_reason(self), "overflow");
    check_ok(rk_table_add(self, table, KEY, INT64_MAX, RK_FOREVER, &sum));
    check_int(sum, -1);
    check_ok(rk_table_add(self, table, KEY, INT64_MAX, RK_FOREVER, &sum));
    check_ok(rk_table_add(self, table, KEY, 1, RK_FOREVER, &sum));
    check_status(rk_table_add(self, table, KEY, 1, RK_FOREVER, &sum), RK_INVALID);
    check_int(rk_int_value(rk_table_get(self, table, KEY)), INT64_MAX);
    rk_table_put(self, table, KEY, rk_float(self, 1));
    check_status(rk_table_add(self, table, KEY, 1, RK_FOREVER, &sum), RK_INVALID);
    check_term(self, rk_reason(self), "invalid");
}

STRESSED_KINDS_TEST(a_match_binds_parts_that_outlive_the_entry) {
    rk_table_put(self, table, KEY,
                 rk_make(self, "{user, 42, #{name => <<\"Ada\">>, tags => [a, {b}], photo => %}}",
                         filled_binary(self, 300, 7)));
    int age = 0;
    const char *name;
    const uint8_t *photo;
    size_t name_size, photo_size;
    rk_term tags = RK_NONE;
    check(!rk_table_match(self, table, rk_atom("other"), "_"));
    check(!rk_table_match(self, table, KEY, "{user, %, #{tags => []}}", &age));
    check(!rk_table_match(self, table, KEY, "{user, %, _}", 41));
    check_int(age, 0);
    check(rk_table_match(self, table, KEY, "{%, %, #{name => %, tags => %, photo => %}}",
                         RK_AS_ATOM("user"), &age, RK_INTO_BYTES(&name, &name_size), &tags,
                         RK_INTO_BYTES(&photo, &photo_size)));
    rk_table_drop(self, table);
    wait_until(self, runtime_stats(self).processes == 1);
    rk_collect(self);
    check_int(age, 42);
    check(name_size == 3 && memcmp(name, "Ada", 3) == 0);
    check(photo_size == 300 && photo[0] == 7 && photo[299] == 7);
    check_term(self, tags, "[a, {b}]");
}

static void read_small_parts(rk_proc *self, rk_term table) {
    rk_term part;
    check(rk_table_match(self, table, KEY, "{%, [1 | _]}", &part));
    check(rk_table_match(self, table, KEY, "{_, %}", (rk_term *)NULL));
    check_term(self, part, "{small}");
    check_range(stats_of(self, rk_self(self)).heap_size, 0, 16384);
}

KINDS_TEST(reading_a_part_leaves_the_rest_uncopied) {
    rk_table_put(self, table, KEY, rk_make(self, "{{small}, %}", count_to(self, 20000)));
    run_apart(self, read_small_parts, table);
}

KINDS_TEST(a_large_binary_is_shared_but_a_small_slice_of_it_is_not) {
    rk_term whole = filled_binary(self, 1 << 20, 3);
    rk_table_put(self, table, KEY, whole);
    check(rk_binary_bytes(rk_table_get(self, table, KEY)) == rk_binary_bytes(whole));
    check_range(memory_of(self, table), 1 << 20, (1 << 20) + 1000);
    rk_table_put(self, table, KEY, rk_binary_slice(self, whole, 10, 100));
    check_equal(self, rk_table_get(self, table, KEY), filled_binary(self, 100, 3));
    check_range(memory_of(self, table), 100, 1000);
}

KINDS_TEST(a_pattern_that_is_made_at_run_time_matches_a_value) {
    rk_pattern *pattern;
    check_ok(rk_pattern_new(self, "{%, %}", (const uint8_t[]){RK_ARG_INT, RK_ARG_INTO_TERM}, 2,
                            &pattern));
    rk_term part = RK_NONE;
    rk_arg args[] = {{.integer = 1}, {.out = &part}};
    check(!rk_table_pattern_match(self, table, KEY, pattern, args));
    rk_table_put(self, table, KEY, rk_make(self, "{1, [a]}"));
    check(rk_table_pattern_match(self, table, KEY, pattern, args));
    check_term(self, part, "[a]");
    args[0].integer = 2;
    check(!rk_table_pattern_match(self, table, KEY, pattern, args));
    rk_pattern_free(pattern);
}

KINDS_TEST(a_limit_refuses_growth_and_nothing_else) {
    const size_t limit = 10000;
    table = rk_table_new(self, &(rk_table_options){.ordered = ordered, .max_memory = limit});
    long count = 0;
    rk_status status;
    while ((status = rk_table_try_put(self, table, rk_int(self, count), rk_int(self, 0), NULL)) ==
           RK_OK)
        count++;
    check_status(status, RK_LIMIT);
    check_term(self, rk_reason(self), "max_memory");
    check_int(rk_table_size(self, table), count);
    check_range(memory_of(self, table), limit - 100, limit);
    rk_term first = rk_int(self, 0);
    check_status(rk_table_add(self, table, KEY, 1, RK_FOREVER, NULL), RK_LIMIT);
    check_status(rk_table_try_put(self, table, first, filled_binary(self, 200, 0), NULL), RK_LIMIT);
    check_ok(rk_table_add(self, table, first, 1, RK_FOREVER, NULL));
    check_term(self, rk_table_take(self, table, first), "1");
    check_ok(rk_table_add(self, table, KEY, 1, RK_FOREVER, NULL));
    rk_table_clear(self, table);
    put_numbers(self, table, 0, count);
}

KINDS_TEST(a_table_grows_and_shrinks) {
    const long count = scaled(ordered ? 20000 : 100000);
    put_numbers(self, table, 0, count);
    check_int(rk_table_size(self, table), count);
    for (long key = 0; key < count; key++)
        if (key % 1000 != 0)
            check(rk_table_delete(self, table, rk_int(self, key)));
    for (long key = 0; key < count; key++)
        check_int(rk_table_has(self, table, rk_int(self, key)), key % 1000 == 0);
    if (!ordered) {
        rk__shared_table *record = rk_resource_get(table, &rk__shared_table_type);
        check_int(((rk__hashed *)record->index)->directory->depth, 0);
    }
}

/* Keys */

/* One of many binaries that have the same rk_hash: its second word cancels its first. */
static rk_term colliding_binary(rk_proc *self, uint64_t n) {
    uint64_t start = rk__hash_word(0, RK_BOX_BYTES) + 16;
    uint64_t words[] = {n, -rk__hash_word(start, n) * 0x9E3779B97F4A7C15};
    return rk_binary(self, words, sizeof words);
}

PROCESS_TEST(keys_that_collide_in_the_public_hash_are_spread) {
    check_int(rk_hash(colliding_binary(self, 1)), rk_hash(colliding_binary(self, 2)));
    rk_term table = rk_table_new(self, NULL);
    for (uint64_t n = 0; n < 2000; n++) {
        rk_term bytes = colliding_binary(self, n);
        rk_table_put(self, table, bytes, RK_NIL);
        rk_table_put(self, table, rk_make(self, "{a, [%]}", bytes), RK_NIL);
        rk_table_put(self, table, rk_make(self, "#{% => 1}", bytes), RK_NIL);
        rk_table_put(self, table, rk_uint(self, n << 40), RK_NIL);
    }
    rk__shared_table *record = rk_resource_get(table, &rk__shared_table_type);
    check_range(((rk__hashed *)record->index)->directory->depth, 5, 7);
}

/* Python 3.11 and later give these for hash(bytes(range(size))) with PYTHONHASHSEED=0. */
TEST(the_hash_of_bytes_is_siphash) {
    const uint8_t bytes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18};
    const rk__hash_key zero = {{0}};
    check_int(rk__siphash(&zero, bytes, 3), 5569996484167262381);
    check_int(rk__siphash(&zero, bytes, 8), -1525574692105212182);
    check_int(rk__siphash(&zero, bytes, 19), 657325654227320089);
}

/* Mistakes */

static rk_term with_entry(rk_proc *self, size_t max_memory) {
    rk_term table = rk_table_new(self, &(rk_table_options){.max_memory = max_memory});
    rk_table_put(self, table, KEY, rk_make(self, "{1}"));
    return table;
}

REFUSAL_TEST(no_table, badarg, "rk_table_get: expected a table", rk_table_get(self, RK_NIL, KEY))
REFUSAL_TEST(unknown_name, badarg, "the name of a table", rk_table_size(self, KEY))
REFUSAL_TEST(no_key, badarg, "expected a key", rk_table_delete(self, with_entry(self, 0), RK_NONE))
REFUSAL_TEST(no_value, badarg, "expected a term",
             rk_table_put(self, with_entry(self, 0), KEY, RK_NONE), 0)
REFUSAL_TEST(no_pattern, badarg, "a pattern",
             rk_table_pattern_match(self, with_entry(self, 0), KEY, NULL, NULL))
REFUSAL_TEST(bare_expiry_of_a_counter, badarg, "bare number",
             !rk_table_add(self, with_entry(self, 0), KEY, 1, (rk_time){.ns = 5}, NULL))
REFUSAL_TEST(put_past_limit, system_limit, "max_memory", with_entry(self, 1))
REFUSAL_TEST(both_conditions, badarg, "both set",
             !rk_table_try_put(self, with_entry(self, 0), KEY, KEY,
                               &(rk_table_put_options){.if_absent = true, .if_present = true}))
REFUSAL_TEST(bare_expiry, badarg, "bare number",
             !rk_table_try_put(self, with_entry(self, 0), KEY, KEY,
                               &(rk_table_put_options){.expiry.ns = 5}))
REFUSAL_TEST(range_of_hashed, badarg, "an ordered table",
             rk_table_begin(self, with_entry(self, 0), &(rk_table_range){.reverse = true}))

/* test_data.c: numbers, tuples and lists. */
#include "refusal.h"

#include <math.h>

STRESSED_TEST(each_term_has_one_type) {
    static const rk_resource_type thing = {.name = "thing"};
    static const char large[100];
    static bool (*const tests[])(rk_term) = {rk_is_none, rk_is_int,      rk_is_float, rk_is_atom,
                                             rk_is_ref,  rk_is_resource, rk_is_pid,   rk_is_tuple,
                                             rk_is_map,  rk_is_list,     rk_is_binary};
    const struct {
        rk_term term;
        rk_type type;
    } samples[] = {
        {RK_NONE, RK_TYPE_NONE},
        {rk_int(self, -1), RK_TYPE_INT},
        {rk_int(self, INT64_MIN), RK_TYPE_INT},
        {rk_float(self, 0), RK_TYPE_FLOAT},
        {rk_atom("a"), RK_TYPE_ATOM},
        {rk_make_ref(self), RK_TYPE_REF},
        {rk_alias(self), RK_TYPE_REF},
        {rk_resource_new(self, &thing, 0, 0), RK_TYPE_RESOURCE},
        {rk_self(self), RK_TYPE_PID},
        {rk_tuple(self, 0, NULL), RK_TYPE_TUPLE},
        {rk_map_new(self), RK_TYPE_MAP},
        {RK_NIL, RK_TYPE_LIST},
        {rk_cons(self, RK_NIL, rk_atom("improper")), RK_TYPE_LIST},
        {rk_text(self, ""), RK_TYPE_BINARY},
        {rk_binary(self, large, sizeof large), RK_TYPE_BINARY},
    };
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        rk_term term = samples[i].term;
        check_int(rk_type_of(term), samples[i].type);
        for (size_t type = 0; type < sizeof tests / sizeof *tests; type++)
            check_int(tests[type](term), type == (size_t)samples[i].type);
        check_int(rk_is_nil(term) + rk_is_cons(term), rk_is_list(term));
    }
}

STRESSED_TEST(integers_keep_all_64_bits) {
    for (unsigned bit = 0; bit < 64; bit++) {
        for (uint64_t near = 0; near < 3; near++) {
            uint64_t value = ((uint64_t)1 << bit) - 1 + near;
            check(rk_uint_value(rk_uint(self, value)) == value);
            check_int(rk_int_value(rk_int(self, (int64_t)value)), value);
            check_int(rk_int_value(rk_int(self, (int64_t)-value)), -value);
            check_int(rk_equal(rk_int(self, (int64_t)value), rk_uint(self, value)),
                      value <= INT64_MAX);
        }
    }
    check(rk_uint_value(rk_uint(self, UINT64_MAX)) == UINT64_MAX);
}

STRESSED_TEST(floats_keep_their_value) {
    check(rk_float_value(rk_float(self, 0.1)) == 0.1);
    check(signbit(rk_float_value(rk_float(self, -0.0))));
    check(isinf(rk_float_value(rk_float(self, INFINITY))));
    check(isnan(rk_float_value(rk_float(self, NAN))));
}

STRESSED_TEST(tuples_are_built_read_and_copied) {
    rk_term x = rk_float(self, 1.5);
    rk_term pair = rk_tuple2(self, x, rk_atom("b"));
    check_term(self, rk_tuple3(self, pair, RK_NIL, x), "{{1.5, b}, [], 1.5}");
    rk_term four = rk_tuple4(self, x, RK_NIL, rk_int(self, 3), pair);
    check_int(rk_arity(four), 4);
    check_equal(self, rk_element(four, 3), pair);
    check_term(self, rk_set_element(self, pair, 0, four), "{{1.5, [], 3, {1.5, b}}, b}");
    check_term(self, pair, "{1.5, b}");
    check_term(self, rk_tuple_to_list(self, pair), "[1.5, b]");
    check_term(self, rk_tuple_from_list(self, RK_NIL), "{}");
}

STRESSED_TEST(lists_are_built_read_and_copied) {
    rk_term list = rk_make(self, "[3.5, a, {}]");
    check_int(rk_length(list), 3);
    check_term(self, rk_head(list), "3.5");
    check_term(self, rk_tail(list), "[a, {}]");
    check_term(self, rk_reverse(self, list), "[{}, a, 3.5]");
    check_term(self, rk_append(self, list, list), "[3.5, a, {}, 3.5, a, {}]");
    check_term(self, rk_append(self, list, rk_atom("z")), "[3.5, a, {} | z]");
    check_term(self, rk_append(self, RK_NIL, rk_atom("z")), "z");
    check_term(self, rk_list(self, 0, NULL), "[]");
}

STRESSED_TEST(loops_over_lists_nest_and_break) {
    rk_term seen = RK_NIL;
    RK_FOR_EACH(row, rk_make(self, "[[1, 2], [], [3, stop, 4], [5]]")) {
        RK_FOR_EACH(item, row) {
            if (rk_is_atom(item))
                break;
            seen = rk_cons(self, item, seen);
        }
    }
    check_term(self, seen, "[5, 3, 2, 1]");
}

STRESSED_TEST(a_root_array_is_read_after_it_has_moved) {
    enum {
        COUNT = 1100
    };
    static rk_term items[COUNT];
    rk_root_add(self, items, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        items[i] = i % 8 ? rk_uint(self, i) : rk_float(self, (double)i);
    rk_term list = rk_list(self, COUNT, items);
    rk_term tuple = rk_tuple(self, COUNT, items);
    rk_root_remove(self, items);
    check_equal(self, rk_tuple_to_list(self, tuple), list);
    for (size_t i = 0; i < COUNT; i++)
        check_int(rk_compare(rk_element(tuple, i), rk_uint(self, i)), 0);
}

STRESSED_TEST(sorting_is_stable) {
    check_term(self, rk_sort(self, rk_make(self, "[b, 1.0, {}, 2, 1, a, 1.0, 0]")),
               "[0, 1.0, 1, 1.0, 2, a, b, {}]");
    for (int64_t count = 0; count < 40; count++) {
        rk_term shuffled = RK_NIL;
        rk_term sorted = RK_NIL;
        for (int64_t i = count; i-- > 0;) {
            shuffled = rk_cons(self, rk_int(self, i * 47 % count), shuffled);
            sorted = rk_cons(self, rk_int(self, i), sorted);
        }
        check_equal(self, rk_sort(self, shuffled), sorted);
    }
}

PROCESS_TEST(a_list_may_be_a_million_long) {
    rk_term list = RK_NIL;
    for (int i = 0; i < 1000000; i++)
        list = rk_cons(self, rk_int(self, i), list);
    check_int(rk_length(list), 1000000);
    check(rk_equal(rk_sort(self, list), rk_reverse(self, list)));
    rk_term tuple = rk_tuple_from_list(self, list);
    check_term(self, rk_element(tuple, 999999), "0");
    check(rk_hash(rk_tuple_to_list(self, tuple)) == rk_hash(list));
}

PROCESS_TEST(integers_of_any_spread_are_sorted) {
    for (int bits = 1; bits <= 64; bits += bits < 60 ? 7 : 1) {
        rk_term list = RK_NIL;
        uint64_t sum = 0;
        for (size_t count = 90 + random_below(300); count > 0; count--) {
            list = rk_cons(self, rk_int(self, (int64_t)random_bits() >> (64 - bits)), list);
            sum += rk_hash(rk_head(list));
        }
        int64_t previous = INT64_MIN;
        RK_FOR_EACH(item, rk_sort(self, list)) {
            check(rk_int_value(item) >= previous);
            previous = rk_int_value(item);
            sum -= rk_hash(item);
        }
        check_int(sum, 0);
    }
}

STRESSED_TEST(lists_of_several_runs_are_appended_and_sent_whole) {
    static const int lengths[] = {127, 128, 129, 256, 700};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        rk_term list = RK_NIL, expected = rk_make(self, "[{x}, 1, 2 | y]"), tail = expected;
        for (int item = 0; item < lengths[i]; item++) {
            list = rk_cons(self, rk_int(self, item), list);
            expected = rk_cons(self, rk_int(self, item), expected);
        }
        rk_send(self, rk_self(self), rk_append(self, list, tail));
        check_equal(self, rk_receive(self, RK_FOREVER), expected);
        check_equal(self, rk_freeze(self, expected), expected);
    }
}

REFUSAL_TEST(an_int_past_int64, badarg, "fits int64_t, got 9223372036854775808",
             rk_int_value(rk_uint(self, (uint64_t)INT64_MAX + 1)))
REFUSAL_TEST(a_negative_uint, badarg, "fits uint64_t, got -1", rk_uint_value(rk_int(self, -1)))
REFUSAL_TEST(a_float_as_an_int, badarg, "rk_int_value: expected an integer",
             rk_int_value(rk_float(self, 1)))
REFUSAL_TEST(an_int_as_a_float, badarg, "rk_float_value: expected a float, got 1",
             rk_float_value(rk_int(self, 1)))
REFUSAL_TEST(an_element_of_a_list, badarg, "rk_element: expected a tuple, got []",
             rk_element(RK_NIL, 0))
REFUSAL_TEST(an_element_past_the_end, badarg, "an index below 2, got 2",
             rk_element(rk_tuple2(self, RK_NIL, RK_NIL), 2))
REFUSAL_TEST(the_arity_of_none, badarg, "rk_arity: expected a tuple, got RK_NONE",
             rk_arity(RK_NONE))
REFUSAL_TEST(none_in_a_triple, badarg, "rk_tuple3: expected a term",
             rk_tuple3(self, RK_NIL, RK_NIL, RK_NONE))
REFUSAL_TEST(none_in_a_tuple, badarg, "rk_tuple: expected a term", rk_tuple(self, 1, &RK_NONE))
REFUSAL_TEST(none_in_a_list, badarg, "rk_list: expected a term", rk_list(self, 1, &RK_NONE))
REFUSAL_TEST(none_as_a_tail, badarg, "rk_cons: expected a term", rk_cons(self, RK_NIL, RK_NONE))
REFUSAL_TEST(the_head_of_nil, badarg, "rk_head: expected a non-empty list", rk_head(RK_NIL))
REFUSAL_TEST(the_tail_of_nil, badarg, "rk_tail: expected a non-empty list", rk_tail(RK_NIL))
REFUSAL_TEST(the_length_of_an_improper_list, badarg, "rk_length: expected a proper list",
             rk_length(rk_make(self, "[a | b]")))
REFUSAL_TEST(reversing_an_improper_list, badarg, "rk_reverse: expected a proper list",
             rk_reverse(self, rk_make(self, "[a | b]")))

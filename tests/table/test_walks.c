/* Walks, alone and beside writers. */
#include "table/kinds.h"

#include <stdatomic.h>

static rk_term keys_in(rk_proc *self, rk_term table, rk_table_range range) {
    rk_term keys = RK_NIL, key;
    for (rk_table_cursor at = rk_table_begin(self, table, &range);
         rk_table_next(self, &at, &key, NULL);)
        keys = rk_cons(self, key, keys);
    return rk_reverse(self, keys);
}

STRESSED_KINDS_TEST(a_walk_gives_each_entry_once) {
    check_term(self, keys_in(self, table, (rk_table_range){0}), "[]");
    const long count = under_stress() ? 100 : 3000;
    for (long n = 1; n <= count; n++)
        rk_table_put(self, table, rk_int(self, n), count_to(self, n % 50 == 0 ? n : 1));
    RK_FOR_EACH_ENTRY(self, key, value, table)
    check_int(rk_length(value), rk_int_value(key) % 50 == 0 ? rk_int_value(key) : 1);
    rk_term keys = keys_in(self, table, (rk_table_range){0});
    check_equal(self, ordered ? keys : rk_sort(self, keys), count_to(self, count));
}

static void check_range_keys(rk_proc *self, rk_term table, rk_table_range range, const char *keys) {
    check_term(self, keys_in(self, table, range), keys);
    range.reverse = true;
    check_term(self, rk_reverse(self, keys_in(self, table, range)), keys);
}

STRESSED_TEST(a_range_has_its_lower_bound_but_not_its_upper) {
    rk_term table = rk_table_new(self, &(rk_table_options){.ordered = true});
    RK_FOR_EACH(key, rk_make(self, "[{b, 2}, 30, <<1>>, 1.5, {b, 1}, 10, a, 20, {c, 0}]"))
        rk_table_put(self, table, key, key);
    const struct {
        rk_table_range range;
        const char *keys;
    } cases[] = {
        {{.low = RK_NONE}, "[1.5, 10, 20, 30, a, {b, 1}, {b, 2}, {c, 0}, <<1>>]"},
        {{.low = rk_int(self, 10), .high = rk_int(self, 30)}, "[10, 20]"},
        {{.low = rk_int(self, 11), .high = rk_int(self, 31)}, "[20, 30]"},
        {{.high = rk_int(self, 10)}, "[1.5]"},
        {{.low = rk_int(self, 30), .high = rk_int(self, 10)}, "[]"},
        {{.low = rk_make(self, "{b, 0}"), .high = rk_make(self, "{c, 0}")}, "[{b, 1}, {b, 2}]"},
        {{.low = rk_make(self, "<<1>>")}, "[<<1>>]"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        check_range_keys(self, table, cases[i].range, cases[i].keys);
}

STRESSED_TEST(numbers_are_ordered_and_bounded_by_value_and_level_keys_stay_apart) {
    rk_term table = rk_table_new(self, &(rk_table_options){.ordered = true});
    RK_FOR_EACH(key, rk_make(self, "[3.0, {1, b}, 10, 2.0, 2.5, {1.0, b}, 1, 3, {1.0, a}, 2, 1.5]"))
        rk_table_put(self, table, key, key);
    check_range_keys(self, table, (rk_table_range){0},
                     "[1, 1.5, 2, 2.0, 2.5, 3, 3.0, 10, {1.0, a}, {1, b}, {1.0, b}]");
    RK_FOR_EACH(bounds, rk_make(self, "[{2, 2.6}, {2, 3}, {2.0, 3.0}]"))
        check_range_keys(self, table,
                         (rk_table_range){rk_element(bounds, 0), rk_element(bounds, 1)},
                         "[2, 2.0, 2.5]");
    RK_FOR_EACH_ENTRY(self, key, value, table) {
        check_equal(self, rk_table_take(self, table, key), key);
    }
    check_int(rk_table_size(self, table), 0);
}

KINDS_TEST(a_walk_may_delete_what_it_meets) {
    put_numbers(self, table, 0, 3000);
    RK_FOR_EACH_ENTRY(self, key, value, table)
    check(rk_table_delete(self, table, key));
    check_int(rk_table_size(self, table), 0);
}

static void note_turn(rk_proc *self, rk_term table) {
    rk_table_put(self, table, rk_atom("ran"), RK_NIL);
}

PROCESS_TEST_WITH(a_walk_gives_way, .schedulers = 1) {
    rk_term table = rk_table_new(self, NULL), notes = rk_table_new(self, NULL);
    put_numbers(self, table, 0, 10000);
    rk_yield(self);
    rk_spawn(self, note_turn, notes);
    keys_in(self, table, (rk_table_range){0});
    check_int(rk_table_size(self, notes), 1);
}

enum {
    KEYS = 6000,
    STEADY_EVERY = 30 /* the keys that are multiples of this are never deleted */
};

static _Atomic long rounds;

/* Grows and shrinks the table, and keeps replacing the steady keys' values with the round. */
static void churn(rk_proc *self, rk_term table) {
    for (long round = 1;; atomic_store(&rounds, round++)) {
        for (long key = 0; key < KEYS; key++) {
            if (key % STEADY_EVERY == 0 || round % 2)
                rk_table_put(self, table, rk_int(self, key), rk_make(self, "{%}", round));
            else
                rk_table_delete(self, table, rk_int(self, key));
        }
    }
}

static void check_one_walk(rk_proc *self, rk_term table, bool ordered, bool reverse) {
    bool seen[KEYS] = {0};
    long finished = atomic_load(&rounds), last = reverse ? KEYS : -1;
    rk_table_cursor cursor = rk_table_begin(self, table, &(rk_table_range){.reverse = reverse});
    for (rk_term key, value; rk_table_next(self, &cursor, &key, &value);) {
        long n = rk_int_value(key);
        check(!seen[n] && rk_int_value(rk_element(value, 0)) >= finished);
        check(!ordered || (reverse ? n < last : n > last));
        seen[last = n] = true;
    }
    for (long n = 0; n < KEYS; n += STEADY_EVERY)
        check(seen[n]);
}

KINDS_TEST(a_walk_keeps_its_promises_while_the_table_grows_and_shrinks) {
    rk_term ref, churner = rk_spawn_with(self, churn, table,
                                         &(rk_spawn_options){.own_thread = true, .monitor = &ref});
    wait_until(self, atomic_load(&rounds) > 0);
    for (long walk = 0; walk < 4 || atomic_load(&rounds) < 3 + scaled(12); walk++)
        check_one_walk(self, table, ordered, ordered && walk % 2);
    rk_send_exit(self, churner, rk_atom("kill"));
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, killed}", ref));
}

/* test_items.c: building tuples, lists and maps from any number of items. */
#include "refusal.h"

/* Gathers `{I}` for I from 0, and returns the same as a list. */
static rk_term gather(rk_proc *self, rk_items *items, size_t count) {
    rk_term reversed = RK_NIL;
    for (size_t i = 0; i < count; i++) {
        rk_items_add(self, items, rk_make(self, "{%}", i));
        reversed = rk_make(self, "[{%} | %]", i, reversed);
    }
    check_int(items->count, count);
    return rk_reverse(self, reversed);
}

STRESSED_TEST(items_keep_their_order_and_can_be_gathered_again) {
    static const size_t counts[] = {0, 1, 15, 16, 17, 32, 50, 1024, 100001};
    rk_items items = {0};
    for (size_t i = 0; i < (under_stress() ? 7 : 9); i++) {
        rk_term expected = gather(self, &items, counts[i]);
        check_equal(self, rk_items_list(self, &items), expected);
    }
}

STRESSED_TEST(the_last_of_equal_keys_wins) {
    rk_items items = {0};
    check_term(self, rk_items_map(self, &items), "#{}");
    rk_term expected = rk_map_new(self);
    for (int i = 0; i < 200; i++) {
        rk_term key = rk_make(self, "{%}", random_below(80));
        rk_items_add(self, &items, key);
        rk_items_add(self, &items, rk_int(self, i));
        expected = rk_map_put(self, expected, key, rk_int(self, i));
    }
    check_equal(self, rk_items_map(self, &items), expected);
    check_int(items.count, 0);
}

static void key_alone(rk_proc *self) {
    rk_items items = {0};
    gather(self, &items, 3);
    rk_items_map(self, &items);
}

REFUSAL_TEST(a_key_with_no_value, badarg, "a value for each key, got 3 items", key_alone(self))
REFUSAL_TEST(none_as_an_item, badarg, "rk_items_add: expected a term",
             rk_items_add(self, &(rk_items){0}, RK_NONE))
REFUSAL_TEST(a_changed_count, badarg, "rk_items_list: the count of the items was changed to 40",
             rk_items_list(self, &(rk_items){.count = 40}))

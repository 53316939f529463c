/* test_map.c: maps, against a plain array and against the invariants of their tree. */
#include "refusal.h"

#include "term/map/map.h"

static void check_tree(rk_term node, bool root) {
    size_t width = rk__map_width(node);
    unsigned height = rk__map_height(node);
    check_range(width, !root ? RK_MAP_WIDTH / 4 : height > 0 ? 2 : 0, RK_MAP_WIDTH);
    size_t size = height > 0 ? 0 : width;
    for (size_t i = 0; height > 0 && i < width; i++) {
        rk_term child = rk__field(node, 2 * i + 1);
        check_int(rk__map_height(child), height - 1);
        check(rk_equal(rk__field(node, 2 * i), rk__field(child, 0)));
        check_tree(child, false);
        size += rk_map_size(child);
    }
    check_int(rk_map_size(node), size);
}

enum {
    KEYS = 3000
};

/* Keys of five types, which rise with `number`. */
static rk_term key_of(rk_proc *self, size_t number) {
    char name[16];
    snprintf(name, sizeof name, "key_%05zu", number);
    switch (number * 5 / KEYS) {
    case 0:
        return rk_uint(self, number);
    case 1:
        return rk_float(self, (double)number - KEYS * 0.2);
    case 2:
        return rk_atom(name);
    case 3:
        return rk_tuple2(self, RK_NIL, rk_uint(self, number));
    default:
        return rk_text(self, name);
    }
}

/* In the model, zero stands for a key that is absent. */
static void check_model(rk_proc *self, rk_term map, const uint16_t model[static KEYS]) {
    check_tree(map, true);
    rk_map_cursor cursor = rk_map_begin(map);
    for (size_t i = 0; i < KEYS; i++) {
        rk_term key;
        rk_term value;
        if (model[i] == 0)
            continue;
        check(rk_map_next(&cursor, &key, &value));
        check_equal(self, key, key_of(self, i));
        check_int(rk_int_value(value), model[i]);
    }
    check(!rk_map_next(&cursor, NULL, NULL));
}

STRESSED_TEST(updates_agree_with_a_model_and_leave_old_maps_alone) {
    const size_t steps = under_stress() ? 300 : 20000;
    const size_t stride = under_stress() ? 20 : 1;
    static const uint64_t puts_in_ten[] = {9, 5, 0, 7, 1};
    uint16_t model[KEYS] = {0};
    rk_term map = rk_map_new(self);
    for (size_t phase = 0; phase < RK_COUNT_OF(puts_in_ten); phase++) {
        rk_term old = map;
        uint16_t old_model[KEYS];
        memcpy(old_model, model, sizeof model);
        for (size_t step = 0; step < steps; step++) {
            size_t number = random_below(KEYS / stride) * stride;
            rk_term key = key_of(self, number);
            rk_term value = rk_map_get(map, key);
            check_int(rk_is_none(value) ? 0 : rk_int_value(value), model[number]);
            bool put = random_below(10) < puts_in_ten[phase];
            model[number] = put ? (uint16_t)(1 + random_below(1000)) : 0;
            map = put ? rk_map_put(self, map, key, rk_int(self, model[number]))
                      : rk_map_remove(self, map, key);
            if (step % 100 == 0)
                check_tree(map, true);
        }
        check_model(self, map, model);
        check_model(self, old, old_model);
    }
}

/* Enough keys for a put to copy its branches ahead, and for collections to come in its midst. */
PROCESS_TEST(scattered_puts_in_a_deep_tree_keep_it_sound_and_leave_old_maps_alone) {
    const int64_t count = 1 << 16, half = count / 2;
    rk_term map = rk_map_new(self), first = map;
    for (int64_t round = 0; round < 2; round++) {
        first = map;
        for (int64_t i = 0; i < count; i++) {
            int64_t key = 2 * (i * 40503 % count - half);
            map = rk_map_put(self, map, rk_int(self, key), rk_int(self, key + round));
        }
        check_tree(map, true);
    }
    for (int64_t key = -count - 1; key <= count; key++) {
        bool is_there = key % 2 == 0 && key < count;
        rk_term now = rk_map_get(map, rk_int(self, key));
        rk_term before = rk_map_get(first, rk_int(self, key));
        check(is_there ? rk_int_value(now) == key + 1 && rk_int_value(before) == key
                       : rk_is_none(now) && rk_is_none(before));
    }
    for (int64_t key = -count - 1; key > -count - 100; key--) {
        map = rk_map_put(self, map, rk_int(self, key), RK_NIL);
        check_int(rk_int_value(rk__field(map, 0)), key);
    }
    check_tree(map, true);
}

STRESSED_TEST(bulk_building_agrees_with_putting) {
    static const size_t counts[] = {0, 1, 2, 6, 16, 17, 33, 100, 256, 257, 4097};
    static rk_term pairs[2 * 4097];
    for (size_t round = 0; round < RK_COUNT_OF(counts) - (under_stress() ? 3 : 0); round++) {
        size_t count = counts[round];
        rk_root_add(self, pairs, RK_COUNT_OF(pairs));
        rk_term expected = rk_map_new(self);
        for (size_t i = 0; i < count; i++) {
            rk_term key = key_of(self, random_below(count) * KEYS / count);
            pairs[2 * i] = key;
            pairs[2 * i + 1] = rk_uint(self, i);
            expected = rk_map_put(self, expected, key, rk_uint(self, i));
        }
        rk_term map = rk_map(self, count, pairs);
        rk_root_remove(self, pairs);
        memset(pairs, 0, sizeof pairs);
        check_tree(map, true);
        check_equal(self, map, expected);
        check(rk_hash(map) == rk_hash(expected));
        check_equal(self, rk_map_from_list(self, rk_map_to_list(self, map)), expected);
    }
}

PROCESS_TEST(sorted_pairs_of_any_count_make_a_sound_tree) {
    static rk_term pairs[2 * 4200];
    for (size_t i = 0; i < RK_COUNT_OF(pairs); i++)
        pairs[i] = rk_uint(self, i / 2);
    for (size_t count = 0; count <= 4200; count += count < 600 || count > 4090 ? 1 : 10) {
        rk_term map = rk_map(self, count, pairs);
        check_tree(map, true);
        check_int(rk_map_size(map), count);
    }
}

PROCESS_TEST(a_map_may_have_a_million_keys) {
    enum {
        COUNT = 1000000
    };
    rk_term list = RK_NIL;
    for (int i = COUNT; i-- > 0;)
        list = rk_cons(self, rk_tuple2(self, rk_int(self, 2 * i), rk_int(self, i)), list);
    rk_term map = rk_map_from_list(self, list);
    rk_term changed = map;
    for (int i = 0; i < COUNT; i += 50) {
        changed = rk_map_put(self, changed, rk_int(self, 2 * i + 1), RK_NIL);
        changed = rk_map_remove(self, changed, rk_int(self, 2 * i));
    }
    check_tree(changed, true);
    check_int(rk_map_size(changed), COUNT);
    check_int(rk_compare(map, changed), -1);
    check_term(self, rk_map_get(changed, rk_int(self, 101)), "[]");
    check(rk_is_none(rk_map_get(changed, rk_int(self, 100))));
    int64_t next = 0;
    RK_FOR_EACH_PAIR(key, value, map)
        check(rk_int_value(key) == 2 * next && rk_int_value(value) == next++);
    check_int(next, COUNT);
}

PROCESS_TEST(large_maps_compare_all_keys_before_any_value) {
    rk_term map = rk_map_new(self);
    for (int i = 0; i < 100; i++)
        map = rk_map_put(self, map, rk_int(self, i), rk_int(self, 0));
    rk_term high_value = rk_map_put(self, map, rk_int(self, 0), rk_int(self, 1));
    rk_term high_key = rk_map_put(self, rk_map_remove(self, map, rk_int(self, 99)), RK_NIL, RK_NIL);
    check_int(rk_compare(map, high_value), -1);
    check_int(rk_compare(high_value, high_key), -1);
    check_int(rk_compare(rk_map_put(self, map, rk_int(self, 99), rk_int(self, 1)), map), 1);
}

/* A map of the same pairs, whose tree has another shape. */
static rk_term rebuilt(rk_proc *self, rk_term map) {
    return rk_map_from_list(self, rk_map_to_list(self, map));
}

static rk_term random_map(rk_proc *self, size_t puts, int value) {
    rk_term map = rk_map_new(self);
    while (puts-- > 0)
        map = rk_map_put(self, map, key_of(self, random_below(KEYS)), rk_int(self, value));
    return map;
}

PROCESS_TEST(one_changed_value_shows_whatever_the_shapes) {
    rk_term map = random_map(self, 5000, 1), twin = rebuilt(self, map);
    check(rk_equal(map, twin) && rk_hash(map) == rk_hash(twin));
    RK_FOR_EACH_PAIR(key, value, map) {
        if (random_below(20) != 0)
            continue;
        rk_term higher = rk_map_put(self, map, key, rk_int(self, 2));
        check_int(rk_compare(map, higher), -1);
        check_int(rk_compare(higher, twin), 1);
        check_int(rk_compare(rk_tuple2(self, twin, twin), rk_tuple2(self, map, higher)), -1);
        check(rk_hash(higher) != rk_hash(map));
    }
}

/* Walking each version whole would take billions of steps. */
PROCESS_TEST(versions_of_a_map_share_their_walk) {
    const int64_t size = scaled(300000);
    rk_items pairs = {0};
    for (int64_t i = 0; i < 2 * size; i++)
        rk_items_add(self, &pairs, rk_int(self, i / 2));
    rk_term map = rk_items_map(self, &pairs), histories[2] = {RK_NIL, RK_NIL};
    rk_term maps[2] = {map, rk_map_remove(self, rk_map_put(self, map, RK_NIL, RK_NIL), RK_NIL)};
    for (int64_t version = 0; version < size / 100; version++) {
        rk_term key = rk_uint(self, random_below((uint64_t)size));
        for (size_t side = 0; side < 2; side++) {
            maps[side] = rk_map_put(self, maps[side], key, rk_int(self, version));
            histories[side] = rk_cons(self, maps[side], histories[side]);
        }
    }
    check(rk_equal(histories[0], histories[1]));
    check(rk_hash(histories[0]) == rk_hash(histories[1]));
}

PROCESS_TEST(merging_agrees_with_putting) {
    static const size_t sizes[] = {0, 10, 40, 2000};
    for (size_t i = 0; i < 16; i++) {
        rk_term map = random_map(self, sizes[i / 4], 1),
                overrides = random_map(self, sizes[i % 4], 2);
        rk_term merged = rk_map_merge(self, map, overrides);
        RK_FOR_EACH_PAIR(key, value, overrides)
            map = rk_map_put(self, map, key, value);
        check_tree(merged, true);
        check_equal(self, merged, map);
    }
}

STRESSED_TEST(the_second_map_wins_a_merge) {
    rk_term small = rk_make(self, "#{a => 1, z => 1}");
    rk_term large = rk_make(self, "#{a => 2, b => 2, c => 2}");
    check_term(self, rk_map_merge(self, small, large), "#{a => 2, b => 2, c => 2, z => 1}");
    check_term(self, rk_map_merge(self, large, small), "#{a => 1, b => 2, c => 2, z => 1}");
}

STRESSED_TEST(a_loop_over_a_map_can_break) {
    rk_term seen = RK_NIL;
    RK_FOR_EACH_PAIR(key, value, rk_make(self, "#{c => stop, b => 2, a => 1, d => 4}")) {
        if (rk_is_atom(value))
            break;
        seen = rk_cons(self, key, seen);
    }
    check_term(self, seen, "[b, a]");
}

REFUSAL_TEST(getting_from_a_list, badarg, "rk_map_get: expected a map, got []",
             rk_map_get(RK_NIL, RK_NIL))
REFUSAL_TEST(none_as_a_value, badarg, "rk_map_put: expected a term",
             rk_map_put(self, rk_map_new(self), RK_NIL, RK_NONE))
REFUSAL_TEST(none_in_pairs, badarg, "rk_map: expected a term",
             rk_map(self, 1, (rk_term[]){RK_NIL, RK_NONE}))
REFUSAL_TEST(a_list_of_other_than_pairs, badarg, "expected {Key, Value}, got {b}",
             rk_map_from_list(self, rk_make(self, "[{a, 1}, {b}]")))

/* map_bulk.c: whole maps at a time: building one from pairs, walking one, and merging two. */
#include "rookery/heap.h"
#include "term/core/sort.h"
#include "term/map/map.h"

size_t rk__map_sort_flat(size_t count, const rk_term *pairs, rk_term *sorted) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        rk_term key = pairs[2 * i];
        rk_term value = pairs[2 * i + 1];
        size_t at = kept;
        int order = 1;
        while (at > 0 && (order = rk__order(key, sorted[2 * at - 2], RK_AS_KEYS)) < 0)
            at--;
        if (order == 0) {
            sorted[2 * at - 1] = value;
            continue;
        }
        for (size_t j = kept++; j > at; j--)
            memcpy(&sorted[2 * j], &sorted[2 * j - 2], 2 * sizeof *sorted);
        sorted[2 * at] = key;
        sorted[2 * at + 1] = value;
    }
    return kept;
}

/* A tree of `height` for sorted pairs, shared evenly among the fewest children that can hold them
 * at `per_child` each. The recursion is no deeper than the tree. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static rk_term build(rk_proc *self, size_t count, const rk_term *pairs, unsigned height,
                     size_t per_child) {
    if (height == 0)
        return rk__map_node(self, 0, count, pairs);
    rk_term children[2 * RK_MAP_WIDTH];
    size_t width = (count + per_child - 1) / per_child;
    for (size_t i = 0; i < width; i++) {
        size_t start = count * i / width;
        size_t end = count * (i + 1) / width;
        rk_term child =
            build(self, end - start, pairs + 2 * start, height - 1, per_child / RK_MAP_WIDTH);
        children[2 * i] = rk__field(child, 0);
        children[2 * i + 1] = child;
    }
    return rk__map_node(self, height, width, children);
}

static rk_term from_sorted(rk_proc *self, size_t count, const rk_term *pairs) {
    unsigned height = 0;
    size_t per_child = 1;
    for (; per_child * RK_MAP_WIDTH < count; height++)
        per_child *= RK_MAP_WIDTH;
    return build(self, count, pairs, height, per_child);
}

rk_term rk__map_from_space(rk_proc *self, size_t count, rk_term *pairs, rk_term space) {
    rk__sort(pairs, count, 2, RK_AS_KEYS);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && rk_equal(pairs[2 * i], pairs[2 * i + 2]))
            continue;
        memmove(&pairs[2 * kept++], &pairs[2 * i], 2 * sizeof *pairs);
    }
    rk_term map = from_sorted(self, kept, pairs);
    RK_KEEP_ALIVE(space);
    return map;
}

static bool keys_ascend(size_t count, const rk_term *pairs) {
    for (size_t i = 1; i < count; i++)
        if (rk__order(pairs[2 * i - 2], pairs[2 * i], RK_AS_KEYS) >= 0)
            return false;
    return true;
}

rk_term rk__map_from_pairs(rk_proc *self, size_t count, const rk_term *pairs) {
    if (count <= RK_MAP_WIDTH) {
        rk_term flat[2 * RK_MAP_WIDTH];
        return rk__map_node(self, 0, rk__map_sort_flat(count, pairs, flat), flat);
    }
    if (keys_ascend(count, pairs))
        return from_sorted(self, count, pairs);
    rk_term space;
    rk_term *copy = rk__sort_space(self, 2 * count, &space);
    memcpy(copy, pairs, 2 * count * sizeof *pairs);
    return rk__map_from_space(self, count, copy, space);
}

rk_term rk_map_new(rk_proc *self) {
    return rk__map_node(self, 0, 0, NULL);
}

rk_term rk_map(rk_proc *self, size_t count, const rk_term *pairs) {
    rk__check_terms(__func__, 2 * count, pairs);
    return rk__map_from_pairs(self, count, pairs);
}

rk_term rk_map_from_list(rk_proc *self, rk_term list) {
    size_t count = rk__length(__func__, "a proper list", list);
    rk_term space;
    rk_term *pairs = rk__sort_space(self, 2 * count, &space);
    for (size_t i = 0; i < count; i++, list = rk__tail(list)) {
        rk_term pair = rk__head(list);
        RK_CHECK_ARGUMENT(rk_is_tuple(pair) && rk__field_count(pair) == 2, "{Key, Value}", pair);
        memcpy(&pairs[2 * i], rk__fields(pair), 2 * sizeof *pairs);
    }
    return rk__map_from_space(self, count, pairs, space);
}

/* The words of a cursor. The pointer pins the flat map that it points into; the counts are small
 * integers, so that they look like no pointer. */
enum {
    CURSOR_MAP,
    CURSOR_DONE,
    CURSOR_RUN_END,
    CURSOR_NEXT_PAIR
};

rk_map_cursor rk_map_begin(rk_term map) {
    RK_CHECK_MAP(map);
    return (rk_map_cursor){{map, rk__small(0), rk__small(0)}};
}

bool rk_map_next(rk_map_cursor *cursor, rk_term *key, rk_term *value) {
    rk_term *state = cursor->opaque;
    RK_CHECK_MAP(state[CURSOR_MAP]);
    int64_t done = rk__small_value(state[CURSOR_DONE]);
    const rk_term *pair = (const rk_term *)rk__address(state[CURSOR_NEXT_PAIR]);
    if (rk__same(state[CURSOR_DONE], state[CURSOR_RUN_END])) {
        if ((size_t)done == rk__map_size(state[CURSOR_MAP]))
            return false;
        size_t count;
        pair = rk__map_run(state[CURSOR_MAP], (size_t)done, &count);
        state[CURSOR_RUN_END] = rk__small(done + (int64_t)count);
    }
    state[CURSOR_DONE] = rk__small(done + 1);
    state[CURSOR_NEXT_PAIR] = rk__boxed_at(pair + 2);
    if (key)
        *key = pair[0];
    if (value)
        *value = pair[1];
    return true;
}

rk_term rk_map_to_list(rk_proc *self, rk_term map) {
    RK_CHECK_MAP(map);
    rk_items pairs = {0};
    RK_FOR_EACH_PAIR(key, value, map)
        rk_items_add(self, &pairs, rk_tuple2(self, key, value));
    return rk_items_list(self, &pairs);
}

/* Walks both maps in order, and builds a new tree. */
static rk_term merge_in_order(rk_proc *self, rk_term map, rk_term overrides) {
    size_t room = rk__map_size(map) + rk__map_size(overrides);
    rk_term space;
    rk_term *pairs = rk__sort_space(self, room, &space), *out = pairs; /* both halves are used */
    rk_map_cursor cursor = rk_map_begin(map);
    rk_term old[2];
    bool has_old = rk_map_next(&cursor, &old[0], &old[1]);
    RK_FOR_EACH_PAIR(key, value, overrides) {
        for (int order; has_old && (order = rk__order(old[0], key, RK_AS_KEYS)) <= 0;) {
            if (order < 0)
                out = mempcpy(out, old, sizeof old);
            has_old = rk_map_next(&cursor, &old[0], &old[1]);
        }
        *out++ = key;
        *out++ = value;
    }
    for (; has_old; has_old = rk_map_next(&cursor, &old[0], &old[1]))
        out = mempcpy(out, old, sizeof old);
    rk_term merged = from_sorted(self, (size_t)(out - pairs) / 2, pairs);
    RK_KEEP_ALIVE(space);
    return merged;
}

/* A much smaller map is added to the larger a key at a time, so that the result shares the rest. */
rk_term rk_map_merge(rk_proc *self, rk_term map, rk_term overrides) {
    RK_CHECK_MAP(map);
    RK_CHECK_MAP(overrides);
    if (rk__same(map, overrides))
        return map;
    bool few_overrides = rk__map_size(overrides) <= rk__map_size(map);
    rk_term merged = few_overrides ? map : overrides, few = few_overrides ? overrides : map;
    if (rk__map_size(few) > rk__max(rk__map_size(merged) / RK_MAP_WIDTH, RK_MAP_WIDTH))
        return merge_in_order(self, map, overrides);
    RK_FOR_EACH_PAIR(key, value, few)
        if (few_overrides || rk__is_none(rk__map_get(overrides, key)))
            merged = rk_map_put(self, merged, key, value);
    return merged;
}

/* map.c: finding, adding and removing the keys of a map. The layout is in map.h.
 *
 * An update copies the nodes on the path to its key. A copied node that is too wide or too narrow
 * is split or joined when its parent is copied. A put in a large map copies the branches first,
 * while its leaf is on the way from memory, and drops those copies in the rare case that they do
 * not fit.
 */
#include "term/map/map.h"

#include "rookery/heap.h"
#include "term/core/check.h"
#include "term/core/compare.h"

#define MIN_WIDTH (RK_MAP_WIDTH / 4)

/* The lowest levels of a large map have too many nodes to stay in the cache. */
#define COLD_LEVELS 3U

static rk_term key_at(rk_term node, size_t index) {
    return rk__field(node, 2 * index);
}

/* The value at `index` of a flat map, or the child at `index` of a branch. */
static rk_term value_at(rk_term node, size_t index) {
    return rk__field(node, 2 * index + 1);
}

/* Starts to load all of a node at once. A search would otherwise wait for its cache lines in turn.
 */
static RK_ALWAYS_INLINE void prefetch_node(rk_term node) {
#pragma GCC unroll 8
    for (size_t at = 0; at < (2 * RK_MAP_WIDTH + 2) * sizeof(rk__word); at += RK_CACHE_LINE)
        __builtin_prefetch((const char *)rk__address(node) + at);
}

/* Counts the keys of `node` that are below `key`, and says whether the next is `key` itself. The
 * keys' objects and names are prefetched together, so that the search does not wait for each in
 * turn. */
static RK_NOINLINE size_t search_by_order(rk_term node, rk_term key, bool *found) {
    size_t low = 0;
    size_t high = rk__map_width(node);
    bool is_cold = rk__map_height(node) <= 1; /* higher nodes are few, and stay in the cache */
    for (size_t i = 0; is_cold && i < high; i++) {
        rk_term other = key_at(node, i);
        __builtin_prefetch(rk__is_atom(other) ? (const void *)rk__atom_text(other)->bytes
                                              : rk__address(other));
    }
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = rk__order(key, key_at(node, middle), RK_AS_KEYS);
        if (order == 0) {
            *found = true;
            return middle;
        }
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    *found = false;
    return low;
}

/* Whether `key` and all the keys of `node` are small integers. No other term lies between two. */
static RK_ALWAYS_INLINE bool are_all_small(rk_term node, rk_term key) {
    size_t width = rk__map_width(node);
    return rk__is_small(key) && width > 0 && rk__is_small(key_at(node, 0)) &&
           rk__is_small(key_at(node, width - 1));
}

/* `probe` if its key is not above `key`, and else `floor`; for small integers. It has no branch,
 * since a processor would mispredict half of them. */
static RK_ALWAYS_INLINE const rk_term *step_to(const rk_term *floor, const rk_term *probe,
                                               rk_term key) {
    bool is_within = (int64_t)probe->bits <= (int64_t)key.bits;
    __asm__("" : "+r"(probe)); /* or GCC branches around an addition */
    return __builtin_expect_with_probability(is_within, true, 0.5) ? probe : floor;
}

/* The last pair whose key is not above `key`, or the first if all are; for small integers. In a
 * node that is at least half full, the first step leaves exactly half a node's pairs to choose
 * from, so the other steps need no bounds (Shar's method: Knuth, volume 3, 6.2.1). */
static RK_ALWAYS_INLINE const rk_term *floor_of_small(rk_term node, rk_term key) {
    const rk_term *floor = rk__fields(node), *end = floor + 2 * rk__map_width(node);
    if (RK_LIKELY(rk__map_width(node) >= RK_MAP_WIDTH / 2)) {
        floor = step_to(floor, end - RK_MAP_WIDTH, key);
#pragma GCC unroll 8
        for (size_t step = RK_MAP_WIDTH / 4; step > 0; step /= 2)
            floor = step_to(floor, floor + 2 * step, key);
        return floor;
    }
#pragma GCC unroll 8
    for (size_t step = RK_MAP_WIDTH / 4; step > 0; step /= 2)
        floor = step_to(floor, floor + rk__min(2 * step, (size_t)(end - 2 - floor)), key);
    return floor;
}

static RK_ALWAYS_INLINE size_t index_of(rk_term node, const rk_term *pair) {
    return (size_t)(pair - rk__fields(node)) / 2;
}

/* Gives the result of search_by_order, with a shortcut for small integers. */
static RK_ALWAYS_INLINE size_t search(rk_term node, rk_term key, bool *found) {
    if (!are_all_small(node, key))
        return search_by_order(node, key, found);
    const rk_term *floor = floor_of_small(node, key);
    *found = rk__same(*floor, key);
    return index_of(node, floor) + ((int64_t)floor->bits < (int64_t)key.bits);
}

/* The pair of `branch` whose child `key` belongs in. */
static RK_ALWAYS_INLINE const rk_term *pair_for(rk_term branch, rk_term key) {
    if (RK_LIKELY(are_all_small(branch, key)))
        return floor_of_small(branch, key);
    bool found;
    size_t below = search_by_order(branch, key, &found);
    return rk__fields(branch) + 2 * (found || below == 0 ? below : below - 1);
}

rk_term rk__map_get(rk_term map, rk_term key) {
    for (unsigned height = rk__map_height(map); height > 0; height--) {
        map = pair_for(map, key)[1];
        if (height <= COLD_LEVELS)
            prefetch_node(map);
    }
    if (are_all_small(map, key)) {
        const rk_term *floor = floor_of_small(map, key);
        return rk__same(floor[0], key) ? floor[1] : RK_NONE;
    }
    if (!rk__is_small(key) && rk__equals_only_itself(key)) {
        for (size_t i = 0, width = rk__map_width(map); i < width; i++)
            if (rk__same(key_at(map, i), key))
                return value_at(map, i);
        return RK_NONE;
    }
    bool found;
    size_t index = search_by_order(map, key, &found);
    return found ? value_at(map, index) : RK_NONE;
}

const rk_term *rk__map_run(rk_term map, size_t index, size_t *count) {
    RK_ASSERT(index < rk__map_size(map));
    while (rk__map_height(map) > 0) {
        size_t child = 0;
        for (; index >= rk__map_size(value_at(map, child)); child++)
            index -= rk__map_size(value_at(map, child));
        map = value_at(map, child);
    }
    *count = rk__map_width(map) - index;
    return rk__fields(map) + 2 * index;
}

/* A node whose pairs the caller must fill in. `size` matters only to a branch. */
static RK_ALWAYS_INLINE rk__word *new_node(rk_proc *self, unsigned height, size_t width,
                                           size_t size) {
    rk__word *node = rk__alloc_boxed(self, RK_BOX_MAP, 2 * width + (height > 0), height);
    if (height > 0)
        node[1 + 2 * width] = rk__small((int64_t)size).bits;
    return node;
}

static rk__word *copy_pairs(rk__word *to, const rk_term *pairs, size_t count) {
    if (count > 0)
        memcpy(to, pairs, 2 * count * sizeof *pairs);
    return to + 2 * count;
}

rk_term rk__map_node(rk_proc *self, unsigned height, size_t count, const rk_term *pairs) {
    size_t size = 0;
    for (size_t i = 0; height > 0 && i < count; i++)
        size += rk__map_size(pairs[2 * i + 1]);
    rk__word *node = new_node(self, height, count, size);
    copy_pairs(node + 1, pairs, count);
    return rk__boxed_at(node);
}

/* A change to a node: from index `at`, `removed` pairs give way to `added` new ones. */
typedef struct {
    size_t at, removed, added;
    const rk_term *pairs;
} edit;

/* A copy of `node` with `change`, after which it has `size` keys in all. */
static RK_ALWAYS_INLINE rk_term edited(rk_proc *self, rk_term node, edit change, size_t size) {
    size_t rest = change.at + change.removed;
    size_t after = rk__map_width(node) - rest;
    rk__word *copy = new_node(self, rk__map_height(node), change.at + change.added + after, size);
    rk__word *to = copy_pairs(copy + 1, rk__fields(node), change.at);
    to = copy_pairs(to, change.pairs, change.added);
    copy_pairs(to, rk__fields(node) + 2 * rest, after);
    return rk__boxed_at(copy);
}

static rk_term joined(rk_proc *self, rk_term left, rk_term right) {
    edit append = {rk__map_width(left), 0, rk__map_width(right), rk__fields(right)};
    rk_term node = edited(self, left, append, rk__map_size(left) + rk__map_size(right));
    RK_KEEP_ALIVE(right);
    return node;
}

/* Stores the pairs that stand for `node` in its parent, and counts them: two if it had to split. */
static size_t as_children(rk_proc *self, rk_term node, rk_term pairs[static 4]) {
    size_t width = rk__map_width(node);
    size_t half = width / 2;
    bool split = width > RK_MAP_WIDTH;
    pairs[1] = split ? rk__map_node(self, rk__map_height(node), half, rk__fields(node)) : node;
    pairs[0] = key_at(node, 0);
    if (!split)
        return 1;
    pairs[3] = rk__map_node(self, rk__map_height(node), width - half, rk__fields(node) + 2 * half);
    pairs[2] = key_at(node, half);
    return 2;
}

/* A copy of `branch`, with `size` keys in all, in which `child` replaces child number `at` and is
 * split, or joined to a neighbour. */
static RK_NOINLINE rk_term rebalanced(rk_proc *self, rk_term branch, size_t at, rk_term child,
                                      size_t size) {
    rk_term pairs[4];
    edit change = {.at = at, .removed = 1, .pairs = pairs};
    if (rk__map_width(child) < MIN_WIDTH) {
        change.removed = 2;
        if (at > 0)
            child = joined(self, value_at(branch, --change.at), child);
        else
            child = joined(self, child, value_at(branch, 1));
    }
    change.added = as_children(self, child, pairs);
    return edited(self, branch, change, size);
}

/* A copy of `branch` in which `child` replaces child number `at`, and which has `size` keys in all.
 */
static RK_ALWAYS_INLINE rk_term with_child(rk_proc *self, rk_term branch, size_t at, rk_term child,
                                           size_t size) {
    if (RK_UNLIKELY(rk__map_width(child) < MIN_WIDTH || rk__map_width(child) > RK_MAP_WIDTH))
        return rebalanced(self, branch, at, child, size);
    size_t fields = rk__field_count(branch);
    rk__word *copy = rk__alloc(self, 1 + fields);
    memcpy(copy, rk__address(branch), fields * sizeof *copy);
    copy[1 + 2 * at] = key_at(child, 0).bits;
    copy[2 + 2 * at] = child.bits;
    copy[fields] = rk__small((int64_t)size).bits;
    return rk__boxed_at(copy);
}

/* Copies the `depth` branches of a path in one allocation, the root first. */
static RK_ALWAYS_INLINE rk__word *copy_path(rk_proc *self, const rk_term *branches, size_t depth) {
    size_t words = depth;
    for (size_t i = 0; i < depth; i++)
        words += rk__field_count(branches[i]);
    rk__word *path = rk__alloc(self, words), *to = path;
    for (size_t i = 0; i < depth; i++)
        to = mempcpy(to, rk__address(branches[i]), (1 + rk__field_count(branches[i])) * sizeof *to);
    return path;
}

/* Makes the copies at `path` lead down to `leaf`, which has `added` more keys than the old one. */
static RK_ALWAYS_INLINE rk_term link_path(rk__word *path, const uint8_t *turns, size_t depth,
                                          rk_term leaf, size_t added) {
    rk__word *branch = path;
    for (size_t i = 0; i < depth; i++) {
        rk__word *end = branch + rk__object_words(*branch);
        branch[2 + 2 * turns[i]] = i + 1 < depth ? rk__boxed_at(end).bits : leaf.bits;
        end[-1] = rk__small(rk__small_value(rk__term(end[-1])) + (int64_t)added).bits;
        branch = end;
    }
    return rk__boxed_at(path);
}

/* `map` with `key` set to `value`, or without it if that is RK_NONE. */
static rk_term update(rk_proc *self, rk_term map, rk_term key, rk_term value) {
    rk_term branches[RK_MAP_MAX_HEIGHT];
    uint8_t turns[RK_MAP_MAX_HEIGHT];
    size_t depth = rk__map_height(map);
    rk_term node = map;
    for (size_t i = 0; i < depth; i++) {
        const rk_term *pair = pair_for(node, key);
        branches[i] = node;
        turns[i] = (uint8_t)index_of(node, pair);
        node = pair[1];
        prefetch_node(node);
    }
    bool copies_ahead = depth >= COLD_LEVELS && !rk__is_none(value);
    rk__word *path = copies_ahead ? copy_path(self, branches, depth) : NULL;
    bool found;
    size_t at = search(node, key, &found);
    if (rk__same(value, found ? value_at(node, at) : RK_NONE))
        return map;

    rk_term pairs[4] = {key, value};
    edit change = {at, found, !rk__is_none(value), pairs};
    size_t width = rk__map_width(node) + !found;
    /* The copies serve if no key of theirs changes, and no collection can come to age them. */
    if (path && (at > 0 || rk__same(key, key_at(node, 0))) && width <= RK_MAP_WIDTH &&
        rk__has_room(self, 1 + 2 * width))
        return link_path(path, turns, depth, edited(self, node, change, 0), !found);
    node = edited(self, node, change, 0);
    while (depth-- > 0)
        node = with_child(self, branches[depth], turns[depth], node,
                          rk__map_size(branches[depth]) + change.added - change.removed);
    if (rk__map_width(node) > RK_MAP_WIDTH)
        return rk__map_node(self, rk__map_height(node) + 1, as_children(self, node, pairs), pairs);
    return rk__map_height(node) > 0 && rk__map_width(node) == 1 ? value_at(node, 0) : node;
}

size_t rk_map_size(rk_term map) {
    RK_CHECK_MAP(map);
    return rk__map_size(map);
}

rk_term rk_map_get(rk_term map, rk_term key) {
    RK_CHECK_MAP(map);
    RK_CHECK_TERM(key);
    return rk__map_get(map, key);
}

rk_term rk_map_put(rk_proc *self, rk_term map, rk_term key, rk_term value) {
    RK_CHECK_MAP(map);
    RK_CHECK_TERM(key);
    RK_CHECK_TERM(value);
    return update(self, map, key, value);
}

rk_term rk_map_remove(rk_proc *self, rk_term map, rk_term key) {
    RK_CHECK_MAP(map);
    RK_CHECK_TERM(key);
    return update(self, map, key, RK_NONE);
}

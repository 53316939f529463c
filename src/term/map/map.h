/* map.h: how a map is laid out: a persistent B+ tree in key order, each node of which is itself a
 * map. The header's aux is the node's height.
 *
 *   height 0, a flat map:   header  key value  key value ...
 *   above, a branch:        header  key child  key child ...  size
 *
 * A branch's keys are the least keys of its children, which are one level lower. A node has at
 * most RK_MAP_WIDTH pairs, and below the root at least a quarter of that. Equal maps may differ in
 * shape.
 */
#ifndef RK_TERM_MAP_MAP_H
#define RK_TERM_MAP_MAP_H

#include "term/core/check.h"
#include "term/core/data.h"

#define RK_MAP_WIDTH ((size_t)16)

/* So many levels of the narrowest nodes would fill the address space. */
#define RK_MAP_MAX_HEIGHT 24

static inline bool rk__is_map(rk_term term) {
    return rk__boxed_is(term, RK_BOX_MAP);
}

#define RK_CHECK_MAP(term) RK_CHECK_ARGUMENT(rk__is_map(term), "a map", term)

static inline unsigned rk__map_height(rk_term map) {
    return rk__aux(map);
}

/* The pairs in this one node, which are at rk__fields. */
static inline size_t rk__map_width(rk_term map) {
    return rk__field_count(map) / 2;
}

static inline size_t rk__map_size(rk_term map) {
    size_t fields = rk__field_count(map);
    return fields % 2 ? (size_t)rk__small_value(rk__field(map, fields - 1)) : fields / 2;
}

/* Points at pair number `index`, a key and then its value, and stores how many pairs lie in a row
 * from there, at least one. A walk of a map needs no other state than the index. */
const rk_term *rk__map_run(rk_term map, size_t index, size_t *count);

/* rk_map_get and rk_map, without checks. A map smaller than `count` shows that keys repeated. */
rk_term rk__map_get(rk_term map, rk_term key);
rk_term rk__map_from_pairs(rk_proc *self, size_t count, const rk_term *pairs);

/* A map of `count` pairs that have just been put in an rk__sort_space. The last of equal keys wins.
 */
rk_term rk__map_from_space(rk_proc *self, size_t count, rk_term *pairs, rk_term space);

/* Sorts at most RK_MAP_WIDTH pairs into `sorted`, which may be `pairs`; keeps the last of equal
 * keys, and returns how many are left. Allocates nothing in the heap. */
size_t rk__map_sort_flat(size_t count, const rk_term *pairs, rk_term *sorted);

/* One node with a copy of `count` pairs, which are in order. */
rk_term rk__map_node(rk_proc *self, unsigned height, size_t count, const rk_term *pairs);

#endif

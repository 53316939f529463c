/* items.c: gathering any number of terms for a list or a map.
 *
 * The latest few wait in the user's struct. When that is full they move to a chunk: a tuple of them
 * and then the chunk before. So no object is changed once it is made, and no root is needed.
 */
#include "rookery/heap.h"
#include "term/core/options.h"
#include "term/core/sort.h"
#include "term/map/map.h"

#define CHUNK_ITEMS RK_COUNT_OF(((rk_items *)0)->rk__latest)

void rk_items_add(rk_proc *self, rk_items *items, rk_term item) {
    RK_CHECK_TERM(item);
    items->rk__latest[items->count++ % CHUNK_ITEMS] = item;
    if (items->count % CHUNK_ITEMS != 0)
        return;
    rk__word *chunk = rk__alloc_boxed(self, RK_BOX_TUPLE, CHUNK_ITEMS + 1, 0);
    memcpy(chunk + 1, items->rk__latest, sizeof items->rk__latest);
    chunk[1 + CHUNK_ITEMS] = items->count > CHUNK_ITEMS ? items->rk__chunks.bits : RK_IMM_NIL;
    items->rk__chunks = rk__boxed_at(chunk);
}

/* Refuses a struct whose count does not agree with what it holds. */
static void check_items(const char *function, const rk_items *items) {
    RK_CHECK_RESERVED(rk_items, items);
    size_t chunks = 0;
    for (rk_term chunk = items->rk__chunks; rk__is_boxed(chunk); chunks++)
        chunk = rk__field(chunk, CHUNK_ITEMS);
    if (chunks != items->count / CHUNK_ITEMS)
        rk__fail("badarg", "%s: the count of the items was changed to %zu", function, items->count);
    rk__check_terms(function, items->count % CHUNK_ITEMS, items->rk__latest);
}

/* Copies the items to `array`, and empties `items`. Allocates nothing. */
static void move_out(rk_items *items, rk_term *array) {
    size_t at = items->count - items->count % CHUNK_ITEMS;
    memcpy(array + at, items->rk__latest, (items->count - at) * sizeof *array);
    for (rk_term chunk = items->rk__chunks; at > 0; chunk = rk__field(chunk, CHUNK_ITEMS)) {
        at -= CHUNK_ITEMS;
        memcpy(array + at, rk__fields(chunk), sizeof items->rk__latest);
    }
    *items = (rk_items){0};
}

rk_term rk_items_list(rk_proc *self, rk_items *items) {
    check_items(__func__, items);
    rk_term list = rk__list_onto(self, items->count % CHUNK_ITEMS, items->rk__latest, RK_NIL);
    rk_term chunk = items->rk__chunks;
    *items = (rk_items){0};
    for (; rk__is_boxed(chunk); chunk = rk__field(chunk, CHUNK_ITEMS))
        list = rk__list_onto(self, CHUNK_ITEMS, rk__fields(chunk), list);
    return list;
}

rk_term rk_items_map(rk_proc *self, rk_items *items) {
    check_items(__func__, items);
    size_t count = items->count;
    if (count % 2 != 0)
        rk__fail("badarg", "rk_items_map: expected a value for each key, got %zu items", count);
    rk_term space;
    rk_term *pairs = rk__sort_space(self, count, &space);
    move_out(items, pairs);
    return rk__map_from_space(self, count / 2, pairs, space);
}

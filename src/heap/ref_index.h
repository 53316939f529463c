/* ref_index.h: a hash table from addresses to pointers that never rehashes much at once.
 *
 * It is a trie of small tables: a table that fills is split in sixteen, by more bits of the hash.
 * The addresses of one page hash alike, so objects that were allocated together are found together.
 */
#ifndef RK_HEAP_REF_INDEX_H
#define RK_HEAP_REF_INDEX_H

#include "util/table.h"

/* Zeroed, it is empty. A branch is told from a leaf by having a count but no capacity. */
typedef union rk__ref_index {
    rk__table leaf;
    struct {
        union rk__ref_index *children;
        uint32_t no_capacity, count;
    } branch;
} rk__ref_index;

static inline size_t rk__ref_index_count(const rk__ref_index *index) {
    return index->leaf.count;
}

/* Null if `key` is absent. */
void *rk__ref_index_find(const rk__ref_index *index, const void *key);

/* Adds a `key` that is absent. False, with nothing changed, if memory has run out. */
bool rk__ref_index_add(rk__ref_index *index, const void *key, void *value);

/* Removes a `key` that is present. */
void rk__ref_index_remove(rk__ref_index *index, const void *key);

/* Frees the index, in time that grows with its size, and leaves it empty. */
void rk__ref_index_clear(rk__ref_index *index);

#endif

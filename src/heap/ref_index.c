/* ref_index.c: finding the leaf for a key, splitting full leaves, and freeing empty branches. */
#include "heap/ref_index.h"

#include "memory/pages.h"
#include "memory/pool.h"

enum {
    LEVEL_BITS = 4,
    CHILDREN = 1 << LEVEL_BITS,
    MAX_DEPTH = 64 / LEVEL_BITS,
    LEAF_LIMIT = 768 /* what a table of 16 KiB holds, and more objects than a page has */
};

_Static_assert(offsetof(rk__ref_index, branch.count) == offsetof(rk__table, count) &&
                   offsetof(rk__ref_index, branch.no_capacity) == offsetof(rk__table, capacity),
               "a branch and a leaf keep their count and capacity in the same place");

static bool is_branch(const rk__ref_index *node) {
    return node->leaf.capacity == 0 && node->leaf.entries;
}

static rk__ref_index *child_for(const rk__ref_index *node, uintptr_t key, unsigned depth) {
    uint64_t hash = (key >> RK_PAGE_SHIFT) * 0x9E3779B97F4A7C15U;
    return &node->branch.children[hash << depth * LEVEL_BITS >> (64 - LEVEL_BITS)];
}

void *rk__ref_index_find(const rk__ref_index *index, const void *key) {
    for (unsigned depth = 0; is_branch(index); depth++)
        index = child_for(index, (uintptr_t)key, depth);
    const rk__entry *entry = rk__table_find(&index->leaf, (uintptr_t)key);
    return entry ? (void *)entry->value : NULL;
}

static bool add_to_leaf(rk__ref_index *node, uintptr_t key, uintptr_t value) {
    rk__entry *entry = rk__table_insert(&node->leaf, key);
    if (entry)
        entry->value = value;
    return entry != NULL;
}

static bool split(rk__ref_index *node, unsigned depth) {
    rk__ref_index parent = {.branch = {.children = rk__pool_zalloc(CHILDREN * sizeof *node),
                                       .count = node->leaf.count}};
    if (!parent.branch.children)
        return false;
    for (rk__entry *entry = NULL; (entry = rk__table_next(&node->leaf, entry));) {
        if (!add_to_leaf(child_for(&parent, entry->key, depth), entry->key, entry->value)) {
            rk__ref_index_clear(&parent);
            return false;
        }
    }
    rk__table_clear(&node->leaf);
    *node = parent;
    return true;
}

static bool add_at(rk__ref_index *node, uintptr_t key, uintptr_t value, unsigned depth) {
    if (!is_branch(node)) {
        if (node->leaf.count < LEAF_LIMIT || depth == MAX_DEPTH)
            return add_to_leaf(node, key, value);
        if (!split(node, depth))
            return false;
    }
    bool added = add_at(child_for(node, key, depth), key, value, depth + 1);
    node->branch.count += added;
    return added;
}

bool rk__ref_index_add(rk__ref_index *index, const void *key, void *value) {
    return rk__ref_index_count(index) < UINT32_MAX &&
           add_at(index, (uintptr_t)key, (uintptr_t)value, 0);
}

void rk__ref_index_remove(rk__ref_index *index, const void *key) {
    for (unsigned depth = 0; is_branch(index); depth++) {
        if (--index->branch.count == 0) {
            rk__ref_index_clear(index);
            return;
        }
        index = child_for(index, (uintptr_t)key, depth);
    }
    rk__table_remove(&index->leaf, rk__table_find(&index->leaf, (uintptr_t)key));
}

void rk__ref_index_clear(rk__ref_index *index) {
    if (!is_branch(index)) {
        rk__table_clear(&index->leaf);
        return;
    }
    for (size_t i = 0; i < CHILDREN; i++)
        rk__ref_index_clear(&index->branch.children[i]);
    rk__pool_free(index->branch.children, CHILDREN * sizeof *index);
    *index = (rk__ref_index){0};
}

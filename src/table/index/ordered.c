/* ordered.c: a skip list that is searched with no lock.
 *
 * A row is replaced by one exchange in its node. Nodes are linked and unlinked under the index's
 * lock, which is held only to check and store a few pointers that a search has found. An insertion
 * takes effect when the bottom level is linked, and a removal when the node is marked. A node that
 * has been unlinked keeps its links and its row, so a search that is on it can go on.
 *
 * After Herlihy, Lev, Luchangco and Shavit, "A Simple Optimistic Skiplist Algorithm" (2007).
 */
#include "table/index/ordered.h"

#include "memory/pool.h"
#include "term/core/compare.h"

#define REMOVED ((uintptr_t)1)

enum {
    LEVELS = 16, /* each has a quarter of the nodes of the one below */
    DISMANTLED_AT_ONCE = 256
};

typedef _Atomic(rk__skip_node *) skip_link;

struct rk__skip_node {
    _Atomic uintptr_t row; /* with REMOVED, once it is */
    rk_term key;           /* if that is an immediate, which spares a look at the row */
    size_t height;
    skip_link next[];
};

typedef struct {
    rk__index index;
    rk__skip_node *head; /* before every key, at every level; it has no row */
    char apart[RK_CACHE_LINE];
    RK_SPIN_LOCK(RK_RANK_TABLE_ROWS) lock;
} skip_list;

/* At each level, the last node before a key, and the one that followed that node. */
typedef struct {
    rk__skip_node *before[LEVELS], *after[LEVELS];
} path;

static size_t node_size(size_t height) {
    return sizeof(rk__skip_node) + height * sizeof(skip_link);
}

static void free_node(void *node) {
    rk__pool_free(node, node_size(((rk__skip_node *)node)->height));
}

static bool is_removed(rk__skip_node *node) {
    return atomic_load(&node->row) & REMOVED;
}

static rk__row *live_row(rk__skip_node *node) {
    uintptr_t row = atomic_load(&node->row);
    return row & REMOVED ? NULL : (rk__row *)row;
}

static rk_term key_of(rk__skip_node *node) {
    return rk__is_none(node->key) ? rk__row_key((rk__row *)(atomic_load(&node->row) & ~REMOVED))
                                  : node->key;
}

/* What a search is for. */
typedef enum {
    THE_KEY,
    FIRST_LEVEL_KEY /* by rk_compare */
} search_goal;

static int order_keys(rk_term a, rk_term b, search_goal goal) {
    int order = rk__order(a, b, RK_BY_VALUE);
    return order == 0 && goal == THE_KEY ? rk__order(a, b, RK_AS_KEYS) : order;
}

/* Fills in `found`, and returns whether `found->after[0]` is the goal. RK_NONE is after every key.
 */
static bool search(skip_list *list, rk_term key, search_goal goal, path *found) {
    rk__skip_node *before = list->head, *compared = NULL;
    int order = 1; /* of `compared`, which is not before the key */
    for (size_t level = LEVELS; level-- > 0;) {
        rk__skip_node *next;
        while ((next = atomic_load(&before->next[level])) && next != compared) {
            int next_order = rk__is_none(key) ? -1 : order_keys(key_of(next), key, goal);
            if (next_order >= 0) {
                compared = next;
                order = next_order;
                break;
            }
            before = next;
        }
        found->before[level] = before;
        found->after[level] = next;
    }
    return found->after[0] && order == 0;
}

/* Whether the lowest `height` levels are still as `found` has them. The list is locked. */
static bool still_holds(const path *found, size_t height) {
    for (size_t level = 0; level < height; level++)
        if (is_removed(found->before[level]) ||
            atomic_load(&found->before[level]->next[level]) != found->after[level])
            return false;
    return true;
}

rk__index *rk__ordered_new(void) {
    skip_list *list = rk__pool_zalloc(sizeof *list);
    if (!list)
        return NULL;
    if (!(list->head = rk__pool_zalloc(node_size(LEVELS)))) {
        rk__pool_free(list, sizeof *list);
        return NULL;
    }
    list->head->height = LEVELS;
    list->index.is_ordered = true;
    return &list->index;
}

rk__row *rk__ordered_find(rk__index *index, rk_term key, rk__skip_node **node) {
    path found;
    return search((skip_list *)index, key, THE_KEY, &found) ? live_row(*node = found.after[0])
                                                            : NULL;
}

rk__commit rk__ordered_insert(rk__index *index, rk__row *row, uint64_t luck) {
    skip_list *list = (skip_list *)index;
    rk_term key = rk__row_key(row);
    path found;
    if (search(list, key, THE_KEY, &found) && !is_removed(found.after[0]))
        return RK_OVERTAKEN;
    size_t height = 1 + (size_t)__builtin_ctzll(luck | (uint64_t)1 << 2 * (LEVELS - 1)) / 2;
    rk__skip_node *node = rk__pool_alloc(node_size(height));
    if (!node)
        return RK_OUT_OF_MEMORY;
    atomic_init(&node->row, (uintptr_t)row);
    node->key = rk__is_immediate(key) ? key : RK_NONE;
    node->height = height;
    for (size_t level = 0; level < height; level++)
        atomic_init(&node->next[level], found.after[level]);

    rk__lock_acquire(&list->lock);
    bool holds = still_holds(&found, height);
    for (size_t level = 0; holds && level < height; level++)
        atomic_store(&found.before[level]->next[level], node);
    rk__lock_release(&list->lock);
    if (!holds)
        free_node(node);
    return holds ? RK_COMMITTED : RK_OVERTAKEN;
}

static bool unlink_node(skip_list *list, rk__skip_node *node, rk__row *old) {
    path found;
    search(list, rk__row_key(old), THE_KEY, &found);
    for (size_t level = 0; level < node->height; level++)
        found.after[level] = node;
    uintptr_t row = (uintptr_t)old;
    rk__lock_acquire(&list->lock);
    bool marked = still_holds(&found, node->height) &&
                  atomic_compare_exchange_strong(&node->row, &row, row | REMOVED);
    for (size_t level = node->height; marked && level-- > 0;)
        atomic_store(&found.before[level]->next[level], atomic_load(&node->next[level]));
    rk__lock_release(&list->lock);
    return marked;
}

rk__commit rk__ordered_replace(rk__index *index, rk__reader *reader, rk__skip_node *node,
                               rk__row *old, size_t weight, rk__row *fresh) {
    if (!rk__garbage_reserve(reader))
        return RK_OUT_OF_MEMORY;
    uintptr_t row = (uintptr_t)old;
    if (fresh ? !atomic_compare_exchange_strong(&node->row, &row, (uintptr_t)fresh)
              : !unlink_node((skip_list *)index, node, old))
        return RK_OVERTAKEN;
    rk__garbage garbage[] = {{old, rk__row_free}, {node, free_node}};
    rk__garbage_retire(reader, garbage, fresh ? 1 : 2, weight);
    return RK_COMMITTED;
}

/* The last node before `key`, or null. */
static rk__skip_node *node_before(skip_list *list, rk_term key, search_goal goal) {
    path found;
    search(list, key, goal, &found);
    return found.before[0] == list->head ? NULL : found.before[0];
}

static rk__skip_node *first_of_scan(skip_list *list, rk__scan_start start, rk_term key) {
    search_goal goal = start == RK_SCAN_FROM || start == RK_SCAN_BELOW ? FIRST_LEVEL_KEY : THE_KEY;
    if (rk__scan_goes_down(start))
        return node_before(list, key, goal);
    if (rk__is_none(key))
        return atomic_load(&list->head->next[0]);
    path found;
    bool at_key = search(list, key, goal, &found);
    return at_key && start == RK_SCAN_AFTER ? atomic_load(&found.after[0]->next[0])
                                            : found.after[0];
}

size_t rk__ordered_scan(rk__index *index, rk__scan_start start, rk_term key, rk__row **rows,
                        size_t most) {
    skip_list *list = (skip_list *)index;
    size_t count = 0, bytes = 0;
    for (rk__skip_node *node = first_of_scan(list, start, key); node;
         node = rk__scan_goes_down(start) ? node_before(list, key_of(node), THE_KEY)
                                          : atomic_load(&node->next[0])) {
        if (!(rows[count] = live_row(node)))
            continue;
        bytes += rk__row_size(rows[count]);
        if (++count == most || bytes >= RK_SCAN_BYTES)
            break;
    }
    return count;
}

bool rk__ordered_dismantle(rk__index *index) {
    skip_list *list = (skip_list *)index;
    rk__skip_node *node = atomic_load(&list->head->next[0]);
    for (int i = 0; node && i < DISMANTLED_AT_ONCE; i++) {
        rk__skip_node *next = atomic_load(&node->next[0]);
        rk__row_free(live_row(node));
        free_node(node);
        node = next;
    }
    atomic_store(&list->head->next[0], node);
    if (node)
        return true;
    free_node(list->head);
    rk__pool_free(list, sizeof *list);
    return false;
}

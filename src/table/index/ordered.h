/* ordered.h: the index of an ordered table, whose keys are in rk_compare's order. Different keys
 * that it finds level, such as 1 and 1.0, are neighbours, in the order of a map's keys. */
#ifndef RK_TABLE_INDEX_ORDERED_H
#define RK_TABLE_INDEX_ORDERED_H

#include "table/index/index.h"

/* The place of one key in the index. It outlasts the replacement of its row. */
typedef struct rk__skip_node rk__skip_node;

/* Null if memory has run out. */
rk__index *rk__ordered_new(void);

/* With a row it also stores the row's node, for rk__ordered_replace. */
rk__row *rk__ordered_find(rk__index *index, rk_term key, rk__skip_node **node);

/* `luck` is random bits that nobody outside can foresee. */
rk__commit rk__ordered_insert(rk__index *index, rk__row *row, uint64_t luck);

/* `fresh` may be null. Retires `old`, which keeps `weight` bytes in use. */
rk__commit rk__ordered_replace(rk__index *index, rk__reader *reader, rk__skip_node *node,
                               rk__row *old, size_t weight, rk__row *fresh);

typedef enum {
    RK_SCAN_FROM,  /* up from the first key that is level with a bound, or above it */
    RK_SCAN_BELOW, /* down from the last key that is below a bound */
    RK_SCAN_AFTER, /* up from the key after this very one */
    RK_SCAN_BEFORE /* down from the key before it */
} rk__scan_start;

static inline bool rk__scan_goes_down(rk__scan_start start) {
    return start == RK_SCAN_BELOW || start == RK_SCAN_BEFORE;
}

/* Stores up to `most` rows in order, and returns how many: none only at the end. If `key` is
 * RK_NONE it starts at the first row, or going down at the last. */
size_t rk__ordered_scan(rk__index *index, rk__scan_start start, rk_term key, rk__row **rows,
                        size_t most);

/* Frees a few hundred rows of an index that nobody can reach. False once it has freed the index. */
bool rk__ordered_dismantle(rk__index *index);

#endif

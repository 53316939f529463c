/* index.h: what finds a table's rows. hashed.h and ordered.h are the two kinds.
 *
 * Both are used only inside a section (see epoch.h), and have the same four operations:
 *
 *     find      the row of a key; it takes no lock, and writes nothing
 *     insert    a row, unless its key has one
 *     replace   one particular row with another, or with none
 *     scan      the next few rows of a walk
 *
 * Keys are compared only outside locks, since that can take long or fail. A write searches first,
 * and then checks under a lock, by comparing words, that what it found still holds.
 */
#ifndef RK_TABLE_INDEX_INDEX_H
#define RK_TABLE_INDEX_INDEX_H

#include "table/epoch.h"

/* The most rows of one scan, and the bytes after which it takes no more. */
#define RK_SCAN_ROWS ((size_t)64)
#define RK_SCAN_BYTES ((size_t)32 << 10)

typedef enum {
    RK_COMMITTED,
    RK_OVERTAKEN, /* another write came first, so the caller looks again */
    RK_OUT_OF_MEMORY
} rk__commit;

/* Part of an index's totals. Threads write different parts, so one part may be negative. Relaxed:
 * the totals order nothing. */
typedef struct {
    _Alignas(RK_CACHE_LINE) _Atomic int64_t size;
    _Atomic int64_t memory;
} rk__tally;

/* The start of either kind. */
typedef struct rk__index {
    bool is_ordered;
    unsigned tally_count; /* a power of two */
    rk__tally *tallies;

    /* For the reaper, once the index has been cleared away or dropped. */
    struct rk__index *next;
    uint64_t stamp;
    void *resource; /* to release after the last reader has gone; may be null */
} rk__index;

#endif

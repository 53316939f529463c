/* table.h: the record of a table, which is the object of a resource, and the way in to its rows.
 *
 * A table that has not been dropped holds a reference to its own record. Dropping it passes that
 * reference to its last index, so a thread that found the record by name, inside a section, can use
 * it without counting.
 * Design: docs/design/tables.md
 */
#ifndef RK_TABLE_TABLE_H
#define RK_TABLE_TABLE_H

#include "process/wait.h"
#include "rookery/table.h"
#include "table/chore.h"
#include "table/index/hashed.h"
#include "table/index/ordered.h"
#include "table/reaper.h"
#include "term/core/hash.h"
#include "term/core/resource.h"

enum {
    RK_COST_TABLE = 2 /* reductions, for an operation that copies little */
};

typedef struct {
    _Atomic(rk__index *) index; /* null once it is dropped; written under the registry's mutex */
    /* These never change. */
    rk__hash_key secret;
    size_t max_memory;
    bool is_ordered;
    rk_term name, heir;
    uint32_t life; /* of the simulated host that it was made on; see process/host.h */

    _Atomic bool was_full; /* relaxed: it only keeps a warning from being repeated */
    rk__chore sweeper;     /* removes the rows that have expired */

    /* The registry's mutex guards these. */
    rk__node node;
    struct rk__ownership *ownership;
} rk__shared_table;

extern __attribute__((visibility("hidden"))) const rk_resource_type rk__shared_table_type;

/* A section, and the table that it is for. A process that fails inside one leaves it by
 * rk__section_abandon, so the code there may end the process. It may not yield or collect. */
typedef struct {
    rk__reader *reader;
    rk__shared_table *table;
    rk__index *index;
} rk__access;

/* registry.c */

/* `atoms` is how many there can be. */
void rk__tables_start(size_t atoms, unsigned schedulers);
void rk__tables_stop(void);

/* Calls `visit` for every table, under the registry's mutex. */
void rk__tables_visit(void (*visit)(uint64_t serial, const rk_table_stats *stats, void *context),
                      void *context);

/* The table with the name `term`, or null; for a caller in a section. Anything but an atom is a
 * `badarg` of `function`. */
rk__shared_table *rk__shared_table_named(const char *function, rk_term term);

RK_NORETURN RK_COLD void rk__refuse_table(const char *function, rk_term term);

/* Leaves the section, and returns the term of its table, or RK_NONE if it has no index. */
rk_term rk__access_end_with_table(rk_proc *self, const rk__access *access);

/* The number that events know a table by, and that its term prints with. */
static inline uint64_t rk__shared_table_serial(rk__shared_table *table) {
    return RK_CONTAINER_OF(table, rk__resource, object)->serial;
}

typedef struct {
    size_t size, memory;
} rk__totals;

rk__totals rk__index_totals(const rk__index *index);

/* read.c */

/* Ends a section, and returns `term`, which may lie in its rows, in the heap of `self`. */
rk_term rk__access_end_with_copy(rk_proc *self, const rk__access *access, rk_term term);

/* rk_table_get, in the name of `function`. */
rk_term rk__shared_table_get(rk_proc *self, const char *function, rk_term table, rk_term key);

/* write.c */

/* Removes the row of `key` if it has expired, and returns the row that the key then has, or null.
 */
rk__row *rk__access_find_slow(const rk__access *access, rk_term key, uint64_t hash);

/* walk.c */

/* The work of a table's `sweeper`. */
int64_t rk__shared_table_sweep(rk_proc *self, rk__chore *sweeper);

/* The rest is inline, for lookups. */

/* Enters a section. The table or the index is null if `term` stands for none. */
static RK_ALWAYS_INLINE rk__access rk__access_try(const char *function, rk_term term) {
    rk__access access = {.reader = rk__section_enter()};
    if (RK_LIKELY(rk__boxed_is(term, RK_BOX_RESOURCE) &&
                  rk__resource_of(term)->type == &rk__shared_table_type))
        access.table = (void *)rk__resource_of(term)->object;
    else if (!(access.table = rk__shared_table_named(function, term)))
        return access;
    access.index = atomic_load(&access.table->index);
    return access;
}

static RK_ALWAYS_INLINE rk__access rk__access_begin(const char *function, rk_term term) {
    rk__access access = rk__access_try(function, term);
    if (RK_UNLIKELY(!access.index))
        rk__refuse_table(function, term);
    return access;
}

static RK_ALWAYS_INLINE void rk__access_end(rk_proc *self, const rk__access *access) {
    rk__section_leave(access->reader);
    if (RK_UNLIKELY(access->reader->must_tidy))
        rk__shared_table_reaper_assist(self, access->reader);
}

static RK_ALWAYS_INLINE uint64_t rk__shared_table_hash(const rk__shared_table *table, rk_term key) {
    if (table->is_ordered)
        return 0;
    uint64_t hash = rk__is_small(key) ? rk__keyed_word(&table->secret, 0, key.bits)
                                      : rk__keyed_hash(&table->secret, key);
    return hash >> (64 - RK_ROW_HASH_BITS);
}

/* The row of `key`, even if it has expired. */
static RK_ALWAYS_INLINE rk__row *rk__index_find(rk__index *index, rk_term key, uint64_t hash,
                                                rk__skip_node **node) {
    return index->is_ordered ? rk__ordered_find(index, key, node)
                             : rk__hashed_find(index, key, hash);
}

#endif

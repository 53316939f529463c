/* table.h: tables of keys and values that many processes use at once, as Erlang's ETS.
 *
 * A table is a term, which any local process or attached thread may use. Where a call takes a
 * `table`, its name will do. A table that has been dropped, or a name that none has, ends `self`
 * with `badarg`. Keys and values are any terms. They are copied in and out as messages are, and
 * keys are told apart as by rk_equal.
 *
 * Each call on one key takes effect at one instant. Every call that reads or writes entries yields,
 * before it acts, and none waits for another process.
 */
#ifndef ROOKERY_TABLE_H
#define ROOKERY_TABLE_H

#include "base.h"
#include "pattern.h"
#include "time.h"

RK_BEGIN_DECLS

/* Making and ending */

/** How to make a table. Zeroed, it is hashed, and has no name, heir or limit. */
typedef struct rk_table_options {
    rk_term name; /**< an atom; the names of tables are apart from those of processes */
    /** A local pid, or the name of a process. Whenever an owner ends, a heir that is alive becomes
     * the owner, and is sent `{inherited, Table, FormerOwner}`. */
    rk_term heir;
    size_t max_memory; /**< the most bytes that its entries may take; zero for no limit */
    bool ordered;      /**< keep the keys in rk_compare's order; 1 comes just before 1.0 */
    uint64_t reserved[8];
} rk_table_options;

/** An empty table, which is dropped when its owner, at first `self`, ends. `options` may be null. A
 * name in use ends `self` with `exists`. */
RK_API rk_term rk_table_new(rk_proc *self, const rk_table_options *options);

/** As rk_table_new, but returns RK_EXISTS or RK_NO_MEMORY where that would end `self`. */
RK_API RK_NODISCARD rk_status rk_table_try_new(rk_proc *self, const rk_table_options *options,
                                               rk_term *table);

/** The table named `name`, or RK_NONE. */
RK_API rk_term rk_table_whereis(rk_proc *self, rk_term name);

/** Makes the local process `pid` the owner. Any process may call, so a restarted server can take
 * its table back from the heir. Returns RK_NOPROC or RK_NO_MEMORY. */
RK_API RK_NODISCARD rk_status rk_table_hand_over(rk_proc *self, rk_term table, rk_term pid);

/** Removes all entries at one instant. Their memory is freed in the background. */
RK_API void rk_table_clear(rk_proc *self, rk_term table);

/** Ends the table and frees its name, in constant time. Dropping one twice does nothing. */
RK_API void rk_table_drop(rk_proc *self, rk_term table);

/* Reading */

/** The value of `key`, or RK_NONE. */
RK_API rk_term rk_table_get(rk_proc *self, rk_term table, rk_term key);

/** Whether `key` has a value. */
RK_API bool rk_table_has(rk_proc *self, rk_term table, rk_term key);

/** `bool rk_table_match(rk_proc *self, rk_term table, rk_term key, "pattern", ...)` is rk_match on
 * the value of `key`, but copies only the parts that it binds. */
#define rk_table_match(self, table, key, ...)                                                      \
    RK__SCOPE(rk__table_match(self, table, key, RK_CASE(__VA_ARGS__)))

/** The function behind rk_table_match. */
RK_API bool rk_table_pattern_match(rk_proc *self, rk_term table, rk_term key, rk_pattern *pattern,
                                   const rk_arg *args);

static inline bool rk__table_match(rk_proc *self, rk_term table, rk_term key, rk_case c) {
    return rk_table_pattern_match(self, table, key, c.pattern, c.args);
}

/* Writing. A call that returns a status changes nothing unless it returns RK_OK. Each can return
 * RK_NO_MEMORY, and RK_LIMIT, with the reason `max_memory`, if the table would pass that. */

/** Gives `key` a value that does not expire. Ends `self` with `system_limit` or `no_memory` if
 * there is no room. */
RK_API void rk_table_put(rk_proc *self, rk_term table, rk_term key, rk_term value);

/** How to put. Zeroed, it gives what rk_table_put does. */
typedef struct rk_table_put_options {
    rk_time expiry;  /**< when the entry goes; by default never */
    bool if_absent;  /**< return RK_EXISTS if the key has a value */
    bool if_present; /**< return RK_NOT_FOUND if it has none */
    uint64_t reserved[4];
} rk_table_put_options;

/** As rk_table_put, with `options`, which may be null, and a status. */
RK_API RK_NODISCARD rk_status rk_table_try_put(rk_proc *self, rk_term table, rk_term key,
                                               rk_term value, const rk_table_put_options *options);

/** Replaces the value of `key` with `value` if it equals `expected`, and keeps its expiry. Either
 * may be RK_NONE, for no entry. Returns RK_EXISTS if the key has some other value, and RK_NOT_FOUND
 * if it has none. */
RK_API RK_NODISCARD rk_status rk_table_compare_and_swap(rk_proc *self, rk_term table, rk_term key,
                                                        rk_term expected, rk_term value);

/** Adds `amount` to the integer that is the value of `key`, and keeps its expiry. If there is no
 * entry, makes one of `amount` that goes at `expiry`; RK_FOREVER, or a time that is not set, is
 * never. Stores the result in `sum`, which may be null. Returns RK_INVALID if the value is no
 * int64_t; or, with the reason `overflow`, if the result is none. */
RK_API RK_NODISCARD rk_status rk_table_add(rk_proc *self, rk_term table, rk_term key,
                                           int64_t amount, rk_time expiry, int64_t *sum);

/** Removes the entry of `key`. Returns whether there was one. */
RK_API bool rk_table_delete(rk_proc *self, rk_term table, rk_term key);

/** Removes the entry of `key`, and returns its value, or RK_NONE. */
RK_API rk_term rk_table_take(rk_proc *self, rk_term table, rk_term key);

/* Expiry. From its deadline on, no call finds an entry. */

/** Has the entry of `key` go at `expiry`; RK_FOREVER keeps it. Returns RK_NOT_FOUND if the key has
 * no entry. */
RK_API RK_NODISCARD rk_status rk_table_set_expiry(rk_proc *self, rk_term table, rk_term key,
                                                  rk_time expiry);

/** Stores when the entry of `key` goes, for rk_remaining. An entry that never goes gives
 * RK_FOREVER. Returns RK_NOT_FOUND if the key has no entry. */
RK_API RK_NODISCARD rk_status rk_table_expiry(rk_proc *self, rk_term table, rk_term key,
                                              rk_time *expiry);

/* Walking. Others may write meanwhile. A walk gives each key at most once, and gives every key that
 * has an entry from its start to its end. Each value is one that the key had during the walk. */

/** Part of an ordered table. Zeroed, it is the whole, from the first key up. Keys are compared with
 * the bounds by rk_compare, so 2 and 2.0 are the same bound. */
typedef struct rk_table_range {
    rk_term low;  /**< leave out the keys below this */
    rk_term high; /**< leave out the keys from this up */
    bool reverse; /**< give the same keys, from the highest down */
    uint64_t reserved[4];
} rk_table_range;

/** A place in a table. Keep it in a local variable, and leave its fields alone. It needs no
 * freeing, holds up nobody, and stays valid across any call. */
typedef struct rk_table_cursor {
    rk_term opaque[8];
} rk_table_cursor;

/** A cursor before the first entry of `range`, which may be null. For a hashed table it must be
 * null. */
RK_API rk_table_cursor rk_table_begin(rk_proc *self, rk_term table, const rk_table_range *range);

/** Stores the next entry, or returns false. `key` and `value` may be null. */
RK_API bool rk_table_next(rk_proc *self, rk_table_cursor *cursor, rk_term *key, rk_term *value);

/** Runs the next statement with new variables `key` and `value` set to each entry in turn. */
#define RK_FOR_EACH_ENTRY(self, key, value, table)                                                 \
    for (rk_term rk__table_##key = (table), key = RK_NONE, value = RK_NONE,                        \
                 *rk__once_##key = &(key);                                                         \
         rk__once_##key; rk__once_##key = NULL)                                                    \
        for (rk_table_cursor rk__cursor_##key = rk_table_begin(self, rk__table_##key, NULL);       \
             rk_table_next(self, &rk__cursor_##key, &(key), &(value));)

/* Questions. Sizes are exact while nobody writes, but count an entry that has expired until it is
 * swept, or its key is next used. */

/** Whether `term` is a table, dropped or not. */
RK_API bool rk_is_table(rk_term term);

/** The number of entries, in constant time. */
RK_API size_t rk_table_size(rk_proc *self, rk_term table);

/** One table, as rk_table_info finds it. */
typedef struct rk_table_stats {
    rk_term name, owner, heir; /**< the name and the heir may be RK_NONE */
    size_t size;
    /** Bytes of its entries, with their share of the index, and the binaries and resources that
     * they hold. */
    size_t memory;
    size_t max_memory;
    bool ordered;
    uint64_t reserved[8];
} rk_table_stats;

/** Describes `table`, or returns RK_NOT_FOUND if it has been dropped or no table has the name. */
RK_API RK_NODISCARD rk_status rk_table_info(rk_proc *self, rk_term table, rk_table_stats *stats);

/** A list of all the tables of this PE, oldest first. */
RK_API rk_term rk_tables(rk_proc *self);

RK_END_DECLS

#endif

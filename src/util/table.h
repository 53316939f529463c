/* table.h: a hash table from non-zero words to words. Zeroed, it is empty. Not thread-safe. */
#ifndef RK_UTIL_TABLE_H
#define RK_UTIL_TABLE_H

#include "platform/compiler.h"

typedef struct {
    uint64_t key; /* zero in a vacant entry */
    uint64_t value;
} rk__entry;

typedef struct {
    rk__entry *entries;
    uint32_t capacity; /* zero, or a power of two */
    uint32_t count;
} rk__table;

/* An entry stays where it is until the next insertion or removal. */
RK_API rk__entry *rk__table_find(const rk__table *table, uint64_t key);

/* Finds `key`, or adds it with the value zero. Null if memory has run out. */
RK_API rk__entry *rk__table_insert(rk__table *table, uint64_t key);

RK_API void rk__table_remove(rk__table *table, rk__entry *entry);

/* Frees the entries, and leaves the table empty. */
RK_API void rk__table_clear(rk__table *table);

/* The entry in use after `entry`, or the first if that is null; null at the end. */
RK_API rk__entry *rk__table_next(const rk__table *table, rk__entry *entry);

/* The value of `key`, which may be zero; or zero if the table lacks the key. */
static inline uint64_t rk__table_value(const rk__table *table, uint64_t key) {
    const rk__entry *entry = rk__table_find(table, key);
    return entry ? entry->value : 0;
}

/* Adds `key`, or replaces its value. False if memory has run out. */
static inline bool rk__table_set(rk__table *table, uint64_t key, uint64_t value) {
    rk__entry *entry = rk__table_insert(table, key);
    if (entry)
        entry->value = value;
    return entry != NULL;
}

/* As rk__table_value, and removes the key. A table that is left empty gives back its memory. */
RK_API uint64_t rk__table_pop(rk__table *table, uint64_t key);

/* Records that share a key form a chain, and the key's value is the first of them. The first member
 * of such a record is its pointer to the next. rk__table_chain puts a record first, and returns
 * false if memory has run out. */
RK_API bool rk__table_chain(rk__table *table, uint64_t key, void *record);
RK_API void rk__table_unchain(rk__table *table, uint64_t key, const void *record);

#endif

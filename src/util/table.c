/* table.c: open addressing with linear probing. Removal shifts entries back, so there are no
 * tombstones, and a table shrinks as it empties. */
#include "util/table.h"

#include "memory/pool.h"

enum {
    MIN_CAPACITY = 4
};

/* The capacity is mixed in, so that filling one table in another's order makes no clusters. */
static size_t home(const rk__table *table, uint64_t key) {
    uint64_t mixed = (key ^ table->capacity) * 0x9E3779B97F4A7C15U;
    return (size_t)((mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93U >> 32) & (table->capacity - 1);
}

/* The entry that has `key`, or else the vacant one where it would go. */
static rk__entry *probe(const rk__table *table, uint64_t key) {
    size_t at = home(table, key);
    while (table->entries[at].key != key && table->entries[at].key != 0)
        at = (at + 1) & (table->capacity - 1);
    return &table->entries[at];
}

static bool resize(rk__table *table, size_t capacity) {
    if (capacity > UINT32_MAX)
        return false;
    rk__table resized = {rk__pool_zalloc(capacity * sizeof(rk__entry)), (uint32_t)capacity,
                         table->count};
    if (!resized.entries)
        return false;
    for (rk__entry *entry = NULL; (entry = rk__table_next(table, entry));)
        *probe(&resized, entry->key) = *entry;
    rk__table_clear(table);
    *table = resized;
    return true;
}

rk__entry *rk__table_find(const rk__table *table, uint64_t key) {
    if (table->count == 0)
        return NULL;
    rk__entry *entry = probe(table, key);
    return entry->key ? entry : NULL;
}

rk__entry *rk__table_insert(rk__table *table, uint64_t key) {
    RK_ASSERT(key != 0);
    rk__entry *entry = table->capacity ? probe(table, key) : NULL;
    if (entry && entry->key)
        return entry;
    if (!entry || table->count >= table->capacity / 4 * 3) {
        if (!resize(table, rk__max(MIN_CAPACITY, (size_t)table->capacity * 2)))
            return NULL;
        entry = probe(table, key);
    }
    table->count++;
    *entry = (rk__entry){key, 0};
    return entry;
}

void rk__table_remove(rk__table *table, rk__entry *entry) {
    size_t mask = table->capacity - 1, hole = (size_t)(entry - table->entries);
    for (size_t at = (hole + 1) & mask; table->entries[at].key; at = (at + 1) & mask) {
        if (((at - home(table, table->entries[at].key)) & mask) >= ((at - hole) & mask)) {
            table->entries[hole] = table->entries[at];
            hole = at;
        }
    }
    table->entries[hole].key = 0;
    if (--table->count < table->capacity / 16)
        resize(table, table->capacity / 4); /* if that fails, it just stays large */
}

uint64_t rk__table_pop(rk__table *table, uint64_t key) {
    rk__entry *entry = rk__table_find(table, key);
    if (!entry)
        return 0;
    uint64_t value = entry->value;
    rk__table_remove(table, entry);
    if (table->count == 0)
        rk__table_clear(table);
    return value;
}

/* A record's pointer to the next, which has the record's own type. */
typedef uintptr_t __attribute__((may_alias)) chain_link;

bool rk__table_chain(rk__table *table, uint64_t key, void *record) {
    rk__entry *entry = rk__table_insert(table, key);
    if (entry) {
        *(chain_link *)record = entry->value;
        entry->value = (uintptr_t)record;
    }
    return entry != NULL;
}

void rk__table_unchain(rk__table *table, uint64_t key, const void *record) {
    rk__entry *entry = rk__table_find(table, key);
    chain_link *link = &entry->value;
    while (*link != (uintptr_t)record)
        link = (chain_link *)*link;
    *link = *(const chain_link *)record;
    if (!entry->value)
        rk__table_remove(table, entry);
}

void rk__table_clear(rk__table *table) {
    if (table->entries)
        rk__pool_free(table->entries, table->capacity * sizeof(rk__entry));
    *table = (rk__table){0};
}

rk__entry *rk__table_next(const rk__table *table, rk__entry *entry) {
    for (size_t at = entry ? (size_t)(entry - table->entries) + 1 : 0; at < table->capacity; at++)
        if (table->entries[at].key)
            return &table->entries[at];
    return NULL;
}

/* string_table.c: tables that number byte strings for good.
 *
 * An index is an array of strings and an open-addressed hash table of their numbers, at most half
 * full. A full index is replaced by one twice its size, and is kept, since a reader may still be
 * in it; all the old ones together are smaller than the newest.
 */
#include "util/string_table.h"

#include "memory/pool.h"
#include "util/hash.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 256
};

typedef struct rk__string_index {
    struct rk__string_index *replaced;
    size_t capacity;         /* of `strings`; a power of two */
    _Atomic uint32_t *slots; /* twice as many; each is zero, or a string's number plus one */
    rk__string strings[];
} string_index;

/* Returns the string's slot, or the vacant one where it belongs, and stores what that holds. */
static _Atomic uint32_t *probe(const string_index *index, const void *bytes, size_t size,
                               uint32_t *held) {
    /* The address is the seed, so that whoever chooses the names cannot predict collisions. */
    for (uint64_t at = rk__hash_bytes((uintptr_t)index, bytes, size);; at++) {
        _Atomic uint32_t *slot = &index->slots[at & (2 * index->capacity - 1)];
        /* Acquire pairs with the release in enter. */
        *held = atomic_load_explicit(slot, memory_order_acquire);
        if (*held == 0)
            return slot;
        const rk__string *string = &index->strings[*held - 1];
        if (string->size == size && (size == 0 || memcmp(string->bytes, bytes, size) == 0))
            return slot;
    }
}

static bool look_up(const string_index *index, const void *bytes, size_t size, uint32_t *number) {
    uint32_t held;
    probe(index, bytes, size, &held);
    *number = held - 1;
    return held != 0;
}

static void enter(string_index *index, size_t number, rk__string string) {
    uint32_t held;
    index->strings[number] = string;
    /* Release publishes the string to the acquire in probe. */
    atomic_store_explicit(probe(index, string.bytes, string.size, &held), (uint32_t)number + 1,
                          memory_order_release);
}

static string_index *current_index(rk__string_table *table) {
    /* Acquire pairs with the release in grow. */
    return atomic_load_explicit(&table->index, memory_order_acquire);
}

size_t rk__string_count(rk__string_table *table) {
    /* Acquire pairs with the release in add_locked, so every lower number can be read. */
    return atomic_load_explicit(&table->count, memory_order_acquire);
}

/* Installs an index with room to spare, under the lock. Null if memory has run out. */
static string_index *grow(rk__string_table *table) {
    size_t count = rk__string_count(table);
    size_t capacity = rk__max(FIRST_CAPACITY, (size_t)1 << rk__log2_ceil(count + 1));
    string_index *index =
        rk__lasting_zalloc(sizeof *index + capacity * (sizeof(rk__string) + 2 * sizeof(uint32_t)));
    if (!index)
        return NULL;
    index->replaced = current_index(table);
    index->capacity = capacity;
    index->slots = (_Atomic uint32_t *)&index->strings[capacity];
    for (size_t i = 0; i < count; i++)
        enter(index, i, *rk__string_at(table, i));
    /* Release publishes the copy to the acquires in rk__string_at and current_index. */
    atomic_store_explicit(&table->strings, index->strings, memory_order_release);
    atomic_store_explicit(&table->index, index, memory_order_release);
    return index;
}

rk_status rk__string_find(rk__string_table *table, const void *bytes, size_t size,
                          uint32_t *number) {
    string_index *index = current_index(table);
    if (RK_UNLIKELY(!index)) {
        rk__mutex_lock(&table->lock);
        index = current_index(table);
        if (!index)
            index = grow(table);
        rk__mutex_unlock(&table->lock);
        if (!index)
            return RK_NO_MEMORY;
    }
    return look_up(index, bytes, size, number) ? RK_OK : RK_NOT_FOUND;
}

static rk_status add_locked(rk__string_table *table, const void *bytes, size_t size,
                            uint32_t *number) {
    string_index *index = current_index(table);
    if (look_up(index, bytes, size, number))
        return RK_OK;
    size_t count = rk__string_count(table);
    /* Relaxed: the limit is only a number. */
    if (count >= atomic_load_explicit(&table->limit, memory_order_relaxed))
        return RK_LIMIT;
    if (count == index->capacity)
        index = grow(table);
    char *copy = index ? rk__lasting_zalloc(size + sizeof(uint64_t)) : NULL;
    if (!copy)
        return RK_NO_MEMORY;
    if (size > 0)
        memcpy(copy, bytes, size);
    enter(index, count, (rk__string){copy, size});
    /* Release publishes the string to the acquire in rk__string_count. */
    atomic_store_explicit(&table->count, count + 1, memory_order_release);
    *number = (uint32_t)count;
    return RK_OK;
}

rk_status rk__string_add(rk__string_table *table, const void *bytes, size_t size,
                         uint32_t *number) {
    rk_status status = rk__string_find(table, bytes, size, number);
    if (status != RK_NOT_FOUND)
        return status;
    rk__mutex_lock(&table->lock);
    status = add_locked(table, bytes, size, number);
    rk__mutex_unlock(&table->lock);
    return status;
}

void rk__string_table_free(rk__string_table *table) {
    for (size_t i = 0; i < rk__string_count(table); i++)
        free((void *)rk__string_at(table, i)->bytes);
    for (string_index *index = current_index(table), *older; index; index = older) {
        older = index->replaced;
        free(index);
    }
}

/* string_table.h: a table that numbers byte strings for good. Any thread may use it; only adding
 * locks. It may outlive runtimes, so it takes its memory from malloc.
 */
#ifndef RK_UTIL_STRING_TABLE_H
#define RK_UTIL_STRING_TABLE_H

#include "platform/compiler.h"
#include "platform/lock.h"

#include <stdatomic.h>

/* At least 8 bytes can be read, and those past `size` are zero, as is the byte at `size`. */
typedef struct {
    const char *bytes;
    size_t size;
} rk__string;

/* To start with some strings, point `strings` at them and set `count`. */
typedef struct {
    const rk__string *_Atomic strings;
    struct rk__string_index *_Atomic index; /* null until the first use */
    _Atomic size_t count;
    _Atomic size_t limit;
    RK_MUTEX(RK_RANK_STRING_TABLE) lock;
} rk__string_table;

/* Finds the number of a string, or returns RK_NOT_FOUND or RK_NO_MEMORY. */
rk_status rk__string_find(rk__string_table *table, const void *bytes, size_t size,
                          uint32_t *number);

/* Finds or adds a string. Fails with RK_LIMIT or RK_NO_MEMORY. */
rk_status rk__string_add(rk__string_table *table, const void *bytes, size_t size, uint32_t *number);

size_t rk__string_count(rk__string_table *table);

/* Frees a table that started empty, and that no thread will use again. */
void rk__string_table_free(rk__string_table *table);

static inline const rk__string *rk__string_at(rk__string_table *table, size_t number) {
    /* Acquire pairs with the release in grow, which moves the strings. */
    return &atomic_load_explicit(&table->strings, memory_order_acquire)[number];
}

#endif

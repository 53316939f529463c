/* support.h: messages, progress and memory. The command ends when memory runs out. */
#ifndef TOOL_SUPPORT_H
#define TOOL_SUPPORT_H

#include "util/table.h"
#include "util/vector.h"

/* Each prints "rookery: " and one line on standard error, with control characters escaped. */
RK_PRINTF(1, 2) void warning(const char *format, ...);
RK_NORETURN RK_PRINTF(1, 2) void fatal(const char *format, ...);

/* Ends the command in the middle of its work. */
RK_NORETURN void give_up(int status);

/* Shows how far the work has got, if standard error is a terminal and the work is slow. A `total`
 * of zero is unknown. */
void progress_show(uint64_t bytes, uint64_t total);
RK_PRINTF(1, 2) void progress_note(const char *format, ...); /* at once, in your own words */
void progress_clear(void);
void progress_disable(void);

/* Returns `pointer`, the result of an allocation, unless it is null. */
__attribute__((returns_nonnull)) void *must(void *pointer);

/* Zeroed memory, for free(). */
__attribute__((returns_nonnull)) void *allocate(size_t size);

/* An rk__vector as an array of `type`. A pushed item is not initialised. */
#define VECTOR_PUSH(vector, type) ((type *)must(rk__vector_push(vector, sizeof(type))))
#define VECTOR_ITEMS(vector, type) ((type *)(vector)->items)
#define VECTOR_COUNT(vector, type) ((vector)->used / sizeof(type))

/* The item at `index`, after growing the vector with zeroed items if it has none there. */
#define VECTOR_AT(vector, type, index) ((type *)vector_at(vector, sizeof(type), index))
void *vector_at(rk__vector *vector, size_t item_size, size_t index);

#define VECTOR_SORT(vector, type, compare) vector_sort(vector, sizeof(type), compare)
void vector_sort(rk__vector *vector, size_t item_size, int (*compare)(const void *, const void *));

/* Makes `to` hold what `from` does. */
void vector_assign(rk__vector *to, const rk__vector *from);

/* The count that is nearest to `x`. A log's figures can be anything, and a cast of one that is out
 * of range is undefined. */
static inline uint64_t nearest_count(double x) {
    return x >= 0x1p64 ? UINT64_MAX : x > 0 ? (uint64_t)(x + 0.5) : 0;
}

/* A key for two numbers. It is never zero. */
static inline uint64_t pair_key(uint32_t high, uint32_t low) {
    return ((uint64_t)high + 1) << 32 | low;
}

/* The value of `key`, which is not zero; it is added with the value zero if it is absent. */
static inline uint64_t *table_slot(rk__table *table, uint64_t key) {
    return &((rk__entry *)must(rk__table_insert(table, key)))->value;
}

/* The value of `key`, or zero. */
static inline uint64_t table_get(const rk__table *table, uint64_t key) {
    const rk__entry *entry = key ? rk__table_find(table, key) : NULL;
    return entry ? entry->value : 0;
}

#endif

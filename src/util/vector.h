/* vector.h: a growing array of equal items, which can start in a buffer of the caller's.
 * It is the work stack of everything that walks a term. Zeroed, it is empty. */
#ifndef RK_UTIL_VECTOR_H
#define RK_UTIL_VECTOR_H

#include "platform/compiler.h"

typedef struct {
    void *items;
    size_t used, capacity; /* in bytes */
    bool owned;            /* whether `items` came from the pool */
} rk__vector;

/* An initialiser: the vector uses `array` until it outgrows it. */
#define RK_VECTOR_IN(array)                                                                        \
    { .items = (array), .capacity = sizeof(array) }

/* Makes room for `size` more bytes. False if memory has run out. */
RK_API bool rk__vector_grow(rk__vector *vector, size_t size);

/* Frees the items, and leaves the vector empty. */
RK_API void rk__vector_free(rk__vector *vector);

/* Adds an item for the caller to fill in. Null if memory has run out. */
static inline void *rk__vector_push(rk__vector *vector, size_t size) {
    if (RK_UNLIKELY(vector->capacity - vector->used < size) && !rk__vector_grow(vector, size))
        return NULL;
    void *item = (char *)vector->items + vector->used;
    vector->used += size;
    return item;
}

/* The last item; null if there is none. */
static inline void *rk__vector_top(const rk__vector *vector, size_t size) {
    return vector->used ? (char *)vector->items + vector->used - size : NULL;
}

/* Removes the last item, which can be read until the next push. Null if there is none. */
static inline void *rk__vector_pop(rk__vector *vector, size_t size) {
    if (vector->used == 0)
        return NULL;
    vector->used -= size;
    return (char *)vector->items + vector->used;
}

#endif

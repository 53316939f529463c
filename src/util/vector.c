/* vector.c: growing a vector. */
#include "util/vector.h"

#include "memory/pool.h"

#include <string.h>

bool rk__vector_grow(rk__vector *vector, size_t size) {
    if (vector->capacity - vector->used >= size)
        return true;
    if (size > SIZE_MAX / 4)
        return false;
    size_t capacity = rk__max(rk__max(64, vector->capacity * 2), vector->used + size);
    void *items = rk__pool_alloc(capacity);
    if (!items)
        return false;
    size_t used = vector->used;
    if (used > 0)
        memcpy(items, vector->items, used);
    rk__vector_free(vector);
    *vector = (rk__vector){items, used, capacity, true};
    return true;
}

void rk__vector_free(rk__vector *vector) {
    if (vector->owned)
        rk__pool_free(vector->items, vector->capacity);
    *vector = (rk__vector){0};
}

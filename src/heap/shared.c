/* shared.c: the plainest shared object, a run of bytes. */
#include "heap/shared.h"

#include "memory/pool.h"

#define HEADER_SIZE rk__round_up(sizeof(rk__shared), 16)

static void free_bytes(rk__shared *shared) {
    rk__pool_free(shared, shared->weight);
}

rk__shared *rk__shared_bytes(size_t size) {
    size_t weight = HEADER_SIZE + size;
    rk__shared *shared = weight > size ? rk__pool_alloc(weight) : NULL;
    if (shared)
        *shared = (rk__shared){1, free_bytes, (char *)shared + HEADER_SIZE, size, weight};
    return shared;
}

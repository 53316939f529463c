/* backlog.c: the ring doubles as it fills, and the stream's window bounds it. */
#include "pe/port/backlog.h"

enum {
    FIRST_CAPACITY = 4
};

static void free_ring(const rk__backlog *backlog) {
    if (backlog->elements)
        rk__pool_free(backlog->elements, backlog->capacity * sizeof(rk__element));
}

static RK_NOINLINE bool grow(rk__backlog *backlog, size_t needed) {
    rk__backlog larger = {.capacity = (size_t)1 << rk__log2_ceil(rk__max(needed, FIRST_CAPACITY))};
    if (!(larger.elements = rk__pool_alloc(larger.capacity * sizeof(rk__element))))
        return false;
    while (backlog->count > 0)
        larger.elements[larger.count++] = rk__backlog_take(backlog);
    free_ring(backlog);
    *backlog = larger;
    return true;
}

bool rk__backlog_add(rk__backlog *backlog, const rk__element *elements, size_t count) {
    if (backlog->count + count > backlog->capacity && !grow(backlog, backlog->count + count))
        return false;
    size_t end = backlog->first + backlog->count;
    for (size_t i = 0; i < count; i++)
        backlog->elements[(end + i) & (backlog->capacity - 1)] = elements[i];
    backlog->count += count;
    return true;
}

void rk__backlog_free(rk__backlog *backlog) {
    while (backlog->count > 0)
        rk__element_free(rk__backlog_take(backlog));
    free_ring(backlog);
    *backlog = (rk__backlog){0};
}

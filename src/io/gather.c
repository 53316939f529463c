/* gather.c: two walks of an iolist: one measures it, and one fills a single allocation. */
#include "io/gather.h"

#include "platform/pool.h"
#include "term/check.h"
#include "term/iolist.h"

enum {
    LARGE = 2048 /* bytes; less is quicker to copy than to hand the kernel as a piece */
};

typedef struct {
    size_t large_count, small_bytes;
} measure;

static void add_small(rk__gathered *gathered, rk__bytes part) {
    struct iovec *run = &gathered->next[gathered->count - 1];
    memcpy((uint8_t *)run->iov_base + run->iov_len, part.bytes, part.size);
    run->iov_len += part.size;
}

/* A run of copies, which may stay empty, follows each large piece. */
static void add_large(rk__gathered *gathered, rk_term binary) {
    const rk__binary_box *box = (const rk__binary_box *)rk__address(binary);
    struct iovec *run = &gathered->next[gathered->count - 1];
    run[1] = (struct iovec){(void *)(uintptr_t)box->bytes, box->size};
    run[2] = (struct iovec){(uint8_t *)run->iov_base + run->iov_len, 0};
    gathered->count += 2;
    rk__shared_retain(gathered->held[gathered->held_count++] = box->shared);
}

/* Measures `iolist`, and adds it to `gathered` unless that is null. False if memory has run out. */
static bool walk(const char *function, rk_term iolist, measure *total, rk__gathered *gathered) {
    rk__iolist_walk parts;
    rk__iolist_begin(&parts, iolist);
    rk__bytes part;
    rk_status status;
    *total = (measure){0};
    while ((status = rk__iolist_next(&parts, &part)) == RK_OK) {
        if (part.size < LARGE)
            total->small_bytes += part.size;
        else
            total->large_count++;
        if (!gathered)
            continue;
        gathered->size += part.size;
        if (part.size < LARGE)
            add_small(gathered, part);
        else
            add_large(gathered, parts.binary);
    }
    rk__iolist_end(&parts);
    if (status == RK_INVALID)
        rk__bad_argument(function, "only binaries, lists and bytes in an iolist", parts.next);
    return status == RK_CLOSED;
}

rk__gathered *rk__gather(const char *function, rk_term iolist) {
    measure total;
    if (!walk(function, iolist, &total, NULL))
        return NULL;
    size_t most_pieces = 2 * total.large_count + 1;
    size_t allocated = sizeof(rk__gathered) + total.large_count * sizeof(rk__shared *) +
                       most_pieces * sizeof(struct iovec) + RK_LONGEST_PREFIX + total.small_bytes;
    rk__gathered *gathered = rk__pool_alloc(allocated);
    if (!gathered)
        return NULL;
    struct iovec *pieces = (struct iovec *)(gathered->held + total.large_count);
    *gathered = (rk__gathered){.next = pieces, .count = 1, .allocated = allocated};
    pieces[0] = (struct iovec){(uint8_t *)(pieces + most_pieces) + RK_LONGEST_PREFIX, 0};
    if (walk(function, iolist, &total, gathered))
        return gathered;
    rk__gathered_free(gathered);
    return NULL;
}

bool rk__gathered_prefix(rk__gathered *gathered, size_t width) {
    if (width > 0 && gathered->size >> 8 * width != 0)
        return false;
    uint8_t *start = gathered->next->iov_base;
    for (size_t i = 0; i < width; i++)
        *--start = (uint8_t)(gathered->size >> 8 * i);
    *gathered->next = (struct iovec){start, gathered->next->iov_len + width};
    gathered->size += width;
    return true;
}

void rk__gathered_advance(rk__gathered *gathered, size_t size) {
    gathered->size -= size;
    for (; gathered->count > 0 && size >= gathered->next->iov_len; gathered->count--)
        size -= gathered->next++->iov_len;
    if (gathered->count > 0)
        *gathered->next = (struct iovec){(uint8_t *)gathered->next->iov_base + size,
                                         gathered->next->iov_len - size};
}

void rk__gathered_free(rk__gathered *gathered) {
    for (size_t i = 0; i < gathered->held_count; i++)
        rk__shared_release(gathered->held[i]);
    rk__pool_free(gathered, gathered->allocated);
}

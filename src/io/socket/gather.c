/* gather.c: two walks of an iolist: one measures it, and one fills a single allocation. */
#include "io/socket/gather.h"

#include "memory/pool.h"
#include "term/core/iolist.h"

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

/* Adds a large binary as a piece, followed by an empty run for the small parts after it. */
static void add_large(rk__gathered *gathered, rk_term binary) {
    const rk__binary_box *box = (const rk__binary_box *)rk__address(binary);
    struct iovec *run = &gathered->next[gathered->count - 1];
    run[1] = (struct iovec){(void *)(uintptr_t)box->bytes, box->size};
    run[2] = (struct iovec){(uint8_t *)run->iov_base + run->iov_len, 0};
    gathered->count += 2;
    rk__shared_retain(gathered->held[gathered->held_count++] = box->shared);
}

static rk__portion small_bytes_in(rk_term part) {
    size_t size = rk__is_binary(part) ? rk__bytes_of(part).size : rk__is_byte(part);
    return (rk__portion){.size = size < LARGE ? size : 0, .has_parts = rk__is_cons(part)};
}

static rk__portion large_pieces_in(rk_term part) {
    return (rk__portion){.size = rk__is_binary(part) && rk__bytes_of(part).size >= LARGE,
                         .has_parts = rk__is_cons(part)};
}

static bool add_up(rk_term iolist, rk__portion_fn *portion_of, size_t *sum) {
    rk__measurement result = {0};
    rk_status status = rk__measure(iolist, portion_of, PTRDIFF_MAX, &result);
    rk__table_clear(&result.known);
    *sum = result.size;
    return status == RK_OK;
}

/* False if memory has run out. */
static bool measure_pieces(const char *function, rk_term iolist, measure *total) {
    rk__iolist_walk parts;
    rk__iolist_begin(&parts, iolist);
    rk__bytes part;
    rk_status status;
    *total = (measure){0};
    for (size_t count = 0;
         (status = rk__iolist_next(&parts, &part)) == RK_OK && count < RK_MANY_PIECES; count++) {
        if (part.size < LARGE)
            total->small_bytes += part.size;
        else
            total->large_count++;
    }
    rk__iolist_end(&parts);
    if (status == RK_CLOSED || status == RK_NO_MEMORY)
        return status == RK_CLOSED;
    (void)rk__iolist_size(function, iolist); /* refuses an iolist that is malformed or too large */
    return add_up(iolist, small_bytes_in, &total->small_bytes) &&
           add_up(iolist, large_pieces_in, &total->large_count);
}

static bool fill(rk__gathered *gathered, rk_term iolist) {
    rk__iolist_walk parts;
    rk__iolist_begin(&parts, iolist);
    rk__bytes part;
    rk_status status;
    while ((status = rk__iolist_next(&parts, &part)) == RK_OK) {
        gathered->size += part.size;
        if (part.size < LARGE)
            add_small(gathered, part);
        else
            add_large(gathered, parts.binary);
    }
    rk__iolist_end(&parts);
    return status == RK_CLOSED;
}

rk__gathered *rk__gather(const char *function, rk_term iolist) {
    measure total;
    if (!measure_pieces(function, iolist, &total))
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
    if (fill(gathered, iolist))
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

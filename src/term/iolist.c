/* iolist.c: walking, measuring and flattening iolists, at any depth. */
#include "term/iolist.h"

#include "rookery/binary.h"
#include "term/check.h"

#define FOUR(n) (n), (n) + 1, (n) + 2, (n) + 3
#define SIXTEEN(n) FOUR(n), FOUR((n) + 4), FOUR((n) + 8), FOUR((n) + 12)
#define SIXTY_FOUR(n) SIXTEEN(n), SIXTEEN((n) + 16), SIXTEEN((n) + 32), SIXTEEN((n) + 48)
static const uint8_t every_byte[] = {SIXTY_FOUR(0), SIXTY_FOUR(64), SIXTY_FOUR(128),
                                     SIXTY_FOUR(192)};

void rk__iolist_begin(rk__iolist_walk *walk, rk_term iolist) {
    walk->next = iolist;
    walk->pending = (rk__vector)RK_VECTOR_IN(walk->first_pending);
}

void rk__iolist_end(rk__iolist_walk *walk) {
    rk__vector_free(&walk->pending);
}

static bool is_byte(rk_term term) {
    return rk__is_small(term) && (uint64_t)rk__small_value(term) <= UINT8_MAX;
}

/* Goes into the head of the cell that is next, and keeps its tail for later. */
static bool descend(rk__iolist_walk *walk) {
    rk_term tail = rk__tail(walk->next);
    if (!rk__is_nil(tail)) {
        rk_term *later = rk__vector_push(&walk->pending, sizeof tail);
        if (!later)
            return false;
        *later = tail;
    }
    walk->next = rk__head(walk->next);
    return true;
}

rk_status rk__iolist_next(rk__iolist_walk *walk, rk__bytes *piece) {
    for (;;) {
        rk_term next = walk->next;
        if (rk__is_cons(next) && is_byte(rk__head(next))) {
            *piece = (rk__bytes){&every_byte[rk__small_value(rk__head(next))], 1};
            walk->next = rk__tail(next);
            return RK_OK;
        }
        if (rk__is_cons(next)) {
            if (!descend(walk))
                return RK_NO_MEMORY;
        } else if (rk__is_binary(next)) {
            *piece = rk__bytes_of(next);
            walk->binary = next;
            walk->next = RK_NIL;
            if (piece->size > 0)
                return RK_OK;
        } else if (rk__is_nil(next)) {
            const rk_term *later = rk__vector_pop(&walk->pending, sizeof next);
            if (!later)
                return RK_CLOSED;
            walk->next = *later;
        } else {
            return RK_INVALID;
        }
    }
}

/* Counts the bytes of `iolist`, and copies them to `out` unless that is null. */
static size_t gather(const char *function, rk_term iolist, uint8_t *out) {
    rk__iolist_walk walk;
    rk__iolist_begin(&walk, iolist);
    size_t size = 0;
    rk__bytes piece;
    rk_status status;
    while ((status = rk__iolist_next(&walk, &piece)) == RK_OK && piece.size <= SIZE_MAX - size) {
        if (out)
            memcpy(out + size, piece.bytes, piece.size);
        size += piece.size;
    }
    rk__iolist_end(&walk);
    if (status == RK_OK)
        rk__fail("system_limit", "%s: the iolist has over %zu bytes", function, SIZE_MAX);
    if (status == RK_NO_MEMORY)
        rk__fail_bare("no_memory", "%s: no memory to walk the iolist", function);
    if (status == RK_INVALID)
        rk__bad_argument(function, "only binaries, lists and bytes in an iolist", walk.next);
    return size;
}

size_t rk_iolist_size(rk_term iolist) {
    return gather(__func__, iolist, NULL);
}

rk_term rk_iolist_flatten(rk_proc *self, rk_term iolist) {
    if (rk__is_binary(iolist))
        return iolist;
    uint8_t *bytes;
    rk_term binary = rk__binary_new(self, gather(__func__, iolist, NULL), &bytes);
    gather(__func__, iolist, bytes);
    return binary;
}

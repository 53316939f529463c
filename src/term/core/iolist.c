/* iolist.c: walking, measuring and flattening iolists, at any depth.
 *
 * With shared parts a small iolist can have countless pieces, or countless paths that lead to none.
 * A walk that meets many of either measures the whole iolist, once. Measuring gives the size, and
 * tells which large parts are empty and can be skipped.
 */
#include "term/core/iolist.h"

#include "rookery/binary.h"
#include "term/core/check.h"

enum {
    MANY_DEAD_ENDS = 256 /* between two pieces */
};

#define FOUR(n) (n), (n) + 1, (n) + 2, (n) + 3
#define SIXTEEN(n) FOUR(n), FOUR((n) + 4), FOUR((n) + 8), FOUR((n) + 12)
#define SIXTY_FOUR(n) SIXTEEN(n), SIXTEEN((n) + 16), SIXTEEN((n) + 32), SIXTEEN((n) + 48)
static const uint8_t every_byte[] = {SIXTY_FOUR(0), SIXTY_FOUR(64), SIXTY_FOUR(128),
                                     SIXTY_FOUR(192)};

void rk__iolist_begin(rk__iolist_walk *walk, rk_term iolist) {
    walk->next = walk->whole = iolist;
    walk->pending = (rk__vector)RK_VECTOR_IN(walk->first_pending);
    walk->is_measured = false;
}

void rk__iolist_end(rk__iolist_walk *walk) {
    rk__vector_free(&walk->pending);
    if (walk->is_measured)
        rk__table_clear(&walk->measurement.known);
}

/* The head or the tail of `cell` if an iolist cannot have it; else RK_NONE. */
static rk_term wrong_part(rk_term cell) {
    rk_term head = rk__head(cell), tail = rk__tail(cell);
    if (!rk__is_byte(head) && !rk__is_binary(head) && !rk_is_list(head))
        return head;
    return rk__is_binary(tail) || rk_is_list(tail) ? RK_NONE : tail;
}

static rk__portion bytes_in(rk_term part) {
    if (rk__is_cons(part))
        return (rk__portion){.has_parts = true, .is_wrong = !rk__is_none(wrong_part(part))};
    return (rk__portion){.size = rk__is_binary(part) ? rk__bytes_of(part).size : rk__is_byte(part)};
}

static RK_COLD rk_status measure(rk__iolist_walk *walk) {
    if (walk->is_measured)
        return RK_OK;
    walk->is_measured = true;
    walk->measurement = (rk__measurement){0};
    rk_status status = rk__measure(walk->whole, bytes_in, PTRDIFF_MAX, &walk->measurement);
    if (status == RK_INVALID)
        walk->next = wrong_part(walk->measurement.wrong);
    return status;
}

static bool is_known_empty(const rk__iolist_walk *walk, rk_term list) {
    const rk__entry *known =
        walk->is_measured ? rk__table_find(&walk->measurement.known, list.bits) : NULL;
    return known && known->value == 0;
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
    for (size_t dead_ends = 0;;) {
        rk_term next = walk->next;
        if (rk__is_cons(next) && rk__is_byte(rk__head(next))) {
            *piece = (rk__bytes){&every_byte[rk__small_value(rk__head(next))], 1};
            walk->next = rk__tail(next);
            return RK_OK;
        }
        if (rk__is_cons(next)) {
            if (RK_UNLIKELY(is_known_empty(walk, next)))
                walk->next = RK_NIL;
            else if (!descend(walk))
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
            rk_status status = ++dead_ends == MANY_DEAD_ENDS ? measure(walk) : RK_OK;
            if (RK_UNLIKELY(status != RK_OK))
                return status;
        } else {
            return RK_INVALID;
        }
    }
}

/* Ends the walk, and the process too unless `status` says that all went well. */
static void conclude(const char *function, rk__iolist_walk *walk, rk_status status) {
    rk__iolist_end(walk);
    if (status == RK_LIMIT)
        rk__fail("system_limit", "%s: the iolist has over %td bytes", function, PTRDIFF_MAX);
    if (status == RK_NO_MEMORY)
        rk__fail_bare("no_memory", "%s: no memory to walk the iolist", function);
    if (status == RK_INVALID)
        rk__bad_argument(function, "only binaries, lists and bytes in an iolist", walk->next);
}

size_t rk__iolist_size(const char *function, rk_term iolist) {
    rk__iolist_walk walk;
    rk__iolist_begin(&walk, iolist);
    size_t size = 0;
    rk__bytes piece;
    rk_status status;
    for (size_t count = 1; (status = rk__iolist_next(&walk, &piece)) == RK_OK; count++) {
        size += piece.size;
        if (RK_UNLIKELY(count == RK_MANY_PIECES || size > PTRDIFF_MAX)) {
            status = measure(&walk);
            size = walk.measurement.size;
            break;
        }
    }
    conclude(function, &walk, status);
    return size;
}

size_t rk_iolist_size(rk_term iolist) {
    return rk__iolist_size(__func__, iolist);
}

rk_term rk_iolist_flatten(rk_proc *self, rk_term iolist) {
    if (rk__is_binary(iolist))
        return iolist;
    uint8_t *out;
    rk_term binary = rk__binary_new(self, rk__iolist_size(__func__, iolist), &out);
    rk__iolist_walk walk;
    rk__iolist_begin(&walk, iolist);
    rk__bytes piece;
    rk_status status;
    while ((status = rk__iolist_next(&walk, &piece)) == RK_OK)
        out = mempcpy(out, piece.bytes, piece.size);
    conclude(__func__, &walk, status);
    return binary;
}

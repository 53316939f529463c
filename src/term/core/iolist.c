/* iolist.c: walking, measuring and flattening iolists, at any depth.
 *
 * With shared parts a small iolist can have countless pieces; then its size is found by measuring.
 * It can also have long or countless paths between two pieces. A walk that takes many steps for
 * each piece finds the core of every cell, once, and from then on goes straight to it. The core is
 * what is left of a list when its empty parts and its needless nesting are taken away.
 */
#include "term/core/iolist.h"

#include "rookery/binary.h"
#include "term/core/check.h"

enum {
    FIRST_CREDIT = 16384, /* steps that a walk may take without the cores */
    CREDIT_PER_PIECE = 16
};

#define FOUR(n) (n), (n) + 1, (n) + 2, (n) + 3
#define SIXTEEN(n) FOUR(n), FOUR((n) + 4), FOUR((n) + 8), FOUR((n) + 12)
#define SIXTY_FOUR(n) SIXTEEN(n), SIXTEEN((n) + 16), SIXTEEN((n) + 32), SIXTEEN((n) + 48)
static const uint8_t every_byte[] = {SIXTY_FOUR(0), SIXTY_FOUR(64), SIXTY_FOUR(128),
                                     SIXTY_FOUR(192)};

void rk__iolist_begin(rk__iolist_walk *walk, rk_term iolist) {
    walk->next = walk->whole = iolist;
    walk->pending = (rk__vector)RK_VECTOR_IN(walk->first_pending);
    walk->credit = FIRST_CREDIT;
    walk->cores = (rk__table){0};
}

void rk__iolist_end(rk__iolist_walk *walk) {
    rk__vector_free(&walk->pending);
    if (walk->cores.entries)
        rk__table_clear(&walk->cores);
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

static RK_COLD rk_status measure(rk__iolist_walk *walk, size_t *size) {
    rk__measurement result = {0};
    rk_status status = rk__measure(walk->whole, bytes_in, PTRDIFF_MAX, &result);
    rk__table_clear(&result.known);
    if (status == RK_INVALID)
        walk->next = wrong_part(result.wrong);
    *size = result.size;
    return status;
}

/* `[]` for an empty part, and RK_NONE for a cell whose core is not yet known. */
static rk_term core_of(const rk__iolist_walk *walk, rk_term part) {
    if (!rk__is_cons(part))
        return rk__is_binary(part) && rk__bytes_of(part).size == 0 ? RK_NIL : part;
    const rk__entry *known = rk__table_find(&walk->cores, part.bits);
    return known ? rk__term(known->value) : RK_NONE;
}

/* `head` and `tail` are the cores of the cell's parts. A byte is a piece only as a head. */
static rk_term core_from(rk_term cell, rk_term head, rk_term tail) {
    if (rk__is_nil(head))
        return tail;
    return rk__is_nil(tail) && !rk__is_byte(rk__head(cell)) ? head : cell;
}

static RK_COLD bool find_cores(rk__iolist_walk *walk) {
    rk__vector path = {0};
    for (rk_term cell = walk->whole; !rk__is_none(cell);) {
        rk_term head = core_of(walk, rk__head(cell)), tail = core_of(walk, rk__tail(cell));
        if (rk__is_none(head) || rk__is_none(tail)) {
            rk_term *later = rk__vector_push(&path, sizeof cell);
            if (!later)
                break;
            *later = cell;
            cell = rk__is_none(head) ? rk__head(cell) : rk__tail(cell);
            continue;
        }
        rk__entry *entry = rk__table_insert(&walk->cores, cell.bits);
        if (!entry)
            break;
        entry->value = core_from(cell, head, tail).bits;
        const rk_term *outer = rk__vector_pop(&path, sizeof cell);
        cell = outer ? *outer : RK_NONE;
    }
    rk__vector_free(&path);
    return !rk__is_none(core_of(walk, walk->whole));
}

/* For a walk that is out of credit: replaces the cell that is next with its core. */
static RK_COLD bool skip_to_core(rk__iolist_walk *walk) {
    if (walk->cores.count == 0 && !find_cores(walk))
        return false;
    walk->credit = PTRDIFF_MIN / 2; /* no later piece earns it back */
    walk->next = core_of(walk, walk->next);
    return true;
}

/* Goes into the head of the cell that is next, and keeps its tail for later. */
static bool descend(rk__iolist_walk *walk) {
    rk_term tail = rk__tail(walk->next);
    if (rk__is_nil(tail)) {
        walk->credit--; /* a tail that is kept is paid for when the walk comes back to it */
    } else {
        rk_term *later = rk__vector_push(&walk->pending, sizeof tail);
        if (!later)
            return false;
        *later = tail;
    }
    walk->next = rk__head(walk->next);
    return true;
}

rk_status rk__iolist_next(rk__iolist_walk *walk, rk__bytes *piece) {
    walk->credit += CREDIT_PER_PIECE;
    for (;;) {
        if (RK_UNLIKELY(walk->credit < 0) && rk__is_cons(walk->next) && !skip_to_core(walk))
            return RK_NO_MEMORY;
        rk_term next = walk->next;
        if (rk__is_cons(next) && rk__is_byte(rk__head(next))) {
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
            walk->credit--;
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
            status = measure(&walk, &size);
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

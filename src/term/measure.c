/* measure.c: a lower bound on the size of an encoding, for a term with shared parts.
 *
 * As in hash.c, a part that took NOTE_COST steps has its size noted by address. A list counts as a
 * chain of such parts, so that lists which share a tail share its note.
 */
#include "term/measure.h"

#include "platform/table.h"
#include "platform/vector.h"
#include "term/atom.h"
#include "term/map.h"

enum {
    NOTE_COST = 512
};

typedef struct {
    rk_term term;
    const rk_term *next, *end;
    size_t size_before, cost;
} pending;

typedef struct {
    rk__vector stack; /* of pending */
    rk__table known;  /* from a term's word to its size */
    size_t size;
} walk;

/* The least that a term takes, without its parts. A byte in a list may take only itself. */
static size_t own_size(rk_term term) {
    if (rk__is_atom(term))
        return 1 + rk__atom_text(term)->size;
    if (rk__is_binary(term))
        return 1 + rk__bytes_of(term).size;
    if (rk__boxed_is(term, RK_BOX_BIG))
        return rk__field_count(term) * sizeof(uint64_t) - 4;
    return rk__boxed_is(term, RK_BOX_FLOAT) ? 1 + sizeof(double) : !rk__is_cons(term);
}

static bool enter(walk *w, rk_term term) {
    const rk__entry *known = rk__is_immediate(term) ? NULL : rk__table_find(&w->known, term.bits);
    size_t size_before = w->size;
    w->size += known ? known->value : own_size(term);
    if (known || rk__is_immediate(term) ||
        (rk__is_boxed(term) && rk__header_is_raw(*rk__address(term))))
        return true;
    pending *top = rk__vector_push(&w->stack, sizeof *top);
    if (!top)
        return false;
    const rk_term *parts =
        rk__is_cons(term) ? (const rk_term *)rk__address(term) : rk__fields(term);
    *top = (pending){term, parts, parts + (rk__is_cons(term) ? 2 : rk__field_count(term)),
                     size_before, 0};
    if (rk__is_map(term) && rk__map_height(term) > 0)
        top->end--; /* its size */
    return true;
}

static rk_term next_part(pending *whole) {
    if (rk__is_map(whole->term) && rk__map_height(whole->term) > 0)
        whole->next++; /* a copy of a child's key */
    return *whole->next++;
}

/* Moves a list's frame on to its next cell, unless that deserves a frame or has a note. */
static void follow_tail(const walk *w, pending *list) {
    if (list->end - list->next == 1 && rk__is_cons(*list->next) && list->cost < NOTE_COST &&
        !rk__table_find(&w->known, list->next->bits)) {
        list->next = (const rk_term *)rk__address(*list->next);
        list->end = list->next + 2;
    }
}

static bool leave(walk *w) {
    const pending *done = rk__vector_pop(&w->stack, sizeof *done);
    if (done->cost >= NOTE_COST) {
        rk__entry *entry = rk__table_insert(&w->known, done->term.bits);
        if (entry)
            entry->value = w->size - done->size_before;
        return entry != NULL;
    }
    pending *whole = rk__vector_top(&w->stack, sizeof *whole);
    if (whole)
        whole->cost += done->cost;
    return true;
}

rk_status rk__check_external_size(rk_term term, size_t max_size) {
    walk w = {0};
    bool has_memory = enter(&w, term);
    while (has_memory && w.stack.used > 0 && w.size <= max_size) {
        pending *top = rk__vector_top(&w.stack, sizeof *top);
        if (top->next == top->end) {
            has_memory = leave(&w);
            continue;
        }
        if (rk__is_cons(top->term))
            follow_tail(&w, top);
        top->cost++;
        has_memory = enter(&w, next_part(top));
    }
    rk__vector_free(&w.stack);
    rk__table_clear(&w.known);
    if (w.size > max_size)
        return RK_LIMIT;
    return has_memory ? RK_OK : RK_NO_MEMORY;
}

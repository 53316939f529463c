/* measure.c: one walk of a term, which skips what it has seen.
 *
 * As in hash.c, a part that took NOTE_COST steps has its size noted by address. A list counts as a
 * chain of such parts, so that lists which share a tail share its note.
 */
#include "term/core/measure.h"

#include "term/map/map.h"
#include "util/vector.h"

enum {
    NOTE_COST = 512
};

typedef struct {
    rk_term term;
    const rk_term *next, *end;
    size_t size_before, cost;
} pending;

typedef struct {
    rk__portion_fn *portion_of;
    rk__measurement *result;
    rk__vector stack; /* of pending */
} walk;

static bool is_branch(rk_term term) {
    return rk__is_map(term) && rk__map_height(term) > 0;
}

static void turn_to_parts(pending *frame, rk_term term) {
    frame->next = rk__is_cons(term) ? (const rk_term *)rk__address(term) : rk__fields(term);
    /* The last field of a map's branch is its size. */
    frame->end = frame->next + (rk__is_cons(term) ? 2 : rk__field_count(term) - is_branch(term));
}

static rk_term next_part(pending *whole) {
    whole->next += is_branch(whole->term); /* past the copy of a child's key */
    whole->cost++;
    return *whole->next++;
}

/* Whether `part` is the next cell of the list of `whole`, and can do without a frame of its own. */
static bool continues(const pending *whole, rk_term part) {
    return whole && rk__is_cons(whole->term) && whole->next == whole->end && rk__is_cons(part) &&
           whole->cost < NOTE_COST;
}

static rk_status enter(walk *w, rk_term term) {
    rk__measurement *result = w->result;
    const rk__entry *known =
        rk__is_immediate(term) ? NULL : rk__table_find(&result->known, term.bits);
    rk__portion portion = known ? (rk__portion){.size = known->value} : w->portion_of(term);
    if (portion.is_wrong) {
        result->wrong = term;
        return RK_INVALID;
    }
    if (portion.has_parts) {
        pending *top = rk__vector_top(&w->stack, sizeof *top);
        if (!continues(top, term)) {
            if (!(top = rk__vector_push(&w->stack, sizeof *top)))
                return RK_NO_MEMORY;
            *top = (pending){.term = term, .size_before = result->size};
        }
        turn_to_parts(top, term);
    }
    result->size += portion.size;
    return RK_OK;
}

static rk_status leave(walk *w) {
    const pending *done = rk__vector_pop(&w->stack, sizeof *done);
    pending *whole = rk__vector_top(&w->stack, sizeof *whole);
    if (done->cost >= NOTE_COST) {
        if (!rk__table_set(&w->result->known, done->term.bits, w->result->size - done->size_before))
            return RK_NO_MEMORY;
    } else if (whole) {
        whole->cost += done->cost;
    }
    return RK_OK;
}

rk_status rk__measure(rk_term term, rk__portion_fn *portion_of, size_t max_size,
                      rk__measurement *result) {
    walk w = {.portion_of = portion_of, .result = result};
    rk_status status = enter(&w, term);
    while (status == RK_OK && w.stack.used > 0 && result->size <= max_size) {
        pending *top = rk__vector_top(&w.stack, sizeof *top);
        status = top->next == top->end ? leave(&w) : enter(&w, next_part(top));
    }
    rk__vector_free(&w.stack);
    return result->size > max_size ? RK_LIMIT : status;
}

rk_status rk__check_size(rk_term term, rk__portion_fn *portion_of, size_t max_size) {
    rk__measurement result = {0};
    rk_status status = rk__measure(term, portion_of, max_size, &result);
    rk__table_clear(&result.known);
    return status;
}

/* copy.c: copying a term of any size, with its sharing, and without writing to the original.
 *
 * A first pass counts the term's words, and finds the objects that more than one pointer names. It
 * remembers what it has seen in a side table, with one bit for each word. A second pass copies
 * breadth first (Cheney, 1970), and looks up only those shared objects, of which most terms have
 * none.
 *
 * Terms have no cycles, so nothing can be shared above the first object that holds two pointers. A
 * copy into blocks starts its first pass only there, and so reads a list of immediates just once.
 */
#include "heap/copy.h"

#include "util/vector.h"

enum {
    SPAN_SHIFT = 9 /* one entry of the side table has the bits of 64 words */
};

typedef struct {
    rk__copy_plan *plan;
    rk__table seen;
    rk__entry *span;   /* the entry of `seen` that was used last */
    rk__vector unread; /* ranges of fields that are still to be looked at */
} counter;

typedef struct {
    const rk__word *at, *end;
} field_range;

typedef enum {
    FIRST_VISIT,
    LATER_VISIT,
    NO_MEMORY
} visit_result;

static RK_ALWAYS_INLINE visit_result note_visit(counter *c, const rk__word *object) {
    uint64_t key = (uintptr_t)object >> SPAN_SHIFT;
    if ((!c->span || c->span->key != key) && !(c->span = rk__table_insert(&c->seen, key)))
        return NO_MEMORY;
    uint64_t bit = (uint64_t)1 << (uintptr_t)object / sizeof *object % 64;
    if (RK_UNLIKELY(c->span->value & bit))
        return rk__table_insert(&c->plan->copies, (uintptr_t)object) ? LATER_VISIT : NO_MEMORY;
    c->span->value |= bit;
    return FIRST_VISIT;
}

/* The next cell of a list, if it is in a heap and `cell` holds an immediate; else null. */
static RK_ALWAYS_INLINE const rk__word *next_plain_cell(const rk__word *cell) {
    return rk__is_immediate(rk__term(cell[0])) && (cell[1] & RK_TAG_MASK) == RK_TAG_CONS
               ? (const rk__word *)(cell[1] - RK_TAG_CONS)
               : NULL;
}

/* Goes on from the `cell` just visited, through a list of immediates, for as long as its cells are
 * new and share one entry of the side table. Adds their words, and returns the last. */
static RK_ALWAYS_INLINE const rk__word *visit_plain_cells(counter *c, const rk__word *cell,
                                                          size_t *words) {
    uint64_t key = c->span->key, seen = c->span->value;
    for (const rk__word *next; (next = next_plain_cell(cell)); cell = next) {
        uint64_t bit = (uint64_t)1 << (uintptr_t)next / sizeof *next % 64;
        if ((uintptr_t)next >> SPAN_SHIFT != key || seen & bit)
            break;
        seen |= bit;
        *words += 2;
    }
    c->span->value = seen;
    return cell;
}

/* Without `keep_sharing` an object counts each time that it is met, and counting stops once the
 * term is known to be large. False if memory has run out. */
static RK_ALWAYS_INLINE bool count_words(counter *c, const rk__word *root, bool keep_sharing) {
    field_range range = {root, root + 1};
    size_t words = 0;
    while (keep_sharing || words <= RK_UNSHARED_WORDS) {
        if (range.at == range.end) {
            const field_range *next = rk__vector_pop(&c->unread, sizeof *next);
            if (!next)
                break;
            range = *next;
        }
        rk__word word = *range.at++;
        if (!rk__is_movable(word))
            continue;
        const rk__word *object = rk__address(rk__term(word));
        visit_result visit = keep_sharing ? note_visit(c, object) : FIRST_VISIT;
        if (visit == NO_MEMORY)
            return false;
        if (visit == LATER_VISIT)
            continue;
        size_t length = word & RK_TAG_CONS ? 2 : rk__header_size(*object) + 1;
        words += length;
        if (keep_sharing && word & RK_TAG_CONS)
            object = visit_plain_cells(c, object, &words);
        if (!(word & RK_TAG_CONS) && rk__header_is_raw(*object))
            continue;
        if (range.at != range.end) {
            field_range *rest = rk__vector_push(&c->unread, sizeof *rest);
            if (!rest)
                return false;
            *rest = range;
        }
        range = (field_range){object + !rk__is_movable(*object), object + length};
    }
    c->plan->words = words;
    return true;
}

static RK_ALWAYS_INLINE bool make_plan(rk__copy_plan *plan, rk_term term, bool keep_sharing) {
    field_range ranges[32];
    counter c = {.plan = plan, .unread = RK_VECTOR_IN(ranges)};
    *plan = (rk__copy_plan){0};
    bool done = count_words(&c, &term.bits, keep_sharing);
    if (c.unread.owned)
        rk__vector_free(&c.unread);
    if (keep_sharing)
        rk__table_clear(&c.seen);
    if (!done)
        rk__copy_plan_free(plan);
    return done;
}

static bool plan_graph(rk__copy_plan *plan, rk_term term) {
    return make_plan(plan, term, true);
}

bool rk__copy_plan_make(rk__copy_plan *plan, rk_term term) {
    *plan = (rk__copy_plan){0};
    if (rk__is_none(term) || !rk__is_movable(term.bits))
        return true;
    return make_plan(plan, term, false) &&
           (plan->words <= RK_UNSHARED_WORDS || plan_graph(plan, term));
}

typedef struct {
    rk__table *copies;
    rk__space *space; /* where copies go; if null, they go to `top` */
    rk__word *top;
    rk__word flags;
    bool has_handles;
} copier;

static RK_ALWAYS_INLINE rk__word *place_copy(copier *c, size_t words) {
    if (!c->space)
        return (c->top += words) - words;
    /* A large object needs a block of its own, even if the current block has room. */
    return words > RK_LARGE_WORDS ? rk__space_grow(c->space, words)
                                  : rk__space_alloc(c->space, words);
}

/* Points `slot` at the copy of the object that it names. False if memory has run out. */
static RK_ALWAYS_INLINE bool copy_object(copier *c, rk__word *slot) {
    rk__word tag = *slot & RK_TAG_CONS;
    const rk__word *object = (const rk__word *)(*slot - tag);
    rk__entry *shared = c->copies->count ? rk__table_find(c->copies, (uintptr_t)object) : NULL;
    rk__word *copy = shared ? (rk__word *)shared->value : NULL;
    if (!copy) {
        size_t words = tag ? 2 : rk__header_size(*object) + 1;
        if (RK_UNLIKELY(!(copy = place_copy(c, words))))
            return false;
        rk__copy_words(copy, object, words);
        if (shared)
            shared->value = (uintptr_t)copy;
    }
    *slot = (rk__word)copy | tag | c->flags;
    return true;
}

/* Copies what the objects from `at` to `end` point to. False if memory has run out. */
static RK_ALWAYS_INLINE bool copy_children(copier *c, rk__word *at, const rk__word *end) {
    for (; at < end; at++) {
        if (rk__is_movable(*at)) {
            if (!copy_object(c, at))
                return false;
        } else if (rk__is_header(*at) && rk__header_is_raw(*at)) {
            c->has_handles |= rk__header_is_handle(*at);
            at += rk__header_size(*at);
        }
    }
    return true;
}

rk_term rk__copy_flat(rk__copy_plan *plan, rk_term term, rk__word *to, bool *handles) {
    if (plan->words == 0)
        return term;
    copier c = {.copies = &plan->copies, .top = to};
    copy_object(&c, &term.bits);
    for (rk__word *at = to, *end; at < (end = c.top); at = end)
        copy_children(&c, at, end);
    RK_ASSERT(c.top == to + plan->words);
    *handles |= c.has_handles;
    rk__copy_plan_free(plan);
    return term;
}

/* `cell` is the newest copy, and the only one still to be scanned. Copies the list of immediates
 * that it starts, as far as the block has room, and returns the last cell: the others need no scan.
 */
static rk__word *copy_plain_cells(rk__space *space, rk__word *cell, rk__word flags) {
    const rk__word *original = cell;
    for (const rk__word *last = space->limit - 4, *next;
         cell <= last && (next = next_plain_cell(original)); original = next) {
        cell[1] = (rk__word)(cell + 2) | RK_TAG_CONS | flags;
        cell += 2;
        cell[0] = next[0];
    }
    cell[1] = original[1];
    space->top = space->scan = cell + 2;
    return cell;
}

/* Whether the object from `at` to `end` holds more than one pointer into a heap. */
static bool forks(const rk__word *at, const rk__word *end) {
    if (rk__is_header(*at) && rk__header_is_raw(*at))
        return false;
    size_t pointers = 0;
    for (; at < end && pointers < 2; at++)
        pointers += rk__is_movable(*at);
    return pointers > 1;
}

bool rk__copy_graph(rk_term *term, rk__space *space, rk__word flags, bool *handles) {
    rk__copy_plan plan = {0};
    copier c = {.copies = &plan.copies, .space = space, .flags = flags};
    rk__word root = term->bits;
    bool done = copy_object(&c, &root);
    for (rk__word *at, *end; done && rk__space_unscanned(space, &at, &end);) {
        if (end == at + 2 && end == space->top && !rk__is_header(*at) && plan.copies.count == 0) {
            at = copy_plain_cells(space, at, flags);
            end = at + 2;
        }
        if (plan.words == 0 && forks(at, end)) /* until then, each range is a single object */
            done = plan_graph(&plan, rk__is_header(*at) ? rk__boxed_at(at) : rk__cons_at(at));
        done = done && copy_children(&c, at, end);
    }
    rk__copy_plan_free(&plan);
    rk__space_seal(space);
    *handles |= c.has_handles;
    if (done)
        term->bits = root;
    else
        rk__blocks_free(space->first);
    return done;
}

void rk__each_handle(const rk__word *at, const rk__word *end,
                     void (*visit)(rk__shared *shared, void *context), void *context) {
    for (; at < end; at += rk__object_words(*at))
        if (rk__is_header(*at) && rk__header_is_handle(*at))
            visit(((const rk__handle_box *)at)->shared, context);
}

void rk__each_handle_in(rk__block *chain, void (*visit)(rk__shared *shared, void *context),
                        void *context) {
    for (; chain; chain = chain->next)
        rk__each_handle(chain->words, rk__block_end(chain), visit, context);
}

void rk__visit_retain(rk__shared *shared, void *unused) {
    (void)unused;
    rk__shared_retain(shared);
}

void rk__visit_release(rk__shared *shared, void *unused) {
    (void)unused;
    rk__shared_release(shared);
}

void rk__visit_weigh(rk__shared *shared, void *scales) {
    rk__scales *total = scales;
    total->bytes += shared == total->last ? 0 : shared->weight;
    total->last = shared;
}

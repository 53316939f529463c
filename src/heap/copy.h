/* copy.h: copying terms between heaps, messages and flat arrays of words.
 *
 * No copier writes to its source, so any number of threads may copy one term at once. Constants are
 * not copied. The copiers count no references: the caller does, with rk__each_handle.
 */
#ifndef RK_HEAP_COPY_H
#define RK_HEAP_COPY_H

#include "heap/block.h"
#include "util/table.h"

/* A copy of up to this many words, which fill a block of 4 KiB, may lose the original's sharing. */
#define RK_UNSHARED_WORDS ((size_t)510)

/* Copies one object, and returns whether it is flat: it has only a header and immediates. It goes
 * word by word: a message has usually just been written so, and a wider load would have to wait
 * for those stores to reach the cache. */
static RK_ALWAYS_INLINE bool rk__copy_fresh(rk__word *to, const rk__word *from, size_t words) {
    rk__word all = 1;
    size_t i = 0;
    do {
        rk__word word = from[i];
        __asm__("" : "+r"(word));
        to[i] = word;
        all &= word;
    } while (++i < words);
    return all;
}

/* Copies a movable `term` to `to`, its root first, and returns how many words that took; or zero if
 * it needs more than `room`. Sets `*handles` if there are any. A shared part is copied each time
 * that it is met, which `room` bounds, so that this needs no bookkeeping. */
static RK_ALWAYS_INLINE size_t rk__copy_small(rk_term term, rk__word *to, size_t room,
                                              bool *handles) {
    const rk__word *object = rk__address(term);
    size_t used = rk__object_words(*object);
    if (used > room)
        return 0;
    if (rk__copy_fresh(to, object, used))
        return used;
    for (size_t at = 0; at < used; at++) {
        rk__word word = to[at];
        if (!rk__is_movable(word)) {
            if (RK_UNLIKELY(rk__is_header(word) && rk__header_is_raw(word))) {
                *handles |= rk__header_is_handle(word);
                at += rk__header_size(word);
            }
            continue;
        }
        rk__word tag = word & RK_TAG_CONS;
        object = (const rk__word *)(word - tag);
        size_t words = tag ? 2 : rk__header_size(*object) + 1;
        if (words > room - used)
            return 0;
        to[at] = (rk__word)(to + used) | tag;
        /* With nothing else to scan, cells that hold immediates need no second look. */
        if (tag && at + 1 == used && room - used >= 4) {
            rk__word *cell = to + used, *last = to + room - 4, head, tail;
            while (cell <= last && rk__is_immediate(rk__term(head = object[0])) &&
                   ((tail = object[1]) & RK_TAG_MASK) == RK_TAG_CONS) {
                __builtin_prefetch(cell + 32, 1);
                cell[0] = head;
                cell[1] = (rk__word)(cell + 2) | RK_TAG_CONS;
                cell += 2;
                object = (const rk__word *)(tail - RK_TAG_CONS);
            }
            used = (size_t)(cell - to);
            at = used - 1;
        }
        rk__copy_fresh(to + used, object, words);
        used += words;
    }
    return used;
}

/* Copies a movable `*term` into the empty `space`, in time linear in its objects, and keeps its
 * sharing. Every pointer in the copy gets `flags`. False, with nothing allocated, if memory has run
 * out. */
bool rk__copy_graph(rk_term *term, rk__space *space, rk__word flags, bool *handles);

/* What must be known of a term before it is copied into one array. */
typedef struct {
    size_t words;     /* that the copy takes; zero for an immediate, a constant or RK_NONE */
    rk__table copies; /* from each object that several pointers name to its copy */
} rk__copy_plan;

/* Measures any term. Either rk__copy_flat or rk__copy_plan_free must follow, with no collection in
 * between. False, with nothing to free, if memory has run out. */
bool rk__copy_plan_make(rk__copy_plan *plan, rk_term term);

static inline void rk__copy_plan_free(rk__copy_plan *plan) {
    if (plan->copies.entries)
        rk__table_clear(&plan->copies);
}

/* Copies the measured `term` to the `plan->words` words at `to`, and returns the copy. Sets
 * `*handles` if there are any. The copy can be read in place, but belongs to no heap, so no object
 * or root of a heap may point to it. */
rk_term rk__copy_flat(rk__copy_plan *plan, rk_term term, rk__word *to, bool *handles);

/* Copies any term from outside the heap of `self` into the free part of that heap's newest block.
 * It never allocates, collects or fails the process. False if the term does not fit or has handles:
 * the general way is rk__message_pack, and then rk__message_open. */
static RK_ALWAYS_INLINE bool rk__copy_in_quickly(rk_proc *self, rk_term term, rk_term *copy) {
    *copy = term;
    if (rk__is_none(term) || !rk__is_movable(term.bits))
        return true;
    rk__heap *heap = rk__heap_of(self);
    size_t room = ((uintptr_t)heap->limit - (uintptr_t)heap->top) / sizeof(rk__word);
    bool handles = false;
    size_t words = rk__copy_small(term, heap->top, rk__min(room, RK_UNSHARED_WORDS), &handles);
    if (words == 0 || handles)
        return false;
    *copy = rk__moved_to(term, heap->top);
    heap->top += words;
    return true;
}

/* Calls `visit` for each handle among objects that lie end to end. */
void rk__each_handle(const rk__word *at, const rk__word *end,
                     void (*visit)(rk__shared *shared, void *context), void *context);

/* Calls `visit` for each handle in a chain of blocks. */
void rk__each_handle_in(rk__block *chain, void (*visit)(rk__shared *shared, void *context),
                        void *context);

/* Visitors that add and drop one reference for each handle. */
void rk__visit_retain(rk__shared *shared, void *unused);
void rk__visit_release(rk__shared *shared, void *unused);

typedef struct {
    size_t bytes;
    const rk__shared *last; /* neighbouring handles to one object count it once */
} rk__scales;

/* A visitor that adds each object's weight to `scales`, an rk__scales. */
void rk__visit_weigh(rk__shared *shared, void *scales);

#endif

/* row.c: making and freeing rows. */
#include "table/row.h"

#include "heap/copy.h"

#include <string.h>

enum {
    LONGEST_NARROW = 1023 /* words; the most that a header can count */
};

/* A key or a value, measured. */
typedef struct {
    rk_term term;
    rk__copy_plan plan;
    bool is_lone;    /* it is one raw object with no handle, such as a short binary */
    bool needs_word; /* it does not start with a header */
} part;

/* False, with nothing to free, if memory has run out. */
static RK_ALWAYS_INLINE bool measure(part *p, rk_term term) {
    bool is_object = rk__is_movable(term.bits) && !rk__is_cons(term);
    rk__word header = is_object ? *rk__address(term) : 0;
    *p = (part){.term = term,
                .is_lone = rk__header_is_raw(header) && !rk__header_is_handle(header),
                .needs_word = !is_object};
    if (p->is_lone)
        p->plan.words = rk__object_words(header);
    return p->is_lone || !rk__is_movable(term.bits) || rk__copy_plan_make(&p->plan, term);
}

static size_t words_of(const part *p) {
    return p->needs_word + p->plan.words;
}

static RK_ALWAYS_INLINE void copy_part(part *p, rk__word *to, bool *handles) {
    if (p->is_lone) {
        rk__copy_fresh(to, rk__address(p->term), p->plan.words);
        return;
    }
    rk_term copy =
        p->plan.words ? rk__copy_flat(&p->plan, p->term, to + p->needs_word, handles) : p->term;
    if (p->needs_word)
        *to = copy.bits;
}

/* Calls `visit` for each handle in a row. The word of a counter, which others may be writing, is
 * left unread. */
static void each_handle(rk__row *row, void (*visit)(rk__handle_box *box, void *context),
                        void *context) {
    rk__word *at = row->words + (row->is_wide ? RK_ROW_PREFIX : 0);
    const rk__word *end = row->words + rk__row_length(row) - row->expires - row->is_counter;
    for (; at < end; at++) {
        if (rk__is_header(*at) && rk__header_is_raw(*at)) {
            if (rk__header_is_handle(*at))
                visit((rk__handle_box *)at, context);
            at += rk__header_size(*at);
        }
    }
}

/* A row may live long, so a slice gets bytes of its own unless it covers most of its binary. */
static void hold(rk__handle_box *box, void *unused) {
    (void)unused;
    rk__binary_box *slice = (rk__binary_box *)box;
    bool is_small_part =
        rk__header_kind(box->header) == RK_BOX_BINARY && slice->size < box->shared->size / 4 * 3;
    rk__shared *own = is_small_part ? rk__shared_bytes(slice->size) : NULL;
    if (own) {
        slice->bytes = memcpy(own->data, slice->bytes, slice->size);
        slice->shared = own;
    } else {
        rk__shared_retain(box->shared);
    }
}

static void weigh(rk__handle_box *box, void *scales) {
    rk__visit_weigh(box->shared, scales);
}

static void let_go(rk__handle_box *box, void *unused) {
    (void)unused;
    rk__shared_release(box->shared);
}

rk__row *rk__row_make(rk_term key, uint64_t hash, rk_term value, int64_t deadline) {
    part k, v;
    if (!measure(&k, key))
        return NULL;
    if (!measure(&v, value)) {
        rk__copy_plan_free(&k.plan);
        return NULL;
    }
    bool expires = deadline != RK_NEVER, handles = false;
    size_t length = words_of(&k) + words_of(&v) + expires;
    bool is_wide = length > LONGEST_NARROW;
    size_t key_at = is_wide ? RK_ROW_PREFIX : 0, value_at = key_at + words_of(&k);
    length += key_at;
    rk__row *row = rk__pool_alloc(sizeof *row + length * sizeof(rk__word));
    if (!row) {
        rk__copy_plan_free(&k.plan);
        rk__copy_plan_free(&v.plan);
        return NULL;
    }
    copy_part(&k, row->words + key_at, &handles);
    copy_part(&v, row->words + value_at, &handles);
    *row = (rk__row){.hash = hash & (((uint64_t)1 << RK_ROW_HASH_BITS) - 1),
                     .length = length & LONGEST_NARROW,
                     .value_at = value_at & LONGEST_NARROW,
                     .is_wide = is_wide,
                     .is_counter = rk__is_small(value),
                     .has_handles = handles,
                     .expires = expires};
    if (is_wide) {
        row->words[RK_ROW_LENGTH] = length;
        row->words[RK_ROW_VALUE_AT] = value_at;
    }
    if (expires)
        row->words[length - 1] = (rk__word)deadline;
    if (handles)
        each_handle(row, hold, NULL);
    return row;
}

size_t rk__row_shared_weight(rk__row *row) {
    rk__scales total = {0};
    each_handle(row, weigh, &total);
    return total.bytes;
}

void rk__row_free(void *object) {
    rk__row *row = object;
    if (row->has_handles)
        each_handle(row, let_go, NULL);
    rk__pool_free(row, rk__row_size(row));
}

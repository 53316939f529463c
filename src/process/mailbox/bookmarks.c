/* bookmarks.c: see bookmarks.h. */
#include "process/mailbox/bookmarks.h"

#include "process/mailbox/message_index.h"
#include "process/signal/monitor.h"
#include "term/core/data.h"
#include "term/pattern/pattern.h"

enum {
    KEPT = 8,   /* for references, in a ring; and for searches, newest first */
    BACKLOG = 4 /* messages, below which a reference gets no bookmark */
};

typedef struct rk__bookmarks {
    rk__message *places[2 * KEPT]; /* those of `refs`, then those of `searches` */
    rk_term refs[KEPT];
    size_t refs_made;
    rk__message *searches[KEPT]; /* what determines each set of cases */
    rk__message_index downs;     /* by the reference of each 'DOWN' */
    rk__message_index keyed;     /* for rk__take_by_key */
} bookmarks;

static bookmarks *bookmarks_if_any(rk_proc *self) {
    const rk__extras *extras = rk__extras_if_any(self);
    return extras ? extras->bookmarks : NULL;
}

static bookmarks *bookmarks_of(rk_proc *self) {
    rk__extras *extras = rk__try_own_extras(self);
    if (!extras)
        return NULL;
    if (!extras->bookmarks)
        extras->bookmarks = rk__pool_zalloc(sizeof(bookmarks));
    return extras->bookmarks;
}

void rk__bookmark_new_ref(rk_proc *self, rk_term ref) {
    if (!self->inner.first && !(rk__peek(self) & RK_HAS_MAIL))
        return;
    rk__inbox_fetch(self);
    bookmarks *kept = rk__inner_length(self) >= BACKLOG ? bookmarks_of(self) : NULL;
    if (!kept)
        return;
    size_t at = ++kept->refs_made % KEPT;
    kept->refs[at] = ref;
    rk__bookmark_set(&kept->places[at], self->inner.last);
}

bool rk__bookmark_of_ref(rk_proc *self, rk_term ref, rk__message **place) {
    const bookmarks *kept = bookmarks_if_any(self);
    for (size_t i = 0; kept && i < KEPT; i++) {
        if (kept->places[i] && rk__same(kept->refs[i], ref)) {
            *place = kept->places[i];
            return true;
        }
    }
    return false;
}

static uint64_t key_of_down(rk_term message) {
    return rk__ref_of_down(message).bits;
}

void rk__bookmark_of_down(rk_proc *self, rk_term ref, rk__message **place) {
    bookmarks *kept = bookmarks_of(self);
    if (kept)
        *place = rk__message_index_find(self, &kept->downs, key_of_down, ref.bits);
}

void rk__bookmark_of_key(rk_proc *self, rk__message_key *key_of, uint64_t key,
                         rk__message **place) {
    bookmarks *kept = bookmarks_of(self);
    if (kept)
        *place = rk__message_index_find(self, &kept->keyed, key_of, key);
}

static bool all_require(const rk_case *cases, size_t count, rk_term ref) {
    while (count > 0 && rk__case_requires(&cases[count - 1], ref))
        count--;
    return count == 0;
}

bool rk__bookmark_of_refs_in(rk_proc *self, const rk_case *cases, size_t count,
                             rk__message **place) {
    const bookmarks *kept = bookmarks_if_any(self);
    for (size_t i = 0; kept && kept->refs_made > 0 && i < KEPT; i++) {
        if (kept->places[i] && all_require(cases, count, kept->refs[i])) {
            *place = kept->places[i];
            return true;
        }
    }
    return false;
}

bool rk__bookmark_of_newest_ref(rk_proc *self, rk_term ref, const rk_case *cases, size_t count,
                                rk__message **place) {
    const bookmarks *kept = bookmarks_if_any(self);
    size_t at = kept ? kept->refs_made % KEPT : 0;
    if (!kept || !kept->places[at] ||
        !(count > 0 ? all_require(cases, count, kept->refs[at]) : rk__same(kept->refs[at], ref)))
        return false;
    *place = kept->places[at];
    return true;
}

rk__message **rk__bookmark_of_cases(rk_proc *self, const rk_case *cases, size_t count) {
    bookmarks *kept = bookmarks_of(self);
    if (!kept)
        return NULL;
    rk_term key = rk__case_values(self, &cases[0]);
    for (size_t i = 1; i < count; i++)
        key = rk_cons(self, rk__case_values(self, &cases[i]), key);

    rk__message **places = kept->places + KEPT;
    size_t at = 0;
    while (at < KEPT && !(kept->searches[at] && rk_equal(kept->searches[at]->term, key)))
        at++;
    rk__message *search = at < KEPT ? kept->searches[at] : rk__message_pack(key);
    rk__message *place = at < KEPT ? places[at] : NULL;
    if (!search)
        return NULL;
    if (at == KEPT && kept->searches[--at])
        rk__message_free(kept->searches[at]);
    if (at > 0) {
        memmove(kept->searches + 1, kept->searches, at * sizeof(rk__message *));
        memmove(places + 1, places, at * sizeof(rk__message *));
    }
    kept->searches[0] = search;
    places[0] = place;
    return &places[0];
}

void rk__bookmarks_forget(bookmarks *kept, const rk__message *message, rk__message *before) {
    for (size_t i = 0; i < RK_COUNT_OF(kept->places); i++)
        if (kept->places[i] == message)
            rk__bookmark_set(&kept->places[i], before);
    rk__message_index_forget(&kept->downs, message, before);
    rk__message_index_forget(&kept->keyed, message, before);
}

void rk__bookmarks_free(bookmarks *kept) {
    for (size_t i = 0; i < KEPT; i++)
        rk__message_free(kept->searches[i]);
    rk__message_index_clear(&kept->downs);
    rk__message_index_clear(&kept->keyed);
    rk__pool_free(kept, sizeof *kept);
}

rk_term rk_make_ref(rk_proc *self) {
    return rk__new_ref(self);
}

/* copy.c: copying a term of any size. Each original is forwarded to its copy, as in a collection,
 * and a log of what that overwrote puts it back afterwards. */
#include "heap/copy.h"

#include "util/vector.h"

typedef struct {
    rk__word *object;
    rk__word first;
} overwritten;

typedef struct {
    rk__space *space;
    rk__vector log;
    rk__word flags;
} copier;

static RK_ALWAYS_INLINE bool copy_object(copier *c, rk__word *slot) {
    rk__word *object = rk__address(rk__term(*slot)), first = *object;
    if (!rk__is_forward(first)) {
        size_t words = rk__object_words(first);
        /* A large object needs a block of its own, even if this one has room. */
        rk__word *copy = words > RK_LARGE_WORDS ? rk__space_grow(c->space, words)
                                                : rk__space_alloc(c->space, words);
        overwritten *entry = copy ? rk__vector_push(&c->log, sizeof *entry) : NULL;
        if (RK_UNLIKELY(!entry))
            return false;
        *entry = (overwritten){object, first};
        rk__copy_words(copy, object, words);
        *object = rk__forward_to(copy);
    }
    *slot = rk__moved_to(rk__term(*slot), rk__forwarded(*object)).bits | c->flags;
    return true;
}

static bool copy_all(copier *c, rk__word *root, bool *handles) {
    if (!copy_object(c, root))
        return false;
    for (rk__word *at, *end; rk__space_unscanned(c->space, &at, &end);) {
        for (; at < end; at++) {
            if (rk__is_movable(*at)) {
                if (!copy_object(c, at))
                    return false;
            } else if (rk__is_header(*at) && rk__header_is_raw(*at)) {
                *handles |= rk__header_is_handle(*at);
                at += rk__header_size(*at);
            }
        }
    }
    return true;
}

bool rk__copy_graph(rk_term *term, rk__space *space, rk__word flags, bool *handles) {
    copier c = {.space = space, .flags = flags};
    rk__word root = term->bits;
    bool done = copy_all(&c, &root, handles);
    for (const overwritten *entry; (entry = rk__vector_pop(&c.log, sizeof *entry));)
        *entry->object = entry->first;
    rk__vector_free(&c.log);
    rk__space_seal(space);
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

/* message.h: a term on its way between heaps: a message in a queue, an exit reason, an argument.
 *
 * A message belongs to no heap, so a backlog costs the collector nothing, and its term can be read
 * in place. Opening a small message copies the term into the heap, so that the message's memory is
 * reused while still in cache. A large message is a chain of blocks, which join the heap without a
 * copy.
 */
#ifndef RK_HEAP_MESSAGE_H
#define RK_HEAP_MESSAGE_H

#include "heap/copy.h"
#include "heap/shared.h"
#include "memory/pool.h"

typedef struct rk__message {
    struct rk__message *next; /* for whoever queues the message */
    rk_term term;
    uint32_t length; /* of `words` */
    bool is_flat;    /* the term is at most one object, with no pointer to move */
    bool has_handles;
    bool is_marked; /* for whoever queues the message */
    bool is_large : 1;
    bool is_view : 1; /* see rk__message_share */
    rk__word words[]; /* the objects; or, for a large message, its first block and its size */
} rk__message;

static inline size_t rk__message_size(size_t length) {
    return sizeof(rk__message) + length * sizeof(rk__word);
}

rk__message *rk__message_pack_deep(rk_term term);

/* An object up to this size is first tried as a flat message, which most messages are. */
#define RK_FLAT_WORDS ((size_t)13)

/* Copies `term`, which may be RK_NONE, and may lie in a heap, in a message or in any array. Never
 * collects. Null if memory has run out. */
static RK_ALWAYS_INLINE rk__message *rk__message_pack(rk_term term) {
    size_t length = 0;
    if (rk__is_movable(term.bits) && !rk__is_none(term)) {
        length = rk__object_words(*rk__address(term));
        if (length > RK_FLAT_WORDS || !rk__is_immediate(rk__term(rk__address(term)[length - 1])))
            return rk__message_pack_deep(term);
    }
    rk__message *message = rk__pool_alloc(rk__message_size(length));
    if (RK_UNLIKELY(!message))
        return NULL;
    rk__thread *thread = rk__thread_self();
    if (RK_LIKELY(thread)) { /* `next` is still the pool's link */
        bool in_run =
            rk__prefetch_ahead(message, message->next, thread->message_run >= RK_LONG_RUN);
        thread->message_run = in_run ? thread->message_run + 1 : 0;
    }
    *message = (rk__message){.term = term, .length = (uint32_t)length, .is_flat = true};
    if (length == 0)
        return message;
    message->term = rk__moved_to(term, message->words);
    if (RK_LIKELY(rk__copy_fresh(message->words, rk__address(term), length)))
        return message;
    rk__pool_free(message, rk__message_size(length));
    return rk__message_pack_deep(term);
}

/* Moves the term into the heap of `self`, and frees the message, even if the move ends the process.
 */
rk_term rk__message_open(rk_proc *self, rk__message *message);

/* Whether the message is flat, and the heap has room for it. */
static RK_ALWAYS_INLINE bool rk__message_opens_quickly(rk_proc *self, const rk__message *message) {
    const rk__heap *heap = rk__heap_of(self);
    return message->is_flat &&
           message->length * sizeof(rk__word) <= (uintptr_t)heap->limit - (uintptr_t)heap->top;
}

/* Opens a message for which rk__message_opens_quickly holds, and stores the term in `*term` too. */
static RK_ALWAYS_INLINE rk_term rk__message_open_quickly(rk_proc *self, rk__message *message,
                                                         rk_term *term) {
    rk__heap *heap = rk__heap_of(self);
    size_t length = message->length;
    if (length > RK_FLAT_WORDS)
        __builtin_unreachable();
    *term = message->term;
    if (length > 0) {
        rk__word *to = heap->top;
        heap->top = to + length;
        rk__copy_fresh(to, message->words, length);
        *term = rk__moved_to(message->term, to);
    }
    rk__pool_free(message, rk__message_size(length));
    return *term;
}

/* Calls `visit` for each handle in a message that is no view. */
void rk__message_each_handle(const rk__message *message,
                             void (*visit)(rk__shared *shared, void *context), void *context);

/* Starts to fetch a message that another core may have written. */
void rk__message_prefetch(const rk__message *message);

/* Freeing may run destructors, so no lock of a process may be held. */
void rk__message_free(rk__message *message);

/* Frees messages that are linked through `next`. */
void rk__messages_free(rk__message *list);

/* The bytes of the message's objects. */
size_t rk__message_bytes(const rk__message *message);

/* The bytes that the message keeps in use, with its binaries and resources. */
size_t rk__message_weight(const rk__message *message);

/* A view is a small message whose term lies in an original that it shares with other views, so a
 * term of any size can be queued again in constant time. Opening a view copies the term. */

/* Takes over `original`, and returns its first view. Null if memory has run out. */
rk__message *rk__message_share(rk__message *original);

/* Another view of the same original. Null if memory has run out. */
rk__message *rk__message_view(const rk__message *view);

rk_term rk__message_open_view(rk_proc *self, rk__message *view);

static inline rk__shared *rk__message_shared(const rk__message *view) {
    return (rk__shared *)view->words[0];
}

/* How many views the original of `view` has. Relaxed: the count is only a hint. */
static inline size_t rk__message_views(const rk__message *view) {
    return atomic_load_explicit(&rk__message_shared(view)->references, memory_order_relaxed);
}

/* The message that the term of any `message` lies in. */
static inline const rk__message *rk__message_original(const rk__message *message) {
    return message->is_view ? rk__message_shared(message)->data : message;
}

#endif

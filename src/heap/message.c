/* message.c: packing and opening messages of any shape. */
#include "heap/message.h"

#include "heap/collector/policy.h"
#include "platform/lock_order.h"

enum {
    INLINE_WORDS = 61 /* a message of 512 bytes; past that, a copy costs more than a block */
};

/* The words of a large message. */
enum {
    LARGE_BLOCKS,
    LARGE_BYTES,
    LARGE_LENGTH
};

/* Moves objects that point only among themselves, and to constants. */
static void relocate(rk__word *to, const rk__word *from, size_t words) {
    rk__word distance = (rk__word)to - (rk__word)from;
    for (size_t at = 0; at < words; at++) {
        rk__word word = from[at];
        to[at] = rk__is_movable(word) ? word + distance : word;
        if (RK_UNLIKELY(rk__is_header(word) && rk__header_is_raw(word)))
            for (size_t last = at + rk__header_size(word); at < last; at++)
                to[at + 1] = from[at + 1];
    }
}

static rk__block *blocks_of(const rk__message *message) {
    return (rk__block *)message->words[LARGE_BLOCKS];
}

void rk__message_each_handle(const rk__message *message,
                             void (*visit)(rk__shared *shared, void *context), void *context) {
    if (!message->has_handles)
        return;
    if (message->is_large)
        rk__each_handle_in(blocks_of(message), visit, context);
    else
        rk__each_handle(message->words, message->words + message->length, visit, context);
}

static RK_NOINLINE rk__message *pack_graph(rk_term term) {
    rk__assert_may_block("a copy of unbounded size");
    rk__message *message = rk__pool_alloc(rk__message_size(LARGE_LENGTH));
    if (!message)
        return NULL;
    *message = (rk__message){.term = term, .length = LARGE_LENGTH, .is_large = true};
    rk__space space = {.age = RK_AGE_EDEN, .next_size = RK_BLOCK_MAX / 8};
    if (!rk__copy_graph(&message->term, &space, 0, &message->has_handles)) {
        rk__pool_free(message, rk__message_size(LARGE_LENGTH));
        return NULL;
    }
    message->words[LARGE_BLOCKS] = (rk__word)space.first;
    message->words[LARGE_BYTES] = space.filled * sizeof(rk__word);
    return message;
}

/* Messages of two lengths take the same memory if their container sizes are equal. */
static size_t container_size(size_t words) {
    return words <= INLINE_WORDS ? rk__size_class(rk__message_size(words))
                                 : rk__block_size_for(words);
}

/* An empty message with room for `words`. Null if memory has run out. */
static rk__message *new_message(size_t words) {
    bool is_large = words > INLINE_WORDS;
    rk__message *message = rk__pool_alloc(rk__message_size(is_large ? LARGE_LENGTH : words));
    if (!message)
        return NULL;
    *message =
        (rk__message){.length = is_large ? LARGE_LENGTH : (uint32_t)words, .is_large = is_large};
    if (is_large &&
        !(message->words[LARGE_BLOCKS] = (rk__word)rk__block_new(words, 0, RK_AGE_EDEN))) {
        rk__message_free(message);
        return NULL;
    }
    return message;
}

static rk__word *objects_of(rk__message *message) {
    return message->is_large ? blocks_of(message)->words : message->words;
}

/* Sets `*words` to zero if `room` is too little. */
static rk__message *pack_small(rk_term term, size_t room, size_t *words) {
    rk__message *message = new_message(room);
    if (!message)
        return NULL;
    bool handles = false;
    *words = rk__copy_small(term, objects_of(message), room, &handles);
    if (*words == 0 || container_size(*words) != container_size(room)) {
        rk__message *exact = *words ? new_message(*words) : NULL;
        if (exact)
            relocate(objects_of(exact), objects_of(message), *words);
        rk__message_free(message);
        if (!(message = exact))
            return NULL;
    }
    message->term = rk__moved_to(term, objects_of(message));
    message->has_handles = handles;
    if (message->is_large) {
        blocks_of(message)->used = (uint32_t)*words;
        message->words[LARGE_BYTES] = *words * sizeof(rk__word);
    } else {
        message->length = (uint32_t)*words;
    }
    return message;
}

/* A thread's messages tend to be alike, so packing first tries the size that the thread last
 * needed. */
rk__message *rk__message_pack_deep(rk_term term) {
    rk__thread *thread = rk__thread_self();
    size_t guess = thread && thread->message_words ? thread->message_words : RK_UNSHARED_WORDS;
    size_t words = SIZE_MAX;
    rk__message *message = pack_small(term, guess, &words);
    if (words == 0 && guess < RK_UNSHARED_WORDS) {
        words = SIZE_MAX;
        message = pack_small(term, RK_UNSHARED_WORDS, &words);
    }
    if (words == 0)
        message = pack_graph(term);
    if (!message)
        return NULL;
    if (thread)
        thread->message_words = words;
    rk__message_each_handle(message, rk__visit_retain, NULL);
    return message;
}

void rk__message_prefetch(const rk__message *message) {
    __builtin_prefetch(message->next);
    const char *objects = (const char *)rk__address(message->term);
    for (size_t at = 0; at < rk__min(rk__message_bytes(message), RK_BLOCK_MAX / 8);
         at += RK_CACHE_LINE)
        __builtin_prefetch(objects + at);
}

typedef struct {
    rk_proc *self;
    size_t weight; /* of the shared objects that are new to the heap */
    bool failed;
} holder;

static void visit_hold(rk__shared *shared, void *context) {
    holder *heap = context;
    heap->failed |= !rk__heap_hold(heap->self, shared, &heap->weight);
}

rk_term rk__message_open(rk_proc *self, rk__message *message) {
    rk_term term = message->term;
    if (rk__message_opens_quickly(self, message))
        return rk__message_open_quickly(self, message, &term);
    if (RK_UNLIKELY(message->is_view))
        return rk__message_open_view(self, message);
    holder heap = {.self = self};
    if (message->is_large) {
        if (!rk__heap_make_room(self, rk__message_bytes(message))) {
            rk__message_free(message);
            rk__fail_allocation(self);
        }
        rk__message_each_handle(message, visit_hold, &heap);
        rk__heap_adopt(self, blocks_of(message));
    } else {
        rk__word *to = rk__try_alloc(self, message->length);
        if (!to) {
            rk__message_free(message);
            rk__fail_allocation(self);
        }
        relocate(to, message->words, message->length);
        term = rk__moved_to(term, to);
        rk__message_each_handle(message, visit_hold, &heap);
    }
    rk__pool_free(message, rk__message_size(message->length));
    /* A stream of large binaries grows the heap with hardly an allocation to pay for a cycle. */
    if (heap.failed || (heap.weight > 0 && !rk__heap_keep_pace(self, heap.weight)))
        rk__fail_allocation(self);
    return term;
}

void rk__message_free(rk__message *message) {
    if (!message)
        return;
    if (RK_UNLIKELY(message->is_view))
        rk__shared_release(rk__message_shared(message));
    rk__message_each_handle(message, rk__visit_release, NULL);
    if (message->is_large)
        rk__blocks_free(blocks_of(message));
    rk__pool_free(message, rk__message_size(message->length));
}

void rk__messages_free(rk__message *list) {
    while (list) {
        rk__message *message = list;
        list = list->next;
        rk__message_free(message);
    }
}

size_t rk__message_bytes(const rk__message *message) {
    message = rk__message_original(message);
    return message->is_large ? message->words[LARGE_BYTES] : message->length * sizeof(rk__word);
}

size_t rk__message_weight(const rk__message *message) {
    if (message->is_view)
        return rk__message_shared(message)->weight;
    rk__scales total = {sizeof *message + rk__message_bytes(message), NULL};
    rk__message_each_handle(message, rk__visit_weigh, &total);
    return total.bytes;
}

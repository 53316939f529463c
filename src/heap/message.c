/* message.c: packing and opening parcels of any shape. */
#include "heap/message.h"

#include "heap/heap.h"

enum {
    INLINE_WORDS =
        61, /* a parcel of 512 bytes; past that, copying it out costs more than a block */
    UNSHARED_WORDS = 510 /* a block of 4 KiB; past that, a copy keeps its sharing */
};

/* The words of a large parcel. */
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

static rk__block *blocks_of(const rk__parcel *parcel) {
    return (rk__block *)parcel->words[LARGE_BLOCKS];
}

static void each_handle(const rk__parcel *parcel, void (*visit)(rk__shared *shared, void *context),
                        void *context) {
    if (!parcel->has_handles)
        return;
    if (parcel->is_large)
        rk__each_handle_in(blocks_of(parcel), visit, context);
    else
        rk__each_handle(parcel->words, parcel->words + parcel->length, visit, context);
}

static RK_NOINLINE rk__parcel *pack_graph(rk_term term) {
    rk__parcel *parcel = rk__pool_alloc(rk__parcel_size(LARGE_LENGTH));
    if (!parcel)
        return NULL;
    *parcel = (rk__parcel){.term = term, .length = LARGE_LENGTH, .is_large = true};
    rk__space space = {.age = RK_AGE_EDEN, .next_size = RK_BLOCK_MAX / 8};
    if (!rk__copy_graph(&parcel->term, &space, 0, &parcel->has_handles)) {
        rk__pool_free(parcel, rk__parcel_size(LARGE_LENGTH));
        return NULL;
    }
    parcel->words[LARGE_BLOCKS] = (rk__word)space.first;
    parcel->words[LARGE_BYTES] = space.filled * sizeof(rk__word);
    return parcel;
}

/* Parcels of two lengths take the same memory if this is equal for both. */
static size_t container_size(size_t words) {
    return words <= INLINE_WORDS ? rk__size_class(rk__parcel_size(words))
                                 : rk__block_size_for(words);
}

/* An empty parcel with room for `words`. Null if memory has run out. */
static rk__parcel *new_parcel(size_t words) {
    bool is_large = words > INLINE_WORDS;
    rk__parcel *parcel = rk__pool_alloc(rk__parcel_size(is_large ? LARGE_LENGTH : words));
    if (!parcel)
        return NULL;
    *parcel =
        (rk__parcel){.length = is_large ? LARGE_LENGTH : (uint32_t)words, .is_large = is_large};
    if (is_large &&
        !(parcel->words[LARGE_BLOCKS] = (rk__word)rk__block_new(words, 0, RK_AGE_EDEN))) {
        rk__parcel_free(parcel);
        return NULL;
    }
    return parcel;
}

static rk__word *objects_of(rk__parcel *parcel) {
    return parcel->is_large ? blocks_of(parcel)->words : parcel->words;
}

/* Sets `*words` to zero if `room` is too little. */
static rk__parcel *pack_small(rk_term term, size_t room, size_t *words) {
    rk__parcel *parcel = new_parcel(room);
    if (!parcel)
        return NULL;
    bool handles = false;
    *words = rk__copy_small(term, objects_of(parcel), room, &handles);
    if (*words == 0 || container_size(*words) != container_size(room)) {
        rk__parcel *exact = *words ? new_parcel(*words) : NULL;
        if (exact)
            relocate(objects_of(exact), objects_of(parcel), *words);
        rk__parcel_free(parcel);
        if (!(parcel = exact))
            return NULL;
    }
    parcel->term = rk__moved_to(term, objects_of(parcel));
    parcel->has_handles = handles;
    if (parcel->is_large) {
        blocks_of(parcel)->used = (uint32_t)*words;
        parcel->words[LARGE_BYTES] = *words * sizeof(rk__word);
    } else {
        parcel->length = (uint32_t)*words;
    }
    return parcel;
}

/* A thread's messages tend to be alike, so it first tries the size that it last needed. */
rk__parcel *rk__parcel_pack_deep(rk_term term) {
    rk__thread *thread = rk__thread_self();
    size_t guess = thread && thread->parcel_words ? thread->parcel_words : UNSHARED_WORDS;
    size_t words = SIZE_MAX;
    rk__parcel *parcel = pack_small(term, guess, &words);
    if (words == 0 && guess < UNSHARED_WORDS) {
        words = SIZE_MAX;
        parcel = pack_small(term, UNSHARED_WORDS, &words);
    }
    if (words == 0)
        parcel = pack_graph(term);
    if (!parcel)
        return NULL;
    if (thread)
        thread->parcel_words = words;
    each_handle(parcel, rk__visit_retain, NULL);
    return parcel;
}

void rk__parcel_prefetch(const rk__parcel *parcel) {
    __builtin_prefetch(parcel->next);
    const char *objects = (const char *)rk__address(parcel->term);
    for (size_t at = 0; at < rk__min(rk__parcel_bytes(parcel), RK_BLOCK_MAX / 8);
         at += RK_CACHE_LINE)
        __builtin_prefetch(objects + at);
}

typedef struct {
    rk_proc *self;
    bool failed;
} holder;

static void visit_hold(rk__shared *shared, void *context) {
    holder *heap = context;
    heap->failed |= !rk__heap_hold(heap->self, shared);
}

rk_term rk__parcel_open(rk_proc *self, rk__parcel *parcel) {
    rk_term term = parcel->term;
    if (rk__parcel_opens_quickly(self, parcel))
        return rk__parcel_open_quickly(self, parcel, &term);
    holder heap = {self, false};
    if (parcel->is_large) {
        if (!rk__heap_make_room(self, rk__parcel_bytes(parcel))) {
            rk__parcel_free(parcel);
            rk__fail_allocation(self);
        }
        each_handle(parcel, visit_hold, &heap);
        rk__heap_adopt(self, blocks_of(parcel));
    } else {
        rk__word *to = rk__try_alloc(self, parcel->length);
        if (!to) {
            rk__parcel_free(parcel);
            rk__fail_allocation(self);
        }
        relocate(to, parcel->words, parcel->length);
        term = rk__moved_to(term, to);
        each_handle(parcel, visit_hold, &heap);
    }
    rk__pool_free(parcel, rk__parcel_size(parcel->length));
    if (heap.failed)
        rk__fail_allocation(self);
    return term;
}

void rk__parcel_free(rk__parcel *parcel) {
    each_handle(parcel, rk__visit_release, NULL);
    if (parcel->is_large)
        rk__blocks_free(blocks_of(parcel));
    rk__pool_free(parcel, rk__parcel_size(parcel->length));
}

void rk__parcels_free(rk__parcel *list) {
    while (list) {
        rk__parcel *parcel = list;
        list = list->next;
        rk__parcel_free(parcel);
    }
}

size_t rk__parcel_bytes(const rk__parcel *parcel) {
    return parcel->is_large ? parcel->words[LARGE_BYTES] : parcel->length * sizeof(rk__word);
}

typedef struct {
    size_t bytes;
    const rk__shared *last; /* neighbouring slices of one binary count it once */
} scales;

static void visit_weigh(rk__shared *shared, void *context) {
    scales *total = context;
    total->bytes += shared == total->last ? 0 : shared->weight;
    total->last = shared;
}

size_t rk__parcel_weight(const rk__parcel *parcel) {
    scales total = {sizeof *parcel + rk__parcel_bytes(parcel), NULL};
    each_handle(parcel, visit_weigh, &total);
    return total.bytes;
}

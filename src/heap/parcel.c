/* parcel.c: packing and opening parcels of any shape. */
#include "heap/parcel.h"

#include "heap/heap.h"

enum {
    LARGE_BLOCKS,
    LARGE_BYTES,
    LARGE_LENGTH
};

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

static RK_NOINLINE rk__parcel *pack_large(rk_term term) {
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

rk__parcel *rk__parcel_pack_deep(rk_term term) {
    rk__word scratch[RK_PARCEL_WORDS];
    bool handles = false;
    size_t length = rk__copy_small(term, scratch, RK_PARCEL_WORDS, &handles);
    rk__parcel *parcel = length ? rk__pool_alloc(rk__parcel_size(length)) : pack_large(term);
    if (!parcel)
        return NULL;
    if (length) {
        *parcel = (rk__parcel){.term = {(rk__word)parcel->words | (term.bits & RK_TAG_CONS)},
                               .length = (uint32_t)length,
                               .has_handles = handles};
        rk__relocate(parcel->words, scratch, length);
    }
    each_handle(parcel, rk__visit_retain, NULL);
    return parcel;
}

typedef struct {
    rk_proc *self;
    bool failed;
} holder;

static void visit_hold(rk__shared *shared, void *context) {
    holder *heap = context;
    heap->failed |= !rk__heap_hold(heap->self, shared);
}

rk_term rk__parcel_open_slow(rk_proc *self, rk__parcel *parcel) {
    rk_term term = parcel->term;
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
        rk__relocate(to, parcel->words, parcel->length);
        term.bits = (rk__word)to | (term.bits & RK_TAG_CONS);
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

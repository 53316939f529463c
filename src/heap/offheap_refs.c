/* offheap_refs.c: adding, moving and releasing a heap's references to shared objects. */
#include "heap/offheap_refs.h"

#include "heap/collector/cycle.h"

#include <string.h>

enum {
    SMALL_PART = 8 /* slices are copied out when they cover less than one part in this many */
};

static void link_ref(rk__heap_state *state, rk__offheap_ref *ref, unsigned age) {
    rk__generation *generation = rk__generation_of(state, age);
    ref->age = (uint8_t)age;
    ref->next = generation->refs;
    generation->refs = ref;
    if (age == RK_AGE_SURVIVOR && state->young_refs < UINT16_MAX)
        state->young_refs++;
}

rk__offheap_ref *rk__offheap_ref_add(rk__heap_state *state, rk__shared *shared, unsigned age) {
    rk__offheap_ref *ref = rk__offheap_ref_find(state, shared);
    if (ref) {
        /* The object may have been dead in this heap when the running cycle took its snapshot. */
        ref->used_in_cycle = state->cycle_number;
        ref->is_needed = true;
        rk__shared_release(shared);
        return ref;
    }
    ref = rk__pool_alloc(sizeof *ref);
    if (!ref || !rk__ref_index_add(&state->ref_index, shared, ref)) {
        if (ref)
            rk__pool_free(ref, sizeof *ref);
        rk__shared_release(shared);
        return NULL;
    }
    *ref = (rk__offheap_ref){
        .shared = shared, .used_in_cycle = state->cycle_number, .is_needed = true};
    link_ref(state, ref, age);
    rk__generation_of(state, age)->weight += shared->weight;
    return ref;
}

void rk__offheap_ref_file(rk__heap_state *state, rk__offheap_ref *ref, unsigned age) {
    if (age != ref->age) {
        rk__generation_of(state, ref->age)->weight -= ref->shared->weight;
        rk__generation_of(state, age)->weight += ref->shared->weight;
    }
    link_ref(state, ref, age);
}

void rk__offheap_ref_release(rk__heap_state *state, rk__offheap_ref *ref) {
    rk__shared *shared = ref->shared;
    rk__ref_index_remove(&state->ref_index, shared);
    rk__generation_of(state, ref->age)->weight -= shared->weight;
    rk__pool_free(ref, sizeof *ref);
    rk__shared_release(shared);
}

void rk__offheap_ref_count_slice(rk__offheap_ref *ref, const rk__word *handle, rk__word header,
                                 size_t largest) {
    size_t size = rk__header_kind(header) == RK_BOX_BINARY ? ((const rk__binary_box *)handle)->size
                                                           : SIZE_MAX;
    if (size != SIZE_MAX && size <= largest && ref->covered + size < ref->shared->size / SMALL_PART)
        ref->covered += size;
    else
        ref->is_needed = true;
}

rk__offheap_ref *rk__slice_copy_out(rk__heap_state *state, rk__binary_box *slice, unsigned age) {
    rk__shared *own = rk__shared_bytes(slice->size);
    rk__offheap_ref *ref = own ? rk__offheap_ref_add(state, own, age) : NULL;
    if (ref) {
        slice->bytes = memcpy(own->data, slice->bytes, slice->size);
        slice->shared = own;
    }
    return ref;
}

void rk__heap_each_held(rk_proc *self, void (*visit)(rk__shared *shared, void *context),
                        void *context) {
    const rk__heap_state *state = rk__heap_of(self)->state;
    if (!state)
        return;
    const rk__offheap_ref *const lists[] = {state->young.refs, state->middle.refs, state->old.refs,
                                            state->cycle ? state->cycle->refs[0] : NULL,
                                            state->cycle ? state->cycle->refs[1] : NULL};
    for (size_t i = 0; i < RK_COUNT_OF(lists); i++)
        for (const rk__offheap_ref *ref = lists[i]; ref; ref = ref->next)
            visit(ref->shared, context);
}

bool rk__heap_holds(rk_proc *self, const rk__shared *shared) {
    const rk__heap_state *state = rk__heap_of(self)->state;
    return state && rk__offheap_ref_find(state, shared);
}

typedef struct {
    rk__shared *held, *fresh;
} exchange;

static void repoint_handles(rk__block *block, rk__word *end, void *context) {
    const exchange *objects = context;
    for (rk__word *at = block->words; at < end; at += rk__object_words(*at))
        if (rk__is_header(*at) && rk__header_is_handle(*at) &&
            ((rk__handle_box *)at)->shared == objects->held)
            ((rk__handle_box *)at)->shared = objects->fresh;
}

bool rk__heap_exchange(rk_proc *self, rk__shared *held, rk__shared *fresh) {
    const rk__heap *heap = rk__heap_of(self);
    RK_ASSERT(held->weight == fresh->weight);
    rk__offheap_ref *ref = rk__offheap_ref_find(heap->state, held);
    bool added = rk__ref_index_add(&heap->state->ref_index, fresh, ref);
    if (added) {
        rk__ref_index_remove(&heap->state->ref_index, held);
        ref->shared = fresh;
        rk__heap_each_block(heap, ref->age == RK_AGE_SURVIVOR, repoint_handles,
                            &(exchange){held, fresh});
    }
    rk__shared_release(added ? held : fresh);
    return added;
}

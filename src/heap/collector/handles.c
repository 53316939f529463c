/* handles.c: deciding, in a copying collection, which shared objects the heap still needs. */
#include "heap/collector/collect.h"

void rk__handles_span(const rk__collection *gc, uintptr_t *low, uintptr_t *high) {
    for (unsigned age = RK_AGE_SURVIVOR; age <= rk__oldest_condemned(gc); age++) {
        for (rk__offheap_ref *ref = rk__generation_of(gc->state, age)->refs; ref; ref = ref->next) {
            if (ref->shared->data) {
                *low = rk__min(*low, (uintptr_t)ref->shared->data);
                *high = rk__max(*high, (uintptr_t)ref->shared->data + ref->shared->size);
            }
        }
    }
}

void rk__handles_begin(rk__collection *gc) {
    for (unsigned age = RK_AGE_SURVIVOR; age <= rk__oldest_condemned(gc); age++) {
        for (rk__offheap_ref *ref = rk__generation_of(gc->state, age)->refs; ref; ref = ref->next) {
            ref->is_needed = rk__ambiguous_root_into(&gc->ambiguous_roots, ref->shared);
            ref->promoted = false;
            ref->covered = 0;
        }
    }
}

void rk__handles_note(rk__collection *gc, rk__word *handle, rk__word header, unsigned age,
                      bool moved) {
    if (!gc->major && !gc->state->young.refs)
        return;
    rk__offheap_ref *ref = rk__offheap_ref_find(gc->state, ((rk__handle_box *)handle)->shared);
    if (!ref || ref->age > rk__oldest_condemned(gc)) /* there is none if adding it failed */
        return;
    ref->promoted |= age != RK_AGE_SURVIVOR;
    ref->is_needed |= !moved && rk__header_aux(header) & RK_BINARY_LENT;
    if (!ref->is_needed)
        rk__offheap_ref_count_slice(ref, handle, header, gc->copy_out_room);
    if (ref->is_needed)
        return;
    rk__binary_box **slice = rk__vector_push(&gc->binary_slices, sizeof(rk__binary_box *));
    if (slice)
        *slice = (rk__binary_box *)handle;
    else
        ref->is_needed = true;
}

static void copy_out_slices(rk__collection *gc) {
    for (rk__binary_box **next;
         (next = rk__vector_pop(&gc->binary_slices, sizeof(rk__binary_box *)));) {
        rk__binary_box *slice = *next;
        rk__offheap_ref *parent = rk__offheap_ref_find(gc->state, slice->shared), *own = NULL;
        if (!parent->is_needed && slice->size <= gc->copy_out_room)
            own = rk__slice_copy_out(gc->state, slice, RK_AGE_SURVIVOR);
        if (own) {
            own->promoted = rk__block_of(&slice->header)->age != RK_AGE_SURVIVOR;
            gc->copy_out_room -= slice->size;
        } else {
            parent->is_needed = true;
        }
    }
}

void rk__handles_sweep(rk__collection *gc) {
    rk__heap_state *state = gc->state;
    copy_out_slices(gc);
    rk__offheap_ref *lists[RK_AGE_OLD + 1] = {0};
    for (unsigned age = RK_AGE_SURVIVOR; age <= rk__oldest_condemned(gc); age++) {
        lists[age] = rk__generation_of(state, age)->refs;
        rk__generation_of(state, age)->refs = NULL;
    }
    state->young_refs = 0;
    for (size_t i = 0; i < RK_COUNT_OF(lists); i++) {
        for (rk__offheap_ref *ref; (ref = lists[i]);) {
            lists[i] = ref->next;
            if (ref->is_needed)
                rk__offheap_ref_file(state, ref, ref->promoted ? gc->tenured.age : RK_AGE_SURVIVOR);
            else /* nothing reached it, or only slices that have been copied out */
                rk__offheap_ref_release(state, ref);
        }
    }
    if (gc->major && gc->tenure_all && rk__ref_index_count(&state->ref_index) == 0)
        rk__ref_index_clear(&state->ref_index);
}

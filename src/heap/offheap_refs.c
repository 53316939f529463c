/* offheap_refs.c: the shared objects that a heap holds.
 *
 * A heap has one reference to each, so an object counts once however many handles there are to it.
 * Invariant: an object that an old handle points to is old, and only a major collection looks at
 * it.
 */
#include "heap/collector/collect.h"

#include <string.h>

/* An entry's value is these flags, then the bytes that its surviving handles cover. */
enum {
    OLD = 1,
    WHOLE = 2,    /* it stays: something other than a few small slices needs it */
    PROMOTED = 4, /* an old handle points to it */
    COVERED_SHIFT = 8,
    SMALL_PART = 8 /* slices are copied out when they cover less than one part in this many */
};

static rk__shared **objects(const rk__offheap_refs *offheap_refs) {
    return offheap_refs->objects.items;
}

static size_t object_count(const rk__offheap_refs *offheap_refs) {
    return offheap_refs->objects.used / sizeof(rk__shared *);
}

static size_t first_condemned(const rk__collection *gc) {
    return gc->major ? 0 : gc->state->offheap_refs.old_count;
}

static rk__entry *entry_of(const rk__offheap_refs *offheap_refs, const rk__shared *shared) {
    return rk__table_find(&offheap_refs->marks, (uintptr_t)shared);
}

bool rk__offheap_refs_add(rk__offheap_refs *offheap_refs, rk__shared *shared, size_t *added) {
    *added = 0;
    bool held = entry_of(offheap_refs, shared) != NULL;
    if (held || !rk__vector_grow(&offheap_refs->objects, sizeof(rk__shared *)) ||
        !rk__table_insert(&offheap_refs->marks, (uintptr_t)shared)) {
        rk__shared_release(shared);
        return held;
    }
    *(rk__shared **)rk__vector_push(&offheap_refs->objects, sizeof(rk__shared *)) = shared;
    offheap_refs->weight += *added = shared->weight;
    return true;
}

rk__shared *const *rk__heap_held(rk_proc *self, size_t *count) {
    const rk__heap_state *state = rk__heap_of(self)->state;
    *count = state ? object_count(&state->offheap_refs) : 0;
    return state ? objects(&state->offheap_refs) : NULL;
}

bool rk__heap_holds(rk_proc *self, const rk__shared *shared) {
    const rk__heap_state *state = rk__heap_of(self)->state;
    return state && entry_of(&state->offheap_refs, shared);
}

static void repoint(const rk__heap *heap, rk__block *chain, rk__shared *from, rk__shared *to) {
    for (rk__block *block = chain; block; block = block->next) {
        const rk__word *end = block == heap->eden && heap->top ? heap->top : rk__block_end(block);
        for (rk__word *at = block->words; at < end; at += rk__object_words(*at))
            if (rk__is_header(*at) && rk__header_is_handle(*at) &&
                ((rk__handle_box *)at)->shared == from)
                ((rk__handle_box *)at)->shared = to;
    }
}

bool rk__heap_exchange(rk_proc *self, rk__shared *held, rk__shared *fresh) {
    const rk__heap *heap = rk__heap_of(self);
    rk__offheap_refs *offheap_refs = &heap->state->offheap_refs;
    RK_ASSERT(held->weight == fresh->weight);
    uint64_t marks = entry_of(offheap_refs, held)->value;
    rk__entry *entry = rk__table_insert(&offheap_refs->marks, (uintptr_t)fresh);
    if (entry) {
        entry->value = marks;
        rk__table_remove(&offheap_refs->marks, entry_of(offheap_refs, held));
        for (size_t i = 0; i < object_count(offheap_refs); i++)
            if (objects(offheap_refs)[i] == held)
                objects(offheap_refs)[i] = fresh;
        repoint(heap, heap->eden, held, fresh);
        repoint(heap, heap->state->survivors, held, fresh);
        repoint(heap, heap->state->old, held, fresh);
    }
    rk__shared_release(entry ? held : fresh);
    return entry != NULL;
}

void rk__offheap_refs_span(const rk__collection *gc, uintptr_t *low, uintptr_t *high) {
    const rk__offheap_refs *offheap_refs = &gc->state->offheap_refs;
    for (size_t i = first_condemned(gc); i < object_count(offheap_refs); i++) {
        const rk__shared *shared = objects(offheap_refs)[i];
        if (shared->data) {
            *low = rk__min(*low, (uintptr_t)shared->data);
            *high = rk__max(*high, (uintptr_t)shared->data + shared->size);
        }
    }
}

void rk__offheap_refs_begin(rk__collection *gc) {
    const rk__offheap_refs *offheap_refs = &gc->state->offheap_refs;
    for (size_t i = first_condemned(gc); i < object_count(offheap_refs); i++) {
        const rk__shared *shared = objects(offheap_refs)[i];
        bool pointed_into =
            shared->data &&
            rk__ambiguous_root_within(gc, shared->data, (char *)shared->data + shared->size);
        entry_of(offheap_refs, shared)->value = pointed_into ? WHOLE : 0;
    }
}

static uint64_t mark_at(unsigned age) {
    return age == RK_AGE_OLD ? PROMOTED : 0;
}

void rk__offheap_refs_mark(rk__collection *gc, rk__word *handle, rk__word header, unsigned age,
                           bool moved) {
    const rk__shared *shared = ((rk__handle_box *)handle)->shared;
    rk__entry *entry = entry_of(&gc->state->offheap_refs, shared);
    if (!entry || entry->value & OLD) /* there is none if adding it failed */
        return;
    entry->value |= mark_at(age);
    if (entry->value & WHOLE)
        return;
    rk__binary_box *binary = (rk__binary_box *)handle, **slice = NULL;
    if (rk__header_kind(header) == RK_BOX_BINARY &&
        (moved || !(rk__header_aux(header) & RK_BINARY_LENT)) &&
        (entry->value >> COVERED_SHIFT) + binary->size < shared->size / SMALL_PART)
        slice = rk__vector_push(&gc->slices, sizeof(rk__binary_box *));
    if (slice) {
        *slice = binary;
        entry->value += (uint64_t)binary->size << COVERED_SHIFT;
    } else {
        entry->value |= WHOLE;
    }
}

/* Gives a slice bytes of its own. False if memory has run out. */
static bool copy_out(rk__offheap_refs *offheap_refs, rk__binary_box *slice) {
    size_t added;
    rk__shared *own = rk__shared_bytes(slice->size);
    if (!own || !rk__offheap_refs_add(offheap_refs, own, &added))
        return false;
    entry_of(offheap_refs, own)->value = mark_at(rk__block_of(&slice->header)->age) | WHOLE;
    slice->bytes = memcpy(own->data, slice->bytes, slice->size);
    slice->shared = own;
    return true;
}

static void copy_out_slices(rk__collection *gc) {
    rk__offheap_refs *offheap_refs = &gc->state->offheap_refs;
    for (rk__binary_box **slice; (slice = rk__vector_pop(&gc->slices, sizeof(rk__binary_box *)));) {
        const rk__shared *parent = (*slice)->shared;
        if (!(entry_of(offheap_refs, parent)->value & WHOLE) && !copy_out(offheap_refs, *slice))
            entry_of(offheap_refs, parent)->value |= WHOLE;
    }
}

void rk__offheap_refs_sweep(rk__collection *gc) {
    rk__offheap_refs *offheap_refs = &gc->state->offheap_refs;
    copy_out_slices(gc);
    size_t kept = offheap_refs->old_count = first_condemned(gc);
    if (gc->major)
        offheap_refs->old_weight = 0;
    rk__shared **all = objects(offheap_refs);
    for (size_t i = kept; i < object_count(offheap_refs); i++) {
        rk__shared *shared = all[i];
        rk__entry *entry = entry_of(offheap_refs, shared);
        if (!(entry->value & WHOLE)) { /* nothing reached it, or only slices that have left */
            rk__table_remove(&offheap_refs->marks, entry);
            offheap_refs->weight -= shared->weight;
            rk__shared_release(shared);
            continue;
        }
        all[kept++] = shared;
        if (entry->value & PROMOTED) {
            entry->value = OLD;
            all[kept - 1] = all[offheap_refs->old_count];
            all[offheap_refs->old_count++] = shared;
            offheap_refs->old_weight += shared->weight;
        }
    }
    offheap_refs->objects.used = kept * sizeof(rk__shared *);
    if (kept == 0 && gc->tenure_all)
        rk__offheap_refs_free(offheap_refs);
}

void rk__offheap_refs_free(rk__offheap_refs *offheap_refs) {
    for (size_t i = 0; i < object_count(offheap_refs); i++)
        rk__shared_release(objects(offheap_refs)[i]);
    rk__table_clear(&offheap_refs->marks);
    rk__vector_free(&offheap_refs->objects);
    *offheap_refs = (rk__offheap_refs){0};
}

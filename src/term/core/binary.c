/* binary.c: making, slicing and reading binaries. */
#include "rookery/binary.h"

#include "heap/loans.h"
#include "memory/pool.h"
#include "rookery/heap.h"
#include "term/core/check.h"
#include "term/core/data.h"

#define BOX_WORDS (sizeof(rk__binary_box) / sizeof(rk__word))
#define CHECK_BINARY(term) RK_CHECK_ARGUMENT(rk__is_binary(term), "a binary", term)

static size_t words_for(size_t size) {
    return (size + sizeof(rk__word) - 1) / sizeof(rk__word);
}

/* Makes `object` a binary of `size` unset bytes, with zeros after them, and returns the bytes. */
static uint8_t *prepare_inline(rk__word *object, size_t size) {
    size_t words = words_for(size);
    object[words] = 0;
    object[0] = rk__header(RK_BOX_BYTES, words, (unsigned)(words * sizeof(rk__word) - size));
    return (uint8_t *)(object + 1);
}

/* A binary of `size` bytes that lie in `shared`. Takes over one reference to `shared`. */
static rk_term new_handle(rk_proc *self, rk__shared *shared, const uint8_t *bytes, size_t size) {
    rk__binary_box *box = rk__try_alloc_handle(self, RK_BOX_BINARY, BOX_WORDS, shared);
    if (RK_UNLIKELY(!box))
        rk__fail_allocation(self);
    box->bytes = bytes;
    box->size = size;
    return rk__boxed_at(box);
}

/* A binary of unset bytes outside the heap, aligned to 16. */
static rk_term new_shared(rk_proc *self, size_t size, uint8_t **bytes) {
    rk__shared *shared = size <= RK_MAX_OBJECT_BYTES ? rk__shared_bytes(size) : NULL;
    if (RK_UNLIKELY(!shared))
        rk__fail_bare("no_memory", "no memory for a binary of %zu bytes", size);
    *bytes = shared->data;
    return new_handle(self, shared, *bytes, size);
}

rk_term rk__binary_new(rk_proc *self, size_t size, uint8_t **bytes) {
    if (size > RK_INLINE_BINARY_MAX)
        return new_shared(self, size, bytes);
    rk__word *object = rk__alloc(self, 1 + words_for(size));
    *bytes = prepare_inline(object, size);
    return rk__boxed_at(object);
}

rk_term rk__binary_of_shared(rk_proc *self, rk__shared *shared, const uint8_t *bytes, size_t size) {
    if (size > RK_INLINE_BINARY_MAX)
        return new_handle(self, shared, bytes, size);
    rk__word *object = rk__try_alloc(self, 1 + words_for(size));
    uint8_t *copy = object ? prepare_inline(object, size) : NULL;
    if (copy && size > 0)
        memcpy(copy, bytes, size);
    rk__shared_release(shared);
    if (RK_UNLIKELY(!object))
        rk__fail_allocation(self);
    return rk__boxed_at(object);
}

rk_term rk_binary(rk_proc *self, const void *bytes, size_t size) {
    uint8_t *copy;
    if (size == 0)
        return rk__binary_new(self, 0, &copy);
    rk__check_pointer(__func__, bytes, "bytes");
    rk_term binary = rk__binary_new(self, size, &copy);
    memcpy(copy, bytes, size);
    return binary;
}

rk_term rk_text(rk_proc *self, const char *text) {
    rk__check_pointer(__func__, text, "a string");
    return rk_binary(self, text, strlen(text));
}

typedef struct {
    rk__shared shared;
    rk_free_fn *release;
    void *context;
} adopted;

static void destroy_adopted(rk__shared *shared) {
    adopted *buffer = RK_CONTAINER_OF(shared, adopted, shared);
    if (buffer->release)
        buffer->release(buffer->context);
    rk__pool_free(buffer, sizeof *buffer);
}

rk_term rk_binary_adopt(rk_proc *self, const void *bytes, size_t size, rk_free_fn *release,
                        void *context) {
    adopted *buffer = bytes || size == 0 ? rk__pool_alloc(sizeof *buffer) : NULL;
    if (RK_UNLIKELY(!buffer)) {
        if (release)
            release(context);
        if (size > 0)
            rk__check_pointer(__func__, bytes, "bytes");
        rk__fail_bare("no_memory", "rk_binary_adopt: no memory to track the buffer");
    }
    *buffer = (adopted){.shared = {.references = 1,
                                   .destroy = destroy_adopted,
                                   .data = (void *)(uintptr_t)bytes,
                                   .size = size,
                                   .weight = sizeof *buffer + (release ? size : 0)},
                        .release = release,
                        .context = context};
    return rk__binary_of_shared(self, &buffer->shared, bytes, size);
}

size_t rk_binary_size(rk_term binary) {
    CHECK_BINARY(binary);
    return rk__bytes_of(binary).size;
}

RK_NOINLINE const uint8_t *rk_binary_bytes(rk_term binary) {
    CHECK_BINARY(binary);
    const uint8_t *bytes = rk__lend_bytes(binary).bytes;
    if (rk__is_movable(binary.bits))
        rk__lend(bytes, &RK_THIS_CALL());
    return bytes;
}

static const char *terminated_bytes(rk_proc *self, rk_term binary) {
    rk__bytes text = rk__bytes_of(binary);
    if (memchr(text.bytes, 0, text.size))
        return NULL;
    if (rk__kind(binary) == RK_BOX_BYTES && rk__aux(binary) > 0 && text.bytes[text.size] == 0)
        return (const char *)text.bytes;
    uint8_t *copy;
    rk__binary_new(self, text.size + 1, &copy);
    memcpy(copy, text.bytes, text.size);
    RK_KEEP_ALIVE(binary);
    copy[text.size] = 0;
    return (const char *)copy;
}

RK_NOINLINE const char *rk_c_string(rk_proc *self, rk_term binary) {
    CHECK_BINARY(binary);
    const char *text = terminated_bytes(self, binary);
    rk__lend(text, &RK_THIS_CALL());
    return text;
}

static const void *aligned_bytes(rk_proc *self, rk_term binary, size_t alignment) {
    rk__bytes array = rk__bytes_of(binary);
    if ((uintptr_t)array.bytes % alignment == 0)
        return rk__lend_bytes(binary).bytes;
    uint8_t *copy;
    new_shared(self, rk__max(array.size, RK_INLINE_BINARY_MAX + 1), &copy);
    memcpy(copy, array.bytes, array.size);
    RK_KEEP_ALIVE(binary);
    return copy;
}

RK_NOINLINE const void *rk_binary_array(rk_proc *self, rk_term binary, size_t item_size,
                                        size_t *count) {
    CHECK_BINARY(binary);
    size_t size = rk__bytes_of(binary).size;
    if (item_size == 0 || size % item_size != 0)
        rk__fail("badarg", "rk_binary_array: expected whole items of %zu bytes, got %zu bytes",
                 item_size, size);
    *count = size / item_size;
    const void *items = aligned_bytes(self, binary, rk__min(item_size & -item_size, 16));
    rk__lend(items, &RK_THIS_CALL());
    return items;
}

rk_term rk_binary_slice(rk_proc *self, rk_term binary, size_t offset, size_t size) {
    CHECK_BINARY(binary);
    rk__bytes whole = rk__bytes_of(binary);
    if (offset > whole.size || size > whole.size - offset)
        rk__fail("badarg", "rk_binary_slice: expected a part of %zu bytes, got %zu from offset %zu",
                 whole.size, size, offset);
    if (size == whole.size)
        return binary;
    rk_term slice;
    if (size <= RK_INLINE_BINARY_MAX) {
        slice = rk_binary(self, whole.bytes + offset, size);
    } else {
        const rk__binary_box *parent = (const rk__binary_box *)rk__address(binary);
        if (rk__is_movable(binary.bits)) { /* so the heap holds the bytes already */
            rk__binary_box *box = (rk__binary_box *)rk__alloc(self, BOX_WORDS);
            *box = (rk__binary_box){rk__header(RK_BOX_BINARY, BOX_WORDS - 1, 0), parent->shared,
                                    parent->bytes + offset, size};
            slice = rk__boxed_at(box);
        } else {
            rk__shared_retain(parent->shared);
            slice = new_handle(self, parent->shared, parent->bytes + offset, size);
        }
    }
    RK_KEEP_ALIVE(binary);
    return slice;
}

/* builder.c: a binary that is still being written.
 *
 * A builder's storage is a binary that nobody else has seen, and that is too large to lie in a
 * heap. So the heap owns the bytes, and yet the collector never moves them.
 */
#include "rookery/binary.h"
#include "term/core/check.h"
#include "term/core/data.h"

static size_t capacity_of(const rk_builder *builder, const char *function) {
    size_t capacity = rk__is_none(builder->storage) ? 0 : rk__bytes_of(builder->storage).size;
    if (RK_UNLIKELY(builder->size > capacity))
        rk__fail("badarg", "%s: the builder's size was raised to %zu, past its %zu bytes", function,
                 builder->size, capacity);
    return capacity;
}

uint8_t *rk_builder_extend(rk_proc *self, rk_builder *builder, size_t size) {
    size_t capacity = capacity_of(builder, __func__);
    if (RK_UNLIKELY(size > capacity - builder->size || capacity == 0)) {
        size_t needed = size > RK_MAX_OBJECT_BYTES ? size : builder->size + size;
        uint8_t *bytes;
        rk_term storage = rk__binary_new(
            self, rk__max(needed, 2 * rk__max(capacity, RK_INLINE_BINARY_MAX)), &bytes);
        if (builder->size > 0)
            memcpy(bytes, builder->bytes, builder->size);
        builder->bytes = bytes;
        builder->storage = storage;
        rk__keep_in_memory(builder);
    }
    builder->size += size;
    return builder->bytes + builder->size - size;
}

void rk_builder_append(rk_proc *self, rk_builder *builder, const void *bytes, size_t size) {
    if (size == 0)
        return;
    rk__check_pointer(__func__, bytes, "bytes");
    memcpy(rk_builder_extend(self, builder, size), bytes, size);
}

rk_term rk_builder_finish(rk_proc *self, rk_builder *builder) {
    size_t capacity = capacity_of(builder, __func__);
    rk_term binary = capacity == 0 || builder->size < capacity / 2
                         ? rk_binary(self, builder->bytes, builder->size)
                         : rk_binary_slice(self, builder->storage, 0, builder->size);
    *builder = (rk_builder){0};
    return binary;
}

/* stack_binary.c: binaries outside the heaps, in the layout that they have inside. */
#include "io/socket/stack_binary.h"

#include "rookery/binary.h"

#define LONGEST_COPY ((size_t)1 << 20) /* the caller may hold a socket's lock */

static void point_into(rk__stack_binary *binary, rk__shared *shared, const uint8_t *bytes,
                       size_t size) {
    size_t fields = sizeof binary->box / sizeof(rk__word) - 1;
    binary->box = (rk__binary_box){rk__header(RK_BOX_BINARY, fields, 0), shared, bytes, size};
}

static bool is_large(const rk__stack_binary *binary) {
    return rk__header_kind(binary->words[0]) == RK_BOX_BINARY;
}

bool rk__stack_binary_copy(rk__stack_binary *binary, const void *bytes, size_t size) {
    if (size <= RK_INLINE_BINARY_MAX) {
        size_t padded = rk__round_up(size, sizeof(rk__word)), fields = padded / sizeof(rk__word);
        binary->words[fields] = 0;
        binary->words[0] = rk__header(RK_BOX_BYTES, fields, (unsigned)(padded - size));
        memcpy(binary->words + 1, bytes, size);
        return true;
    }
    rk__shared *shared = rk__shared_bytes(size);
    if (shared)
        point_into(binary, shared, memcpy(shared->data, bytes, size), size);
    return shared != NULL;
}

bool rk__stack_binary_part(rk__stack_binary *binary, rk__shared *buffer, const uint8_t *bytes,
                           size_t size) {
    if (size <= RK_INLINE_BINARY_MAX || size < rk__min(buffer->size / 2, LONGEST_COPY))
        return rk__stack_binary_copy(binary, bytes, size);
    rk__shared_retain(buffer);
    point_into(binary, buffer, bytes, size);
    return true;
}

rk_term rk__stack_binary_to_heap(rk_proc *self, const rk__stack_binary *binary) {
    rk__bytes content = rk__bytes_of(rk__stack_binary_term(binary));
    return is_large(binary)
               ? rk__binary_of_shared(self, binary->box.shared, content.bytes, content.size)
               : rk_binary(self, content.bytes, content.size);
}

void rk__stack_binary_free(const rk__stack_binary *binary) {
    if (is_large(binary))
        rk__shared_release(binary->box.shared);
}

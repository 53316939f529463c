/* binary.h: sequences of bytes. The conventions of term.h hold here too.
 *
 * A binary of up to 64 bytes lies in its process's heap. A longer one lies outside, is counted by
 * reference, and is sent without copying.
 *
 * A raw pointer from rk_binary_bytes, rk_c_string or rk_binary_array is lent to the function that
 * made the call. However the compiler optimises, it is valid until that function returns or runs
 * the same call again. To use it after that (in the caller of a helper, or in a later round of a
 * loop), put RK_KEEP_ALIVE(term) after its last use, or store it in a `volatile` local variable. A
 * root is not enough: it keeps the term, but the bytes may move.
 */
#ifndef ROOKERY_BINARY_H
#define ROOKERY_BINARY_H

#include "base.h"

RK_BEGIN_DECLS

/** A binary with a copy of `size` bytes. */
RK_API rk_term rk_binary(rk_proc *self, const void *bytes, size_t size);

/** A binary with a copy of a C string, without its NUL. */
RK_API rk_term rk_text(rk_proc *self, const char *text);

/** Frees an adopted buffer. It runs on any thread, so it must not wait or make calls that take an
 * rk_proc. */
typedef void rk_free_fn(void *context);

/** A binary that takes over `size` bytes, which must not change from now on. `release(context)`
 * runs once, when no process holds them any more: at once if they are few enough to copy, or if
 * this call ends `self`. For a malloc'ed buffer pass `free, buffer`; for static bytes, nulls. */
RK_API rk_term rk_binary_adopt(rk_proc *self, const void *bytes, size_t size, rk_free_fn *release,
                               void *context);

/** The number of bytes. */
RK_API size_t rk_binary_size(rk_term binary);

/** The bytes, with no NUL after them. Never null. */
RK_API const uint8_t *rk_binary_bytes(rk_term binary);

/** The bytes as a C string, copied if need be; or null if there is a NUL among them. A copy has no
 * term, so RK_KEEP_ALIVE cannot extend its loan. */
RK_API const char *rk_c_string(rk_proc *self, rk_term binary);

/** The bytes as an array of items of `item_size` bytes, aligned for any type of that size up to 16,
 * and copied only if they were not. Stores the number of items, which must be whole, in `count`.
 * A copy has no term, so RK_KEEP_ALIVE cannot extend its loan. */
RK_API const void *rk_binary_array(rk_proc *self, rk_term binary, size_t item_size, size_t *count);

/** The `size` bytes from `offset`, in constant time. A small slice does not keep a large binary
 * alive. */
RK_API rk_term rk_binary_slice(rk_proc *self, rk_term binary, size_t offset, size_t size);

/** The bytes of an iolist, as one binary. An iolist is a binary, or a list of bytes (0 to 255) and
 * iolists that ends in `[]` or a binary. */
RK_API rk_term rk_iolist_flatten(rk_proc *self, rk_term iolist);
RK_API size_t rk_iolist_size(rk_term iolist);

/** A binary that is still being written. Zeroed, it is empty. Keep it in a local variable. The heap
 * owns its memory, so it needs no freeing, even if the process is killed. */
typedef struct rk_builder {
    uint8_t *bytes;  /**< what has been added; it may move when more is */
    size_t size;     /**< lower it to drop bytes from the end */
    rk_term storage; /**< private */
    uint64_t reserved;
} rk_builder;

/** Adds `size` unset bytes, and returns them for the caller to fill. They are valid while `builder`
 * is in scope, until the next call that is given it. */
RK_API uint8_t *rk_builder_extend(rk_proc *self, rk_builder *builder, size_t size);

/** Adds a copy of `size` bytes. */
RK_API void rk_builder_append(rk_proc *self, rk_builder *builder, const void *bytes, size_t size);

/** Returns the bytes as a binary, and empties the builder; they must not be written again. They
 * are copied only if they are few, or fill less than half of the builder's memory. */
RK_API rk_term rk_builder_finish(rk_proc *self, rk_builder *builder);

RK_END_DECLS

#endif

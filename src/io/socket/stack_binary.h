/* stack_binary.h: a binary that lies in a local variable, in no heap. It is for code that holds a
 * lock, or may be no process at all, such as a socket's reader; then it joins a heap or a message.
 */
#ifndef RK_IO_SOCKET_STACK_BINARY_H
#define RK_IO_SOCKET_STACK_BINARY_H

#include "term/core/data.h"

typedef union {
    rk__word words[1 + RK_INLINE_BINARY_MAX / sizeof(rk__word)];
    rk__binary_box box; /* with one reference, if it is large */
} rk__stack_binary;

/* Makes `binary` a copy of some bytes. False if they are many, and memory has run out. */
RK_API bool rk__stack_binary_copy(rk__stack_binary *binary, const void *bytes, size_t size);

/* The same for bytes inside `buffer`, which it shares instead if they are most of it, or are
 * very many. */
bool rk__stack_binary_part(rk__stack_binary *binary, rk__shared *buffer, const uint8_t *bytes,
                           size_t size);

/* For a message that is copied at once. */
static inline rk_term rk__stack_binary_term(const rk__stack_binary *binary) {
    return rk__boxed_at(binary);
}

/* Either of these is its last use. */
rk_term rk__stack_binary_to_heap(rk_proc *self, const rk__stack_binary *binary);
void rk__stack_binary_free(const rk__stack_binary *binary);

#endif

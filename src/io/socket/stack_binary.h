/* stack_binary.h: a binary that lies in a local variable, and in no heap. It is for code that holds
 * a socket's lock or runs outside any process, and so cannot allocate in a heap. The binary is then
 * copied to a heap or into a message. */
#ifndef RK_IO_SOCKET_STACK_BINARY_H
#define RK_IO_SOCKET_STACK_BINARY_H

#include "term/core/data.h"

typedef union {
    rk__word words[1 + RK_INLINE_BINARY_MAX / sizeof(rk__word)];
    rk__binary_box box; /* of a large binary, with one reference to its bytes */
} rk__stack_binary;

/* Makes `binary` a copy of some bytes. False if memory has run out, which only a large binary
 * needs. */
RK_API bool rk__stack_binary_copy(rk__stack_binary *binary, const void *bytes, size_t size);

/* As rk__stack_binary_copy, for bytes inside `buffer`. It shares the buffer instead of copying if
 * the bytes are most of it, or are very many. */
bool rk__stack_binary_part(rk__stack_binary *binary, rk__shared *buffer, const uint8_t *bytes,
                           size_t size);

/* The binary as a term, for a message that is copied at once. */
static inline rk_term rk__stack_binary_term(const rk__stack_binary *binary) {
    return rk__boxed_at(binary);
}

/* A stack binary's last use is one of these two, which pass on or release its reference. */
rk_term rk__stack_binary_to_heap(rk_proc *self, const rk__stack_binary *binary);
void rk__stack_binary_free(const rk__stack_binary *binary);

#endif

/* stack_binary.h: a binary that lies in a local variable, in no heap. It is for code that holds a
 * lock, or may be no process at all, such as a socket's reader; then it joins a heap or a message.
 */
#ifndef RK_IO_SOCKET_STACK_BINARY_H
#define RK_IO_SOCKET_STACK_BINARY_H

#include "term/core/data.h"

typedef union {
    rk__word words[1 + RK_INLINE_BINARY_MAX / sizeof(rk__word)];
    rk__binary_box box; /* with one reference, if it is large */
} rk__loose;

/* Makes `binary` a copy of some bytes. False if they are many, and memory has run out. */
RK_API bool rk__loose_copy(rk__loose *binary, const void *bytes, size_t size);

/* The same for bytes inside `buffer`, which it shares instead if they are most of it. */
bool rk__loose_part(rk__loose *binary, rk__shared *buffer, const uint8_t *bytes, size_t size);

/* For a message that is copied at once. */
static inline rk_term rk__loose_term(const rk__loose *binary) {
    return rk__boxed_at(binary);
}

/* Either of these is its last use. */
rk_term rk__loose_to_heap(rk_proc *self, const rk__loose *binary);
void rk__loose_free(const rk__loose *binary);

#endif

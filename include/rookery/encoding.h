/* encoding.h: terms as bytes, in Erlang's external term format. Link with rookery-erlang.
 * The process `self` makes these calls, and none of them yields.
 */
#ifndef ROOKERY_ENCODING_H
#define ROOKERY_ENCODING_H

#include "base.h"

RK_BEGIN_DECLS

/** How to encode a term. Zeroed, it gives what rk_encode does. */
typedef struct rk_encode_options {
    size_t max_size; /**< bytes after the first, before any compression; default 1 GiB */
    int compression; /**< zlib's level, from 1 to 9; used only if it makes the result smaller */
    uint64_t reserved[6];
} rk_encode_options;

/** Erlang's `term_to_binary`: stores a binary that every later release can decode.
 *
 * Returns RK_INVALID for a term that Erlang cannot hold (NaN, an infinity, a placeholder), RK_LIMIT
 * if the result would be too large, or RK_NO_MEMORY. For the first two rk_reason is then
 * `{Offset, Cause}`: the bytes written so far, and text. */
RK_API RK_NODISCARD rk_status rk_encode(rk_proc *self, rk_term term, rk_term *binary);

/** As rk_encode, with `options`, which may be null. */
RK_API RK_NODISCARD rk_status rk_encode_with(rk_proc *self, rk_term term,
                                             const rk_encode_options *options, rk_term *binary);

/** How to decode a term. Zeroed, it gives what rk_decode does. With `existing_atoms`, first make
 * the atoms that you expect with rk_atom: one in a pattern exists only once that pattern has run.
 */
typedef struct rk_decode_options {
    bool existing_atoms;    /**< refuse any new atom or origin; for bytes that are untrusted */
    size_t max_new_atoms;   /**< that one call may add; default 65,536 */
    size_t max_new_origins; /**< likewise, for the nodes of pids; default 65,536 */
    size_t max_inflated;    /**< bytes that a compressed term may grow to; default 64 MiB */
    size_t max_depth;       /**< nesting; by default only the size bounds it */
    uint64_t reserved[5];
} rk_decode_options;

/** Erlang's `binary_to_term`: reads the one term in `size` bytes, which stay the caller's.
 *
 * Returns RK_INVALID, RK_LIMIT or RK_NO_MEMORY, and leaves `*term` alone, if it cannot. For the
 * first two rk_reason is then `{Offset, Cause}`: the offset counts from 0, and Cause is text. */
RK_API RK_NODISCARD rk_status rk_decode(rk_proc *self, const void *bytes, size_t size,
                                        rk_term *term);

/** As rk_decode, with `options`, which may be null. If `used` is not null, other bytes may follow
 * the term, and `*used` is set to how many it took. */
RK_API RK_NODISCARD rk_status rk_decode_with(rk_proc *self, const void *bytes, size_t size,
                                             const rk_decode_options *options, rk_term *term,
                                             size_t *used);

RK_END_DECLS

#endif

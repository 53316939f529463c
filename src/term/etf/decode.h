/* decode.h: what the two halves of the decoder share. decode.c walks, and reads the common forms;
 * decode_leaf.c reads the other forms, and reports malformed input.
 *
 * Only the first failure is kept. Later reads give zeros and `[]`, and add no atoms.
 */
#ifndef RK_TERM_ETF_DECODE_H
#define RK_TERM_ETF_DECODE_H

#include "term/etf/external_tags.h"

typedef struct {
    rk_proc *self;
    rk__decoder *decoder;
    const uint8_t *at, *end;
    const uint8_t *tag; /* of the term being read, which is where a failure is reported */
    rk_status status;
} rk__reader;

/* Records a failure, unless the reader has one already. Returns `[]`. */
RK_COLD RK_PRINTF(3, 4) rk_term
    rk__read_failure(rk__reader *in, rk_status status, const char *format, ...);

/* The next `size` bytes, or null. */
static inline const uint8_t *rk__read_bytes(rk__reader *in, size_t size) {
    if (RK_UNLIKELY(size > (size_t)(in->end - in->at)))
        rk__read_failure(in, RK_INVALID, "the data ends inside a term");
    if (RK_UNLIKELY(in->status != RK_OK))
        return NULL;
    in->at += size;
    return in->at - size;
}

/* A number of up to 8 bytes. */
static RK_ALWAYS_INLINE uint64_t rk__read_number(rk__reader *in, size_t size) {
    const uint8_t *bytes = rk__read_bytes(in, size);
    return bytes ? rk__get_be(bytes, size) : 0;
}

/* The next term, which must have no parts. */
rk_term rk__read_leaf(rk__reader *in);

/* The next term, which must be an atom. */
rk_term rk__read_atom(rk__reader *in);

/* Reads a closure, from after its tag up to its free variables, and returns their count. */
size_t rk__read_closure(rk__reader *in, rk_term fields[static RK_CLOSURE_FIELDS]);

#endif

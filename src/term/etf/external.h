/* external.h: Erlang's external term format, without its version byte and its compression, which
 * src/erlang/encoding.c adds. Design: docs/design/encoding.md
 */
#ifndef RK_TERM_ETF_EXTERNAL_H
#define RK_TERM_ETF_EXTERNAL_H

#include "heap/shared.h"
#include "util/vector.h"

#define RK_EXTERNAL_VERSION 131

/* Why a call returned RK_INVALID or RK_LIMIT. */
typedef struct {
    size_t offset;
    char cause[120];
} rk__coding_error;

/* The bytes of a large binary, which belong in the output before `bytes.items[at]`. */
typedef struct {
    size_t at;
    const uint8_t *bytes;
    size_t size;
    rk__shared *shared; /* one reference, the encoder's */
} rk__splice;

/* What an encoded term may hold that some releases of Erlang cannot decode. */
enum {
    RK_HAS_NEGATIVE_ZERO = 1,
    RK_HAS_RECORD = 2,
    RK_HAS_LONG_INTEGER = 4 /* of more than RK_PORTABLE_LIMBS */
};

#define RK_PORTABLE_LIMBS (((size_t)1 << 16) - 1)

/* Set the first three fields and zero the rest. Between calls the owner may push bytes of its own,
 * and may take over either vector, with the references. */
typedef struct {
    rk__vector bytes;    /* the output; it may start in a buffer of the caller's */
    size_t max_size;     /* of what one call adds, splices included; zero for 1 GiB */
    size_t splice_from;  /* binaries of this size or more are not copied; zero copies all */
    rk__vector splices;  /* of rk__splice, in order */
    size_t spliced_size; /* the sum of their sizes */
    unsigned features;   /* each call adds the RK_HAS_ flags of its term */
    bool unsigned_zeros; /* if set, -0.0 is written as 0.0 */
    rk__coding_error error;
} rk__encoder;

/* Appends `term`, which may lie anywhere. Any thread may call: this needs no process, touches no
 * heap and never ends its caller. Fails with RK_INVALID, RK_LIMIT or RK_NO_MEMORY, and then leaves
 * the output as it was. */
RK_API rk_status rk__encode(rk__encoder *encoder, rk_term term);

/* Frees both vectors, and releases the splices. */
RK_API void rk__encoder_free(rk__encoder *encoder);

/* RK_INVALID if `term` has a map with two keys that differ only in the signs of zeros, which are
 * one key before OTP 27. Any thread may call. Also fails with RK_NO_MEMORY. */
RK_API rk_status rk__check_zero_keys(rk_term term);

/* Set all but `error`. A connection keeps one, so that its allowances last. */
typedef struct {
    const uint8_t *bytes;
    size_t size, at;   /* the next term starts at `bytes[at]` */
    rk__shared *owner; /* what `bytes` lie in, so that a large binary can be a slice; or null */
    size_t new_atoms, new_origins; /* how many more may be added; these count down */
    size_t max_depth;              /* zero for no limit */
    rk__coding_error error;
} rk__decoder;

/* Reads the next term into the heap of `self`, and moves `at` past it. Fails with RK_INVALID,
 * RK_LIMIT or RK_NO_MEMORY, and does not set rk_reason. Like any call that builds a term, it may
 * end `self` for lack of memory. A pid or reference that bears this node's name, but is of another
 * run or was never made here, comes out as a remote one. */
RK_API rk_status rk__decode(rk_proc *self, rk__decoder *decoder, rk_term *term);

#endif

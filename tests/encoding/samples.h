/* samples.h: what the tests of the external format share. */
#ifndef TESTS_ENCODING_SAMPLES_H
#define TESTS_ENCODING_SAMPLES_H

#include "support/harness.h"

/* A binary of the bytes in a string literal. */
#define BYTES(self, literal) rk_binary(self, literal, sizeof(literal) - 1)

/* These must succeed. */
rk_term parsed(rk_proc *self, const char *text);
rk_term encoded(rk_proc *self, rk_term term);
rk_term decoded(rk_proc *self, rk_term binary);

/* Decodes a copy that has no byte to spare, so that a sanitizer sees any read past its end. */
rk_status try_decode(rk_proc *self, rk_term binary, const rk_decode_options *options,
                     rk_term *term);

/* A file of this folder, as a binary. */
rk_term contents_of(rk_proc *self, const char *name);

/* The encodings in version1.etf, as a list of binaries. Between them they have every form. */
rk_term stored_samples(rk_proc *self);

/* That a call returned `expected`, with the reason `{offset, Cause}` where Cause has `cause`. */
#define check_refused(self, call, expected, offset, cause)                                         \
    do {                                                                                           \
        check_status(call, expected);                                                              \
        check_term_contains(self, rk_reason(self), cause);                                         \
        check_int(rk_int_value(rk_element(rk_reason(self), 0)), offset);                           \
    } while (0)

#endif

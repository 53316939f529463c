/* binaries.h: the bytes behind an ErlNifBinary, for I/O queues. */
#ifndef RK_NIF_BINARIES_H
#define RK_NIF_BINARIES_H

#include "interface.h"

/* Takes the buffer that `bin` owns, with its one reference; null if `bin` owns none. */
rk__shared *rk__nif_take_buffer(ErlNifBinary *bin);

/* What the bytes of a binary lie in; null if they are in the term itself. */
static inline rk__shared *rk__nif_buffer_of(rk_term binary) {
    return rk__kind(binary) == RK_BOX_BINARY ? ((rk__binary_box *)rk__address(binary))->shared
                                             : NULL;
}

#endif

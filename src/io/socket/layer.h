/* layer.h: a protocol between a stream socket and its descriptor. TLS is one, so that it can live
 * in a library of its own.
 *
 * A layer's functions run one at a time, each on one thread from start to end. `handshake` runs in
 * a process with no lock held; the others may run with the socket locked, and outside any process.
 * A function that returns RK_BLOCKED is called again after the next
 * event in either direction, with the same bytes if it writes.
 */
#ifndef RK_IO_SOCKET_LAYER_H
#define RK_IO_SOCKET_LAYER_H

#include "io/outcome.h"
#include "rookery/time.h"

/* Every read has room for this many bytes, a whole TLS record. So a layer need never keep decrypted
 * input, which no event would announce. */
#define RK_LAYER_RECORD 16384

typedef struct rk__layer rk__layer;

struct rk__layer {
    const struct rk__layer_type *type;
};

typedef struct rk__layer_type {
    /* `early` was read from `fd` before the layer came, and is the start of its input. */
    rk__outcome (*begin)(rk__layer *layer, int fd, const uint8_t *early, size_t size);
    rk__outcome (*handshake)(rk__layer *layer);
    /* These move at least one of `*size` bytes, and store how many. Input ends with RK_CLOSED. */
    rk__outcome (*read)(rk__layer *layer, void *bytes, size_t *size);
    rk__outcome (*write)(rk__layer *layer, const void *bytes, size_t *size);
    /* Tells the peer that nothing more will be written. */
    rk__outcome (*finish)(rk__layer *layer);
    void (*free)(rk__layer *layer);
} rk__layer_type;

/* Ends the running process, in the name of `function`, unless `socket` is a stream. */
RK_API void rk__layer_check(const char *function, rk_term socket);

/* Takes over `layer`, puts it on a stream, and waits for its handshake. */
RK_API rk_status rk__layer_add(rk_proc *self, rk_term socket, rk__layer *layer, rk_time timeout);

/* Calls `look` with the stream locked, if it has a layer. */
RK_API void rk__layer_inspect(rk_term socket, void (*look)(rk__layer *layer, void *context),
                              void *context);

#endif

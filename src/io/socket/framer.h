/* framer.h: the bytes that a stream has delivered and nobody has read, and cutting frames off them.
 *
 * A framer holds no memory while it holds no bytes. Its buffer grows with the bytes that have come,
 * never with what a length field promises. Not thread-safe.
 */
#ifndef RK_IO_SOCKET_FRAMER_H
#define RK_IO_SOCKET_FRAMER_H

#include "io/outcome.h"
#include "rookery/socket.h"
#include "term/core/data.h"

/* A framer is empty once it has been zeroed and given to rk__framer_set. */
typedef struct {
    rk__shared *buffer;        /* frames may share it, so bytes before `end` never change */
    struct rk__growth *growth; /* a move to a larger buffer that is under way, or null */
    size_t start, end;
    size_t scanned; /* this many bytes from `start` hold no line feed */
    size_t max_frame;
    rk_framing framing;
    bool flooded; /* the last read filled its room */
} rk__framer;

/* A frame's bytes inside a buffer, with one reference to the buffer. */
typedef struct {
    rk__shared *buffer;
    rk__bytes content;
} rk__input_frame;

/* For the `exactly` of rk__framer_cut: take whatever the framing says. */
#define RK_NEXT_FRAME SIZE_MAX

/* Ends the running process, in the name of `function`, unless `framing` is an rk_framing. */
void rk__framing_check(const char *function, rk_framing framing);

/* The size of a frame's length field; zero if the framing has none. */
static inline size_t rk__prefix_size(rk_framing framing) {
    return framing == RK_FRAME_LINE ? 0 : (size_t)framing;
}

void rk__framer_set(rk__framer *framer, rk_framing framing, size_t max_frame);

/* The unread bytes. */
rk__bytes rk__framer_held(const rk__framer *framer);

/* Takes a frame, or `exactly` so many bytes; `last` says that no more will come. Fails, and takes
 * nothing, with RK_BLOCKED or `emsgsize`. `exactly` is not zero. */
rk__outcome rk__framer_cut(rk__framer *framer, size_t exactly, bool last, rk__input_frame *frame);

/* Stores room for a read, and its size; after the read, say how much came. Fails with RK_NO_MEMORY,
 * or with RK_BLOCKED if it has moved only part of a large frame, and must be called again. */
rk__outcome rk__framer_room(rk__framer *framer, uint8_t **room, size_t *size);
void rk__framer_filled(rk__framer *framer, size_t size);

/* Gives back a buffer that is mostly unused. */
void rk__framer_shrink(rk__framer *framer);

/* Drops every byte. */
void rk__framer_clear(rk__framer *framer);

#endif

/* gather.h: an iolist as pieces for a system call, which stay put while the process waits.
 *
 * Runs of small parts are copied together. Large binaries are held, not copied.
 */
#ifndef RK_IO_SOCKET_GATHER_H
#define RK_IO_SOCKET_GATHER_H

#include "heap/shared.h"

#include <sys/uio.h>

#define RK_LONGEST_PREFIX 4

typedef struct {
    struct iovec *next; /* the pieces that have not gone yet */
    size_t count;
    size_t size; /* their bytes */
    size_t held_count, allocated;
    rk__shared *held[];
} rk__gathered;

/* Ends the process, in the name of `function`, if `iolist` is no iolist. Returns null if memory has
 * run out. */
rk__gathered *rk__gather(const char *function, rk_term iolist);

/* Puts the total size in front of the data, in `width` bytes, before any data has been written.
 * False if the size does not fit. */
bool rk__gathered_prefix(rk__gathered *gathered, size_t width);

/* Drops the first `size` bytes. */
void rk__gathered_advance(rk__gathered *gathered, size_t size);

void rk__gathered_free(rk__gathered *gathered);

#endif

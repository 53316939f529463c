/* pipe.h: pipes, and writes that fail with an errno where the system would raise a signal. Each
 * call fails as its POSIX namesake does, with -1 and errno. */
#ifndef RK_PLATFORM_PIPE_H
#define RK_PLATFORM_PIPE_H

#include "platform/compiler.h"

#include <sys/types.h>
#include <sys/uio.h>

/* Both ends are closed on exec. */
int rk__os_pipe(int ends[2]);

/* As writev, or as pwritev if `offset` is not negative, for any number of pieces. It raises neither
 * SIGPIPE nor SIGXFSZ, and leaves the handling of those as it is. */
ssize_t rk__os_write_pieces(int fd, int64_t offset, const struct iovec *pieces, size_t count);

/* As ftruncate, but it never raises SIGXFSZ. */
int rk__os_truncate(int fd, int64_t size);

#endif

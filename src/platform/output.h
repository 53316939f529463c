/* output.h: writing to a descriptor whose reader may be slow or gone, and a dying program's last
 * words. All of it is fit for a signal handler. */
#ifndef RK_PLATFORM_OUTPUT_H
#define RK_PLATFORM_OUTPUT_H

#include "platform/compiler.h"

#include <sys/types.h>
#include <sys/uio.h>

/* How long a reader may take nothing before it counts as stalled, and is no longer waited for. */
#define RK_STALL_MS 2000

/* As write, but it is not interrupted, and raises neither SIGPIPE nor SIGXFSZ. */
ssize_t rk__os_write(int fd, const void *bytes, size_t size);

/* As writev, or as pwritev if `offset` is not negative, for any number of pieces. `fd` is
 * non-blocking. Neither this nor rk__os_truncate raises SIGPIPE or SIGXFSZ. */
ssize_t rk__os_write_pieces(int fd, int64_t offset, const struct iovec *pieces, size_t count);
int rk__os_truncate(int fd, int64_t size);

/* Writes everything, however long that takes. False, with errno, if a write fails. */
bool rk__os_write_all(int fd, const void *bytes, size_t size);

/* Waits until a write to `fd` would not block. False if the time is up; -1 is no limit. */
bool rk__os_await_room(int fd, int milliseconds);

/* Names the function that writes out the log's queue, which a higher floor owns. */
void rk__set_log_flusher(bool (*flush)(void));

/* For a program that is about to end without `exit`: writes out the log's queue, and then `text`,
 * which may be empty, to standard error. It gives up on a reader that has stalled. */
RK_API void rk__last_words(const char *text);

#endif

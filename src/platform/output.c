/* output.c: see output.h. */
#include "platform/output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Sequentially consistent. */
static bool (*_Atomic log_flusher)(void);
static _Atomic bool stderr_has_stalled;

ssize_t rk__os_write(int fd, const void *bytes, size_t size) {
    sigset_t fatal, before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    ssize_t written;
    while ((written = write(fd, bytes, size)) < 0 && errno == EINTR) {
    }
    int cause = errno;
    /* A write that is cut short when its reader leaves raises the signal too. */
    if (written < 0 ? cause == EPIPE || cause == EFBIG : (size_t)written < size)
        (void)sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return written;
}

bool rk__os_await_room(int fd, int milliseconds) {
    int ready;
    while ((ready = poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, milliseconds)) < 0 &&
           errno == EINTR) {
    }
    return ready > 0;
}

bool rk__os_write_all(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = rk__os_write(fd, (const char *)bytes + done, size - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EAGAIN || !rk__os_await_room(fd, -1))
            return false;
    }
    return true;
}

void rk__set_log_flusher(bool (*flush)(void)) {
    atomic_store(&log_flusher, flush);
}

void rk__last_words(const char *text) {
    bool (*flush)(void) = atomic_load(&log_flusher);
    if (flush)
        flush();
    /* A pipe that has room at all has room for PIPE_BUF bytes. */
    for (size_t size; (size = strnlen(text, PIPE_BUF)) > 0; text += size) {
        bool has_room =
            rk__os_await_room(STDERR_FILENO, atomic_load(&stderr_has_stalled) ? 0 : RK_STALL_MS);
        atomic_store(&stderr_has_stalled, !has_room);
        if (!has_room || !rk__os_write_all(STDERR_FILENO, text, size))
            return;
    }
}

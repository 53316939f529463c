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

/* SIGPIPE and SIGXFSZ go to the thread that wrote. So it blocks them for the call, and then takes
 * the one that the call may have raised. */
typedef struct {
    sigset_t fatal, before;
} signal_guard;

static void guard_signals(signal_guard *guard) {
    sigemptyset(&guard->fatal);
    sigaddset(&guard->fatal, SIGPIPE);
    sigaddset(&guard->fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &guard->fatal, &guard->before);
}

/* Keeps errno. A write that is cut short when its reader leaves raises the signal too. */
static void unguard_signals(const signal_guard *guard, bool failed, bool cut_short) {
    int cause = errno;
    if (failed ? cause == EPIPE || cause == EFBIG : cut_short)
        (void)sigtimedwait(&guard->fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &guard->before, NULL);
    errno = cause;
}

ssize_t rk__os_write(int fd, const void *bytes, size_t size) {
    signal_guard guard;
    guard_signals(&guard);
    ssize_t written;
    while ((written = write(fd, bytes, size)) < 0 && errno == EINTR) {
    }
    unguard_signals(&guard, written < 0, (size_t)written < size);
    return written;
}

ssize_t rk__os_write_pieces(int fd, int64_t offset, const struct iovec *pieces, size_t count) {
    signal_guard guard;
    int most = (int)rk__min(count, IOV_MAX);
    guard_signals(&guard);
    ssize_t written = offset < 0 ? writev(fd, pieces, most) : pwritev(fd, pieces, most, offset);
    unguard_signals(&guard, written < 0, false);
    return written;
}

int rk__os_truncate(int fd, int64_t size) {
    signal_guard guard;
    guard_signals(&guard);
    int result = ftruncate(fd, size);
    unguard_signals(&guard, result < 0, false);
    return result;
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

/* pipe.c: pipe.h for Linux. SIGPIPE and SIGXFSZ go to the thread that wrote, so it can block them
 * for the call, and then take the one that the call raised. */
#include "platform/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

int rk__os_pipe(int ends[2]) {
    return pipe2(ends, O_CLOEXEC);
}

static void block_write_signals(sigset_t *before) {
    sigset_t both;
    sigemptyset(&both);
    sigaddset(&both, SIGPIPE);
    sigaddset(&both, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &both, before);
}

static void restore_write_signals(const sigset_t *before, bool failed) {
    int error = errno;
    if (failed && (error == EPIPE || error == EFBIG)) {
        sigset_t raised;
        sigemptyset(&raised);
        sigaddset(&raised, error == EPIPE ? SIGPIPE : SIGXFSZ);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, before, NULL);
    errno = error;
}

ssize_t rk__os_write_pieces(int fd, int64_t offset, const struct iovec *pieces, size_t count) {
    sigset_t before;
    int most = (int)rk__min(count, IOV_MAX);
    block_write_signals(&before);
    ssize_t size = offset < 0 ? writev(fd, pieces, most) : pwritev(fd, pieces, most, offset);
    restore_write_signals(&before, size < 0);
    return size;
}

int rk__os_truncate(int fd, int64_t size) {
    sigset_t before;
    block_write_signals(&before);
    int result = ftruncate(fd, size);
    restore_write_signals(&before, result < 0);
    return result;
}

/* file.c: the plinth that writes a file. */
#include "telemetry/file.h"

#include "telemetry/warn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool rk__tag_path(char path[PATH_MAX], const char *tag) {
    char *name = strrchr(path, '/'), *dot;
    name = name ? name + 1 : path;
    if (!(dot = strrchr(name, '.')) || dot == name)
        dot = name + strlen(name);
    if (strlen(path) + 1 + strlen(tag) >= PATH_MAX)
        return false;
    memmove(dot + 1 + strlen(tag), dot, strlen(dot) + 1);
    *dot = '.';
    memcpy(dot + 1, tag, strlen(tag)); /* NOLINT(bugprone-not-null-terminated-result) */
    return true;
}

/* Fails with EWOULDBLOCK if the file is another program's log, such as this one's parent's. */
static rk_status claim(rk__log_file *file) {
    struct stat status;
    file->size = 0;
    file->fd = open(file->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    if (file->fd < 0)
        return RK_SYSTEM;
    if (fstat(file->fd, &status) == 0 && !S_ISREG(status.st_mode))
        return RK_OK;
    bool taken = flock(file->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!taken && ftruncate(file->fd, 0) == 0)
        return RK_OK;
    int cause = errno;
    close(file->fd);
    errno = cause;
    return RK_SYSTEM;
}

static rk_status open_file(void *context) {
    rk__log_file *file = context;
    rk_status status = claim(file);
    if (status == RK_OK || errno != EWOULDBLOCK)
        return status;
    char tag[16];
    (void)snprintf(tag, sizeof tag, "%d", getpid());
    if (!rk__tag_path(file->path, tag))
        return status;
    rk__telemetry_warn("another program is writing the log, so this one's is %s", file->path);
    return claim(file);
}

static bool write_all(int fd, const char *bytes, size_t size) {
    while (size > 0) {
        ssize_t written = write(fd, bytes, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return false;
        bytes += written;
        size -= (size_t)written;
    }
    return true;
}

/* A closed pipe and a limit on file size each raise a signal, which would end the program. */
static rk_status write_file(void *context, const void *bytes, size_t size) {
    rk__log_file *file = context;
    sigset_t fatal, before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    bool written = write_all(file->fd, bytes, size);
    int cause = errno;
    if (written) {
        file->size += (off_t)size;
    } else {
        if (cause == EPIPE || cause == EFBIG)
            (void)sigtimedwait(&fatal, NULL, &(struct timespec){0});
        /* If half a chunk cannot be taken back, readers skip it. */
        (void)!ftruncate(file->fd, file->size);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return written ? RK_OK : RK_SYSTEM;
}

static void close_file(void *context) {
    rk__log_file *file = context;
    if (close(file->fd) != 0 && errno != EINTR)
        rk__telemetry_warn("cannot finish %s: %s", file->path, rk__plinth_problem(RK_SYSTEM));
}

rk_plinth rk__file_plinth(rk__log_file *file) {
    return (rk_plinth){
        .context = file, .open = open_file, .write = write_file, .close = close_file};
}

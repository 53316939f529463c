/* file.c: the plinth that writes a file. */
#include "telemetry/file.h"

#include "platform/output.h"
#include "telemetry/warn.h"

#include <errno.h>
#include <fcntl.h>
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
    file->has_stalled = false;
    file->fd = open(file->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    if (file->fd < 0)
        return RK_SYSTEM;
    if (fstat(file->fd, &status) == 0 && !S_ISREG(status.st_mode)) {
        if (S_ISFIFO(status.st_mode) && rk__byte_queue_open(&file->backlog))
            (void)fcntl(file->fd, F_SETFL, O_NONBLOCK);
        return RK_OK;
    }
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

static rk_status flush_file(void *context) {
    rk__log_file *file = context;
    size_t before = file->backlog.used;
    bool has_reader = rk__byte_queue_push(&file->backlog, file->fd, rk__os_write);
    file->has_stalled &= file->backlog.used == before;
    return has_reader ? RK_OK : RK_SYSTEM;
}

/* Waits until the backlog is at most `size`. */
static rk_status drain_to(rk__log_file *file, size_t size) {
    rk_status status;
    while ((status = flush_file(file)) == RK_OK && file->backlog.used > size) {
        if (file->has_stalled || !rk__os_await_room(file->fd, RK_STALL_MS)) {
            file->has_stalled = true;
            errno = ETIMEDOUT;
            return RK_SYSTEM;
        }
    }
    return status;
}

rk_status rk__file_drain(rk__log_file *file) {
    return drain_to(file, 0);
}

static rk_status write_pipe(rk__log_file *file, const void *bytes, size_t size) {
    rk_status status = drain_to(file, RK_BYTE_QUEUE_SIZE - size);
    if (status != RK_OK)
        return status;
    rk__byte_queue_add(&file->backlog, bytes, size);
    return flush_file(file);
}

static rk_status write_file(void *context, const void *bytes, size_t size) {
    rk__log_file *file = context;
    if (file->backlog.bytes)
        return write_pipe(file, bytes, size);
    if (rk__os_write_all(file->fd, bytes, size)) {
        file->size += (off_t)size;
        return RK_OK;
    }
    int cause = errno;
    (void)!ftruncate(file->fd, file->size); /* if half a chunk stays, readers skip it */
    errno = cause;
    return RK_SYSTEM;
}

static void close_file(void *context) {
    rk__log_file *file = context;
    int cause = rk__file_drain(file) == RK_OK ? 0 : errno;
    rk__byte_queue_close(&file->backlog);
    if (close(file->fd) != 0 && errno != EINTR)
        cause = errno;
    if (cause)
        rk__telemetry_warn("cannot finish %s: %s", file->path, strerror(cause));
}

rk_plinth rk__file_plinth(rk__log_file *file) {
    return (rk_plinth){.context = file,
                       .open = open_file,
                       .write = write_file,
                       .flush = flush_file,
                       .close = close_file};
}

/* disk.c: disk.h on the real file system, or on a simulated host's. */
#include "io/file/disk.h"

#include "io/blocking.h"
#include "io/simulated.h"
#include "platform/os.h"
#include "platform/output.h"
#include "rookery/sim.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Makes a system call off the scheduler, again if a signal interrupts it, and returns zero or its
 * errno from the enclosing function. */
#define RETURN_ERROR_OF(self, call)                                                                \
    do {                                                                                           \
        bool unwound = rk__blocking_call_begin(self);                                              \
        int error;                                                                                 \
        while ((error = (call) < 0 ? errno : 0) == EINTR) {                                        \
        }                                                                                          \
        rk__blocking_call_end(self, unwound);                                                      \
        return error;                                                                              \
    } while (0)

enum {
    NAME_ATTEMPTS = 16
};

const rk__disk_simulator *rk__simulated_disk;

/* O_NONBLOCK means nothing to a regular file, and keeps a pipe from blocking a thread for ever. */
static int system_flags(unsigned flags) {
    int access = O_RDONLY;
    if (flags & (RK_FILE_WRITE | RK_FILE_APPEND))
        access = flags & RK_FILE_READ ? O_RDWR : O_WRONLY;
    return access | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (flags & RK_FILE_APPEND ? O_APPEND : 0) |
           (flags & RK_FILE_CREATE ? O_CREAT : 0) |
           (flags & RK_FILE_EXCLUSIVE ? O_CREAT | O_EXCL : 0) |
           (flags & RK_FILE_TRUNCATE ? O_TRUNC : 0);
}

int rk__disk_open(rk_proc *self, const char *path, unsigned flags, int *fd) {
    if (rk__has_simulated_disk(self))
        return rk__simulated_disk->open(self, path, flags, fd);
    if (flags & (RK_FILE_WRITE | RK_FILE_APPEND))
        rk__note_escape(RK_ESCAPE_FILE);
    mode_t mode = flags & RK_FILE_PRIVATE ? 0600 : 0666;
    RETURN_ERROR_OF(self, *fd = open(path, system_flags(flags), mode));
}

int rk__disk_create_in(rk_proc *self, const char *folder, unsigned flags,
                       char path[static PATH_MAX], int *fd) {
    int error = EEXIST;
    *fd = -1;
    for (int attempt = 0; attempt < NAME_ATTEMPTS && error == EEXIST; attempt++) {
        uint64_t number = rk__has_simulated_disk(self) ? rk_random(self, 0) : rk__os_seed();
        int size = snprintf(path, PATH_MAX, "%s/.rookery-%016" PRIx64, folder, number);
        error = size >= PATH_MAX
                    ? ENAMETOOLONG
                    : rk__disk_open(self, path, flags | RK_FILE_WRITE | RK_FILE_EXCLUSIVE, fd);
    }
    if (error)
        path[0] = 0;
    return error;
}

/* An interrupted close has freed the descriptor all the same, so it must not be repeated. */
static int close_once(int fd) {
    return close(fd) == 0 || errno == EINTR ? 0 : -1;
}

int rk__disk_close(rk_proc *self, int fd) {
    if (rk__is_simulated(fd))
        return rk__simulated_disk->close(fd);
    if (!self)
        return close_once(fd) < 0 ? errno : 0;
    RETURN_ERROR_OF(self, close_once(fd));
}

static ssize_t store_count(ssize_t count, size_t *size) {
    if (count >= 0)
        *size = (size_t)count;
    return count;
}

int rk__disk_read(rk_proc *self, int fd, int64_t offset, void *bytes, size_t *size) {
    if (rk__is_simulated(fd))
        return rk__simulated_disk->read(self, fd, offset, bytes, size);
    RETURN_ERROR_OF(self, store_count(offset == RK_AT_POSITION ? read(fd, bytes, *size)
                                                               : pread(fd, bytes, *size, offset),
                                      size));
}

int rk__disk_write(rk_proc *self, int fd, int64_t offset, const struct iovec *pieces, size_t count,
                   size_t *size) {
    if (rk__is_simulated(fd))
        return rk__simulated_disk->write(self, fd, offset, pieces, count, size);
    RETURN_ERROR_OF(self, store_count(rk__os_write_pieces(fd, offset, pieces, count), size));
}

int rk__disk_sync(rk_proc *self, int fd) {
    if (rk__is_simulated(fd))
        return rk__simulated_disk->sync(self, fd);
    RETURN_ERROR_OF(self, fsync(fd));
}

int rk__disk_truncate(rk_proc *self, int fd, int64_t size) {
    if (rk__is_simulated(fd))
        return rk__simulated_disk->truncate(self, fd, size);
    RETURN_ERROR_OF(self, rk__os_truncate(fd, size));
}

int rk__disk_status(rk_proc *self, int fd, struct stat *status) {
    if (rk__is_simulated(fd))
        return rk__simulated_disk->status(self, fd, status);
    RETURN_ERROR_OF(self, fstat(fd, status));
}

/* The owner comes first, since changing it clears the set-ID bits. Those bits are not passed on to
 * another owner or group. */
static int imitate(int fd, const struct stat *model) {
    mode_t mode = model->st_mode & 07777;
    if (fchown(fd, model->st_uid, (gid_t)-1) != 0)
        mode &= ~(mode_t)S_ISUID;
    if (fchown(fd, (uid_t)-1, model->st_gid) != 0)
        mode &= ~(mode_t)S_ISGID;
    return fchmod(fd, mode);
}

int rk__disk_imitate(rk_proc *self, int fd, const struct stat *model) {
    if (rk__is_simulated(fd)) /* a simulated file has no owner or mode */
        return 0;
    RETURN_ERROR_OF(self, imitate(fd, model));
}

int rk__disk_status_of(rk_proc *self, const char *path, struct stat *status) {
    if (rk__has_simulated_disk(self))
        return rk__simulated_disk->status_of(self, path, status);
    RETURN_ERROR_OF(self, lstat(path, status));
}

static ssize_t read_link(const char *path, char target[static PATH_MAX]) {
    ssize_t size = readlink(path, target, PATH_MAX - 1);
    if (size >= 0)
        target[size] = 0;
    return size;
}

int rk__disk_read_link(rk_proc *self, const char *path, char target[static PATH_MAX]) {
    RETURN_ERROR_OF(self, read_link(path, target));
}

int rk__disk_rename(rk_proc *self, const char *from, const char *to) {
    if (rk__has_simulated_disk(self))
        return rk__simulated_disk->rename(self, from, to);
    RETURN_ERROR_OF(self, rename(from, to));
}

int rk__disk_remove(rk_proc *self, const char *path) {
    if (rk__has_simulated_disk(self))
        return rk__simulated_disk->remove(self, path);
    RETURN_ERROR_OF(self, remove(path));
}

int rk__disk_make_folder(rk_proc *self, const char *path) {
    if (rk__has_simulated_disk(self))
        return rk__simulated_disk->make_folder(self, path);
    rk__note_escape(RK_ESCAPE_FILE);
    RETURN_ERROR_OF(self, mkdir(path, 0777));
}

/* Returns zero or an errno. */
static int read_names(DIR *folder, rk__vector *names) {
    for (;;) {
        errno = 0;
        /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream */
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        size_t size = strlen(entry->d_name) + 1;
        char *copy = rk__vector_push(names, size);
        if (!copy)
            return ENOMEM;
        memcpy(copy, entry->d_name, size);
    }
}

/* Fails as a system call does, and then leaves `names` as it was. */
static int list_folder(const char *path, rk__vector *names) {
    DIR *folder = opendir(path);
    if (!folder)
        return -1;
    size_t before = names->used;
    int error = read_names(folder, names);
    closedir(folder);
    if (error)
        names->used = before;
    errno = error;
    return error ? -1 : 0;
}

int rk__disk_list(rk_proc *self, const char *path, rk__vector *names) {
    if (rk__has_simulated_disk(self))
        return rk__simulated_disk->list(self, path, names);
    RETURN_ERROR_OF(self, list_folder(path, names));
}

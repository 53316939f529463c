/* disk.h: every system call that files make. Nothing else in this folder touches the file system,
 * so only these functions know of the simulated disk.
 *
 * Each returns zero or an errno, and lets go of its scheduler while it blocks. Each may yield, but
 * none ends the process, so a caller can undo what it began.
 */
#ifndef RK_IO_FILE_DISK_H
#define RK_IO_FILE_DISK_H

#include "rookery/base.h"
#include "util/vector.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/uio.h>

/* For `offset`: at the descriptor's own position, which then moves on. */
#define RK_AT_POSITION ((int64_t)-1)

/* `flags` are those of rk_file_open. Stores -1 if it fails. */
int rk__disk_open(rk_proc *self, const char *path, unsigned flags, int *fd);

/* Creates a file for writing in `folder`, under a hidden name that no other has, and stores its
 * path; or an empty path and -1 if it fails. `flags` is zero or RK_FILE_PRIVATE. */
int rk__disk_create_in(rk_proc *self, const char *folder, unsigned flags,
                       char path[static PATH_MAX], int *fd);

/* `self` is null in a destructor. The descriptor is closed whatever this returns. */
int rk__disk_close(rk_proc *self, int fd);

/* These two move some of the bytes, and store how many. A pipe or a device that is not ready gives
 * EAGAIN. */
int rk__disk_read(rk_proc *self, int fd, int64_t offset, void *bytes, size_t *size);
int rk__disk_write(rk_proc *self, int fd, int64_t offset, const struct iovec *pieces, size_t count,
                   size_t *size);

int rk__disk_sync(rk_proc *self, int fd);
int rk__disk_truncate(rk_proc *self, int fd, int64_t size);
int rk__disk_status(rk_proc *self, int fd, struct stat *status);

/* Gives an open file the mode of `model`, and its owner and group as far as that is allowed. */
int rk__disk_imitate(rk_proc *self, int fd, const struct stat *model);

/* These two do not follow a symbolic link at the end of `path`. */
int rk__disk_status_of(rk_proc *self, const char *path, struct stat *status);
int rk__disk_read_link(rk_proc *self, const char *path, char target[static PATH_MAX]);

int rk__disk_rename(rk_proc *self, const char *from, const char *to);
int rk__disk_remove(rk_proc *self, const char *path);
int rk__disk_make_folder(rk_proc *self, const char *path);

/* Appends the names in a folder, other than "." and "..", to `names`, each with its null byte. */
int rk__disk_list(rk_proc *self, const char *path, rk__vector *names);

#endif

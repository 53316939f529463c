/* file.h: files, without holding up a scheduler.
 *
 * Each call that takes `self` yields, and runs its system calls between rk_blocking_begin and
 * rk_blocking_end. There are no timeouts, since a disk cannot be interrupted: a kill takes effect
 * between system calls. These calls also work in a clean-up. Data to write is an iolist.
 *
 * After a failure, rk_reason is an atom:
 *
 *     RK_NOT_FOUND   enoent
 *     RK_EXISTS      eexist
 *     RK_CLOSED      eof, closed (the file has been), epipe
 *     RK_LIMIT       enospc, edquot, efbig, emfile, enfile
 *     RK_INVALID     einval, enametoolong, ebadf (the file is not open for that)
 *     RK_SYSTEM      any other errno, in lower case: eacces, eisdir, enotdir, enotempty, eio
 */
#ifndef ROOKERY_FILE_H
#define ROOKERY_FILE_H

#include "base.h"

RK_BEGIN_DECLS

/* Whole files */

/** Reads all of a file, as one binary. */
RK_API RK_NODISCARD rk_status rk_file_read_all(rk_proc *self, const char *path, rk_term *data);

/** Creates or empties a file, and writes `data` to it. It does not sync. */
RK_API RK_NODISCARD rk_status rk_file_write_all(rk_proc *self, const char *path, rk_term data);

/** Adds `data` to the end of a file, which is created if need be. It does not sync. */
RK_API RK_NODISCARD rk_status rk_file_append_all(rk_proc *self, const char *path, rk_term data);

/** Creates or replaces a file in one step: a reader, or the disk after a crash, has all of the old
 * content or all of the new. Once this returns RK_OK, the file and its folder have been synced.
 *
 * The file keeps its mode, and its owner and group where that is allowed. A symbolic link is
 * followed, and stays a link. Only a regular file can be replaced, in a folder that can be written.
 */
RK_API RK_NODISCARD rk_status rk_file_replace(rk_proc *self, const char *path, rk_term data);

/** Renames a file or a folder within its file system, replacing `to`. To make that last through a
 * crash, open the folder that it is in and sync it. */
RK_API RK_NODISCARD rk_status rk_file_rename(rk_proc *self, const char *from, const char *to);

/** Removes a file, a symbolic link or an empty folder. */
RK_API RK_NODISCARD rk_status rk_file_remove(rk_proc *self, const char *path);

/* Folders */

/** Makes an empty folder, with the mode 0777 less the umask, in a folder that exists. Fails with
 * RK_EXISTS if a folder or a file has that name. It does not sync: until the folder that it is in
 * has been synced, a crash can take it away, with all that it holds. */
RK_API RK_NODISCARD rk_status rk_file_make_folder(rk_proc *self, const char *path);

/** Stores the names in a folder, other than "." and "..", as a list of binaries that is sorted by
 * their bytes. A name has no path before it. */
RK_API RK_NODISCARD rk_status rk_file_list(rk_proc *self, const char *path, rk_term *names);

/* Open files. An open file is a term, which any local process that has it may use. It closes when
 * the process that opened it ends, or when the collector finds that nobody has it. */

/** The bits of `flags`. One of the first three is needed. */
enum {
    RK_FILE_READ = 1,
    RK_FILE_WRITE = 2,
    RK_FILE_APPEND = 4, /**< write, always at the end */
    RK_FILE_CREATE = 8, /**< create it if it does not exist, with the mode 0666 less the umask */
    RK_FILE_EXCLUSIVE = 16, /**< create it, or fail with RK_EXISTS */
    RK_FILE_TRUNCATE = 32,  /**< empty it; only for writing */
    RK_FILE_PRIVATE = 64    /**< if it is created, only its user may read and write it */
};

/** Opens a file. A folder can be opened with RK_FILE_READ, in order to sync it. Ends `self` with
 * `badarg` if `flags` is not as described. */
RK_API RK_NODISCARD rk_status rk_file_open(rk_proc *self, const char *path, unsigned flags,
                                           rk_term *file);

/** Reads the next `size` bytes, or fewer if the file ends first: so SIZE_MAX reads the rest. If no
 * byte is left, it returns RK_CLOSED with the reason `eof`. */
RK_API RK_NODISCARD rk_status rk_file_read(rk_proc *self, rk_term file, size_t size, rk_term *data);

/** Writes all of `data`. After a failure, part of it may have been written. */
RK_API RK_NODISCARD rk_status rk_file_write(rk_proc *self, rk_term file, rk_term data);

/** The same at `offset`, leaving the file's position as it is, so that processes can share a file.
 * A file that was opened with RK_FILE_APPEND cannot be written at an offset. */
RK_API RK_NODISCARD rk_status rk_file_read_at(rk_proc *self, rk_term file, uint64_t offset,
                                              size_t size, rk_term *data);
RK_API RK_NODISCARD rk_status rk_file_write_at(rk_proc *self, rk_term file, uint64_t offset,
                                               rk_term data);

/** Stores the file's size in bytes. */
RK_API RK_NODISCARD rk_status rk_file_size(rk_proc *self, rk_term file, uint64_t *size);

/** Cuts the file to `size` bytes, or extends it with zeros. Its position stays as it is. */
RK_API RK_NODISCARD rk_status rk_file_truncate(rk_proc *self, rk_term file, uint64_t size);

/** Waits until what was written is on the disk. The name of a new file is its folder's to sync.
 * After a failure the data may be lost, even if a later sync succeeds. */
RK_API RK_NODISCARD rk_status rk_file_sync(rk_proc *self, rk_term file);

/** Closes the file, and reports a write that the system could not finish. Calls that are under way
 * complete, and later ones return RK_CLOSED. Closing twice does nothing. */
RK_API rk_status rk_file_close(rk_proc *self, rk_term file);

/** Whether `term` is a file, open or closed. */
RK_API bool rk_is_file(rk_term term);

RK_END_DECLS

#endif

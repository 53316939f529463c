/* transfer.h: reading and writing a descriptor of the disk's, for as many system calls as it takes.
 *
 * These return as public calls do, with rk_reason set. They may end the process, for a kill or a
 * lack of memory, so a caller holds its descriptor under RK_DEFER.
 */
#ifndef RK_IO_FILE_TRANSFER_H
#define RK_IO_FILE_TRANSFER_H

#include "io/file/disk.h"

typedef struct {
    int fd;       /* -1 if it is not open */
    bool is_pipe; /* so a read waits for a writer first */
} rk__disk_file;

/* `flags` are those of rk_file_open. */
rk_status rk__file_open(rk_proc *self, const char *path, unsigned flags, rk__disk_file *file);

/* Closes an rk__disk_file, if it is open. It has the type that RK_DEFER takes. */
void rk__file_abandon(rk_proc *self, void *file);

/* The same for a file that has been written, whose close can fail. */
rk_status rk__file_finish(rk_proc *self, rk__disk_file *file);

/* Reads `size` bytes, or up to the end. `offset` may be RK_AT_POSITION, here and in the write. */
rk_status rk__file_read(rk_proc *self, const rk__disk_file *file, int64_t offset, size_t size,
                        rk_term *data);

/* Ends the process, in the name of `function`, if `data` is no iolist. */
rk_status rk__file_write(rk_proc *self, const char *function, const rk__disk_file *file,
                         int64_t offset, rk_term data);

/* The status of a disk's errno, which may be zero. */
rk_status rk__file_status(rk_proc *self, int error);

#endif

/* transfer.c: see transfer.h. */
#include "io/file/transfer.h"

#include "io/outcome.h"
#include "io/socket/gather.h"
#include "process/lifecycle/cleanup.h"
#include "process/wait.h"
#include "rookery.h"

#include <errno.h>

#define LEAST_READ ((size_t)4096)
#define READ_UNSEEN ((size_t)256 << 10) /* a longer read asks for the file's size first */
#define READ_AT_ONCE ((size_t)16 << 20) /* between two looks for a kill */

rk_status rk__file_status(rk_proc *self, int error) {
    return rk__conclude(self, error == EAGAIN ? rk__outcome_named(RK_SYSTEM, "eagain")
                                              : rk__outcome_of(error));
}

rk_status rk__file_open(rk_proc *self, const char *path, unsigned flags, rk__disk_file *file) {
    rk__yield_point(self, RK_COST_IO);
    int error = rk__disk_open(self, path, flags, &file->fd);
    if (error == EMFILE || error == ENFILE) { /* files that `self` has dropped may be the cause */
        rk_collect(self);
        error = rk__disk_open(self, path, flags, &file->fd);
    }
    struct stat status;
    if (!error && flags & RK_FILE_READ && !(error = rk__disk_status(self, file->fd, &status)))
        file->is_pipe = S_ISFIFO(status.st_mode);
    return rk__file_status(self, error);
}

static int close_file(rk_proc *self, rk__disk_file *file) {
    int fd = file->fd;
    file->fd = -1;
    return fd < 0 ? 0 : rk__disk_close(self, fd);
}

RK_OWN_CLEANUP void rk__file_abandon(rk_proc *self, void *file) {
    close_file(self, file);
}

rk_status rk__file_finish(rk_proc *self, rk__disk_file *file) {
    return rk__file_status(self, close_file(self, file));
}

/* The room for a read of up to `size` bytes. For a whole file it is a byte more than the file has,
 * so that the end is found without growing. Memory follows the file, and never a large `size`. */
static size_t expected_size(rk_proc *self, const rk__disk_file *file, int64_t offset, size_t size) {
    struct stat status;
    if (size <= READ_UNSEEN)
        return size;
    if (rk__disk_status(self, file->fd, &status) != 0)
        return LEAST_READ;
    int64_t left = status.st_size - (offset == RK_AT_POSITION ? 0 : offset);
    return left <= 0 ? LEAST_READ : rk__min((size_t)left + 1, size);
}

static int64_t offset_after(int64_t offset, size_t size) {
    return offset == RK_AT_POSITION ? offset : offset + (int64_t)size;
}

/* The yield point between two system calls. A clean-up goes on, though its process is ending. */
static rk_status pause_for(rk_proc *self, const rk__disk_file *file, bool waits, unsigned events) {
    if (waits)
        return rk_fd_wait(self, file->fd, events, RK_FOREVER, NULL);
    rk__yield_point(self, RK_COST_IO);
    return RK_OK;
}

rk_status rk__file_read(rk_proc *self, const rk__disk_file *file, int64_t offset, size_t size,
                        rk_term *data) {
    size_t expected = expected_size(self, file, offset, size);
    rk_builder bytes = {0};
    if (expected > 0)
        rk_builder_extend(self, &bytes, expected);
    bytes.size = 0;
    /* A named pipe that has had no writer yet reads as empty, but is not reported as readable. */
    for (bool waits = file->is_pipe && offset == RK_AT_POSITION; bytes.size < size;) {
        rk_status status = pause_for(self, file, waits, RK_READABLE);
        if (status != RK_OK)
            return status;
        size_t before = bytes.size;
        size_t room = before < expected ? expected - before : rk__max(before, LEAST_READ);
        room = rk__min(rk__min(room, size - before), READ_AT_ONCE);
        uint8_t *to = rk_builder_extend(self, &bytes, room);
        int error = rk__disk_read(self, file->fd, offset_after(offset, before), to, &room);
        bytes.size = before + (error ? 0 : room);
        waits = error == EAGAIN;
        if (error && !waits)
            return rk__file_status(self, error);
        if (!error && room == 0)
            break;
    }
    *data = rk_builder_finish(self, &bytes);
    return RK_OK;
}

static RK_OWN_CLEANUP void free_pieces(rk_proc *self, void *pieces) {
    (void)self;
    rk__gathered_free(pieces);
}

rk_status rk__file_write(rk_proc *self, const char *function, const rk__disk_file *file,
                         int64_t offset, rk_term data) {
    rk__gathered *pieces = rk__gather(function, data);
    if (!pieces)
        return rk__file_status(self, ENOMEM);
    RK_DEFER(self, free_pieces, pieces);
    for (bool waits = false; pieces->size > 0;) {
        rk_status status = pause_for(self, file, waits, RK_WRITABLE);
        if (status != RK_OK)
            return status;
        size_t written = 0;
        int error = rk__disk_write(self, file->fd, offset, pieces->next, pieces->count, &written);
        waits = error == EAGAIN;
        if (!waits && written == 0)
            return rk__file_status(self, error ? error : EIO);
        rk__gathered_advance(pieces, written);
        offset = offset_after(offset, written);
    }
    return RK_OK;
}

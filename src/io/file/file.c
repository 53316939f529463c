/* file.c: an open file as a term.
 *
 * The term's resource points to a record that the owner's attachment points to as well. The
 * attachment does not hold the resource, so a file that is dropped closes while its owner lives.
 *
 * No lock is held across a system call. Instead each call counts itself as a user of the
 * descriptor, and whoever leaves last after the file is closed closes the descriptor.
 */
#include "io/file/transfer.h"
#include "io/outcome.h"
#include "process/lifecycle/cleanup.h"
#include "process/wait.h"
#include "rookery.h"
#include "term/core/check.h"

#include <errno.h>

enum {
    OPEN = 1, /* in `uses` */
    ONE_CALL = 2,
    WRITES = RK_FILE_WRITE | RK_FILE_APPEND,
    ALL_FLAGS = 2 * RK_FILE_PRIVATE - 1,
    WEIGHT = 4096 /* so that the collector finds dropped files before descriptors run out */
};

/* Both counts are sequentially consistent, which orders every use before the close or the free. */
typedef struct {
    rk__disk_file disk;
    bool appends;
    rk_term owner;
    rk__attachment ownership;
    _Atomic size_t uses;       /* OPEN, plus ONE_CALL for each call that is under way */
    _Atomic size_t references; /* the resource's, the attachment's, and one for each such call */
} open_file;

static void release(open_file *file) {
    if (atomic_fetch_sub(&file->references, 1) == 1)
        rk__pool_free(file, sizeof *file);
}

/* Marks the file as closed, unless it is already. Returns zero or an errno. `self` may be null. */
static int shut(rk_proc *self, open_file *file) {
    size_t uses = atomic_fetch_and(&file->uses, ~(size_t)OPEN);
    if (!(uses & OPEN))
        return 0;
    int error = uses == OPEN ? rk__disk_close(self, file->disk.fd) : 0;
    /* An owner that is ending has the attachment, and releases that reference itself. The caller's
     * own reference keeps the count above zero here. */
    if (rk__detach_from(file->owner, &file->ownership))
        atomic_fetch_sub(&file->references, 1);
    return error;
}

static void owner_ended(rk_proc *self, rk__attachment *ownership, rk_term reason) {
    (void)reason;
    open_file *file = RK_CONTAINER_OF(ownership, open_file, ownership);
    shut(self, file);
    release(file);
}

static void destroy(void *object) {
    open_file *file = *(open_file **)object;
    if (file) {
        shut(NULL, file);
        release(file);
    }
}

static const rk_resource_type file_type = {.name = "file", .destroy = destroy};

bool rk_is_file(rk_term term) {
    return rk_resource_is(term, &file_type);
}

rk_status rk_file_open(rk_proc *self, const char *path, unsigned flags, rk_term *file) {
    rk__check_pointer(__func__, path, "a path");
    rk__check_pointer(__func__, file, "a place for the file");
    if (flags > ALL_FLAGS || !(flags & (flags & RK_FILE_TRUNCATE ? WRITES : WRITES | RK_FILE_READ)))
        rk__fail("badarg", "rk_file_open: expected flags to read, or to write or append, got %u",
                 flags);
    rk_term term = rk_resource_new(self, &file_type, sizeof(open_file *), WEIGHT);
    rk__disk_file disk = {.fd = -1};
    RK_DEFER(self, rk__file_abandon, &disk);
    rk_status status = rk__file_open(self, path, flags, &disk);
    if (status != RK_OK)
        return status;
    open_file *record = rk__pool_alloc(sizeof *record);
    if (!record)
        return rk__file_status(self, ENOMEM);
    *record = (open_file){.disk = disk,
                          .appends = flags & RK_FILE_APPEND,
                          .owner = rk__pid_of(self),
                          .ownership.end = owner_ended,
                          .uses = OPEN,
                          .references = 2};
    if ((status = rk__attach_to(record->owner, &record->ownership)) != RK_OK) {
        rk__pool_free(record, sizeof *record);
        return rk__conclude(self, RK_OUTCOME(status));
    }
    disk.fd = -1;
    *(open_file **)rk_resource_get(term, &file_type) = record;
    *file = term;
    return RK_OK;
}

static open_file *file_of(const char *function, rk_term term) {
    if (!rk_is_file(term))
        rk__bad_argument(function, "a file", term);
    return *(open_file **)rk_resource_get(term, &file_type);
}

rk_status rk_file_close(rk_proc *self, rk_term file) {
    rk__yield_point(self, RK_COST_IO);
    int error = shut(self, file_of(__func__, file));
    RK_KEEP_ALIVE(file);
    return rk__file_status(self, error);
}

/* Begins a call, which must end with `leave`. Null, with rk_reason set, if the file is closed. */
static open_file *enter(rk_proc *self, const char *function, rk_term term) {
    rk__yield_point(self, RK_COST_IO);
    open_file *file = file_of(function, term);
    size_t uses = atomic_load(&file->uses);
    while (uses & OPEN && !atomic_compare_exchange_weak(&file->uses, &uses, uses + ONE_CALL)) {
    }
    if (!(uses & OPEN)) {
        rk__conclude(self, RK_OUTCOME(RK_CLOSED));
        return NULL;
    }
    atomic_fetch_add(&file->references, 1);
    return file;
}

static RK_OWN_CLEANUP void leave(rk_proc *self, void *entered) {
    open_file *file = entered;
    if (!file)
        return;
    if (atomic_fetch_sub(&file->uses, ONE_CALL) == ONE_CALL)
        rk__disk_close(self, file->disk.fd);
    release(file);
}

static rk_status read_from(rk_proc *self, const char *function, rk_term term, int64_t offset,
                           size_t size, rk_term *data) {
    rk__check_pointer(function, data, "a place for the data");
    open_file *file = enter(self, function, term);
    RK_DEFER(self, leave, file);
    rk_term bytes = RK_NONE;
    rk_status status = file ? rk__file_read(self, &file->disk, offset, size, &bytes) : RK_CLOSED;
    if (status != RK_OK)
        return status;
    if (size > 0 && rk_binary_size(bytes) == 0)
        return rk__conclude(self, rk__outcome_named(RK_CLOSED, "eof"));
    *data = bytes;
    return RK_OK;
}

static rk_status write_to(rk_proc *self, const char *function, rk_term term, int64_t offset,
                          rk_term data) {
    open_file *file = enter(self, function, term);
    RK_DEFER(self, leave, file);
    if (!file)
        return RK_CLOSED;
    if (file->appends && offset != RK_AT_POSITION) /* Linux would append all the same */
        return rk__file_status(self, EINVAL);
    return rk__file_write(self, function, &file->disk, offset, data);
}

rk_status rk_file_read(rk_proc *self, rk_term file, size_t size, rk_term *data) {
    return read_from(self, __func__, file, RK_AT_POSITION, size, data);
}

rk_status rk_file_write(rk_proc *self, rk_term file, rk_term data) {
    return write_to(self, __func__, file, RK_AT_POSITION, data);
}

rk_status rk_file_read_at(rk_proc *self, rk_term file, uint64_t offset, size_t size,
                          rk_term *data) {
    return offset > INT64_MAX ? rk__file_status(self, EINVAL)
                              : read_from(self, __func__, file, (int64_t)offset, size, data);
}

rk_status rk_file_write_at(rk_proc *self, rk_term file, uint64_t offset, rk_term data) {
    return offset > INT64_MAX ? rk__file_status(self, EINVAL)
                              : write_to(self, __func__, file, (int64_t)offset, data);
}

rk_status rk_file_size(rk_proc *self, rk_term file, uint64_t *size) {
    rk__check_pointer(__func__, size, "a place for the size");
    open_file *record = enter(self, __func__, file);
    RK_DEFER(self, leave, record);
    if (!record)
        return RK_CLOSED;
    struct stat status;
    int error = rk__disk_status(self, record->disk.fd, &status);
    if (!error)
        *size = (uint64_t)status.st_size;
    return rk__file_status(self, error);
}

rk_status rk_file_truncate(rk_proc *self, rk_term file, uint64_t size) {
    open_file *record = enter(self, __func__, file);
    RK_DEFER(self, leave, record);
    if (!record)
        return RK_CLOSED;
    return rk__file_status(
        self, size > INT64_MAX ? EFBIG : rk__disk_truncate(self, record->disk.fd, (int64_t)size));
}

rk_status rk_file_sync(rk_proc *self, rk_term file) {
    open_file *record = enter(self, __func__, file);
    RK_DEFER(self, leave, record);
    return record ? rk__file_status(self, rk__disk_sync(self, record->disk.fd)) : RK_CLOSED;
}

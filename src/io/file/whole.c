/* whole.c: the calls that take a path, and leave nothing open. */
#include "io/file/transfer.h"
#include "io/outcome.h"
#include "process/lifecycle/cleanup.h"
#include "process/wait.h"
#include "rookery.h"
#include "term/core/check.h"
#include "term/core/iolist.h"

#include <errno.h>
#include <string.h>

enum {
    MOST_LINKS = 40
};

rk_status rk_file_read_all(rk_proc *self, const char *path, rk_term *data) {
    rk__check_pointer(__func__, path, "a path");
    rk__check_pointer(__func__, data, "a place for the data");
    rk__disk_file file = {.fd = -1};
    RK_DEFER(self, rk__file_abandon, &file);
    rk_status status = rk__file_open(self, path, RK_FILE_READ, &file);
    return status == RK_OK ? rk__file_read(self, &file, RK_AT_POSITION, SIZE_MAX, data) : status;
}

static rk_status write_to(rk_proc *self, const char *function, const char *path, unsigned flags,
                          rk_term data) {
    rk__check_pointer(function, path, "a path");
    (void)rk__iolist_size(function, data); /* so that bad data does not empty the file */
    rk__disk_file file = {.fd = -1};
    RK_DEFER(self, rk__file_abandon, &file);
    rk_status status = rk__file_open(self, path, flags | RK_FILE_CREATE, &file);
    if (status == RK_OK)
        status = rk__file_write(self, function, &file, RK_AT_POSITION, data);
    return status == RK_OK ? rk__file_finish(self, &file) : status;
}

rk_status rk_file_write_all(rk_proc *self, const char *path, rk_term data) {
    return write_to(self, __func__, path, RK_FILE_WRITE | RK_FILE_TRUNCATE, data);
}

rk_status rk_file_append_all(rk_proc *self, const char *path, rk_term data) {
    return write_to(self, __func__, path, RK_FILE_APPEND, data);
}

rk_status rk_file_rename(rk_proc *self, const char *from, const char *to) {
    rk__check_pointer(__func__, from, "a path");
    rk__check_pointer(__func__, to, "a path");
    rk__yield_point(self, RK_COST_IO);
    return rk__file_status(self, rk__disk_rename(self, from, to));
}

rk_status rk_file_remove(rk_proc *self, const char *path) {
    rk__check_pointer(__func__, path, "a path");
    rk__yield_point(self, RK_COST_IO);
    return rk__file_status(self, rk__disk_remove(self, path));
}

/* Folders */

rk_status rk_file_make_folder(rk_proc *self, const char *path) {
    rk__check_pointer(__func__, path, "a path");
    rk__yield_point(self, RK_COST_IO);
    return rk__file_status(self, rk__disk_make_folder(self, path));
}

static RK_OWN_CLEANUP void free_names(rk_proc *self, void *names) {
    (void)self;
    rk__vector_free(names);
}

rk_status rk_file_list(rk_proc *self, const char *path, rk_term *names) {
    rk__check_pointer(__func__, path, "a path");
    rk__check_pointer(__func__, names, "a place for the names");
    rk__yield_point(self, RK_COST_IO);
    rk__vector found = {0};
    RK_DEFER(self, free_names, &found);
    int error = rk__disk_list(self, path, &found);
    if (error == EMFILE || error == ENFILE) { /* files that `self` has dropped may be the cause */
        rk_collect(self);
        error = rk__disk_list(self, path, &found);
    }
    if (error)
        return rk__file_status(self, error);
    rk_term list = RK_NIL;
    for (size_t at = 0, size; at < found.used; at += size + 1) {
        const char *name = (const char *)found.items + at;
        size = strlen(name);
        list = rk_cons(self, rk_binary(self, name, size), list);
        rk__yield_point(self, 1);
    }
    *names = rk_sort(self, list);
    return RK_OK;
}

/* Replacing: the new content goes to a temporary file beside the target, which is synced and
 * renamed. */

typedef struct {
    char target[PATH_MAX];    /* the file to replace, past any symbolic links */
    char temp_path[PATH_MAX]; /* empty unless there is a temporary file to remove */
    bool exists;
    struct stat old; /* if it exists */
    rk__disk_file folder, temp;
} replacement;

/* The length of the part of `path` that names a folder, with its last slash. */
static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

/* Makes `name`, which is relative to the target's folder, the target. */
static int move_target(replacement *work, const char *name) {
    size_t kept = name[0] == '/' ? 0 : folder_length(work->target), size = strlen(name) + 1;
    if (kept + size > sizeof work->target)
        return ENAMETOOLONG;
    memcpy(work->target + kept, name, size);
    return 0;
}

/* Follows links one by one, since the file at their end need not exist. Returns zero or an errno.
 */
static int find_target(rk_proc *self, replacement *work, const char *path) {
    char link[PATH_MAX];
    int error = *path ? move_target(work, path) : ENOENT;
    for (int links = 0; !error; links++) {
        if ((error = rk__disk_status_of(self, work->target, &work->old)))
            return error == ENOENT ? 0 : error;
        if (!S_ISLNK(work->old.st_mode)) {
            work->exists = true;
            if (S_ISDIR(work->old.st_mode))
                return EISDIR;
            return S_ISREG(work->old.st_mode) ? 0 : EINVAL;
        }
        error = links == MOST_LINKS ? ELOOP : rk__disk_read_link(self, work->target, link);
        if (!error)
            error = move_target(work, link);
    }
    return error;
}

/* The folder is opened first, so that a lack of descriptors cannot come after the rename. The
 * temporary file of a file that exists is private until it has that file's mode. */
static rk_status open_temp(rk_proc *self, replacement *work) {
    char folder[PATH_MAX] = ".";
    size_t length = folder_length(work->target);
    if (length > 0) {
        memcpy(folder, work->target, length);
        folder[length] = 0;
    }
    rk_status status = rk__file_open(self, folder, RK_FILE_READ, &work->folder);
    if (status != RK_OK)
        return status;
    return rk__file_status(self,
                           rk__disk_create_in(self, folder, work->exists ? RK_FILE_PRIVATE : 0,
                                              work->temp_path, &work->temp.fd));
}

static rk_status commit(rk_proc *self, replacement *work) {
    int error = work->exists ? rk__disk_imitate(self, work->temp.fd, &work->old) : 0;
    rk_status status = rk__file_status(self, error ? error : rk__disk_sync(self, work->temp.fd));
    if (status != RK_OK || (status = rk__file_finish(self, &work->temp)) != RK_OK)
        return status;
    if ((error = rk__disk_rename(self, work->temp_path, work->target)))
        return rk__file_status(self, error);
    work->temp_path[0] = 0;
    error = rk__disk_sync(self, work->folder.fd);
    return rk__file_status(self, error == EINVAL ? 0 : error); /* not every file system can */
}

static void end_replacement(rk_proc *self, void *record) {
    replacement *work = record;
    rk__file_abandon(self, &work->temp);
    rk__file_abandon(self, &work->folder);
    if (work->temp_path[0])
        rk__disk_remove(self, work->temp_path);
}

rk_status rk_file_replace(rk_proc *self, const char *path, rk_term data) {
    rk__check_pointer(__func__, path, "a path");
    replacement work = {.folder.fd = -1, .temp.fd = -1};
    RK_DEFER(self, end_replacement, &work);
    rk_status status = rk__file_status(self, find_target(self, &work, path));
    if (status == RK_OK)
        status = open_temp(self, &work);
    if (status == RK_OK)
        status = rk__file_write(self, __func__, &work.temp, RK_AT_POSITION, data);
    return status == RK_OK ? commit(self, &work) : status;
}

/* calls.c: the system calls on simulated files. Each first takes some time, in which anything may
 * happen, a crash too; and then has all its effect at once. */
#include "sim/disk/calls.h"

#include "rookery/file.h"
#include "sim/disk/volume.h"
#include "sim/faults.h"
#include "sim/outages.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#define CALL_NS (10 * RK_MICROSECOND)
#define SYNC_NS RK_MILLISECOND
#define DEFAULT_DISK_SIZE ((uint64_t)1 << 30)
#define LARGEST_FILE ((uint64_t)1 << 44) /* as on ext4 */
#define WRITES (RK_FILE_WRITE | RK_FILE_APPEND)

typedef struct {
    rk__node node; /* in its volume's list */
    int fd;
    rk__host *host;
    rk__sim_file *file; /* null for a folder */
    unsigned flags;
    uint64_t position;
    char path[]; /* of a folder */
} open_file;

static rk__table by_fd;
static int last_fd;

static rk__volume *volume_of(rk__host *host) {
    return host->volume ? host->volume : (host->volume = rk__sim_alloc(sizeof *host->volume));
}

bool rk__sim_files_are_unsynced(const rk__host *host) {
    return host->volume && (host->volume->unsynced_files > 0 || host->volume->unsynced.first);
}

/* Makes `path` absolute, from the root, and plain. Stores whether it can only name a folder. */
static int normalise(const char *path, char plain[static PATH_MAX], bool *is_folder) {
    if (!*path || strlen(path) >= PATH_MAX - 1)
        return *path ? ENAMETOOLONG : ENOENT;
    size_t used = 0;
    for (size_t length;; path += length + 1) {
        if ((length = strcspn(path, "/")) > NAME_MAX)
            return ENAMETOOLONG;
        *is_folder = length <= 2 && strncmp(path, "..", length) == 0;
        while (*is_folder && length == 2 && used > 0 && plain[--used] != '/') {
        }
        if (!*is_folder) {
            plain[used] = '/';
            memcpy(plain + used + 1, path, length);
            used += length + 1;
        }
        if (!path[length])
            break;
    }
    plain[used] = '\0';
    return 0;
}

/* The time that a call on the disk of `host` takes. A kill cuts it short, and the call goes on. */
static int take_time(rk_proc *self, const rk__host *host, int64_t ns) {
    if (!rk__has_crashed(self)) {
        ns = rk__later(ns, (int64_t)rk__fault(RK_CHOICE_disk_delay, host, NULL, 0));
        rk__host_wait(self, rk__later(rk__seeded_now(), ns), RK_NEVER);
    }
    return rk__has_crashed(self) ? ECANCELED : 0;
}

static int meet_fault(const rk__host *host) {
    return rk__fault(RK_CHOICE_disk_error, host, NULL, 1) ? EIO : 0;
}

static int begin_on_path(rk_proc *self, const char *path, char plain[static PATH_MAX],
                         bool *is_folder) {
    int error = normalise(path, plain, is_folder);
    if (!error)
        error = take_time(self, rk__host_of_process(self), CALL_NS);
    return error ? error : meet_fault(rk__host_of_process(self));
}

static int find(rk_proc *self, int fd, open_file **opened) {
    *opened = (open_file *)rk__table_value(&by_fd, (uint64_t)fd);
    return rk__has_crashed(self) ? ECANCELED : *opened ? 0 : EIO;
}

static int begin_on_fd(rk_proc *self, int fd, int64_t ns, open_file **opened) {
    int error = find(self, fd, opened);
    if (!error)
        error = take_time(self, (*opened)->host, ns);
    return error ? error : find(self, fd, opened);
}

/* The volume's totals are kept by leaving a file out of them while its content changes. */
static void count_in_totals(const open_file *opened, int sign) {
    const rk__content *content = &opened->file->content;
    opened->host->volume->pages += (uint64_t)(sign * (int64_t)content->cached.pages.count);
    opened->host->volume->unsynced_files += (size_t)(sign * (content->unsynced.first != NULL));
}

static void resize(const open_file *opened, uint64_t size) {
    count_in_totals(opened, -1);
    rk__content_truncate(&opened->file->content, size);
    count_in_totals(opened, 1);
}

/* Opening and closing */

static int look_up(rk__volume *volume, const char *path, bool names_folder, unsigned flags,
                   rk__sim_file **file) {
    bool creates = flags & (RK_FILE_CREATE | RK_FILE_EXCLUSIVE);
    *file = rk__volume_file(volume, path);
    if (names_folder || rk__volume_has_folder(volume, path)) {
        if (flags & RK_FILE_EXCLUSIVE && !names_folder)
            return EEXIST;
        return creates || flags & WRITES ? EISDIR : rk__volume_make_folder(volume, path);
    }
    if (*file)
        return flags & RK_FILE_EXCLUSIVE ? EEXIST : 0;
    return creates ? rk__volume_create(volume, path, file) : ENOENT;
}

static int open_path(rk_proc *self, const char *path, unsigned flags, int *fd) {
    char plain[PATH_MAX];
    bool names_folder;
    rk__host *host = rk__host_of_process(self);
    rk__sim_file *file;
    *fd = -1;
    int error = begin_on_path(self, path, plain, &names_folder);
    if (error || (error = look_up(volume_of(host), plain, names_folder, flags, &file)))
        return error;
    RK_REQUIRE(last_fd < INT_MAX - RK_FIRST_SIMULATED_FD);
    open_file *opened = rk__sim_alloc(sizeof *opened + strlen(plain) + 1);
    *opened = (open_file){{0}, *fd = RK_FIRST_SIMULATED_FD + last_fd++, host, file, flags};
    stpcpy(opened->path, plain);
    RK_REQUIRE(rk__table_set(&by_fd, (uint64_t)*fd, (uintptr_t)opened));
    rk__list_append(&host->volume->open_files, &opened->node);
    rk__volume_use(host->volume, file);
    if (file && flags & RK_FILE_TRUNCATE)
        resize(opened, 0);
    if (flags & WRITES && rk__sim_files_are_unsynced(host))
        rk__outages_tempt(host);
    return 0;
}

static int close_fd(int fd) {
    open_file *opened = (open_file *)rk__table_pop(&by_fd, (uint64_t)fd);
    if (opened) {
        rk__list_remove(&opened->host->volume->open_files, &opened->node);
        rk__volume_release(opened->host->volume, opened->file);
        free(opened);
    }
    return 0;
}

static void close_all(rk__volume *volume) {
    while (volume->open_files.first)
        close_fd(RK_CONTAINER_OF(volume->open_files.first, open_file, node)->fd);
}

void rk__sim_files_crash(rk__host *host) {
    close_all(volume_of(host));
    rk__volume_crash(host->volume, host);
}

void rk__sim_files_drop(rk__host *host) {
    close_all(volume_of(host));
    rk__volume_free(host->volume);
}

void rk__sim_files_stop(void) {
    rk__table_clear(&by_fd);
    last_fd = 0;
}

/* Content */

static int read_fd(rk_proc *self, int fd, int64_t offset, void *bytes, size_t *size) {
    open_file *opened;
    int error = begin_on_fd(self, fd, CALL_NS, &opened);
    if (error || (error = meet_fault(opened->host)))
        return error;
    if (!opened->file || !(opened->flags & RK_FILE_READ))
        return opened->file ? EBADF : EISDIR;
    *size = rk__content_read(&opened->file->content,
                             offset < 0 ? opened->position : (uint64_t)offset, bytes, *size);
    opened->position += offset < 0 ? *size : 0;
    return 0;
}

/* The pages that are free. While a fault has the disk full there are none. */
static uint64_t room_on(rk__host *host) {
    rk__volume *volume = host->volume;
    if (rk__fault_rate(host, RK_SIM_FAULT_DISK_FULL) < 0)
        volume->full_until = 0;
    else if (volume->full_until <= rk__seeded_now())
        volume->full_until =
            rk__later(rk__seeded_now(), (int64_t)rk__fault(RK_CHOICE_disk_full, host, NULL, 0));
    uint64_t size = host->options.disk_size ? host->options.disk_size : DEFAULT_DISK_SIZE;
    bool is_full = volume->full_until > rk__seeded_now() || volume->pages >= size / RK_SIM_PAGE;
    return is_full ? 0 : size / RK_SIM_PAGE - volume->pages;
}

static int write_fd(rk_proc *self, int fd, int64_t offset, const struct iovec *pieces, size_t count,
                    size_t *size) {
    open_file *opened;
    int error = begin_on_fd(self, fd, CALL_NS, &opened);
    if (error || (error = meet_fault(opened->host)))
        return error;
    if (!(opened->flags & WRITES))
        return EBADF;
    rk__content *content = &opened->file->content;
    uint64_t at = offset < 0 ? opened->position : (uint64_t)offset;
    at = opened->flags & RK_FILE_APPEND ? content->cached.size : at;
    if (at >= LARGEST_FILE)
        return EFBIG;
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += pieces[i].iov_len;
    *size = rk__content_fit(content, at, rk__min(total, LARGEST_FILE - at), room_on(opened->host));
    if (*size == 0 || opened->host->volume->full_until > rk__seeded_now()) {
        *size = 0;
        return ENOSPC;
    }
    count_in_totals(opened, -1);
    for (size_t done = 0, part; done < *size; done += part, pieces++)
        rk__content_write(content, at + done, pieces->iov_base,
                          part = rk__min(pieces->iov_len, *size - done));
    count_in_totals(opened, 1);
    opened->position = offset < 0 ? at + *size : opened->position;
    rk__outages_tempt(opened->host);
    return 0;
}

static int truncate_fd(rk_proc *self, int fd, int64_t size) {
    open_file *opened;
    int error = begin_on_fd(self, fd, CALL_NS, &opened);
    if (error || (error = meet_fault(opened->host)))
        return error;
    if (!(opened->flags & WRITES) || (uint64_t)size > LARGEST_FILE)
        return opened->flags & WRITES ? EFBIG : EINVAL;
    resize(opened, (uint64_t)size);
    rk__outages_tempt(opened->host);
    return 0;
}

/* A sync covers what was changed before it began. One that fails leaves a file's changes in the
 * cache and never stores them, as Linux does. */
static int sync_fd(rk_proc *self, int fd) {
    open_file *opened;
    int error = find(self, fd, &opened);
    if (error)
        return error;
    uint64_t changes = opened->file ? opened->file->content.changes : opened->host->volume->changes;
    if ((error = begin_on_fd(self, fd, SYNC_NS, &opened)))
        return error;
    error = meet_fault(opened->host);
    if (opened->file) {
        count_in_totals(opened, -1);
        rk__content_sync(&opened->file->content, changes, error != 0);
        count_in_totals(opened, 1);
    } else if (!error) {
        rk__volume_sync(opened->host->volume, opened->path, changes);
    }
    return error;
}

static void describe(const rk__sim_file *file, struct stat *status) {
    *status = (struct stat){.st_mode = file ? S_IFREG | 0644 : S_IFDIR | 0755,
                            .st_size = file ? (off_t)file->content.cached.size : RK_SIM_PAGE};
}

static int status_of_fd(rk_proc *self, int fd, struct stat *status) {
    open_file *opened;
    int error = find(self, fd, &opened);
    if (!error)
        describe(opened->file, status);
    return error;
}

/* Names */

static int status_of_path(rk_proc *self, const char *path, struct stat *status) {
    char plain[PATH_MAX];
    bool names_folder;
    int error = begin_on_path(self, path, plain, &names_folder);
    if (error)
        return error;
    const rk__volume *volume = volume_of(rk__host_of_process(self));
    const rk__sim_file *file = rk__volume_file(volume, plain);
    describe(file, status);
    if (names_folder)
        return file ? ENOTDIR : 0;
    return file || rk__volume_has_folder(volume, plain) ? 0 : ENOENT;
}

static int rename_path(rk_proc *self, const char *from, const char *to) {
    char source[PATH_MAX], target[PATH_MAX];
    bool names_folder;
    int error = normalise(to, target, &names_folder);
    if (error || (error = begin_on_path(self, from, source, &names_folder)) ||
        (error = rk__volume_rename(volume_of(rk__host_of_process(self)), source, target)))
        return error;
    rk__outages_tempt(rk__host_of_process(self));
    return 0;
}

static int remove_path(rk_proc *self, const char *path) {
    char plain[PATH_MAX];
    bool names_folder;
    int error = begin_on_path(self, path, plain, &names_folder);
    if (error || (error = rk__volume_remove(volume_of(rk__host_of_process(self)), plain)))
        return error;
    rk__outages_tempt(rk__host_of_process(self));
    return 0;
}

const rk__disk_simulator rk__sim_disk = {.open = open_path,
                                         .close = close_fd,
                                         .read = read_fd,
                                         .write = write_fd,
                                         .sync = sync_fd,
                                         .truncate = truncate_fd,
                                         .status = status_of_fd,
                                         .status_of = status_of_path,
                                         .rename = rename_path,
                                         .remove = remove_path};

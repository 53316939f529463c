/* calls.c: the system calls on simulated files. Each first takes some time, in which anything may
 * happen, a crash too; and then has all its effect at once. */
#include "sim/disk/calls.h"

#include "rookery/file.h"
#include "sim/disk/volume.h"
#include "sim/faults.h"
#include "sim/outages.h"

#include <errno.h>
#include <limits.h>

#define CALL_NS (10 * RK_MICROSECOND)
#define SYNC_NS RK_MILLISECOND
#define DEFAULT_DISK_SIZE ((uint64_t)1 << 30)
#define LARGEST_FILE ((uint64_t)1 << 44) /* as on ext4 */
#define WRITES (RK_FILE_WRITE | RK_FILE_APPEND)

typedef struct {
    rk__node node; /* in its volume's list */
    int fd;
    rk__host *host;
    rk__sim_file *file;
    unsigned flags;
    uint64_t position;
} open_file;

static rk__table by_fd;
static int last_fd;

static rk__volume *volume_of(rk__host *host) {
    return host->volume ? host->volume : (host->volume = rk__volume_new());
}

bool rk__sim_files_are_unsynced(const rk__host *host) {
    return host->volume && (host->volume->unsynced_files > 0 || host->volume->unsynced.first);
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

static int begin_on_path(rk_proc *self, const char *path, rk__sim_place *place) {
    rk__host *host = rk__host_of_process(self);
    int error = take_time(self, host, CALL_NS);
    if (error || (error = meet_fault(host)))
        return error;
    return rk__volume_resolve(volume_of(host), path, place);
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

/* Leaves in `place` the file to open, which it may have created. */
static int look_up(rk__volume *volume, rk__sim_place *place, unsigned flags) {
    bool creates = flags & (RK_FILE_CREATE | RK_FILE_EXCLUSIVE);
    if (creates && place->is_plain && place->has_slash)
        return EISDIR;
    if (creates && !place->file) {
        place->file = rk__volume_create(volume, place, false);
        return 0;
    }
    int error = flags & RK_FILE_EXCLUSIVE ? EEXIST : rk__volume_check_found(place);
    return !error && place->file->is_folder && (creates || flags & WRITES) ? EISDIR : error;
}

static int open_path(rk_proc *self, const char *path, unsigned flags, int *fd) {
    rk__host *host = rk__host_of_process(self);
    rk__sim_place place;
    *fd = -1;
    int error = begin_on_path(self, path, &place);
    if (error || (error = look_up(host->volume, &place, flags)))
        return error;
    RK_REQUIRE(last_fd < INT_MAX - RK_FIRST_SIMULATED_FD);
    open_file *opened = rk__sim_alloc(sizeof *opened);
    *opened = (open_file){{0}, *fd = RK_FIRST_SIMULATED_FD + last_fd++, host, place.file, flags};
    RK_REQUIRE(rk__table_set(&by_fd, (uint64_t)*fd, (uintptr_t)opened));
    rk__list_append(&host->volume->open_files, &opened->node);
    rk__volume_use(host->volume, place.file);
    if (flags & RK_FILE_TRUNCATE)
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
    if (opened->file->is_folder || !(opened->flags & RK_FILE_READ))
        return opened->file->is_folder ? EISDIR : EBADF;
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
    uint64_t changes =
        opened->file->is_folder ? opened->host->volume->changes : opened->file->content.changes;
    if ((error = begin_on_fd(self, fd, SYNC_NS, &opened)))
        return error;
    error = meet_fault(opened->host);
    if (!opened->file->is_folder) {
        count_in_totals(opened, -1);
        rk__content_sync(&opened->file->content, changes, error != 0);
        count_in_totals(opened, 1);
    } else if (!error) {
        rk__volume_sync(opened->host->volume, opened->file, changes);
    }
    return error;
}

static void describe(const rk__sim_file *file, struct stat *status) {
    if (file->is_folder)
        *status = (struct stat){.st_mode = S_IFDIR | 0755, .st_size = RK_SIM_PAGE};
    else
        *status =
            (struct stat){.st_mode = S_IFREG | 0644, .st_size = (off_t)file->content.cached.size};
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
    rk__sim_place place;
    int error = begin_on_path(self, path, &place);
    if (!error && !(error = rk__volume_check_found(&place)))
        describe(place.file, status);
    return error;
}

static int rename_path(rk_proc *self, const char *from, const char *to) {
    rk__host *host = rk__host_of_process(self);
    rk__sim_place source, target;
    int error = begin_on_path(self, from, &source);
    if (error || (error = rk__volume_resolve(host->volume, to, &target)) ||
        (error = rk__volume_rename(host->volume, &source, &target)))
        return error;
    rk__outages_tempt(host);
    return 0;
}

static int remove_path(rk_proc *self, const char *path) {
    rk__host *host = rk__host_of_process(self);
    rk__sim_place place;
    int error = begin_on_path(self, path, &place);
    if (error || (error = rk__volume_remove(host->volume, &place)))
        return error;
    rk__outages_tempt(host);
    return 0;
}

static int make_folder(rk_proc *self, const char *path) {
    rk__host *host = rk__host_of_process(self);
    rk__sim_place place;
    int error = begin_on_path(self, path, &place);
    if (error || place.file)
        return error ? error : EEXIST;
    rk__volume_create(host->volume, &place, true);
    rk__outages_tempt(host);
    return 0;
}

static int list_folder(rk_proc *self, const char *path, rk__vector *names) {
    rk__sim_place place;
    int error = begin_on_path(self, path, &place);
    if (error || (error = rk__volume_check_found(&place)))
        return error;
    return place.file->is_folder ? rk__volume_list(place.file, names) : ENOTDIR;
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
                                         .remove = remove_path,
                                         .make_folder = make_folder,
                                         .list = list_folder};

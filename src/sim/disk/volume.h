/* volume.h: the names of a simulated host's files, and which of them a crash would leave.
 *
 * A path here is absolute, with no ".", ".." or slash at its end; so the root is "". Folders are
 * not made: one exists from when a file is first put in it. Those functions that return an int give
 * zero or an errno.
 */
#ifndef RK_SIM_DISK_VOLUME_H
#define RK_SIM_DISK_VOLUME_H

#include "sim/disk/content.h"
#include "util/vector.h"

typedef struct {
    rk__node node; /* in its volume's list */
    rk__content content;
    size_t users;      /* its present names and its descriptors; it takes room while it has any */
    size_t references; /* those, and names on the disk or on their way there */
} rk__sim_file;

typedef struct rk__volume {
    rk__table names; /* by the hash of their paths */
    rk__list files;
    rk__list unsynced;     /* changes of names, oldest first */
    uint64_t changes;      /* how many there have ever been */
    uint64_t pages;        /* that the files with users take */
    size_t unsynced_files; /* of those files */
    rk__list open_files;
    int64_t full_until;
} rk__volume;

/* The file at `path`, or null. */
rk__sim_file *rk__volume_file(const rk__volume *volume, const char *path);
bool rk__volume_has_folder(const rk__volume *volume, const char *path);

/* Has `path` be a folder, and all that it lies in. */
int rk__volume_make_folder(rk__volume *volume, const char *path);

/* There is no file or folder at `path`. */
int rk__volume_create(rk__volume *volume, const char *path, rk__sim_file **file);
int rk__volume_rename(rk__volume *volume, const char *from, const char *to);
int rk__volume_remove(rk__volume *volume, const char *path);

/* For descriptors. The last release of a file that has no name frees it. */
void rk__volume_use(rk__volume *volume, rk__sim_file *file);
void rk__volume_release(rk__volume *volume, rk__sim_file *file);

/* Stores those of the first `changes` changes of names that touch `folder`. */
void rk__volume_sync(rk__volume *volume, const char *folder, uint64_t changes);

/* Leaves what a crash would. No file is open. */
void rk__volume_crash(rk__volume *volume, const rk__host *host);

void rk__volume_free(rk__volume *volume);

#endif

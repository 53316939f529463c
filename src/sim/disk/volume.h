/* volume.h: a simulated host's tree of files and folders, and what a crash would leave of it.
 *
 * Those functions that return an int give zero or the errno that Linux would.
 */
#ifndef RK_SIM_DISK_VOLUME_H
#define RK_SIM_DISK_VOLUME_H

#include "sim/disk/content.h"
#include "util/vector.h"

/* A regular file or a folder. */
typedef struct rk__sim_file {
    rk__node node;     /* in its volume's list */
    size_t users;      /* its present name and its descriptors; it takes room while it has any */
    size_t references; /* those, a name on the disk, and the changes that involve it */
    bool is_folder;
    rk__content content; /* empty in a folder */

    /* Of a folder: */
    struct rk__sim_file *parent; /* valid while a path leads to it; the root is its own */
    rk__list names;              /* present, on the disk, or on their way there */
    size_t present_names;
    uint64_t wanted_by; /* the latest sync that had to store all its changes */
} rk__sim_file;

typedef struct rk__volume {
    rk__sim_file *root;
    rk__table names; /* by the hash of their folder and text */
    rk__list files;
    rk__list unsynced;     /* changes of names, oldest first */
    uint64_t dirty;        /* the bytes of the files that those removed or replaced */
    uint64_t changes;      /* how many there have ever been */
    uint64_t syncs;        /* of folders, likewise */
    uint64_t pages;        /* that the files with users take */
    size_t unsynced_files; /* of those files */
    rk__list open_files;
    int64_t full_until;
} rk__volume;

/* Where a path leads. It is valid until the volume changes. */
typedef struct {
    rk__sim_file *folder;
    const char *name; /* the path's last part, of `length` bytes; none for the root */
    size_t length;
    bool is_plain;      /* the name is not ".", ".." or the root */
    bool has_slash;     /* after the name */
    rk__sim_file *file; /* or null */
} rk__sim_place;

rk__volume *rk__volume_new(void);
void rk__volume_free(rk__volume *volume);

/* Follows `path` from the root. Every part of it but the last must be a folder. */
int rk__volume_resolve(const rk__volume *volume, const char *path, rk__sim_place *place);

/* Fails unless something is at `place`, and is a folder if the path ends with a slash. */
int rk__volume_check_found(const rk__sim_place *place);

/* Makes an empty file or folder at `place`, where there is none. */
rk__sim_file *rk__volume_create(rk__volume *volume, const rk__sim_place *place, bool is_folder);
int rk__volume_rename(rk__volume *volume, const rk__sim_place *from, const rk__sim_place *to);
int rk__volume_remove(rk__volume *volume, const rk__sim_place *place);

/* As rk__disk_list. */
int rk__volume_list(const rk__sim_file *folder, rk__vector *names);

/* For descriptors. The last release of a file that has no name frees it. */
void rk__volume_use(rk__volume *volume, rk__sim_file *file);
void rk__volume_release(rk__volume *volume, rk__sim_file *file);

/* Stores those of the first `changes` changes of names that touch `folder`. */
void rk__volume_sync(rk__volume *volume, rk__sim_file *folder, uint64_t changes);

/* Leaves what a crash would. No file is open. */
void rk__volume_crash(rk__volume *volume, const rk__host *host);

#endif

/* volume.c: each path has the file that it names now, and the one that it names on the disk.
 *
 * Creating, renaming and removing are each one change, which binds some paths to a file or to none.
 * A change reaches the disk whole or not at all: when a folder that it touches is synced, when it
 * is old, or perhaps at a crash, which keeps the oldest few. Syncing a file stores none of them.
 */
#include "sim/disk/volume.h"

#include "sim/faults.h"
#include "util/hash.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

typedef struct name {
    struct name *next; /* with the same hash */
    rk__sim_file *present, *stored;
    uint64_t stored_by; /* the number of the change that did it */
    bool is_folder;
    size_t length;
    char path[];
} name;

typedef struct {
    name *bound;
    rk__sim_file *file;
} binding;

typedef struct {
    rk__node node;
    uint64_t number;
    int64_t time;
    const name *touched[2]; /* the folders of these are the ones to sync */
    rk__vector bindings;
} change;

/* Files */

static rk__sim_file *retain(rk__sim_file *file) {
    if (file)
        file->references++;
    return file;
}

static void let_go(rk__volume *volume, rk__sim_file *file) {
    if (!file || --file->references > 0)
        return;
    rk__list_remove(&volume->files, &file->node);
    rk__content_free(&file->content);
    free(file);
}

void rk__volume_use(rk__volume *volume, rk__sim_file *file) {
    if (retain(file) && file->users++ == 0) {
        volume->pages += file->content.cached.pages.count;
        volume->unsynced_files += file->content.unsynced.first != NULL;
    }
}

void rk__volume_release(rk__volume *volume, rk__sim_file *file) {
    if (file && --file->users == 0) {
        volume->pages -= file->content.cached.pages.count;
        volume->unsynced_files -= file->content.unsynced.first != NULL;
    }
    let_go(volume, file);
}

/* Paths */

static uint64_t key_of(const char *path, size_t length) {
    return rk__hash_bytes(0, path, length) | 1;
}

static name *find(const rk__volume *volume, const char *path, size_t length) {
    name *found = (name *)rk__table_value(&volume->names, key_of(path, length));
    while (found && (found->length != length || memcmp(found->path, path, length) != 0))
        found = found->next;
    return found;
}

static name *find_or_add(rk__volume *volume, const char *path, size_t length) {
    name *found = find(volume, path, length);
    if (!found) {
        found = rk__sim_alloc(sizeof *found + length + 1);
        memcpy(found->path, path, found->length = length);
        RK_REQUIRE(rk__table_chain(&volume->names, key_of(path, length), found));
    }
    return found;
}

/* Every name, for the caller to free. Names last as long as the volume. */
static rk__vector all_names(const rk__volume *volume) {
    rk__vector all = {0};
    for (rk__entry *entry = NULL; (entry = rk__table_next(&volume->names, entry));) {
        for (name *next = (name *)entry->value, **place; next; next = next->next) {
            RK_REQUIRE(place = rk__vector_push(&all, sizeof next));
            *place = next;
        }
    }
    return all;
}

static size_t folder_length(const char *path) {
    return (size_t)(strrchr(path, '/') - path);
}

static bool lies_in(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

rk__sim_file *rk__volume_file(const rk__volume *volume, const char *path) {
    const name *found = find(volume, path, strlen(path));
    return found ? found->present : NULL;
}

bool rk__volume_has_folder(const rk__volume *volume, const char *path) {
    const name *found = find(volume, path, strlen(path));
    return !*path || (found && found->is_folder);
}

static int make_folders(rk__volume *volume, const char *path, size_t length) {
    for (size_t end = 1; end <= length; end++) {
        name *folder = end == length || path[end] == '/' ? find_or_add(volume, path, end) : NULL;
        if (folder && folder->present)
            return ENOTDIR;
        if (folder)
            folder->is_folder = true;
    }
    return 0;
}

int rk__volume_make_folder(rk__volume *volume, const char *path) {
    return make_folders(volume, path, strlen(path));
}

/* Changes */

static change *oldest(const rk__volume *volume) {
    return volume->unsynced.first ? RK_CONTAINER_OF(volume->unsynced.first, change, node) : NULL;
}

/* Frees a change that has left the list. One that is stored late must not undo a later one that was
 * stored before it. */
static void settle(rk__volume *volume, change *settled, bool is_stored) {
    for (const binding *next; (next = rk__vector_pop(&settled->bindings, sizeof *next));) {
        rk__sim_file *unwanted = next->file;
        if (is_stored && next->bound->stored_by < settled->number) {
            unwanted = next->bound->stored;
            next->bound->stored = next->file;
            next->bound->stored_by = settled->number;
        }
        let_go(volume, unwanted);
    }
    rk__vector_free(&settled->bindings);
    free(settled);
}

static void settle_oldest(rk__volume *volume, bool is_stored) {
    settle(volume, RK_CONTAINER_OF(rk__list_pop(&volume->unsynced), change, node), is_stored);
}

static void write_back(rk__volume *volume) {
    while (oldest(volume) && oldest(volume)->time + RK_WRITE_BACK_NS <= rk__seeded_now())
        settle_oldest(volume, true);
}

static change *begin_change(rk__volume *volume, const name *one, const name *other) {
    write_back(volume);
    change *begun = rk__sim_alloc(sizeof *begun);
    *begun = (change){{0}, ++volume->changes, rk__seeded_now(), {one, other}};
    rk__list_append(&volume->unsynced, &begun->node);
    return begun;
}

static void set_present(rk__volume *volume, name *bound, rk__sim_file *file) {
    rk__volume_use(volume, file);
    rk__volume_release(volume, bound->present);
    bound->present = file;
}

static void rebind(rk__volume *volume, change *during, name *bound, rk__sim_file *file) {
    binding *added = rk__vector_push(&during->bindings, sizeof *added);
    RK_REQUIRE(added);
    *added = (binding){bound, retain(file)};
    set_present(volume, bound, file);
}

void rk__volume_sync(rk__volume *volume, const char *folder, uint64_t changes) {
    for (rk__node *node = volume->unsynced.first, *next; node; node = next) {
        change *unsynced = RK_CONTAINER_OF(node, change, node);
        next = node->next;
        bool touches = false;
        for (size_t i = 0; i < RK_COUNT_OF(unsynced->touched); i++)
            touches |= lies_in(unsynced->touched[i]->path, folder) &&
                       folder_length(unsynced->touched[i]->path) == strlen(folder);
        if (touches && unsynced->number <= changes) {
            rk__list_remove(&volume->unsynced, node);
            settle(volume, unsynced, true);
        }
    }
}

int rk__volume_create(rk__volume *volume, const char *path, rk__sim_file **file) {
    int error = make_folders(volume, path, folder_length(path));
    if (error)
        return error;
    *file = rk__sim_alloc(sizeof **file);
    rk__list_append(&volume->files, &(*file)->node);
    name *made = find_or_add(volume, path, strlen(path));
    rebind(volume, begin_change(volume, made, made), made, *file);
    return 0;
}

static bool is_empty(const rk__volume *volume, const name *folder) {
    rk__vector all = all_names(volume);
    name **next;
    while ((next = rk__vector_pop(&all, sizeof *next)) &&
           !(((*next)->present || (*next)->is_folder) && lies_in((*next)->path, folder->path))) {
    }
    rk__vector_free(&all);
    return !next;
}

static void move(rk__volume *volume, change *during, name *from, name *to) {
    to->is_folder = from->is_folder;
    from->is_folder = false;
    if (from->present) {
        rebind(volume, during, to, from->present);
        rebind(volume, during, from, NULL);
    }
}

static void move_contents(rk__volume *volume, change *during, const name *from, const name *to) {
    rk__vector all = all_names(volume);
    for (name **next; (next = rk__vector_pop(&all, sizeof *next));) {
        char path[2 * PATH_MAX];
        if (!lies_in((*next)->path, from->path))
            continue;
        (void)snprintf(path, sizeof path, "%s%s", to->path, (*next)->path + from->length);
        move(volume, during, *next, find_or_add(volume, path, strlen(path)));
    }
    rk__vector_free(&all);
}

int rk__volume_rename(rk__volume *volume, const char *from, const char *to) {
    if (!*from || !*to)
        return EBUSY;
    name *source = find(volume, from, strlen(from));
    if (!source || (!source->present && !source->is_folder))
        return ENOENT;
    if (source->is_folder && lies_in(to, from))
        return EINVAL;
    if (lies_in(from, to))
        return ENOTEMPTY;
    int error = make_folders(volume, to, folder_length(to));
    name *target = find_or_add(volume, to, strlen(to));
    if (error || target == source)
        return error;
    if (source->is_folder ? target->present != NULL : target->is_folder)
        return source->is_folder ? ENOTDIR : EISDIR;
    if (target->is_folder && !is_empty(volume, target))
        return ENOTEMPTY;
    change *renaming = begin_change(volume, source, target);
    if (source->is_folder)
        move_contents(volume, renaming, source, target);
    move(volume, renaming, source, target);
    return 0;
}

int rk__volume_remove(rk__volume *volume, const char *path) {
    name *found = find(volume, path, strlen(path));
    if (!found || (!found->present && !found->is_folder))
        return *path ? ENOENT : EBUSY;
    if (found->is_folder && !is_empty(volume, found))
        return ENOTEMPTY;
    if (found->present)
        rebind(volume, begin_change(volume, found, found), found, NULL);
    found->is_folder = false;
    return 0;
}

/* Crashing */

static void keep_some_changes(rk__volume *volume, const rk__host *host) {
    uint64_t count = 0;
    for (const rk__node *node = volume->unsynced.first; node; node = node->next)
        count++;
    rk__site *site = rk__fault_site(RK_CHOICE_keep_names, host, NULL);
    uint64_t fate = rk__next_below(&site->random, 3), some = rk__next_below(&site->random, count);
    uint64_t kept = rk__choose(site, fate == 0 ? count : fate == 1 ? some : 0);
    for (uint64_t i = 0; i < count; i++)
        settle_oldest(volume, i < kept);
}

void rk__volume_crash(rk__volume *volume, const rk__host *host) {
    write_back(volume);
    if (oldest(volume))
        keep_some_changes(volume, host);
    rk__vector all = all_names(volume);
    name **names = all.items;
    size_t count = all.used / sizeof *names;
    for (size_t i = 0; i < count; i++)
        set_present(volume, names[i], NULL);
    for (rk__node *node = volume->files.first; node; node = node->next)
        rk__content_crash(&RK_CONTAINER_OF(node, rk__sim_file, node)->content, host);
    for (size_t i = 0; i < count; i++) {
        set_present(volume, names[i], names[i]->stored);
        names[i]->is_folder &= !names[i]->present;
    }
    for (size_t i = 0; i < count; i++)
        if (names[i]->present)
            make_folders(volume, names[i]->path, folder_length(names[i]->path));
    rk__vector_free(&all);
}

void rk__volume_free(rk__volume *volume) {
    while (oldest(volume))
        settle_oldest(volume, false);
    rk__vector all = all_names(volume);
    for (name **next; (next = rk__vector_pop(&all, sizeof *next));) {
        set_present(volume, *next, NULL);
        let_go(volume, (*next)->stored);
        free(*next);
    }
    rk__vector_free(&all);
    rk__table_clear(&volume->names);
    free(volume);
}

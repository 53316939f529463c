/* volume.c: each name in a folder has the file that it names now, and the one on the disk.
 *
 * Creating, renaming and removing are each one change, which binds one or two names to a file or to
 * none. A change reaches the disk whole or not at all: when a folder that it touches is synced,
 * when it is old or past RK_DIRTY_LIMIT, or perhaps at a crash, which keeps the oldest few. Syncing
 * a file or a folder does not store its own name, and a folder whose name is lost takes all that is
 * in it along.
 *
 * Invariant: a change is stored after the earlier ones that it rests on. So on the disk, too, a
 * file has at most one name and no folder lies in itself, and counting references frees everything.
 */
#include "sim/disk/volume.h"

#include "sim/faults.h"
#include "util/hash.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

/* A name lasts while it is bound, now or on the disk, or has a change that is not settled. */
typedef struct name {
    struct name *next; /* with the same hash */
    rk__node node;     /* in its folder's list */
    rk__sim_file *folder, *present, *stored;
    size_t changes;
    uint64_t wanted_by; /* the latest sync that had to store its changes */
    size_t length;
    char text[];
} name;

typedef struct {
    name *bound; /* null if the change does not need this binding */
    rk__sim_file *file;
    rk__sim_file *displaced; /* the folder that had the name and is gone, or null */
} binding;

/* A change holds a reference to the files of its bindings, and to the folders of their names. */
typedef struct {
    rk__node node;
    uint64_t number;
    int64_t time;
    binding bindings[2];
    uint64_t dirty; /* the bytes of the file that it removes or replaces */
    bool is_wanted; /* by the sync that is under way */
} change;

/* Names */

static uint64_t key_of(const rk__sim_file *folder, const char *text, size_t length) {
    return rk__hash_bytes((uintptr_t)folder, text, length) | 1;
}

static name *find(const rk__volume *volume, const rk__sim_place *place) {
    uint64_t key = key_of(place->folder, place->name, place->length);
    name *found = (name *)rk__table_value(&volume->names, key);
    while (found && (found->folder != place->folder || found->length != place->length ||
                     memcmp(found->text, place->name, place->length) != 0))
        found = found->next;
    return found;
}

static name *find_or_add(rk__volume *volume, const rk__sim_place *place) {
    name *found = find(volume, place);
    if (!found) {
        found = rk__sim_alloc(sizeof *found + place->length + 1);
        found->folder = place->folder;
        memcpy(found->text, place->name, found->length = place->length);
        RK_REQUIRE(rk__table_chain(&volume->names,
                                   key_of(found->folder, found->text, found->length), found));
        rk__list_append(&found->folder->names, &found->node);
    }
    return found;
}

static void free_name(rk__volume *volume, name *unused) {
    rk__table_unchain(&volume->names, key_of(unused->folder, unused->text, unused->length), unused);
    rk__list_remove(&unused->folder->names, &unused->node);
    free(unused);
}

static void free_if_unused(rk__volume *volume, name *checked) {
    if (!checked->present && !checked->stored && checked->changes == 0)
        free_name(volume, checked);
}

/* Files */

static rk__sim_file *retain(rk__sim_file *file) {
    if (file)
        file->references++;
    return file;
}

static rk__sim_file *new_file(rk__volume *volume, bool is_folder) {
    rk__sim_file *made = rk__sim_alloc(sizeof *made);
    made->is_folder = is_folder;
    rk__list_append(&volume->files, &made->node);
    return made;
}

static void drop_reference(rk__volume *volume, rk__sim_file *file, rk__list *unreferenced) {
    if (file && --file->references == 0) {
        rk__list_remove(&volume->files, &file->node);
        rk__list_append(unreferenced, &file->node);
    }
}

static void drop_user(rk__volume *volume, rk__sim_file *file) {
    if (file && --file->users == 0) {
        volume->pages -= file->content.cached.pages.count;
        volume->unsynced_files -= file->content.unsynced.first != NULL;
    }
}

/* Folders can nest to any depth, so what they hold is freed without recursion. */
static void let_go(rk__volume *volume, rk__sim_file *file) {
    rk__list unreferenced = {0};
    drop_reference(volume, file, &unreferenced);
    while (unreferenced.first) {
        rk__sim_file *freed = RK_CONTAINER_OF(rk__list_pop(&unreferenced), rk__sim_file, node);
        for (rk__node *node = freed->names.first, *next; node; node = next) {
            name *inside = RK_CONTAINER_OF(node, name, node);
            next = node->next;
            drop_user(volume, inside->present);
            drop_reference(volume, inside->present, &unreferenced);
            drop_reference(volume, inside->stored, &unreferenced);
            free_name(volume, inside);
        }
        rk__content_free(&freed->content);
        free(freed);
    }
}

void rk__volume_use(rk__volume *volume, rk__sim_file *file) {
    if (retain(file) && file->users++ == 0) {
        volume->pages += file->content.cached.pages.count;
        volume->unsynced_files += file->content.unsynced.first != NULL;
    }
}

void rk__volume_release(rk__volume *volume, rk__sim_file *file) {
    drop_user(volume, file);
    let_go(volume, file);
}

/* Paths */

static void step_to(const rk__volume *volume, rk__sim_place *place, const char *part,
                    size_t length) {
    *place = (rk__sim_place){.folder = place->file,
                             .name = part,
                             .length = length,
                             .is_plain = length > 2 || strncmp(part, "..", length) != 0,
                             .has_slash = part[length] == '/'};
    if (place->is_plain) {
        const name *found = find(volume, place);
        place->file = found ? found->present : NULL;
    } else {
        place->file = length == 2 ? place->folder->parent : place->folder;
    }
}

int rk__volume_resolve(const rk__volume *volume, const char *path, rk__sim_place *place) {
    *place = (rk__sim_place){.folder = volume->root, .name = "", .file = volume->root};
    if (!*path || strlen(path) >= PATH_MAX)
        return *path ? ENAMETOOLONG : ENOENT;
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        if (!place->file || !place->file->is_folder)
            return place->file ? ENOTDIR : ENOENT;
        if ((length = strcspn(path, "/")) > NAME_MAX)
            return ENAMETOOLONG;
        step_to(volume, place, path, length);
    }
    return 0;
}

int rk__volume_check_found(const rk__sim_place *place) {
    if (!place->file)
        return ENOENT;
    return place->has_slash && !place->file->is_folder ? ENOTDIR : 0;
}

int rk__volume_list(const rk__sim_file *folder, rk__vector *names) {
    for (rk__node *node = folder->names.first; node; node = node->next) {
        const name *inside = RK_CONTAINER_OF(node, name, node);
        if (!inside->present)
            continue;
        char *copy = rk__vector_push(names, inside->length + 1);
        if (!copy)
            return ENOMEM;
        memcpy(copy, inside->text, inside->length + 1);
    }
    return 0;
}

/* Storing changes */

static change *oldest(const rk__volume *volume) {
    return volume->unsynced.first ? RK_CONTAINER_OF(volume->unsynced.first, change, node) : NULL;
}

/* Frees a change that has left the list. */
static void settle(rk__volume *volume, change *settled, bool is_stored) {
    for (size_t i = 0; i < RK_COUNT_OF(settled->bindings) && settled->bindings[i].bound; i++) {
        const binding *next = &settled->bindings[i];
        rk__sim_file *unwanted = next->file, *folder = next->bound->folder;
        if (is_stored) {
            unwanted = next->bound->stored;
            next->bound->stored = next->file;
        }
        next->bound->changes--;
        free_if_unused(volume, next->bound);
        let_go(volume, unwanted);
        let_go(volume, next->displaced);
        let_go(volume, folder);
    }
    volume->dirty -= settled->dirty;
    free(settled);
}

static void settle_oldest(rk__volume *volume, bool is_stored) {
    settle(volume, RK_CONTAINER_OF(rk__list_pop(&volume->unsynced), change, node), is_stored);
}

static void write_back(rk__volume *volume) {
    while (oldest(volume) && oldest(volume)->time + RK_WRITE_BACK_NS <= rk__seeded_now())
        settle_oldest(volume, true);
}

static bool moves_folder(const change *made) {
    return made->bindings[1].bound && made->bindings[0].file->is_folder;
}

static bool touches_wanted(const change *made, uint64_t sync) {
    for (size_t i = 0; i < RK_COUNT_OF(made->bindings); i++) {
        const name *bound = made->bindings[i].bound;
        if (bound && (bound->wanted_by == sync || bound->folder->wanted_by == sync))
            return true;
    }
    return false;
}

/* A change rests on the earlier changes of its names, and on those that emptied a folder which it
 * does away with. The move of a folder also rests on the earlier moves of folders. */
static void mark_wanted(rk__volume *volume, rk__sim_file *folder, uint64_t changes) {
    uint64_t sync = folder->wanted_by = ++volume->syncs;
    bool wants_moves = false;
    for (rk__node *node = volume->unsynced.last; node; node = node->previous) {
        change *made = RK_CONTAINER_OF(node, change, node);
        made->is_wanted = made->number <= changes &&
                          (touches_wanted(made, sync) || (wants_moves && moves_folder(made)));
        wants_moves |= made->is_wanted && moves_folder(made);
        for (size_t i = 0; made->is_wanted && i < RK_COUNT_OF(made->bindings); i++) {
            if (made->bindings[i].bound)
                made->bindings[i].bound->wanted_by = sync;
            if (made->bindings[i].displaced)
                made->bindings[i].displaced->wanted_by = sync;
        }
    }
}

void rk__volume_sync(rk__volume *volume, rk__sim_file *folder, uint64_t changes) {
    mark_wanted(volume, folder, changes);
    for (rk__node *node = volume->unsynced.first, *next; node; node = next) {
        change *unsynced = RK_CONTAINER_OF(node, change, node);
        next = node->next;
        if (unsynced->is_wanted) {
            rk__list_remove(&volume->unsynced, node);
            settle(volume, unsynced, true);
        }
    }
}

/* Making changes */

static change *begin_change(rk__volume *volume) {
    write_back(volume);
    while (volume->dirty > RK_DIRTY_LIMIT)
        settle_oldest(volume, true);
    change *begun = rk__sim_alloc(sizeof *begun);
    *begun = (change){.number = ++volume->changes, .time = rk__seeded_now()};
    rk__list_append(&volume->unsynced, &begun->node);
    return begun;
}

static void set_present(rk__volume *volume, name *bound, rk__sim_file *file) {
    rk__sim_file *former = bound->present;
    bound->present = file;
    bound->folder->present_names += (size_t)((file != NULL) - (former != NULL));
    if (file)
        file->parent = bound->folder;
    rk__volume_use(volume, file);
    rk__volume_release(volume, former);
}

static binding rebind(rk__volume *volume, const rk__sim_place *place, rk__sim_file *file) {
    binding made = {find_or_add(volume, place), retain(file), NULL};
    made.bound->changes++;
    retain(place->folder);
    set_present(volume, made.bound, file);
    return made;
}

/* Binds `place` to `file`, which may be null, and does away with what was there. */
static change *overwrite(rk__volume *volume, const rk__sim_place *place, rk__sim_file *file) {
    change *begun = begin_change(volume);
    rk__sim_file *displaced = place->file && place->file->is_folder ? retain(place->file) : NULL;
    if (place->file)
        begun->dirty = place->file->content.cached.pages.count * RK_SIM_PAGE;
    volume->dirty += begun->dirty;
    begun->bindings[0] = rebind(volume, place, file);
    begun->bindings[0].displaced = displaced;
    return begun;
}

rk__sim_file *rk__volume_create(rk__volume *volume, const rk__sim_place *place, bool is_folder) {
    return overwrite(volume, place, new_file(volume, is_folder))->bindings[0].file;
}

/* Whether `folder` is `outer`, or lies in it at any depth. */
static bool lies_in(const rk__sim_file *folder, const rk__sim_file *outer) {
    while (folder != outer && folder != folder->parent)
        folder = folder->parent;
    return folder == outer;
}

/* Several checks can fail at once. They come in Linux's order, where its releases agree. */
static int check_rename(const rk__sim_place *from, const rk__sim_place *to) {
    if (!from->is_plain || !to->is_plain)
        return EBUSY;
    if (!from->file)
        return ENOENT;
    if (!from->file->is_folder && (from->has_slash || to->has_slash))
        return ENOTDIR;
    if (lies_in(to->folder, from->file))
        return EINVAL;
    if (!to->file || to->file == from->file)
        return 0;
    if (lies_in(from->folder, to->file))
        return ENOTEMPTY;
    if (from->file->is_folder != to->file->is_folder)
        return from->file->is_folder ? ENOTDIR : EISDIR;
    return to->file->present_names > 0 ? ENOTEMPTY : 0;
}

int rk__volume_rename(rk__volume *volume, const rk__sim_place *from, const rk__sim_place *to) {
    int error = check_rename(from, to);
    if (!error && to->file != from->file) {
        change *renaming = overwrite(volume, to, from->file);
        renaming->bindings[1] = rebind(volume, from, NULL);
    }
    return error;
}

int rk__volume_remove(rk__volume *volume, const rk__sim_place *place) {
    static const int unremovable[] = {EBUSY, EINVAL, ENOTEMPTY}; /* the root, "." and ".." */
    int error = place->is_plain ? rk__volume_check_found(place) : unremovable[place->length];
    if (!error && place->file->present_names > 0)
        error = ENOTEMPTY;
    if (!error)
        overwrite(volume, place, NULL);
    return error;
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

static rk__sim_file *file_at(rk__node *node) {
    return node ? RK_CONTAINER_OF(node, rk__sim_file, node) : NULL;
}

/* Leaves only the files that the disk has a path to. Each is held while its names are unbound, and
 * until the next one is held. */
static void unbind_present_names(rk__volume *volume) {
    for (rk__sim_file *file = retain(file_at(volume->files.first)), *next; file; file = next) {
        for (rk__node *node = file->names.first, *following; node; node = following) {
            name *inside = RK_CONTAINER_OF(node, name, node);
            following = node->next;
            set_present(volume, inside, NULL);
            free_if_unused(volume, inside);
        }
        next = retain(file_at(file->node.next));
        let_go(volume, file);
    }
}

void rk__volume_crash(rk__volume *volume, const rk__host *host) {
    write_back(volume);
    if (oldest(volume))
        keep_some_changes(volume, host);
    unbind_present_names(volume);
    for (rk__node *node = volume->files.first; node; node = node->next)
        rk__content_crash(&file_at(node)->content, host);
    for (rk__node *node = volume->files.first; node; node = node->next) {
        for (rk__node *inner = file_at(node)->names.first; inner; inner = inner->next) {
            name *inside = RK_CONTAINER_OF(inner, name, node);
            set_present(volume, inside, inside->stored);
        }
    }
}

/* Beginning and ending */

rk__volume *rk__volume_new(void) {
    rk__volume *volume = rk__sim_alloc(sizeof *volume);
    volume->root = retain(new_file(volume, true));
    volume->root->parent = volume->root;
    return volume;
}

void rk__volume_free(rk__volume *volume) {
    while (oldest(volume))
        settle_oldest(volume, false);
    unbind_present_names(volume);
    let_go(volume, volume->root);
    RK_ASSERT(!volume->files.first);
    rk__table_clear(&volume->names);
    free(volume);
}

/* frames.c: the function, file and line of a frame. All PEs run one executable, so a frame on
 * another machine is looked up in the module of the same name here, and believed if the function
 * agrees. */
#include "platform/symbols.h"
#include "ps/survey.h"
#include "support.h"
#include "util/hash.h"

#include <stdio.h>
#include <stdlib.h>

/* The symbols of the module that the first local PE has mapped under this name; or null. */
static symbols *open_module(const survey *all, const char *name) {
    char maps_path[32], *line = NULL;
    (void)snprintf(maps_path, sizeof maps_path, "/proc/%d/maps", all->program.first->os_pid);
    FILE *maps = fopen(maps_path, "re");
    symbols *found = NULL;
    for (size_t size = 0; maps && !found && getline(&line, &size, maps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (path && strcmp(strrchr(path, '/') + 1, name) == 0)
            found = symbols_of_module(path);
    }
    free(line);
    if (maps)
        (void)fclose(maps);
    return found;
}

static symbols *module_named(survey *all, const char *name) {
    uint64_t key = rk__hash_bytes(0, name, strlen(name)) | 1;
    if (!rk__table_find(&all->modules, key))
        *table_slot(&all->modules, key) = (uintptr_t)open_module(all, name);
    return (symbols *)table_get(&all->modules, key);
}

/* `place` reads "function (module+0xoffset)". */
static const symbol *find_from_afar(survey *all, const char *function, const char *place) {
    const char *open = strrchr(place, '('), *plus = strrchr(place, '+');
    if (!open || !plus || plus < open)
        return NULL;
    char *name = must(strndup(open + 1, (size_t)(plus - open - 1)));
    symbols *module = module_named(all, name);
    free(name);
    const symbol *found = module ? symbols_find(module, strtoull(plus + 1, NULL, 16)) : NULL;
    const symbol *outermost = found;
    while (outermost && outermost->caller)
        outermost = outermost->caller;
    return outermost && strcmp(outermost->function, function) == 0 ? found : NULL;
}

static const symbol *find(survey *all, const rk__snapshot *snapshot,
                          const rk__snapshot_group *group, size_t frame) {
    surveyed_pe *pe = &all->pes[snapshot - all->snapshots];
    if (!pe->direct)
        return find_from_afar(all, rk__snapshot_text(snapshot, group->frame_names[frame]),
                              rk__snapshot_text(snapshot, group->frame_places[frame]));
    if (!pe->symbols)
        pe->symbols = symbols_of_process(pe->direct->os_pid);
    const symbol *found = symbols_find(pe->symbols, group->frames[frame]);
    return found->is_named ? found : NULL;
}

/* A snapshot has left out the runtime's private frames, but not what is inlined in the others. */
const symbol *survey_symbol(survey *all, const rk__snapshot *snapshot,
                            const rk__snapshot_group *group, size_t frame) {
    const symbol *first = find(all, snapshot, group, frame);
    for (const symbol *place = first; place; place = place->caller) {
        rk__code_owner owner = rk__code_owner_by_name(place->function);
        if (owner != RK_CODE_FOREIGN)
            first = owner == RK_CODE_PRIVATE && place->caller ? place->caller : place;
    }
    return first;
}

void survey_forget_modules(survey *all) {
    for (rk__entry *entry = NULL; (entry = rk__table_next(&all->modules, entry));)
        if (entry->value)
            symbols_free((symbols *)entry->value);
    rk__table_clear(&all->modules);
}

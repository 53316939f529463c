/* executable.c: executable.h for Linux. A module is known by the build id that the linker gave it,
 * or else by its bytes. */
#include "platform/executable.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_EXECUTABLE "/proc/self/exe"

typedef struct {
    rk__hash_fn *fold;
    uint64_t value;
    size_t modules_seen;
} digest;

static void hash_file(digest *hash, const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char block[4096];
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        hash->value = hash->fold(hash->value, block, size);
    (void)fclose(file);
}

static bool hash_build_id(digest *hash, const char *notes, const ElfW(Phdr) * segment) {
    size_t unit = segment->p_align == 8 ? 8 : 4;
    ElfW(Nhdr) note;
    for (size_t at = 0; at + sizeof note <= segment->p_memsz;) {
        memcpy(&note, notes + at, sizeof note);
        const char *name = notes + at + sizeof note;
        size_t value = rk__round_up(at + sizeof note + note.n_namesz, unit);
        at = rk__round_up(value + note.n_descsz, unit);
        if (at <= segment->p_memsz && note.n_type == NT_GNU_BUILD_ID &&
            note.n_namesz == sizeof "GNU" && strcmp(name, "GNU") == 0) {
            hash->value = hash->fold(hash->value, notes + value, note.n_descsz);
            return true;
        }
    }
    return false;
}

static bool holds_this_code(const struct dl_phdr_info *module) {
    uintptr_t offset = (uintptr_t)holds_this_code - module->dlpi_addr;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

/* The loader lists the executable first. */
static int hash_module(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    digest *hash = context;
    bool is_executable = hash->modules_seen++ == 0;
    if (!is_executable && !holds_this_code(module))
        return 0;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE &&
            hash_build_id(hash, (const char *)(module->dlpi_addr + segment->p_vaddr), segment))
            return 0;
    }
    hash_file(hash, is_executable ? OWN_EXECUTABLE : module->dlpi_name);
    return 0;
}

uint64_t rk__executable_identity(rk__hash_fn *hash) {
    digest sum = {.fold = hash};
    dl_iterate_phdr(hash_module, &sum);
    return sum.value;
}

uint64_t rk__machine_identity(rk__hash_fn *hash) {
    digest sum = {.fold = hash};
    hash_file(&sum, "/proc/sys/kernel/random/boot_id");
    return sum.value;
}

/* The file's own path is preferred, since that gives a child its name in `ps`. */
const char *rk__executable_path(char room[static PATH_MAX]) {
    ssize_t length = readlink(OWN_EXECUTABLE, room, PATH_MAX - 1);
    room[length > 0 ? length : 0] = '\0';
    struct stat running, named;
    int file = open(OWN_EXECUTABLE, O_PATH | O_CLOEXEC); /* emulators redirect open, but not stat */
    bool same = file >= 0 && fstat(file, &running) == 0 && stat(room, &named) == 0 &&
                running.st_dev == named.st_dev && running.st_ino == named.st_ino;
    if (file >= 0)
        close(file);
    return same ? room : OWN_EXECUTABLE;
}

/* `*path` is null when the executable is visited, which is first. */
static int find_own_module(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    const char **path = context;
    *path = *path ? module->dlpi_name : OWN_EXECUTABLE;
    return holds_this_code(module);
}

bool rk__library_folder(char folder[static PATH_MAX]) {
    const char *path = NULL;
    if (!dl_iterate_phdr(find_own_module, (void *)&path) || !realpath(path, folder))
        return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

bool rk__search_library_path(void *module, bool (*accept)(const char *folder, void *context),
                             void *context) {
    bool found = false;
#ifdef __GLIBC__
    Dl_serinfo sizes, *list;
    if (dlinfo(module, RTLD_DI_SERINFOSIZE, &sizes) != 0 ||
        !(list = malloc(rk__max(sizes.dls_size, sizeof sizes))))
        return false;
    *list = sizes;
    const Dl_serpath *folders = list->dls_serpath;
    if (dlinfo(module, RTLD_DI_SERINFO, list) == 0)
        for (unsigned i = 0; i < list->dls_cnt && !found; i++)
            found = accept(folders[i].dls_name, context);
    free(list);
#else
    (void)module, (void)accept, (void)context;
#endif
    return found;
}

/* identity.c: a module is known by the build id that the linker gave it, or else by its bytes. */
#include "pe/transport/identity.h"

#include "util/hash.h"

#include <link.h>
#include <stdio.h>
#include <string.h>

static uint64_t hash_file(uint64_t hash, const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        return hash;
    char block[4096];
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        hash = rk__hash_bytes(hash, block, size);
    (void)fclose(file);
    return hash;
}

static bool hash_build_id(uint64_t *hash, const char *notes, const ElfW(Phdr) * segment) {
    size_t unit = segment->p_align == 8 ? 8 : 4;
    ElfW(Nhdr) note;
    for (size_t at = 0; at + sizeof note <= segment->p_memsz;) {
        memcpy(&note, notes + at, sizeof note);
        const char *name = notes + at + sizeof note;
        size_t value = rk__round_up(at + sizeof note + note.n_namesz, unit);
        at = rk__round_up(value + note.n_descsz, unit);
        if (at <= segment->p_memsz && note.n_type == NT_GNU_BUILD_ID &&
            note.n_namesz == sizeof ELF_NOTE_GNU && strcmp(name, ELF_NOTE_GNU) == 0) {
            *hash = rk__hash_bytes(*hash, notes + value, note.n_descsz);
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

typedef struct {
    uint64_t hash;
    size_t visited;
} survey;

/* The loader lists the executable first. */
static int add_module(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    survey *found = context;
    bool is_executable = found->visited++ == 0;
    if (!is_executable && !holds_this_code(module))
        return 0;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE &&
            hash_build_id(&found->hash, (const char *)(module->dlpi_addr + segment->p_vaddr),
                          segment))
            return 0;
    }
    found->hash = hash_file(found->hash, is_executable ? "/proc/self/exe" : module->dlpi_name);
    return 0;
}

uint64_t rk__executable_identity(void) {
    survey found = {0};
    dl_iterate_phdr(add_module, &found);
    return found.hash;
}

uint64_t rk__machine_identity(void) {
    return hash_file(0, "/proc/sys/kernel/random/boot_id");
}

/* symbols.c: finds the module that holds an address, and remembers each answer.
 *
 * libdw can list a process's modules itself, but it then stops the process with ptrace to read some
 * of them, which would interrupt the program's system calls.
 */
#include "symbols.h"

#include "platform/os.h"
#include "support.h"
#include "symbols/module.h"
#include "text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DELETED " (deleted)"

/* An address in no known module may be in a library that has just been loaded. But generated code
 * is in none, so the mappings are read again no sooner than this. */
#define REREAD_AFTER_NS 50000000

/* A file of code. The PEs of a program share these, so each file is read once. */
typedef struct code_file {
    struct code_file *next;
    char *identity, *path, *name;
    int fd;          /* until `elf` is read from it; or -1 */
    elf_module *elf; /* null if it cannot be read */
    rk__table found; /* from an offset plus one to its symbol */
} code_file;

typedef struct {
    uint64_t start, end, position;
    code_file *file;
} mapping;

struct symbols {
    pid_t pid;
    code_file *only; /* for symbols_of_module */
    rk__vector mappings;
    int64_t read_at;
    rk__table found; /* from an address plus one to its symbol */
};

static code_file *files;

static code_file *find_file(const char *identity) {
    code_file *file = files;
    while (file && strcmp(file->identity, identity) != 0)
        file = file->next;
    return file;
}

static code_file *add_file(const char *identity, const char *path, int fd) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    code_file *file = allocate(sizeof *file);
    *file = (code_file){.next = files,
                        .identity = must(strdup(identity)),
                        .path = must(strdup(path)),
                        .name = text_clean(name, strlen(name), true),
                        .fd = fd};
    return files = file;
}

static int open_regular(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? open(path, O_RDONLY | O_CLOEXEC)
                                                             : -1;
}

static code_file *file_named(const char *path) {
    code_file *file = find_file(path);
    return file ? file : add_file(path, path, open_regular(path));
}

/* Opens the very file that is mapped, even in a container. One that an upgrade has since replaced
 * can be had if it is the executable, or if the caller is root. */
static int open_mapped(pid_t pid, const mapping *range, const char *path) {
    char way[PATH_MAX + 64], executable[PATH_MAX] = "";
    (void)snprintf(way, sizeof way, "/proc/%d/exe", (int)pid);
    if (readlink(way, executable, sizeof executable - 1) > 0 && strcmp(executable, path) == 0)
        return open_regular(way);
    (void)snprintf(way, sizeof way, "/proc/%d/root%s", (int)pid, path);
    int fd = open_regular(way);
    (void)snprintf(way, sizeof way, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, (int)pid,
                   range->start, range->end);
    return fd >= 0 ? fd : open_regular(way);
}

/* A line has the range, the permissions, the position, the device, the inode and the path. */
static void add_mapping(symbols *table, char *line) {
    mapping range;
    char *at;
    range.start = strtoull(line, &at, 16);
    range.end = strtoull(at + 1, &at, 16);
    if (strlen(at) < sizeof " r-xp" || at[3] != 'x')
        return;
    range.position = strtoull(at + strlen(" r-xp"), &at, 16);
    char *path = at + strcspn(at, "/[");
    path[strcspn(path, "\n")] = '\0';
    if (!*path)
        return;
    if (!(range.file = find_file(at))) {
        char *plain = must(strdup(path)), *mark = strstr(plain, DELETED);
        if (mark)
            *mark = '\0';
        range.file = add_file(at, plain, open_mapped(table->pid, &range, path));
        free(plain);
    }
    *VECTOR_PUSH(&table->mappings, mapping) = range;
}

static const mapping *mapping_at(const symbols *table, uint64_t address) {
    const mapping *ranges = VECTOR_ITEMS(&table->mappings, mapping);
    for (size_t i = 0; i < VECTOR_COUNT(&table->mappings, mapping); i++)
        if (address >= ranges[i].start && address < ranges[i].end)
            return &ranges[i];
    return NULL;
}

/* Keeps the mappings that it has, if the process has ended. */
static void read_mappings(symbols *table) {
    char path[64], *line = NULL;
    (void)snprintf(path, sizeof path, "/proc/%d/maps", (int)table->pid);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return;
    size_t capacity = 0;
    for (bool first = true; getline(&line, &capacity, maps) > 0; first = false) {
        if (first)
            table->mappings.used = 0;
        add_mapping(table, line);
    }
    free(line);
    (void)fclose(maps);
    table->read_at = rk__os_now();
}

symbols *symbols_of_process(pid_t pid) {
    symbols *table = allocate(sizeof *table);
    table->pid = pid;
    read_mappings(table);
    return table;
}

symbols *symbols_of_module(const char *path) {
    symbols *table = allocate(sizeof *table);
    table->only = file_named(path);
    return table;
}

void symbols_free(symbols *table) {
    if (!table)
        return;
    rk__vector_free(&table->mappings);
    rk__table_clear(&table->found);
    free(table);
}

static elf_module *elf_of(code_file *file) {
    if (file->fd >= 0)
        file->elf = module_open(file->fd, file->path);
    file->fd = -1;
    return file->elf;
}

static uint64_t offset_in(code_file *file, uint64_t position) {
    return elf_of(file) ? module_offset(file->elf, position) : position;
}

static const char *spell_place(const symbol *place) {
    size_t size = strlen(place->module) + sizeof "+0x0123456789abcdef";
    char *text = allocate(size);
    (void)snprintf(text, size, "%s%s0x%" PRIx64, place->module, *place->module ? "+" : "",
                   place->offset);
    return text;
}

static const symbol *find_in(code_file *file, uint64_t offset) {
    uint64_t *known = table_slot(&file->found, offset + 1);
    if (*known)
        return (const symbol *)*known;
    symbol *place = allocate(sizeof *place);
    *place = (symbol){.module = file->name, .offset = offset};
    if (elf_of(file))
        module_describe(file->elf, place);
    for (symbol *link = place; link; link = (symbol *)link->caller)
        if (!link->is_named)
            link->function = spell_place(link);
    *known = (uintptr_t)place;
    return place;
}

const symbol *symbols_find(symbols *table, uint64_t address) {
    address = rk__min(address, UINT64_MAX - 1); /* a key is one more */
    if (table->only)
        return find_in(table->only, address);
    uint64_t *known = table_slot(&table->found, address + 1);
    if (!*known) {
        if (!mapping_at(table, address) && rk__os_now() - table->read_at > REREAD_AFTER_NS)
            read_mappings(table);
        const mapping *range = mapping_at(table, address);
        code_file *file = range ? range->file : file_named("");
        *known = (uintptr_t)find_in(
            file, range ? offset_in(file, address - range->start + range->position) : address);
    }
    return (const symbol *)*known;
}

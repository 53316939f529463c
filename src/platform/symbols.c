/* symbols.c: finds the file behind an address in /proc/self/maps, and reads its ELF symbol table.
 *
 * dladdr would miss static functions, and takes the loader's lock. Here each mapping that has been
 * asked about gets a record, on a list that only grows; records and mapped files are never freed.
 * So a library that is unloaded keeps its names, even if another takes its addresses.
 *
 * The file may hold anything: every offset in it is checked before it is followed.
 */
#include "platform/symbols.h"

#include "platform/compiler.h"
#include "platform/cxx_names.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HINT_BITS = 11,
    LINE_BYTES = PATH_MAX + 128
};

typedef struct module {
    struct module *next;
    uintptr_t start, end;
    uintptr_t bias; /* an address, less the same place's address in the file's own tables */
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const char *strings; /* ends in a NUL */
    size_t strings_size;
    char name[NAME_MAX + 1];
    /* The index of the symbol last found for each hash of an address. Any value is safe, since it
     * is checked before use; so accesses are relaxed. */
    _Atomic uint32_t hints[1 << HINT_BITS];
} module;

static _Atomic(module *) modules;

/* The list of mappings */

typedef struct {
    uintptr_t start, end, offset;
    const char *path;
} mapping;

static uintptr_t parse_hex(const char **text) {
    uintptr_t value = 0;
    for (;; ++*text) {
        char c = **text;
        if (c >= '0' && c <= '9')
            value = value << 4 | (uintptr_t)(c - '0');
        else if (c >= 'a' && c <= 'f')
            value = value << 4 | (uintptr_t)(c - 'a' + 10);
        else
            return value;
    }
}

static const char *next_field(const char *text) {
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* A line reads "start-end permissions offset device inode path". */
static mapping parse_mapping(const char *line) {
    mapping found = {.start = parse_hex(&line)};
    line += *line == '-';
    found.end = parse_hex(&line);
    line = next_field(next_field(line));
    found.offset = parse_hex(&line);
    found.path = next_field(next_field(next_field(line)));
    return found;
}

/* The path in `*found` points into `line`. */
static bool find_mapping(uintptr_t address, char line[LINE_BYTES], mapping *found) {
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0)
        return false;
    *found = (mapping){0};
    size_t length = 0;
    char block[512];
    while (found->end <= address) {
        ssize_t got = read(maps, block, sizeof block);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            break;
        for (ssize_t i = 0; i < got && found->end <= address; i++) {
            if (block[i] == '\n') {
                line[length] = '\0';
                length = 0;
                *found = parse_mapping(line);
            } else if (length < LINE_BYTES - 1) {
                line[length++] = block[i];
            }
        }
    }
    close(maps);
    return found->start <= address && address < found->end && found->path[0] == '/';
}

/* The ELF file */

typedef struct {
    const char *bytes;
    size_t size;
} image;

/* The `count` items at `offset`, or null if they are misaligned or not all in the file. */
static const void *items_at(image file, uint64_t offset, uint64_t count, size_t item_size) {
    bool aligned = item_size == 1 || offset % sizeof(uint64_t) == 0;
    bool inside = offset <= file.size && count <= (file.size - offset) / item_size;
    return aligned && inside ? file.bytes + offset : NULL;
}

static image map_file(const char *path) {
    image file = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return file;
    struct stat info;
    if (fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode)) {
        void *bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (bytes != MAP_FAILED)
            file = (image){bytes, (size_t)info.st_size};
    }
    close(descriptor);
    return file;
}

/* Finds the segment that holds the byte at `offset` in the file. */
static bool read_bias(module *into, image file, const Elf64_Ehdr *header, uintptr_t offset) {
    const Elf64_Phdr *segments = items_at(file, header->e_phoff, header->e_phnum, sizeof *segments);
    for (size_t i = 0; segments && i < header->e_phnum; i++) {
        const Elf64_Phdr *segment = &segments[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            into->bias -= segment->p_vaddr - segment->p_offset;
            return true;
        }
    }
    return false;
}

static bool read_table(module *into, image file, const Elf64_Ehdr *header, uint32_t type) {
    const Elf64_Shdr *sections = items_at(file, header->e_shoff, header->e_shnum, sizeof *sections);
    for (size_t i = 0; sections && i < header->e_shnum; i++) {
        const Elf64_Shdr *table = &sections[i];
        if (table->sh_type != type || table->sh_link >= header->e_shnum)
            continue;
        const Elf64_Shdr *names = &sections[table->sh_link];
        size_t count = table->sh_size / sizeof(Elf64_Sym);
        const Elf64_Sym *symbols = items_at(file, table->sh_offset, count, sizeof *symbols);
        const char *strings = items_at(file, names->sh_offset, names->sh_size, 1);
        if (!symbols || !strings || names->sh_size == 0 || strings[names->sh_size - 1] != '\0')
            continue;
        into->symbols = symbols;
        into->symbol_count = count;
        into->strings = strings;
        into->strings_size = names->sh_size;
        return true;
    }
    return false;
}

static bool read_symbols(module *into, image file, uintptr_t offset) {
    const Elf64_Ehdr *header = items_at(file, 0, 1, sizeof *header);
    return header && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && read_bias(into, file, header, offset) &&
           (read_table(into, file, header, SHT_SYMTAB) ||
            read_table(into, file, header, SHT_DYNSYM));
}

/* Modules */

/* The running program can be opened even after its file has been replaced. */
static const char *openable_path(const char *path) {
    static const char program[] = "/proc/self/exe";
    char target[512];
    size_t length = strlen(path);
    bool same = readlink(program, target, sizeof target) == (ssize_t)length &&
                memcmp(target, path, length) == 0;
    return same && access(path, F_OK) != 0 ? program : path;
}

/* Threads that race here each add a record, which wastes a little and harms nothing. */
static RK_COLD module *add_module(uintptr_t address) {
    char line[LINE_BYTES];
    mapping found;
    if (!find_mapping(address, line, &found))
        return NULL;
    module *added =
        mmap(NULL, sizeof *added, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (added == MAP_FAILED)
        return NULL;
    added->start = found.start;
    added->end = found.end;
    added->bias = found.start - found.offset;
    const char *name = strrchr(found.path, '/') + 1;
    memcpy(added->name, name, strnlen(name, sizeof added->name - 1));

    image file = map_file(openable_path(found.path));
    if (file.bytes && !read_symbols(added, file, address - added->bias))
        munmap((void *)file.bytes, file.size);

    /* Release publishes the record to the acquire in module_of. We never follow `next` here. */
    added->next = atomic_load_explicit(&modules, memory_order_relaxed);
    while (!atomic_compare_exchange_weak_explicit(&modules, &added->next, added,
                                                  memory_order_release, memory_order_relaxed)) {
    }
    return added;
}

static module *module_of(uintptr_t address) {
    for (module *m = atomic_load_explicit(&modules, memory_order_acquire); m; m = m->next)
        if (m->start <= address && address < m->end)
            return m;
    int saved_errno = errno;
    module *added = add_module(address);
    errno = saved_errno;
    return added;
}

static bool symbol_holds(const module *m, size_t index, uintptr_t place) {
    const Elf64_Sym *symbol = &m->symbols[index];
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    return place - symbol->st_value < rk__max(symbol->st_size, 1) &&
           (type == STT_FUNC || type == STT_OBJECT) && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_name < m->strings_size;
}

static const Elf64_Sym *symbol_at(module *m, uintptr_t place) {
    _Atomic uint32_t *hint = &m->hints[place * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HINT_BITS)];
    size_t index = atomic_load_explicit(hint, memory_order_relaxed);
    if (index >= m->symbol_count || !symbol_holds(m, index, place)) {
        for (index = 0; index < m->symbol_count && !symbol_holds(m, index, place);)
            index++;
        if (index == m->symbol_count)
            return NULL;
        atomic_store_explicit(hint, (uint32_t)index, memory_order_relaxed);
    }
    return &m->symbols[index];
}

static const char *name_of(const module *m, const Elf64_Sym *symbol) {
    return symbol->st_name < m->strings_size ? m->strings + symbol->st_name : "";
}

/* Whose code it is */

static bool is_local_of_a_file(const Elf64_Sym *symbol) {
    return ELF64_ST_BIND(symbol->st_info) == STB_LOCAL &&
           ELF64_ST_TYPE(symbol->st_info) != STT_FILE;
}

/* The local symbols of an object file lie together, after one that names its source. An object that
 * link-time optimisation has merged from many sources is named after none, and is not ours alone.
 */
static bool is_of_marked_file(const module *m, const Elf64_Sym *symbol) {
    while (symbol > m->symbols && is_local_of_a_file(symbol))
        symbol--;
    const char *extension = strrchr(name_of(m, symbol), '.');
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FILE || !extension || strcmp(extension, ".c") != 0)
        return false;
    while (++symbol < m->symbols + m->symbol_count && is_local_of_a_file(symbol))
        if (strcmp(name_of(m, symbol), RK_LIBRARY_MARK) == 0)
            return true;
    return false;
}

rk__code_owner rk__code_owner_of(const void *address) {
    module *m = module_of((uintptr_t)address);
    const Elf64_Sym *symbol = m ? symbol_at(m, (uintptr_t)address - m->bias) : NULL;
    if (!symbol)
        return RK_CODE_FOREIGN;
    rk__code_owner owner = rk__code_owner_by_name(name_of(m, symbol));
    return owner == RK_CODE_FOREIGN && is_of_marked_file(m, symbol) ? RK_CODE_PRIVATE : owner;
}

/* Text */

typedef struct {
    char *at;
    size_t room;
} writer;

static void put(writer *out, const char *text, size_t length) {
    length = rk__min(length, out->room);
    memcpy(out->at, text, length);
    out->at += length;
    out->room -= length;
}

static void put_hex(writer *out, uintptr_t value) {
    char digits[2 * sizeof value];
    size_t first = sizeof digits;
    do {
        digits[--first] = "0123456789abcdef"[value % 16];
        value /= 16;
    } while (value > 0);
    put(out, "0x", 2);
    put(out, digits + first, sizeof digits - first);
}

static void put_offset(writer *out, const module *m, uintptr_t address) {
    if (m) {
        put(out, m->name, strlen(m->name));
        put(out, "+", 1);
    }
    put_hex(out, m ? address - m->bias : address);
}

static void put_function(writer *out, const char *symbol) {
    size_t length = strcspn(symbol, "."); /* without a compiler's ".cold" or ".isra.0" */
    if (rk__cxx_decode(symbol, length, out->at, out->room + 1)) {
        length = strlen(out->at);
        out->at += length;
        out->room -= length;
    } else {
        put(out, symbol, length);
    }
}

static size_t describe(uintptr_t address, bool with_offset, char *buffer, size_t size) {
    if (size == 0)
        return 0;
    writer out = {buffer, size - 1};
    module *m = module_of(address);
    const Elf64_Sym *symbol = m ? symbol_at(m, address - m->bias) : NULL;
    if (!symbol) {
        put_offset(&out, m, address);
    } else {
        put_function(&out, name_of(m, symbol));
        if (with_offset) {
            put(&out, " (", 2);
            put_offset(&out, m, address);
            put(&out, ")", 1);
        }
    }
    *out.at = '\0';
    return (size_t)(out.at - buffer);
}

size_t rk__symbol_name(const void *address, char *buffer, size_t size) {
    return describe((uintptr_t)address, false, buffer, size);
}

size_t rk__symbol_place(const void *address, char *buffer, size_t size) {
    return describe((uintptr_t)address, true, buffer, size);
}

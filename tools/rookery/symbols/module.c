/* module.c: reads symbol tables and DWARF, through libdw. */
#include "symbols/module.h"

#include "platform/cxx_names.h"
#include "support.h"
#include "text.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef RK_HAVE_LIBDW

elf_module *module_open(int fd, const char *path) {
    static bool has_warned;
    if (!has_warned)
        warning("this build has no libdw, so it cannot name the functions in %s", path);
    has_warned = true;
    close(fd);
    return NULL;
}

uint64_t module_offset(elf_module *module, uint64_t position) {
    (void)module;
    return position;
}

void module_describe(elf_module *module, symbol *place) {
    (void)module;
    (void)place;
}

#else

#include <dwarf.h>
#include <elfutils/libdwfl.h>

typedef struct {
    uint64_t start, size;
    const char *name;
} function_range;

struct elf_module {
    Dwfl *session;
    Dwfl_Module *file;
    rk__vector functions; /* of function_range, by start: libdw's own search is linear */
};

/* Of several names for one function, that with the fewest leading underscores comes last. */
static int compare_functions(const void *left, const void *right) {
    const function_range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (int)strspn(b->name, "_") - (int)strspn(a->name, "_");
}

static void list_functions(elf_module *module) {
    for (int i = 0, count = dwfl_module_getsymtab(module->file); i < count; i++) {
        GElf_Sym entry;
        GElf_Addr start;
        const char *name =
            dwfl_module_getsym_info(module->file, i, &entry, &start, NULL, NULL, NULL);
        if (name && GELF_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_size > 0)
            *VECTOR_PUSH(&module->functions, function_range) =
                (function_range){start, entry.st_size, name};
    }
    VECTOR_SORT(&module->functions, function_range, compare_functions);
}

elf_module *module_open(int fd, const char *path) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo};
    unsetenv("DEBUGINFOD_URLS"); /* or libdw would wait for downloads */
    Dwfl *session = must(dwfl_begin(&callbacks));
    Dwfl_Module *file = dwfl_report_elf(session, path, path, fd, 0, true);
    if (!file) {
        close(fd);
        dwfl_end(session);
        return NULL;
    }
    dwfl_report_end(session, NULL, NULL);
    elf_module *module = allocate(sizeof *module);
    *module = (elf_module){.session = session, .file = file};
    list_functions(module);
    return module;
}

uint64_t module_offset(elf_module *module, uint64_t position) {
    GElf_Addr bias;
    GElf_Phdr segment;
    Elf *elf = dwfl_module_getelf(module->file, &bias);
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && position - segment.p_offset < segment.p_filesz)
            return segment.p_vaddr + (position - segment.p_offset);
    return position;
}

static const char *function_at(const elf_module *module, uint64_t offset) {
    const function_range *functions = VECTOR_ITEMS(&module->functions, function_range);
    size_t low = 0, high = VECTOR_COUNT(&module->functions, function_range);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (functions[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    bool holds = low > 0 && offset - functions[low - 1].start < functions[low - 1].size;
    return holds ? functions[low - 1].name : NULL;
}

static bool is_mangled(const char *name) {
    return name && strncmp(name, "_Z", 2) == 0;
}

/* The C++ library is loaded only for a program that uses it, so the command does not need it. */
static char *demangle(const char *name) {
    static void *library;
    if (!library && !(library = dlopen("libstdc++.so.6", RTLD_LAZY)))
        return NULL;
    char *(*decode)(const char *, char *, size_t *, int *) = dlsym(library, "__cxa_demangle");
    return decode ? decode(name, NULL, NULL, NULL) : NULL;
}

/* Leaves out a version, the suffixes of a compiler's copies, such as ".isra.0" and ".cold", and the
 * types in a C++ name. */
static void set_function(symbol *place, const char *name) {
    if (!name)
        return;
    char *plain = must(strndup(name, strcspn(name, ".@")));
    char *decoded = is_mangled(plain) ? demangle(plain) : NULL;
    const char *whole = decoded ? decoded : plain;
    char *brief = allocate(strlen(whole) + 1);
    rk__cxx_shorten(whole, brief);
    place->function = text_clean(brief, strlen(brief), true);
    place->is_named = true;
    free(brief);
    free(decoded);
    free(plain);
}

static void set_source(symbol *place, const char *file, unsigned line) {
    place->file = file ? text_clean(file, strlen(file), true) : NULL;
    place->line = line;
}

/* Clang writes no index of addresses, which libdw relies on; then each unit has to be asked. */
static Dwarf_Die *unit_at(const elf_module *module, uint64_t offset, Dwarf_Addr *bias) {
    Dwarf_Die *unit = dwfl_module_addrdie(module->file, offset, bias);
    if (unit && dwarf_haspc(unit, offset - *bias) == 1)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module->file, unit, bias));)
        if (dwarf_haspc(unit, offset - *bias) == 1)
            break;
    return unit;
}

static const char *name_of(Dwarf_Die *function) {
    Dwarf_Attribute attribute;
    const char *linked =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    return is_mangled(linked) ? linked : dwarf_diename(function);
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number : 0;
}

/* Names `place` after the function that `call` has inlined, and returns the place of the call. */
static symbol *add_caller(symbol *place, Dwarf_Die *unit, Dwarf_Die *call) {
    symbol *caller = allocate(sizeof *caller);
    *caller = (symbol){.module = place->module, .offset = place->offset};
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
        set_source(caller, dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL),
                   (unsigned)number_of(call, DW_AT_call_line));
    set_function(place, name_of(call));
    place->caller = caller;
    return caller;
}

/* Follows the inlined calls at `address` outwards, and returns the last. */
static symbol *add_callers(symbol *place, Dwarf_Die *unit, Dwarf_Addr address) {
    Dwarf_Die *innermost = NULL, *scopes = NULL;
    int count = dwarf_getscopes(unit, address, &innermost) > 0
                    ? dwarf_getscopes_die(innermost, &scopes)
                    : 0;
    for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++)
        if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine)
            place = add_caller(place, unit, &scopes[i]);
    free(innermost);
    free(scopes);
    return place;
}

void module_describe(elf_module *module, symbol *place) {
    Dwarf_Addr bias;
    Dwarf_Die *unit = unit_at(module, place->offset, &bias);
    if (unit) {
        Dwarf_Line *row = dwarf_getsrc_die(unit, place->offset - bias);
        int line;
        if (row && dwarf_lineno(row, &line) == 0)
            set_source(place, dwarf_linesrc(row, NULL, NULL), (unsigned)line);
        place = add_callers(place, unit, place->offset - bias);
    }
    set_function(place, function_at(module, place->offset));
}

#endif

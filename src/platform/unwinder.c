/* unwinder.c: glibc's _dl_find_object, for musl.
 *
 * Debian's musl-gcc links an unwinder that was built for glibc, and which calls that function to
 * find the tables of the module that holds an address.
 */
#include "platform/unwinder.h"

#include <link.h>

#ifndef __GLIBC__
/* The leading fields of glibc's structure. */
struct dl_find_object {
    unsigned long long flags;
    uintptr_t start, end;
    void *link_map;
    uintptr_t eh_frame_header;
};

typedef struct {
    uintptr_t address;
    struct dl_find_object found;
} object_search;

static int match_object(struct dl_phdr_info *module, size_t size, void *data) {
    (void)size;
    object_search *search = data;
    struct dl_find_object object = {.start = UINTPTR_MAX};
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            object.eh_frame_header = start;
        if (segment->p_type == PT_LOAD) { /* these come in ascending order */
            object.start = start < object.start ? start : object.start;
            object.end = start + segment->p_memsz;
        }
    }
    search->found = object;
    return search->address >= object.start && search->address < object.end;
}

__attribute__((weak)) int _dl_find_object(void *address, struct dl_find_object *result) {
    object_search search = {.address = (uintptr_t)address};
    if (!dl_iterate_phdr(match_object, &search))
        return -1;
    *result = search.found;
    return 0;
}
#endif

/* module.h: what one executable or library says about its code. */
#ifndef TOOL_SYMBOLS_MODULE_H
#define TOOL_SYMBOLS_MODULE_H

#include "symbols.h"

typedef struct elf_module elf_module;

/* Reads the file at `fd`, which it takes over. Separate debugging information is looked for by
 * build id and beside `path`. Null if the file is not ELF. */
elf_module *module_open(int fd, const char *path);

/* The offset that addr2line takes, for the byte at `position` in the file. */
uint64_t module_offset(elf_module *module, uint64_t position);

/* Fills in what the module knows of `place->offset`. */
void module_describe(elf_module *module, symbol *place);

#endif

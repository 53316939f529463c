/* symbols.h: the function, file and line of an address in another program.
 *
 * Names come from the program's files on disk. The program is never stopped, and no server is
 * asked.
 */
#ifndef TOOL_SYMBOLS_H
#define TOOL_SYMBOLS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A place in the code. It lasts until the command ends, and its texts are printable. */
typedef struct symbol {
    const char *function; /* "module+0xoffset" or a bare address, unless `is_named` */
    bool is_named;
    const char *file; /* null without debugging information */
    unsigned line;
    const char *module;          /* the last part of its file's name; empty if it is in no file */
    uint64_t offset;             /* in the module, as addr2line takes it */
    const struct symbol *caller; /* the call that `function` is inlined at, or null */
} symbol;

typedef struct symbols symbols;

/* For the addresses of a live OS process. They can still be looked up after it has ended. */
symbols *symbols_of_process(pid_t pid);

/* For offsets in one executable or library. */
symbols *symbols_of_module(const char *path);

/* `address` lies inside an instruction: for a call, it is the return address less one. */
const symbol *symbols_find(symbols *table, uint64_t address);

void symbols_free(symbols *table);

#endif

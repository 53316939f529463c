/* symbols.h: the names of functions, from their addresses.
 *
 * Any thread may call these, also a reporter of faults: there they take no lock, and call neither
 * malloc nor stdio. They keep `errno`, and never read the address itself. The first look-up in a
 * module takes about 5 KiB of stack. C++ names are as in cxx_names.h. Those that write text add
 * a NUL unless `size` is zero, cut what does not fit, and return the length written.
 */
#ifndef RK_PLATFORM_SYMBOLS_H
#define RK_PLATFORM_SYMBOLS_H

#include <stddef.h>
#include <string.h>

/* The function that holds `address`, static or not. Failing that `module+0xoffset`, with the offset
 * that addr2line takes; failing that, the address in hexadecimal. */
size_t rk__symbol_name(const void *address, char *buffer, size_t size);

/* The same, but `name (module+0xoffset)` where both are known. */
size_t rk__symbol_place(const void *address, char *buffer, size_t size);

typedef enum {
    RK_CODE_FOREIGN, /* the program's, another library's, or with no name */
    RK_CODE_PUBLIC,  /* a function of the runtime's API */
    RK_CODE_PRIVATE  /* any other function of the runtime */
} rk__code_owner;

rk__code_owner rk__code_owner_of(const void *address);

/* Judges by the prefix alone, and so takes a static function of the runtime for foreign. */
static inline rk__code_owner rk__code_owner_by_name(const char *name) {
    if (strncmp(name, "rk_", 3) != 0)
        return RK_CODE_FOREIGN;
    return name[3] == '_' ? RK_CODE_PRIVATE : RK_CODE_PUBLIC;
}

static inline const char *rk__without_private_prefix(const char *name) {
    return rk__code_owner_by_name(name) == RK_CODE_PRIVATE ? name + strlen("rk__") : name;
}

#endif

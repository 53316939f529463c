/* symbols.h: the names of functions, from their addresses.
 *
 * Any thread may call these, also a reporter of faults: there they take no lock, and call neither
 * malloc nor stdio. They keep `errno`, and never read the address itself. The first look-up in a
 * module takes about 5 KiB of stack. C++ names are as in cxx_names.h. Both write a NUL unless
 * `size` is zero, cut what does not fit, and return the length written.
 */
#ifndef RK_PLATFORM_SYMBOLS_H
#define RK_PLATFORM_SYMBOLS_H

#include <stddef.h>

/* The function that holds `address`, static or not. Failing that `module+0xoffset`, with the offset
 * that addr2line takes; failing that, the address in hexadecimal. */
size_t rk__symbol_name(const void *address, char *buffer, size_t size);

/* The same, but `name (module+0xoffset)` where both are known. */
size_t rk__symbol_place(const void *address, char *buffer, size_t size);

#endif

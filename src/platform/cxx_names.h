/* cxx_names.h: the names of C++ functions, short and readable, such as `shop::cart::add`. */
#ifndef RK_PLATFORM_CXX_NAMES_H
#define RK_PLATFORM_CXX_NAMES_H

#include <stdbool.h>
#include <stddef.h>

/* Copies a demangled name without its return type, template arguments and parameters. `name` has
 * room for all of `function`. */
void rk__cxx_shorten(const char *function, char *name);

/* Writes the short name for the first `length` bytes of `symbol`, cut to `size`, which is not 0.
 * False if that is no C++ name, or cannot be decoded here and now. Keeps `errno`.
 *
 * A name that is made of identifiers alone is always decoded. Others, such as those of templates
 * and lambdas, take the C++ library, which calls malloc and needs much stack. So they are left
 * alone while a fault is being reported, and if `rk__cxx_stack_room` is null or says too little. */
bool rk__cxx_decode(const char *symbol, size_t length, char *name, size_t size);

/* Set by the runtime: how many bytes of stack the caller has left. */
extern size_t (*_Atomic rk__cxx_stack_room)(void);

#endif

/* library.h: the libraries that are loaded, and their functions. All are loaded before the node
 * starts, so nothing here needs a lock. */
#ifndef RK_NIF_LIBRARY_H
#define RK_NIF_LIBRARY_H

#include "interface.h"

#include <stdatomic.h>

typedef struct rk__nif_library {
    struct rk__nif_library *next;
    const ErlNifEntry *entry;
    rk_term module;
    void *private_data;
    bool is_loading;
    bool delays_halt;
    void (*on_halt)(void *private_data);
    _Atomic size_t running; /* its functions that are under way; counted only if it delays a halt */
} rk__nif_library;

/* These three end the OS process if they fail. */

/* Prints the functions of the library at `path`, and does not run its `load`. */
void rk__nif_list(const char *path);

/* Opens a library and runs its `load` with `info`. Yields. */
void rk__nif_load(rk_proc *self, const char *path, rk_term info);

/* Does for each library what the VM does as it halts. Yields. */
void rk__nif_halt(rk_proc *self);

/* The function of that name, which may be any terms, and its library; or null. */
const ErlNifFunc *rk__nif_find(rk_term module, rk_term name, size_t arity,
                               rk__nif_library **library);

/* These go around each run of a library's function. False means that the program is halting, and
 * the function may not start. */
bool rk__nif_function_begins(rk__nif_library *library);
void rk__nif_function_ends(rk__nif_library *library);

#endif

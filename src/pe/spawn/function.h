/* function.h: the names under which functions cross PEs. */
#ifndef RK_PE_SPAWN_FUNCTION_H
#define RK_PE_SPAWN_FUNCTION_H

#include "rookery/pe.h"

/* The name of `fn`, an atom. If it has none, ends the running process with a `badarg` of the public
 * function `caller`. */
rk_term rk__function_name(const char *caller, rk_any_fn *fn);

/* The function that `name`, which may be any term, stands for on this PE; or null. */
rk_any_fn *rk__function_named(rk_term name);

#endif

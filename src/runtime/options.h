/* options.h: the runtime's options, from a struct and from the environment. */
#ifndef RK_RUNTIME_OPTIONS_H
#define RK_RUNTIME_OPTIONS_H

#include "rookery/runtime.h"

/* Fills `settled` from `given`, which may be null, then from the environment, then with defaults;
 * but `schedulers` stays zero, as its default depends on the PEs.
 * On failure `error` names the option or the variable, and says what it accepts. */
bool rk__options_settle(const rk_options *given, rk_options *settled, char *error, size_t size);

/* The variable of each option in turn, and then null. */
const char *rk__option_variable(size_t index);

#endif

/* variables.h: warnings about `ROOKERY_*` variables that would silently do nothing. */
#ifndef RK_RUNTIME_VARIABLES_H
#define RK_RUNTIME_VARIABLES_H

#include "rookery/runtime.h"

/* Call once the log and telemetry have started. */
void rk__warn_of_idle_variables(const rk_options *settled);

#endif

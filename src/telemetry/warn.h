/* warn.h: how telemetry tells of its own troubles, which never stop the program. */
#ifndef RK_TELEMETRY_WARN_H
#define RK_TELEMETRY_WARN_H

#include "platform/compiler.h"

/* Reports one line through the runtime's hook. Keeps errno. */
RK_PRINTF(1, 2) void rk__telemetry_warn(const char *format, ...);

/* Why a plinth's function has just returned `status`. */
const char *rk__plinth_problem(rk_status status);

#endif

/* warn.c: the wording of telemetry's warnings. */
#include "telemetry/warn.h"

#include "telemetry/control.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void rk__telemetry_warn(const char *format, ...) {
    int saved = errno;
    char line[512] = "telemetry: ";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line + strlen(line), sizeof line - strlen(line), format, arguments);
    va_end(arguments);
    if (rk__telemetry_setup.warn)
        rk__telemetry_setup.warn(line);
    errno = saved;
}

const char *rk__plinth_problem(rk_status status) {
#define MEANING(constant, value, name, meaning) [value] = meaning,
    static const char *const meanings[] = {RK__STATUSES(MEANING)};
    if (status == RK_SYSTEM)
        return strerror(errno);
    return (size_t)status < RK_COUNT_OF(meanings) ? meanings[status] : "the plinth failed";
}

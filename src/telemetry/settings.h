/* settings.h: the options and the environment, checked and reduced to what is to be done. */
#ifndef RK_TELEMETRY_SETTINGS_H
#define RK_TELEMETRY_SETTINGS_H

#include "rookery/telemetry.h"

#include <limits.h>

typedef struct {
    uint32_t mask;
    size_t recorder;
    int signal;
    rk_plinth plinth;
    bool file_is_named; /* or else `file` is the default */
    bool tether_is_default;
    char file[PATH_MAX];   /* with %p and the PE's number filled in */
    char tether[PATH_MAX]; /* the same; empty for none */
} rk__telemetry_settings;

rk_status rk__telemetry_settle(rk__telemetry_settings *settings,
                               const rk_telemetry_options *options, char *error, size_t error_size);

#endif

/* variables.c: an unknown name is a warning and no error, since it may be a later release's. */
#include "runtime/variables.h"

#include "platform/compiler.h"
#include "process/log/log.h"
#include "runtime/options.h"
#include "util/setting.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "ROOKERY_"

enum {
    LONGEST_NAME = 63,
    NEAR_ENOUGH = 3 /* edits */
};

/* The variables that are read elsewhere than in options.c. */
static const char *const others[] = {
    PREFIX "TELEMETRY",          PREFIX "TELEMETRY_FILE",   PREFIX "TELEMETRY_TETHER",
    PREFIX "TELEMETRY_RECORDER", PREFIX "TELEMETRY_SIGNAL", PREFIX "COOKIE",
    PREFIX "TICKTIME",           PREFIX "STOP_ON_EOF",      PREFIX "MPI_MODULE",
    PREFIX "PE_TICKET",          PREFIX "NO_INSTALL",       PREFIX "PARENT",
    PREFIX "SEED_PLAN",          PREFIX "SEED_JOURNAL",     PREFIX "PEERS"};

/* Null past the last. */
static const char *known_name(size_t index) {
    return index < RK_COUNT_OF(others) ? others[index]
                                       : rk__option_variable(index - RK_COUNT_OF(others));
}

/* Levenshtein's distance, a row at a time. */
static size_t edits_between(const char *known, const char *name) {
    size_t row[LONGEST_NAME + 1], length = strlen(name);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *known; known++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (*known != name[j - 1]);
            diagonal = row[j];
            row[j] = rk__min(replaced, 1 + rk__min(row[j], row[j - 1]));
        }
    }
    return row[length];
}

static void warn_if_unknown(const char *name) {
    const char *nearest = NULL;
    size_t fewest = NEAR_ENOUGH + 1;
    for (size_t i = 0; known_name(i); i++) {
        size_t edits = edits_between(known_name(i), name);
        if (edits < fewest) {
            fewest = edits;
            nearest = known_name(i);
        }
    }
    if (!nearest)
        rk__logf(RK_LOG_WARNING, RK_NONE, "%s is no option, and is ignored", name);
    else if (fewest > 0)
        rk__logf(RK_LOG_WARNING, RK_NONE, "%s is no option, and is ignored; did you mean %s?", name,
                 nearest);
}

static bool file_awaits_a_kind(const rk_options *settled) {
    return rk__variable(PREFIX "TELEMETRY_FILE") && !rk__variable(PREFIX "TELEMETRY") &&
           !rk__variable(PREFIX "TELEMETRY_TETHER") && !settled->telemetry.tether &&
           rk_telemetry_mask() == 0;
}

void rk__warn_of_idle_variables(const rk_options *settled) {
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0)
            continue;
        char name[LONGEST_NAME + 1];
        (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        if (rk__variable(name))
            warn_if_unknown(name);
    }
    if (file_awaits_a_kind(settled))
        rk__logf(RK_LOG_WARNING, RK_NONE,
                 "ROOKERY_TELEMETRY_FILE is set, but nothing is recorded until a kind of event is "
                 "on; try ROOKERY_TELEMETRY=all");
    if (rk__variable(PREFIX "SEED_PLAN") && !settled->seed)
        rk__logf(RK_LOG_WARNING, RK_NONE, "ROOKERY_SEED_PLAN does nothing without ROOKERY_SEED");
    if (settled->seed_kills && !settled->seed)
        rk__logf(RK_LOG_WARNING, RK_NONE, "ROOKERY_SEED_KILLS does nothing without ROOKERY_SEED");
}

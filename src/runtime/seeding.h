/* seeding.h: putting a runtime into seeded mode. */
#ifndef RK_RUNTIME_SEEDING_H
#define RK_RUNTIME_SEEDING_H

#include "rookery/runtime.h"

/* Each does nothing unless the options have a seed. Starting comes before telemetry does. */
void rk__seeding_start(const rk_options *options);
void rk__seeding_stop(void);

/* Exempts a process from random kills. */
void rk__seeding_spare(rk_term pid);

#endif

/* seeding.h: putting a runtime into seeded mode. */
#ifndef RK_RUNTIME_SEEDING_H
#define RK_RUNTIME_SEEDING_H

#include "rookery/runtime.h"

/* Each does nothing unless the options have a seed. Starting comes before telemetry does, and
 * fails, with a message, if the plan or the journal cannot be used. */
bool rk__seeding_start(rk_runtime *runtime, char *error, size_t size);
void rk__seeding_stop(void);

/* Logs the plan's entries that the run never came to. The schedulers have stopped, and the log has
 * not. */
void rk__seeding_warn_of_unused_plan(void);

/* Exempts a process from random kills. */
void rk__seeding_spare(rk_term pid);

#endif

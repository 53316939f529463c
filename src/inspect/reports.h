/* reports.h: what the runtime logs by itself about processes that are stuck. */
#ifndef RK_INSPECT_REPORTS_H
#define RK_INSPECT_REPORTS_H

#include "platform/compiler.h"

/* cycles.c */

/* The `patrol` of rk__sched_hooks: logs each cycle of waits on this PE that has lasted a second. */
bool rk__cycles_patrol(void);

/* Forgets what the patrols have found. The janitor has stopped. */
void rk__cycles_stop(void);

/* stretches.c */

/* The `long_stretch` of rk__sched_hooks. Another thread takes the backtrace, and logs the entry. */
void rk__report_long_stretch(uint64_t id, int64_t ns);

/* Waits until those that have been reported are logged. Later ones get no backtrace. */
void rk__stretch_log_stop(void);
void rk__stretch_log_start(void);

/* deadlock.c */

/* Logs `headline`, any cycles, and what each process is doing or waiting for. Returns how many
 * processes there are, and with none logs nothing. */
RK_COLD size_t rk__report_processes(const char *headline);

#endif

/* reports.h: what the runtime logs by itself about processes that are stuck. */
#ifndef RK_INSPECT_REPORTS_H
#define RK_INSPECT_REPORTS_H

#include "inspect/observe.h"
#include "platform/os.h"

#define RK_CYCLE_LASTS_NS RK_NS_PER_SECOND /* before it is logged */

/* cycles.c */

/* The `patrol` of rk__sched_hooks: looks for cycles of waits, and logs those that last. */
bool rk__cycles_patrol(void);

/* Forgets what the patrols have found. The janitor has stopped. */
void rk__cycles_stop(void);

/* probes.c */

/* Follows the waits from a local process through other PEs, and logs any cycle. Any thread may
 * call.
 */
void rk__probe_start(rk_term pid);

/* The errand for a probe that has arrived. */
void rk__probe_follow(void *data, size_t size);

/* stretches.c */

/* The `long_stretch` of rk__sched_hooks. An errand takes the backtrace, and logs the entry. */
void rk__report_long_stretch(uint64_t id, int64_t ns);

/* deadlock.c */

typedef struct {
    int64_t pe;
    rk__snapshot_row row; /* with its label */
} rk__cycle_member;

/* Each member waits for the next. The first is a local process. */
void rk__log_cycle(const rk__cycle_member *members, size_t count);

/* Logs `headline`, any cycles, and what each process is doing or waiting for. Returns how many
 * processes there are, and with none logs nothing. */
RK_COLD size_t rk__report_processes(const char *headline);

#endif

/* report.h: what the runtime says in the log about processes. No lock of a process may be held. */
#ifndef RK_PROCESS_LOG_REPORT_H
#define RK_PROCESS_LOG_REPORT_H

#include "process/process.h"

/* What has gone wrong since the OS process began. Relaxed: they are statistics. */
typedef struct {
    _Atomic uint64_t crashes, restarts;
    _Atomic uint64_t give_ups; /* supervisors that have passed their intensity */
} rk__incident_counts;

extern __attribute__((visibility("hidden"))) rk__incident_counts rk__incidents;

/* Logs the pid and name of `self`, `reason`, its last message and a backtrace. `where` may be null.
 * Unless `heap_usable`, it allocates nothing, and so has no fields. */
RK_COLD void rk__report_crash(rk_proc *self, rk_term reason, const char *where, bool heap_usable);

RK_COLD void rk__report_mailbox(rk_term pid, size_t length);
RK_COLD void rk__report_out_of_stacks(uint64_t id, size_t count, const char *bound_by);
RK_COLD void rk__report_out_of_threads(const char *limit, size_t kept, size_t busy);
RK_COLD void rk__report_stack_stall(uint64_t id, uint64_t holder);

/* An rk__fault_reporter. */
void rk__report_fault(const char *signal_name, const void *address);

#endif

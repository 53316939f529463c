/* probes.h: looking at a running runtime from a test. */
#ifndef TESTS_SUPPORT_PROBES_H
#define TESTS_SUPPORT_PROBES_H

#include <rookery.h>

RK_BEGIN_DECLS

rk_process_stats stats_of(rk_proc *self, rk_term pid);
rk_runtime_stats runtime_stats(rk_proc *self);

/* Sleeps in short steps until `condition` holds. The test's timeout catches one that never does. */
#define wait_until(self, condition)                                                                \
    while (!(condition))                                                                           \
    rk_sleep(self, RK_MILLIS(1))

/* Waits until the process `pid` waits. */
void wait_until_blocked(rk_proc *self, rk_term pid);

/* A figure from the OS process's status file, such as "VmRSS". */
long status_figure(const char *key);

/* Whether the tests were built to run under an emulator, whose own memory is in those figures. */
bool under_emulation(void);

/* Overwrites the stack below the caller, so that no stale word there keeps garbage alive. */
void scrub_stack(void);

/* A resource that counts in `tokens_alive` until it is destroyed. */
rk_term new_token(rk_proc *self, size_t weight);
long tokens_alive(void);

/* The list of the integers from 1 to `count`, and the sum of a list of integers. */
rk_term count_to(rk_proc *self, long count);
long sum_of(rk_term list);

/* Bodies of processes: one waits until it is killed, and one sends `T` back for `{From, T}`. */
void wait_for_ever(rk_proc *self, rk_term arg);
void echo_server(rk_proc *self, rk_term arg);

RK_END_DECLS

#endif

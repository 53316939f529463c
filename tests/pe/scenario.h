/* scenario.h: tests that hold however many PEs there are, and whatever joins them.
 *
 * Each runs as a process on PE 0, in programs/scenarios.c. When it has ended, the port tables of
 * every PE must come to be empty.
 */
#ifndef TESTS_PE_SCENARIO_H
#define TESTS_PE_SCENARIO_H

#include "support/harness.h"

typedef struct {
    const char *name;
    void (*run)(rk_proc *self);
} scenario;

#define SCENARIO(name)                                                                             \
    { #name, name }

/* Each ends with a zeroed row. */
extern const scenario signal_scenarios[], packing_scenarios[], placeholder_scenarios[],
    stream_scenarios[], worker_scenarios[], bound_scenarios[];

/* The whole of `main`. The list of groups ends with a null pointer.
 *
 *     PROGRAM [PATTERN...]   runs the scenarios whose names match a shell pattern, or all
 *     PROGRAM --list         names them
 */
int run_scenarios(int argc, char **argv, const scenario *const *all);

/* Long enough for a loaded machine; only a failure takes that long. */
#define PATIENCE RK_SECONDS(40)

/* PE `n`, or one that stands in for it where there are fewer. */
static inline rk_pe far(int n) {
    return n % rk_pe_count();
}

/* Whether ROOKERY_STRESS is set, so that sizes should be small. */
bool is_stressed(void);

/* These fail the test if nothing comes. */
rk_term next_message(rk_proc *self);
rk_term value_of(rk_proc *self, rk_term placeholder);
rk_term next_of(rk_proc *self, rk_term stream);
rk_term down_reason(rk_proc *self, rk_term monitor);

/* The status of reading `placeholder`, as a stream if it is one. */
rk_status end_of(rk_proc *self, rk_term placeholder);

rk_port_stats ports_of(rk_proc *self, rk_pe pe);

/* Answers `{Pid, Term}` with Term, and ends with Reason on `{exit, Reason}`. */
void echo(rk_proc *self, rk_term unused);
rk_term echoed(rk_proc *self, rk_term server, rk_term term);

/* Producers. `count_up` puts 0, 1... below its argument, or for ever if it has none; `idle` tells
 * the pid that is its argument `{started, Pid}` and writes nothing. */
void count_up(rk_proc *self, rk_term channel, rk_term limit);
void idle(rk_proc *self, rk_term channel, rk_term parent);

/* Waits for that message, and monitors the process. */
rk_term watch_started(rk_proc *self, rk_term *pid);

/* For rk_compute. */
rk_term await_it(rk_proc *self, rk_term placeholder);
rk_term which_pe(rk_proc *self, rk_term unused);

/* A binary of `size` bytes that depend on their place. */
rk_term patterned(rk_proc *self, size_t size);

rk_term some_resource(rk_proc *self);

/* For a TEST: runs `work` as a process on one PE, again and again, while each allocation fails in
 * turn. Processes may end for it, but nothing may hang, and no port or page be left. */
void check_any_allocation_may_fail(void (*work)(rk_proc *self));

/* Ends such a process unless `status` is RK_OK, and the test if it is RK_TIMEOUT. */
void insist(rk_proc *self, rk_status status);

#endif

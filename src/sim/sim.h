/* sim.h: the simulator, as the runtime starts and stops it.
 *
 * All of this folder runs on the one scheduler thread of a seeded run, and takes no locks. It gets
 * its memory from the C library, and aborts if there is none: a simulation that went on without
 * would be a different one. Design: docs/design/simulation.md
 */
#ifndef RK_SIM_SIM_H
#define RK_SIM_SIM_H

#include "sched/seeded.h"

/* Fills in the hooks that concern hosts. `is_stopping` says whether the runtime has been told to
 * stop, and `fail` tells it to, with a bad status. */
void rk__sim_start(rk__seeded_hooks *hooks, _Atomic bool *is_stopping, void (*fail)(void));
void rk__sim_stop(void);

/* The simulator's part of the `before_step` hook. */
bool rk__sim_before_step(bool idle);

#endif

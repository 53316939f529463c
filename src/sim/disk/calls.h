/* calls.h: a simulated host's disk, as the file calls and the rest of the simulator see it. */
#ifndef RK_SIM_DISK_CALLS_H
#define RK_SIM_DISK_CALLS_H

#include "io/simulated.h"
#include "sim/host.h"

extern __attribute__((visibility("hidden"))) const rk__disk_simulator rk__sim_disk;

/* Whether a crash now might lose something. */
bool rk__sim_files_are_unsynced(const rk__host *host);

/* Closes the host's files, and leaves of them what a crash would. */
void rk__sim_files_crash(rk__host *host);

/* Frees the host's files. */
void rk__sim_files_drop(rk__host *host);

void rk__sim_files_stop(void);

#endif

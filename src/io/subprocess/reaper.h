/* reaper.h: the process that watches over one subprocess. */
#ifndef RK_IO_SUBPROCESS_REAPER_H
#define RK_IO_SUBPROCESS_REAPER_H

#include "io/subprocess/command.h"

/* Starts a reaper and its program, on behalf of the owner `self`, and fills in the two pids of
 * `subprocess`. Fails as rk_subprocess_start does, with rk_reason set. */
rk_status rk__reaper_start(rk_proc *self, const char *const *argv,
                           const rk_subprocess_options *options, const int streams[3],
                           rk_subprocess *subprocess);

/* Has the reaper `pid` end its program, with the grace that its options give. Yields. */
void rk__reaper_stop(rk_proc *self, rk_term pid);

#endif

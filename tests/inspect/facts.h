/* facts.h: reading the maps that snapshots are. */
#ifndef TESTS_INSPECT_FACTS_H
#define TESTS_INSPECT_FACTS_H

#include "support/harness.h"
#include "support/probes.h"

/* Keeps a function, and its caller's frame, in backtraces. */
#define OUT_OF_LINE __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

/* The value of the atom `key`, or RK_NONE. */
rk_term at(rk_term map, const char *key);
int64_t number_at(rk_term map, const char *key);

/* The first map in `list` whose `key` has the value that `text` parses to; or RK_NONE. */
rk_term item_with(rk_proc *self, rk_term list, const char *key, const char *text);

rk_term snapshot_of(rk_proc *self, rk_term pid);

/* Takes snapshots until one has a finding of this kind, and returns the finding. */
rk_term await_finding(rk_proc *self, const char *kind);

/* The functions of a map's backtrace, each followed by a space. Valid until the next call. */
const char *functions_of(rk_term map);

/* Ends the test unless the kernel can show it the frames of another thread. */
void need_thread_backtraces(void);

#endif

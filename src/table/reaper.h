/* reaper.h: making and freeing indexes, and freeing the garbage that idle threads leave. */
#ifndef RK_TABLE_REAPER_H
#define RK_TABLE_REAPER_H

#include "table/index/index.h"

/* An empty index with `tally_count` tallies. Null if memory has run out. */
rk__index *rk__index_new(bool is_ordered, unsigned tally_count);

/* Frees an index that no other thread can hold, all at once. */
void rk__index_free(rk__index *index);

/* Has an index that was just unlinked freed in the background, and then `resource`, which may be
 * null, released. Needs no memory. */
void rk__index_retire(rk_proc *self, rk__index *index, void *resource);

/* A thread's share of the freeing, after a section that set `must_tidy`. May run destructors. */
void rk__shared_table_reaper_assist(rk_proc *self, rk__reader *reader);

/* The share of a process that makes an index: it frees part of one that is retired. */
void rk__shared_table_reaper_keep_up(rk_proc *self);

/* Frees all that is left. The processes and threads have ended. */
void rk__shared_table_reaper_stop(void);

#endif

/* runs.h: objects of several pages. Each shard keeps a few that have been freed, so that a steady
 * flow of large objects does not meet at the lock of pages.c. */
#ifndef RK_MEMORY_RUNS_H
#define RK_MEMORY_RUNS_H

#include <stddef.h>

/* As rk__pages_alloc and rk__pages_free. */
void *rk__run_alloc(size_t size);
void rk__run_free(void *start, size_t size);

/* Gives all that is kept back to pages.c. */
void rk__runs_drain(void);

#endif

/* errands.h: work on inspection that may block, for threads that may not: the watchdog, the janitor
 * and those that carry frames. One thread does the errands in order, and ends when none is left. */
#ifndef RK_INSPECT_ERRANDS_H
#define RK_INSPECT_ERRANDS_H

#include "platform/compiler.h"

/* `data` is aligned for any integer, and may be overwritten. */
typedef void rk__errand_fn(void *data, size_t size);

/* Has `fn` called with a copy of `data`. False if the runtime is stopping, too many errands wait,
 * or there is no memory or thread for it. */
bool rk__errand_add(rk__errand_fn *fn, const void *data, size_t size);

void rk__errands_start(void);

/* Waits for those that have been added. */
void rk__errands_stop(void);

#endif

/* model.h: from recorded collections to a program that allocates alike, and running that program.
 *
 * A process's life is cut into stints, each ending in a collection. What it allocates in one is
 *  - brief: alive only while it is among the last `window` bytes allocated; or
 *  - lasting: alive until newer lasting data pushes it out, to keep the total at `held`; or
 *  - permanent.
 */
#ifndef TOOL_REPLAY_MODEL_H
#define TOOL_REPLAY_MODEL_H

#include "log/event.h"
#include "rookery/heap.h"

typedef struct {
    /* As recorded. */
    log_pid pid;
    uint32_t order;
    bool major, waited;
    bool untraced;   /* all that was allocated was promoted, dead or alive */
    bool ends_cycle; /* of an incremental collection; `promoted` is what that found live */
    uint64_t allocated, survived, promoted; /* the survivors are those that stay young */

    /* As modelled. `held` and `permanent` are totals at the end of the stint. */
    uint64_t window, lasting, held, permanent;
} stint;

/* Sorts the stints by process, and fills in their models. */
void model_lifetimes(stint *stints, size_t count);

/* Runs the stints in a fresh runtime, one process after another, and logs their collections. */
void perform(const stint *stints, size_t count, rk_heap_options heap, const char *log_path);

/* How many stints from `first` on belong to its process. */
size_t stints_of_process(const stint *first, const stint *end);

#endif

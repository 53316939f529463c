/* store.h: the record of the process in each seat, of which there may be millions.
 *
 * A fixed number are at hand. The others are packed, with their zeros left out, which is most of
 * each. So a pointer to a record lasts only until STORE_PROMISE others have been looked up.
 */
#ifndef TOOL_ANALYSIS_STORE_H
#define TOOL_ANALYSIS_STORE_H

#include "analysis/analysis.h"

enum {
    STORE_PROMISE = 256
};

typedef struct process_store process_store;

process_store *store_new(void);
void store_free(process_store *store);

/* The record in the seat of `pid`, which may be that of an earlier or a later process. */
process_info *store_find(process_store *store, log_pid pid);

/* A record for the caller to fill in, in a seat that has none. */
process_info *store_add(process_store *store, log_pid pid);

/* As analysis_next_process. */
process_info *store_next(process_store *store, size_t *cursor);

#endif

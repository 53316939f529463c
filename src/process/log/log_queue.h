/* log_queue.h: the bounded queue between those who log and the thread that runs the handler. */
#ifndef RK_PROCESS_LOG_LOG_QUEUE_H
#define RK_PROCESS_LOG_LOG_QUEUE_H

#include "rookery/log.h"

/* Starts the log's thread now, so that an entry about a lack of memory does not have to. */
void rk__log_queue_start(void);

/* Writes out the queue and any count of dropped entries, and ends the thread unless it is stuck. */
void rk__log_queue_stop(void);

/* Copies `entry` into the queue, or counts it as dropped. It never waits for the handler. */
void rk__log_queue_add(const rk_log_entry *entry);

/* Counts an entry that the rate limit has dropped. The next entry carries the count. */
void rk__log_queue_count_dropped(void);

/* For a running process that has just logged, and holds no lock: gives a handler that is keeping up
 * a moment to take the entry. */
void rk__log_queue_keep_pace(void);

/* Waits until the entries so far have been handled. False if the handler has stalled instead. It is
 * fit for a signal handler. */
bool rk__log_queue_flush(void);

/* Whether the queue holds terms, which need the runtime's memory, or a user's handler is running.
 */
bool rk__log_queue_needs_runtime(void);

#endif

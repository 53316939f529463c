/* log.h: logging from inside the runtime. Any thread may call, with no lock of a process held. */
#ifndef RK_PROCESS_LOG_LOG_H
#define RK_PROCESS_LOG_LOG_H

#include "heap/word.h"
#include "rookery/log.h"

/* A zero leaves the level as it is, and takes the default rate. */
void rk__log_start(rk_log_level level, uint32_t rate);

/* Reports any entries that were dropped and have not been counted to the handler yet. */
void rk__log_stop(void);

/* Whether an entry at `level` is to be written. If so the caller must rk__log_write it; so the work
 * of making an entry is not done for one that the rate limit drops. */
bool rk__log_admits(rk_log_level level);

/* `pid` and `fields` may be RK_NONE, and `detail` null. */
void rk__log_write(rk_log_level level, rk_term pid, const char *message, rk_term fields,
                   const char *detail);

/* Lets go of the log, if the failing process was in its handler. */
void rk__log_abandon(void);

/* Both steps, for a plain message. */
RK_API RK_PRINTF(3, 4) void rk__logf(rk_log_level level, rk_term pid, const char *format, ...);

#endif

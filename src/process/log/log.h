/* log.h: logging from inside the runtime. No call here waits for the log's output. Any thread
 * may call, under any lock that ranks before RK_RANK_LOG_QUEUE. */
#ifndef RK_PROCESS_LOG_LOG_H
#define RK_PROCESS_LOG_LOG_H

#include "heap/word.h"
#include "platform/os.h"
#include "rookery/log.h"

/* A zero leaves the level as it is, and takes the default rate. */
void rk__log_start(rk_log_level level, uint32_t rate, bool show_times);

/* Whether an entry at `level` is to be written. If so the caller must rk__log_write it; so the work
 * of making an entry is not done for one that the rate limit drops. */
bool rk__log_admits(rk_log_level level);

/* `pid` and `fields` may be RK_NONE, and `detail` null. */
void rk__log_write(rk_log_level level, rk_term pid, const char *message, rk_term fields,
                   const char *detail);

/* rk__log_admits and then rk__log_write, for a plain message. */
RK_API RK_PRINTF(3, 4) void rk__logf(rk_log_level level, rk_term pid, const char *format, ...);

/* A rate limit with a burst of one second's worth. Says whether one more event, which uses up
 * `interval`, is allowed at `now`. `*used_until` starts at zero. */
static inline bool rk__rate_allows(int64_t *used_until, int64_t now, int64_t interval) {
    int64_t until = (*used_until > now ? *used_until : now) + interval;
    bool allowed = until <= now + RK_NS_PER_SECOND;
    if (allowed)
        *used_until = until;
    return allowed;
}

#endif

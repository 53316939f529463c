/* log.h: the log, which carries the runtime's reports and the program's own. */
#ifndef ROOKERY_LOG_H
#define ROOKERY_LOG_H

#include "base.h"

RK_BEGIN_DECLS

/** How serious an entry is. The first and the last are for settings alone. */
typedef enum rk_log_level {
    RK_LOG_DEFAULT, /**< in options: RK_LOG_INFO */
    RK_LOG_DEBUG,
    RK_LOG_INFO,
    RK_LOG_WARNING,
    RK_LOG_ERROR,
    RK_LOG_OFF
} rk_log_level;

/** One entry. It, and all that it points to, is valid only until the handler returns. */
typedef struct rk_log_entry {
    rk_log_level level;
    int64_t time;        /**< nanoseconds since 1970 */
    rk_term pid;         /**< the process that it is from or about, or RK_NONE */
    const char *process; /**< that process's name or label; empty if there is none */
    const char *message;
    rk_term fields;     /**< a map, or RK_NONE */
    const char *detail; /**< further lines, such as a backtrace; often empty */
    uint64_t dropped;   /**< entries lost before this one, to the rate limit or a full queue */
    uint64_t reserved[6];
} rk_log_entry;

/** Handles entries one at a time and in order, on the log's own thread, where it may block. It may
 * read and print terms, but makes no call that takes `self`. */
typedef void rk_log_handler(const rk_log_entry *entry, void *data);

/** Logs a message, formatted as by printf and cut at 1,000 bytes, with `fields`: a map or RK_NONE.
 * Entries past the runtime's `log_rate`, or that find the log's queue full, are dropped and
 * counted. Never yields, and does not wait for a handler that has fallen behind. */
RK_API RK_PRINTF(4, 5) void rk_log(rk_proc *self, rk_log_level level, rk_term fields,
                                   const char *format, ...);

/** Sets the lowest level that is logged, and returns the old one. Any thread may call. */
RK_API rk_log_level rk_set_log_level(rk_log_level level);

/** Replaces the handler; null restores rk_log_to_stderr. Once this returns the old one is no
 * longer running. Any thread may call, before a runtime starts too, but not a handler. */
RK_API void rk_set_log_handler(rk_log_handler *handler, void *data);

/** Blocks the calling thread until the entries so far have been handled, as shutdown, `exit` and a
 * fatal report do. Returns false if the handler takes none for two seconds. Any thread may call. */
RK_API bool rk_log_flush(void);

/** The default handler: writes a line of text, with control characters escaped. */
RK_API void rk_log_to_stderr(const rk_log_entry *entry, void *data);

RK_END_DECLS

#endif

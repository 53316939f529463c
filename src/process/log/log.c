/* log.c: levels, the rate limit, and the handler. */
#include "process/log/log.h"

#include "platform/lock.h"
#include "process/label.h"
#include "rookery/term.h"
#include "term/core/check.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    DEFAULT_RATE = 200,
    MESSAGE_SIZE = 1001,
    NS_PER_SECOND = 1000000000
};

static struct {
    _Atomic rk_log_level level; /* relaxed: a change may take a moment to show */

    RK_SPIN_LOCK(RK_RANK_LOG_RATE) lock; /* guards the rate limit */
    int64_t interval; /* what one entry uses up of the allowance, which is one second */
    int64_t used_until[RK_LOG_OFF]; /* by level, so that chatter cannot crowd out errors */
    uint64_t dropped;

    RK_MUTEX(RK_RANK_LOG_HANDLER) mutex; /* held while the handler runs */
    rk_log_handler *handler;
    void *data;
} logger = {
    .level = RK_LOG_INFO, .interval = NS_PER_SECOND / DEFAULT_RATE, .handler = rk_log_to_stderr};

void rk__log_start(rk_log_level level, uint32_t rate) {
    if (level != RK_LOG_DEFAULT)
        rk_set_log_level(level);
    rk__lock_acquire(&logger.lock);
    logger.interval = NS_PER_SECOND / (int64_t)(rate ? rate : DEFAULT_RATE);
    memset(logger.used_until, 0, sizeof logger.used_until);
    rk__lock_release(&logger.lock);
}

void rk__log_stop(void) {
    rk__lock_acquire(&logger.lock);
    bool any = logger.dropped > 0;
    rk__lock_release(&logger.lock);
    if (any)
        rk__log_write(RK_LOG_WARNING, RK_NONE, "the runtime has stopped", RK_NONE, NULL);
}

rk_log_level rk_set_log_level(rk_log_level level) {
    return atomic_exchange_explicit(&logger.level, level == RK_LOG_DEFAULT ? RK_LOG_INFO : level,
                                    memory_order_relaxed);
}

void rk_set_log_handler(rk_log_handler *handler, void *data) {
    rk__mutex_lock(&logger.mutex);
    logger.handler = handler ? handler : rk_log_to_stderr;
    logger.data = data;
    rk__mutex_unlock(&logger.mutex);
}

bool rk__log_admits(rk_log_level level) {
    if (level < atomic_load_explicit(&logger.level, memory_order_relaxed))
        return false;
    int64_t now = rk_now();
    rk__lock_acquire(&logger.lock);
    int64_t *used = &logger.used_until[level];
    int64_t until = (*used > now ? *used : now) + logger.interval;
    bool admitted = until <= now + NS_PER_SECOND;
    if (admitted)
        *used = until;
    else
        logger.dropped++;
    rk__lock_release(&logger.lock);
    return admitted;
}

/* Whether this thread is in the handler. If that fails, the report goes to standard error. */
static __thread bool handling;

void rk__log_write(rk_log_level level, rk_term pid, const char *message, rk_term fields,
                   const char *detail) {
    int saved = errno;
    char process[RK_LABEL_SIZE];
    rk__describe(pid, true, process);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    rk_log_entry entry = {level,
                          (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec,
                          pid,
                          process,
                          message,
                          fields,
                          .detail = detail ? detail : ""};
    rk__lock_acquire(&logger.lock);
    entry.dropped = logger.dropped;
    logger.dropped = 0;
    rk__lock_release(&logger.lock);

    if (handling) {
        rk_log_to_stderr(&entry, NULL);
    } else {
        rk__mutex_lock(&logger.mutex);
        handling = true;
        logger.handler(&entry, logger.data);
        handling = false;
        rk__mutex_unlock(&logger.mutex);
    }
    errno = saved;
}

void rk__log_abandon(void) {
    if (handling) {
        handling = false;
        rk__mutex_unlock(&logger.mutex);
    }
}

static RK_PRINTF(4, 0) void log_formatted(rk_log_level level, rk_term pid, rk_term fields,
                                          const char *format, va_list arguments) {
    if (!rk__log_admits(level))
        return;
    char message[MESSAGE_SIZE];
    (void)vsnprintf(message, sizeof message, format, arguments);
    rk__log_write(level, pid, message, fields, NULL);
}

void rk__logf(rk_log_level level, rk_term pid, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_formatted(level, pid, RK_NONE, format, arguments);
    va_end(arguments);
}

void rk_log(rk_proc *self, rk_log_level level, rk_term fields, const char *format, ...) {
    RK_CHECK_ARGUMENT(rk__is_none(fields) || rk_is_map(fields), "a map of fields, or RK_NONE",
                      fields);
    rk__check_pointer(__func__, format, "a format");
    if (level < RK_LOG_DEBUG || level > RK_LOG_ERROR)
        rk__fail("badarg", "rk_log: expected a level from RK_LOG_DEBUG to RK_LOG_ERROR, got %d",
                 level);
    va_list arguments;
    va_start(arguments, format);
    log_formatted(level, rk__pid_of(self), fields, format, arguments);
    va_end(arguments);
}

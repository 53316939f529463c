/* log.c: levels, the rate limit, and the making of an entry. */
#include "process/log/log.h"

#include "platform/lock.h"
#include "process/host.h"
#include "process/label.h"
#include "process/log/log_queue.h"
#include "process/log/log_text.h"
#include "rookery/term.h"
#include "term/core/check.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    DEFAULT_RATE = 200,
    MESSAGE_SIZE = 1001
};

static struct {
    _Atomic rk_log_level level; /* relaxed: a change may take a moment to show */

    RK_SPIN_LOCK(RK_RANK_LOG_RATE) lock; /* guards the rate limit */
    int64_t interval; /* what one entry uses up of the allowance, which is one second */
    int64_t used_until[RK_LOG_OFF]; /* by level, so that chatter cannot crowd out errors */
} logger = {.level = RK_LOG_INFO, .interval = RK_NS_PER_SECOND / DEFAULT_RATE};

void rk__log_start(rk_log_level level, uint32_t rate, bool show_times) {
    rk__log_text_show_times(show_times);
    rk__log_queue_start();
    if (level != RK_LOG_DEFAULT)
        rk_set_log_level(level);
    rk__lock_acquire(&logger.lock);
    logger.interval = RK_NS_PER_SECOND / (int64_t)(rate ? rate : DEFAULT_RATE);
    memset(logger.used_until, 0, sizeof logger.used_until);
    rk__lock_release(&logger.lock);
}

rk_log_level rk_set_log_level(rk_log_level level) {
    return atomic_exchange_explicit(&logger.level, level == RK_LOG_DEFAULT ? RK_LOG_INFO : level,
                                    memory_order_relaxed);
}

bool rk__log_admits(rk_log_level level) {
    if (level < atomic_load_explicit(&logger.level, memory_order_relaxed))
        return false;
    int64_t now = rk__true_now();
    rk__lock_acquire(&logger.lock);
    bool admitted = rk__rate_allows(&logger.used_until[level], now, logger.interval);
    rk__lock_release(&logger.lock);
    if (!admitted)
        rk__log_queue_count_dropped();
    return admitted;
}

void rk__log_write(rk_log_level level, rk_term pid, const char *message, rk_term fields,
                   const char *detail) {
    int saved = errno;
    char process[RK_LABEL_SIZE];
    rk__describe(pid, true, process);
    rk__add_host_name(pid, process, sizeof process);
    rk__log_queue_add(&(rk_log_entry){level, rk__os_wall_clock(), pid, process, message, fields,
                                      .detail = detail ? detail : ""});
    errno = saved;
}

/* Returns whether the entry was admitted. */
static RK_PRINTF(4, 0) bool log_formatted(rk_log_level level, rk_term pid, rk_term fields,
                                          const char *format, va_list arguments) {
    if (!rk__log_admits(level))
        return false;
    char message[MESSAGE_SIZE];
    (void)vsnprintf(message, sizeof message, format, arguments);
    rk__log_write(level, pid, message, fields, NULL);
    return true;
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
    bool admitted = log_formatted(level, rk__pid_of(self), fields, format, arguments);
    va_end(arguments);
    if (admitted)
        rk__log_queue_keep_pace();
}

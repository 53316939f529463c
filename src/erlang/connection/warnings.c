/* warnings.c: see warnings.h. Anyone who can connect can claim any name, so only hashes are kept,
 * and a new warning takes the place of the oldest. */
#include "erlang/connection/warnings.h"

#include "platform/lock.h"
#include "term/core/data.h"
#include "util/hash.h"

#include <string.h>

enum {
    MOST_REMEMBERED = 1024
};

typedef struct {
    uint64_t subject; /* its hash, or zero in a vacant entry */
    rk_term cause;
} warning;

static struct {
    RK_MUTEX(RK_RANK_ERLANG_SETUP) mutex;
    warning given[MOST_REMEMBERED];
    size_t count; /* how many there have ever been */
} warnings;

static uint64_t hash_of(const char *subject) {
    return rk__hash_bytes(0, subject, strlen(subject)) | 1;
}

rk_log_level rk__warn_once(const char *subject, rk_term cause) {
    uint64_t hash = hash_of(subject);
    bool is_known = false;
    rk__mutex_lock(&warnings.mutex);
    for (size_t i = 0; !is_known && i < rk__min(warnings.count, MOST_REMEMBERED); i++)
        is_known = warnings.given[i].subject == hash && rk__same(warnings.given[i].cause, cause);
    if (!is_known)
        warnings.given[warnings.count++ % MOST_REMEMBERED] = (warning){hash, cause};
    rk__mutex_unlock(&warnings.mutex);
    return is_known ? RK_LOG_DEBUG : RK_LOG_WARNING;
}

void rk__warnings_forget(const char *subject) {
    uint64_t hash = subject ? hash_of(subject) : 0;
    rk__mutex_lock(&warnings.mutex);
    for (size_t i = 0; i < rk__min(warnings.count, MOST_REMEMBERED); i++)
        if (!subject || warnings.given[i].subject == hash)
            warnings.given[i].subject = 0;
    rk__mutex_unlock(&warnings.mutex);
}

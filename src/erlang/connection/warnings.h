/* warnings.h: which failures to connect have been warned of, so that retries do not fill the log.
 *
 * A subject is a node's name, or the address of a caller that gave none. Any thread may call.
 */
#ifndef RK_ERLANG_CONNECTION_WARNINGS_H
#define RK_ERLANG_CONNECTION_WARNINGS_H

#include "rookery/log.h"

/* The level at which to log that `subject` failed for `cause`, an atom: a warning the first time,
 * and RK_LOG_DEBUG after that. */
rk_log_level rk__warn_once(const char *subject, rk_term cause);

/* Has the next failures of `subject`, or of all if that is null, be warned of again. */
void rk__warnings_forget(const char *subject);

#endif

/* send.h: sending from a process. */
#ifndef RK_PROCESS_MAILBOX_SEND_H
#define RK_PROCESS_MAILBOX_SEND_H

#include "process/process.h"

/* Sends to a local pid, and heeds the mailbox's bound, for which `self` may
 * wait. It is not otherwise a yield point. `term` may lie outside the heap. Returns RK_OK,
 * RK_NOPROC, RK_FULL, RK_TIMEOUT or RK_CANCELLED; ends `self` if memory has run out. */
rk_status rk__send_local(rk_proc *self, rk_term to, rk_term term, int64_t deadline);

/* As rk__send_local, for any destination. Returns RK_NOT_FOUND for a name that is not
 * registered, and RK_INVALID for what is no destination. */
rk_status rk__send(rk_proc *self, rk_term to, rk_term term, int64_t deadline);

/* Turns a name, or `{Name, Node}` for this node, into a pid or RK_NONE. Anything else is returned
 * as it is. */
rk_term rk__resolve(rk_term destination);

/* Whether `term` is `{Name, Node}`. */
bool rk__is_name_at_node(rk_term term);

#endif

/* outcome.h: a status together with its cause, for code that cannot set rk_reason: it holds a lock,
 * or runs outside any process. */
#ifndef RK_IO_OUTCOME_H
#define RK_IO_OUTCOME_H

#include "term/core/atom.h"

typedef struct {
    rk_status status;
    bool could_not_wait; /* the process must end, once it has freed what it holds */
    rk_term reason;      /* an atom; RK_NONE for the name of the status */
} rk__outcome;

#define RK_OUTCOME(status_) ((rk__outcome){.status = (status_)})
#define RK_DONE RK_OUTCOME(RK_OK)

/* An attempt that would have to wait. It is RK_TIMEOUT, so a call with no time left can return it
 * unchanged. */
#define RK_BLOCKED RK_OUTCOME(RK_TIMEOUT)

#define RK_COULD_NOT_WAIT ((rk__outcome){.status = RK_NO_MEMORY, .could_not_wait = true})

static inline bool rk__is_blocked(rk__outcome outcome) {
    return outcome.status == RK_TIMEOUT;
}

/* What a system call costs, in reductions. */
enum {
    RK_COST_IO = 200
};

/* The outcome of an errno, which may be zero. EAGAIN is RK_BLOCKED. */
RK_API rk__outcome rk__outcome_of(int error);

/* `status`, for the reason that `words` give: in lower case, joined by underscores. */
RK_API rk__outcome rk__outcome_named(rk_status status, const char *words);

RK_API rk_term rk__outcome_reason(rk__outcome outcome);

/* The last step of a public call: heeds a kill that cut it short, and sets rk_reason. */
RK_API rk_status rk__conclude(rk_proc *self, rk__outcome outcome);

/* Sends a message from any thread. If there is no memory for the message, the receiver is killed,
 * since it would otherwise miss input without knowing. */
void rk__post_or_kill(rk_term to, rk_term message);

#endif

/* bound.h: mailboxes that hold only so much. */
#ifndef RK_PROCESS_MAILBOX_BOUND_H
#define RK_PROCESS_MAILBOX_BOUND_H

#include "process/process.h"

/* Bounds the mailbox of a process that has not started. False if memory has run out. */
bool rk__bound_create(rk_proc *proc, const rk_mailbox_options *options);

/* Sends to a process that is RK_BOUNDED, and takes the message over. `self` does the waiting.
 * Returns RK_OK, RK_NOPROC, RK_FULL, RK_TIMEOUT or RK_CANCELLED. */
rk_status rk__bound_send(rk_proc *self, rk_term to, rk__message *message, int64_t deadline);

/* As rk__bound_send, for a sender on another node, which can be neither held back nor refused. So
 * only RK_OVERFLOW_KILL applies. Returns RK_OK or RK_NOPROC. */
rk_status rk__bound_post(rk_term from, rk_term to, rk__message *message);

/* As rk__bound_send, for a process that passes on the messages of many senders, and so holds them
 * all up when it waits. With RK_OVERFLOW_WAIT the mailbox takes `backlog` bytes past its bound
 * first. Returns RK_TIMEOUT if the receiver then takes no message for `patience` nanoseconds. Also
 * fails with RK_NO_MEMORY. */
rk_status rk__bound_admit(rk_proc *self, rk_term to, rk__message *message, size_t backlog,
                          int64_t patience);

/* Counts a message that is joining the mailbox of a locked process. */
void rk__bound_add(rk_proc *proc, const rk__message *message);

/* Counts a message that the owner has taken out, and lets in senders that now fit. */
void rk__bound_remove(rk_proc *self, const rk__message *message);

/* Fails the senders that wait for room in the mailbox of `self`, which is RK_CLOSING. */
void rk__bound_close(rk_proc *self);

void rk__bound_free(struct rk__bound *limits);

#endif

/* bound.h: mailboxes that hold only so much. */
#ifndef RK_PROCESS_MAILBOX_BOUND_H
#define RK_PROCESS_MAILBOX_BOUND_H

#include "process/process.h"

/* Bounds the mailbox of a process that has not started. False if memory has run out. */
bool rk__bound_create(rk_proc *proc, const rk_mailbox_options *options);

/* Sends to a process that is RK_BOUNDED, and takes the message over. `self` does the waiting.
 * Returns RK_OK, RK_NOPROC, RK_FULL, RK_TIMEOUT or RK_CANCELLED. */
rk_status rk__bound_send(rk_proc *self, rk_term to, rk__message *message, int64_t deadline);

/* As rk__bound_send, for a message that a sender on another PE has been told is on its way. So it
 * is let in, unless RK_OVERFLOW_KILL applies. Returns RK_OK or RK_NOPROC; or RK_FULL if it has
 * passed the bound. */
rk_status rk__bound_post(rk_term from, rk_term to, rk__message *message);

/* As rk__bound_send, for a process that passes on the messages of many senders, and so holds them
 * all up when it waits. With RK_OVERFLOW_WAIT the mailbox takes `backlog` bytes past its bound
 * first. Returns RK_TIMEOUT if the receiver then takes no message for `patience` nanoseconds. Also
 * fails with RK_NO_MEMORY. */
rk_status rk__bound_admit(rk_proc *self, rk_term to, rk__message *message, size_t backlog,
                          int64_t patience);

typedef enum {
    RK_ROOM_UNKNOWN, /* there is a bound */
    RK_ROOM_SOME,
    RK_ROOM_NONE,
    RK_ROOM_REFUSED,  /* there is none, and senders are not to wait */
    RK_ROOM_UNBOUNDED /* nothing holds senders back, or the process has ended */
} rk__room_state;

typedef struct {
    rk__room_state state;
    size_t count, bytes; /* if there is no room, `count` changes as the receiver takes messages */
} rk__room;

/* Called by any thread, with no process locked. */
typedef void rk__room_fn(int32_t pe, rk_term name, rk__room room);

/* Another PE, whose processes know a mailbox by `name`: its pid, or a registered name. */
typedef struct {
    int32_t pe;
    rk_term name;
    rk__room_fn *tell;
} rk__asker;

/* Tells `asker` what room `to`, a local pid or RK_NONE, has. If it has none, the PE takes its turn
 * among the blocked senders, and is told again when that comes. Unless it `has_asked`, a PE that is
 * waiting its turn already is told nothing now. One thread at a time may call for each PE. */
void rk__bound_ask(rk_term to, rk__asker asker, bool has_asked);

/* Whether any process, here or on another PE, is known to have had a bound. Relaxed: a hint. */
extern __attribute__((visibility("hidden"))) _Atomic bool rk__has_seen_a_bound;

/* Counts a message that is joining the mailbox of a locked process. */
void rk__bound_add(rk_proc *proc, const rk__message *message);

/* Counts a message that the owner has taken out, and lets in senders that now fit. */
void rk__bound_remove(rk_proc *self, const rk__message *message);

/* Fails the senders that wait for room in the mailbox of `self`, which is RK_CLOSING. */
void rk__bound_close(rk_proc *self);

void rk__bound_free(struct rk__bound *limits);

#endif

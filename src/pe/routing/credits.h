/* credits.h: holding back the senders of messages to something on another PE that takes only so
 * much: a bounded mailbox, or the relay to an Erlang node. Either is called a target here.
 *
 * A target that this PE has not heard of costs a sender nothing. For any other, the senders spend a
 * credit of messages and bytes. When that is used up, one of them sends ASK, and they wait for
 * ROOM. What has been sent is always delivered at once, so no signal waits behind a full target.
 * Design: docs/design/pes.md
 */
#ifndef RK_PE_ROUTING_CREDITS_H
#define RK_PE_ROUTING_CREDITS_H

#include "pe/routing/message.h"
#include "process/mailbox/bound.h"

typedef struct {
    rk_term name; /* a pid, a registered name or a node */
    bool is_node;
} rk__credit_target;

/* The sender's PE */

/* Relaxed: a sender that misses a new target only sends a little more. */
static inline bool rk__has_accounts(rk__peer *peer) {
    return atomic_load_explicit(&peer->has_accounts, memory_order_relaxed);
}

/* How long a sender waits for credit. The last two are for one that passes on the messages of
 * many, and are otherwise zero; they are as for rk__bound_admit. */
typedef struct {
    int64_t deadline;
    size_t backlog;
    int64_t stall;
} rk__patience;

/* Takes the credit for one message, for which `self` may wait. Returns RK_OK, also if `self` cannot
 * wait or the PE is lost; RK_FULL or RK_TIMEOUT. */
rk_status rk__credit_take(rk_proc *self, rk__peer *peer, rk__credit_target target,
                          rk__patience patience);

/* Charges for the bytes of the message, once they are known. */
void rk__credit_charge(rk__peer *peer, rk__credit_target target, size_t bytes);

/* Forgets the targets of a peer that is retired, and lets their senders go. */
void rk__credits_lose(rk__peer *peer);

rk__pe_handler rk__on_room;

/* The target's PE */

/* Tells `pe` what room a target has. It is an rk__room_fn for `name`, a pid or a registered name.
 */
void rk__tell_mailbox_room(int32_t pe, rk_term name, rk__room room);
void rk__tell_room(rk_pe pe, rk__credit_target target, rk__room room);

rk__pe_handler rk__on_ask;

/* Any PE that passes on a pid */

/* Whether some pid may need rk__introduce. */
static inline bool rk__any_pid_is_bounded(void) {
    return atomic_load_explicit(&rk__has_seen_a_bound, memory_order_relaxed);
}

/* If the mailbox of `pid` is known to be bounded, tells `peer` so ahead of the frame that is being
 * packed, unless it has been told lately. So even the first messages from there keep to the bound.
 */
void rk__introduce(rk__peer *peer, rk_term pid);

#endif

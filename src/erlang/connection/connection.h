/* connection.h: a peer: another node, from the first signal for it to the end of that connection.
 *
 * A peer is counted by reference, and listed under its node until it is lost; a later signal then
 * makes a new one. Its mutex makes a change to the ledger and the signal that reports it one step.
 * Under it one may deliver local signals and take the mutexes of the list, the watchers and the
 * calls, but not yield or build terms.
 */
#ifndef RK_ERLANG_CONNECTION_CONNECTION_H
#define RK_ERLANG_CONNECTION_CONNECTION_H

#include "erlang/connection/outbox.h"
#include "erlang/signal/link_table.h"

#include <pthread.h>

typedef enum {
    RK_CONTACT_PENDING,
    RK_CONTACT_UP,
    RK_CONTACT_LOST
} rk__contact_state;

typedef struct {
    rk_term node;
    _Atomic size_t references;

    /* Written under the mutex, and also read without. Relaxed: they publish nothing else. */
    _Atomic rk__contact_state state;
    _Atomic uint64_t flags; /* zero until it is up */
    _Atomic bool congested; /* senders should wait */

    pthread_mutex_t mutex;
    rk__outbox outbox;
    rk__ledger ledger;
    rk_term reader, writer;
    rk_term cause;      /* an atom: why it was lost */
    rk__table waiters;  /* pids to poke when it comes up, has room or is lost */
    size_t overdraft;   /* what has been added since it became congested */
    uint64_t unlinks;   /* how many we have sent */
    bool writer_asleep; /* whoever gives it work clears this, and pokes it */
    bool tick_heard;
    bool has_dialler;
} rk__contact;

/* The list. While it is open, `manager` is sent `{dial, Peer}` for each peer that is to be dialled,
 * with Peer as its node. */
void rk__contacts_open(rk_term manager);
void rk__contacts_close(void); /* loses every peer */

/* RK_NONE while the list is closed. */
rk_term rk__contacts_manager(void);

/* Makes no more peers, and has each connection close once it has sent everything. Returns whether
 * none is left. Any thread may call, any number of times. */
bool rk__contacts_leave(void);
bool rk__contacts_are_leaving(void);

typedef enum {
    RK_CONTACT_FIND,
    RK_CONTACT_MAKE,
    RK_CONTACT_DIAL /* make it, and have it dialled */
} rk__contact_want;

/* A reference to the peer of `node`. Null if there is none and none can be made. */
rk__contact *rk__contact_get(rk_term node, rk__contact_want want);
void rk__contact_release(rk__contact *peer);

/* The nodes that are up, in no order. */
rk_term rk__contacts_up(rk_proc *self);

/* Makes `reader` the owner of a pending peer, which is then up. False if it was not pending. */
bool rk__contact_claim(rk__contact *peer, rk_term reader, uint64_t flags);

/* If the peer is in `state`: drops what is queued, fires every tie and node monitor, ends its
 * processes and takes it off the list. Returns whether it was. */
bool rk__contact_lose(rk__contact *peer, rk__contact_state state, rk_term cause);

/* Waits until the peer is no longer pending, or with `for_room` no longer congested; a loss ends
 * both. Returns RK_OK, RK_TIMEOUT or RK_CANCELLED; RK_FULL if `self` cannot wait. */
rk_status rk__contact_await(rk_proc *self, rk__contact *peer, bool for_room, int64_t deadline);

/* Locks the peer, unless it is lost. */
bool rk__contact_lock(rk__contact *peer);
void rk__contact_unlock(rk__contact *peer);

/* These three are for a locked peer. */

/* Queues a signal, congested or not. Without memory for it, or past all bounds, the peer is lost:
 * so the caller touches no tie afterwards. */
void rk__contact_push(rk__contact *peer, rk__encoded *packet);

/* Encodes and queues a small control message. */
void rk__contact_say(rk__contact *peer, rk_term sender, rk_term control);

/* Takes the next batch for the writer. False if that has lost the peer. */
bool rk__contact_take(rk__contact *peer, rk__vector *batch);

/* Notes a tick, for the writer to answer. */
void rk__contact_hear_tick(rk__contact *peer);

static inline rk__contact_state rk__contact_state_of(rk__contact *peer) {
    return atomic_load_explicit(&peer->state, memory_order_relaxed);
}

static inline uint64_t rk__contact_flags(rk__contact *peer) {
    return atomic_load_explicit(&peer->flags, memory_order_relaxed);
}

static inline bool rk__contact_is_congested(rk__contact *peer) {
    return atomic_load_explicit(&peer->congested, memory_order_relaxed);
}

#endif

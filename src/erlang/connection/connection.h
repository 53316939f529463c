/* connection.h: the connection to one Erlang node, from the first signal for the node until the
 * connection is lost. This folder calls an rk__connection a peer.
 *
 * A peer is counted by reference, and listed under its node until it is lost; a later signal then
 * makes a new one. Its mutex makes a change to the link table and the signal that reports it one
 * step. Under the mutex one may deliver small local signals, and lock the list, the watchers and
 * the calls; but not yield, log or build terms.
 */
#ifndef RK_ERLANG_CONNECTION_CONNECTION_H
#define RK_ERLANG_CONNECTION_CONNECTION_H

#include "erlang/connection/outbox.h"
#include "platform/lock.h"
#include "process/signal/link_table.h"
#include "process/wait_queue.h"

#define RK_STRIPES 64

typedef enum {
    RK_CONNECTION_PENDING,
    RK_CONNECTION_UP,
    RK_CONNECTION_LOST
} rk__connection_state;

typedef struct {
    rk_term node;
    _Atomic size_t references;

    /* Written under the mutex, and also read without. Relaxed: they publish nothing else. */
    _Atomic rk__connection_state state;
    _Atomic uint64_t flags; /* zero until it is up */
    _Atomic bool congested; /* senders should wait */
    _Atomic bool staging;   /* see stripes.h */
    /* Not zero if we made up the node's name. It is set before the peer is up. */
    _Atomic uint32_t given_creation;

    /* The mutex guards these. They seldom change, and keep its line apart from the one above. */
    struct rk__stripe *stripes[RK_STRIPES];
    _Atomic uint64_t staged; /* a bit for each stripe that has frames */

    RK_MUTEX(RK_RANK_ERLANG_CONNECTION) mutex;
    const void *last_thread; /* that queued a message; this and the next two are for stripes.c */
    uint32_t switches, batches_staged;
    rk__outbox outbox;
    rk__link_table link_table;
    rk_term reader, writer;
    rk_term cause;          /* an atom: why it was lost */
    rk__wait_queue waiters; /* woken when it comes up, has room or is lost */
    size_t overdraft;       /* what has been added since it became congested */
    bool writer_asleep;     /* whoever queues work clears this, and notifies the writer */
    bool tick_heard;
    rk_term connector; /* the process that dials, or RK_NONE; `[]` once its handshake is done */
    rk_time setup_deadline; /* set by the first connector, and kept by any later one */

    /* Only the reader touches these. */
    rk_term rex;      /* see rk__rex_of_connection */
    uint64_t refused; /* messages that full mailboxes have refused */
} rk__connection;

/* Opens the list of peers, or with RK_NONE closes it. `manager` is sent `{dial, Node}` for each
 * peer that is to be dialled. */
void rk__connections_set_manager(rk_term manager);
void rk__connections_close(void); /* loses every peer */

/* RK_NONE while the list is closed. */
rk_term rk__connections_manager(void);

/* Makes no more peers, and has each connection close once it has sent everything. Returns whether
 * none is left. Any thread may call, any number of times. */
bool rk__connections_leave(void);
bool rk__connections_are_leaving(void);

typedef enum {
    RK_CONNECTION_FIND,
    RK_CONNECTION_MAKE,
    RK_CONNECTION_DIAL /* make it, and have it dialled */
} rk__connection_want;

/* A reference to the peer of `node`. Null if there is none and none can be made. */
rk__connection *rk__connection_get(rk_term node, rk__connection_want want);
void rk__connection_release(rk__connection *peer);

/* Another reference, for a caller that has one or holds the list's mutex. */
void rk__connection_retain(rk__connection *peer);

/* The nodes that are up and have all of `flags`, in no order. */
rk_term rk__connections_up(rk_proc *self, uint64_t flags);

/* Makes `reader` the owner of a pending peer, which is then up. False if it was not pending. */
bool rk__connection_claim(rk__connection *peer, rk_term reader, uint64_t flags);

/* If the peer is in `state`: drops what is queued, fires every link and node monitor, ends its
 * processes and takes it off the list. Returns whether the peer was in `state`. */
bool rk__connection_lose(rk__connection *peer, rk__connection_state state, rk_term cause);

/* Waits until the peer is no longer pending, or with `for_room` no longer congested; a loss ends
 * both. Returns RK_OK, RK_TIMEOUT or RK_CANCELLED; RK_CANNOT_WAIT if `self` cannot wait. */
rk_status rk__connection_await(rk_proc *self, rk__connection *peer, bool for_room,
                               int64_t deadline);

/* Locks the peer, unless it is lost. */
bool rk__connection_lock(rk__connection *peer);
void rk__connection_unlock(rk__connection *peer);

/* The next four functions are for a locked peer. */

bool rk__connection_has_output(const rk__connection *peer);

/* Queues a signal, congested or not. Without memory for it, or past all bounds, the peer is lost:
 * so the caller touches no link afterwards. */
void rk__connection_push(rk__connection *peer, rk__encoded *packet);

/* Encodes and queues a small control message. */
void rk__connection_send_control(rk__connection *peer, rk_term sender, rk_term control);

/* Takes the next batch for the writer, if rk__connection_has_output. False if memory has run out,
 * which loses the peer. */
bool rk__connection_take(rk__connection *peer, rk__vector *batch);

void rk__connection_wake_writer(rk__connection *peer);

/* Notes a tick, for the writer to answer. */
void rk__connection_hear_tick(rk__connection *peer);

static inline rk__connection_state rk__connection_state_of(rk__connection *peer) {
    return atomic_load_explicit(&peer->state, memory_order_relaxed);
}

static inline uint64_t rk__connection_flags(rk__connection *peer) {
    return atomic_load_explicit(&peer->flags, memory_order_relaxed);
}

static inline bool rk__connection_is_congested(rk__connection *peer) {
    return atomic_load_explicit(&peer->congested, memory_order_relaxed);
}

#endif

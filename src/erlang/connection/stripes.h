/* stripes.h: how senders on many cores reach one connection without writing to one cache line.
 *
 * Each sender belongs to one of RK_STRIPES shards, by its pid. A shard has its own list of the
 * peers, and its own count of references to each: a *stripe*. While senders on several threads take
 * turns at a peer's mutex, they *stage* small messages in their stripes instead. Whoever then
 * queues any other signal, or takes a batch, first gathers all that is staged.
 *
 * Invariant: nothing is staged while any sender has a lane in the outbox. So one sender's signals
 * keep their order. Design: docs/design/distribution.md
 */
#ifndef RK_ERLANG_CONNECTION_STRIPES_H
#define RK_ERLANG_CONNECTION_STRIPES_H

#include "erlang/connection/connection.h"

typedef struct rk__stripe {
    rk__connection *peer;      /* it holds one reference */
    _Atomic size_t references; /* its shard's, until the peer is lost, and its senders' */
    size_t shard;
    rk__vector frames; /* staged; the shard's lock guards them */
} rk__stripe;

/* A reference to the stripe of `sender`, any immediate, for the peer of `node`. Null if there is
 * none yet. */
rk__stripe *rk__stripe_find(rk_term node, rk_term sender);

/* As rk__stripe_find, but makes one. Fails with RK_NO_MEMORY, or RK_CLOSED if `peer` is lost. */
rk_status rk__stripe_make(rk__connection *peer, rk_term sender, rk__stripe **stripe);

void rk__stripe_release(rk__stripe *stripe);

/* Stages a message, and sees that the writer will take it. False if it must go to the outbox. */
bool rk__stripe_stage(rk__stripe *stripe, const rk__encoded *packet);

/* The rest are for a locked peer. */

/* Notes that the calling thread has queued a message, which may start the staging. */
void rk__stripes_note_sender(rk__connection *peer);

/* Notes that the writer has taken a batch, which may end it. */
void rk__stripes_note_batch(rk__connection *peer);

/* Moves all that is staged to the outbox. False if memory has run out, which has lost messages. */
bool rk__stripes_gather(rk__connection *peer);

/* Takes a peer that is being lost out of the shards. */
void rk__stripes_unlist(rk__connection *peer);

static inline bool rk__is_staging(const rk__connection *peer) {
    return atomic_load_explicit(&peer->staging, memory_order_relaxed);
}

static inline void rk__stop_staging(rk__connection *peer) {
    if (rk__is_staging(peer))
        atomic_store_explicit(&peer->staging, false, memory_order_relaxed);
}

/* Relaxed: a sender sets its bit under its shard's lock, which the gatherer then takes. Whoever
 * must find the bit set is that sender, or has heard from it. */
static inline bool rk__has_staged(const rk__connection *peer) {
    return atomic_load_explicit(&peer->staged, memory_order_relaxed) != 0;
}

#endif

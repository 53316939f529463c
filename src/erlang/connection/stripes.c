/* stripes.c: see stripes.h. */
#include "erlang/connection/stripes.h"

#include "memory/pool.h"
#include "memory/slots.h"
#include "platform/thread.h"

enum {
    SWITCHES_TO_STAGE = 32, /* of the sending thread, within one batch */
    BATCHES_STAGED = 64,    /* after which the senders must show the need again */
    MOST_STAGED = 8192      /* bytes in one stripe, which do not count towards `max_queued` */
};

/* A stripe takes a whole line, so that it shares none with another shard's. */
#define STRIPE_SIZE rk__max(sizeof(rk__stripe), RK_CACHE_LINE)

static struct {
    _Alignas(RK_CACHE_LINE) RK_SPIN_LOCK(RK_RANK_ERLANG_CONNECTIONS) lock;
    rk__table by_node;
} shards[RK_STRIPES];

static size_t shard_of(rk_term sender) {
    return rk__slot_index(rk__payload(sender)) % RK_STRIPES;
}

/* Relaxed: the shard has a reference, which the caller keeps in place by a lock. */
static rk__stripe *retained(rk__stripe *stripe) {
    if (stripe)
        atomic_fetch_add_explicit(&stripe->references, 1, memory_order_relaxed);
    return stripe;
}

rk__stripe *rk__stripe_find(rk_term node, rk_term sender) {
    size_t shard = shard_of(sender);
    rk__lock_acquire(&shards[shard].lock);
    rk__stripe *stripe = retained((rk__stripe *)rk__table_value(&shards[shard].by_node, node.bits));
    rk__lock_release(&shards[shard].lock);
    return stripe;
}

/* The peer is locked. Null if memory has run out. */
static rk__stripe *add_stripe(rk__connection *peer, size_t shard) {
    rk__stripe *stripe = rk__pool_alloc(STRIPE_SIZE);
    if (!stripe)
        return NULL;
    *stripe = (rk__stripe){.peer = peer, .references = 1, .shard = shard};
    rk__lock_acquire(&shards[shard].lock);
    bool listed = rk__table_set(&shards[shard].by_node, peer->node.bits, (uintptr_t)stripe);
    rk__lock_release(&shards[shard].lock);
    if (!listed) {
        rk__pool_free(stripe, STRIPE_SIZE);
        return NULL;
    }
    rk__connection_retain(peer);
    return peer->stripes[shard] = stripe;
}

rk_status rk__stripe_make(rk__connection *peer, rk_term sender, rk__stripe **stripe) {
    if (!rk__connection_lock(peer))
        return RK_CLOSED;
    size_t shard = shard_of(sender);
    *stripe = retained(peer->stripes[shard] ? peer->stripes[shard] : add_stripe(peer, shard));
    rk__connection_unlock(peer);
    return *stripe ? RK_OK : RK_NO_MEMORY;
}

void rk__stripe_release(rk__stripe *stripe) {
    /* Release and acquire order every holder's use before the end. */
    if (atomic_fetch_sub_explicit(&stripe->references, 1, memory_order_acq_rel) > 1)
        return;
    rk__connection_release(stripe->peer);
    rk__vector_free(&stripe->frames);
    rk__pool_free(stripe, STRIPE_SIZE);
}

void rk__stripes_unlist(rk__connection *peer) {
    for (size_t shard = 0; shard < RK_STRIPES; shard++) {
        if (!peer->stripes[shard])
            continue;
        rk__lock_acquire(&shards[shard].lock);
        rk__table_pop(&shards[shard].by_node, peer->node.bits);
        rk__lock_release(&shards[shard].lock);
        rk__stripe_release(peer->stripes[shard]);
        peer->stripes[shard] = NULL;
    }
}

/* Staging */

/* The sender that finds nothing staged wakes the writer. Any other's message goes with that one. */
bool rk__stripe_stage(rk__stripe *stripe, const rk__encoded *packet) {
    rk__connection *peer = stripe->peer;
    rk__lock_acquire(&shards[stripe->shard].lock);
    size_t before = stripe->frames.used;
    bool staged = before + packet->encoder.bytes.used <= MOST_STAGED &&
                  rk__frame_small(&stripe->frames, packet);
    bool is_first = staged && before == 0 &&
                    !atomic_fetch_or_explicit(&peer->staged, (uint64_t)1 << stripe->shard,
                                              memory_order_relaxed);
    rk__lock_release(&shards[stripe->shard].lock);
    if (is_first)
        rk__connection_wake_writer(peer);
    return staged;
}

bool rk__stripes_gather(rk__connection *peer) {
    bool whole = true;
    for (uint64_t left = atomic_exchange_explicit(&peer->staged, 0, memory_order_relaxed); left;
         left &= left - 1) {
        rk__stripe *stripe = peer->stripes[__builtin_ctzll(left)];
        rk__lock_acquire(&shards[stripe->shard].lock);
        whole = whole && rk__outbox_add_frames(&peer->outbox, &stripe->frames);
        stripe->frames.used = 0;
        rk__lock_release(&shards[stripe->shard].lock);
    }
    return whole;
}

void rk__stripes_note_sender(rk__connection *peer) {
    const void *thread = rk__thread_self();
    if (RK_LIKELY(thread == peer->last_thread))
        return;
    peer->last_thread = thread;
    if (++peer->switches < SWITCHES_TO_STAGE || rk__is_staging(peer) || !peer->outbox.fragments ||
        peer->outbox.lanes.first)
        return;
    peer->batches_staged = 0;
    atomic_store_explicit(&peer->staging, true, memory_order_relaxed);
}

void rk__stripes_note_batch(rk__connection *peer) {
    peer->switches = 0;
    if (rk__is_staging(peer) && ++peer->batches_staged == BATCHES_STAGED)
        rk__stop_staging(peer);
}

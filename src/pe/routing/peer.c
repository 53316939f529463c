/* peer.c: this PE's number, and a directory of the others. A launched PE's peer is found with no
 * lock. */
#include "pe/routing/peer.h"

#include "memory/pool.h"
#include "pe/transport.h"
#include "platform/lock.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "util/hash.h"

typedef _Atomic(rk__peer *) peer_slot;

/* By number. Release publishes the array or a peer to the acquires in find_launched. */
static _Atomic(peer_slot *) launched_peers;
static RK_SPIN_LOCK(RK_RANK_PE_PEERS) listing; /* guards additions to those, and `workers` */
static rk__table workers;                      /* by number; it holds a reference to each */

static _Atomic uint64_t nothing_known[RK_KNOWN_ATOMS]; /* that of every void peer */

static rk_pe launched = 1;
static _Atomic uint64_t turns; /* relaxed: any order of turns will do */

void rk__pe_identify(rk_pe self, rk_pe count) {
    rk__own_pe = self;
    launched = count;
}

rk_pe rk_pe_self(void) {
    return rk__own_pe;
}

rk_pe rk_pe_count(void) {
    return launched;
}

rk_pe rk_pe_of(rk_term pid) {
    RK_CHECK_ARGUMENT(rk_is_pid(pid), "a pid", pid);
    return rk__home_of(pid).pe;
}

void rk__check_pe_number(const char *caller, rk_pe pe) {
    if (!rk__is_pe_number(pe))
        rk__bad_argument(caller, "the number of a PE", rk__small(pe));
}

rk_term rk_pe_node(rk_pe pe) {
    rk__check_pe_number(__func__, pe);
    rk_term node;
    if (rk__pe_node(pe, &node) != RK_OK)
        rk__fail("system_limit", "rk_pe_node: there is no room for another atom");
    return node;
}

rk_pe rk__pe_choose(const char *caller, rk_pe pe) {
    if (pe != RK_PE_NEXT && pe != RK_PE_RANDOM) {
        rk__check_pe_number(caller, pe);
        return pe;
    }
    uint64_t choice =
        pe == RK_PE_RANDOM
            ? rk__hash_word((uint64_t)rk__own_pe, (uint64_t)rk__os_now())
            : atomic_fetch_add_explicit(&turns, 1, memory_order_relaxed) + (uint64_t)rk__own_pe + 1;
    return (rk_pe)(choice % (uint64_t)launched);
}

static rk__peer *find_launched(rk_pe pe) {
    peer_slot *slots = atomic_load_explicit(&launched_peers, memory_order_acquire);
    return slots ? atomic_load_explicit(&slots[pe], memory_order_acquire) : NULL;
}

static rk__peer *new_peer(rk_pe pe, bool retired) {
    rk__peer *peer = rk__pool_alloc(sizeof *peer);
    if (!peer)
        return NULL;
    *peer = (rk__peer){.pe = pe,
                       .is_counted = pe >= launched,
                       .is_void = retired,
                       .references = 1,
                       .known = retired ? nothing_known : rk__pool_zalloc(sizeof nothing_known),
                       .retired = retired};
    if (peer->known)
        return peer;
    rk__pool_free(peer, sizeof *peer);
    return NULL;
}

static void free_peer(rk__peer *peer) {
    if (!peer->is_void)
        rk__pool_free((void *)peer->known, sizeof nothing_known);
    rk__table_clear(&peer->atoms);
    rk__table_clear(&peer->imports);
    rk__table_clear(&peer->nodes);
    rk__link_table_clear(&peer->link_table, false);
    rk__pool_free(peer, sizeof *peer);
}

static rk__peer *add_launched(rk_pe pe) {
    peer_slot *slots = atomic_load_explicit(&launched_peers, memory_order_relaxed);
    if (!slots && !(slots = rk__pool_zalloc((size_t)launched * sizeof *slots)))
        return NULL;
    atomic_store_explicit(&launched_peers, slots, memory_order_release);
    rk__peer *peer = find_launched(pe);
    if (!peer && (peer = new_peer(pe, rk__pe_is_lost(pe))))
        atomic_store_explicit(&slots[pe], peer, memory_order_release);
    return peer;
}

/* A loss is recorded before rk__peer_retire takes the lock, so no lost worker stays listed. */
static rk__peer *retain_worker(rk_pe pe) {
    rk__peer *peer = (rk__peer *)rk__table_value(&workers, (uint64_t)pe);
    if (!peer) {
        if (!(peer = new_peer(pe, rk__pe_is_lost(pe))) || peer->retired)
            return peer;
        if (!rk__table_set(&workers, (uint64_t)pe, (uintptr_t)peer)) {
            free_peer(peer);
            return NULL;
        }
    }
    /* Relaxed: the list has a reference, and is locked. */
    atomic_fetch_add_explicit(&peer->references, 1, memory_order_relaxed);
    return peer;
}

static RK_NOINLINE rk__peer *find_or_add(rk_pe pe) {
    rk__lock_acquire(&listing);
    rk__peer *peer = pe < launched ? add_launched(pe) : retain_worker(pe);
    rk__lock_release(&listing);
    return peer;
}

rk__peer *rk__peer_of(rk_pe pe) {
    rk__peer *peer = pe < launched ? find_launched(pe) : NULL;
    return RK_LIKELY(peer) ? peer : find_or_add(pe);
}

void rk__peer_release_counted(rk__peer *peer) {
    /* Release and acquire order every holder's use before the end. */
    if (atomic_fetch_sub_explicit(&peer->references, 1, memory_order_acq_rel) == 1)
        free_peer(peer);
}

rk_status rk__peer_identifier(rk__peer *peer, rk_term theirs, rk_term *ours) {
    if (!rk__same(theirs, peer->last_sent)) {
        rk_status status = rk__abroad(peer->pe, theirs, &peer->as_ours);
        peer->last_sent = status == RK_OK ? theirs : RK_NONE;
        if (status != RK_OK)
            return status;
    }
    *ours = peer->as_ours;
    return RK_OK;
}

rk__peer *rk__peer_retire(rk_pe pe) {
    rk__lock_acquire(&listing);
    rk__peer *peer =
        pe < launched ? find_launched(pe) : (rk__peer *)rk__table_pop(&workers, (uint64_t)pe);
    rk__lock_release(&listing);
    if (peer) {
        rk__lock_acquire(&peer->lock);
        peer->retired = true;
        rk__lock_release(&peer->lock);
    }
    return peer;
}

void rk__peers_each(void (*visit)(rk__peer *peer)) {
    for (rk_pe pe = 0; pe < launched; pe++)
        if (find_launched(pe))
            visit(find_launched(pe));
    for (rk__entry *entry = NULL; (entry = rk__table_next(&workers, entry));)
        visit((rk__peer *)entry->value);
}

void rk__peers_stop(void) {
    rk__peers_each(free_peer);
    rk__table_clear(&workers);
    peer_slot *slots = atomic_exchange_explicit(&launched_peers, NULL, memory_order_relaxed);
    if (slots)
        rk__pool_free((void *)slots, (size_t)launched * sizeof *slots);
    atomic_store_explicit(&turns, 0, memory_order_relaxed);
}

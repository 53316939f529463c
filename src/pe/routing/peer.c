/* peer.c: this PE's number, and a directory of the others that is read without a lock. */
#include "pe/routing/peer.h"

#include "memory/pool.h"
#include "pe/transport.h"
#include "platform/lock.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "util/hash.h"

enum {
    PAGE_PEERS = 4096
};

typedef _Atomic(rk__peer *) page[PAGE_PEERS];

/* Release publishes a page or a peer to the acquire in `find`. */
static _Atomic(page *) pages[RK_MAX_PES / PAGE_PEERS];
static RK_SPIN_LOCK(RK_RANK_PE_PEERS) adding; /* guards additions to `pages`, and `spare` */
static rk__known_atoms *spare;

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

static void check_number(const char *caller, rk_pe pe) {
    if (!rk__is_pe_number(pe))
        rk__bad_argument(caller, "the number of a PE", rk__small(pe));
}

rk_term rk_pe_node(rk_pe pe) {
    check_number(__func__, pe);
    rk_term node;
    if (rk__pe_node(pe, &node) != RK_OK)
        rk__fail("system_limit", "rk_pe_node: there is no room for another atom");
    return node;
}

rk_pe rk__pe_choose(const char *caller, rk_pe pe) {
    if (pe != RK_PE_NEXT && pe != RK_PE_RANDOM) {
        check_number(caller, pe);
        return pe;
    }
    uint64_t choice =
        pe == RK_PE_RANDOM
            ? rk__hash_word((uint64_t)rk__own_pe, (uint64_t)rk__os_now())
            : atomic_fetch_add_explicit(&turns, 1, memory_order_relaxed) + (uint64_t)rk__own_pe + 1;
    return (rk_pe)(choice % (uint64_t)launched);
}

static rk__peer *find(rk_pe pe) {
    size_t number = (uint32_t)pe;
    page *peers = atomic_load_explicit(&pages[number / PAGE_PEERS], memory_order_acquire);
    return peers ? atomic_load_explicit(&(*peers)[number % PAGE_PEERS], memory_order_acquire)
                 : NULL;
}

static rk__peer *add_locked(rk_pe pe) {
    page *peers = atomic_load_explicit(&pages[pe / PAGE_PEERS], memory_order_relaxed);
    if (!peers && !(peers = rk__pool_zalloc(sizeof *peers)))
        return NULL;
    atomic_store_explicit(&pages[pe / PAGE_PEERS], peers, memory_order_release);
    rk__peer *peer = find(pe);
    if (peer)
        return peer;
    if ((!spare && !(spare = rk__pool_zalloc(sizeof *spare))) ||
        !(peer = rk__pool_alloc(sizeof *peer)))
        return NULL;
    *peer = (rk__peer){.pe = pe, .known = spare};
    spare = spare->next_spare;
    atomic_store_explicit(&(*peers)[pe % PAGE_PEERS], peer, memory_order_release);
    return peer;
}

static RK_COLD rk__peer *add(rk_pe pe) {
    rk__lock_acquire(&adding);
    rk__peer *peer = add_locked(pe);
    rk__lock_release(&adding);
    return peer;
}

rk__peer *rk__peer_of(rk_pe pe) {
    rk__peer *peer = find(pe);
    return RK_LIKELY(peer) ? peer : add(pe);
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

bool rk__peer_retire(rk__peer *peer) {
    if (atomic_exchange_explicit(&peer->retired, true, memory_order_relaxed))
        return false;
    rk__table_clear(&peer->atoms);
    rk__lock_acquire(&adding);
    peer->known->next_spare = spare;
    spare = peer->known;
    rk__lock_release(&adding);
    return true;
}

void rk__peer_lose(rk__peer *peer, rk_term cause) {
    rk__lock_acquire(&peer->lock);
    if (rk__is_none(peer->cause)) {
        peer->cause = rk__is_atom(cause) ? cause : rk__field(cause, 0);
        peer->detail = rk__is_atom(cause) ? RK_NONE : rk__field(cause, 1);
        RK_ASSERT(rk__is_atom(peer->cause) && (rk__is_atom(cause) || rk__is_small(peer->detail)));
    }
    rk__lock_release(&peer->lock);
}

/* The atom that says why `pe` is lost, or RK_NONE. */
static rk_term cause_of(rk_pe pe, rk_term *detail) {
    rk__peer *peer = find(pe);
    *detail = RK_NONE;
    if (!peer)
        return RK_NONE;
    rk__lock_acquire(&peer->lock);
    rk_term cause = peer->cause;
    *detail = peer->detail;
    rk__lock_release(&peer->lock);
    return cause;
}

bool rk__pe_is_lost(rk_pe pe) {
    rk_term detail;
    return !rk__is_none(cause_of(pe, &detail));
}

rk_term rk_pe_exit_reason(rk_proc *self, rk_pe pe) {
    check_number(__func__, pe);
    rk_term detail, cause = cause_of(pe, &detail);
    if (rk__is_none(cause) && rk__pe_is_lost(pe % launched)) /* a worker ends with its parent */
        return RK_ATOM(noconnection);
    return rk__is_none(detail) ? cause : rk_tuple2(self, cause, detail);
}

rk_term rk__pe_down(rk_pe pe, rk__word room[static RK_PE_DOWN_WORDS]) {
    rk_term detail, cause = cause_of(pe, &detail);
    rk__word *pair = room + 4;
    pair[0] = rk__header(RK_BOX_TUPLE, 2, 0);
    pair[1] = rk__is_none(cause) ? RK_ATOM_BITS(noconnection) : cause.bits;
    pair[2] = detail.bits;
    room[0] = rk__header(RK_BOX_TUPLE, 3, 0);
    room[1] = RK_ATOM_BITS(pe_down);
    room[2] = rk__small(pe).bits;
    room[3] = rk__is_none(detail) ? pair[1] : rk__boxed_at(pair).bits;
    return rk__boxed_at(room);
}

void rk__peers_each(void (*visit)(rk__peer *peer)) {
    for (rk_pe first = 0; first < RK_MAX_PES; first += PAGE_PEERS) {
        if (!atomic_load_explicit(&pages[first / PAGE_PEERS], memory_order_relaxed))
            continue;
        for (rk_pe pe = first; pe < first + PAGE_PEERS; pe++)
            if (find(pe))
                visit(find(pe));
    }
}

static void free_peer(rk__peer *peer) {
    rk__peer_retire(peer);
    rk__table_clear(&peer->atoms);
    rk__table_clear(&peer->imports);
    rk__link_table_clear(&peer->link_table, false);
    rk__pool_free(peer, sizeof *peer);
}

void rk__peers_stop(void) {
    rk__peers_each(free_peer);
    for (rk__known_atoms *known; (known = spare); rk__pool_free(known, sizeof *known))
        spare = known->next_spare;
    for (size_t i = 0; i < RK_COUNT_OF(pages); i++) {
        page *peers = atomic_load_explicit(&pages[i], memory_order_relaxed);
        if (peers) {
            atomic_store_explicit(&pages[i], NULL, memory_order_relaxed);
            rk__pool_free((void *)peers, sizeof *peers);
        }
    }
    atomic_store_explicit(&turns, 0, memory_order_relaxed);
}

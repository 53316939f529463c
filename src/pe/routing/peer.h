/* peer.h: what this PE keeps about each other one. A peer is made on first use, by any thread, and
 * stays until the runtime stops. */
#ifndef RK_PE_ROUTING_PEER_H
#define RK_PE_ROUTING_PEER_H

#include "platform/lock.h"
#include "process/signal/link_table.h"
#include "rookery/pe.h"
#include "term/identity/home.h"
#include "util/table.h"

#define RK_KNOWN_ATOMS 1024

/* The atoms whose text a PE has been sent, each at its number modulo the size. An atom that is
 * pushed out is merely sent again. The entry is stored with release after the text is sent, so a
 * frame from whoever acquires the entry follows the text.
 *
 * A lost PE's table passes to a later one, while packers may still be using it for the old. So each
 * entry says which PE it is about. */
typedef struct rk__known_atoms {
    _Atomic uint64_t entries[RK_KNOWN_ATOMS];
    struct rk__known_atoms *next_spare;
} rk__known_atoms;

typedef struct {
    rk_pe pe;
    rk__known_atoms *known;
    _Atomic bool retired; /* relaxed: it only picks the one caller that acts on its loss */

    /* Only the thread that is receiving from this PE touches these. */
    rk__table atoms;            /* from its atoms to ours */
    rk_term last_sent, as_ours; /* its last pid or reference, which mostly comes again */

    RK_SPIN_LOCK(RK_RANK_PE_PEER) lock; /* guards the rest of this group */
    rk_term cause;                      /* an atom, once the PE is lost */
    rk_term detail;                     /* the number that goes with `cause`, or RK_NONE */
    rk__table exports;                  /* see export.c */
    rk__table imports;

    RK_MUTEX(RK_RANK_PE_LINKS) link_mutex;
    rk__link_table link_table;
} rk__peer;

static inline bool rk__is_pe_number(int64_t pe) {
    return pe >= 0 && pe < RK_MAX_PES;
}

/* Null if memory has run out. */
rk__peer *rk__peer_of(rk_pe pe);

/* Notes why the PE is gone, unless a cause is known already. */
void rk__peer_lose(rk__peer *peer, rk_term cause);

/* Gives back most of the memory of a lost peer. Returns whether this was the first call. */
bool rk__peer_retire(rk__peer *peer);

/* For the receiving thread: translates a pid or reference of the peer's into its form on this PE.
 * Fails as rk__abroad. */
rk_status rk__peer_identifier(rk__peer *peer, rk_term theirs, rk_term *ours);

bool rk__pe_is_lost(rk_pe pe);

/* `{pe_down, Pe, Cause}`, built in `room`. */
#define RK_PE_DOWN_WORDS 7
rk_term rk__pe_down(rk_pe pe, rk__word room[static RK_PE_DOWN_WORDS]);

/* Turns RK_PE_NEXT or RK_PE_RANDOM into a PE. What is no PE at all is a `badarg` of `caller`. */
rk_pe rk__pe_choose(const char *caller, rk_pe pe);

/* Calls `visit` for each peer. No other thread is left. */
void rk__peers_each(void (*visit)(rk__peer *peer));
void rk__peers_stop(void);

#endif

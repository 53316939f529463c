/* peer.h: what this PE keeps about each other one. A peer is made on first use, by any thread.
 *
 * That of a launched PE stays until the runtime stops. That of a worker is counted by reference,
 * and is listed until the worker is lost. Whoever asks for a lost worker's gets one of its own,
 * which is void.
 */
#ifndef RK_PE_ROUTING_PEER_H
#define RK_PE_ROUTING_PEER_H

#include "pe/routing/losses.h"
#include "platform/lock.h"
#include "process/signal/link_table.h"
#include "rookery/pe.h"
#include "term/identity/home.h"
#include "util/table.h"

#define RK_KNOWN_ATOMS 1024

typedef struct {
    rk_pe pe;
    bool is_counted;
    bool is_void; /* it was made after the loss, which will not be announced again: sends fail */
    _Atomic size_t references;

    /* The atoms whose text the PE has been sent, each at its number modulo the size. An atom that
     * is pushed out is merely sent again. The entry is stored with release after the text is sent,
     * so a frame from whoever acquires the entry follows the text. Pids that rk__introduce has
     * told of are kept here too. */
    _Atomic uint64_t *known;

    /* Only the thread that is receiving from this PE touches these. */
    rk__table atoms;            /* from its atoms to ours */
    rk_term last_sent, as_ours; /* its last pid or reference, which mostly comes again */

    RK_SPIN_LOCK(RK_RANK_PE_PEER) lock; /* guards the rest of this group */
    bool retired;                       /* the PE is lost */
    rk__table exports;                  /* see export.c */
    rk__table imports;
    rk__table nodes; /* see relay.c */

    RK_MUTEX(RK_RANK_PE_CREDITS) credit_mutex; /* guards this group; see credits.c */
    rk__table accounts;
    size_t accounts_kept;      /* when idle ones were last forgotten */
    _Atomic bool has_accounts; /* also read without the mutex */

    RK_MUTEX(RK_RANK_PE_LINKS) link_mutex;
    rk__link_table link_table;
} rk__peer;

static inline bool rk__is_pe_number(int64_t pe) {
    return pe >= 0 && pe < RK_MAX_PES;
}

/* What is no PE's number is a `badarg` of `caller`. */
void rk__check_pe_number(const char *caller, rk_pe pe);

/* A reference to the peer of `pe`. Null if memory has run out. */
rk__peer *rk__peer_of(rk_pe pe);

void rk__peer_release_counted(rk__peer *peer);

/* `peer` may be null. */
static inline void rk__peer_release(rk__peer *peer) {
    if (peer && RK_UNLIKELY(peer->is_counted))
        rk__peer_release_counted(peer);
}

/* Marks the peer of a PE whose loss is recorded as retired, and returns a reference to it; or null
 * if the PE has none. */
rk__peer *rk__peer_retire(rk_pe pe);

/* For the receiving thread: translates a pid or reference of the peer's into its form on this PE.
 * Fails as rk__abroad. */
rk_status rk__peer_identifier(rk__peer *peer, rk_term theirs, rk_term *ours);

/* Turns RK_PE_NEXT or RK_PE_RANDOM into a PE. What is no PE at all is a `badarg` of `caller`. */
rk_pe rk__pe_choose(const char *caller, rk_pe pe);

/* Calls `visit` for each peer that is listed. No other thread is left. */
void rk__peers_each(void (*visit)(rk__peer *peer));
void rk__peers_stop(void);

#endif

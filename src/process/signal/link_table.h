/* link_table.h: the links and monitors that cross to one peer: an Erlang node, or another PE.
 *
 * A router (pe/routing/signals.c, erlang/signal/) records each link here as the signal passes. When
 * the peer is lost, rk__pe_lost or connection.c's `lose` clears the table, which sends each local
 * end an exit signal or a 'DOWN' with `noconnection`. The table also pairs each reference of the
 * peer's with a local one that stands in for it. And it runs Erlang's link protocol: an unlink
 * carries an id, and until the peer acknowledges that id, the peer's signals about the link are
 * stale and ignored. So the two ends agree even when both link and unlink at once.
 *
 * The owner guards a table with one mutex, and queues the signal that reports a change before it
 * unlocks: the peer must see an acknowledgement before any later link of the same process.
 * Design: docs/design/signals.md
 */
#ifndef RK_PROCESS_SIGNAL_LINK_TABLE_H
#define RK_PROCESS_SIGNAL_LINK_TABLE_H

#include "process/signal/signal.h"
#include "term/core/foreign.h"
#include "util/table.h"

typedef enum {
    RK_REMOTE_LINK,
    RK_REMOTE_WATCHING, /* a local process monitors a remote one */
    RK_REMOTE_WATCHED   /* a remote process monitors a local one */
} rk__remote_link_kind;

/* Every term in a remote link is an immediate. */
typedef struct rk__remote_link {
    struct rk__remote_link *same_key; /* see rk__table_chain */
    rk__node node;
    uint64_t key;
    rk__remote_link_kind kind;
    rk_term local;      /* a pid; in a connection's table, it may be of another PE */
    rk_term remote;     /* a pid; or, for WATCHING by name, that name */
    rk_term ref;        /* of a monitor, as the local process knows it */
    uint64_t unlink_id; /* LINK: not zero while our unlink awaits its acknowledgement */

    /* For WATCHED, the pid or name that the watcher asked for. For WATCHING by name, the node. */
    rk_term known_as;

    /* For WATCHED. */
    void (*on_demonitor)(rk_term local);    /* called when the watcher has gone; may be null */
    rk__word remote_ref[1 + RK_REF_FIELDS]; /* see rk__watchers_ref */
} rk__remote_link;

/* The reference that the watcher of a WATCHED link knows it by. It may point into `link`. */
static inline rk_term rk__watchers_ref(rk__remote_link *link) {
    return link->remote_ref[0] ? rk__boxed_at(link->remote_ref) : rk__term(link->remote_ref[1]);
}

/* Zeroed, it is empty. */
typedef struct {
    rk__list links;   /* in the order made, which is the order in which they fire */
    rk__table by_key; /* chains of LINK, by both pids, and of WATCHED, by the watcher's reference */
    rk__table by_ref; /* WATCHING and WATCHED, by the local reference */
    uint64_t last_unlink_id;
} rk__link_table;

/* Signals of local processes */

/* Records a LINK, UNLINK, MONITOR or DEMONITOR. After RK_OK the caller sends the signal, and an
 * UNLINK with `last_unlink_id`. RK_NOT_FOUND means that there is nothing to tell the peer. Fails
 * with RK_NO_MEMORY. */
RK_API rk_status rk__link_table_send(rk__link_table *table, const rk__signal *signal);

/* The link or monitor that a signal of a local process is about. Null if there is none, or if the
 * link is being undone. The caller removes it when it sends a LINK_EXIT or a DOWN. */
RK_API rk__remote_link *rk__link_table_find(const rk__link_table *table, const rk__signal *signal);
RK_API void rk__link_table_remove(rk__link_table *table, rk__remote_link *link);

/* Signals of the peer. The `ref` of a MONITOR or DEMONITOR is the peer's own. */

/* Applies a LINK or a MONITOR, whose `to` may be any term. A monitor keeps the last two arguments.
 * Fails with RK_NO_MEMORY, or with RK_NOPROC, which the caller answers with `noproc`. */
RK_API rk_status rk__link_table_accept(rk__link_table *table, const rk__signal *signal,
                                       rk_term known_as, void (*on_demonitor)(rk_term local));

/* Applies an UNLINK, which the caller then acknowledges. */
RK_API void rk__link_table_unlink(rk__link_table *table, const rk__signal *signal);

/* Applies the acknowledgement of our unlink; `id` may be any term. */
RK_API void rk__link_table_acknowledge(rk__link_table *table, rk_term from, rk_term to, rk_term id);

/* Moves the link that a LINK_EXIT, DOWN or DEMONITOR ends to `taken`, and returns whether there was
 * one. The caller unlocks before it fires the link, since the reason may be of any size. */
RK_API bool rk__link_table_take(rk__link_table *table, const rk__signal *signal,
                                rk__remote_link *taken);

/* Tells the local process of `link` that the other end is gone. Waits for memory if it must. */
RK_API void rk__remote_link_fire(const rk__remote_link *link, rk_term reason);

/* The signal by which the local end would end `link`, with `noconnection`. Its `to` may be a bare
 * name. */
RK_API rk__signal rk__remote_link_ending(const rk__remote_link *link);

/* The whole table */

/* Empties the table. With `fire`, every link and monitor fires with `noconnection`. */
RK_API void rk__link_table_clear(rk__link_table *table, bool fire);

/* Whether a local process is ending, and has yet to tell the peer. */
RK_API bool rk__link_table_awaits_exits(rk_proc *self, const rk__link_table *table);

#endif

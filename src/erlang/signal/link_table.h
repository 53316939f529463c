/* link_table.h: the links and monitors that cross one connection. Not thread-safe.
 *
 * It lets a lost connection fire them all, holds the state of the link protocol, and pairs each
 * reference of the other node's with the local one that stands in for it.
 */
#ifndef RK_ERLANG_SIGNAL_LINK_TABLE_H
#define RK_ERLANG_SIGNAL_LINK_TABLE_H

#include "platform/list.h"
#include "term/core/foreign.h"
#include "util/table.h"

typedef enum {
    RK_TIE_LINK,
    RK_TIE_WATCHING, /* a local process monitors a remote one */
    RK_TIE_WATCHED   /* a remote process monitors a local one */
} rk__tie_kind;

/* Every term in it is an immediate. */
typedef struct rk__tie {
    rk__node node;
    struct rk__tie *same_key;
    uint64_t key;
    rk__tie_kind kind;
    bool is_call;       /* WATCHED: the watcher waits for the result of an exported function */
    rk_term local;      /* a pid */
    rk_term remote;     /* a pid; or, WATCHING by name, that name */
    rk_term ref;        /* of a monitor, as the local process knows it */
    rk_term known_as;   /* WATCHED: the pid or name that the watcher asked for */
    uint64_t unlink_id; /* LINK: not zero while our unlink awaits its acknowledgement */
    rk__word remote_ref[1 + RK_REF_FIELDS]; /* WATCHED: an RK_BOX_REMOTE_REF */
} rk__tie;

/* Zeroed, it is empty. */
typedef struct {
    rk__list ties;
    rk__table by_key; /* chains of links, by their pids, and of the WATCHED, by remote reference */
    rk__table by_ref; /* monitors */
} rk__ledger;

/* Adds a copy of `tie`. `remote_ref` is RK_NONE unless it is WATCHED. Null without memory. */
rk__tie *rk__ledger_add(rk__ledger *ledger, const rk__tie *tie, rk_term remote_ref);
void rk__ledger_remove(rk__ledger *ledger, rk__tie *tie);

/* Each returns null if there is none. */
rk__tie *rk__ledger_link(const rk__ledger *ledger, rk_term local, rk_term remote);
rk__tie *rk__ledger_monitor(const rk__ledger *ledger, rk__tie_kind kind, rk_term ref);
rk__tie *rk__ledger_watched(const rk__ledger *ledger, rk_term remote_ref);

/* Removes a tie, and tells its local process that the other side is gone: for a link or its own
 * monitor, with `reason`. Returns false if there was no memory for that, and the tie stays. */
bool rk__ledger_sever(rk__ledger *ledger, rk__tie *tie, rk_term reason);

/* Severs every tie with `noconnection`, and leaves the ledger empty. */
void rk__ledger_lose(rk__ledger *ledger);

/* Whether a local process is ending, and has yet to tell the other node. */
bool rk__ledger_awaits_exits(rk_proc *self, const rk__ledger *ledger);

#endif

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
    RK_REMOTE_LINK,
    RK_REMOTE_WATCHING, /* a local process monitors a remote one */
    RK_REMOTE_WATCHED   /* a remote process monitors a local one */
} rk__remote_link_kind;

/* Every term in it is an immediate. */
typedef struct rk__remote_link {
    rk__node node;
    struct rk__remote_link *same_key;
    uint64_t key;
    rk__remote_link_kind kind;
    bool is_call;       /* WATCHED: the watcher waits for the result of an exported function */
    rk_term local;      /* a pid */
    rk_term remote;     /* a pid; or, WATCHING by name, that name */
    rk_term ref;        /* of a monitor, as the local process knows it */
    rk_term known_as;   /* WATCHED: the pid or name that the watcher asked for */
    uint64_t unlink_id; /* LINK: not zero while our unlink awaits its acknowledgement */
    rk__word remote_ref[1 + RK_REF_FIELDS]; /* WATCHED: an RK_BOX_REMOTE_REF */
} rk__remote_link;

/* Zeroed, it is empty. */
typedef struct {
    rk__list links;
    rk__table by_key; /* chains of links, by their pids, and of the WATCHED, by remote reference */
    rk__table by_ref; /* monitors */
} rk__link_table;

/* Adds a copy of `link`. `remote_ref` is RK_NONE unless it is WATCHED. Null without memory. */
rk__remote_link *rk__link_table_add(rk__link_table *link_table, const rk__remote_link *link,
                                    rk_term remote_ref);
void rk__link_table_remove(rk__link_table *link_table, rk__remote_link *link);

/* Each returns null if there is none. */
rk__remote_link *rk__link_table_link(const rk__link_table *link_table, rk_term local,
                                     rk_term remote);
rk__remote_link *rk__link_table_monitor(const rk__link_table *link_table, rk__remote_link_kind kind,
                                        rk_term ref);
rk__remote_link *rk__link_table_watched(const rk__link_table *link_table, rk_term remote_ref);

/* Removes a link, and tells its local process that the other side is gone: for a link or its own
 * monitor, with `reason`. Returns false if there was no memory for that, and the link stays. */
bool rk__link_table_sever(rk__link_table *link_table, rk__remote_link *link, rk_term reason);

/* Severs every link with `noconnection`, and leaves the link table empty. */
void rk__link_table_lose(rk__link_table *link_table);

/* Whether a local process is ending, and has yet to tell the other node. */
bool rk__link_table_awaits_exits(rk_proc *self, const rk__link_table *link_table);

#endif

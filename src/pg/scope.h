/* scope.h: the server of one scope on one PE. Design: docs/design/groups.md
 *
 * Its peers are the servers of the same scope elsewhere. Those of nodes form a mesh, as Erlang's
 * do. Those of a program's PEs form a star around PE 0's, the hub. Each tells a peer of all that
 * the peer cannot know otherwise, so a member is counted once everywhere.
 *
 * Invariant: the table is the sum of `own` and of every peer's members.
 */
#ifndef RK_PG_SCOPE_H
#define RK_PG_SCOPE_H

#include "rookery/server.h"

typedef struct {
    rk_term name, table;
    rk_term own;      /* Pid => {Monitor, #{Group => Joins}}, for the local members */
    rk_term peers;    /* Pid => #{{Group, Member} => Joins} */
    rk_term watchers; /* {Group} or `scope` => #{Ref => Pid}; Ref is the monitor of Pid */
    rk_term watched;  /* Ref => its key in `watchers` */
    rk_term probes;   /* Node => the monitor of the scope's name there */
    rk_term held;     /* Number => {From, Reply}, for the replies that wait for the hub */

    /* From here on there are only immediates. */
    rk_term hub; /* RK_NONE on PE 0, and until the hub has answered */
    int64_t last_held;
    bool will_look; /* a timer is set to look for peers */
    int64_t look_pause;
} rk__scope;

extern const rk_server rk__pg_scope;

/* The local group of all servers of scopes. */
#define RK_SCOPES(self) rk_make(self, "'$pg_scopes'")

/* Makes `request` of the server of `scope`, which is started if need be. False if `self` has been
 * cancelled; any other failure ends it. */
bool rk__scope_call(rk_proc *self, rk_term scope, rk_term request, rk_term *reply);

/* Applies the join of each of `pids`, or with a `change` of -1 the leave, and tells the watchers
 * and the peers. `source` is the peer that has reported it, or RK_NONE. */
void rk__scope_change(rk_proc *self, rk__scope *scope, rk_term source, rk_term group, rk_term pids,
                      int change);

/* `counts` with `change` added to the number at `key`, which goes when that is zero. Yields. */
rk_term rk__recount(rk_proc *self, rk_term counts, rk_term key, int change);

/* peers.c */

/* Begins to look for peers. */
void rk__scope_reach_out(rk_proc *self, rk__scope *scope);

/* Acts on a message from or about a peer, and ignores any other. */
void rk__scope_hear(rk_proc *self, rk__scope *scope, rk_term message);

/* Takes the server of another PE as a peer. */
void rk__scope_admit(rk_proc *self, rk__scope *scope, rk_term peer);

/* As rk__scope_change, for the peers alone. */
void rk__scope_spread(rk_proc *self, const rk__scope *scope, rk_term source, rk_term group,
                      rk_term pids, int change);

/* Sends to another server, and never waits. */
void rk__scope_tell(rk_proc *self, rk_term to, rk_term message);

/* hub.c */

/* Begins to join the hub, unless this is the hub. rk__hub_found follows its first `sync`. */
void rk__hub_seek(rk_proc *self, rk__scope *scope);
void rk__hub_found(rk_proc *self, rk__scope *scope, rk_term hub);

/* Answers a call once the hub has had all that was sent to it so far. It says so with a number. */
rk_result rk__hub_reply_after(rk_proc *self, rk__scope *scope, rk_term from, rk_term reply);
void rk__hub_flushed(rk_proc *self, rk__scope *scope, int64_t last);

/* On a PE that has become the node: has each hub sent `gateway`. Fails as rk_try_spawn. */
rk_status rk__hub_announce_gateway(rk_proc *self);

/* In a hub: starts the scope on the PE that is the node. */
void rk__hub_extend_to_gateway(rk_proc *self, const rk__scope *scope);

#endif

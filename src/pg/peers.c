/* peers.c: the protocol between the servers of a scope, which is that of Erlang's `pg`.
 *
 *   {discover, Peer}                         asks for a `sync`
 *   {'$gen_cast', {sync, Peer, [{Group, Pids}]}}   replaces all that is known from Peer
 *   {join, Peer, Group, Pids}                 Pids may also be one pid, here and in the next
 *   {leave, Peer, Pids, Groups}
 *
 * PEs add `{flush, Peer, Number}`, which the hub answers with `{flushed, Number}`.
 *
 * Invariant: a new peer gets a `sync` before any change. OTP 25 crashes on a leave from a group
 * that it has not been told of.
 */
#include "pg/scope.h"

#include "pg/members.h"
#include "pg/nodes.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "rookery.h"
#include "term/core/atom.h"
#include "term/core/data.h"

#define FIRST_LOOK_PAUSE RK_MILLIS(25)
#define LONGEST_LOOK_PAUSE RK_SECONDS(1)

static _Atomic(rk__pg_nodes_fn *) find_nodes; /* relaxed: it only ever gets one value */

static bool is_of_a_pe(rk_term pid) {
    return rk_pe_of(pid) >= 0;
}

/* A process that cannot wait passes the bound of a connection. So a peer that has frozen holds up
 * no other, and no local call. */
void rk__scope_tell(rk_proc *self, rk_term to, rk_term message) {
    rk_no_yield_begin(self);
    rk_send(self, to, message);
    rk_no_yield_end(self);
}

/* Telling peers */

/* Those of `pids` that `peer` is to hear of. A node hears of other nodes' members from them. */
static rk_term news_for(rk_proc *self, rk_term peer, rk_term group, rk_term pids) {
    if (is_of_a_pe(peer)) {
        if (rk__group_can_travel(group))
            return pids;
        rk_log(self, RK_LOG_WARNING, rk_make(self, "#{group => %}", group),
               "other PEs cannot be told of this group");
        return RK_NIL;
    }
    rk_term ours = RK_NIL;
    RK_FOR_EACH(pid, pids) {
        if (is_of_a_pe(pid))
            ours = rk_cons(self, pid, ours);
    }
    return ours;
}

void rk__scope_spread(rk_proc *self, const rk__scope *scope, rk_term source, rk_term group,
                      rk_term pids, int change) {
    bool is_from_node = !rk__is_none(source) && !is_of_a_pe(source);
    rk_term peer, news;
    for (rk_map_cursor at = rk_map_begin(scope->peers); rk_map_next(&at, &peer, NULL);) {
        if (rk__same(peer, source) || (is_from_node && !is_of_a_pe(peer)) ||
            rk__is_nil(news = news_for(self, peer, group, pids)))
            continue;
        rk__scope_tell(self, peer,
                       change > 0
                           ? rk_make(self, "{join, %, %, %}", rk_self(self), group, news)
                           : rk_make(self, "{leave, %, %, [%]}", rk_self(self), news, group));
    }
}

/* Takes `pids` of `group` out of `*counts`. Returns those that were there if `found`, and else the
 * others. */
static rk_term take_out(rk_proc *self, rk_term *counts, rk_term group, rk_term pids, bool found) {
    rk_term chosen = RK_NIL;
    RK_FOR_EACH(pid, pids) {
        rk_term key = rk_tuple2(self, group, pid);
        rk__yield_point(self, RK_COST_SIGNAL);
        bool is_there = !rk__is_none(rk_map_get(*counts, key));
        if (is_there)
            *counts = rk__recount(self, *counts, key, -1);
        if (is_there == found)
            chosen = rk_cons(self, pid, chosen);
    }
    return chosen;
}

static void send_sync(rk_proc *self, const rk__scope *scope, rk_term peer) {
    rk_term groups = RK_NIL, its_own = rk_map_get(scope->peers, peer);
    RK_FOR_EACH(group, rk__members_groups(self, scope->table)) {
        rk_term pids = news_for(self, peer, group, rk__members_of(self, scope->table, group));
        if (!rk__is_nil(pids = take_out(self, &its_own, group, pids, false)))
            groups = rk_cons(self, rk_tuple2(self, group, pids), groups);
    }
    rk__scope_tell(self, peer, rk_make(self, "{'$gen_cast', {sync, %, %}}", rk_self(self), groups));
}

/* Hearing peers */

static bool is_peer(const rk__scope *scope, rk_term pid) {
    return !rk__is_none(rk_map_get(scope->peers, pid));
}

/* Whether `pid` may be a peer: it is on a node, or it or `self` is on PE 0. */
static bool could_be_peer(rk_term pid) {
    return rk__immediate_is(pid, RK_IMM_REMOTE_PID) &&
           (!is_of_a_pe(pid) || (rk_pe_of(pid) == 0) != (rk_pe_self() == 0));
}

static void add_peer(rk_proc *self, rk__scope *scope, rk_term peer) {
    scope->peers = rk_map_put(self, scope->peers, peer, rk_map_new(self));
    rk_monitor(self, peer);
}

void rk__scope_admit(rk_proc *self, rk__scope *scope, rk_term peer) {
    if (!could_be_peer(peer) || is_peer(scope, peer))
        return;
    add_peer(self, scope, peer);
    send_sync(self, scope, peer);
}

/* The pids in `term`, a pid or a list, that `peer` can speak for. */
static rk_term members_in(rk_proc *self, rk_term peer, rk_term term) {
    rk_term pids = RK_NIL;
    for (term = rk_is_pid(term) ? rk_cons(self, term, RK_NIL) : term; rk__is_cons(term);
         term = rk__tail(term)) {
        rk_term pid = rk__head(term);
        if (rk__immediate_is(pid, RK_IMM_REMOTE_PID) &&
            (is_of_a_pe(peer) || rk__same(rk__remote_node(pid), rk__remote_node(peer))))
            pids = rk_cons(self, pid, pids);
    }
    return pids;
}

static void on_join(rk_proc *self, rk__scope *scope, rk_term peer, rk_term group, rk_term pids) {
    rk_term members = rk_map_get(scope->peers, peer);
    RK_FOR_EACH(pid, pids) {
        members = rk__recount(self, members, rk_tuple2(self, group, pid), 1);
    }
    scope->peers = rk_map_put(self, scope->peers, peer, members);
    rk__scope_change(self, scope, peer, group, pids, 1);
}

static void on_leave(rk_proc *self, rk__scope *scope, rk_term peer, rk_term group, rk_term pids) {
    rk_term members = rk_map_get(scope->peers, peer);
    pids = take_out(self, &members, group, pids, true);
    scope->peers = rk_map_put(self, scope->peers, peer, members);
    rk__scope_change(self, scope, peer, group, pids, -1);
}

/* Has all in `gone`, which are members of `peer`, leave: those of one group together. */
static void remove_members(rk_proc *self, rk__scope *scope, rk_term peer, rk_term gone) {
    rk_term group = RK_NIL, pids = RK_NIL;
    RK_FOR_EACH_PAIR(key, joins, gone) {
        if (!rk_equal(rk__field(key, 0), group)) {
            on_leave(self, scope, peer, group, pids);
            group = rk__field(key, 0);
            pids = RK_NIL;
        }
        for (int64_t left = rk__small_value(joins); left > 0; left--)
            pids = rk_cons(self, rk__field(key, 1), pids);
    }
    on_leave(self, scope, peer, group, pids);
}

/* Only the difference is applied, so a member that stays is never missing meanwhile. */
static void on_sync(rk_proc *self, rk__scope *scope, rk_term peer, rk_term groups) {
    rk_term unconfirmed = rk_map_get(scope->peers, peer), group, pids;
    for (; rk__is_cons(groups); groups = rk__tail(groups))
        if (rk_match(self, rk__head(groups), "{%, %}", &group, &pids))
            on_join(self, scope, peer, group,
                    take_out(self, &unconfirmed, group, members_in(self, peer, pids), false));
    remove_members(self, scope, peer, unconfirmed);
}

/* Finding nodes. A hidden node is not among an Erlang scope's `nodes()`, so that scope never looks
 * for ours. A monitor of the scope's name on each node tells whether it is there to hear us. */

rk_status rk__pg_open_node(rk_proc *self, rk__pg_nodes_fn *nodes) {
    atomic_store_explicit(&find_nodes, nodes, memory_order_relaxed);
    return rk__hub_announce_gateway(self);
}

void rk__pg_note_node(rk_proc *self) {
    rk_group_publish(self, RK_SCOPES(self), RK_ATOM(nodeup));
}

/* A peer that is known on the node may have been heard over an earlier connection. Then neither
 * side can trust what it has, and both send a `sync`. */
static void probe(rk_proc *self, rk__scope *scope, rk_term node) {
    rk_term name = rk_tuple2(self, scope->name, node), peer;
    scope->probes = rk_map_put(self, scope->probes, node, rk_monitor(self, name));
    rk__scope_tell(self, name, rk_make(self, "{discover, %}", rk_self(self)));
    for (rk_map_cursor at = rk_map_begin(scope->peers); rk_map_next(&at, &peer, NULL);)
        if (rk__same(rk__remote_node(peer), node))
            send_sync(self, scope, peer);
}

static void look(rk_proc *self, rk__scope *scope) {
    rk__pg_nodes_fn *nodes = atomic_load_explicit(&find_nodes, memory_order_relaxed);
    RK_FOR_EACH(node, nodes ? nodes(self) : RK_NIL) {
        if (rk__is_none(rk_map_get(scope->probes, node)))
            probe(self, scope, node);
    }
}

static void look_later(rk_proc *self, rk__scope *scope) {
    if (scope->will_look)
        return;
    scope->will_look = true;
    scope->look_pause = scope->look_pause ? 2 * scope->look_pause : FIRST_LOOK_PAUSE.ns;
    if (scope->look_pause > LONGEST_LOOK_PAUSE.ns)
        scope->look_pause = LONGEST_LOOK_PAUSE.ns;
    rk_send_after(self, RK_NANOS(scope->look_pause), rk_self(self), rk_make(self, "look"));
}

static void drop_probe(rk_proc *self, rk__scope *scope, rk_term node) {
    rk_term monitor = rk_map_get(scope->probes, node);
    if (rk__is_none(monitor))
        return;
    rk_demonitor(self, monitor);
    scope->probes = rk_map_remove(self, scope->probes, node);
    look_later(self, scope);
}

/* Dispatch */

void rk__scope_reach_out(rk_proc *self, rk__scope *scope) {
    rk__hub_seek(self, scope);
    look(self, scope);
}

static void on_peer_down(rk_proc *self, rk__scope *scope, rk_term peer) {
    remove_members(self, scope, peer, rk_map_get(scope->peers, peer));
    scope->peers = rk_map_remove(self, scope->peers, peer);
    drop_probe(self, scope, rk__remote_node(peer));
    if (rk__same(peer, scope->hub))
        rk__hub_seek(self, scope);
}

static void on_discover(rk_proc *self, rk__scope *scope, rk_term peer) {
    if (!is_peer(scope, peer)) {
        add_peer(self, scope, peer);
        rk__scope_tell(self, peer, rk_make(self, "{discover, %}", rk_self(self)));
    }
    send_sync(self, scope, peer);
}

static void on_first_sync(rk_proc *self, rk__scope *scope, rk_term peer, rk_term groups) {
    rk__scope_admit(self, scope, peer);
    on_sync(self, scope, peer, groups);
    if (rk_pe_of(peer) == 0)
        rk__hub_found(self, scope, peer);
}

/* Returns whether `message` was one of those that peers send. */
static bool hear_peer(rk_proc *self, rk__scope *scope, rk_term message) {
    rk_term peer, group, groups, pids;
    int64_t number;
    if (rk_match(self, message, "{join, %, %, %}", &peer, &group, &pids)) {
        if (is_peer(scope, peer))
            on_join(self, scope, peer, group, members_in(self, peer, pids));
    } else if (rk_match(self, message, "{leave, %, %, %}", &peer, &pids, &groups)) {
        pids = is_peer(scope, peer) ? members_in(self, peer, pids) : RK_NIL;
        for (; !rk__is_nil(pids) && rk__is_cons(groups); groups = rk__tail(groups))
            on_leave(self, scope, peer, rk__head(groups), pids);
    } else if (rk_match(self, message, "{sync, %, %}", &peer, &groups)) {
        if (could_be_peer(peer))
            (is_peer(scope, peer) ? on_sync : on_first_sync)(self, scope, peer, groups);
    } else if (rk_match(self, message, "{discover, %}", &peer) ||
               rk_match(self, message, "{discover, %, _}", &peer)) { /* with a version, from 26 */
        if (could_be_peer(peer))
            on_discover(self, scope, peer);
    } else if (rk_match(self, message, "{flush, %, %}", &peer, &number)) {
        if (is_peer(scope, peer) && is_of_a_pe(peer))
            rk__scope_tell(self, peer, rk_make(self, "{flushed, %}", number));
    } else if (rk_match(self, message, "{flushed, %}", &number)) {
        rk__hub_flushed(self, scope, number);
    } else {
        return false;
    }
    return true;
}

void rk__scope_hear(rk_proc *self, rk__scope *scope, rk_term message) {
    rk_term ref, subject;
    if (hear_peer(self, scope, message))
        return;
    if (rk_match(self, message, "{'DOWN', %, process, {_, %}, _}", &ref, &subject)) {
        if (rk__same(rk_map_get(scope->probes, subject), ref))
            drop_probe(self, scope, subject);
    } else if (rk_match(self, message, "{'DOWN', _, process, %, _}", &subject)) {
        if (is_peer(scope, subject))
            on_peer_down(self, scope, subject);
    } else if (rk__same(message, RK_ATOM(nodeup))) {
        scope->look_pause = 0;
        look(self, scope);
    } else if (rk_match(self, message, "gateway")) {
        rk__hub_extend_to_gateway(self, scope);
    } else if (rk_match(self, message, "look")) {
        scope->will_look = false;
        look(self, scope);
    }
}

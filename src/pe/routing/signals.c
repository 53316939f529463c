/* signals.c: a signal crosses as it is, and is delivered on the thread that receives it.
 *
 * Each peer has a link table. A signal that makes a link is recorded and sent under one lock. If
 * the send succeeds, any loss of that PE is announced later and finds the link in the table; if the
 * send fails, the sender takes the link out again.
 *
 * A signal for an Erlang node goes to this PE's gateway as if that were the receiver's PE.
 */
#include "pe/routing/signals.h"

#include "pe/codec/shape.h"
#include "pe/routing/credits.h"
#include "pe/routing/gateway.h"
#include "pe/routing/relay.h"
#include "process/mailbox/send.h"
#include "process/names.h"
#include "process/signal/link_set.h"
#include "term/core/atom.h"
#include "term/identity/origin.h"

#define SIGNAL_BODY(signal)                                                                        \
    RK_LOCAL_TUPLE(4, rk__or_nil((signal)->from), (signal)->to, rk__or_nil((signal)->ref),         \
                   rk__or_nil((signal)->payload))

/* A send under the lock may complete earlier sends and release their binaries, whose destructors
 * must wait for the unlock. */
static void lock_links(rk__peer *peer) {
    rk__defer_destructors();
    rk__mutex_lock(&peer->link_mutex);
}

static void unlock_links(rk__peer *peer) {
    rk__mutex_unlock(&peer->link_mutex);
    rk__resume_destructors();
}

bool rk__signal_tell(const rk__peer *peer, uint64_t kind, const rk__signal *signal) {
    return rk__pe_tell_reason((rk__port_name){peer->pe, kind}, RK_PE_SIGNAL, SIGNAL_BODY(signal));
}

/* The local pid or alias that `to` stands for; RK_NONE for a name that is not registered. */
static rk_term resolved(rk_term to) {
    return rk__boxed_is(to, RK_BOX_TUPLE) ? rk__whereis(rk__field(to, 0)) : to;
}

/* Whether `node`, as rk__remote_node gives it, is an Erlang node. */
static bool is_erlang_node(rk_term node) {
    return rk__is_atom(node) && rk__node_pe(node) < 0;
}

/* Sending */

static rk_status change_link(rk__peer *peer, const rk__signal *signal) {
    rk__link_table *table = &peer->link_table;
    rk__signal sent = *signal;
    lock_links(peer);
    rk_status status = rk__link_table_send(table, signal);
    if (signal->kind == RK_SIGNAL_UNLINK)
        sent.payload = rk__small((int64_t)table->last_unlink_id);
    if (status == RK_OK && !rk__signal_tell(peer, signal->kind, &sent)) {
        rk__remote_link *link = rk__link_table_find(table, signal);
        if (link)
            rk__link_table_remove(table, link);
        status = RK_NOCONNECTION;
    }
    unlock_links(peer);
    return status == RK_NOT_FOUND ? RK_OK : status;
}

/* Sends the LINK_EXIT or DOWN of a local process that has ended. The reason may be large, so it is
 * packed with no lock held. */
static rk_status send_ending(rk__peer *peer, const rk__signal *signal) {
    rk__signal sent = *signal;
    lock_links(peer);
    rk__remote_link *link = rk__link_table_find(&peer->link_table, signal);
    if (link) {
        sent.ref = rk__watchers_ref(link);
        rk__link_table_remove(&peer->link_table, link);
    }
    unlock_links(peer);
    return !link || rk__signal_tell(peer, signal->kind, &sent) ? RK_OK : RK_NOCONNECTION;
}

/* A process that is ending cannot wait for room, and its last words go all the same. */
static RK_ALWAYS_INLINE rk_status send_payload(rk_proc *self, rk__peer *peer,
                                               const rk__signal *signal, int64_t deadline,
                                               size_t *weight) {
    if (signal->kind == RK_SIGNAL_MESSAGE &&
        rk__transport_await_room(self, peer->pe, deadline) == RK_TIMEOUT)
        return RK_TIMEOUT;
    return rk__peer_send(peer, signal->kind, RK_PE_SIGNAL, SIGNAL_BODY(signal), weight);
}

/* False if no bound holds the message back. As on one PE, a mailbox's does not hold back a reply,
 * or a message to an alias. */
static bool find_target(const rk__signal *signal, rk__credit_target *target) {
    rk_term to = signal->to, node = rk__remote_node(to);
    *target =
        is_erlang_node(node)
            ? (rk__credit_target){node, true}
            : (rk__credit_target){rk__boxed_is(to, RK_BOX_TUPLE) ? rk__field(to, 0) : to, false};
    return target->is_node || (rk__is_immediate(target->name) && rk__is_none(signal->ref));
}

static RK_NOINLINE rk_status send_on_credit(rk_proc *self, rk__peer *peer, const rk__signal *signal,
                                            rk__patience patience) {
    rk__credit_target target;
    size_t weight;
    bool is_bounded = find_target(signal, &target);
    rk_status status = is_bounded ? rk__credit_take(self, peer, target, patience) : RK_OK;
    if (status == RK_OK)
        status = send_payload(self, peer, signal, patience.deadline, &weight);
    if (status == RK_OK && is_bounded)
        rk__credit_charge(peer, target, weight);
    return status;
}

rk_status rk__pe_admit(rk_proc *self, const rk__signal *signal, size_t backlog, int64_t patience) {
    rk__peer *peer = rk__peer_of((rk_pe)rk__small_value(rk__remote_node(signal->to)));
    rk_status status =
        peer ? send_on_credit(self, peer, signal, (rk__patience){RK_NEVER, backlog, patience})
             : RK_NO_MEMORY;
    rk__peer_release(peer);
    return status;
}

/* For `{Name, Node}` where Node is this very PE. */
static rk_status send_here(rk_proc *self, rk__signal signal, int64_t deadline) {
    signal.to = resolved(signal.to);
    if (signal.kind != RK_SIGNAL_MESSAGE)
        return rk__is_none(signal.to) ? RK_NOPROC : rk__signal_deliver(&signal);
    rk_status status =
        rk__is_none(signal.to) ? RK_OK : rk__send_local(self, signal.to, signal.payload, deadline);
    return status == RK_NOPROC ? RK_OK : status;
}

static rk_status send_to(rk_proc *self, rk_pe pe, const rk__signal *signal, int64_t deadline) {
    rk__peer *peer = rk__peer_of(pe);
    rk__signal_kind kind = signal->kind;
    bool has_payload = kind == RK_SIGNAL_MESSAGE || kind == RK_SIGNAL_EXIT;
    size_t weight;
    rk_status status;
    if (RK_UNLIKELY(!peer))
        status = RK_NO_MEMORY;
    else if (kind == RK_SIGNAL_MESSAGE && RK_UNLIKELY(rk__has_accounts(peer)))
        status = send_on_credit(self, peer, signal, (rk__patience){.deadline = deadline});
    else if (has_payload)
        status = send_payload(self, peer, signal, deadline, &weight);
    else if (kind == RK_SIGNAL_LINK_EXIT || kind == RK_SIGNAL_DOWN)
        status = send_ending(peer, signal);
    else
        status = change_link(peer, signal);
    rk__peer_release(peer);
    if (RK_UNLIKELY(status != RK_OK) && has_payload)
        rk__check_sent(self, status, signal->payload);
    return status;
}

static RK_NOINLINE rk_status route_by_name(rk_proc *self, rk_term node, const rk__signal *signal,
                                           int64_t deadline) {
    rk_pe pe = rk__node_pe(node);
    if (pe >= 0 && !rk__is_name_at_node(signal->to)) /* an Erlang node has made it up */
        return RK_NOCONNECTION;
    if (pe >= 0)
        return pe == rk__own_pe ? send_here(self, *signal, deadline)
                                : send_to(self, pe, signal, deadline);
    if ((pe = rk__gateway()) == rk__own_pe)
        return RK_NOCONNECTION;
    rk_status status = send_to(self, pe, signal, deadline);
    if (rk__gateway() != pe) /* a link may have been made after the others were ended */
        rk__links_leave_gateway(pe);
    return status;
}

static rk_status route(rk_proc *self, rk_term node, const rk__signal *signal, int64_t deadline) {
    if (RK_UNLIKELY(!rk__is_small(node)))
        return route_by_name(self, node, signal, deadline);
    rk_pe pe = (rk_pe)rk__small_value(node);
    return pe == rk__own_pe ? RK_NOCONNECTION : send_to(self, pe, signal, deadline);
}

static bool serves(rk_term node) {
    return rk__is_small(node) || rk__node_pe(node) >= 0 || rk__gateway() != rk__own_pe;
}

const rk__router rk__pe_router = {.serves = serves, .send = route, .pass = rk__relay_pass};

void rk__be_monitored(rk_proc *self, rk_term watcher, rk_term ref) {
    rk_term own = rk__pid_of(self);
    rk__peer *peer = rk__peer_of(rk_pe_of(watcher));
    if (!peer)
        rk__fail_allocation(self);
    rk__signal monitor = {RK_SIGNAL_MONITOR, watcher, own, .ref = ref};
    rk__remote_link link;
    lock_links(peer);
    rk_status status = rk__link_table_accept(&peer->link_table, &monitor, own, NULL);
    monitor.kind = RK_SIGNAL_DEMONITOR;
    if (status == RK_OK &&
        !rk__signal_tell(peer, RK_PE_SIGNAL_MONITORED,
                         &(rk__signal){.from = own, .to = watcher, .ref = ref}) &&
        rk__link_table_take(&peer->link_table, &monitor, &link))
        rk__remote_link_fire(&link, RK_NONE);
    unlock_links(peer);
    rk__peer_release(peer);
    if (status != RK_OK)
        rk__fail_allocation(self);
}

/* Receiving */

static bool is_sound(uint64_t kind, const rk__signal *signal) {
    rk_term to = signal->to;
    bool named = rk__is_name_at_node(to), direct = rk__is_local_pid(to);
    if (!rk_is_pid(signal->from) && !(kind == RK_SIGNAL_DOWN && rk__is_nil(signal->from)))
        return false;
    switch (kind) {
    case RK_SIGNAL_MESSAGE:
        return direct || named ||
               (rk__boxed_is(to, RK_BOX_ALIAS) && rk__is_local_pid(rk__field(to, 1)));
    case RK_SIGNAL_MONITOR:
    case RK_SIGNAL_DEMONITOR:
        return (direct || named) && rk__immediate_is(signal->ref, RK_IMM_PE_REF);
    case RK_SIGNAL_DOWN:
    case RK_PE_SIGNAL_MONITORED:
        return direct && rk__immediate_is(signal->ref, RK_IMM_REF);
    case RK_SIGNAL_UNLINK:
    case RK_PE_SIGNAL_UNLINK_ACK:
        return direct && rk__is_small(signal->payload);
    default:
        return direct && kind < RK_PE_SIGNAL_KINDS;
    }
}

/* Whether a signal for an Erlang node is one that a process of `from` could have sent. */
static bool is_fit_to_relay(rk_pe from, uint64_t kind, const rk__signal *signal) {
    bool to_pid = rk_is_pid(signal->to);
    if (!rk_is_pid(signal->from) || rk_pe_of(signal->from) != from)
        return false;
    switch (kind) {
    case RK_SIGNAL_MESSAGE:
        return !rk__boxed_is(signal->to, RK_BOX_ALIAS);
    case RK_SIGNAL_MONITOR:
    case RK_SIGNAL_DEMONITOR:
        return (to_pid || rk__is_name_at_node(signal->to)) &&
               rk__immediate_is(signal->ref, RK_IMM_PE_REF);
    case RK_SIGNAL_DOWN:
        return to_pid && rk__immediate_is(signal->ref, RK_IMM_REF);
    case RK_SIGNAL_UNLINK:
    case RK_PE_SIGNAL_UNLINK_ACK:
        return to_pid && rk__is_small(signal->payload);
    default:
        return to_pid && kind < RK_PE_SIGNAL_MONITORED;
    }
}

static RK_NOINLINE rk_status relay(rk_pe from, rk_term node, uint64_t kind, rk__signal signal) {
    if (!is_fit_to_relay(from, kind, &signal))
        return RK_INVALID;
    if (kind == RK_PE_SIGNAL_UNLINK_ACK)
        return RK_OK;
    rk__peer *peer = rk__peer_of(from);
    if (!rk__is_immediate(signal.ref))
        signal.ref = RK_NONE;
    rk_status status = rk__relay_post(peer, node, &signal);
    rk__peer_release(peer);
    return status;
}

/* `name` is the pid or the name by which the sender knows the receiver. */
static RK_ALWAYS_INLINE rk_status deliver(rk_pe from, const rk__signal *signal, rk_term name) {
    rk_status status = rk__is_none(signal->to) ? RK_NOPROC : rk__signal_from_peer(signal);
    if (RK_UNLIKELY(status == RK_FULL))
        rk__bound_ask(signal->to, (rk__asker){from, name, rk__tell_mailbox_room}, false);
    return status == RK_NO_MEMORY ? status : RK_OK;
}

/* Makes the monitor that a local process asked for when it spawned `signal->from`. */
static rk_status add_monitor(rk__link_table *table, const rk__signal *signal) {
    rk__signal monitor = {RK_SIGNAL_MONITOR, signal->to, signal->from, .ref = signal->ref};
    rk_status status = rk__link_table_send(table, &monitor);
    if (status != RK_OK)
        return status == RK_NOT_FOUND ? RK_INVALID : status;
    uint64_t state;
    rk_proc *watcher = rk__lock_pid(signal->to, &state);
    if (watcher) {
        bool added =
            rk__link_set_add(watcher, RK_LINK_KIND_MONITOR, signal->ref, signal->from.bits);
        rk__unlock(watcher, state);
        if (added)
            return RK_OK;
    }
    rk__link_table_remove(table, rk__link_table_find(table, &monitor));
    return watcher ? RK_NO_MEMORY : RK_NOPROC;
}

/* Applies a signal that makes or undoes a link, and sends any answer. The table is locked. */
static rk_status apply_change(rk__peer *peer, uint64_t kind, const rk__signal *signal) {
    rk__link_table *table = &peer->link_table;
    rk__signal answer = {.from = signal->to, signal->from, signal->ref, signal->payload};
    if (kind == RK_SIGNAL_UNLINK) {
        rk__link_table_unlink(table, signal);
        rk__signal_tell(peer, RK_PE_SIGNAL_UNLINK_ACK, &answer);
        return RK_OK;
    }
    if (kind == RK_PE_SIGNAL_UNLINK_ACK) {
        rk__link_table_acknowledge(table, signal->from, signal->to, signal->payload);
        return RK_OK;
    }
    /* The exit of the process would go to an Erlang node by way of another gateway. */
    bool misrouted = rk_pe_of(signal->from) < 0 && peer->pe != rk__gateway();
    if (misrouted && kind == RK_PE_SIGNAL_MONITORED)
        return RK_INVALID;
    rk_status status = misrouted ? RK_NOPROC
                       : kind == RK_PE_SIGNAL_MONITORED
                           ? add_monitor(table, signal)
                           : rk__link_table_accept(table, signal, signal->to, NULL);
    if (status != RK_NOPROC)
        return status;
    answer.payload = misrouted ? RK_ATOM(noconnection) : RK_ATOM(noproc);
    rk__signal_tell(peer,
                    kind == RK_SIGNAL_LINK      ? RK_SIGNAL_LINK_EXIT
                    : kind == RK_SIGNAL_MONITOR ? RK_SIGNAL_DOWN
                                                : RK_SIGNAL_DEMONITOR,
                    &answer);
    return RK_OK;
}

rk_status rk__on_signal(rk_pe from, uint64_t id, rk_term body) {
    if (!rk__is_tuple_of(body, 4))
        return RK_INVALID;
    const rk_term *fields = rk__fields(body);
    rk__signal signal = {(rk__signal_kind)id, fields[0], fields[1], fields[2], fields[3]};
    rk_term name = signal.to;
    if (RK_UNLIKELY(!rk__is_local_pid(name))) {
        rk_term node = rk__remote_node(name);
        if (is_erlang_node(node))
            return relay(from, node, id, signal);
        name = rk__is_name_at_node(name) ? rk__field(name, 0) : name;
    }
    if (!is_sound(id, &signal))
        return RK_INVALID;
    signal.to = resolved(signal.to);
    if (!rk__is_immediate(signal.ref))
        signal.ref = RK_NONE;
    if (id == RK_SIGNAL_MESSAGE || id == RK_SIGNAL_EXIT)
        return deliver(from, &signal, name);
    rk__peer *peer = rk__peer_of(from);
    bool ends = id == RK_SIGNAL_LINK_EXIT || id == RK_SIGNAL_DOWN || id == RK_SIGNAL_DEMONITOR;
    rk__remote_link link;
    lock_links(peer);
    bool taken = ends && rk__link_table_take(&peer->link_table, &signal, &link);
    rk_status status = ends ? RK_OK : apply_change(peer, id, &signal);
    unlock_links(peer);
    rk__peer_release(peer);
    if (taken)
        rk__remote_link_fire(&link, signal.payload);
    return status;
}

/* Ends `link` if its other end is on an Erlang node. The table is locked. */
static void end_if_relayed(rk__peer *peer, rk__remote_link *link) {
    rk_term by_name = RK_LOCAL_TUPLE(2, link->remote, link->known_as);
    rk__signal signal = rk__remote_link_ending(link);
    signal.to = rk__is_atom(signal.to) ? by_name : signal.to;
    if (link->unlink_id || !is_erlang_node(rk__remote_node(signal.to)))
        return;
    if (link->kind == RK_REMOTE_WATCHED)
        signal.ref = rk__watchers_ref(link);
    rk__signal_tell(peer, signal.kind, &signal);
    rk__remote_link_fire(link, RK_ATOM(noconnection));
    rk__link_table_remove(&peer->link_table, link);
}

void rk__links_leave_gateway(rk_pe gateway) {
    rk__peer *peer = rk__peer_of(gateway);
    if (!peer) /* then it has no links */
        return;
    lock_links(peer);
    for (rk__node *node = peer->link_table.links.first, *next; node; node = next) {
        next = node->next;
        end_if_relayed(peer, RK_CONTAINER_OF(node, rk__remote_link, node));
    }
    unlock_links(peer);
    rk__peer_release(peer);
}

void rk__links_lose(rk__peer *peer) {
    lock_links(peer);
    rk__link_table_clear(&peer->link_table, true);
    unlock_links(peer);
}

/* signals.c: a signal crosses as it is, and is delivered on the thread that receives it.
 *
 * Each peer has a link table. A signal that makes a link is recorded and sent under one lock. If
 * the send succeeds, any loss of that PE is announced later and finds the link in the table; if the
 * send fails, the sender takes the link out again.
 */
#include "pe/routing/signals.h"

#include "pe/codec/shape.h"
#include "pe/routing/peer.h"
#include "process/mailbox/send.h"
#include "process/names.h"
#include "process/signal/link_set.h"
#include "term/core/atom.h"

static rk_term or_nil(rk_term term) {
    return rk__is_none(term) ? RK_NIL : term;
}

#define SIGNAL_BODY(signal)                                                                        \
    RK_LOCAL_TUPLE(4, or_nil((signal)->from), (signal)->to, or_nil((signal)->ref),                 \
                   or_nil((signal)->payload))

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

/* Sends a signal about a link, which must not be lost. Returns false if the PE is gone. */
static bool tell(const rk__peer *peer, uint64_t kind, const rk__signal *signal) {
    return rk__pe_tell_reason((rk__port_name){peer->pe, kind}, RK_PE_SIGNAL, SIGNAL_BODY(signal));
}

/* The local pid or alias that `to` stands for; RK_NONE for a name that is not registered. */
static rk_term resolved(rk_term to) {
    return rk__boxed_is(to, RK_BOX_TUPLE) ? rk__whereis(rk__field(to, 0)) : to;
}

/* Sending */

static rk_status change_link(rk__peer *peer, const rk__signal *signal) {
    rk__link_table *table = &peer->link_table;
    rk__signal sent = *signal;
    lock_links(peer);
    rk_status status = rk__link_table_send(table, signal);
    if (signal->kind == RK_SIGNAL_UNLINK)
        sent.payload = rk__small((int64_t)table->last_unlink_id);
    if (status == RK_OK && !tell(peer, signal->kind, &sent)) {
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
    return !link || tell(peer, signal->kind, &sent) ? RK_OK : RK_NOCONNECTION;
}

static rk_status send_payload(rk_proc *self, rk_pe pe, const rk__signal *signal, int64_t deadline) {
    /* A process that is ending cannot wait for room, and its last words go all the same. */
    if (signal->kind == RK_SIGNAL_MESSAGE &&
        rk__transport_await_room(self, pe, deadline) == RK_TIMEOUT)
        return RK_TIMEOUT;
    rk_status status =
        rk__pe_send((rk__port_name){pe, signal->kind}, RK_PE_SIGNAL, SIGNAL_BODY(signal));
    if (RK_UNLIKELY(status != RK_OK))
        rk__check_sent(self, status, signal->payload);
    return status;
}

/* For `{Name, Node}` where Node is this very PE. */
static rk_status send_here(rk_proc *self, rk__signal signal) {
    signal.to = resolved(signal.to);
    rk_status status = rk__is_none(signal.to) ? RK_NOPROC : rk__signal_from_peer(&signal);
    if (signal.kind != RK_SIGNAL_MESSAGE)
        return status;
    rk__check_sent(self, status, signal.payload);
    return RK_OK;
}

static rk_status route(rk_proc *self, rk_term node, const rk__signal *signal, int64_t deadline) {
    bool by_name = !rk__is_small(node);
    if (by_name && !rk__is_name_at_node(signal->to)) /* an Erlang node has made it up */
        return RK_NOCONNECTION;
    rk_pe pe = by_name ? rk__node_pe(node) : (rk_pe)rk__small_value(node);
    if (RK_UNLIKELY(pe == rk__own_pe))
        return by_name ? send_here(self, *signal) : RK_NOCONNECTION;
    if (signal->kind == RK_SIGNAL_MESSAGE || signal->kind == RK_SIGNAL_EXIT)
        return send_payload(self, pe, signal, deadline);
    rk__peer *peer = rk__peer_of(pe);
    if (!peer)
        return RK_NO_MEMORY;
    bool ends = signal->kind == RK_SIGNAL_LINK_EXIT || signal->kind == RK_SIGNAL_DOWN;
    return ends ? send_ending(peer, signal) : change_link(peer, signal);
}

static bool serves(rk_term node) {
    return rk__is_small(node) || rk__node_pe(node) >= 0;
}

const rk__router rk__pe_router = {.serves = serves, .send = route};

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
        !tell(peer, RK_PE_SIGNAL_MONITORED,
              &(rk__signal){.from = own, .to = watcher, .ref = ref}) &&
        rk__link_table_take(&peer->link_table, &monitor, &link))
        rk__remote_link_fire(&link, RK_NONE);
    unlock_links(peer);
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
        tell(peer, RK_PE_SIGNAL_UNLINK_ACK, &answer);
        return RK_OK;
    }
    if (kind == RK_PE_SIGNAL_UNLINK_ACK) {
        rk__link_table_acknowledge(table, signal->from, signal->to, signal->payload);
        return RK_OK;
    }
    rk_status status = kind == RK_PE_SIGNAL_MONITORED
                           ? add_monitor(table, signal)
                           : rk__link_table_accept(table, signal, signal->to, NULL);
    if (status != RK_NOPROC)
        return status;
    answer.payload = RK_ATOM(noproc);
    tell(peer,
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
    if (!is_sound(id, &signal))
        return RK_INVALID;
    signal.to = resolved(signal.to);
    if (!rk__is_immediate(signal.ref))
        signal.ref = RK_NONE;
    if (id == RK_SIGNAL_MESSAGE || id == RK_SIGNAL_EXIT) {
        rk_status status = rk__is_none(signal.to) ? RK_NOPROC : rk__signal_from_peer(&signal);
        return status == RK_NOPROC ? RK_OK : status;
    }
    rk__peer *peer = rk__peer_of(from);
    bool ends = id == RK_SIGNAL_LINK_EXIT || id == RK_SIGNAL_DOWN || id == RK_SIGNAL_DEMONITOR;
    rk__remote_link link;
    lock_links(peer);
    bool taken = ends && rk__link_table_take(&peer->link_table, &signal, &link);
    rk_status status = ends ? RK_OK : apply_change(peer, id, &signal);
    unlock_links(peer);
    if (taken)
        rk__remote_link_fire(&link, signal.payload);
    return status;
}

void rk__links_lose(rk__peer *peer) {
    lock_links(peer);
    rk__link_table_clear(&peer->link_table, true);
    unlock_links(peer);
}

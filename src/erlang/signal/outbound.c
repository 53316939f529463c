/* outbound.c: the router. A sender encodes its own signal, and locks the peer only to queue it.
 *
 * Until a connection is up its flags are zero, and so signals take the forms that every node reads.
 */
#include "erlang/signal/outbound.h"

#include "erlang/connection/stripes.h"
#include "erlang/protocol.h"
#include "erlang/signal/other_pes.h"
#include "io/socket/stack_binary.h"
#include "pg/nodes.h"
#include "sched/failure.h"
#include "term/core/atom.h"
#include "term/identity/origin.h"

#include <stdio.h>

/* From the steps below: the peer was lost before it took the signal. */
#define TRY_AGAIN RK_CLOSED
#define MOST_TRIES 3

/* `to` is known to be a destination, so any tuple is one. */
static bool is_name_at_node(rk_term to) {
    return rk__boxed_is(to, RK_BOX_TUPLE);
}

/* The parent stands for every node, and so is told the node of a name too. */
static rk_term name_or_pid(rk_term to, uint64_t flags) {
    return is_name_at_node(to) && !(flags & RK_FLAG_PARENT) ? rk__field(to, 0) : to;
}

/* Whether the node is known to have none of `wanted`, as one written with `ei` may not. */
static bool lacks(uint64_t flags, uint64_t wanted) {
    return flags && !(flags & wanted);
}

/* A node drops the connection over a term that it cannot decode, so the sender fails instead. The
 * limit on integers came in patch releases, and no flag tells OTP 27 from 25: so both limits apply
 * to every node that may have them. */
static RK_COLD rk_status check_decodable(rk__encoded *packet, uint64_t flags, rk_term term) {
    unsigned features = packet->encoder.features;
    const char *cause = "map keys that differ only by 0.0 and -0.0 need OTP 28";
    rk_status status = RK_INVALID;
    if (features & RK_HAS_LONG_INTEGER)
        cause = "Erlang cannot hold an integer of more than 524,280 bytes";
    else if (features & RK_HAS_RECORD && !(flags & RK_FLAG_RECORDS))
        cause = "before OTP 29, Erlang has no native records";
    else if (features & RK_HAS_NEGATIVE_ZERO && !(flags & RK_FLAG_ALTACT))
        status = rk__check_zero_keys(term);
    else
        status = RK_OK;
    (void)snprintf(packet->encoder.error.cause, sizeof packet->encoder.error.cause, "%s", cause);
    return status;
}

static rk_status encode_message(rk__encoded *packet, uint64_t flags, const rk__signal *signal) {
    rk_term from = signal->from, to = signal->to, unused = RK_ATOM(empty);
    rk_term control =
        rk__is_immediate(to)
            ? (flags & RK_FLAG_SEND_SENDER ? RK_CONTROL(3, RK_OP_SEND_SENDER, from, to)
                                           : RK_CONTROL(3, RK_OP_SEND, unused, to))
        : is_name_at_node(to) ? RK_CONTROL(4, RK_OP_REG_SEND, from, unused, name_or_pid(to, flags))
        : flags & RK_FLAG_ALTACT ? RK_CONTROL(4, RK_OP_ALTACT, rk__small(RK_ALTACT_ALIAS), from, to)
                                 : RK_CONTROL(3, RK_OP_ALIAS_SEND, from, to);
    return rk__encode_signal(packet, from, control, signal->payload);
}

static rk_status encode_reason(rk__encoded *packet, uint64_t flags, rk_term sender,
                               const rk__signal *signal, rk_term reason) {
    rk_term from = signal->from, to = signal->to;
    bool apart = flags & RK_FLAG_EXIT_PAYLOAD, linked = signal->kind == RK_SIGNAL_LINK_EXIT;
    rk_term control =
        signal->kind == RK_SIGNAL_DOWN
            ? (apart ? RK_CONTROL(4, RK_OP_PAYLOAD_DOWN, from, to, signal->ref)
                     : RK_CONTROL(5, RK_OP_DOWN, from, to, signal->ref, reason))
        : apart ? RK_CONTROL(3, linked ? RK_OP_PAYLOAD_EXIT : RK_OP_PAYLOAD_EXIT2, from, to)
                : RK_CONTROL(4, linked ? RK_OP_EXIT : RK_OP_EXIT2, from, to, reason);
    rk_status status = rk__encode_signal(packet, sender, control, apart ? reason : RK_NONE);
    return status == RK_OK && packet->encoder.features ? check_decodable(packet, flags, reason)
                                                       : status;
}

rk_status rk__encode_ending(rk__encoded *packet, uint64_t flags, rk_term sender,
                            const rk__signal *signal) {
    rk_status status = encode_reason(packet, flags, sender, signal, signal->payload);
    if (status == RK_OK || status == RK_NO_MEMORY)
        return status;
    /* The sender may have no heap left, so the cause is a binary in this frame. */
    const char *text = packet->encoder.error.cause;
    rk__stack_binary cause;
    rk__stack_binary_copy(&cause, text, strnlen(text, RK_INLINE_BINARY_MAX));
    rk__encoded_free(packet);
    status = encode_reason(packet, flags, sender, signal,
                           RK_LOCAL_TUPLE(2, RK_ATOM(badarg), rk__stack_binary_term(&cause)));
    return status == RK_OK ? RK_OK : RK_NO_MEMORY;
}

static rk_status push(rk__connection *peer, rk__encoded *packet) {
    if (!rk__connection_lock(peer))
        return TRY_AGAIN;
    rk__stripes_note_sender(peer);
    rk__connection_push(peer, packet);
    rk__connection_unlock(peer);
    return RK_OK;
}

/* Waits for the handshake, whose flags tell whether the node can decode a message that only some
 * releases can. */
static rk_status await_flags(rk_proc *self, rk__connection *peer, int64_t deadline) {
    rk_status status = rk__connection_await(self, peer, false, deadline);
    if (status != RK_OK)
        return status == RK_CANNOT_WAIT ? RK_INVALID : status;
    return rk__connection_state_of(peer) == RK_CONNECTION_UP ? TRY_AGAIN : RK_NOCONNECTION;
}

/* Erlang ignores a message for a pid of an earlier run, but `erl_call` would take it for the answer
 * to its own call. */
static bool is_for_earlier_bearer(const rk__connection *peer, rk_term to) {
    uint32_t creation = atomic_load_explicit(&peer->given_creation, memory_order_relaxed);
    return RK_UNLIKELY(creation) && rk__is_immediate(to) && rk__pid_origin(to).creation != creation;
}

/* A sender that cannot wait, as in a clean-up or a no-yield region, goes past the bound. */
static rk_status send_message(rk_proc *self, rk__stripe *stripe, const rk__signal *signal,
                              int64_t deadline, rk__encoded *packet) {
    rk__connection *peer = stripe->peer;
    if (RK_UNLIKELY(rk__connection_is_congested(peer)) && !self->exiting) {
        rk_status status = rk__connection_await(self, peer, true, deadline);
        if (status != RK_OK && status != RK_CANNOT_WAIT)
            return status;
        if (rk__connection_state_of(peer) == RK_CONNECTION_LOST)
            return RK_NOCONNECTION;
    }
    uint64_t flags = rk__connection_flags(peer);
    if ((rk__boxed_is(signal->to, RK_BOX_REMOTE_REF) &&
         lacks(flags, RK_FLAG_ALIAS | RK_FLAG_ALTACT)) ||
        is_for_earlier_bearer(peer, signal->to))
        return RK_OK;
    rk_status status = encode_message(packet, flags, signal);
    if (RK_UNLIKELY(status == RK_OK && packet->encoder.features)) {
        status = check_decodable(packet, flags, signal->payload);
        if (status == RK_INVALID && !flags && !self->exiting)
            return await_flags(self, peer, deadline);
    }
    if (status != RK_OK || (rk__is_staging(peer) && rk__stripe_stage(stripe, packet)))
        return status;
    return push(peer, packet);
}

static rk_status send_exit(rk__connection *peer, const rk__signal *signal, rk__encoded *packet) {
    rk_status status = rk__encode_ending(packet, rk__connection_flags(peer), signal->from, signal);
    return status == RK_OK ? push(peer, packet) : status;
}

/* Sends the LINK_EXIT or DOWN of a local process that has ended. The reason may be large, so it is
 * encoded with the peer unlocked. */
static rk_status send_ending(rk__connection *peer, const rk__signal *signal, rk__encoded *packet) {
    if (!rk__connection_lock(peer))
        return RK_OK;
    rk__remote_link *link = rk__link_table_find(&peer->link_table, signal),
                    copy = link ? *link : (rk__remote_link){0};
    rk__connection_unlock(peer);
    if (!link)
        return RK_OK;
    rk__signal theirs = *signal;
    if (signal->kind == RK_SIGNAL_DOWN) {
        theirs.from = copy.known_as;
        theirs.ref = rk__watchers_ref(&copy);
    }
    rk_status status = rk__encode_ending(packet, rk__connection_flags(peer), signal->from, &theirs);
    if (status != RK_OK || !rk__connection_lock(peer))
        return status;
    if ((link = rk__link_table_find(&peer->link_table, signal))) {
        rk__link_table_remove(&peer->link_table, link);
        rk__connection_push(peer, packet);
    }
    rk__connection_unlock(peer);
    return RK_OK;
}

/* The peer is locked, and its table has recorded the change. */
static void report_change(rk__connection *peer, const rk__signal *signal) {
    rk_term from = signal->from, to = name_or_pid(signal->to, rk__connection_flags(peer));
    rk_term unlink_id = rk__small((int64_t)peer->link_table.last_unlink_id);
    rk__opcode opcode = signal->kind == RK_SIGNAL_MONITOR ? RK_OP_MONITOR : RK_OP_DEMONITOR;
    if (signal->kind == RK_SIGNAL_LINK)
        rk__connection_send_control(peer, from, RK_CONTROL(3, RK_OP_LINK, from, to));
    else if (signal->kind == RK_SIGNAL_UNLINK)
        rk__connection_send_control(peer, from, RK_CONTROL(4, RK_OP_UNLINK, unlink_id, from, to));
    else if (!lacks(rk__connection_flags(peer),
                    rk__is_atom(to) ? RK_FLAG_MONITOR_NAME : RK_FLAG_MONITOR))
        rk__connection_send_control(peer, from, RK_CONTROL(4, opcode, from, to, signal->ref));
}

static rk_status change_link(rk__connection *peer, const rk__signal *signal) {
    if (!rk__connection_lock(peer))
        return TRY_AGAIN;
    rk_status status = rk__link_table_send(&peer->link_table, signal);
    if (status == RK_OK)
        report_change(peer, signal);
    rk__connection_unlock(peer);
    return status == RK_NOT_FOUND ? RK_OK : status;
}

static rk_status send_to(rk_proc *self, rk__stripe *stripe, const rk__signal *signal,
                         int64_t deadline, rk__encoded *packet) {
    rk__connection *peer = stripe->peer;
    switch (signal->kind) {
    case RK_SIGNAL_MESSAGE:
        return send_message(self, stripe, signal, deadline, packet);
    case RK_SIGNAL_EXIT:
        return send_exit(peer, signal, packet);
    case RK_SIGNAL_LINK_EXIT:
    case RK_SIGNAL_DOWN:
        return send_ending(peer, signal, packet);
    default:
        return change_link(peer, signal);
    }
}

/* A signal that only ends a link or a monitor needs no new connection, which would have neither. */
static bool is_worth_dialling(const rk_proc *self, rk__signal_kind kind) {
    return (kind == RK_SIGNAL_MESSAGE || kind == RK_SIGNAL_EXIT || kind == RK_SIGNAL_LINK ||
            kind == RK_SIGNAL_MONITOR) &&
           !rk__is_scope(self);
}

/* For the first signal that a stripe's senders have for a connection. */
static RK_NOINLINE rk_status make_stripe(rk_proc *self, rk_term node, const rk__signal *signal,
                                         rk__stripe **stripe) {
    rk__connection *peer = rk__connection_get(
        node, is_worth_dialling(self, signal->kind) ? RK_CONNECTION_DIAL : RK_CONNECTION_FIND);
    if (!peer) /* what bears our own name and comes here is of an earlier run */
        return rk__same(node, rk__local_node()) ? RK_NOPROC : RK_NOCONNECTION;
    rk_status status = rk__stripe_make(peer, signal->from, stripe);
    rk__connection_release(peer);
    return status;
}

/* A sender may have heard of a loss, and still find that peer listed; it may then have to wait for
 * the next one's flags. After that its signal goes down with the connection. Without a limit, one
 * that takes longer to encode than a dial takes to fail would dial for ever. */
static rk_status route(rk_proc *self, rk_term node, const rk__signal *signal, int64_t deadline) {
    rk__encoded packet;
    rk_status status = TRY_AGAIN;
    for (int tries = 0; status == TRY_AGAIN; tries++) {
        if (RK_UNLIKELY(tries == MOST_TRIES))
            return RK_NOCONNECTION;
        rk__stripe *stripe = rk__stripe_find(node, signal->from);
        if (RK_UNLIKELY(!stripe) && (status = make_stripe(self, node, signal, &stripe)) != RK_OK)
            continue;
        rk__encoded_init(&packet);
        status = send_to(self, stripe, signal, deadline, &packet);
        rk__encoded_free(&packet);
        rk__stripe_release(stripe);
    }
    if (RK_UNLIKELY(status == RK_INVALID || status == RK_LIMIT))
        rk__fail(status == RK_LIMIT ? "system_limit" : "badarg", "cannot send this to %s: %s",
                 rk_atom_name(node), packet.encoder.error.cause);
    return status;
}

static bool serves(rk_term node) {
    (void)node;
    return !rk__is_none(rk__connections_manager());
}

const rk__router rk__erlang_router = {
    .serves = serves, .send = route, .leave = rk__connections_leave, .lose_pe = rk__erlang_lose_pe};

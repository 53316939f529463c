/* inbound.c: a table gives the shape of each control message, and one function acts on each kind.
 *
 * A signal that concerns a link is applied with the peer locked, so that its answer is queued
 * before anything that the local process sends afterwards.
 */
#include "erlang/signal/inbound.h"

#include "erlang/parent/parent.h"
#include "erlang/protocol.h"
#include "erlang/rpc/calls.h"
#include "erlang/rpc/dialect.h"
#include "erlang/rpc/rex.h"
#include "erlang/signal/delivery.h"
#include "erlang/signal/outbound.h"
#include "rookery.h"
#include "term/core/atom.h"
#include "term/identity/home.h"

typedef struct {
    rk_term from, to, ref, number;
    rk_term body; /* the message, the reason or the arguments */
    rk_term entry, options;
} fields;

typedef rk_status action_fn(rk_proc *self, rk__connection *peer, const fields *got);

static bool is_on_another_pe(rk_term pid) {
    return rk__immediate_is(pid, RK_IMM_REMOTE_PID) && rk__home_of(pid).pe >= 0;
}

static rk_term resolved(rk_proc *self, rk_term to) {
    return rk__is_atom(to) ? rk_whereis(self, to) : to;
}

static rk_term owner_of(rk_term to) {
    return rk__boxed_is(to, RK_BOX_ALIAS) ? rk__field(to, 1) : to;
}

static rk_status on_message(rk_proc *self, rk__connection *peer, const fields *got) {
    rk_term to = resolved(self, got->to), from = rk__is_none(got->from) ? rk_self(self) : got->from;
    rk_term message = got->body;
    bool is_here = rk__is_local_pid(owner_of(to));
    if (RK_UNLIKELY(!is_here && !is_on_another_pe(owner_of(to))))
        return RK_OK;
    if (!(rk__connection_flags(peer) & RK_FLAG_ALTACT)) /* which came with OTP 28 */
        message = rk__interpreted(self, owner_of(to), message);
    if (RK_UNLIKELY(rk__same(to, rk__rex_pid())))
        to = rk__rex_of_connection(self, &peer->rex);
    rk_status status = rk__deliver_incoming(self, from, to, message, &peer->refused);
    if (RK_UNLIKELY(status == RK_TIMEOUT))
        rk__connection_lose(peer, RK_CONNECTION_UP, RK_ATOM(mailbox_full));
    return status;
}

static rk_status on_exit_signal(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)peer;
    rk_term to = owner_of(resolved(self, got->to));
    if (!rk__is_local_pid(to) && !is_on_another_pe(to))
        return RK_OK;
    return rk__signal_pass(&(rk__signal){RK_SIGNAL_EXIT, got->from, to, .payload = got->body});
}

static rk_status on_alternative(rk_proc *self, rk__connection *peer, const fields *got) {
    if (!rk__is_small(got->number))
        return RK_INVALID;
    return (rk__small_value(got->number) & RK_ALTACT_EXIT ? on_exit_signal : on_message)(self, peer,
                                                                                         got);
}

static rk_status on_nothing(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self, (void)peer, (void)got;
    return RK_OK;
}

/* Makes a link or a monitor from the other node to `pid`, or answers that there is no such process.
 * The peer is locked. */
static rk_status accept_link(rk__connection *peer, rk__signal_kind kind, const fields *got,
                             rk_term pid, rk_term known_as, void (*on_demonitor)(rk_term pid)) {
    rk_status status = rk__link_table_accept(&peer->link_table,
                                             &(rk__signal){kind, got->from, pid, .ref = got->ref},
                                             known_as, on_demonitor);
    if (status != RK_NOPROC)
        return status;
    rk__signal answer = {kind == RK_SIGNAL_LINK ? RK_SIGNAL_LINK_EXIT : RK_SIGNAL_DOWN, known_as,
                         got->from, got->ref,
                         is_on_another_pe(pid) ? RK_ATOM(noconnection) : RK_ATOM(noproc)};
    rk__encoded packet;
    status = rk__encode_ending(&packet, rk__connection_flags(peer), known_as, &answer);
    if (status == RK_OK)
        rk__connection_push(peer, &packet);
    rk__encoded_free(&packet);
    return status;
}

static rk_status on_link(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    return accept_link(peer, RK_SIGNAL_LINK, got, got->to, got->to, NULL);
}

static rk_status on_monitor(rk_proc *self, rk__connection *peer, const fields *got) {
    rk_term pid = resolved(self, got->to);
    if (!rk__connection_lock(peer))
        return RK_OK;
    rk_status status = accept_link(peer, RK_SIGNAL_MONITOR, got, pid, got->to, NULL);
    rk__connection_unlock(peer);
    return status;
}

static rk_status on_unlink(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    rk__link_table_unlink(&peer->link_table,
                          &(rk__signal){RK_SIGNAL_UNLINK, .from = got->from, .to = got->to});
    rk__connection_send_control(peer, got->to,
                                RK_CONTROL(4, RK_OP_UNLINK_ACK, got->number, got->to, got->from));
    return RK_OK;
}

static rk_status on_unlink_ack(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    rk__link_table_acknowledge(&peer->link_table, got->from, got->to, got->number);
    return RK_OK;
}

static rk_status end_link(rk__connection *peer, rk__signal_kind kind, const fields *got) {
    if (!rk__connection_lock(peer))
        return RK_OK;
    rk__signal signal = {kind, got->from, got->to,
                         .ref = kind == RK_SIGNAL_DOWN ? rk__unaliased(got->ref) : got->ref};
    rk__remote_link link;
    bool taken = rk__link_table_take(&peer->link_table, &signal, &link);
    rk__connection_unlock(peer);
    if (taken)
        rk__remote_link_fire(&link, got->body);
    return RK_OK;
}

static rk_status on_link_exit(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    return end_link(peer, RK_SIGNAL_LINK_EXIT, got);
}

static rk_status on_demonitor(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    return end_link(peer, RK_SIGNAL_DEMONITOR, got);
}

static rk_status on_down(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    return end_link(peer, RK_SIGNAL_DOWN, got);
}

static int64_t links_asked_for(rk_proc *self, rk_term options) {
    int64_t asked = 0;
    for (; rk__is_cons(options); options = rk__tail(options)) {
        rk_term option = rk__head(options);
        if (rk_match(self, option, "link") || rk_match(self, option, "{link, _}"))
            asked |= RK_SPAWN_LINKED;
        else if (rk_match(self, option, "monitor") || rk_match(self, option, "{monitor, _}"))
            asked |= RK_SPAWN_MONITORED;
    }
    return asked;
}

static rk_status on_spawn(rk_proc *self, rk__connection *peer, const fields *got) {
    rk_term module, function, result;
    if (!rk_match(self, got->entry, "{%, %, _}", &module, &function))
        return RK_INVALID;
    bool is_call;
    bool spawned = rk__call_spawn(self, got->from, module, function, got->body, &result, &is_call);
    int64_t links = spawned ? links_asked_for(self, got->options) : 0;
    rk_status status = RK_OK;
    if (rk__connection_lock(peer)) {
        rk__connection_send_control(
            peer, result,
            RK_CONTROL(5, RK_OP_SPAWN_REPLY, got->ref, got->from, rk__small(links), result));
        rk__connection_unlock(peer);
    }
    if (links && rk__connection_lock(peer)) {
        if (links & RK_SPAWN_LINKED)
            status = accept_link(peer, RK_SIGNAL_LINK, got, result, result, NULL);
        if (links & RK_SPAWN_MONITORED && status == RK_OK &&
            rk__connection_state_of(peer) == RK_CONNECTION_UP)
            status = accept_link(peer, RK_SIGNAL_MONITOR, got, result, result,
                                 is_call ? rk__call_abandon : NULL);
        rk__connection_unlock(peer);
    } else if (links && is_call) {
        rk__call_abandon(result);
    }
    if (spawned)
        rk__call_release(result);
    return status;
}

static bool is_parent(rk__connection *peer) {
    return rk__connection_flags(peer) & RK_FLAG_PARENT;
}

static rk_status on_parent_call(rk_proc *self, rk__connection *peer, const fields *got) {
    if (!is_parent(peer) || !rk__is_small(got->number))
        return RK_INVALID;
    rk__parent_call(self, got->number, got->from, got->entry, got->to, got->body);
    return RK_OK;
}

static rk_status on_parent_abandon(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    if (!is_parent(peer) || !rk__is_small(got->number))
        return RK_INVALID;
    rk__parent_abandon(got->number);
    return RK_OK;
}

/* A shape has a letter for each element after the opcode, then `+` if a payload follows:
 *
 *   f  a pid of the sending node    t  a pid          r  a reference of the sending node
 *   _  anything, not used           n  a name         a  any reference
 *   b  the body                     p  either of those    #  an integer
 *   e  {Module, Function, Arity}    d  any destination    o  options      ?  an optional token */
static const struct {
    const char *shape;
    action_fn *action;
    bool locked; /* the action runs with the peer locked */
} operations[] = {
    [RK_OP_SEND] = {"_t+", on_message, false},
    [RK_OP_SEND_TT] = {"_t_+", on_message, false},
    [RK_OP_SEND_SENDER] = {"ft+", on_message, false},
    [RK_OP_SEND_SENDER_TT] = {"ft_+", on_message, false},
    [RK_OP_REG_SEND] = {"f_n+", on_message, false},
    [RK_OP_REG_SEND_TT] = {"f_n_+", on_message, false},
    [RK_OP_ALIAS_SEND] = {"fd+", on_message, false},
    [RK_OP_ALIAS_SEND_TT] = {"fd_+", on_message, false},
    [RK_OP_ALTACT] = {"#fd?+", on_alternative, false},
    [RK_OP_EXIT2] = {"ftb", on_exit_signal, false},
    [RK_OP_EXIT2_TT] = {"ft_b", on_exit_signal, false},
    [RK_OP_PAYLOAD_EXIT2] = {"ft+", on_exit_signal, false},
    [RK_OP_PAYLOAD_EXIT2_TT] = {"ft_+", on_exit_signal, false},
    [RK_OP_LINK] = {"ft", on_link, true},
    [RK_OP_UNLINK] = {"#ft", on_unlink, true},
    [RK_OP_UNLINK_ACK] = {"#ft", on_unlink_ack, true},
    [RK_OP_EXIT] = {"ftb", on_link_exit, false},
    [RK_OP_EXIT_TT] = {"ft_b", on_link_exit, false},
    [RK_OP_PAYLOAD_EXIT] = {"ft+", on_link_exit, false},
    [RK_OP_PAYLOAD_EXIT_TT] = {"ft_+", on_link_exit, false},
    [RK_OP_MONITOR] = {"fpr", on_monitor, false},
    [RK_OP_DEMONITOR] = {"_pr", on_demonitor, false},
    [RK_OP_DOWN] = {"_tab", on_down, false},
    [RK_OP_PAYLOAD_DOWN] = {"_ta+", on_down, false},
    [RK_OP_SPAWN] = {"rf_eo+", on_spawn, false},
    [RK_OP_SPAWN_TT] = {"rf_eo_+", on_spawn, false},
    [RK_OP_NODE_LINK] = {"", on_nothing, false},
    [RK_OP_GROUP_LEADER] = {"__", on_nothing, false},
    [RK_OP_PARENT_CALL] = {"#fenb", on_parent_call, false}, /* the entry is a module alone */
    [RK_OP_PARENT_ABANDON] = {"#", on_parent_abandon, false},
};

static RK_ALWAYS_INLINE bool bind(rk__connection *peer, char letter, rk_term term, fields *got) {
    switch (letter) {
    case 'f':
        got->from = term;
        return rk__immediate_is(term, RK_IMM_REMOTE_PID) &&
               (is_parent(peer) || rk__same(rk__remote_node(term), peer->node));
    case 't':
    case 'n':
    case 'p':
    case 'd':
        got->to = term;
        return rk__is_atom(term) ? letter != 't'
               : rk_is_pid(term) ? letter != 'n'
                                 : letter == 'd' && rk_is_ref(term);
    case 'r':
    case 'a':
        got->ref = term;
        return letter == 'r' ? rk__boxed_is(term, RK_BOX_REMOTE_REF) : rk_is_ref(term);
    case '#':
        got->number = term;
        return rk__is_small(term) || (rk_is_int(term) && rk__field_count(term) == 1); /* 64 bits */
    case 'b':
        got->body = term;
        return true;
    case 'e':
        got->entry = term;
        return true;
    case 'o':
        got->options = term;
        return true;
    default:
        return true;
    }
}

static bool bind_all(rk__connection *peer, const char *shape, rk_term control, rk_term payload,
                     fields *got) {
    size_t at = 1, count = rk__field_count(control);
    for (; *shape && *shape != '+'; shape++) {
        if (at == count && *shape == '?')
            continue;
        if (at == count || !bind(peer, *shape, rk__field(control, at++), got))
            return false;
    }
    if (*shape)
        got->body = payload;
    return at == count && rk__is_none(payload) == !*shape;
}

/* As bind_all, with the shapes of the two usual sends spelled out. False for any other message. */
static bool bind_send(rk__connection *peer, uint64_t opcode, rk_term control, rk_term payload,
                      fields *got) {
    size_t count = rk__field_count(control);
    got->body = payload;
    if (rk__is_none(payload))
        return false;
    if (opcode == RK_OP_SEND_SENDER && count == 3)
        return bind(peer, 'f', rk__field(control, 1), got) &&
               bind(peer, 't', rk__field(control, 2), got);
    return opcode == RK_OP_REG_SEND && count == 4 && bind(peer, 'f', rk__field(control, 1), got) &&
           bind(peer, 'n', rk__field(control, 3), got);
}

bool rk__inbound(rk_proc *self, rk__connection *peer, rk_term control, rk_term payload) {
    if (!rk__boxed_is(control, RK_BOX_TUPLE) || rk__field_count(control) == 0 ||
        !rk__is_small(rk__field(control, 0)))
        return false;
    uint64_t opcode = (uint64_t)rk__small_value(rk__field(control, 0));
    fields got = {0};
    if (!bind_send(peer, opcode, control, payload, &got) &&
        (opcode >= RK_COUNT_OF(operations) || !operations[opcode].shape ||
         !bind_all(peer, operations[opcode].shape, control, payload, &got)))
        return false;
    bool locked = operations[opcode].locked;
    if (locked ? !rk__connection_lock(peer) : rk__connection_state_of(peer) == RK_CONNECTION_LOST)
        return true;
    rk_status status = operations[opcode].action(self, peer, &got);
    if (locked)
        rk__connection_unlock(peer);
    if (status == RK_NO_MEMORY)
        rk_exit(self, RK_ATOM(no_memory));
    return status != RK_INVALID;
}

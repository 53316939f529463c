/* inbound.c: a table gives the shape of each control message, and one function acts on each kind.
 *
 * A signal that concerns a link is applied with the peer locked, so that its answer is queued
 * before anything that the local process sends afterwards.
 */
#include "erlang/signal/inbound.h"

#include "erlang/protocol.h"
#include "erlang/rpc/calls.h"
#include "erlang/rpc/dialect.h"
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
    if (RK_UNLIKELY(!rk__is_local_pid(owner_of(to)))) {
        if (is_on_another_pe(owner_of(to)))
            rk_send(self, to, message);
        return RK_OK;
    }
    if (!(rk__connection_flags(peer) & RK_FLAG_ALTACT)) /* which came with OTP 28 */
        message = rk__interpreted(self, owner_of(to), message);
    return rk__signal_from_afar(&(rk__signal){RK_SIGNAL_MESSAGE, from, to, .payload = message});
}

static rk_status on_exit_signal(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)peer;
    rk_term to = owner_of(resolved(self, got->to));
    if (rk__is_local_pid(to))
        return rk__signal_deliver(
            &(rk__signal){RK_SIGNAL_EXIT, got->from, to, .payload = got->body});
    if (is_on_another_pe(to))
        rk_send_exit(self, to, got->body);
    return RK_OK;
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

/* Makes a link or a monitor from the other node, or answers that its process is not here. */
static rk_status new_remote_link(rk__connection *peer, const rk__remote_link *wanted,
                                 rk_term remote_ref) {
    bool links = wanted->kind == RK_REMOTE_LINK;
    rk_status status = RK_NOPROC;
    if (rk__is_local_pid(wanted->local)) {
        rk__remote_link *link = rk__link_table_add(&peer->link_table, wanted, remote_ref);
        if (!link)
            return RK_NO_MEMORY;
        status = rk__signal_deliver(&(rk__signal){links ? RK_SIGNAL_LINK : RK_SIGNAL_MONITOR,
                                                  wanted->remote, wanted->local, .ref = link->ref});
        if (status != RK_OK)
            rk__link_table_remove(&peer->link_table, link);
    }
    if (status != RK_NOPROC)
        return status;
    rk_term reason = is_on_another_pe(wanted->local) ? RK_ATOM(noconnection) : RK_ATOM(noproc);
    rk__encoded packet;
    status = rk__encode_ending(&packet, rk__connection_flags(peer), wanted->known_as,
                               &(rk__signal){links ? RK_SIGNAL_LINK_EXIT : RK_SIGNAL_DOWN,
                                             wanted->known_as, wanted->remote, remote_ref, reason});
    if (status == RK_OK)
        rk__connection_push(peer, &packet);
    rk__encoded_free(&packet);
    return status;
}

static rk_status link_to(rk__connection *peer, rk_term pid, rk_term from) {
    if (rk__link_table_link(&peer->link_table, pid, from))
        return RK_OK;
    return new_remote_link(
        peer,
        &(rk__remote_link){.kind = RK_REMOTE_LINK, .local = pid, .remote = from, .known_as = pid},
        RK_NONE);
}

static rk_status on_link(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    return link_to(peer, got->to, got->from);
}

/* A link that we are undoing ignores all but the acknowledgement. */
static rk__remote_link *active_link(rk__connection *peer, const fields *got) {
    rk__remote_link *link = rk__link_table_link(&peer->link_table, got->to, got->from);
    return link && !link->unlink_id ? link : NULL;
}

static rk_status on_unlink(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    rk__remote_link *link = active_link(peer, got);
    if (link) {
        rk__link_table_remove(&peer->link_table, link);
        rk__signal_deliver(&(rk__signal){RK_SIGNAL_UNLINK, .from = got->from, .to = got->to});
    }
    rk__connection_say(peer, got->to,
                       RK_CONTROL(4, RK_OP_UNLINK_ACK, got->number, got->to, got->from));
    return RK_OK;
}

static rk_status on_unlink_ack(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    rk__remote_link *link = rk__link_table_link(&peer->link_table, got->to, got->from);
    if (link && link->unlink_id && rk__same(got->number, rk__small((int64_t)link->unlink_id)))
        rk__link_table_remove(&peer->link_table, link);
    return RK_OK;
}

static rk_status sever(rk__connection *peer, rk__remote_link *link, rk_term reason) {
    return !link || rk__link_table_sever(&peer->link_table, link, reason) ? RK_OK : RK_NO_MEMORY;
}

static rk_status on_link_exit(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    return sever(peer, active_link(peer, got), got->body);
}

static rk_status on_demonitor(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    return sever(peer, rk__link_table_watched(&peer->link_table, got->ref), RK_NONE);
}

static rk_status on_down(rk_proc *self, rk__connection *peer, const fields *got) {
    (void)self;
    return sever(
        peer,
        rk__link_table_monitor(&peer->link_table, RK_REMOTE_WATCHING, rk__unaliased(got->ref)),
        got->body);
}

static rk__remote_link watch_of(rk_proc *self, const fields *got, rk_term pid, rk_term known_as) {
    return (rk__remote_link){.kind = RK_REMOTE_WATCHED,
                             .local = pid,
                             .remote = got->from,
                             .ref = rk_make_ref(self),
                             .known_as = known_as};
}

static rk_status on_monitor(rk_proc *self, rk__connection *peer, const fields *got) {
    rk__remote_link watch = watch_of(self, got, resolved(self, got->to), got->to);
    if (!rk__connection_lock(peer))
        return RK_OK;
    rk_status status = new_remote_link(peer, &watch, got->ref);
    rk__connection_unlock(peer);
    return status;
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
    bool spawned = rk__call_spawn(self, module, function, got->body, &result, &is_call);
    int64_t links = spawned ? links_asked_for(self, got->options) : 0;
    rk__remote_link watch = watch_of(self, got, result, result);
    watch.is_call = is_call;
    rk_status status = RK_OK;
    if (rk__connection_lock(peer)) {
        rk__connection_say(
            peer, result,
            RK_CONTROL(5, RK_OP_SPAWN_REPLY, got->ref, got->from, rk__small(links), result));
        rk__connection_unlock(peer);
    }
    if (links && rk__connection_lock(peer)) {
        if (links & RK_SPAWN_LINKED)
            status = link_to(peer, result, got->from);
        if (links & RK_SPAWN_MONITORED && status == RK_OK &&
            rk__connection_state_of(peer) == RK_CONNECTION_UP)
            status = new_remote_link(peer, &watch, got->ref);
        rk__connection_unlock(peer);
    } else if (links && is_call) {
        rk__call_abandon(result);
    }
    if (spawned)
        rk__call_release(result);
    return status;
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
    [RK_OP_EXIT] = {"ftb", on_link_exit, true},
    [RK_OP_EXIT_TT] = {"ft_b", on_link_exit, true},
    [RK_OP_PAYLOAD_EXIT] = {"ft+", on_link_exit, true},
    [RK_OP_PAYLOAD_EXIT_TT] = {"ft_+", on_link_exit, true},
    [RK_OP_MONITOR] = {"fpr", on_monitor, false},
    [RK_OP_DEMONITOR] = {"_pr", on_demonitor, true},
    [RK_OP_DOWN] = {"_tab", on_down, true},
    [RK_OP_PAYLOAD_DOWN] = {"_ta+", on_down, true},
    [RK_OP_SPAWN] = {"rf_eo+", on_spawn, false},
    [RK_OP_SPAWN_TT] = {"rf_eo_+", on_spawn, false},
    [RK_OP_NODE_LINK] = {"", on_nothing, false},
    [RK_OP_GROUP_LEADER] = {"__", on_nothing, false},
};

static bool bind(const rk__connection *peer, char letter, rk_term term, fields *got) {
    switch (letter) {
    case 'f':
        got->from = term;
        return rk__immediate_is(term, RK_IMM_REMOTE_PID) &&
               rk__same(rk__remote_node(term), peer->node);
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
        return rk_is_int(term);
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

static bool bind_all(const rk__connection *peer, const char *shape, rk_term control,
                     rk_term payload, fields *got) {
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

bool rk__inbound(rk_proc *self, rk__connection *peer, rk_term control, rk_term payload) {
    if (!rk__boxed_is(control, RK_BOX_TUPLE) || rk__field_count(control) == 0 ||
        !rk__is_small(rk__field(control, 0)))
        return false;
    uint64_t opcode = (uint64_t)rk__small_value(rk__field(control, 0));
    fields got = {0};
    if (opcode >= RK_COUNT_OF(operations) || !operations[opcode].shape ||
        !bind_all(peer, operations[opcode].shape, control, payload, &got))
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

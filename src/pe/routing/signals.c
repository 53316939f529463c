/* signals.c: a signal crosses as it is, and is delivered on the thread that receives it.
 *
 * Nothing is recorded here, so a link or a call costs no table: the processes' own links say what
 * crosses, and are looked through when a PE is lost. A link is made before its signal is sent, and
 * sends fail before that look begins, so one of the two always fires it.
 */
#include "pe/routing/signals.h"

#include "pe/codec/shape.h"
#include "process/mailbox/send.h"
#include "process/names.h"
#include "process/signal/link_set.h"
#include "term/core/atom.h"

/* After the kinds of signal: `from` has made itself the target of a monitor that `to` asked for. */
enum {
    MONITORED = RK_SIGNAL_DOWN + 1
};

/* A link is keyed by an RK_IMM_REF. One stands in for the reference of another PE, with its payload
 * and this bit, which neither a serial number nor the number of an origin ever reaches. */
#define STAND_IN ((uint64_t)1 << 55)

static rk_term stand_in_for(rk_term ref) {
    return rk__is_abroad(ref) ? rk__immediate(RK_IMM_REF, rk__payload(ref) | STAND_IN) : ref;
}

static rk_term behind_stand_in(rk_term ref) {
    return rk__payload(ref) & STAND_IN ? rk__immediate(RK_IMM_PE_REF, rk__payload(ref) & ~STAND_IN)
                                       : ref;
}

static rk_term or_nil(rk_term term) {
    return rk__is_none(term) ? RK_NIL : term;
}

/* Sending */

static rk_status send_to(rk_proc *self, rk_pe pe, const rk__signal *signal) {
    rk__port_name to = {pe, signal->kind};
    rk_term body = RK_LOCAL_TUPLE(4, or_nil(signal->from), signal->to,
                                  or_nil(behind_stand_in(signal->ref)), or_nil(signal->payload));
    if (signal->kind != RK_SIGNAL_MESSAGE && signal->kind != RK_SIGNAL_EXIT)
        return rk__pe_tell_reason(to, RK_PE_SIGNAL, body) ? RK_OK : RK_NOCONNECTION;
    rk_status status = rk__pe_send(to, RK_PE_SIGNAL, body);
    if (RK_UNLIKELY(status != RK_OK))
        rk__check_sent(self, status, signal->payload);
    return status;
}

/* Negative for a pid or a reference that an Erlang node has made up with the name of a PE. */
static rk_pe pe_of_destination(rk_term node, rk_term to) {
    rk_term target = rk__boxed_is(to, RK_BOX_ALIAS) ? rk__field(to, 1) : to;
    if (!rk__is_abroad(target))
        return rk__is_name_at_node(target) ? rk__node_pe(node) : -1;
    rk_pe pe = rk__home_of(target).pe;
    return pe == rk__own_pe ? -1 : pe;
}

static rk_status route(rk_proc *self, rk_term node, const rk__signal *signal, int64_t deadline) {
    rk_pe pe = pe_of_destination(node, signal->to);
    if (pe < 0)
        return RK_NOCONNECTION;
    if (signal->kind == RK_SIGNAL_MESSAGE && pe != rk__own_pe) {
        /* A process that is ending cannot wait, and its last words go all the same. */
        rk_status status = rk__transport_await_room(self, pe, deadline);
        if (status == RK_TIMEOUT)
            return status;
    }
    return send_to(self, pe, signal);
}

static bool serves(rk_term node) {
    return rk__node_pe(node) >= 0;
}

const rk__router rk__pe_router = {.serves = serves, .send = route};

void rk__be_monitored(rk_proc *self, rk_term watcher, rk_term ref) {
    rk_term own = rk__pid_of(self);
    if (rk__signal_deliver(
            &(rk__signal){RK_SIGNAL_MONITOR, watcher, own, .ref = stand_in_for(ref)}) != RK_OK)
        rk__fail_allocation(self);
    if (rk_pe_of(watcher) >= 0)
        rk__pe_tell((rk__port_name){rk_pe_of(watcher), MONITORED}, RK_PE_SIGNAL,
                    RK_LOCAL_TUPLE(4, own, watcher, ref, RK_NIL));
}

/* Receiving */

static rk_status add_monitor(const rk__signal *signal) {
    uint64_t state;
    rk_proc *watcher = rk__lock_pid(signal->to, &state);
    if (!watcher)
        return RK_NOPROC;
    bool added = rk__link_set_add(watcher, RK_LINK_KIND_MONITOR, signal->ref, signal->from.bits);
    rk__unlock(watcher, state);
    return added ? RK_OK : RK_NO_MEMORY;
}

static bool is_sound(uint64_t kind, rk_term from, rk_term to, rk_term ref) {
    bool named = rk__is_name_at_node(to), direct = rk__is_local_pid(to);
    if (rk__immediate_is(ref, RK_IMM_REF) && rk__payload(ref) & STAND_IN)
        return false;
    switch (kind) {
    case RK_SIGNAL_MESSAGE:
        return rk_is_pid(from) &&
               (direct || named ||
                (rk__boxed_is(to, RK_BOX_ALIAS) && rk__is_local_pid(rk__field(to, 1))));
    case RK_SIGNAL_MONITOR:
    case RK_SIGNAL_DEMONITOR:
        return rk_is_pid(from) && (direct || named) &&
               (rk__immediate_is(ref, RK_IMM_PE_REF) || rk__immediate_is(ref, RK_IMM_REF));
    case RK_SIGNAL_DOWN:
    case MONITORED:
        return (rk_is_pid(from) || (kind == RK_SIGNAL_DOWN && rk__is_nil(from))) && direct &&
               rk__immediate_is(ref, RK_IMM_REF);
    default:
        return kind < MONITORED && rk_is_pid(from) && direct;
    }
}

/* Answers a signal that would have made a link with a process that is not there. */
static void bounce(rk_pe pe, const rk__signal *signal, uint64_t kind) {
    rk__signal answer = {.from = signal->to, signal->from, signal->ref, RK_ATOM(noproc)};
    if (kind == RK_SIGNAL_LINK)
        answer.kind = RK_SIGNAL_LINK_EXIT;
    else if (kind == RK_SIGNAL_MONITOR)
        answer.kind = RK_SIGNAL_DOWN;
    else if (kind == MONITORED)
        answer.kind = RK_SIGNAL_DEMONITOR;
    else
        return;
    send_to(NULL, pe, &answer);
}

rk_status rk__on_signal(rk_pe from, uint64_t id, rk_term body) {
    if (!rk__is_tuple_of(body, 4))
        return RK_INVALID;
    const rk_term *fields = rk__fields(body);
    if (!is_sound(id, fields[0], fields[1], fields[2]))
        return RK_INVALID;
    rk__signal signal = {
        id == MONITORED ? RK_SIGNAL_MONITOR : (rk__signal_kind)id,
        rk__is_nil(fields[0]) ? RK_NONE : fields[0], fields[1],
        rk_is_ref(fields[2]) && rk__is_immediate(fields[2]) ? stand_in_for(fields[2]) : RK_NONE,
        fields[3]};
    if (rk__boxed_is(signal.to, RK_BOX_TUPLE))
        signal.to = rk__whereis(rk__field(signal.to, 0));
    rk_status status = RK_NOPROC;
    if (!rk__is_none(signal.to))
        status = id == MONITORED ? add_monitor(&signal) : rk__signal_from_afar(&signal);
    if (status != RK_NOPROC)
        return status;
    bounce(from, &signal, id);
    return RK_OK;
}

/* Losing a PE */

static bool is_on(rk_term pid, rk_pe pe) {
    return rk__immediate_is(pid, RK_IMM_REMOTE_PID) && rk__home_of(pid).pe == pe;
}

/* The signal that ends a link of `own`, if the link is with `pe`. */
static bool signal_for(rk_term own, rk__entry entry, rk_pe pe, rk__signal *signal) {
    *signal = (rk__signal){RK_SIGNAL_LINK_EXIT, rk__term(entry.key), own,
                           rk__immediate(RK_IMM_REF, entry.key >> 8), RK_ATOM(noconnection)};
    if ((uint8_t)entry.key == RK_LINK_KIND_WATCHER) {
        signal->kind = RK_SIGNAL_DEMONITOR;
        signal->from = rk__term(entry.value);
    } else if ((uint8_t)entry.key == RK_LINK_KIND_MONITOR) {
        rk__named_target target = rk__monitor_target(entry.value);
        signal->kind = RK_SIGNAL_DOWN;
        signal->from = target.pid;
        if (rk__is_none(target.pid))
            return rk__node_pe(target.node) == pe;
    }
    return is_on(signal->from, pe);
}

/* Gathers those of a process, or as many as there is memory for. */
static void gather(rk_term pid, rk_pe pe, rk__vector *signals) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(pid, &state);
    if (!proc)
        return;
    rk__entry link = {.key = proc->link.bits}, *next = NULL;
    for (const rk__entry *entry = &link; entry; entry = next = rk__table_next(&proc->links, next)) {
        rk__signal signal, *slot;
        if (signal_for(pid, *entry, pe, &signal) && (slot = rk__vector_push(signals, sizeof *slot)))
            *slot = signal;
    }
    rk__unlock(proc, state);
}

void rk__link_set_lose(rk_pe pe) {
    rk__signal first_signals[8];
    rk__vector signals = RK_VECTOR_IN(first_signals);
    for (rk_term pid = RK_NONE; !rk__is_none(pid = rk__next_pid(pid));) {
        for (unsigned rounds = 0; gather(pid, pe, &signals), signals.used > 0; signals.used = 0) {
            const rk__signal *all = signals.items;
            /* Links first, as when a process ends. */
            for (int links = 1; links >= 0; links--)
                for (size_t i = 0; i < signals.used / sizeof *all; i++)
                    if ((all[i].kind == RK_SIGNAL_LINK_EXIT) == links &&
                        rk__signal_deliver(&all[i]) == RK_NO_MEMORY)
                        rk__back_off(&rounds);
        }
    }
    rk__vector_free(&signals);
}

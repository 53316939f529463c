/* call.c: calls.
 *
 * Erlang sets up and removes a monitor and an alias for each call, and so do we for a server on
 * another node. A local caller instead keeps one standing link with the server that it last called,
 * its `callee`, and notes the reference of the call in progress as `calling`. That reference works
 * as both an alias and a monitor, and whichever of the reply and the 'DOWN' comes first clears
 * `calling`. So a run of calls to one server touches no table.
 *
 * `callee` and `calling` change under the caller's lock, except that the caller sets `calling` with
 * no lock just before it sends. Relaxed accesses suffice, since a server that gets the request, or
 * ends with it queued, has taken a lock that the sender released; and if the server had ended
 * before, the send fails.
 *
 * Two shortcuts serve a receiver that can be claimed. A request's envelope is written straight onto
 * its heap. A reply needs no envelope at all while the caller's `shortcut` is OFFERED, which only
 * the caller and the holder of a claim on it touch.
 */
#include "process/call.h"

#include "process/mailbox/bookmarks.h"
#include "process/mailbox/send.h"
#include "process/signal/delayed_signals.h"
#include "process/signal/link_set.h"
#include "process/signal/monitor.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/status.h"

enum {
    NOT_OFFERED,
    OFFERED,
    TAKEN /* the unread message is the reply itself */
};

enum {
    ENVELOPE_WORDS = 12
};

static void set_callee(rk__extras *extras, rk_term server) {
    atomic_store_explicit(&extras->callee, server.bits, memory_order_relaxed);
}

void rk__caller_leave(rk_term caller, rk_term server) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(server, &state);
    if (proc) {
        /* An emptied table is kept, since a server that had one caller will have another. */
        rk__entry *entry =
            rk__table_find(&proc->links, rk__link_set_key(RK_LINK_KIND_CALLER, caller));
        if (entry)
            rk__table_remove(&proc->links, entry);
        rk__unlock(proc, state);
    }
}

rk_status rk__caller_notify(rk_term caller, rk_term server, rk_term reason) {
    if (RK_UNLIKELY(rk__is_seeded))
        rk__delayed_signals_flush(server, caller);
    for (;;) {
        uint64_t state;
        rk_proc *proc = rk__lock_pid(caller, &state);
        if (!proc)
            return RK_NOPROC;
        rk__extras *extras = rk__extras_if_any(proc);
        rk_term ref = rk__same(rk__callee(extras), server) ? rk__calling(extras) : RK_NONE;
        if (rk__is_none(ref) && rk__same(rk__callee(extras), server))
            set_callee(extras, RK_NONE);
        rk__unlock(proc, state);
        if (rk__is_none(ref))
            return RK_OK;

        rk__delivery delivery;
        rk_status status = rk__delivery_open(
            &delivery, caller,
            RK_LOCAL_TUPLE(5, RK_ATOM(DOWN), ref, RK_ATOM(process), server, reason));
        if (status != RK_OK)
            return status;
        if (rk__same(rk__calling(extras), ref)) {
            set_callee(extras, RK_NONE);
            rk__set_calling(extras, RK_NONE);
            rk__delivery_commit(&delivery, server);
            return RK_OK;
        }
        rk__delivery_abort(&delivery);
    }
}

static RK_NOINLINE rk_status change_callee(rk_proc *self, rk_term server, rk_term ref) {
    rk__extras *extras = rk__own_extras(self);
    uint64_t state = rk__lock_self(self);
    rk_term before = rk__callee(extras);
    set_callee(extras, server);
    rk__set_calling(extras, ref);
    rk__unlock(self, state);
    if (!rk__is_none(before))
        rk__caller_leave(rk__pid_of(self), before);
    rk_proc *proc = rk__lock_pid(server, &state);
    if (!proc)
        return RK_NOPROC;
    bool added =
        rk__link_set_add(proc, RK_LINK_KIND_CALLER, rk__pid_of(self), rk__pid_of(self).bits);
    rk__unlock(proc, state);
    if (!added)
        rk__fail_allocation(self);
    return RK_OK;
}

/* Closes the call's alias and monitor, so that nothing more can arrive for it. */
static void end_call(rk_proc *self, rk_term server, rk_term ref) {
    if (rk__is_local_pid(server)) {
        uint64_t state = rk__lock_self(self);
        rk__set_calling(rk__extras_if_any(self), RK_NONE);
        rk__unlock(self, state);
    } else {
        rk__unalias(self, ref);
        rk__demonitor(self, ref);
    }
}

static bool is_reply(rk_term message, rk_term ref) {
    if (!rk__boxed_is(message, RK_BOX_TUPLE) || rk__field_count(message) != 2)
        return false;
    rk_term tag = rk__field(message, 0);
    return rk__is_cons(tag) && rk__same(rk__unaliased(rk__tail(tag)), ref);
}

static bool is_outcome(rk_term message, const void *ref) {
    return is_reply(message, *(const rk_term *)ref) || rk__is_down(message, ref);
}

/* Claims the local process `pid` for a shortcut. A shortcut emits no events, and in seeded mode
 * would overtake delayed signals. */
static RK_ALWAYS_INLINE bool claim(rk__delivery *delivery, rk_term pid) {
    return RK_LIKELY(!rk__sends_are_noted() && !rk__is_seeded) && rk__claim_pid(delivery, pid);
}

/* Writes `{Label, {Caller, [alias | Alias]}, Request}`. */
static RK_ALWAYS_INLINE rk_term write_envelope(rk__word *at, rk_term label, rk_term caller,
                                               rk_term ref, rk_term request) {
    rk__word *from = at + 4, *tag = from + 3, *alias = tag + 2;
    at[0] = rk__header(RK_BOX_TUPLE, 3, 0);
    at[1] = label.bits;
    at[2] = rk__boxed_at(from).bits;
    at[3] = request.bits;
    from[0] = rk__header(RK_BOX_TUPLE, 2, 0);
    from[1] = caller.bits;
    from[2] = rk__cons_at(tag).bits;
    tag[0] = RK_ATOM_BITS(alias);
    tag[1] = rk__boxed_at(alias).bits;
    alias[0] = rk__header(RK_BOX_ALIAS, 2, 0);
    alias[1] = ref.bits;
    alias[2] = caller.bits;
    return rk__boxed_at(at);
}

static RK_NOINLINE rk_status post_request(rk_proc *self, rk_term server, rk_term label, rk_term ref,
                                          rk_term request, int64_t deadline) {
    rk__word envelope[ENVELOPE_WORDS];
    return rk__send(self, server, write_envelope(envelope, label, rk__pid_of(self), ref, request),
                    deadline);
}

static RK_ALWAYS_INLINE bool hand_request(rk_proc *self, rk_term server, rk_term label, rk_term ref,
                                          rk_term request) {
    rk__delivery delivery;
    if (RK_UNLIKELY(!claim(&delivery, server) ||
                    !rk__copy_to_claimed(&delivery, ENVELOPE_WORDS, request)))
        return false;
    delivery.term =
        write_envelope(delivery.to->mutator.heap.top, label, rk__pid_of(self), ref, delivery.term);
    rk__hand_over(&delivery, rk__pid_of(self), false);
    return true;
}

/* Ends a call that has failed or is remote, and takes what has come for it meanwhile. Returns the
 * reply if there is one, and else the 'DOWN', or RK_NONE. */
static RK_NOINLINE rk_term close_call(rk_proc *self, rk_term server, rk_term ref, rk_term outcome) {
    end_call(self, server, ref);
    rk_term late;
    while (rk__receive_if(self, is_outcome, &ref, ref, 0, RK_BLOCK_CALL, &late) == RK_OK)
        if (rk__is_none(outcome))
            outcome = late;
    return outcome;
}

static RK_COLD rk_status explain_failure(rk_proc *self, rk_status status, rk_term down) {
    rk__heed_kill(self);
    if (status == RK_NO_MEMORY)
        rk__fail_allocation(self);
    if (rk__is_none(down) || status == RK_NOPROC)
        return rk__refuse(self, status);
    rk_term reason = rk__field(down, 4);
    if (rk__same(reason, RK_ATOM(noproc)))
        return rk__refuse(self, RK_NOPROC);
    return rk__explain(self, rk__same(reason, RK_ATOM(noconnection)) ? RK_NOCONNECTION : RK_EXITED,
                       reason);
}

/* Whether a local call was closed by a reply to its alias. A server may also send its reply to the
 * caller's pid, and then a 'DOWN' can follow. */
static bool was_answered_by_alias(rk_proc *self, rk_term server) {
    const rk__extras *extras = rk__extras_if_any(self);
    uint64_t state = rk__lock_self(self);
    bool answered = rk__is_none(rk__calling(extras)) && rk__same(rk__callee(extras), server);
    rk__unlock(self, state);
    return answered;
}

/* Finishes a call whose sending had `status`. */
static RK_NOINLINE rk_status await_outcome(rk_proc *self, rk_term server, rk_term ref,
                                           rk_status status, int64_t deadline, rk_term *reply) {
    rk_term outcome = RK_NONE;
    if (status == RK_OK)
        status = rk__receive_if(self, is_outcome, &ref, ref, deadline, RK_BLOCK_CALL, &outcome);
    if (status != RK_OK || !rk__is_local_pid(server) || !was_answered_by_alias(self, server))
        outcome = close_call(self, server, ref, outcome);
    if (RK_UNLIKELY(rk__is_none(outcome) || rk__field_count(outcome) != 2))
        return explain_failure(self, status, outcome);
    *reply = rk__field(outcome, 1);
    return RK_OK;
}

static RK_NOINLINE rk_status call_remote(rk_proc *self, rk_term server, rk_term label,
                                         rk_term request, int64_t deadline, rk_term *reply) {
    rk_term ref = rk__new_ref(self);
    rk__alias_as(self, ref);
    rk__monitor_as(self, server, ref);
    return await_outcome(self, server, ref,
                         post_request(self, server, label, ref, request, deadline), deadline,
                         reply);
}

rk_status rk__call(rk_proc *self, rk_term server, rk_term label, rk_term request, int64_t deadline,
                   rk_term *reply) {
    rk__yield_point(self, RK_COST_SEND);
    if (RK_UNLIKELY(!rk__is_local_pid(server))) {
        if (rk__is_none(server = rk__resolve(server)))
            return rk__refuse(self, RK_NOPROC);
        if (!rk__is_local_pid(server))
            return call_remote(self, server, label, request, deadline, reply);
    }
    if (RK_UNLIKELY(rk__same(server, rk__pid_of(self))))
        rk__fail_with("calling_self", request, "a process cannot wait for its own reply");

    rk_term ref = rk__new_ref(self);
    rk_status status = RK_OK;
    rk__extras *extras = rk__extras_if_any(self);
    if (RK_LIKELY(extras && rk__same(rk__callee(extras), server))) {
        rk__set_calling(extras, ref);
    } else {
        status = change_callee(self, server, ref);
        extras = rk__extras_if_any(self);
    }
    if (RK_LIKELY(status == RK_OK) && !hand_request(self, server, label, ref, request))
        status = post_request(self, server, label, ref, request, deadline);
    if (RK_LIKELY(status == RK_OK && !rk__has_mail(self))) {
        extras->shortcut = OFFERED;
        status = rk__wait(self, deadline, true, RK_BLOCK_CALL);
        bool taken = extras->shortcut == TAKEN;
        extras->shortcut = NOT_OFFERED;
        if (RK_LIKELY(taken)) {
            *reply = rk__take_unread(self);
            return RK_OK;
        }
    }
    return await_outcome(self, server, ref, status, deadline, reply);
}

/* Answers by the shortcut, if `tag` is `[alias | Alias]` and its caller offers that. */
static RK_ALWAYS_INLINE bool hand_reply(rk_term tag, rk_term reply) {
    if (!rk__is_cons(tag) || !rk__same(rk__head(tag), RK_ATOM(alias)) ||
        !rk__boxed_is(rk__tail(tag), RK_BOX_ALIAS))
        return false;
    rk_term ref = rk__field(rk__tail(tag), 0), caller = rk__field(rk__tail(tag), 1);
    rk__delivery delivery;
    if (RK_UNLIKELY(!rk__is_local_pid(caller) || !claim(&delivery, caller)))
        return false;
    rk__extras *extras = rk__extras_if_any(delivery.to);
    if (RK_UNLIKELY(!extras || extras->shortcut != OFFERED ||
                    !rk__same(rk__calling(extras), ref))) {
        rk__unlock(delivery.to, delivery.state);
        return false;
    }
    if (RK_UNLIKELY(!rk__copy_to_claimed(&delivery, 0, reply)))
        return false;
    rk__set_calling(extras, RK_NONE);
    extras->shortcut = TAKEN;
    rk__hand_over(&delivery, RK_NONE, false);
    return true;
}

static RK_NOINLINE bool post_reply(rk_proc *self, rk_term to, rk_term tag, rk_term reply) {
    /* Erlang's tags are Ref, [alias | Alias], and [[alias | Alias] | Anything]. */
    rk_term inner = rk__is_cons(tag) && rk__is_cons(rk__head(tag)) ? rk__head(tag) : tag;
    if (rk__is_cons(inner) && rk__same(rk__head(inner), RK_ATOM(alias)) &&
        (rk__boxed_is(rk__tail(inner), RK_BOX_ALIAS) || rk_is_ref(rk__tail(inner))))
        to = rk__tail(inner);
    else if (!rk_is_pid(to))
        return false;
    rk__signal signal = {RK_SIGNAL_MESSAGE, rk__pid_of(self), to, RK_NIL,
                         RK_LOCAL_TUPLE(2, tag, reply)};
    bool local =
        rk__boxed_is(to, RK_BOX_ALIAS) ? rk__is_local_pid(rk__field(to, 1)) : !rk__is_remote(to);
    if ((local ? rk__signal_deliver(&signal) : rk__route(self, &signal, RK_NEVER)) == RK_NO_MEMORY)
        rk__fail_allocation(self);
    return true;
}

bool rk__reply(rk_proc *self, rk_term from, rk_term reply) {
    if (!rk__boxed_is(from, RK_BOX_TUPLE) || rk__field_count(from) != 2)
        return false;
    return hand_reply(rk__field(from, 1), reply) ||
           post_reply(self, rk__field(from, 0), rk__field(from, 1), reply);
}

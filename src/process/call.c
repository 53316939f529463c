/* call.c: calls.
 *
 * Erlang sets up and removes a monitor and an alias for each call, and so do we for a server on
 * another node. A local caller instead keeps one standing bond with the server that it last called,
 * its `callee`, and notes the reference of the call in progress as `calling`. That reference works
 * as an alias and as a monitor for whichever of the reply and the 'DOWN' comes first, and clears
 * it. So a run of calls to one server touches no table.
 */
#include "process/call.h"

#include "process/bonds.h"
#include "process/bookmarks.h"
#include "process/monitor.h"
#include "process/send.h"
#include "process/signal.h"
#include "process/wait.h"
#include "term/atom.h"
#include "term/check.h"
#include "term/data.h"
#include "term/status.h"

void rk__caller_leave(rk_term caller, rk_term server) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(server, &state);
    if (proc) {
        rk__bond_take(proc, RK_BOND_CALLER, caller);
        rk__unlock(proc, state);
    }
}

rk_status rk__caller_notify(rk_term caller, rk_term server, rk_term reason) {
    for (;;) {
        uint64_t state;
        rk_proc *proc = rk__lock_pid(caller, &state);
        if (!proc)
            return RK_NOPROC;
        rk__extras *extras = rk__extras_if_any(proc);
        rk_term ref = rk__same(extras->callee, server) ? extras->calling : RK_NONE;
        if (rk__is_none(ref) && rk__same(extras->callee, server))
            extras->callee = RK_NONE;
        rk__unlock(proc, state);
        if (rk__is_none(ref))
            return RK_OK;

        rk__delivery delivery;
        rk_status status = rk__delivery_open(
            &delivery, caller,
            RK_LOCAL_TUPLE(5, RK_ATOM(DOWN), ref, RK_ATOM(process), server, reason));
        if (status != RK_OK)
            return status;
        if (rk__same(extras->calling, ref)) {
            extras->callee = extras->calling = RK_NONE;
            rk__delivery_commit(&delivery, server);
            return RK_OK;
        }
        rk__delivery_abort(&delivery);
    }
}

static RK_NOINLINE rk_status change_callee(rk_proc *self, rk_term before, rk_term server) {
    if (!rk__is_none(before))
        rk__caller_leave(rk__pid_of(self), before);
    uint64_t state;
    rk_proc *proc = rk__lock_pid(server, &state);
    if (!proc)
        return RK_NOPROC;
    bool added = rk__bond_add(proc, RK_BOND_CALLER, rk__pid_of(self), rk__pid_of(self).bits);
    rk__unlock(proc, state);
    if (!added)
        rk__fail_allocation(self);
    return RK_OK;
}

static rk_status begin_local(rk_proc *self, rk_term server, rk_term ref) {
    rk__extras *extras = rk__own_extras(self);
    uint64_t state = rk__lock_self(self);
    rk_term before = extras->callee;
    extras->callee = server;
    extras->calling = ref;
    rk__unlock(self, state);
    return RK_LIKELY(rk__same(before, server)) ? RK_OK : change_callee(self, before, server);
}

/* After this nothing more can arrive for the call. */
static void end_call(rk_proc *self, rk_term server, rk_term ref) {
    if (rk__is_local_pid(server)) {
        uint64_t state = rk__lock_self(self);
        rk__extras_if_any(self)->calling = RK_NONE;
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

static RK_NOINLINE rk_status send_request(rk_proc *self, rk_term server, rk_term label, rk_term ref,
                                          rk_term request, int64_t deadline) {
    rk_term own = rk__pid_of(self);
    rk__word alias[] = {rk__header(RK_BOX_ALIAS, 2, 0), ref.bits, own.bits};
    rk__word tag[] = {RK_ATOM_BITS(alias), rk__boxed_at(alias).bits};
    rk_term message = RK_LOCAL_TUPLE(3, label, RK_LOCAL_TUPLE(2, own, rk__cons_at(tag)), request);
    if (RK_LIKELY(rk__is_local_pid(server)))
        return rk__send_local(self, own, server, message, deadline);
    return rk__send(self, server, message, deadline);
}

/* Ends a call that has failed or is remote, and takes what has come for it meanwhile. Returns the
 * reply if there is one, and else the 'DOWN', or RK_NONE. */
static RK_NOINLINE rk_term wind_up(rk_proc *self, rk_term server, rk_term ref, rk_term outcome) {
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

rk_status rk__call(rk_proc *self, rk_term server, rk_term label, rk_term request, int64_t deadline,
                   rk_term *reply) {
    rk__yield_point(self, RK_COST_SEND);
    if (RK_UNLIKELY(!rk__is_local_pid(server)) && rk__is_none(server = rk__resolve(server)))
        return rk__refuse(self, RK_NOPROC);
    if (RK_UNLIKELY(rk__same(server, rk__pid_of(self))))
        rk__fail_with("calling_self", request, "a process cannot wait for its own reply");

    rk_term ref = rk__new_ref(self), outcome = RK_NONE;
    rk_status status = RK_OK;
    if (RK_LIKELY(rk__is_local_pid(server))) {
        status = begin_local(self, server, ref);
    } else {
        rk__alias_as(self, ref);
        rk__monitor_as(self, server, ref);
    }
    if (RK_LIKELY(status == RK_OK))
        status = send_request(self, server, label, ref, request, deadline);
    if (RK_LIKELY(status == RK_OK))
        status = rk__receive_if(self, is_outcome, &ref, ref, deadline, RK_BLOCK_CALL, &outcome);
    if (RK_UNLIKELY(status != RK_OK || !rk__is_local_pid(server)))
        outcome = wind_up(self, server, ref, outcome);
    if (RK_UNLIKELY(rk__is_none(outcome) || rk__field_count(outcome) != 2))
        return explain_failure(self, status, outcome);
    *reply = rk__field(outcome, 1);
    return RK_OK;
}

bool rk__reply(rk_proc *self, rk_term from, rk_term reply) {
    if (!rk__boxed_is(from, RK_BOX_TUPLE) || rk__field_count(from) != 2)
        return false;
    rk_term to = rk__field(from, 0), tag = rk__field(from, 1);
    /* Erlang's tags are Ref, [alias | Alias], and [[alias | Alias] | Anything]. */
    rk_term inner = rk__is_cons(tag) && rk__is_cons(rk__head(tag)) ? rk__head(tag) : tag;
    if (rk__is_cons(inner) && rk__same(rk__head(inner), RK_ATOM(alias)) &&
        (rk__boxed_is(rk__tail(inner), RK_BOX_ALIAS) || rk_is_ref(rk__tail(inner))))
        to = rk__tail(inner);
    else if (!rk_is_pid(to))
        return false;
    rk__signal signal = {RK_SIGNAL_MESSAGE, rk__pid_of(self), to,
                         .payload = RK_LOCAL_TUPLE(2, tag, reply)};
    bool local =
        rk__boxed_is(to, RK_BOX_ALIAS) ? rk__is_local_pid(rk__field(to, 1)) : !rk__is_remote(to);
    if ((local ? rk__signal_deliver(&signal) : rk__route(self, &signal, RK_NEVER)) == RK_NO_MEMORY)
        rk__fail_allocation(self);
    return true;
}

/* send.c: from a destination to a mailbox, or to another node. */
#include "process/mailbox/send.h"

#include "process/mailbox/bound.h"
#include "process/mailbox/inbox.h"
#include "process/names.h"
#include "process/signal/delayed_signals.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/status.h"
#include "term/identity/origin.h"

static RK_ALWAYS_INLINE rk__message *pack(rk_proc *self, rk_term term) {
    rk__message *message = rk__message_pack(term);
    if (RK_UNLIKELY(!message))
        rk__fail_allocation(self);
    if (RK_UNLIKELY(!message->is_flat))
        rk__task_charge(rk__task_of(self), rk__message_bytes(message) / RK_BYTES_PER_COST);
    return message;
}

static RK_NOINLINE rk_status send_message(rk_proc *self, rk_proc *proc, rk_term from, rk_term to,
                                          rk_term term, int64_t deadline) {
    rk__message *message = pack(self, term);
    uint64_t state = rk__peek(proc);
    if (state & RK_BOUNDED && rk__state_is_of(state, to) && proc != self)
        return rk__bound_send(self, from, to, message, deadline);
    if (RK_METERING(message_bytes))
        rk__note_send(from, to, message, 0);
    return rk__inbox_post(proc, from, to, message) ? RK_OK : RK_NOPROC;
}

rk_status rk__send_local(rk_proc *self, rk_term from, rk_term to, rk_term term, int64_t deadline) {
    rk_proc *proc = rk__record_of(to);
    uint64_t state = rk__observe(proc);
    if (RK_UNLIKELY(!rk__state_is_of(state, to)))
        return RK_NOPROC;
    if (RK_UNLIKELY(rk__is_seeded)) {
        if (rk__delayed_signals_takes(&(rk__signal){RK_SIGNAL_MESSAGE, from, to, .payload = term}))
            return RK_OK;
        return send_message(self, proc, from, to, term, deadline);
    }
    rk__delivery delivery;
    if (!rk__claim(proc, state) || !rk__delivery_direct(&delivery, proc, state, term))
        return send_message(self, proc, from, to, term, deadline);
    rk__delivery_commit(&delivery, from);
    return RK_OK;
}

bool rk__is_name_at_node(rk_term term) {
    return rk__boxed_is(term, RK_BOX_TUPLE) && rk__field_count(term) == 2 &&
           rk__is_atom(rk__field(term, 0)) && rk__is_atom(rk__field(term, 1));
}

rk_term rk__resolve(rk_term destination) {
    if (rk__is_name_at_node(destination) && rk__same(rk__field(destination, 1), rk__local_node()))
        destination = rk__field(destination, 0);
    return rk__is_atom(destination) ? rk__whereis(destination) : destination;
}

rk_status rk__send(rk_proc *self, rk_term to, rk_term term, int64_t deadline) {
    rk_term from = rk__pid_of(self), target = rk__is_local_pid(to) ? to : rk__resolve(to);
    if (rk__is_local_pid(target))
        return rk__send_local(self, from, target, term, deadline);
    if (rk__is_none(target) && !rk__is_none(to))
        return rk__is_atom(to) ? RK_NOT_FOUND : RK_NOPROC;
    rk__signal signal = {.kind = RK_SIGNAL_MESSAGE, .from = from, .to = to, .payload = term};
    if (rk__is_remote(to))
        return rk__route(self, &signal, deadline);
    if (!rk_is_ref(to))
        return RK_INVALID;
    rk_status status = rk__signal_deliver(&signal);
    if (status == RK_NO_MEMORY)
        rk__fail_allocation(self);
    return status;
}

static RK_NORETURN RK_COLD void refuse_destination(const char *function, rk_term to) {
    rk__bad_argument(function, "a pid, a registered name, an alias or {Name, Node}", to);
}

static RK_COLD void send_failed(rk_proc *self, rk_term to, rk_term term, rk_status status) {
    if (status == RK_INVALID || status == RK_NOT_FOUND)
        refuse_destination("rk_send", to);
    if (status == RK_FULL)
        rk__fail_with("mailbox_full", to, "rk_send: the mailbox refused the message");
    if (status != RK_CANCELLED)
        return;
    /* A process that is ending cannot wait for room, and has no way to say so. */
    rk__heed_kill(self);
    to = rk__resolve(to);
    if (rk__is_local_pid(to) && rk__post(rk__pid_of(self), to, term) == RK_NO_MEMORY)
        rk__fail_allocation(self);
}

static RK_NOINLINE void send_anything(rk_proc *self, rk_term to, rk_term term) {
    if (rk__is_none(term))
        rk__bad_argument("rk_send", "a term", term);
    rk__yield_point(self, 0);
    rk_status status = rk__send(self, to, term, RK_NEVER);
    if (status != RK_OK)
        send_failed(self, to, term, status);
}

static RK_NOINLINE void send_to_queue(rk_proc *self, rk_term to, rk_term term, rk_proc *proc) {
    rk__inbox_post(proc, rk__pid_of(self), to, pack(self, term));
}

static RK_NOINLINE void send_to_claimed(rk_proc *self, rk_term to, rk_term term, rk_proc *proc,
                                        uint64_t state) {
    rk__delivery delivery;
    if (rk__delivery_direct(&delivery, proc, state, term))
        rk__hand_over(proc, state, term, delivery.words, false);
    else
        send_to_queue(self, to, term, proc);
}

/* This sorts a send into one of the three above, and itself does only the cheapest kind: a flat
 * message to a process that waits for one. Every call is a tail call. */
void rk_send(rk_proc *self, rk_term to, rk_term msg) {
    rk_proc *proc;
    uint64_t state;
    if (RK_UNLIKELY(rk__must_give_way(self, RK_COST_SEND) || rk__sends_are_noted() ||
                    rk__is_none(msg) || !rk__is_local_pid(to) || !(proc = rk__record_of(to)) ||
                    !rk__state_is_of(state = rk__peek(proc), to) || state & RK_BOUNDED)) {
        send_anything(self, to, msg);
        return;
    }
    if (!rk__claim(proc, state)) {
        send_to_queue(self, to, msg, proc);
        return;
    }
    size_t words = rk__is_movable(msg.bits) ? rk__object_words(*rk__address(msg)) : 0;
    if (words == 0 || (words <= rk__claimed_room(proc) &&
                       rk__copy_fresh(proc->mutator.heap.top, rk__address(msg), words)))
        rk__hand_over(proc, state, msg, words, false);
    else
        send_to_claimed(self, to, msg, proc, state);
}

rk_status rk_try_send(rk_proc *self, rk_term to, rk_term msg, rk_time timeout) {
    RK_CHECK_TERM(msg);
    rk__yield_point(self, RK_COST_SEND);
    rk_status status = rk__send(self, to, msg, rk__deadline_of(timeout));
    if (status == RK_OK)
        return RK_OK;
    if (status == RK_INVALID)
        refuse_destination(__func__, to);
    rk__heed_kill(self);
    return rk__refuse(self, status == RK_NOT_FOUND ? RK_NOPROC : status);
}

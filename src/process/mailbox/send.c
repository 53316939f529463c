/* send.c: the way of a message, from rk_send to the receiver's mailbox or to another node.
 *
 * Start at rk_send. For a live local pid it inlines `deliver`, which copies the term onto the heap
 * of a waiting receiver or else queues it, in the steps that inbox.h defines. Every other case goes
 * through send_anything and rk__send. receive.c has the other end.
 */
#include "process/mailbox/send.h"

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

/* Appends to the sender's lane, or else to the outer queue. Takes over `message`. */
static RK_ALWAYS_INLINE rk_status enqueue(rk_proc *proc, uint64_t state, rk_term from, rk_term to,
                                          rk__message *message) {
    /* A message in a lane can stay unseen until another sender has flagged the lane. A process must
     * find at once what it has sent to itself, so such a message is appended under the process's
     * lock. */
    if (state & RK_HAS_LANES && !rk__same(from, to) && rk__lanes_post(proc, from, to, message))
        return RK_OK;
    rk__note_locking(RK_RANK_PROCESS);
    bool contended = !rk__state_is_of(state, to) || state & RK_LOCKED || !rk__lock_if(proc, state);
    if (RK_UNLIKELY(contended)) {
        if (!(state = rk__lock_slow(proc, to))) {
            rk__message_free(message);
            return RK_NOPROC;
        }
        rk__count_contended_send(from);
    }
    if (RK_UNLIKELY(rk__lanes_score(proc, contended)) && state & RK_ADAPTS)
        state = rk__lanes_open(proc, state);
    rk__inbox_unlock(proc, rk__inbox_append(proc, state, from, message));
    return RK_OK;
}

static RK_NOINLINE rk_status pack_and_enqueue(rk_proc *self, rk_term to, rk_term term,
                                              rk_proc *proc, int64_t deadline) {
    rk__message *message = rk__message_pack(term);
    if (RK_UNLIKELY(!message))
        rk__fail_allocation(self);
    if (RK_UNLIKELY(!message->is_flat))
        rk__task_charge(rk__task_of(self), rk__message_bytes(message) / RK_BYTES_PER_COST);
    uint64_t state = rk__peek(proc);
    if (RK_UNLIKELY(state & RK_BOUNDED) && rk__state_is_of(state, to) && proc != self)
        return rk__bound_send(self, to, message, deadline);
    return enqueue(proc, state, rk__pid_of(self), to, message);
}

/* Sends to the local process `to`, whose record `proc` was in `state`. */
static RK_ALWAYS_INLINE rk_status deliver(rk_proc *self, rk_term to, rk_term term, rk_proc *proc,
                                          uint64_t state, int64_t deadline, bool may_note) {
    rk__delivery delivery;
    if (!rk__claim(&delivery, proc, state) || !rk__copy_to_claimed(&delivery, 0, term))
        return pack_and_enqueue(self, to, term, proc, deadline);
    rk__hand_over(&delivery, rk__pid_of(self), may_note);
    return RK_OK;
}

rk_status rk__send_local(rk_proc *self, rk_term to, rk_term term, int64_t deadline) {
    rk_proc *proc = rk__record_of(to);
    uint64_t state = rk__observe(proc);
    if (RK_UNLIKELY(!rk__state_is_of(state, to)))
        return RK_NOPROC;
    if (RK_LIKELY(!rk__is_seeded))
        return deliver(self, to, term, proc, state, deadline, true);
    if (rk__delayed_signals_takes(
            &(rk__signal){RK_SIGNAL_MESSAGE, rk__pid_of(self), to, .payload = term}))
        return RK_OK;
    return pack_and_enqueue(self, to, term, proc, deadline);
}

bool rk__is_name_at_node(rk_term term) {
    return rk__is_tuple_of(term, 2) && rk__is_atom(rk__field(term, 0)) &&
           rk__is_atom(rk__field(term, 1));
}

rk_term rk__resolve(rk_term destination) {
    if (rk__is_name_at_node(destination) && rk__same(rk__field(destination, 1), rk__local_node()))
        destination = rk__field(destination, 0);
    return rk__is_atom(destination) ? rk__whereis(destination) : destination;
}

rk_status rk__send(rk_proc *self, rk_term to, rk_term term, int64_t deadline) {
    rk_term from = rk__pid_of(self), target = rk__is_local_pid(to) ? to : rk__resolve(to);
    if (rk__is_local_pid(target))
        return rk__send_local(self, target, term, deadline);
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

/* In seeded mode rk__must_give_way is always true, so the usual case needs no test for that
 * mode. */
void rk_send(rk_proc *self, rk_term to, rk_term msg) {
    rk_proc *proc;
    uint64_t state;
    if (RK_UNLIKELY(rk__must_give_way(self, RK_COST_SEND) || rk__sends_are_noted() ||
                    rk__is_none(msg) || !rk__is_local_pid(to) || !(proc = rk__record_of(to)) ||
                    !rk__state_is_of(state = rk__peek(proc), to) || state & RK_BOUNDED))
        send_anything(self, to, msg);
    else
        deliver(self, to, msg, proc, state, RK_NEVER, false);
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

/* The runtime's own messages */

rk_status rk__delivery_open(rk__delivery *delivery, rk_term to, rk_term term) {
    if (rk__claim_pid(delivery, to) && rk__copy_to_claimed(delivery, 0, term))
        return RK_OK;
    if (!(delivery->message = rk__message_pack(term)))
        return RK_NO_MEMORY;
    if ((delivery->to = rk__lock_pid(to, &delivery->state)))
        return RK_OK;
    rk__message_free(delivery->message);
    return RK_NOPROC;
}

void rk__delivery_commit(const rk__delivery *delivery, rk_term from) {
    rk_proc *to = delivery->to;
    if (delivery->message)
        rk__inbox_unlock(to, rk__inbox_append(to, delivery->state, from, delivery->message));
    else
        rk__hand_over(delivery, from, true);
}

void rk__delivery_abort(const rk__delivery *delivery) {
    rk__unlock(delivery->to, delivery->state);
    rk__message_free(delivery->message);
}

rk_status rk__post(rk_term from, rk_term to, rk_term term) {
    rk__delivery delivery;
    rk_status status = rk__delivery_open(&delivery, to, term);
    if (status == RK_OK)
        rk__delivery_commit(&delivery, from);
    return status;
}

/* inbox.c: the outer queue. */
#include "process/mailbox/inbox.h"

#include "process/log/report.h"
#include "process/mailbox/bound.h"
#include "process/mailbox/lanes.h"
#include "term/identity/home.h"

/* Counted by slot, so that counting contention causes little. */
typedef struct {
    _Alignas(RK_CACHE_LINE) _Atomic uint64_t count;
} tally;

static tally collisions[16];

void rk__count_contended_send(rk_term from) {
    size_t at = rk__slot_index(rk__payload(from)) % RK_COUNT_OF(collisions);
    atomic_fetch_add_explicit(&collisions[at].count, 1, memory_order_relaxed);
}

uint64_t rk__contended_sends(bool reset) {
    uint64_t total = 0;
    for (size_t i = 0; i < RK_COUNT_OF(collisions); i++)
        total += reset ? atomic_exchange_explicit(&collisions[i].count, 0, memory_order_relaxed)
                       : atomic_load_explicit(&collisions[i].count, memory_order_relaxed);
    return total;
}

void rk__note_send(rk_term from, rk_term to, const rk__message *message, size_t words) {
    size_t bytes = message ? rk__message_bytes(message) : words * sizeof(rk__word);
    /* A process has at most one message that went straight to its heap, so its pid names that. */
    RK_EMIT(signal_send, rk__logged_pid(from), to.bits, message ? (uintptr_t)message : to.bits,
            bytes);
    RK_METER(message_bytes, bytes);
}

uint64_t rk__inbox_append(rk_proc *to, uint64_t state, rk_term from, rk__message *message) {
    RK_ASSERT(to);
    if (RK_UNLIKELY(state & RK_BOUNDED))
        rk__bound_add(to, message);
    if (RK_UNLIKELY(state & RK_HAS_LANES)) {
        rk__lanes_append_locked(to, from, message);
    } else {
        rk__message_queue_append(&to->outer, message);
        to->outer_length++;
    }
    return state | RK_HAS_MAIL;
}

RK_NOINLINE void rk__inbox_unlock(rk_proc *to, uint64_t state) {
    bool check = to->outer_length > 0 && (to->outer_length & RK_GROWTH_CHECK_MASK) == 0;
    if (state & RK_WANTS_MAIL)
        rk__unlock_and_wake(to, state);
    else
        rk__unlock(to, state);
    if (RK_UNLIKELY(check))
        rk__inbox_check_growth(rk__pid_in(state));
}

static RK_NOINLINE bool post_with_care(rk_proc *proc, rk_term from, rk_term to,
                                       rk__message *message, bool contended) {
    uint64_t state = proc ? rk__lock_record(proc, to) : 0;
    if (!state) {
        rk__message_free(message);
        return false;
    }
    if (contended)
        rk__count_contended_send(from);
    if (state & RK_ADAPTS && rk__lanes_score(proc, contended))
        state = rk__lanes_open(proc, state);
    rk__inbox_unlock(proc, rk__inbox_append(proc, state, from, message));
    return true;
}

/* A lane may wait a moment for another sender to flag it. A process must find at once what it has
 * sent to itself, so that goes by its lock. */
static RK_NOINLINE bool post_to_lane(rk_proc *proc, rk_term from, rk_term to,
                                     rk__message *message) {
    return (!rk__same(from, to) && rk__lanes_post(proc, from, to, message)) ||
           post_with_care(proc, from, to, message, false);
}

bool rk__inbox_post(rk_proc *proc, rk_term from, rk_term to, rk__message *message) {
    uint64_t state = rk__peek(proc);
    if (state & RK_HAS_LANES)
        return post_to_lane(proc, from, to, message);
    if (RK_UNLIKELY(state & RK_BOUNDED || !rk__state_is_of(state, to) ||
                    rk__lanes_policy.on_free > 0))
        return post_with_care(proc, from, to, message, false);
    if (RK_UNLIKELY(state & RK_LOCKED || !rk__lock_if(proc, state)))
        return post_with_care(proc, from, to, message, true);
    rk__lanes_score(proc, false);
    rk__message_queue_append(&proc->outer, message);
    if (RK_LIKELY(++proc->outer_length & RK_GROWTH_CHECK_MASK && !(state & RK_WANTS_MAIL)))
        rk__unlock(proc, state | RK_HAS_MAIL);
    else
        rk__inbox_unlock(proc, state | RK_HAS_MAIL);
    return true;
}

bool rk__post_message(rk_term from, rk_term to, rk__message *message) {
    if (RK_METERING(message_bytes))
        rk__note_send(from, to, message, 0);
    return post_with_care(rk__record_of(to), from, to, message, false);
}

rk_status rk__post(rk_term from, rk_term to, rk_term term) {
    rk__delivery delivery;
    rk_status status = rk__delivery_open(&delivery, to, term);
    if (status == RK_OK)
        rk__delivery_commit(&delivery, from);
    return status;
}

rk_status rk__delivery_open_slow(rk__delivery *delivery, rk_term to, rk_term term) {
    rk__message *message = rk__message_pack(term);
    if (!message)
        return RK_NO_MEMORY;
    *delivery = (rk__delivery){.message = message};
    if ((delivery->to = rk__lock_pid(to, &delivery->state)))
        return RK_OK;
    rk__message_free(message);
    return RK_NOPROC;
}

void rk__delivery_abort(rk__delivery *delivery) {
    rk__unlock(delivery->to, delivery->state);
    if (delivery->message)
        rk__message_free(delivery->message);
}

/* The inner queue is empty, or this message could not have come as it did. */
static RK_NOINLINE void queue_unread(rk_proc *self) {
    rk__message *message = rk__message_pack(self->mutator.message);
    if (!message)
        rk__fail_allocation(self);
    self->mutator.unread = false;
    self->mutator.message = RK_NONE;
    rk__message_queue_append(&self->inner, message);
    rk__set_inner_length(self, 1);
}

void rk__inbox_fetch(rk_proc *self) {
    if (RK_UNLIKELY(self->mutator.unread))
        queue_unread(self);
    if (!(rk__peek(self) & RK_HAS_MAIL))
        return;
    uint64_t state = rk__lock_self(self);
    size_t before = rk__inner_length(self);
    rk__set_inner_length(self, before + self->outer_length);
    self->outer_length = 0;
    rk__message_queue_splice(&self->inner, &self->outer);
    uint64_t flagged = state & RK_HAS_LANES ? rk__lanes_take_flags(self) : 0;
    rk__unlock(self, state & ~(uint64_t)RK_HAS_MAIL);
    if (flagged)
        rk__lanes_drain(self, flagged);
    if (RK_UNLIKELY((before ^ rk__inner_length(self)) > RK_GROWTH_CHECK_MASK))
        rk__inbox_check_growth(rk__pid_of(self));
}

size_t rk__inbox_length(rk_proc *proc) {
    return rk__inner_length(proc) + proc->outer_length + rk__lanes_length(proc);
}

void rk__inbox_check_growth(rk_term pid) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(pid, &state);
    if (!proc)
        return;
    size_t length = rk__inbox_length(proc);
    bool grown = !(state & RK_BOUNDED) && length >> proc->warnings >= rk__processes.mailbox_warning;
    if (grown)
        proc->warnings++;
    rk__unlock(proc, state);
    if (grown)
        rk__report_mailbox(pid, length);
}

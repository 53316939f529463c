/* inbox.c: fetching what has arrived, and watching a mailbox's length and contention. */
#include "process/mailbox/inbox.h"

#include "process/log/report.h"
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

/* A term is copied onto the heap only when the mailbox is empty, so the inner queue is empty. */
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
    self->has_fetched = true;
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

size_t rk__inbox_visit(rk_proc *proc, uint64_t state, size_t most,
                       void (*visit)(rk_term message, void *context), void *context) {
    size_t count =
        state & RK_WAITING ? rk__message_queue_visit(&proc->inner, most, visit, context) : 0;
    count += rk__message_queue_visit(&proc->outer, most - count, visit, context);
    return count + rk__lanes_visit(proc, most - count, visit, context);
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

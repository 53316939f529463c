/* inbox.h: carries messages from any thread to one process.
 *
 * Senders append to the outer queue, or to a lane, and the owner moves all of that to its private
 * inner queue in one step. A sender that finds the owner waiting with nothing queued skips both,
 * and copies straight onto its heap. In order, a mailbox is: that unread message, the inner queue,
 * the outer queue, the lanes.
 *
 * Invariant: one sender's messages arrive in the order sent.
 * Design: docs/design/signals.md
 */
#ifndef RK_PROCESS_MAILBOX_INBOX_H
#define RK_PROCESS_MAILBOX_INBOX_H

#include "process/process.h"
#include "telemetry/emit.h"

#define RK_DIRECT_WORDS ((size_t)128) /* the most that is copied with a receiver claimed */

/* Delivers a copy of `term` to the local process `to`, past any bound. Any thread may call.
 * `from` picks the lane. Fails with RK_NOPROC or RK_NO_MEMORY. */
RK_API rk_status rk__post(rk_term from, rk_term to, rk_term term);

/* The same for a message, which it takes over. False if the process has ended. */
bool rk__post_message(rk_term from, rk_term to, rk__message *message);

/* That, for a caller that has found the record, and has dealt with telemetry. */
bool rk__inbox_post(rk_proc *proc, rk_term from, rk_term to, rk__message *message);

/* A delivery in two steps, for a message that is to arrive only if something holds of the receiver.
 * Between them the receiver is locked, and the caller may change `state`. */
typedef struct {
    rk_proc *to;
    uint64_t state;
    rk__message *message; /* null if the message is in the receiver's heap instead */
    rk_term term;
    size_t words;
} rk__delivery;

rk_status rk__delivery_open_slow(rk__delivery *delivery, rk_term to, rk_term term);
void rk__delivery_abort(rk__delivery *delivery);

/* Appends to the mailbox of a locked process, whose new state it returns. */
uint64_t rk__inbox_append(rk_proc *to, uint64_t state, rk_term from, rk__message *message);

/* Unlocks a process that has been given mail, and wakes it if it waits for that. */
void rk__inbox_unlock(rk_proc *to, uint64_t state);

RK_COLD void rk__note_send(rk_term from, rk_term to, const rk__message *message, size_t words);

/* Whether telemetry wants to hear of a send, or of the wake-up that it causes. */
static RK_ALWAYS_INLINE bool rk__sends_are_noted(void) {
    return RK_KINDS_ON(RK_METER_MASK_message_bytes | RK_METER_MASK_schedule_delay_ns);
}

/* Locks `to`, whose word was `state`, if a sender may copy onto its heap. */
static RK_ALWAYS_INLINE bool rk__claim(rk_proc *to, uint64_t state) {
    return (state & (RK_CLAIMABLE | RK_LOCKED)) == RK_CLAIMABLE && rk__lock_if(to, state);
}

static RK_ALWAYS_INLINE size_t rk__claimed_room(const rk_proc *to) {
    const rk__heap *heap = &to->mutator.heap;
    return rk__min(((uintptr_t)heap->limit - (uintptr_t)heap->top) / sizeof(rk__word),
                   RK_DIRECT_WORDS);
}

/* Gives a claimed process the `term` that has been copied to the top of its heap. Without
 * `may_note` the caller has just found telemetry off. */
static RK_ALWAYS_INLINE void rk__hand_over(rk_proc *to, uint64_t state, rk_term term, size_t words,
                                           bool may_note) {
    if (words > 0) {
        term = rk__moved_to(term, to->mutator.heap.top);
        to->mutator.heap.top += words;
    }
    to->mutator.message = term;
    to->mutator.unread = true;
    rk__unlock(to, rk__state_awake(state));
    (may_note ? rk__task_wake : rk__task_wake_unnoted)(rk__task_of(to));
}

/* Copies into the free part of the heap of the claimed `to`, or else unlocks it. */
static RK_ALWAYS_INLINE bool rk__delivery_direct(rk__delivery *delivery, rk_proc *to,
                                                 uint64_t state, rk_term term) {
    *delivery = (rk__delivery){.to = to, .state = state, .term = term};
    if (!rk__is_movable(term.bits))
        return true;
    bool handles = false;
    delivery->words = rk__copy_small(term, to->mutator.heap.top, rk__claimed_room(to), &handles);
    if (RK_LIKELY(delivery->words > 0 && !handles))
        return true;
    rk__unlock(to, state);
    return false;
}

/* On RK_OK the delivery must be committed or aborted. Fails with RK_NOPROC or RK_NO_MEMORY. */
static RK_ALWAYS_INLINE rk_status rk__delivery_open(rk__delivery *delivery, rk_term to,
                                                    rk_term term) {
    rk_proc *proc = rk__record_of(to);
    uint64_t state = proc ? rk__peek(proc) : 0;
    if (rk__state_is_of(state, to) && rk__claim(proc, state) &&
        rk__delivery_direct(delivery, proc, state, term))
        return RK_OK;
    return rk__delivery_open_slow(delivery, to, term);
}

static RK_ALWAYS_INLINE void rk__delivery_commit(rk__delivery *delivery, rk_term from) {
    rk_proc *to = delivery->to;
    if (RK_METERING(message_bytes))
        rk__note_send(from, rk__pid_of(to), delivery->message, delivery->words);
    if (delivery->message)
        rk__inbox_unlock(to, rk__inbox_append(to, delivery->state, from, delivery->message));
    else
        rk__hand_over(to, delivery->state, delivery->term, delivery->words, true);
}

/* For the owner. */

static inline size_t rk__inner_length(rk_proc *proc) {
    return atomic_load_explicit(&proc->inner_length, memory_order_relaxed);
}

static inline void rk__set_inner_length(rk_proc *self, size_t length) {
    atomic_store_explicit(&self->inner_length, (uint32_t)length, memory_order_relaxed);
}

/* Moves all that has arrived to the inner queue, an unread message too. */
void rk__inbox_fetch(rk_proc *self);

/* The messages in the queues of a locked process. */
size_t rk__inbox_length(rk_proc *proc);

/* Reports the mailbox of the local process `pid` if it has doubled since it was last reported. */
void rk__inbox_check_growth(rk_term pid);

/* How many messages a queue takes between those checks, less one. */
#define RK_GROWTH_CHECK_MASK 255U

/* A statistic: the sends that found their queue locked. */
void rk__count_contended_send(rk_term from);
uint64_t rk__contended_sends(bool reset);

#endif

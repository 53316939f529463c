/* inbox.h: the mailbox of a process, and the steps by which any thread puts a message in it.
 *
 * A sender that finds the receiver waiting with an empty mailbox claims it, copies the term onto
 * its heap, and hands it over. Any other sender packs the term into a message, and appends that to
 * the outer queue or to a lane; the receiver moves those to its private inner queue in one step.
 * In order, a mailbox is: the unread term on the heap, the inner queue, the outer queue, the lanes.
 *
 * send.c puts the steps together.
 *
 * Invariant: one sender's messages arrive in the order sent.
 * Design: docs/design/signals.md
 */
#ifndef RK_PROCESS_MAILBOX_INBOX_H
#define RK_PROCESS_MAILBOX_INBOX_H

#include "platform/lock.h"
#include "process/mailbox/bound.h"
#include "process/mailbox/lanes.h"
#include "process/process.h"
#include "telemetry/emit.h"

#define RK_DIRECT_WORDS ((size_t)128) /* the most that is copied with a receiver claimed */

/* How many messages a queue takes between checks of its growth, less one. */
#define RK_GROWTH_CHECK_MASK 255U

/* A message on its way to a receiver that the sender has locked. */
typedef struct {
    rk_proc *to;
    uint64_t state;       /* what the receiver is to be unlocked with */
    rk__message *message; /* null if the term has been copied onto the receiver's heap instead */
    rk_term term;         /* that copy, which lies in the first `words` of the heap's free part */
    size_t words;
} rk__delivery;

/* Whether telemetry records sends, or the wake-ups that they cause. To "note" is to record so. */
static RK_ALWAYS_INLINE bool rk__sends_are_noted(void) {
    return RK_KINDS_ON(RK_METER_MASK_message_bytes | RK_METER_MASK_schedule_delay_ns);
}

RK_COLD void rk__note_send(rk_term from, rk_term to, const rk__message *message, size_t words);

/* Straight onto the heap */

/* Locks `to`, whose state word was `state`, if a sender may copy onto its heap. */
static RK_ALWAYS_INLINE bool rk__claim(rk__delivery *delivery, rk_proc *to, uint64_t state) {
    *delivery = (rk__delivery){.to = to, .state = state};
    return (state & (RK_CLAIMABLE | RK_LOCKED)) == RK_CLAIMABLE && rk__lock_if(to, state);
}

/* As rk__claim, for a local pid whose record the caller has not looked at. */
static RK_ALWAYS_INLINE bool rk__claim_pid(rk__delivery *delivery, rk_term pid) {
    rk_proc *proc = rk__record_of(pid);
    uint64_t state = proc ? rk__peek(proc) : 0;
    return rk__state_is_of(state, pid) && rk__claim(delivery, proc, state);
}

/* Copies `term` into the free part of a claimed receiver's heap, after `skip` words that the caller
 * is to fill. False, with the receiver unlocked, if the term does not fit or has handles. */
static RK_ALWAYS_INLINE bool rk__copy_to_claimed(rk__delivery *delivery, size_t skip,
                                                 rk_term term) {
    const rk__heap *heap = &delivery->to->mutator.heap;
    size_t room = rk__min(((uintptr_t)heap->limit - (uintptr_t)heap->top) / sizeof(rk__word),
                          RK_DIRECT_WORDS);
    delivery->term = term;
    delivery->words = skip;
    if (RK_LIKELY(room >= skip)) {
        if (!rk__is_movable(term.bits))
            return true;
        rk__word *at = skip ? heap->top + skip : heap->top; /* an empty heap's top is null */
        bool handles = false;
        size_t words = rk__copy_small(term, at, room - skip, &handles);
        delivery->term = rk__moved_to(term, at);
        delivery->words += words;
        if (RK_LIKELY(words > 0 && !handles))
            return true;
    }
    rk__unlock(delivery->to, delivery->state);
    return false;
}

/* Makes the copy the receiver's unread message, and unlocks and wakes the receiver. Without
 * `may_note`, the caller has just found rk__sends_are_noted false. */
static RK_ALWAYS_INLINE void rk__hand_over(const rk__delivery *delivery, rk_term from,
                                           bool may_note) {
    rk_proc *to = delivery->to;
    if (may_note && RK_METERING(message_bytes))
        rk__note_send(from, rk__pid_of(to), NULL, delivery->words);
    if (delivery->words > 0) {
        uintptr_t top = (uintptr_t)(to->mutator.heap.top += delivery->words);
        /* A line for the next message: a store that misses holds up the sender's next lock. */
        __builtin_prefetch((const void *)(top + RK_CACHE_LINE), 1);
        __builtin_prefetch((const void *)(top + 2 * (uintptr_t)RK_CACHE_LINE), 1);
    }
    to->mutator.message = delivery->term;
    to->mutator.unread = true;
    rk__unlock(to, rk__state_awake(delivery->state));
    (may_note ? rk__task_wake : rk__task_wake_unnoted)(rk__task_of(to));
}

/* Through a queue */

/* Appends to the mailbox of a locked process, past any bound, and returns its new state. */
static RK_ALWAYS_INLINE uint64_t rk__inbox_append(rk_proc *to, uint64_t state, rk_term from,
                                                  rk__message *message) {
    if (RK_METERING(message_bytes))
        rk__note_send(from, rk__pid_of(to), message, 0);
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

/* Unlocks a process that has been given mail, and wakes it if it waits for mail. Returns whether
 * rk__inbox_check_growth is due. */
static RK_ALWAYS_INLINE bool rk__inbox_release(rk_proc *to, uint64_t state) {
    bool check = (to->outer_length & RK_GROWTH_CHECK_MASK) == 0 && to->outer_length > 0;
    if (state & RK_WANTS_MAIL)
        rk__unlock_and_wake(to, state);
    else
        rk__unlock(to, state);
    return check;
}

/* Reports the mailbox of the local process `pid` if it has doubled since it was last reported. */
void rk__inbox_check_growth(rk_term pid);

/* rk__inbox_release, and then the check if it is due. */
static RK_ALWAYS_INLINE void rk__inbox_unlock(rk_proc *to, uint64_t state) {
    if (RK_UNLIKELY(rk__inbox_release(to, state)))
        rk__inbox_check_growth(rk__pid_in(state));
}

/* By either path, for the runtime's own messages, which pass any bound. Any thread may call
 * these. */

/* Delivers a copy of `term` to the local process `to`. `from` picks the lane. Fails with RK_NOPROC
 * or RK_NO_MEMORY. */
RK_API rk_status rk__post(rk_term from, rk_term to, rk_term term);

/* As rk__post, for news that `to` may be waiting for: without memory, waits until there is some. */
static inline void rk__post_surely(rk_term to, rk_term term) {
    for (unsigned rounds = 0; rk__post(to, to, term) == RK_NO_MEMORY;)
        rk__back_off(&rounds);
}

/* rk__post in two steps, for a message that is to arrive only if something holds of the receiver.
 * After RK_OK the receiver is locked, until the caller commits or aborts the delivery. */
rk_status rk__delivery_open(rk__delivery *delivery, rk_term to, rk_term term);
void rk__delivery_commit(const rk__delivery *delivery, rk_term from);
void rk__delivery_abort(const rk__delivery *delivery);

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

/* Calls `visit` with up to `most` messages of a locked process, oldest first, and returns how many.
 * Unless the process waits, this leaves out its inner queue, which only it may read. */
size_t rk__inbox_visit(rk_proc *proc, uint64_t state, size_t most,
                       void (*visit)(rk_term message, void *context), void *context);

/* A statistic: the sends that found their queue locked. */
void rk__count_contended_send(rk_term from);
uint64_t rk__contended_sends(bool reset);

#endif

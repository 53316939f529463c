/* receive.h: taking messages out of the mailbox of `self`. */
#ifndef RK_PROCESS_MAILBOX_RECEIVE_H
#define RK_PROCESS_MAILBOX_RECEIVE_H

#include "process/mailbox/inbox.h"

/* Says whether a message is wanted. The message may lie outside the heap, so the test must keep no
 * part of it. */
typedef bool rk__message_test(rk_term message, const void *context);

/* Takes the oldest message that passes `test`, waiting until `deadline` for one. `ref` is RK_NONE,
 * or a reference that is older than every message that can pass. Returns RK_OK, RK_TIMEOUT or
 * RK_CANCELLED, and leaves it to the caller to charge and to heed a kill. */
rk_status rk__receive_if(rk_proc *self, rk__message_test *test, const void *context, rk_term ref,
                         int64_t deadline, enum rk__block_cause cause, rk_term *message);

/* The key of a message, or zero if it has none. The message may lie outside the heap. */
typedef uint64_t rk__message_key(rk_term message);

/* Takes the oldest message that has `key`, or returns RK_NONE. A backlog is indexed, not scanned
 * at each call; there is one such index, so every call must give the same `key_of`. */
rk_term rk__take_by_key(rk_proc *self, rk__message_key *key_of, uint64_t key);

/* Takes the oldest message of the queues, or returns RK_NONE. */
rk_term rk__take_queued(rk_proc *self);

RK_COLD void rk__note_receive(rk_proc *self, const rk__message *message);

static RK_ALWAYS_INLINE rk_term rk__take_unread(rk_proc *self) {
    self->mutator.unread = false;
    if (RK_METERING(queue_length))
        rk__note_receive(self, NULL);
    return self->mutator.message;
}

/* Takes the oldest message, or returns RK_NONE. Never yields. */
static RK_ALWAYS_INLINE rk_term rk__take(rk_proc *self) {
    if (self->mutator.unread)
        return rk__take_unread(self);
    return self->inner.first || rk__peek(self) & RK_HAS_MAIL ? rk__take_queued(self) : RK_NONE;
}

/* Whether the mailbox has a message. */
static inline bool rk__has_mail(rk_proc *self) {
    return self->mutator.unread || self->inner.first || rk__peek(self) & RK_HAS_MAIL;
}

#endif

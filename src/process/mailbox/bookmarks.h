/* bookmarks.h: places in the inner queue up to which a receive need not look.
 *
 * A place is the last message to skip, or null for none. There are three kinds: where the queue
 * ended when a reference was made, how far a set of patterns has been rejected, and where each
 * 'DOWN' or other message with a key lies. A process keeps bookmarks only once it has a backlog,
 * and only the last few of the first two kinds. Losing a bookmark costs time, and nothing else.
 *
 * Invariant: a queued message that a bookmark or an index names has `is_marked` set.
 */
#ifndef RK_PROCESS_MAILBOX_BOOKMARKS_H
#define RK_PROCESS_MAILBOX_BOOKMARKS_H

#include "process/mailbox/receive.h"
#include "rookery/pattern.h"

void rk__bookmark_new_ref(rk_proc *self, rk_term ref);

/* A fresh reference, which no message now in the mailbox of `self` can hold. */
static inline rk_term rk__new_ref(rk_proc *self) {
    rk_term ref = rk__immediate(RK_IMM_REF, rk__task_serial(rk__task_of(self)));
    if (RK_UNLIKELY(rk__has_mail(self)))
        rk__bookmark_new_ref(self, ref);
    return ref;
}

/* Each moves `*place` to the bookmark of `ref`, or of a reference that every case requires, and
 * returns true, if there is one and it names a message. */
bool rk__bookmark_of_ref(rk_proc *self, rk_term ref, rk__message **place);
bool rk__bookmark_of_refs_in(rk_proc *self, const rk_case *cases, size_t count,
                             rk__message **place);

/* As those two, for the newest reference alone: `ref` itself, or else one that the cases require.
 */
bool rk__bookmark_of_newest_ref(rk_proc *self, rk_term ref, const rk_case *cases, size_t count,
                                rk__message **place);

/* Moves `*place` to just before the first 'DOWN' of `ref`, or else as far as there is known to be
 * none. It indexes the messages that are new since the last call, so each is looked at once. */
void rk__bookmark_of_down(rk_proc *self, rk_term ref, rk__message **place);

/* As rk__bookmark_of_down, for the first message to which `key_of` gives `key`. */
void rk__bookmark_of_key(rk_proc *self, rk__message_key *key_of, uint64_t key, rk__message **place);

/* The place kept for these cases, with these values, for the caller to read and to move on with
 * rk__bookmark_set until its receive ends. Null if memory has run out. May collect. */
rk__message **rk__bookmark_of_cases(rk_proc *self, const rk_case *cases, size_t count);

static inline void rk__bookmark_set(rk__message **place, rk__message *message) {
    if ((*place = message))
        message->is_marked = true;
}

/* Says that the marked `message`, which followed `before`, has left the queue. Its `next` is
 * unchanged. */
void rk__bookmarks_forget(struct rk__bookmarks *kept, const rk__message *message,
                          rk__message *before);

void rk__bookmarks_free(struct rk__bookmarks *kept);

#endif

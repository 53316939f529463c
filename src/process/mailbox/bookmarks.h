/* bookmarks.h: places in the inner queue up to which a receive need not look.
 *
 * A place is the last message to skip, or null for none. There are two kinds: where the queue ended
 * when a reference was made, and how far a set of patterns has been rejected. A process keeps the
 * last few of each, and only once it has a backlog. Losing one costs time, and nothing else.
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

/* Moves `*place` to the bookmark of `ref`, or of a reference that every case requires, if there is
 * one and it names a message. */
void rk__bookmark_of_ref(rk_proc *self, rk_term ref, rk__message **place);
bool rk__bookmark_of_refs_in(rk_proc *self, const rk_case *cases, size_t count,
                             rk__message **place);

/* The place kept for these cases, with these values, for the caller to read and move on until its
 * receive ends. Null if memory has run out. May collect. */
rk__message **rk__bookmark_of_cases(rk_proc *self, const rk_case *cases, size_t count);

/* Says that `message`, which followed `before`, has left the queue. */
void rk__bookmarks_forget(struct rk__bookmarks *kept, const rk__message *message,
                          rk__message *before);

void rk__bookmarks_free(struct rk__bookmarks *kept);

#endif

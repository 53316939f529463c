/* receive.c: plain and selective receives. A receive takes the unread message that a sender has
 * copied onto the heap, or else one from the inner queue; see inbox.h. Messages are tested where
 * they lie, and only the one that is taken enters the heap. */
#include "process/mailbox/receive.h"

#include "process/lifecycle/exit.h"
#include "process/mailbox/bookmarks.h"
#include "process/mailbox/bound.h"
#include "process/signal/monitor.h"
#include "process/wait.h"
#include "process/wait_marks.h"
#include "sched/failure.h"
#include "term/pattern/pattern.h"

#include <limits.h>

enum {
    MAX_NAMED_CASES = 1024, /* they are copied to the stack */
    LONG_BACKLOG = 1024,    /* messages, which are then unlikely to be in the cache */
    SHORT_SCAN = 4          /* messages that are rejected before bookmarks are worth a look */
};

void rk__note_receive(rk_proc *self, const rk__message *message) {
    uint64_t pid = rk__pid_of(self).bits;
    RK_EMIT(signal_receive, pid, message ? (uintptr_t)message : pid, rk__inner_length(self));
    RK_METER(queue_length, rk__inner_length(self));
}

/* Takes out `message`, which follows `before` in the inner queue, or is first if that is null. */
static RK_ALWAYS_INLINE void unlink_message(rk_proc *self, rk__message *before,
                                            rk__message *message) {
    rk__message *next = message->next;
    *(before ? &before->next : &self->inner.first) = next;
    if (next)
        self->mail_in_run = rk__prefetch_ahead(
            message, next, self->mail_in_run && rk__inner_length(self) > LONG_BACKLOG);
    else
        self->inner.last = before;
    rk__set_inner_length(self, rk__inner_length(self) - 1);
}

static RK_NOINLINE rk_term take_any(rk_proc *self, rk__message *before, rk__message *message) {
    unlink_message(self, before, message);
    if (RK_METERING(queue_length))
        rk__note_receive(self, message);
    const rk__extras *extras = rk__extras_if_any(self);
    if (message->is_marked)
        rk__bookmarks_forget(extras->bookmarks, message, before);
    if (extras && extras->bound)
        rk__bound_remove(self, message);
    if (message->is_view) /* the receiver makes the copy, and pays for it */
        rk__task_charge(rk__task_of(self), rk__message_bytes(message) / RK_BYTES_PER_COST);
    if (message->is_large) {
        rk__task_charge(rk__task_of(self), RK_COST_SEND);
        if (message->next)
            rk__message_prefetch(message->next);
    }
    return self->mutator.message = rk__message_open(self, message);
}

/* Takes `message` out of the inner queue, and opens it onto the heap. */
static RK_ALWAYS_INLINE rk_term take(rk_proc *self, rk__message *before, rk__message *message) {
    if (RK_UNLIKELY(RK_METERING(queue_length) || message->is_marked ||
                    rk__peek(self) & RK_BOUNDED || !rk__message_opens_quickly(self, message)))
        return take_any(self, before, message);
    unlink_message(self, before, message);
    return rk__message_open_quickly(self, message, &self->mutator.message);
}

static RK_NOINLINE rk_term fetch_and_take(rk_proc *self) {
    rk__inbox_fetch(self);
    return self->inner.first ? take(self, NULL, self->inner.first) : RK_NONE;
}

rk_term rk__take_queued(rk_proc *self) {
    return RK_LIKELY(self->inner.first) ? take(self, NULL, self->inner.first)
                                        : fetch_and_take(self);
}

rk_term rk_receive(rk_proc *self, rk_time timeout) {
    rk_term message = rk__take(self);
    if (rk__is_none(message)) {
        int64_t deadline = rk__deadline_of(timeout);
        self->awaited = NULL;
        while (rk__wait(self, deadline, true, RK_BLOCK_RECEIVE) == RK_OK &&
               rk__is_none(message = rk__take(self))) {
        }
    }
    rk__yield_point(self, RK_COST_RECEIVE);
    return message;
}

/* The state of a selective receive. It lies in the frames of a waiting process, so it is kept
 * small. */
typedef struct {
    rk__message_test *test; /* null to try `cases` */
    union {
        const void *context;
        const rk_case *cases;
    };
    union {
        rk_term ref;
        size_t count;
    };
    rk__message *rejected;  /* the last message that is known not to match */
    rk__message **bookmark; /* where to keep `rejected` for the next receive, or null */
    int matched;            /* the case, from 1 */
    bool skipped;           /* bookmarks have been consulted */
    bool has_waited;
} search;

/* The number, from 1, of the first case that `message` matches; or zero. Only a message in the heap
 * can be bound. */
static RK_ALWAYS_INLINE int first_match(const rk_case *cases, size_t count, rk_term message,
                                        bool binds) {
    rk__word tag = rk__tag_of(message);
    for (const rk_case *c = cases; c < cases + count; c++)
        if (rk__case_allows_tag(c, tag) &&
            (binds ? rk__case_match(c, message) : rk__case_test(c, message)))
            return (int)(c - cases) + 1;
    return 0;
}

static RK_ALWAYS_INLINE bool accepts(search *want, rk_term message) {
    if (want->test)
        return want->test(message, want->context);
    return (want->matched = first_match(want->cases, want->count, message, false)) > 0;
}

static RK_NOINLINE void skip_ahead(rk_proc *self, search *want) {
    want->skipped = true;
    if (want->test) {
        if (!rk__bookmark_of_ref(self, want->ref, &want->rejected) && want->test == rk__is_down)
            rk__bookmark_of_down(self, want->ref, &want->rejected);
    } else if (!rk__bookmark_of_refs_in(self, want->cases, want->count, &want->rejected)) {
        want->bookmark = rk__bookmark_of_cases(self, want->cases, want->count);
        if (want->bookmark && *want->bookmark)
            want->rejected = *want->bookmark;
    }
}

/* Scans the part of the inner queue that has not been rejected. */
static RK_ALWAYS_INLINE rk__message *scan(rk_proc *self, search *want) {
    size_t tried = 0;
    rk__message *message;
    while ((message = want->rejected ? want->rejected->next : self->inner.first) &&
           !accepts(want, message->term)) {
        want->rejected = message;
        if (++tried >= SHORT_SCAN && !want->skipped)
            skip_ahead(self, want);
    }
    rk__task_charge(rk__task_of(self), tried);
    if (want->bookmark)
        rk__bookmark_set(want->bookmark, want->rejected);
    return message;
}

/* Looks once through all that has arrived. */
static RK_NOINLINE rk_term look(rk_proc *self, search *want) {
    if (self->mutator.unread && accepts(want, self->mutator.message))
        return rk__take_unread(self);
    /* The messages of a backlog are seldom in the cache, so a reply is sought without them. */
    if (!want->rejected && !want->skipped && rk__inner_length(self) >= SHORT_SCAN)
        want->skipped = rk__bookmark_of_newest_ref(self, want->ref, want->cases,
                                                   want->test ? 0 : want->count, &want->rejected);
    for (bool fetched = false;; fetched = true) {
        rk__message *message = scan(self, want);
        if (message)
            return take(self, want->rejected, message);
        if (fetched || !(self->mutator.unread || rk__peek(self) & RK_HAS_MAIL))
            return RK_NONE;
        rk__inbox_fetch(self);
    }
}

/* Waits after a look has failed. A flood of other messages keeps a search from ever stopping, but
 * must not keep it from giving way or timing out. */
static RK_ALWAYS_INLINE rk_status await(rk_proc *self, search *want, int64_t deadline,
                                        enum rk__block_cause cause) {
    if (RK_UNLIKELY(want->rejected)) {
        if (rk__has_passed(deadline))
            return RK_TIMEOUT;
        if (cause == RK_BLOCK_CALL)
            rk__mark_wait(rk__pid_of(self));
        if (rk__task_charge(rk__task_of(self), 1) && !self->no_yield) {
            rk__task_yield(rk__task_of(self), false, RK_BLOCK_PREEMPTED);
            if (rk__peek(self) & RK_HAS_MAIL && !rk_cancelled(self)) /* it may have come in time */
                return RK_OK;
        }
    }
    if (want->test)
        self->awaited_term = rk__is_immediate(want->ref) ? want->ref : RK_NONE;
    else
        self->awaited = rk__case_site(want->cases);
    if (want->has_waited)
        return rk__wait_on(self, deadline, cause);
    want->has_waited = true;
    return rk__wait(self, deadline, true, cause);
}

rk_status rk__receive_if(rk_proc *self, rk__message_test *test, const void *context, rk_term ref,
                         int64_t deadline, enum rk__block_cause cause, rk_term *message) {
    search want = {.test = test, .context = context, .ref = ref};
    rk_status status = RK_OK;
    do {
        if (self->mutator.unread && test(self->mutator.message, context)) {
            *message = rk__take_unread(self);
            return RK_OK;
        }
        if (rk__has_mail(self) && !rk__is_none(*message = look(self, &want)))
            return RK_OK;
    } while ((status = await(self, &want, deadline, cause)) == RK_OK);
    return status;
}

typedef struct {
    rk__message_key *key_of;
    uint64_t key;
} wanted_key;

static bool has_key(rk_term message, const void *context) {
    const wanted_key *wanted = context;
    return wanted->key_of(message) == wanted->key;
}

rk_term rk__take_by_key(rk_proc *self, rk__message_key *key_of, uint64_t key) {
    search want = {.test = has_key, .context = &(wanted_key){key_of, key}, .skipped = true};
    if (rk__inner_length(self) > SHORT_SCAN)
        rk__bookmark_of_key(self, key_of, key, &want.rejected);
    return look(self, &want);
}

static RK_NOINLINE int select_by_search(rk_proc *self, const rk_case *cases, size_t count,
                                        int64_t deadline) {
    search want = {.cases = cases, .count = count};
    rk_term message;
    while (rk__is_none(message = look(self, &want)) &&
           await(self, &want, deadline, RK_BLOCK_RECEIVE) == RK_OK) {
    }
    if (!rk__is_none(message))
        rk__case_bind(&cases[want.matched - 1], message);
    rk__yield_point(self, RK_COST_RECEIVE);
    return rk__is_none(message) ? 0 : want.matched;
}

/* For a select, when no message in the heap fits the first pattern. */
static RK_NOINLINE int select_other(rk_proc *self, const rk_case *cases, size_t count,
                                    int64_t deadline) {
    int number =
        self->mutator.unread ? first_match(cases + 1, count - 1, self->mutator.message, true) : 0;
    if (number == 0)
        return select_by_search(self, cases, count, deadline);
    rk__take_unread(self);
    rk__yield_point(self, RK_COST_RECEIVE);
    return number + 1;
}

/* The commonest case, with the smallest frame: the mailbox is empty, and then a message arrives in
 * the heap that the first pattern fits. */
static RK_ALWAYS_INLINE int select_next_in_frame(rk_proc *self, const rk_case *cases, size_t count,
                                                 int64_t deadline) {
    self->awaited = rk__case_site(cases);
    if (!rk__has_mail(self))
        rk__wait(self, deadline, true, RK_BLOCK_RECEIVE);
    if (RK_UNLIKELY(!self->mutator.unread || !rk__case_match(cases, self->mutator.message)))
        return select_other(self, cases, count, deadline);
    rk__take_unread(self);
    rk__yield_point(self, RK_COST_RECEIVE);
    return 1;
}

static RK_NOINLINE int select_next(rk_proc *self, const rk_case *cases, size_t count,
                                   int64_t deadline) {
    return select_next_in_frame(self, cases, count, deadline);
}

/* With two values fewer to keep, this frame is smaller still. */
static RK_NOINLINE int expect_forever(rk_proc *self, const rk_case *only) {
    return select_next_in_frame(self, only, 1, RK_NEVER);
}

static bool is_named(const rk_case *c) {
    return !c->pattern && c->args;
}

/* Selects among cases of which some are named or closed: the search sees only the open ones. */
static RK_NOINLINE int select_open(rk_proc *self, rk_time timeout, const rk_case *cases,
                                   size_t count) {
    if (count > MAX_NAMED_CASES)
        rk__fail("badarg", "rk_select: expected at most %d cases, with names or conditions",
                 MAX_NAMED_CASES);
    rk_case *open = __builtin_alloca(count * sizeof *open);
    int *names = __builtin_alloca(count * sizeof *names);
    size_t open_count = 0;
    for (size_t i = 0; i < count; i++) {
        rk__named_case named = {cases[i], (int)i + 1};
        if (is_named(&cases[i]) != is_named(cases))
            rk__fail("badarg", "rk_select: expected names for all cases, or for none");
        if (is_named(cases))
            named = *(const rk__named_case *)(const void *)cases[i].args;
        if (named.name == 0 || is_named(&named.inner))
            rk__fail("badarg",
                     "rk_select: expected one name for case %zu, and not 0, which means "
                     "a timeout",
                     i + 1);
        if (named.inner.pattern) {
            rk__case_prepare(&named.inner);
            open[open_count] = named.inner;
            names[open_count++] = named.name;
        }
    }
    if (open_count == 0) {
        rk_sleep(self, timeout);
        return 0;
    }
    int number = select_next(self, open, open_count, rk__deadline_of(timeout));
    return number == 0 ? 0 : names[number - 1];
}

static RK_NOINLINE int prepare_and_select(rk_proc *self, rk_time timeout, const rk_case *cases,
                                          size_t count) {
    if (RK_UNLIKELY(count == 0 || count > INT_MAX - 1 || !cases))
        rk__fail("badarg", "rk_select: expected at least one case");
    for (size_t i = 0; i < count; i++) {
        if (!cases[i].pattern)
            return select_open(self, timeout, cases, count);
        rk__case_prepare(&cases[i]);
    }
    return select_next(self, cases, count, rk__deadline_of(timeout));
}

int rk_select_cases(rk_proc *self, rk_time timeout, const rk_case *cases, size_t count) {
    if (RK_LIKELY(count == 1 && timeout.ns == RK_NEVER && cases && cases->pattern &&
                  rk__case_is_ready(cases)))
        return expect_forever(self, cases);
    return prepare_and_select(self, timeout, cases, count);
}

static RK_NORETURN RK_COLD void fail_to_receive(rk_proc *self, const rk_pattern *pattern) {
    if (rk__peek(self) & RK_KILLED)
        rk__exit_killed(self);
    rk__fail("timeout", "%s:%zu: no message came that matches the pattern \"%s\"", pattern->file,
             pattern->line, pattern->text);
}

static RK_NOINLINE void receive_by(rk_proc *self, rk_time timeout, rk_pattern *pattern,
                                   const rk_arg *args) {
    const rk_case only = {pattern, args};
    if (RK_UNLIKELY(prepare_and_select(self, timeout, &only, 1) == 0))
        fail_to_receive(self, only.pattern);
}

/* As for expect_forever, the frame is kept small. */
static RK_NOINLINE void receive_forever(rk_proc *self, rk_pattern *pattern, const rk_arg *args) {
    const rk_case only = {pattern, args};
    if (RK_UNLIKELY(select_next_in_frame(self, &only, 1, RK_NEVER) == 0))
        rk__exit_killed(self);
}

void rk_pattern_receive(rk_proc *self, rk_time timeout, rk_pattern *pattern, const rk_arg *args) {
    if (RK_LIKELY(timeout.ns == RK_NEVER && rk__case_is_ready(&(rk_case){pattern, args})))
        receive_forever(self, pattern, args);
    else
        receive_by(self, timeout, pattern, args);
}

/* descriptor.c: waiting on a descriptor that the user owns.
 *
 * The poller watches a descriptor only while it has requests, for one event at a time, with the
 * union of the events that they want. One mutex guards everything here.
 */
#include "io/outcome.h"
#include "platform/lock.h"
#include "process/host.h"
#include "process/lifecycle/cleanup.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "process/wait_queue.h"
#include "rookery/system.h"
#include "sched/failure.h"
#include "sched/poller.h"
#include "sched/sched.h"

#include <errno.h>

#define EITHER ((unsigned)(RK_READABLE | RK_WRITABLE))

_Static_assert((int)RK_READABLE == RK_POLL_IN && (int)RK_WRITABLE == RK_POLL_OUT, "they are alike");

typedef struct {
    rk__watch watch;
    int fd;
    rk__wait_queue requests; /* when the last one leaves, the watch is removed */
} descriptor;

typedef struct {
    rk__waiter waiter;
    descriptor *awaited; /* null once the request is answered or withdrawn */
    unsigned events;     /* those wanted, and then those that came */
    bool by_message;
    rk__attachment attachment; /* on the requester, if the answer is a message */
} request;

static RK_MUTEX(RK_RANK_DESCRIPTORS) mutex;
static rk__table descriptors;

static uint64_t key_of(int fd) {
    return (uint64_t)fd + 1;
}

static descriptor *find(int fd) {
    return fd < 0 ? NULL : (descriptor *)rk__table_value(&descriptors, key_of(fd));
}

static request *request_at(rk__node *node) {
    return RK_CONTAINER_OF(node, request, waiter.node);
}

static unsigned wanted_of(const descriptor *record) {
    unsigned events = RK_POLL_ONCE;
    for (rk__node *node = record->requests.first; node; node = node->next)
        events |= request_at(node)->events;
    return events;
}

static void withdraw(request *pending) {
    descriptor *record = pending->awaited;
    if (!record)
        return;
    pending->awaited = NULL;
    rk__waiter_leave(&pending->waiter, &record->requests);
    if (!record->requests.first) {
        rk__table_pop(&descriptors, key_of(record->fd));
        rk__watch_remove(&record->watch);
    }
    rk__sched_release();
}

static void post_ready(rk_term pid, int fd, unsigned events) {
    rk__post_or_kill(pid, RK_LOCAL_TUPLE(3, RK_ATOM(ready), rk__small(fd), rk__small(events)));
}

/* Withdraws a request of rk_fd_notify, and frees it unless its process is ending and will. */
static void discard(request *pending) {
    withdraw(pending);
    if (rk__detach_from(pending->waiter.pid, &pending->attachment))
        rk__pool_free(pending, sizeof *pending);
}

/* Answers the requests that want any of `events`. Answering the last may free `record`. */
static void answer(descriptor *record, unsigned events) {
    for (rk__node *node = record->requests.first, *next; node; node = next) {
        request *pending = request_at(node);
        next = node->next;
        if (!(pending->events & events))
            continue;
        pending->events &= events;
        if (!pending->by_message) {
            rk__notify(pending->waiter.pid);
            withdraw(pending);
            continue;
        }
        post_ready(pending->waiter.pid, record->fd, pending->events);
        discard(pending);
    }
}

static void on_event(rk__watch *watch, unsigned events) {
    descriptor *record = RK_CONTAINER_OF(watch, descriptor, watch);
    rk__mutex_lock(&mutex);
    answer(record, events);
    if (record->requests.first && rk__watch_renew(watch, wanted_of(record)) != 0)
        answer(record, EITHER);
    rk__mutex_unlock(&mutex);
}

static void on_unwatched(rk__watch *watch) {
    rk__pool_free(RK_CONTAINER_OF(watch, descriptor, watch), sizeof(descriptor));
}

/* Returns zero or an errno. */

static int start_watching(int fd, unsigned events, descriptor **watched) {
    static const rk__watch_type watcher = {on_event, on_unwatched};
    descriptor *record = rk__pool_zalloc(sizeof *record);
    if (!record)
        return ENOMEM;
    record->fd = fd;
    int error = rk__table_set(&descriptors, key_of(fd), (uintptr_t)record)
                    ? rk__watch_add(&record->watch, &watcher, fd, events | RK_POLL_ONCE)
                    : ENOMEM;
    if (error) {
        rk__table_pop(&descriptors, key_of(fd));
        rk__pool_free(record, sizeof *record);
        return error;
    }
    *watched = record;
    return 0;
}

static int submit(request *pending, int fd) {
    descriptor *record = find(fd);
    if (record && rk__watch_renew(&record->watch, wanted_of(record) | pending->events) != 0) {
        answer(record, EITHER); /* their descriptor was closed, and its number reused */
        record = NULL;
    }
    int error = record ? 0 : start_watching(fd, pending->events, &record);
    if (error)
        return error;
    pending->awaited = record;
    rk__waiter_join(&pending->waiter, &record->requests);
    rk__sched_hold();
    return 0;
}

static void check_events(const char *function, unsigned events) {
    if (events == 0 || events > EITHER)
        rk__fail("badarg", "%s: expected RK_READABLE, RK_WRITABLE or both, got %u", function,
                 events);
}

static rk__wait_verdict check_answered(rk__wait_spec *wait) {
    const request *pending = wait->subject;
    return pending->awaited ? RK_WAIT_BLOCKED : RK_WAIT_OVER;
}

static rk__outcome await(rk_proc *self, int fd, int64_t deadline, unsigned *events) {
    if (!rk__can_wait(self, deadline))
        return RK_COULD_NOT_WAIT;
    request *pending = rk__pool_alloc(sizeof *pending);
    if (!pending)
        return RK_OUTCOME(RK_NO_MEMORY);
    *pending = (request){.waiter.pid = rk__pid_of(self), .events = *events};
    rk__mutex_lock(&mutex);
    rk__outcome outcome = rk__outcome_of(submit(pending, fd));
    rk__wait_spec wait = {.check = check_answered,
                          .subject = pending,
                          RK_GUARDED_BY(&mutex),
                          .cause = RK_BLOCK_IO,
                          .deadline = deadline};
    if (outcome.status == RK_OK)
        outcome = RK_OUTCOME(rk__wait_until(self, &wait));
    withdraw(pending);
    rk__mutex_unlock(&mutex);
    *events = pending->events;
    rk__pool_free(pending, sizeof *pending);
    return outcome;
}

rk_status rk_fd_wait(rk_proc *self, int fd, unsigned events, rk_time timeout, unsigned *ready) {
    check_events(__func__, events);
    rk__note_escape(RK_ESCAPE_DESCRIPTOR);
    int64_t deadline = rk__deadline_of(timeout);
    rk__yield_point(self, RK_COST_IO);
    unsigned found = 0;
    rk__outcome outcome = rk__outcome_of(rk__poll_one(fd, events, &found));
    if (outcome.status == RK_OK && !found) {
        found = events;
        outcome = deadline == 0 ? RK_BLOCKED : await(self, fd, deadline, &found);
    }
    if (outcome.status == RK_OK && ready)
        *ready = found;
    return rk__conclude(self, outcome);
}

static void requester_ended(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    (void)self, (void)reason;
    request *pending = RK_CONTAINER_OF(attachment, request, attachment);
    rk__mutex_lock(&mutex);
    withdraw(pending);
    rk__mutex_unlock(&mutex);
    rk__pool_free(pending, sizeof *pending);
}

static rk__outcome ask_for_message(rk_term pid, int fd, unsigned events) {
    request *pending = rk__pool_alloc(sizeof *pending);
    if (!pending)
        return RK_OUTCOME(RK_NO_MEMORY);
    *pending = (request){
        .waiter.pid = pid, .events = events, .by_message = true, .attachment.end = requester_ended};
    rk_status status = rk__attach_to(pid, &pending->attachment);
    if (status != RK_OK) {
        rk__pool_free(pending, sizeof *pending);
        return RK_OUTCOME(status);
    }
    rk__mutex_lock(&mutex);
    int error = submit(pending, fd);
    if (error)
        discard(pending);
    rk__mutex_unlock(&mutex);
    return rk__outcome_of(error);
}

rk_status rk_fd_notify(rk_proc *self, int fd, unsigned events) {
    check_events(__func__, events);
    rk__note_escape(RK_ESCAPE_DESCRIPTOR);
    rk_fd_cancel(self, fd);
    rk__task_charge(rk__task_of(self), RK_COST_IO);
    unsigned found = 0;
    rk__outcome outcome = rk__outcome_of(rk__poll_one(fd, events, &found));
    if (outcome.status == RK_OK && found)
        post_ready(rk__pid_of(self), fd, found);
    else if (outcome.status == RK_OK)
        outcome = ask_for_message(rk__pid_of(self), fd, events);
    return rk__conclude(self, outcome);
}

bool rk_fd_cancel(rk_proc *self, int fd) {
    rk__mutex_lock(&mutex);
    const descriptor *record = find(fd);
    rk__node *node = record ? record->requests.first : NULL;
    while (node && !rk__same(request_at(node)->waiter.pid, rk__pid_of(self)))
        node = node->next;
    bool found = node != NULL;
    if (found)
        discard(request_at(node));
    rk__mutex_unlock(&mutex);
    return found;
}

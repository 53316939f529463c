/* wait_queue.h: how a process waits for anything but a message: room in a mailbox, a socket, a
 * job, a placeholder, a connection.
 *
 * rk__wait_until checks a condition, and sleeps between checks. Whoever makes the condition true
 * does so under the lock that guards the condition's queue, and wakes the queue's waiters. A check
 * and the joining of a queue happen under one holding of that lock, so no wake-up is lost.
 *
 * Model: wait_queue.pml. Design: docs/design/signals.md.
 */
#ifndef RK_PROCESS_WAIT_QUEUE_H
#define RK_PROCESS_WAIT_QUEUE_H

#include "platform/list.h"
#include "platform/lock.h"
#include "rookery/process.h"
#include "telemetry/events.h"

/* Waiters, oldest first. Zeroed, it is empty. Its user's lock guards it and its waiters. */
typedef rk__list rk__wait_queue;

/* A process's place in a queue. Other threads write to it, so it must not lie in the process's
 * frames, which leave a shared stack while the process waits. */
typedef struct {
    rk__node node;
    rk_term pid;
    bool queued;
} rk__waiter;

typedef enum {
    RK_WAIT_OVER,
    RK_WAIT_BLOCKED, /* sleep until woken */
    RK_WAIT_AGAIN    /* the check made progress: let others run, and check again without sleeping */
} rk__wait_verdict;

/* One wait. Only the waiting process touches this record, so it may lie in that process's frames.
 */
typedef struct rk__wait_spec {
    rk__wait_verdict (*check)(struct rk__wait_spec *wait);
    void *subject; /* for `check` */
    /* The queue to stay in while blocked. Null if the caller or `check` queues waiters of its own,
     * because they carry more than a pid or are in several queues. */
    rk__wait_queue *queue;
    pthread_mutex_t *mutex; /* set by RK_GUARDED_BY; null if `check` does its own locking */
    rk__rank rank;
    enum rk__block_cause cause;
    int64_t deadline;
    rk_term owner; /* for reports: the pid whose mailbox is full, or RK_NONE */
    bool mail;     /* a message wakes the process too */
    bool external; /* the wake-up comes from outside the runtime, which is therefore not stuck */

    /* For `check` to read. Unless `status` is RK_OK, RK_WAIT_BLOCKED ends the wait with it. */
    rk_status status;
    rk__waiter *waiter; /* in `queue`; null until the process has had to wait */
} rk__wait_spec;

#define RK_GUARDED_BY(lock) .mutex = &(lock)->inner, .rank = RK__RANK_OF(lock)

/* The status of a wait that rk__can_wait forbids. The caller may then call rk__fail_to_wait. */
#define RK_CANNOT_WAIT RK_UNSUPPORTED

/* Waits until `wait->check` returns RK_WAIT_OVER, and then returns RK_OK. The caller holds the
 * mutex, if there is one, which is released only between checks. The last thing that a wait does is
 * to check, so what arrives along with a timeout or a kill is not lost.
 *
 * Fails with RK_TIMEOUT, RK_CANCELLED, RK_NO_MEMORY or RK_CANNOT_WAIT. It may collect, but never
 * ends the process: the caller undoes what it began, and then calls rk__heed_kill. */
RK_API rk_status rk__wait_until(rk_proc *self, rk__wait_spec *wait);

/* Wakes the oldest waiter, if there is one. That waiter keeps its place, and when it leaves
 * rk__wait_until it wakes the next: so waiters take turns. */
RK_API void rk__wake_first(const rk__wait_queue *queue);

/* Wakes every waiter, and empties the queue. Those that are still blocked join it again. */
RK_API void rk__wake_all(rk__wait_queue *queue);

static inline rk__waiter *rk__waiter_at(rk__node *node) {
    return node ? RK_CONTAINER_OF(node, rk__waiter, node) : NULL;
}

/* Whether no other waiter is ahead of `wait` in its queue. */
static inline bool rk__has_turn(const rk__wait_spec *wait) {
    return !wait->queue->first || rk__waiter_at(wait->queue->first) == wait->waiter;
}

/* Appends `waiter`, unless it is in the queue already. */
static inline void rk__waiter_join(rk__waiter *waiter, rk__wait_queue *queue) {
    if (!waiter->queued)
        rk__list_append(queue, &waiter->node);
    waiter->queued = true;
}

/* Removes `waiter`, if it is in the queue. */
static inline void rk__waiter_leave(rk__waiter *waiter, rk__wait_queue *queue) {
    if (waiter->queued)
        rk__list_remove(queue, &waiter->node);
    waiter->queued = false;
}

/* Removes the oldest waiter and returns its pid, for rk__notify; or RK_NONE if there is none. */
static inline rk_term rk__wait_queue_pop(rk__wait_queue *queue) {
    rk__waiter *first = rk__waiter_at(queue->first);
    if (!first)
        return RK_NONE;
    rk__waiter_leave(first, queue);
    return first->pid;
}

#endif

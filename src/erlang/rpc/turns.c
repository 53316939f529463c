/* turns.c: a call that ends passes its turn straight to the next, with no process between them.
 * Each record is attached to its call's process, which frees it. */
#include "erlang/rpc/turns.h"

#include "memory/pool.h"
#include "platform/lock.h"
#include "process/lifecycle/cleanup.h"
#include "process/mailbox/inbox.h"
#include "rookery.h"
#include "term/core/atom.h"

enum {
    SPARE_PLACES = 256 /* past the limit, for calls that need no turn */
};

typedef struct {
    rk__attachment attachment;
    rk__node in_queue;
    rk_term pid;
    enum {
        ENTERED,
        WAITING,
        HAS_TURN,
        RUNS_FREELY
    } phase;
    bool needs_turn;
    _Atomic bool abandoned; /* relaxed: it publishes nothing else */
} call;

static struct {
    RK_MUTEX(RK_RANK_ERLANG_CALLS) mutex; /* guards all of this, and each call's phase */
    rk__table by_pid;
    rk__list queue;
    size_t running, max_running, max_count; /* `max_count` is zero while closed */
    rk_term turn;                           /* the message; set before any call enters */
} calls;

void rk__calls_open(size_t max_running, size_t max_waiting) {
    rk_term turn = rk_atom("$turn");
    rk__mutex_lock(&calls.mutex);
    calls.turn = turn;
    calls.max_running = max_running;
    calls.max_count = max_running + rk__min(max_waiting, SIZE_MAX - max_running);
    rk__mutex_unlock(&calls.mutex);
}

void rk__calls_close(rk_proc *self) {
    rk__mutex_lock(&calls.mutex);
    rk__table left = calls.by_pid;
    calls.by_pid = (rk__table){0};
    calls.max_running = calls.max_count = 0;
    rk__mutex_unlock(&calls.mutex);
    for (rk__entry *entry = NULL; (entry = rk__table_next(&left, entry));)
        rk_kill(self, rk__term(entry->key));
    rk__table_clear(&left);
}

/* Unlocks the calls, and starts `first` if that is not null, or else the next that may run. */
static void unlock_and_start(const call *first) {
    if (!first && calls.queue.first && calls.running < calls.max_running) {
        call *next = RK_CONTAINER_OF(rk__list_pop(&calls.queue), call, in_queue);
        next->phase = HAS_TURN;
        calls.running++;
        first = next;
    }
    rk_term pid = first ? first->pid : RK_NONE, turn = calls.turn;
    rk__mutex_unlock(&calls.mutex);
    if (!rk__is_none(pid))
        rk__post_surely(pid, turn);
}

static void call_ends(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    (void)self, (void)reason;
    call *ended = RK_CONTAINER_OF(attachment, call, attachment);
    rk__mutex_lock(&calls.mutex);
    rk__table_pop(&calls.by_pid, ended->pid.bits);
    if (ended->phase == WAITING)
        rk__list_remove(&calls.queue, &ended->in_queue);
    calls.running -= ended->phase == HAS_TURN;
    unlock_and_start(NULL);
    rk__pool_free(ended, sizeof *ended);
}

bool rk__call_enter(rk_term pid, bool needs_turn) {
    call *made = rk__pool_alloc(sizeof *made);
    if (!made)
        return false;
    *made = (call){.attachment.end = call_ends, .pid = pid, .needs_turn = needs_turn};
    rk__mutex_lock(&calls.mutex);
    size_t count = calls.by_pid.count;
    bool has_room = (needs_turn ? count : count - rk__min(count, SPARE_PLACES)) < calls.max_count;
    bool entered = has_room && rk__table_set(&calls.by_pid, pid.bits, (uintptr_t)made) &&
                   rk__attach_to(pid, &made->attachment) == RK_OK;
    if (!entered)
        rk__table_pop(&calls.by_pid, pid.bits);
    rk__mutex_unlock(&calls.mutex);
    if (!entered)
        rk__pool_free(made, sizeof *made);
    return entered;
}

void rk__call_release(rk_term pid) {
    rk__mutex_lock(&calls.mutex);
    call *released = (call *)rk__table_value(&calls.by_pid, pid.bits);
    bool is_new = released && released->phase == ENTERED;
    if (is_new)
        released->phase = released->needs_turn ? WAITING : RUNS_FREELY;
    if (is_new && released->needs_turn)
        rk__list_append(&calls.queue, &released->in_queue);
    unlock_and_start(is_new && !released->needs_turn ? released : NULL);
}

void rk__call_abandon(rk_term pid) {
    rk__mutex_lock(&calls.mutex);
    call *found = (call *)rk__table_value(&calls.by_pid, pid.bits);
    bool is_news =
        found && !atomic_exchange_explicit(&found->abandoned, true, memory_order_relaxed);
    rk__mutex_unlock(&calls.mutex);
    if (is_news)
        rk__post_surely(pid, RK_ATOM(caller_gone));
}

bool rk_caller_gone(rk_proc *self) {
    rk__attachment *own = rk__find_attachment(self, call_ends);
    return own && atomic_load_explicit(&RK_CONTAINER_OF(own, call, attachment)->abandoned,
                                       memory_order_relaxed);
}

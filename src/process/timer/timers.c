/* timers.c: messages sent later.
 *
 * A timer's reference names its slot, so cancelling one is a look at that slot and an unlinking.
 * Whoever takes a timer off its wheel frees it. A timer that is aimed at a pid is also in a list of
 * that process's, so that the process can cancel it as it ends.
 *
 * Firing holds the wheel's lock, so it takes constant time: the message was packed when the timer
 * was set, and each tick of a repeating timer is a view of that message, which the receiver copies.
 * Design: docs/design/signals.md
 */
#include "process/timer/timers.h"

#include "process/host.h"
#include "process/lifecycle/spawn.h"
#include "process/mailbox/inbox.h"
#include "process/mailbox/send.h"
#include "process/wait.h"
#include "rookery/term.h"
#include "rookery/timer.h"
#include "sched/wheel.h"
#include "term/core/atom.h"
#include "term/core/check.h"

enum {
    MOST_TICKS_BEHIND = 100,
    /* A repeating timer skips ticks while this much of what it has sent is still in a mailbox. */
    MOST_UNREAD_TICKS = 1024,
    MOST_UNREAD_BYTES = 1 << 20,
    RETRY_NS = 1000000 /* after a lack of memory */
};

typedef struct {
    rk__timer timer;
    rk__node node; /* under the receiver's lock; `next` points here while it is in no list */
    rk_term from, to;
    rk__message *message; /* a view if the timer repeats; null in a free slot, or for `term` */
    int64_t period;       /* zero if it fires once */
    union {
        rk_term term; /* of a timer that fires once: a message that needs no copy */
        int64_t due;  /* of a repeating timer */
    };
} message_timer;

static rk__slots table;

void rk__timers_start(void) {
    rk__slots_init(&table, sizeof(message_timer), RK_SLOTS_MAX, RK_SLOTS_OF_TIMERS);
}

static message_timer *timer_at(size_t index) {
    return rk__slot_at(&table, index, sizeof(message_timer));
}

void rk__timers_stop(void) {
    for (size_t i = 0; (i = rk__slots_next(&table, i)) < RK_SLOTS_MAX; i++)
        rk__message_free(timer_at(i)->message);
    rk__slots_destroy(&table);
}

bool rk__timers_trim(void) {
    return rk__slots_trim(&table);
}

/* The receiver's list */

/* Takes `timer` out of the list of its locked `receiver`, if it is there. */
static void unlist(rk_proc *receiver, message_timer *timer) {
    if (timer->node.next != &timer->node)
        rk__list_remove(&rk__extras_if_any(receiver)->timers, &timer->node);
    timer->node.next = &timer->node;
}

/* Frees a timer that is in no wheel and no list. */
static void free_timer(message_timer *timer) {
    rk__message *message = timer->message;
    timer->message = NULL;
    rk__slots_give(&table, timer->timer.id);
    rk__message_free(message);
}

static bool cancel(message_timer *timer, uint64_t id) {
    if (!rk__timer_cancel(&timer->timer, id))
        return false;
    uint64_t state;
    rk_proc *receiver = rk__is_atom(timer->to) ? NULL : rk__lock_pid(timer->to, &state);
    if (receiver) { /* one that has ended emptied its list first */
        unlist(receiver, timer);
        rk__unlock(receiver, state);
    }
    free_timer(timer);
    return true;
}

void rk__timers_drop(rk_proc *self) {
    const rk__list *timers = &rk__extras_if_any(self)->timers;
    for (;;) {
        uint64_t state = rk__lock_self(self);
        if (!timers->first) {
            rk__unlock(self, state);
            return;
        }
        message_timer *timer = RK_CONTAINER_OF(timers->first, message_timer, node);
        uint64_t id = timer->timer.id; /* once it is out of the list, another may free it */
        unlist(self, timer);
        rk__unlock(self, state);
        if (rk__timer_cancel(&timer->timer, id))
            free_timer(timer);
        rk__task_charge(rk__task_of(self), 1);
    }
}

bool rk__timers_visit(rk_proc *proc, size_t most,
                      void (*visit)(const rk__pending_timer *timer, void *context), void *context) {
    const rk__extras *extras = rk__extras_if_any(proc);
    rk__node *node = extras ? extras->timers.first : NULL;
    for (; node && most > 0; node = node->next, most--) {
        const message_timer *timer = RK_CONTAINER_OF(node, message_timer, node);
        visit(&(rk__pending_timer){timer->message ? timer->message->term : timer->term,
                                   rk__timer_due(&timer->timer), timer->period},
              context);
    }
    return node != NULL;
}

/* Firing */

static void check_growth(uint64_t pid) {
    rk__inbox_check_growth(rk__term(pid));
}

/* Frees the message of a timer that found no receiver. A scheduler must not run a destructor or
 * free a large term between slices, where no watchdog would relieve it; a process may. */
static void dispose_of(uint64_t address) {
    rk__message *message = (rk__message *)address;
    const rk__message *original = rk__message_original(message);
    if (!(original->has_handles || original->is_large) || !rk__spawn_to_free(message))
        rk__message_free(message);
}

static bool is_overloaded(const message_timer *timer) {
    size_t unread = rk__message_views(timer->message) - 1;
    return unread >= MOST_UNREAD_TICKS ||
           unread * rk__message_bytes(timer->message) >= MOST_UNREAD_BYTES;
}

/* The tick after the one that is due, but no more than `most_behind` ticks in the past. */
static int64_t next_tick(const message_timer *timer, int64_t most_behind) {
    int64_t excess = (rk_now() - timer->due) / timer->period - most_behind;
    return rk__later(timer->due + (excess > 0 ? excess * timer->period : 0), timer->period);
}

/* What the timer is to send now. Null if memory has run out. */
static rk__message *take_message(message_timer *timer) {
    if (timer->period > 0)
        return rk__message_view(timer->message);
    rk__message *message = timer->message ? timer->message : rk__message_pack(timer->term);
    timer->message = NULL;
    return message;
}

/* Sends to the locked `receiver`, and unlocks it. Returns when the timer is next due, or zero. */
static int64_t send_to(rk_proc *receiver, uint64_t state, message_timer *timer) {
    bool skips = timer->period > 0 && is_overloaded(timer);
    rk__message *message = skips ? NULL : take_message(timer);
    if (!message) {
        rk__unlock(receiver, state);
        return skips ? (timer->due = next_tick(timer, 0)) : rk_now() + RETRY_NS;
    }
    if (timer->period == 0)
        unlist(receiver, timer);
    if (rk__inbox_release(receiver, rk__inbox_append(receiver, state, timer->from, message)))
        rk__timer_afterwards(&timer->timer, check_growth, rk__pid_in(state).bits);
    return timer->period > 0 ? (timer->due = next_tick(timer, MOST_TICKS_BEHIND)) : 0;
}

static void fire(rk__timer *fired) {
    message_timer *timer = RK_CONTAINER_OF(fired, message_timer, timer);
    rk_term to = rk__resolve(timer->to);
    uint64_t state;
    rk_proc *receiver = rk__is_none(to) ? NULL : rk__lock_pid(to, &state);
    int64_t again = receiver ? send_to(receiver, state, timer) : 0;
    if (again) {
        rk__timer_repeat(fired, again);
        return;
    }
    if (timer->message)
        rk__timer_afterwards(fired, dispose_of, (uintptr_t)timer->message);
    timer->message = NULL;
    rk__timer_done(fired);
    free_timer(timer);
}

void rk__timers_cancel_all(rk__wheel *wheel) {
    for (size_t slot = 0; slot < (size_t)RK_WHEEL_LEVELS * RK_WHEEL_SLOTS; slot++) {
        rk__node *node = wheel->slots[slot / RK_WHEEL_SLOTS][slot % RK_WHEEL_SLOTS].first;
        for (rk__node *next; node; node = next) {
            next = node->next;
            rk__timer *timer = RK_CONTAINER_OF(node, rk__timer, node);
            if (timer->fire == fire)
                cancel(RK_CONTAINER_OF(timer, message_timer, timer), timer->id);
        }
    }
}

/* Setting */

/* Null if the timer can keep `term` itself. */
static rk__message *pack(rk_proc *self, rk_term term, bool repeats) {
    if (!repeats && !rk__is_movable(term.bits))
        return NULL;
    rk__message *message = rk__message_pack(term);
    if (!message || (repeats && !(message = rk__message_share(message))))
        rk__fail_allocation(self);
    rk__task_charge(rk__task_of(self), rk__message_bytes(message) / RK_BYTES_PER_COST);
    return message;
}

/* A receiver that began to close just before the timer was set found nothing to cancel. Taking the
 * receiver's lock afterwards makes sure that one of the two sees the other. */
static bool has_closed(rk_term pid) {
    uint64_t state;
    rk_proc *receiver = rk__lock_pid(pid, &state);
    if (receiver)
        rk__unlock(receiver, state);
    return !receiver || state & RK_CLOSING;
}

static rk_term set(rk_proc *self, const char *function, int64_t due, int64_t period, rk_term to,
                   rk_term term) {
    bool by_name = rk__is_atom(to);
    if (!rk__is_local_pid(to) && !by_name)
        rk__bad_argument(function, "a local pid or a name", to);
    if (rk__is_none(term))
        rk__bad_argument(function, "a term", term);
    if (by_name && rk__is_none(to = rk__key_of(rk__life_of(self), to)))
        rk__fail_allocation(self);
    rk__message *message = pack(self, term, period > 0);
    uint64_t id;
    rk_status status = rk__slots_take(&table, &id);
    if (status != RK_OK) {
        rk__message_free(message);
        if (status == RK_LIMIT)
            rk__fail("system_limit", "%s: there are already %zu timers", function, RK_SLOTS_MAX);
        rk__fail_allocation(self);
    }
    /* Field by field, since a holder of an old reference to this slot may be reading its wheel. */
    message_timer *timer = timer_at(rk__slot_index(id));
    timer->timer.id = id;
    timer->timer.fire = fire;
    timer->node.next = &timer->node;
    timer->from = rk__pid_of(self);
    timer->to = to;
    timer->message = message;
    timer->period = period;
    if (period > 0)
        timer->due = due;
    else
        timer->term = term;

    if (by_name ||
        (status = rk__extras_append(to, offsetof(rk__extras, timers), &timer->node)) == RK_OK) {
        rk__timer_set(&timer->timer, due);
        if (!by_name && !rk__same(to, rk__pid_of(self)) && has_closed(to))
            cancel(timer, id);
    } else {
        free_timer(timer);
    }
    if (status == RK_NO_MEMORY)
        rk__fail_allocation(self);
    rk__task_charge(rk__task_of(self), 1);
    return rk__immediate(RK_IMM_TIMER, id);
}

rk_term rk_send_after(rk_proc *self, rk_time time, rk_term to, rk_term msg) {
    return set(self, __func__, rk__deadline_of(time), 0, to, msg);
}

rk_term rk_send_every(rk_proc *self, rk_time period, rk_term to, rk_term msg) {
    if (period.kind != RK_TIME_DURATION || period.ns <= 0)
        rk__fail("badarg", "rk_send_every: expected a duration above zero as the period");
    return set(self, __func__, rk__deadline_of(period), period.ns, to, msg);
}

bool rk_cancel_timer(rk_proc *self, rk_term timer) {
    RK_CHECK_ARGUMENT(rk_is_ref(timer), "a timer's reference", timer);
    rk__task_charge(rk__task_of(self), 1);
    uint64_t id = rk__payload(timer);
    message_timer *found =
        rk__immediate_is(timer, RK_IMM_TIMER) ? timer_at(rk__slot_index(id)) : NULL;
    return found && cancel(found, id);
}

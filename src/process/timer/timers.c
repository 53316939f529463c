/* timers.c: messages sent later. A timer's reference names its slot, so cancelling one is a look at
 * that slot and an unlinking, and whoever takes it off its wheel frees it. */
#include "process/timer/timers.h"

#include "process/mailbox/inbox.h"
#include "process/mailbox/send.h"
#include "rookery/term.h"
#include "rookery/timer.h"
#include "sched/clock.h"
#include "sched/wheel.h"
#include "term/core/atom.h"
#include "term/core/check.h"

enum {
    MOST_TICKS_BEHIND = 100,
    RETRY_NS = 1000000 /* after a lack of memory */
};

typedef struct {
    rk__timer timer;
    rk_term from, to;
    rk_term term; /* if it is not an immediate, it lies in `message` */
    rk__message *message;
    int64_t due, period;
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
        if (timer_at(i)->message)
            rk__message_free(timer_at(i)->message);
    rk__slots_destroy(&table);
}

bool rk__timers_trim(void) {
    return rk__slots_trim(&table);
}

static void free_timer(message_timer *timer) {
    if (timer->message)
        rk__message_free(timer->message);
    timer->message = NULL;
    rk__slots_give(&table, timer->timer.id);
}

/* Missed ticks are made up for, but not so many that a long stall floods the receiver. */
static int64_t next_tick(const message_timer *timer) {
    int64_t excess = (rk_now() - timer->due) / timer->period - MOST_TICKS_BEHIND;
    return rk__later(timer->due + (excess > 0 ? excess * timer->period : 0), timer->period);
}

static void fire(rk__timer *fired) {
    message_timer *timer = RK_CONTAINER_OF(fired, message_timer, timer);
    rk_term to = rk__resolve(timer->to);
    rk_status status = RK_NOPROC;
    if (!rk__is_none(to) && timer->message && timer->period == 0) {
        rk__delivery delivery = {.message = timer->message};
        if ((delivery.to = rk__lock_pid(to, &delivery.state)))
            rk__delivery_commit(&delivery, timer->from);
        else
            rk__message_free(timer->message);
        timer->message = NULL;
    } else if (!rk__is_none(to)) {
        status = rk__post(timer->from, to, timer->term);
    }
    if (status == RK_NO_MEMORY) {
        rk__timer_repeat(fired, rk_now() + RETRY_NS);
    } else if (status == RK_OK && timer->period > 0) {
        rk__timer_repeat(fired, timer->due = next_tick(timer));
    } else {
        rk__timer_done(fired);
        free_timer(timer);
    }
}

static rk_term set(rk_proc *self, const char *function, int64_t due, int64_t period, rk_term to,
                   rk_term term) {
    if (!rk__is_local_pid(to) && !rk__is_atom(to))
        rk__bad_argument(function, "a local pid or a name", to);
    if (rk__is_none(term))
        rk__bad_argument(function, "a term", term);
    rk__message *message = NULL;
    if (rk__is_movable(term.bits) && !(message = rk__message_pack(term)))
        rk__fail_allocation(self);
    uint64_t id;
    rk_status status = rk__slots_take(&table, &id);
    if (status != RK_OK) {
        if (message)
            rk__message_free(message);
        if (status == RK_LIMIT)
            rk__fail("system_limit", "%s: there are already %zu timers", function, RK_SLOTS_MAX);
        rk__fail_allocation(self);
    }
    message_timer *timer = timer_at(rk__slot_index(id));
    timer->timer.id = id;
    timer->timer.fire = fire;
    timer->from = rk__pid_of(self);
    timer->to = to;
    timer->term = message ? message->term : term;
    timer->message = message;
    timer->due = due;
    timer->period = period;
    rk__timer_set(&timer->timer, due);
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
    if (!found || !rk__timer_cancel(&found->timer, id))
        return false;
    free_timer(found);
    return true;
}

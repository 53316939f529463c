/* delayed_signals.c: see delayed_signals.h. Only the scheduler's thread touches it. */
#include "process/signal/delayed_signals.h"

#include "process/host.h"
#include "process/lifecycle/exit.h"
#include "sched/choices.h"

#include <string.h>

enum {
    CAPACITY = 64
};

typedef struct {
    rk__signal_kind kind;
    rk_term from, receiver, ref;
    rk_term alias;        /* the reference of the alias that it was sent to, or RK_NONE */
    rk__message *message; /* its payload */
    uint64_t due;         /* the step before which it arrives */
} delayed_signal;

static struct {
    delayed_signal all[CAPACITY]; /* oldest first */
    size_t count;
    rk__site *site;
    uint64_t hold_one_in, longest; /* zero holds none */
    uint64_t step;
} delayed;

static uint64_t draw(uint64_t bound) {
    return rk__next_below(&delayed.site->random, bound);
}

void rk__delayed_signals_start(void) {
    delayed.site = rk__site_of(RK_CHOICE_hold_signal, "");
    delayed.hold_one_in = draw(4);
    delayed.longest = (uint64_t)2 << draw(6);
    delayed.step = 0;
}

void rk__delayed_signals_stop(void) {
    while (delayed.count > 0)
        rk__message_free(delayed.all[--delayed.count].message);
}

/* The index of the oldest signal between two processes, or `count`. */
static size_t oldest_between(rk_term from, rk_term to) {
    size_t at = 0;
    while (at < delayed.count &&
           !(rk__same(delayed.all[at].from, from) && rk__same(delayed.all[at].receiver, to)))
        at++;
    return at;
}

static void deliver(size_t at) {
    delayed_signal held = delayed.all[at];
    memmove(&delayed.all[at], &delayed.all[at + 1], (--delayed.count - at) * sizeof held);
    rk__word alias[] = {rk__header(RK_BOX_ALIAS, 2, 0), held.alias.bits, held.receiver.bits};
    rk__signal signal = {held.kind, held.from,
                         rk__is_none(held.alias) ? held.receiver : rk__boxed_at(alias), held.ref,
                         held.message->term};
    if (rk__signal_apply(&signal) == RK_NO_MEMORY) /* its sender can no longer be told */
        rk__kill_for_memory(held.receiver, false);
    rk__message_free(held.message);
}

static bool on_schedule(void) {
    const rk__task *task = rk__running_task();
    return task && !task->has_thread;
}

void rk__delayed_signals_flush(rk_term from, rk_term to) {
    if (on_schedule())
        rk__check_same_host(to);
    for (size_t at; on_schedule() && (at = oldest_between(from, to)) < delayed.count;)
        deliver(at);
}

static bool may_wait(const rk__signal *signal, rk_term receiver) {
    rk_proc *proc = rk__record_of(receiver);
    bool delayable = signal->kind == RK_SIGNAL_MESSAGE || signal->kind == RK_SIGNAL_DOWN ||
                     signal->kind == RK_SIGNAL_LINK_EXIT;
    return delayable && proc && rk__task_of(proc) != rk__running_task() &&
           !(rk__peek(proc) & RK_BOUNDED);
}

static uint64_t steps_to_hold(rk_term receiver) {
    bool holds = delayed.hold_one_in && draw(delayed.hold_one_in) == 0;
    uint64_t steps = rk__choose(delayed.site, holds ? 2 + draw(delayed.longest) : 0);
    if (steps > 0)
        rk__remark_on("to ", receiver);
    return steps;
}

bool rk__delayed_signals_takes(const rk__signal *signal) {
    bool aliased = rk__boxed_is(signal->to, RK_BOX_ALIAS);
    rk_term receiver = aliased ? rk__field(signal->to, 1) : signal->to;
    if (!on_schedule() || !rk__is_local_pid(receiver))
        return false;
    bool can_wait = may_wait(signal, receiver);
    uint64_t steps = can_wait ? steps_to_hold(receiver) : 0;
    bool behind = oldest_between(signal->from, receiver) < delayed.count;
    rk__message *message =
        can_wait && (behind || steps > 0) ? rk__message_pack(signal->payload) : NULL;
    if (!message) {
        rk__delayed_signals_flush(signal->from, receiver);
        return false;
    }
    rk__check_same_host(receiver);
    if (delayed.count == CAPACITY)
        deliver(0);
    delayed.all[delayed.count++] = (delayed_signal){signal->kind,
                                                    signal->from,
                                                    receiver,
                                                    signal->ref,
                                                    aliased ? rk__field(signal->to, 0) : RK_NONE,
                                                    message,
                                                    delayed.step + rk__min(steps, UINT32_MAX)};
    return true;
}

/* The index of the signal that is due first, of those that are behind none. There is a signal. */
static size_t next_to_arrive(void) {
    size_t next = 0;
    for (size_t at = 1; at < delayed.count; at++)
        if (delayed.all[at].due < delayed.all[next].due &&
            oldest_between(delayed.all[at].from, delayed.all[at].receiver) == at)
            next = at;
    return next;
}

bool rk__delayed_signals_step(bool idle) {
    size_t before = delayed.count;
    if (idle && delayed.count > 0)
        deliver(next_to_arrive());
    delayed.step += !idle;
    for (size_t at;
         !idle && delayed.count > 0 && delayed.all[at = next_to_arrive()].due <= delayed.step;)
        deliver(at);
    return delayed.count < before;
}

/* keeper.c: starts one worker at a time, on its own PE or, to isolate it, on a PE of the worker's
 * own. All the waiting that starting and stopping take is done here, and not by the coordinator. */
#include "skeleton/worker.h"

#include "process/lifecycle/spawn.h"
#include "rookery/link.h"
#include "rookery/pattern.h"
#include "rookery/pe.h"
#include "rookery/term.h"
#include "sched/sched.h"

/* How long a worker that was killed has to reach a yield point. */
#define GRACE RK_MILLIS(100)

/* Items are ordinary C, which expects the stack of a thread. Having its own, a worker that is stuck
 * holds up no other process either. */
#define WORKER_STACK ((size_t)8 << 20)

typedef struct {
    rk_term orders, coordinator;
    bool isolate;
    bool owns_pe;
    rk_pe pe;
    rk_term worker, monitor; /* `worker` is RK_NONE while there is none */
} keeper;

static void give_up_pe(rk_proc *self, keeper *me) {
    if (me->owns_pe)
        rk_worker_kill(self, me->pe);
    me->owns_pe = false;
}

/* Ends the worker. This allocates nothing, so no worker outlasts a keeper that has run out of
 * memory. */
static void dismiss(rk_proc *self, void *data) {
    keeper *me = data;
    if (!rk_is_none(me->worker))
        rk_kill(self, me->worker);
    give_up_pe(self, me);
}

static rk_status start_worker(rk_proc *self, keeper *me) {
    if (me->isolate && (!me->owns_pe || !rk_is_none(rk_pe_exit_reason(self, me->pe)))) {
        rk_status status = rk_worker_start(self, NULL, &me->pe);
        me->owns_pe = status == RK_OK;
        if (status != RK_OK)
            return status;
    }
    rk_spawn_options options = {
        .label = "job worker", .monitor = &me->monitor, .stack_size = WORKER_STACK};
    return rk_try_spawn_on(self, me->pe, rk__work, rk_tuple2(self, rk_self(self), me->orders),
                           &options, &me->worker);
}

/* A worker that is stuck in plain C goes with its PE, if it has one of its own. Otherwise it is
 * left to end at its next yield point. */
static void stop_worker(rk_proc *self, keeper *me) {
    rk_kill(self, me->worker);
    if (rk_expect(self, GRACE, "{'DOWN', %, _, _, _}", me->monitor))
        return;
    give_up_pe(self, me);
    rk_demonitor_flush(self, me->monitor);
}

/* The next message. Ends `self` if the message says that the coordinator has ended. */
static rk_term next_message(rk_proc *self, const keeper *me) {
    rk_term message = rk_receive(self, RK_FOREVER);
    if (!rk_match(self, message, "{'DOWN', _, _, %, _}", me->coordinator))
        return message;
    if (!rk_is_none(me->worker)) /* before the kill, so that reports show an orderly end */
        rk_send_exit(self, me->worker, rk_make(self, "shutdown"));
    rk_exit(self, rk_make(self, "normal"));
}

/* Returns the reason that the worker ended for. */
static rk_term watch_worker(rk_proc *self, keeper *me, bool *lost) {
    rk_term reason;
    if (!rk_match(self, next_message(self, me), "{'DOWN', %, _, _, %}", me->monitor, &reason)) {
        stop_worker(self, me);
        return rk_make(self, "timeout");
    }
    rk_term cause = rk_pe_exit_reason(self, me->pe);
    *lost = !rk_is_none(cause) && rk_match(self, reason, "noconnection");
    return *lost ? rk_make(self, "{pe_down, %, %}", me->pe, cause) : reason;
}

static void keep(rk_proc *self, rk_term arg) {
    keeper me = {.pe = rk_pe_self()};
    rk_assert_match(self, arg, "{%, %}", &me.orders, &me.isolate);
    me.coordinator = rk_element(me.orders, 0);
    rk_monitor(self, me.coordinator);
    RK_DEFER(self, dismiss, &me);
    for (;;) {
        bool lost = false;
        rk_term reason =
            start_worker(self, &me) == RK_OK ? watch_worker(self, &me, &lost) : rk_reason(self);
        me.worker = RK_NONE;
        rk_send(self, me.coordinator,
                rk_make(self, "{ended, %, %, %}", rk_self(self), lost, reason));
        while (!rk_match(self, next_message(self, &me), "again")) {
            /* a `stop` that came too late */
        }
    }
}

rk_term rk__keeper_start(rk_proc *self, rk_term orders, bool isolate) {
    return rk__spawn_private(self, keep, rk_make(self, "{%, %}", orders, isolate),
                             &(rk_spawn_options){.label = "job keeper"});
}

size_t rk__core_count(void) {
    return rk__sched_count().schedulers;
}

rk_term rk__start_keepers(rk_proc *self, rk_term arg) {
    rk_term orders, keepers = RK_NIL;
    bool isolate;
    size_t workers, most;
    rk_assert_match(self, arg, "{%, %, %, %}", &orders, &isolate, &workers, &most);
    for (size_t left = rk__min(workers ? workers : rk__core_count(), most); left > 0; left--)
        keepers = rk_cons(self, rk__keeper_start(self, orders, isolate), keepers);
    return keepers;
}
RK_REGISTER(rk__start_keepers);

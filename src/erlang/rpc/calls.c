/* calls.c: each call has a process from the start, since its caller is told the pid. That process
 * waits until `rex` gives it one of the `max_calls` turns.
 *
 * A job is `{How, Module, Function, Args}`. How says where the result goes: `{erpc, Ref}` into the
 * exit reason, `{reply, From}` and `{rex, Pid}` into a message, and `none` nowhere.
 */
#include "erlang/rpc/calls.h"

#include "erlang/settings.h"
#include "erlang/signal/post.h"
#include "platform/lock.h"
#include "process/label.h"
#include "process/lifecycle/spawn.h"
#include "process/signal/signal.h"
#include "rookery.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/options.h"
#include "term/core/status.h"

#include <stdio.h>

static struct {
    RK_MUTEX(RK_RANK_ERLANG_CALLS) mutex;
    rk_term rex;
    rk__table abandoned; /* has the pid of every call, with 1 once its caller has gone */
} calls;

/* Exports: {Module, Function, Arity} => the function's address */

static bool atom_of(const char *name, rk_term *atom) {
    return name && rk_try_atom(name, strlen(name), atom) == RK_OK;
}

rk_status rk__exports_table(rk_proc *self, const rk_export *exports, rk_term *table) {
    rk_term map = rk_map_new(self), module, function;
    for (const rk_export *at = exports; at && (at->fn || at->module || at->function); at++) {
        RK_CHECK_RESERVED(rk_export, at);
        if (!at->fn || !atom_of(at->module, &module) || !atom_of(at->function, &function))
            return rk__refusef(self, RK_INVALID, "export %td lacks a sound name or a function",
                               at - exports + 1);
        rk_term key = rk_make(self, "{%, %, %}", module, function, at->arity);
        if (!rk_is_none(rk_map_get(map, key)))
            return rk__refusef(self, RK_INVALID, "%s:%s/%u is exported twice", at->module,
                               at->function, at->arity);
        map = rk_map_put(self, map, key, rk_uint(self, (uintptr_t)at->fn));
    }
    *table = rk_freeze(self, map);
    return RK_OK;
}

static rk_export_fn *exported(rk_proc *self, rk_term module, rk_term function, rk_term args) {
    size_t arity = 0;
    for (; rk__is_cons(args); args = rk__tail(args))
        arity++;
    rk_term address =
        rk_map_get(rk__settings.exports, rk_make(self, "{%, %, %}", module, function, arity));
    return rk_is_nil(args) && !rk_is_none(address) ? (rk_export_fn *)rk_uint_value(address) : NULL;
}

/* The table of calls */

void rk__calls_open(rk_term rex) {
    rk__mutex_lock(&calls.mutex);
    calls.rex = rex;
    rk__mutex_unlock(&calls.mutex);
}

static bool enter(rk_term pid) {
    const rk_node_options *options = &rk__settings.options;
    rk__mutex_lock(&calls.mutex);
    size_t count = calls.abandoned.count;
    bool entered =
        !rk__is_none(calls.rex) &&
        (count < options->max_calls || count - options->max_calls < options->max_waiting_calls) &&
        rk__table_insert(&calls.abandoned, pid.bits);
    rk__mutex_unlock(&calls.mutex);
    return entered;
}

static void leave(rk_term pid) {
    rk__mutex_lock(&calls.mutex);
    rk__entry *entry = rk__table_find(&calls.abandoned, pid.bits);
    if (entry)
        rk__table_remove(&calls.abandoned, entry);
    rk__mutex_unlock(&calls.mutex);
}

void rk__call_abandon(rk_term pid) {
    rk__mutex_lock(&calls.mutex);
    rk__entry *entry = rk__table_find(&calls.abandoned, pid.bits);
    bool is_news = entry && !entry->value;
    if (is_news)
        entry->value = 1;
    rk__mutex_unlock(&calls.mutex);
    if (is_news)
        rk__post_surely(pid, RK_ATOM(caller_gone));
}

bool rk_caller_gone(rk_proc *self) {
    rk__mutex_lock(&calls.mutex);
    const rk__entry *entry = rk__table_find(&calls.abandoned, rk_self(self).bits);
    bool gone = entry && entry->value;
    rk__mutex_unlock(&calls.mutex);
    return gone;
}

void rk__call_release(rk_term pid) {
    rk__mutex_lock(&calls.mutex);
    rk_term rex = calls.rex;
    rk__mutex_unlock(&calls.mutex);
    if (!rk__is_none(rex))
        rk__post_surely(rex, RK_LOCAL_TUPLE(2, RK_ATOM(ready), pid));
}

/* The process of a call */

static void answer(rk_proc *self, rk_term how, rk_term result) {
    rk_term to;
    if (rk_match(self, how, "{reply, %}", &to))
        rk_reply(self, to, result);
    else if (rk_match(self, how, "{rex, %}", &to))
        rk_send(self, to, rk_make(self, "{rex, %}", result));
}

static void label_as(rk_proc *self, rk_term module, rk_term function, size_t arity) {
    char label[2 * RK_LABEL_SIZE]; /* so that it is rk_set_label that cuts it, between characters */
    (void)snprintf(label, sizeof label, "%s:%s/%zu", rk_atom_name(module), rk_atom_name(function),
                   arity);
    rk_set_label(self, label);
}

static void exported_call(rk_proc *self, rk_term job) {
    rk_term how, module, function, args, ref;
    rk_assert_match(self, job, "{%, %, %, %}", &how, &module, &function, &args);
    if (!rk_expect(self, RK_FOREVER, "'$turn'") || rk_caller_gone(self))
        return;
    bool is_erpc = rk_match(self, how, "{erpc, %}", &ref);
    rk_export_fn *fn = exported(self, module, function, args);
    if (!fn) {
        rk_term stack = rk_make(self, "[{%, %, %, []}]", module, function, args);
        rk_exit(self, is_erpc ? rk_make(self, "{%, error, undef, %}", ref, stack)
                              : rk_make(self, "{undef, %}", stack));
    }
    label_as(self, module, function, rk_length(args));
    rk_term result = fn(self, args);
    if (rk_is_none(result))
        rk__fail("bad_return_value", "%s:%s returned RK_NONE", rk_atom_name(module),
                 rk_atom_name(function));
    if (is_erpc)
        rk_exit(self, rk_make(self, "{%, return, %}", ref, result));
    answer(self, how, result);
    if (rk_is_tuple(how)) /* rex answers for a call that ends in any other way */
        rk_exit(self, rk_make(self, "{shutdown, answered}"));
}

static bool spawn_job(rk_proc *self, rk_term job, rk_term *pid) {
    if (rk__try_spawn_private(self, exported_call, job, NULL, pid) != RK_OK)
        return false;
    if (enter(*pid))
        return true;
    rk_kill(self, *pid);
    return false;
}

bool rk__call_spawn(rk_proc *self, rk_term module, rk_term function, rk_term args, rk_term *result,
                    bool *is_call) {
    rk_term asked = rk_tuple3(self, module, function, args), how = rk_make(self, "none"), ref;
    *is_call = rk_match(self, asked, "{erpc, execute_call, [%, %, %, %]}", &ref, &module, &function,
                        &args);
    if (*is_call)
        how = rk_make(self, "{erpc, %}", ref);
    else
        (void)rk_match(self, asked, "{erpc, execute_cast, [%, %, %]}", &module, &function, &args);
    if (spawn_job(self, rk_tuple4(self, how, module, function, args), result))
        return true;
    *result = RK_ATOM(system_limit);
    return false;
}

/* rex */

typedef struct {
    rk_term jobs;         /* Pid => {How, the monitor of its caller or `none`, HasTurn} */
    rk_term callers;      /* such a monitor => Pid */
    rk_term next, latest; /* the pids that wait: the first in order, and the rest in reverse */
    size_t running;
} desk;

static void give_turns(rk_proc *self, desk *state) {
    while (state->running < rk__settings.options.max_calls) {
        if (rk_is_nil(state->next)) {
            state->next = rk_reverse(self, state->latest);
            state->latest = RK_NIL;
        }
        rk_term pid = RK_NONE;
        if (!rk_list_next(&state->next, &pid))
            return;
        rk_term job = rk_map_get(state->jobs, pid);
        if (rk_is_none(job))
            continue;
        state->jobs =
            rk_map_put(self, state->jobs, pid, rk_set_element(self, job, 2, rk_bool(true)));
        state->running++;
        rk_send(self, pid, rk_make(self, "'$turn'"));
    }
}

static void line_up(rk_proc *self, desk *state, rk_term pid, rk_term how, rk_term caller) {
    rk_term watch = rk_is_pid(caller) ? rk_monitor(self, caller) : rk_make(self, "none");
    if (rk_is_pid(caller))
        state->callers = rk_map_put(self, state->callers, watch, pid);
    rk_monitor(self, pid);
    state->jobs = rk_map_put(self, state->jobs, pid, rk_tuple3(self, how, watch, rk_bool(false)));
    state->latest = rk_cons(self, pid, state->latest);
}

/* rex must not wait for a slow node, nor fail for a reason that cannot be sent. */
static void report_failure(rk_proc *self, rk_term failure) {
    rk_term how = rk_element(failure, 0), reason = rk_element(failure, 1), bytes;
    if (rk_encode(self, reason, &bytes) != RK_OK)
        reason = rk_tuple2(self, RK_ATOM(badarg), rk_reason(self));
    answer(self, how, rk_make(self, "{badrpc, {'EXIT', %}}", reason));
}

static void fail_call(rk_proc *self, rk_term how, rk_term reason) {
    if (rk_is_tuple(how) &&
        rk__try_spawn_private(self, report_failure, rk_tuple2(self, how, reason), NULL, NULL) !=
            RK_OK)
        rk_log(self, RK_LOG_WARNING, RK_NONE, "a caller cannot be told that its call has failed");
}

static void on_down(rk_proc *self, desk *state, rk_term ref, rk_term pid, rk_term reason) {
    rk_term waiting = rk_map_get(state->callers, ref), how, watch;
    bool had_turn;
    if (!rk_is_none(waiting)) {
        rk__call_abandon(waiting);
    } else if (rk_match(self, rk_map_get(state->jobs, pid), "{%, %, %}", &how, &watch, &had_turn)) {
        leave(pid);
        state->running -= had_turn;
        state->jobs = rk_map_remove(self, state->jobs, pid);
        state->callers = rk_map_remove(self, state->callers, watch);
        if (rk_is_ref(watch) && rk_demonitor(self, watch) &&
            !rk_match(self, reason, "{shutdown, answered}"))
            fail_call(self, how, reason);
    }
}

static void on_request(rk_proc *self, desk *state, rk_term how, rk_term caller, rk_term request) {
    rk_term kind, module, function, args, pid;
    if (!rk_match(self, request, "{%, %, %, %, _}", &kind, &module, &function, &args))
        fail_call(self, how, rk_make(self, "{unknown_request, %}", request));
    else if (spawn_job(self, rk_tuple4(self, how, module, function, args), &pid))
        line_up(self, state, pid, how, caller);
    else
        fail_call(self, how, RK_ATOM(system_limit));
}

static void on_message(rk_proc *self, desk *state, rk_term message) {
    rk_term pid, ref, body, none = rk_make(self, "none");
    if (rk_match(self, message, "{ready, %}", &pid) && rk__is_local_pid(pid))
        line_up(self, state, pid, none, RK_NONE);
    else if (rk_match(self, message, "{'DOWN', %, process, %, %}", &ref, &pid, &body))
        on_down(self, state, ref, pid, body);
    else if (rk_match(self, message, "{'$gen_call', {%, _}, %}", &pid, &body) && rk_is_pid(pid))
        on_request(self, state, rk_make(self, "{reply, %}", rk_element(message, 1)), pid, body);
    else if (rk_match(self, message, "{'$gen_cast', %}", &body))
        on_request(self, state, none, RK_NONE, body);
    else if (rk_match(self, message, "{%, %}", &pid, &body) && rk_is_pid(pid))
        on_request(self, state, rk_make(self, "{rex, %}", pid), pid, body);
}

/* Calls end with the node, whose table of exports they read. */
static void close_desk(rk_proc *self, void *unused) {
    (void)unused;
    rk__mutex_lock(&calls.mutex);
    rk__table left = calls.abandoned;
    calls.abandoned = (rk__table){0};
    calls.rex = RK_NONE;
    rk__mutex_unlock(&calls.mutex);
    for (rk__entry *entry = NULL; (entry = rk__table_next(&left, entry));)
        rk_kill(self, rk__term(entry->key));
    rk__table_clear(&left);
}

void rk__rex(rk_proc *self, rk_term unused) {
    (void)unused;
    RK_DEFER(self, close_desk, NULL);
    desk state = {rk_map_new(self), rk_map_new(self), RK_NIL, RK_NIL, 0};
    for (;;) {
        on_message(self, &state, rk_receive(self, RK_FOREVER));
        give_turns(self, &state);
    }
}

/* calls.c: each call has a process from the start, since its caller is told the pid. That process
 * waits until it has one of the `max_calls` turns.
 *
 * A job is `{How, Module, Function, Args, Caller}`. How says where the result goes: `{erpc, Ref}`
 * into the exit reason, `{reply, From}` and `{rex, Pid}` into a message, and `none` nowhere. Caller
 * is as in rk__call.
 */
#include "erlang/rpc/calls.h"

#include "erlang/rpc/builtins.h"
#include "erlang/settings.h"
#include "process/label.h"
#include "process/lifecycle/spawn.h"
#include "rookery.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/options.h"
#include "term/core/status.h"

#include <stdio.h>

static rk__call_handler *fallback;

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

void rk__calls_fall_back_on(rk__call_handler *handler) {
    fallback = handler;
}

/* The process of a call */

void rk__call_answer(rk_proc *self, rk_term how, rk_term result) {
    rk_term to;
    if (rk_match(self, how, "{reply, %}", &to))
        rk_reply(self, to, result);
    else if (rk_match(self, how, "{rex, %}", &to))
        rk_send(self, to, rk_make(self, "{rex, %}", result));
}

/* Copies at most a label's worth of the name of `atom`, and then `separator`. */
static char *put_name(char *to, rk_term atom, char separator) {
    const char *name = rk_atom_name(atom);
    to = mempcpy(to, name, strnlen(name, RK_LABEL_SIZE));
    *to = separator;
    return to + 1;
}

/* It is rk_set_label that cuts the label, between characters. Most calls are spared snprintf, which
 * would take a tenth of a brief one's time. */
void rk__call_label(rk_proc *self, rk_term module, rk_term function, size_t arity) {
    char label[2 * (RK_LABEL_SIZE + 1) + sizeof "18446744073709551615"];
    char *end = put_name(put_name(label, module, ':'), function, '/');
    if (arity < 10)
        memcpy(end, (char[]){(char)('0' + arity), '\0'}, 2);
    else
        (void)snprintf(end, (size_t)(label + sizeof label - end), "%zu", arity);
    rk_set_label(self, label);
}

/* Runs the function that `call` names, and returns as an rk__call_handler does. */
static rk_term apply(rk_proc *self, rk__call *call) {
    rk_export_fn *fn = exported(self, call->module, call->function, call->args);
    if (!fn) {
        rk__call_handler *handler = rk__builtin(call->module, call->function, call->args);
        handler = handler ? handler : fallback;
        return handler ? handler(self, call) : RK_NONE;
    }
    rk__call_label(self, call->module, call->function, rk_length(call->args));
    rk_term result = fn(self, call->args);
    if (rk_is_none(result))
        rk__fail("bad_return_value", "%s:%s returned RK_NONE", rk_atom_name(call->module),
                 rk_atom_name(call->function));
    return result;
}

static void exported_call(rk_proc *self, rk_term job) {
    rk_term how, ref;
    rk__call call = {0};
    rk_assert_match(self, job, "{%, %, %, %, %}", &how, &call.module, &call.function, &call.args,
                    &call.caller);
    if (!rk_expect(self, RK_FOREVER, "'$turn'") || rk_caller_gone(self))
        return;
    self->mutator.message = RK_NONE; /* or a crash report would show it as the last message */
    bool is_erpc = rk_match(self, how, "{erpc, %}", &ref);
    rk_term result = apply(self, &call);
    if (rk_is_none(result)) {
        rk_term error = rk_is_none(call.error) ? rk_make(self, "undef") : call.error;
        rk_term stack = rk_make(self, "[{%, %, %, []}]", call.module, call.function, call.args);
        rk_exit(self, is_erpc ? rk_make(self, "{%, error, %, %}", ref, error, stack)
                              : rk_tuple2(self, error, stack));
    }
    if (is_erpc)
        rk_exit(self, rk_make(self, "{%, return, %}", ref, result));
    rk__call_answer(self, how, result);
    if (rk_is_tuple(how)) /* rex answers for a call that ends in any other way */
        rk_exit(self, rk_make(self, "{shutdown, answered}"));
}

/* Tools must get their answers even while the exported functions have every turn. */
static bool needs_turn(rk_proc *self, rk_term job) {
    rk_term module = rk__field(job, 1), function = rk__field(job, 2), args = rk__field(job, 3);
    return !rk__builtin(module, function, args) || exported(self, module, function, args);
}

bool rk__call_start(rk_proc *self, rk_term job, rk_term *pid) {
    if (rk__try_spawn_private(self, exported_call, job, NULL, pid) != RK_OK)
        return false;
    if (rk__call_enter(*pid, needs_turn(self, job)))
        return true;
    rk_kill(self, *pid);
    return false;
}

bool rk__call_spawn(rk_proc *self, rk_term caller, rk_term module, rk_term function, rk_term args,
                    rk_term *result, bool *is_call) {
    rk_term asked = rk_tuple3(self, module, function, args), how = rk_make(self, "none"), ref;
    *is_call = rk_match(self, asked, "{erpc, execute_call, [%, %, %, %]}", &ref, &module, &function,
                        &args);
    if (*is_call)
        how = rk_make(self, "{erpc, %}", ref);
    else
        (void)rk_match(self, asked, "{erpc, execute_cast, [%, %, %]}", &module, &function, &args);
    if (rk__call_start(self, rk_make(self, "{%, %, %, %, %}", how, module, function, args, caller),
                       result))
        return true;
    *result = RK_ATOM(system_limit);
    return false;
}

/* state.c: see state.h. Only an Erlang node can call a fun, so the state makes a round trip. */
#include "behaviour/state.h"

#include "behaviour/server.h"
#include "process/label.h"
#include "process/lifecycle/spawn.h"
#include "process/wait.h"
#include "rookery/pattern.h"
#include "term/core/atom.h"
#include "term/core/data.h"

#include <stdio.h>
#include <string.h>

/* The server does nothing else meanwhile, so a fun that never returns must not hold it for good. */
#define TIME_TO_APPLY RK_SECONDS(30)

static rk_term or_undefined(rk_term term) {
    return rk__is_none(term) ? RK_ATOM(undefined) : term;
}

rk_term rk__state_as_term(rk_proc *self, const rk_server *kind, void *state) {
    const rk_term *terms = state;
    if (kind->get_state)
        return or_undefined(kind->get_state(self, state));
    if (kind->state_size == 0)
        return or_undefined(*terms);
    rk__word *tuple = rk__alloc_boxed(self, RK_BOX_TUPLE, kind->state_terms, 0);
    for (size_t i = 0; i < kind->state_terms; i++)
        tuple[1 + i] = or_undefined(terms[i]).bits;
    return rk__boxed_at(tuple);
}

/* An Erlang string: a list of the bytes of `text`. */
static rk_term string(rk_proc *self, const char *text) {
    rk_term list = RK_NIL;
    for (size_t i = strlen(text); i-- > 0;)
        list = rk_cons(self, rk__small((uint8_t)text[i]), list);
    return list;
}

rk_term rk__state_as_status(rk_proc *self, const rk_server *kind, void *state, rk_term parent,
                            bool suspended) {
    char name[RK_LABEL_SIZE], header[2 * RK_LABEL_SIZE];
    rk__describe(rk__pid_of(self), true, name);
    (void)snprintf(header, sizeof header, "Status for generic server %s", name);
    rk_term mode = suspended ? rk_make(self, "suspended") : rk_make(self, "running");
    rk_term report = rk_make(
        self, "[{header, %}, {data, [{%, %}, {%, %}, {%, []}]}, {data, [{%, %}]}]",
        string(self, header), string(self, "Status"), mode, string(self, "Parent"), parent,
        string(self, "Logged events"), string(self, "State"), rk__state_as_term(self, kind, state));
    return rk_make(self, "{status, %, {module, gen_server}, [[], %, %, [], %]}", rk__pid_of(self),
                   mode, parent, report);
}

/* Ends with `{shutdown, {ok, New}}`, or `{shutdown, {error, Reason}}`. It is a process of its own,
 * since a state that cannot be sent ends its sender. The list around the state tells a result from
 * what `rex` makes of an exception. */
static void apply_on_node(rk_proc *self, rk_term order) {
    rk_term node, fun, old, reply, value;
    rk_assert_match(self, order, "{%, %, %}", &node, &fun, &old);
    if (rk_call(self, rk_make(self, "{rex, %}", node),
                rk_make(self, "{call, lists, map, [%, [%]], user}", fun, old), TIME_TO_APPLY,
                &reply) != RK_OK)
        value = rk_make(self, "{exit, %}", rk_reason(self));
    else if (rk_match(self, reply, "[%]", &value))
        rk_exit(self, rk_make(self, "{shutdown, {ok, %}}", value));
    else if (rk_match(self, reply, "{badrpc, {'EXIT', {%, [_ | _]}}}", &value))
        value = rk_make(self, "{error, %}", value);
    else if (rk_match(self, reply, "{badrpc, {'EXIT', %}}", &value))
        value = rk_make(self, "{exit, %}", value);
    else
        value = rk_make(self, "{throw, %}", reply);
    rk_exit(self, rk_make(self, "{shutdown, {error, %}}", value));
}

/* Stores the new state, or else `{Class, Reason}`. */
static bool apply(rk_proc *self, rk_term order, rk_term *outcome) {
    rk_term ref, reason;
    if (rk__try_spawn_private(self, apply_on_node, order, &(rk_spawn_options){.monitor = &ref},
                              NULL) != RK_OK)
        reason = rk_reason(self);
    else if (rk__await_down(self, ref, RK_NEVER, &reason) != RK_OK)
        reason = RK_ATOM(cancelled);
    rk__heed_kill(self);
    if (rk_match(self, reason, "{shutdown, {ok, %}}", outcome))
        return true;
    if (!rk_match(self, reason, "{shutdown, {error, %}}", outcome))
        *outcome = rk_make(self, "{exit, %}", reason);
    return false;
}

/* A field that showed as `undefined`, and still is, stays as it was: it may be RK_NONE. */
static void store(rk_term *field, rk_term value) {
    if (!rk__same(or_undefined(*field), value))
        *field = value;
}

static bool adopt(rk_proc *self, const rk_server *kind, void *state, rk_term term) {
    if (kind->set_state)
        return kind->set_state(self, term, state);
    if (kind->state_size == 0) {
        store(state, term);
        return true;
    }
    if (!rk__is_tuple_of(term, kind->state_terms))
        return false;
    for (size_t i = 0; i < kind->state_terms; i++)
        store((rk_term *)state + i, rk__field(term, i));
    return true;
}

rk_term rk__state_replace(rk_proc *self, const rk_server *kind, void *state, rk_term fun,
                          rk_term node) {
    rk_term outcome;
    if (kind->get_state && !kind->set_state) {
        outcome = rk_make(self, "{error, no_set_state}");
    } else if (!rk_is_fun(fun) || !rk__is_atom(node)) {
        outcome = rk_make(self, "{error, {badfun, %}}", fun);
    } else if (apply(self, rk_tuple3(self, node, fun, rk__state_as_term(self, kind, state)),
                     &outcome)) {
        if (adopt(self, kind, state, outcome))
            return rk_tuple2(self, RK_ATOM(ok), rk__state_as_term(self, kind, state));
        outcome = rk_make(self, "{error, {bad_state, %}}", outcome);
    }
    return rk_make(self, "{error, {callback_failed, {gen_server, system_replace_state}, %}}",
                   outcome);
}

/* call.c: a call runs a library's function, and then each one that is scheduled after it.
 *
 * The arguments stay in the heap of the call's process, which is not collected meanwhile. What the
 * library builds lies in its environment, and only the result is copied out.
 */
#include "call.h"

#include "env.h"
#include "library.h"
#include "messages.h"
#include "processes.h"
#include "resources.h"
#include "vm.h"

/* Between two steps, an environment sheds its garbage once it has grown by this much, and by twice
 * what it kept the last time. */
#define LEAST_GARBAGE ((size_t)1 << 20)

enum {
    WHOLE_SLICE = 100
};

/* Steps */

int enif_consume_timeslice(ErlNifEnv *env, int percent) {
    if (env->slice_used < WHOLE_SLICE)
        env->slice_used += percent < 1 ? 1 : percent > WHOLE_SLICE ? WHOLE_SLICE : percent;
    return env->slice_used >= WHOLE_SLICE;
}

ERL_NIF_TERM enif_schedule_nif(ErlNifEnv *env, const char *fun_name, int flags,
                               rk__nif_function *fp, int argc, const ERL_NIF_TERM argv[]) {
    if (strlen(fun_name) > RK_ATOM_MAX_CHARACTERS || flags < 0 ||
        flags > ERL_NIF_DIRTY_JOB_IO_BOUND || argc < 0)
        return enif_make_badarg(env);
    rk_term args = rk__term(enif_make_tuple_from_array(env, argv, (unsigned)argc));
    env->next = (rk__nif_step){fp, (unsigned)flags, args};
    return RK_NIF_NO_VALUE;
}

static rk_term run_step(rk_proc *self, ErlNifEnv *env) {
    rk__nif_step step = env->next;
    env->next = (rk__nif_step){0};
    env->slice_used = 0;
    if (!rk__nif_function_begins(env->library))
        rk_exit(self, RK_ATOM(shutdown));
    rk__nif_enter(self, env, step.flags);
    ERL_NIF_TERM result =
        step.function(env, (int)rk__field_count(step.args), rk__address(step.args) + 1);
    rk__nif_function_ends(env->library);
    rk__nif_leave(env);
    return rk__term(result);
}

static size_t size_of(ErlNifEnv *env) {
    return rk__heap_size(rk__mutator_of(rk__nif_heap(env)));
}

/* Only the arguments of the next step may be used from here on, as in the VM. */
static void shed_garbage(ErlNifEnv *env) {
    ErlNifEnv *aside = enif_alloc_env();
    ERL_NIF_TERM kept = enif_make_copy(aside, env->next.args.bits);
    enif_clear_env(env);
    env->next.args = rk__term(enif_make_copy(env, kept));
    enif_free_env(aside);
}

/* Returns the result of the last step, or RK_NONE if that raised an exception. */
static rk_term run_steps(rk_proc *self, ErlNifEnv *env) {
    for (size_t limit = LEAST_GARBAGE;;) {
        rk_term result = run_step(self, env);
        if (!rk__is_none(env->exception))
            return RK_NONE;
        if (!env->next.function)
            return rk__is_none(result) ? rk__term(enif_make_badarg(env)) : result;
        if (size_of(env) > limit) {
            shed_garbage(env);
            limit = 3 * size_of(env) + LEAST_GARBAGE;
        }
        rk_yield(self);
        if (rk_caller_gone(self))
            rk_exit(self, RK_ATOM(caller_gone));
    }
}

/* Resources that cross */

static void take_argument(rk__nif_resource *resource, void *env) {
    rk__nif_env_own(resource, env);
    rk__nif_hold(resource, &((ErlNifEnv *)env)->caller);
}

static void warn_if_stale(rk_proc *self, const rk__call *call) {
    RK_FOR_EACH(argument, call->args) {
        if (rk__nif_is_stale(argument))
            rk_log(self, RK_LOG_WARNING,
                   rk_make(self, "#{caller => %, resource => %}", call->caller, argument),
                   "the call was given a resource that is gone: no process held it any more (see "
                   "--linger and rookery_nif:keep/1), or this node has been restarted");
    }
}

/* Calls */

static void close_env(rk_proc *self, void *env) {
    rk__nif_env_close(env);
}

/* Returns a copy of the result, or of the reason of an exception. */
static rk__message *run(rk_proc *self, rk_term caller, rk__nif_library *library,
                        const ErlNifFunc *function, rk_term args, bool *has_raised) {
    ErlNifEnv env;
    rk__nif_env_open(&env, library);
    RK_DEFER(self, close_env, &env);
    env.caller = caller;
    if (rk__nif_heap_has_resource(self))
        rk__nif_each_resource(args, take_argument, &env);
    rk__pause_collection(self);
    env.next = (rk__nif_step){function->fptr, function->flags,
                              rk_tuple_from_list(rk__nif_heap(&env), args)};
    rk_term result = run_steps(self, &env);
    *has_raised = rk__is_none(result);
    rk__message *outcome = rk__nif_surely(rk__message_pack(*has_raised ? env.exception : result));
    rk__resume_collection(self);
    rk__nif_each_resource_in(outcome, rk__nif_hold, &caller);
    return outcome;
}

static rk_term call_library(rk_proc *self, rk__call *call, rk_term caller, rk__nif_library *library,
                            const ErlNifFunc *function) {
    rk__call_label(self, call->module, call->function, function->arity);
    rk__nif_note_caller(caller);
    bool has_raised;
    rk_term term =
        rk__message_open(self, run(self, caller, library, function, call->args, &has_raised));
    rk__nif_await_courier(self); /* the library may know that one of its threads has sent */
    if (!has_raised)
        return term;
    warn_if_stale(self, call);
    call->error = term;
    return RK_NONE;
}

static rk_term call_own_module(rk_proc *self, const rk__call *call, rk_term caller) {
    rk_term asked = rk_tuple2(self, call->function, call->args), term;
    bool keeps = rk_match(self, asked, "{keep, [%]}", &term);
    if (keeps || rk_match(self, asked, "{release, [%]}", &term)) {
        rk__nif_each_resource(term, keeps ? rk__nif_hold : rk__nif_let_go, &caller);
        return RK_ATOM(ok);
    }
    if (rk_match(self, asked, "{info, []}"))
        return rk_make(self, "#{resources => %, held => %, watched => %}", rk__nif_resource_count(),
                       rk__nif_held_by(caller), rk__nif_watched_count());
    return RK_NONE;
}

/* A caller that cannot be watched has the call's own process stand in for it. */
rk_term rk__nif_serve(rk_proc *self, rk__call *call) {
    rk_term caller = rk_is_pid(call->caller) ? call->caller : rk_self(self);
    unsigned arity;
    if (!enif_get_list_length(NULL, call->args.bits, &arity))
        return RK_NONE;
    rk__nif_library *library;
    const ErlNifFunc *function = rk__nif_find(call->module, call->function, arity, &library);
    if (function)
        return call_library(self, call, caller, library, function);
    return rk_match(self, call->module, "rookery_nif") ? call_own_module(self, call, caller)
                                                       : RK_NONE;
}

/* env.c: environments, and the exceptions that are pending in them. */
#include "env.h"

#include "heap/state.h"

/* A heap's blocks are from an eighth to a quarter of this. */
#define HEAP_BUDGET (16 * RK_KIB)

/* Only functions that never yield, and are not inlined into ones that do, use this. */
static _Thread_local ErlNifEnv *entered;

static void open_heap(ErlNifEnv *env) {
    rk_proc *heap = rk__nif_heap(env);
    if (!rk__heap_configure(heap,
                            &(rk_heap_options){.min_size = HEAP_BUDGET, .max_size = SIZE_MAX}))
        rk__nif_fatal("out of memory");
    rk__heap_of(heap)->state->paused = 1;
}

void rk__nif_env_open(ErlNifEnv *env, struct rk__nif_library *library) {
    *env = (ErlNifEnv){.library = library};
    open_heap(env);
}

void rk__nif_env_close(ErlNifEnv *env) {
    for (rk__entry *entry = NULL; (entry = rk__table_next(&env->resources, entry));)
        enif_release_resource(((rk__nif_resource *)entry->key)->object);
    rk__table_clear(&env->resources);
    rk__heap_free(rk__nif_heap(env));
}

void rk__nif_env_own(rk__nif_resource *resource, void *env) {
    rk__table *owned = &((ErlNifEnv *)env)->resources;
    if (!rk__table_find(owned, (uintptr_t)resource) && rk__nif_own(resource))
        rk__nif_surely(rk__table_insert(owned, (uintptr_t)resource));
}

ErlNifEnv *enif_alloc_env(void) {
    ErlNifEnv *env = rk__nif_surely(aligned_alloc(_Alignof(ErlNifEnv), sizeof *env));
    rk__nif_env_open(env, NULL);
    return env;
}

void enif_free_env(ErlNifEnv *env) {
    rk__nif_env_close(env);
    free(env);
}

void enif_clear_env(ErlNifEnv *env) {
    rk__nif_env_close(env);
    env->exception = RK_NONE;
    open_heap(env);
}

rk_term rk__nif_env_receive(ErlNifEnv *env, rk__message *message) {
    rk__nif_each_resource_in(message, rk__nif_env_own, env);
    return rk__message_open(rk__nif_heap(env), message);
}

ERL_NIF_TERM enif_make_copy(ErlNifEnv *dst_env, ERL_NIF_TERM src_term) {
    rk_term term = rk__term(src_term), copy;
    if (!rk__copy_in_quickly(rk__nif_heap(dst_env), term, &copy))
        copy = rk__nif_env_receive(dst_env, rk__nif_surely(rk__message_pack(term)));
    return copy.bits;
}

size_t enif_term_size(ERL_NIF_TERM term) {
    rk__copy_plan plan;
    if (!rk__copy_plan_make(&plan, rk__term(term)))
        rk__nif_fatal("out of memory");
    rk__copy_plan_free(&plan);
    return plan.words * sizeof(rk__word);
}

/* Running a library's code */

static RK_NOINLINE void set_entered(ErlNifEnv *env) {
    entered = env;
}

RK_NOINLINE ErlNifEnv *rk__nif_entered(void) {
    return entered;
}

/* The runtime ends a process that runs out of memory, or sends what Erlang cannot hold. In the
 * middle of a library's code, that would leave its locks taken and its state half changed. */
static void refuse_to_end(rk_proc *self, void *unused) {
    (void)unused;
    char reason[512];
    rk_format(reason, sizeof reason, self->exit_reason);
    rk__nif_fatal("the library cannot go on after %s", reason);
}

void rk__nif_enter(rk_proc *self, ErlNifEnv *env, unsigned flags) {
    (flags ? rk_blocking_begin : rk_no_yield_begin)(self);
    rk_cleanup_push(self, refuse_to_end, NULL);
    env->process = self;
    env->flags = flags;
    set_entered(env);
}

void rk__nif_leave(ErlNifEnv *env) {
    set_entered(NULL);
    rk_cleanup_pop(env->process, false);
    (env->flags ? rk_blocking_end : rk_no_yield_end)(env->process);
}

int enif_thread_type(void) {
    const ErlNifEnv *env = rk__nif_entered();
    if (!env)
        return ERL_NIF_THR_UNDEFINED;
    if (env->flags == ERL_NIF_DIRTY_JOB_CPU_BOUND)
        return ERL_NIF_THR_DIRTY_CPU_SCHEDULER;
    return env->flags ? ERL_NIF_THR_DIRTY_IO_SCHEDULER : ERL_NIF_THR_NORMAL_SCHEDULER;
}

/* Exceptions */

ERL_NIF_TERM enif_raise_exception(ErlNifEnv *env, ERL_NIF_TERM reason) {
    env->exception = reason == RK_NIF_NO_VALUE ? RK_ATOM(badarg) : rk__term(reason);
    return RK_NIF_NO_VALUE;
}

ERL_NIF_TERM enif_make_badarg(ErlNifEnv *env) {
    return enif_raise_exception(env, RK_ATOM_BITS(badarg));
}

int enif_has_pending_exception(ErlNifEnv *env, ERL_NIF_TERM *reason) {
    if (rk__is_none(env->exception))
        return false;
    if (reason)
        *reason = env->exception.bits;
    return true;
}

int enif_is_exception(ErlNifEnv *env, ERL_NIF_TERM term) {
    return term == RK_NIF_NO_VALUE && !rk__is_none(env->exception);
}

/* env.h: environments, and which one's code a thread is running.
 *
 * An environment has a heap that is never collected, so its terms neither move nor die until it is
 * cleared. The heap is that of a process record which is in no table and never runs: it serves as
 * `self` for the calls that only build terms, on any thread.
 */
#ifndef RK_NIF_ENV_H
#define RK_NIF_ENV_H

#include "interface.h"
#include "process/process.h"
#include "resources.h"

typedef ERL_NIF_TERM rk__nif_function(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[]);

/* One run of a library's function: the one that was called, or one that has been scheduled. */
typedef struct {
    rk__nif_function *function;
    unsigned flags; /* zero, or an ErlNifDirtyTaskFlags */
    rk_term args;   /* a tuple */
} rk__nif_step;

struct enif_environment_t {
    rk_proc heap;
    struct rk__nif_library *library; /* null if the environment came from enif_alloc_env */
    rk__table resources; /* a set: those that its terms name, and that it is an owner of */
    rk_term exception;   /* the reason of a pending one, or RK_NONE */

    /* These are set for a call, and for `load`. */
    rk_term caller; /* the process that the library takes itself to be running in */
    int slice_used; /* in percent */
    rk__nif_step next;

    /* These are set between rk__nif_enter and rk__nif_leave. */
    rk_proc *process;
    unsigned flags;
};

static inline rk_proc *rk__nif_heap(ErlNifEnv *env) {
    return (rk_proc *)env;
}

void rk__nif_env_open(ErlNifEnv *env, struct rk__nif_library *library);

/* Frees the terms of an environment, and not the struct. */
void rk__nif_env_close(ErlNifEnv *env);

/* Frees the terms of an environment from which a message has been sent, if it came from
 * enif_alloc_env. `env` may be null. */
static inline void rk__nif_give_up(ErlNifEnv *env) {
    if (env && !env->library)
        enif_clear_env(env);
}

/* These go around a library's code, which may rely on staying on one thread, and may block if
 * `flags` are dirty. Both yield. */
void rk__nif_enter(rk_proc *self, ErlNifEnv *env, unsigned flags);
void rk__nif_leave(ErlNifEnv *env);

/* The environment that the calling thread has entered; null on a library's own thread. */
ErlNifEnv *rk__nif_entered(void);

/* Makes the environment `env` an owner of `resource`, unless that is gone. Every resource whose
 * term comes into an environment passes here. */
rk__nif_visitor rk__nif_env_own;

/* Moves the term of `message` into `env`, and frees the message. */
rk_term rk__nif_env_receive(ErlNifEnv *env, rk__message *message);

/* Starts one of the program's own processes, whose end is the end of the program. */
static inline rk_term rk__nif_start_service(rk_proc *self, rk_proc_fn *fn, const char *label) {
    rk_spawn_options options = {.label = label, .link = true, .own_stack = true};
    options.heap.max_size = SIZE_MAX;
    return rk_spawn_with(self, fn, RK_NONE, &options);
}

#endif

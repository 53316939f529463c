/* probe.c: the library's entry. `load` fails if it is given an integer other than zero. */
#include "probe.h"

#include <stdio.h>

static ErlNifEnv *lasting;
static term load_info;

static term run(ErlNifEnv *env, int argc, const term argv[]) {
    int arity;
    const term *in = NULL;
    enif_get_tuple(env, argv[1], &arity, &in);
    const operation *tables[] = {term_operations, process_operations};
    for (size_t i = 0; i < 2; i++)
        for (const operation *at = tables[i]; at->name; at++)
            if (argv[0] == ATOM(at->name))
                return at->run(env, argv[1], in);
    return enif_raise_exception(env, ATOM("no_such_operation"));
}

static term loaded_with(ErlNifEnv *env, int argc, const term argv[]) {
    return enif_make_copy(env, *(term *)enif_priv_data(env));
}

#if ERL_NIF_MINOR_VERSION >= 17
static void on_halt(void *private_data) {
    enif_fprintf(stdout, "halting after %T\n", *(term *)private_data);
    fflush(stdout);
}
#endif

static int load(ErlNifEnv *env, void **private_data, term info) {
    int failure = 0;
    if (enif_get_int(env, info, &failure) && failure != 0)
        return failure;
#if ERL_NIF_MINOR_VERSION >= 17
    if (info == ATOM("on_halt") && (enif_set_option(env, ERL_NIF_OPT_ON_HALT, on_halt) != 0 ||
                                    enif_set_option(env, ERL_NIF_OPT_DELAY_HALT) != 0))
        return 1;
#endif
    lasting = enif_alloc_env();
    load_info = enif_make_copy(lasting, info);
    *private_data = &load_info;
    return open_types(env);
}

static ErlNifFunc functions[] = {{"run", 2, run, 0},
                                 {"run_on_cpu", 2, run, ERL_NIF_DIRTY_JOB_CPU_BOUND},
                                 {"run_on_io", 2, run, ERL_NIF_DIRTY_JOB_IO_BOUND},
                                 {"loaded_with", 0, loaded_with, 0}};

ERL_NIF_INIT(probe, functions, load, NULL, NULL, NULL)

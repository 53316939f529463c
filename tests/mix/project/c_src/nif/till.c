/* till.c: a NIF library that knows nothing of Rookery. */
#include <erl_nif.h>

static ErlNifResourceType *till_type;
static long opening_sum;

static int load(ErlNifEnv *env, void **data, ERL_NIF_TERM info) {
    const ERL_NIF_TERM *pair;
    int arity;
    till_type = enif_open_resource_type(env, NULL, "till", NULL, ERL_NIF_RT_CREATE, NULL);
    return !enif_get_tuple(env, info, &arity, &pair) || !enif_get_long(env, pair[1], &opening_sum);
}

static ERL_NIF_TERM open_till(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[]) {
    long *sum = enif_alloc_resource(till_type, sizeof *sum);
    *sum = opening_sum;
    ERL_NIF_TERM till = enif_make_resource(env, sum);
    enif_release_resource(sum);
    return till;
}

static ERL_NIF_TERM add(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[]) {
    long *sum, amount;
    if (!enif_get_resource(env, argv[0], till_type, (void **)&sum) ||
        !enif_get_long(env, argv[1], &amount))
        return enif_make_badarg(env);
    if (amount < 0)
        return enif_raise_exception(env, enif_make_atom(env, "no_refunds"));
    return enif_make_long(env, *sum += amount);
}

static ERL_NIF_TERM tell(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[]) {
    long *sum;
    ErlNifPid to;
    if (!enif_get_resource(env, argv[0], till_type, (void **)&sum) ||
        !enif_get_local_pid(env, argv[1], &to))
        return enif_make_badarg(env);
    enif_send(env, &to, NULL, enif_make_tuple2(env, argv[0], enif_make_long(env, *sum)));
    return enif_make_atom(env, "ok");
}

static ERL_NIF_TERM crash(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[]) {
    long *volatile nowhere = NULL;
    return enif_make_long(env, *nowhere);
}

static ErlNifFunc functions[] = {
    {"open", 0, open_till}, {"add", 2, add}, {"tell", 2, tell}, {"crash", 0, crash}};

ERL_NIF_INIT(Elixir.Shop.Till, functions, load, NULL, NULL, NULL)

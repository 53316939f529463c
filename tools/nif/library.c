/* library.c: opening a library, running its `load`, and the options that it sets there. */
#include "library.h"

#include "env.h"

#include <dlfcn.h>
#include <limits.h>

enum {
    MAX_ARITY = 255,
    OLDEST_MINOR_VERSION = 7, /* before it, ErlNifFunc had another layout */
    OPT_ON_UNLOAD_THREAD = 3  /* ERL_NIF_OPT_ON_UNLOAD_THREAD, which came with OTP 27 */
};

typedef struct {
    rk__nif_library head;
    rk__table functions; /* from function_key to the ErlNifFunc */
} loaded;

static rk__nif_library *libraries;
static _Atomic bool is_halting;

static uint64_t function_key(rk_term name, size_t arity) {
    return name.bits << 8 | arity;
}

static rk_term atom_of(const char *path, const char *name) {
    ERL_NIF_TERM atom;
    if (!name || !enif_make_new_atom(NULL, name, &atom, ERL_NIF_LATIN1))
        rk__nif_fatal("%s has a module or function whose name is no atom", path);
    return rk__term(atom);
}

/* Every symbol is bound now, so a function that this program lacks is named here. */
static const ErlNifEntry *open_entry(const char *path) {
    char file[PATH_MAX + sizeof "./"]; /* without a slash, dlopen would search the system */
    (void)snprintf(file, sizeof file, "%s%s", strchr(path, '/') ? "" : "./", path);
    void *handle = dlopen(file, RTLD_NOW);
    if (!handle)
        rk__nif_fatal("cannot load %s: %s", path, dlerror());
    ErlNifEntry *(*init)(void) = (ErlNifEntry * (*)(void)) dlsym(handle, "nif_init");
    const ErlNifEntry *entry = init ? init() : NULL;
    if (!entry)
        rk__nif_fatal("%s is not a NIF library: it has no nif_init", path);
    if (entry->major != 2 || entry->minor < OLDEST_MINOR_VERSION)
        rk__nif_fatal(
            "%s is built for version %d.%d of the NIF interface, and not 2.%d or a later 2", path,
            entry->major, entry->minor, OLDEST_MINOR_VERSION);
    return entry;
}

void rk__nif_list(const char *path) {
    const ErlNifEntry *entry = open_entry(path);
    for (int i = 0; i < entry->num_of_funcs; i++)
        enif_fprintf(stdout, "{%T,%T,%u}.\n", atom_of(path, entry->name).bits,
                     atom_of(path, entry->funcs[i].name).bits, entry->funcs[i].arity);
}

static rk__nif_library *library_of(rk_term module) {
    rk__nif_library *library = libraries;
    while (library && !rk__same(library->module, module))
        library = library->next;
    return library;
}

static void index_functions(loaded *library, const char *path) {
    const ErlNifEntry *entry = library->head.entry;
    for (const ErlNifFunc *at = entry->funcs; at < entry->funcs + entry->num_of_funcs; at++) {
        uint64_t key = function_key(atom_of(path, at->name), at->arity);
        if (at->arity > MAX_ARITY || at->flags > ERL_NIF_DIRTY_JOB_IO_BOUND || !at->fptr)
            rk__nif_fatal("%s: %s/%u has a bad arity, flags or address", path, at->name, at->arity);
        if (rk__table_find(&library->functions, key))
            rk__nif_fatal("%s has %s/%u twice", path, at->name, at->arity);
        if (!rk__table_set(&library->functions, key, (uintptr_t)at))
            rk__nif_fatal("out of memory");
    }
}

static int run_load(rk_proc *self, rk__nif_library *library, rk_term info) {
    ErlNifEnv env;
    rk__nif_env_open(&env, library);
    env.caller = rk_self(self);
    ERL_NIF_TERM copy = enif_make_copy(&env, info.bits);
    rk_blocking_begin(self); /* so that a slow `load` is not reported as a long stretch */
    rk__nif_enter(self, &env, 0);
    library->is_loading = true;
    int result = library->entry->load(&env, &library->private_data, copy);
    library->is_loading = false;
    rk__nif_leave(&env);
    rk_blocking_end(self);
    rk__nif_env_close(&env);
    return result;
}

void rk__nif_load(rk_proc *self, const char *path, rk_term info) {
    loaded *library = rk__nif_surely(calloc(1, sizeof *library));
    const ErlNifEntry *entry = open_entry(path);
    rk_term module = atom_of(path, entry->name);
    if (library_of(module))
        rk__nif_fatal("%s is a second library for the module %s", path, entry->name);
    library->head = (rk__nif_library){.next = libraries, .entry = entry, .module = module};
    index_functions(library, path);
    libraries = &library->head;
    int result = entry->load ? run_load(self, libraries, info) : 0;
    if (result == 0)
        return;
    char text[256];
    rk_format(text, sizeof text, info);
    rk__nif_fatal("the load function of %s returned %d when given %s; --load-info gives it the "
                  "term that %s passes to erlang:load_nif/2",
                  path, result, text, entry->name);
}

const ErlNifFunc *rk__nif_find(rk_term module, rk_term name, size_t arity,
                               rk__nif_library **library) {
    if (!(*library = library_of(module)) || !rk__is_atom(name) || arity > MAX_ARITY)
        return NULL;
    const loaded *whole = RK_CONTAINER_OF(*library, loaded, head);
    return (const ErlNifFunc *)rk__table_value(&whole->functions, function_key(name, arity));
}

void *enif_priv_data(ErlNifEnv *env) {
    const ErlNifEnv *owner = env && env->library ? env : rk__nif_entered();
    return (owner ? owner->library : libraries)->private_data;
}

/* Halting */

int enif_set_option(ErlNifEnv *env, ErlNifOption opt, ...) {
    rk__nif_library *library = env->library;
    if (!library || !library->is_loading)
        return 1;
    if (opt == ERL_NIF_OPT_DELAY_HALT && !library->delays_halt) {
        library->delays_halt = true;
        return 0;
    }
    if (opt == ERL_NIF_OPT_ON_HALT && !library->on_halt) {
        va_list arguments;
        va_start(arguments, opt);
        library->on_halt = va_arg(arguments, void (*)(void *));
        va_end(arguments);
        return !library->on_halt;
    }
    return (int)opt != OPT_ON_UNLOAD_THREAD; /* a library is never unloaded */
}

/* `running` and `is_halting` are sequentially consistent: either the halt sees a function that is
 * beginning, or that function sees the halt. */
bool rk__nif_function_begins(rk__nif_library *library) {
    if (library->delays_halt)
        atomic_fetch_add(&library->running, 1);
    if (!atomic_load(&is_halting))
        return true;
    rk__nif_function_ends(library);
    return false;
}

void rk__nif_function_ends(rk__nif_library *library) {
    if (library->delays_halt)
        atomic_fetch_sub(&library->running, 1);
}

void rk__nif_halt(rk_proc *self) {
    atomic_store(&is_halting, true);
    rk_blocking_begin(self);
    for (const rk__nif_library *library = libraries; library; library = library->next)
        if (library->on_halt)
            library->on_halt(library->private_data);
    rk_blocking_end(self);
    for (rk__nif_library *library = libraries; library; library = library->next)
        while (atomic_load(&library->running) > 0 && rk_sleep(self, RK_MILLIS(1))) {
        }
}

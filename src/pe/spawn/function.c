/* function.c: the functions that other PEs may run. Constructors register them before there is a
 * runtime, and they stay for good, so they come from malloc. */
#include "pe/spawn/function.h"

#include "platform/lock.h"
#include "rookery/term.h"
#include "sched/failure.h"
#include "term/core/atom.h"
#include "util/hash.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUCKETS = 256
};

typedef struct function {
    const struct function *same_address, *same_name; /* the next in each of its two buckets */
    rk_any_fn *fn;
    rk_term name;
} function;

/* Release publishes an entry to readers, which take no lock. */
static _Atomic(const function *) by_address[BUCKETS], by_name[BUCKETS];
static RK_MUTEX(RK_RANK_PE_FUNCTIONS) adding;

static size_t bucket(uint64_t key) {
    return rk__hash_word(0, key) % BUCKETS;
}

rk_any_fn *rk__function_named(rk_term name) {
    const function *entry = atomic_load_explicit(&by_name[bucket(name.bits)], memory_order_acquire);
    while (entry && !rk__same(entry->name, name))
        entry = entry->same_name;
    return entry ? entry->fn : NULL;
}

rk_term rk__function_name(const char *caller, rk_any_fn *fn) {
    const function *entry =
        atomic_load_explicit(&by_address[bucket((uintptr_t)fn)], memory_order_acquire);
    while (entry && entry->fn != fn)
        entry = entry->same_address;
    if (!entry)
        rk__fail("badarg",
                 "%s: the function is not registered; write RK_REGISTER(its_name); after it",
                 caller);
    return entry->name;
}

/* A name that is too long for an atom, or is not UTF-8, goes by its hash. */
static bool atom_for(const char *name, rk_term *atom) {
    size_t size = strlen(name);
    rk_status status = rk_try_atom(name, size, atom);
    if (status == RK_INVALID) {
        char digest[32];
        int length = snprintf(digest, sizeof digest, "function@%016llx",
                              (unsigned long long)rk__hash_bytes(0, name, size));
        status = rk_try_atom(digest, (size_t)length, atom);
    }
    return status == RK_OK;
}

static bool add(rk_term name, rk_any_fn *fn) {
    rk_any_fn *known = rk__function_named(name);
    function *entry = known ? NULL : malloc(sizeof *entry);
    if (!entry)
        return known == fn;
    _Atomic(const function *) *addresses = &by_address[bucket((uintptr_t)fn)];
    _Atomic(const function *) *names = &by_name[bucket(name.bits)];
    *entry = (function){atomic_load_explicit(addresses, memory_order_relaxed),
                        atomic_load_explicit(names, memory_order_relaxed), fn, name};
    atomic_store_explicit(names, entry, memory_order_release);
    atomic_store_explicit(addresses, entry, memory_order_release);
    return true;
}

bool rk_register_function(const char *name, rk_any_fn *fn) {
    rk_term atom;
    if (!name || !fn || !atom_for(name, &atom))
        return false;
    rk__mutex_lock(&adding);
    bool added = add(atom, fn);
    rk__mutex_unlock(&adding);
    return added;
}

/* atom.c: atoms. There is one table for the OS process, since call sites cache their atoms. */
#include "term/core/atom.h"

#include "rookery/term.h"
#include "sched/failure.h"
#include "term/core/check.h"
#include "util/utf8.h"

#include <string.h>

#define DEFAULT_LIMIT ((size_t)1 << 20)
#define HIGHEST_LIMIT ((size_t)1 << 31)

#define SPELLED_AS(name, text) {text "\0\0\0\0\0\0\0", sizeof(text) - 1},
#define SPELLED(name) SPELLED_AS(name, #name)
static const rk__string predefined[] = {RK_PREDEFINED_ATOMS(SPELLED, SPELLED_AS)};

rk__string_table rk__atoms = {
    .strings = predefined, .count = RK_PREDEFINED_ATOM_COUNT, .limit = DEFAULT_LIMIT};

void rk__atom_set_limit(size_t limit) {
    /* Relaxed: the limit is only a number. */
    atomic_store_explicit(&rk__atoms.limit, limit ? rk__min(limit, HIGHEST_LIMIT) : DEFAULT_LIMIT,
                          memory_order_relaxed);
}

size_t rk__atom_count(void) {
    return rk__string_count(&rk__atoms);
}

bool rk__atoms_are_scarce(void) {
    /* Relaxed: the limit is only a number. */
    size_t limit = atomic_load_explicit(&rk__atoms.limit, memory_order_relaxed);
    return rk__atom_count() >= limit - limit / 16;
}

rk_status rk__check_atom_name(const char *name, size_t size) {
    for (size_t at = 0, characters = 0; at < size; characters++) {
        uint32_t character;
        size_t length = rk__utf8_decode((const uint8_t *)name + at, size - at, &character);
        if (length == 0)
            return RK_INVALID;
        if (characters == RK_ATOM_MAX_CHARACTERS)
            return RK_LIMIT;
        at += length;
    }
    return RK_OK;
}

static rk_status find(const char *name, size_t size, uint32_t *number) {
    return size > (size_t)RK_ATOM_MAX_BYTES ? RK_NOT_FOUND
                                            : rk__string_find(&rk__atoms, name, size, number);
}

rk_status rk_try_atom(const char *name, size_t size, rk_term *atom) {
    uint32_t number;
    rk_status status = find(name, size, &number);
    if (RK_UNLIKELY(status == RK_NOT_FOUND))
        status = rk__check_atom_name(name, size) == RK_OK
                     ? rk__string_add(&rk__atoms, name, size, &number)
                     : RK_INVALID;
    if (status == RK_OK)
        *atom = rk__immediate(RK_IMM_ATOM, number);
    return status;
}

static RK_NORETURN RK_COLD void refuse_name(const char *name, rk_status status) {
    if (status == RK_NO_MEMORY)
        rk__fail_bare("no_memory", "rk_atom: no memory for the atom '%s'", name);
    if (status == RK_LIMIT)
        rk__fail("system_limit", "rk_atom: the table is full at %zu atoms (see max_atoms): '%s'",
                 rk__atom_count(), name);
    if (rk__check_atom_name(name, strlen(name)) == RK_LIMIT)
        rk__fail("system_limit", "rk_atom: a name of %zu bytes has over %d characters",
                 strlen(name), RK_ATOM_MAX_CHARACTERS);
    rk__fail("badarg", "rk_atom: the name is not valid UTF-8");
}

rk_term rk_atom(const char *name) {
    rk__check_pointer(__func__, name, "a name");
    rk_term atom;
    rk_status status = rk_try_atom(name, strlen(name), &atom);
    if (RK_UNLIKELY(status != RK_OK))
        refuse_name(name, status);
    return atom;
}

rk_term rk_existing_atom(const char *name, size_t size) {
    uint32_t number;
    rk_status status = find(name, size, &number);
    if (RK_UNLIKELY(status == RK_NO_MEMORY))
        rk__fail_bare("no_memory", "rk_existing_atom: no memory for the atom table");
    return status == RK_OK ? rk__immediate(RK_IMM_ATOM, number) : RK_NONE;
}

const char *rk_atom_name(rk_term atom) {
    RK_CHECK_ARGUMENT(rk__is_atom(atom), "an atom", atom);
    return rk__atom_text(atom)->bytes;
}

size_t rk_atom_size(rk_term atom) {
    RK_CHECK_ARGUMENT(rk__is_atom(atom), "an atom", atom);
    return rk__atom_text(atom)->size;
}

rk_term rk_bool(bool value) {
    return value ? RK_ATOM(true) : RK_ATOM(false);
}

bool rk_is_bool(rk_term term) {
    return rk__same(term, RK_ATOM(true)) || rk__same(term, RK_ATOM(false));
}

bool rk_bool_value(rk_term boolean) {
    RK_CHECK_ARGUMENT(rk_is_bool(boolean), "true or false", boolean);
    return rk__same(boolean, RK_ATOM(true));
}

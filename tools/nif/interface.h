/* interface.h: Erlang's erl_nif.h, whose functions this program defines and exports.
 *
 * An ERL_NIF_TERM is the word of an rk_term. As in the VM, zero is what a function returns when it
 * has raised an exception or scheduled another. Design: docs/design/nif.md
 */
#ifndef RK_NIF_INTERFACE_H
#define RK_NIF_INTERFACE_H

#include "rookery.h"
#include "term/core/atom.h"
#include "term/core/data.h"

#pragma GCC visibility push(default)
#include <erl_nif.h>

/* The whole interface is served, whichever release's header is installed. */
#if ERL_NIF_MINOR_VERSION < 17
#define ERL_NIF_UTF8 ((ErlNifCharEncoding)2)
typedef enum {
    ERL_NIF_OPT_DELAY_HALT = 1,
    ERL_NIF_OPT_ON_HALT = 2
} ErlNifOption;
int enif_get_string_length(ErlNifEnv *env, ERL_NIF_TERM list, unsigned *len,
                           ErlNifCharEncoding encoding);
int enif_make_new_atom(ErlNifEnv *env, const char *name, ERL_NIF_TERM *atom,
                       ErlNifCharEncoding encoding);
int enif_make_new_atom_len(ErlNifEnv *env, const char *name, size_t len, ERL_NIF_TERM *atom,
                           ErlNifCharEncoding encoding);
int enif_set_option(ErlNifEnv *env, ErlNifOption opt, ...);
#endif
#if ERL_NIF_MINOR_VERSION < 18
size_t enif_term_size(ERL_NIF_TERM term);
int enif_get_atom_cache_index(ErlNifEnv *env, ERL_NIF_TERM atom, unsigned *index);
unsigned enif_max_atom_cache_index(void);
#endif

/* From erl_driver.h. */
char *erl_errno_id(int error);
#pragma GCC visibility pop

/* Exports `function`, which this file defines, under a name from erl_driver.h too. NIF libraries
 * use such names, since the VM exports them. */
#define RK_NIF_ALIAS(name, function) __asm__(".globl " #name "\n.set " #name ", " #function)

_Static_assert(sizeof(ERL_NIF_TERM) == sizeof(rk_term), "a tuple's elements are read in place");

#define RK_NIF_NO_VALUE ((ERL_NIF_TERM)0)

/* Prints a line on standard error, and ends the OS process with the status 1. */
RK_NORETURN RK_PRINTF(1, 2) void rk__nif_fatal(const char *format, ...);

/* Returns `memory`. If it is null, ends the OS process, as the VM does. */
static inline void *rk__nif_surely(void *memory) {
    if (RK_UNLIKELY(!memory))
        rk__nif_fatal("out of memory");
    return memory;
}

#endif

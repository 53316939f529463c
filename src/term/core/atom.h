/* atom.h: the atom table, and the atoms that are in it from the start. */
#ifndef RK_TERM_CORE_ATOM_H
#define RK_TERM_CORE_ATOM_H

#include "heap/word.h"
#include "util/string_table.h"

#define RK_ATOM_MAX_CHARACTERS 255
#define RK_ATOM_MAX_BYTES (4 * RK_ATOM_MAX_CHARACTERS)

/* X is an atom that is spelled as its C name, and AS one that is not. From `ok`, the names of the
 * statuses stand in their order. An atom that only a failure names is here so that a full table
 * cannot hide the failure. */
/* clang-format off */
#define RK_PREDEFINED_ATOMS(X, AS)                                                                 \
    AS(false, "false") AS(true, "true") X(undefined) X(error)                                      \
    X(ok) X(timeout) X(cancelled) X(noproc) X(exited) X(full) X(no_memory) X(system_limit)         \
    X(invalid) X(exists) X(not_found) X(closed) X(unsupported) X(system) X(noconnection)           \
    X(normal) X(kill) X(killed) X(shutdown) X(badarg) X(max_heap_size) X(mailbox_full)             \
    X(process) X(alias) X(EXIT) X(DOWN) X(reason) X(last_message) X(caller_gone)                   \
    AS(gen_call, "$gen_call") AS(gen_cast, "$gen_cast")                                            \
    X(ack) X(ignore) X(get_state) X(suspend) X(resume) X(terminate) X(status)                      \
    X(data) X(datagram) X(accepted) X(passive) X(active) X(truncated) X(local) X(ready) X(signal)  \
    AS(nonode, "nonode@nohost") AS(empty, "") X(dial) X(nodeup) X(nodedown)                        \
    X(pe_down) X(unsendable) X(badmatch) X(would_block) X(unknown) X(inherited) X(overflow)        \
    X(max_memory)
/* clang-format on */

enum {
#define RK_ATOM_NUMBER(name) RK_ATOM_NUMBER_##name,
#define RK_ATOM_NUMBER_AS(name, text) RK_ATOM_NUMBER_##name,
    RK_PREDEFINED_ATOMS(RK_ATOM_NUMBER, RK_ATOM_NUMBER_AS)
#undef RK_ATOM_NUMBER
#undef RK_ATOM_NUMBER_AS
    RK_PREDEFINED_ATOM_COUNT
};

/* A predefined atom: RK_ATOM(normal). RK_ATOM_BITS suits a `case` or a static initialiser. */
#define RK_ATOM(name) ((rk_term){(rk__word)RK_ATOM_NUMBER_##name << 8 | RK_IMM_ATOM})
#define RK_ATOM_BITS(name) ((rk__word)RK_ATOM_NUMBER_##name << 8 | RK_IMM_ATOM)

extern rk__string_table rk__atoms;

static inline bool rk__is_atom(rk_term term) {
    return rk__immediate_is(term, RK_IMM_ATOM);
}

static inline const rk__string *rk__atom_text(rk_term atom) {
    return rk__string_at(&rk__atoms, rk__payload(atom));
}

/* Sets how many atoms there may be; zero for the default, 2^20. Those that exist stay. */
void rk__atom_set_limit(size_t limit);

size_t rk__atom_count(void);

/* Whether only the last sixteenth of the table is left, which is for the program's own atoms. */
RK_API bool rk__atoms_are_scarce(void);

/* Returns RK_INVALID if `name` is not UTF-8, and RK_LIMIT if it is too long. */
rk_status rk__check_atom_name(const char *name, size_t size);

#endif

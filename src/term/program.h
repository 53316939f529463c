/* program.h: a compiled pattern. It is one block from malloc, because a call site outlives
 * runtimes. It never changes, and all threads share it.
 *
 * The syntax alone can build and match anything. Two shortcuts serve the common patterns: a
 * template, which builds a whole term in one allocation, and a sieve, which matches the fields of
 * a tuple or one value. When either meets something unusual, the syntax takes over.
 * Design: docs/design/patterns.md
 */
#ifndef RK_TERM_PROGRAM_H
#define RK_TERM_PROGRAM_H

#include "term/syntax.h"

/* The most terms that a pattern may have pending; they wait on the C stack. */
#define RK_PATTERN_MAX_PENDING ((size_t)256)

/* How one word of a template is filled in. All but two take the argument numbered `value`. */
typedef enum {
    RK_CELL_WORD, /* `value` */
    RK_CELL_INT,
    RK_CELL_UINT,
    RK_CELL_POINTER, /* `value` added to the address of the first word */
    RK_CELL_TERM,
    RK_CELL_DOUBLE /* the payload of a float */
} rk__cell_code;

typedef struct {
    rk__word value;
    rk__cell_code code;
} rk__cell;

/* One step of a sieve. It is a check, a comparison or a binding, by its place among the others. */
typedef struct {
    rk__word base, mask; /* a check passes if (word - base) & mask is zero */
    uint32_t field;
    uint8_t arg;
    uint8_t shift; /* takes the tag off an integer */
    bool narrow;   /* the variable has 32 bits */
} rk__step;

typedef struct rk__program {
    /* The sieve. What it rejects because of an immediate cannot match. */
    bool needs_no_check; /* the pattern can match, and none of its arguments can be wrong */
    bool is_exact;       /* what passes the sieve matches */
    rk__word header;     /* the tuple's; zero if the term itself is the only field */
    const rk__step *checks, *comparisons, *bindings, *steps_end;

    /* The template. */
    size_t words; /* zero if there is none */
    const rk__cell *cells;
    rk__word root_tag;
    rk_term constant; /* the whole term, if that is an immediate */

    rk__syntax syntax;
    const char *cannot_make, *cannot_match; /* why not, or null */
    int64_t serial;                         /* never reused, unlike an address */
} rk__program;

static inline const rk__program *rk__program_of(const rk_pattern *pattern) {
    /* Acquire pairs with the release in rk__compile_site. */
    return __atomic_load_n(&pattern->program, __ATOMIC_ACQUIRE);
}

static inline bool rk__kind_binds(rk_arg_kind kind) {
    return kind >= RK_ARG_INTO_TERM;
}

/* Compiles a call site that has no program yet, or ends the process. */
RK_COLD const rk__program *rk__compile_site(rk_pattern *pattern);

/* Ends the process with `badarg`, the call site and `cause`; and if not zero, an argument's number
 * from 1. */
RK_NORETURN RK_COLD void rk__fail_site(const rk_pattern *pattern, size_t number, const char *cause);

/* Ends the process if an argument is a null pointer where one is needed. */
void rk__check_pointers(const rk_pattern *pattern, const rk_arg *args);

/* Plans the shortcuts of a program that has its syntax, in arrays of the sizes that these give. */
size_t rk__template_cells(const rk__syntax *syntax, const uint8_t *kinds);
void rk__plan_template(rk__program *program, const uint8_t *kinds, rk__cell *cells);
size_t rk__sieve_max_steps(const rk__syntax *syntax);
void rk__plan_sieve(rk__program *program, const uint8_t *kinds, rk__step *steps);

#endif

/* program.h: a compiled pattern. It is one block from malloc, because a call site outlives
 * runtimes. It never changes, and all threads share it.
 *
 * The syntax alone can build and match anything. Two shortcuts serve the common patterns: a
 * template, which builds a whole term in one allocation, and a fast match, which matches tuples and
 * lists of immediates. When either meets something unusual, the syntax takes over.
 * Design: docs/design/patterns.md
 */
#ifndef RK_TERM_PATTERN_PROGRAM_H
#define RK_TERM_PATTERN_PROGRAM_H

#include "term/text/syntax.h"

#include <string.h>

/* The most terms that a pattern may have pending; they wait on the C stack. */
#define RK_PATTERN_MAX_PENDING ((size_t)256)

/* How one word of a template is filled in. All but two take the argument numbered `value`. */
typedef enum {
    RK_CELL_WORD, /* `value` */
    RK_CELL_INT,
    RK_CELL_UINT,
    RK_CELL_POINTER, /* `value` added to the address of the first word */
    RK_CELL_BOOL,
    RK_CELL_TERM,
    RK_CELL_DOUBLE /* the payload of a float */
} rk__cell_code;

typedef struct {
    rk__word value;
    rk__cell_code code;
} rk__cell;

/* An argument that is a field of a short tuple. If it is within `span` above `low`, its word is it
 * times `factor`, plus `tag`. */
typedef struct {
    uint64_t low, span, factor, tag;
} rk__hole;

#define RK_MAX_HOLES 4

/* The stages of a fast match, in order. */
typedef enum {
    RK_DESCENTS, /* the field is a tuple with the header `base`, or if that is zero a list cell */
    RK_CHECKS,   /* (field - base) & mask is zero */
    RK_COMPARISONS, /* the field is the argument */
    RK_BINDINGS,
    RK_STAGES
} rk__stage;

/* The whole term is field 0, and each descent numbers the next few. */
typedef struct {
    rk__word base, mask;
    uint8_t field;
    uint8_t arg;   /* for a descent, how many fields it adds */
    uint8_t shift; /* takes the tag off an integer */
    bool narrow;   /* the variable has 32 bits */
} rk__step;

typedef struct rk__program rk__program;

typedef rk_term rk__make_fn(rk_proc *self, rk_pattern *pattern, const rk_arg *args,
                            const rk__program *program);

/* The pattern has been prepared. */
typedef bool rk__match_fn(bool binds, rk_term term, const rk_pattern *pattern, const rk_arg *args,
                          const rk__program *program);

struct rk__program {
    rk__make_fn *make;
    size_t words; /* of the template; zero if there is none */
    const rk__cell *cells;
    rk__word root; /* the tag of the template's first object; or the term, if it is an immediate */
    rk__hole holes[RK_MAX_HOLES];

    rk__syntax syntax;
    const char *cannot_make, *cannot_match; /* why not, or null */
    int64_t serial;                         /* never reused, unlike an address */

    rk__match_fn *match;
    rk__word tag;        /* the immediate that every match is, or has as its first field; or zero */
    bool needs_no_check; /* the pattern can match, and none of its arguments can be wrong */
    bool is_exact;       /* what passes the fast match matches */
    uint8_t step_counts[RK_STAGES];
    rk__step steps[];
};

/* An integer variable. */
typedef struct {
    uint8_t size;
    bool is_signed;
} rk__integer_type;

/* Its size is zero for a kind that binds no integer. */
static inline rk__integer_type rk__integer_type_of(rk_arg_kind kind) {
    if (kind < RK_ARG_INTO_INT8 || kind > RK_ARG_INTO_UINT64)
        return (rk__integer_type){0};
    unsigned place = kind - RK_ARG_INTO_INT8;
    return (rk__integer_type){(uint8_t)(1U << place % 4), place < 4};
}

/* Through memcpy, since the variable may be a `long` or a `long long`, signed or not. */
static RK_ALWAYS_INLINE void rk__store_integer(void *variable, size_t size, uint64_t value) {
    if (size == sizeof(uint64_t))
        memcpy(variable, &value, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(variable, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
    else if (size == sizeof(uint16_t))
        memcpy(variable, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
    else
        *(uint8_t *)variable = (uint8_t)value;
}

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
size_t rk__fast_match_max_steps(const rk__syntax *syntax);
void rk__plan_fast_match(rk__program *program, const uint8_t *kinds);

/* Matches any pattern against a term other than RK_NONE. */
rk__match_fn rk__match_by_syntax;

#endif

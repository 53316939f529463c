/* pattern.h: the steps of a match, as a selective receive needs them. A case is prepared before
 * anything else is done with it. */
#ifndef RK_TERM_PATTERN_PATTERN_H
#define RK_TERM_PATTERN_PATTERN_H

#include "rookery/pattern.h"
#include "term/core/data.h"
#include "term/pattern/program.h"

/* Tests and binds. */
static inline bool rk__case_match(const rk_case *c, rk_term term) {
    const rk__program *program = rk__program_of(c->pattern);
    return program->match(true, term, c->pattern, c->args, program);
}

const rk__program *rk__prepare_match(rk_pattern *pattern, const rk_arg *args);

/* Whether the case needs no preparing. */
static inline bool rk__case_is_ready(const rk_case *c) {
    const rk__program *program = rk__program_of(c->pattern);
    return program && program->needs_no_check;
}

/* Compiles the pattern on its first use, and checks the arguments. May end the process. */
static inline void rk__case_prepare(const rk_case *c) {
    if (RK_UNLIKELY(!rk__case_is_ready(c)))
        rk__prepare_match(c->pattern, c->args);
}

/* Binds nothing and allocates nothing in a heap. `term` may lie outside any heap. */
static inline bool rk__case_test(const rk_case *c, rk_term term) {
    const rk__program *program = rk__program_of(c->pattern);
    return program->match(false, term, c->pattern, c->args, program);
}

/* The word by which most cases can reject `term`: a tuple's first field, or else the term. */
static inline rk__word rk__tag_of(rk_term term) {
    bool has_field = rk__boxed_is(term, RK_BOX_TUPLE) && rk__field_count(term) > 0;
    return has_field ? rk__field(term, 0).bits : term.bits;
}

/* False if the case cannot match a term that has `tag`. */
static inline bool rk__case_allows_tag(const rk_case *c, rk__word tag) {
    rk__word required = rk__program_of(c->pattern)->tag;
    return required == tag || required == 0;
}

/* `term` is in the heap, and is known to match. */
static inline void rk__case_bind(const rk_case *c, rk_term term) {
    bool matched = rk__case_match(c, term);
    RK_ASSERT(matched);
}

static inline size_t rk__case_arg_count(const rk_case *c) {
    return rk__program_of(c->pattern)->syntax.arg_count;
}

/* A match in two steps, for a term outside the heap of which only some parts are to be copied in.
 * The first tests, as rk__case_test does, and stores for each argument the part of `term` that
 * binding it takes, or `[]`. The second binds the arguments to copies of those parts. */
bool rk__case_find_parts(const rk_case *c, rk_term term, rk_term *parts);
void rk__case_bind_parts(const rk_case *c, const rk_term *parts);

/* A term that determines what the case accepts: two cases for which it is equal accept the same.
 * It is an immediate, and costs no allocation, if the case compares with no argument. */
rk_term rk__case_values(rk_proc *self, const rk_case *c);

/* Whether every term that matches contains `ref`, alone or as an alias. */
bool rk__case_requires(const rk_case *c, rk_term ref);

/* The call site: an rk_pattern, which has the text, file and line. */
static inline const void *rk__case_site(const rk_case *c) {
    return c->pattern;
}

#endif

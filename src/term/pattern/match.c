/* match.c: matches terms against any pattern, by its syntax. fast_match.c is the shortcut.
 *
 * Testing allocates nothing in a heap: a value to compare with is laid out on the C stack.
 * Nothing is bound until everything has been tested.
 */
#include "rookery/binary.h"
#include "sched/failure.h"
#include "term/core/atom.h"
#include "term/map/map.h"
#include "term/pattern/argument.h"
#include "term/pattern/binary_pattern.h"
#include "term/pattern/pattern.h"

/* Matching by the syntax */

typedef struct {
    const uint8_t *kinds;
    const rk_arg *args;
    const rk__syntax *syntax;
    rk_term *top;   /* above the terms still to be matched; a map waits once for each key */
    rk_term *found; /* for each argument that binds */
} matcher;

/* For a node that is one value. */
static rk_term value_at(const matcher *m, const rk__syntax_node *node, rk__value_room *room) {
    if (node->code == RK_NODE_ARG)
        return rk__argument_value(m->kinds[node->value], m->args[node->value], room);
    return node->code == RK_NODE_LITERAL ? rk__node_literal(m->syntax, node)
                                         : rk__term(node->value);
}

static bool equals_value(const matcher *m, const rk__syntax_node *node, rk_term term) {
    rk__value_room room;
    rk_term value = value_at(m, node, &room);
    return rk__same(term, value) || rk_equal(term, value);
}

static bool push_parts(matcher *m, const rk_term *parts, size_t count) {
    while (count > 0)
        *m->top++ = parts[--count];
    return true;
}

static bool push_value_of_key(matcher *m, const rk__syntax_node *node, rk_term map) {
    rk__value_room room;
    rk_term key = value_at(m, node, &room);
    rk_term value = rk__is_none(key) ? RK_NONE : rk__map_get(map, key);
    *m->top++ = value;
    return !rk__is_none(value);
}

static bool match_argument(matcher *m, const rk__syntax_node *node, rk_term term) {
    rk_arg_kind kind = m->kinds[node->value];
    if (!rk__kind_binds(kind))
        return equals_value(m, node, term);
    if (m->args[node->value].out)
        m->found[node->value] = term;
    return rk__argument_fits(kind, m->args[node->value], term);
}

static bool match_binary(matcher *m, const rk__syntax_node *node, rk_term term) {
    if (node->has_args)
        m->found[node->first_arg] = term;
    return rk__is_binary(term) &&
           rk__binary_matches(&(rk__binary_pattern){m->syntax, node, m->kinds, m->args}, term);
}

static bool match_node(matcher *m, const rk__syntax_node *node, rk_term term) {
    if (node->is_key)
        return push_value_of_key(m, node, term);
    switch (node->code) {
    case RK_NODE_IMMEDIATE:
        return term.bits == node->value;
    case RK_NODE_LITERAL:
        return equals_value(m, node, term);
    case RK_NODE_ARG:
        return match_argument(m, node, term);
    case RK_NODE_TUPLE:
        return rk__boxed_is(term, RK_BOX_TUPLE) && rk__field_count(term) == node->value &&
               push_parts(m, rk__fields(term), node->value);
    case RK_NODE_CONS:
        return rk__is_cons(term) && push_parts(m, (const rk_term *)rk__address(term), 2);
    case RK_NODE_MAP:
        for (size_t i = 0; i < node->value; i++)
            *m->top++ = term;
        return rk__is_map(term);
    case RK_NODE_BINARY:
        return match_binary(m, node, term);
    default:
        return true;
    }
}

static bool find_parts(rk_term term, const rk_pattern *pattern, const rk_arg *args,
                       const rk__program *program, rk_term *parts) {
    rk_term stack[RK_PATTERN_MAX_PENDING];
    matcher m = {pattern->kinds, args, &program->syntax, stack, parts};
    *m.top++ = term;
    for (const rk__syntax_node *node = m.syntax->nodes; m.top != stack; node++)
        if (!match_node(&m, node, *--m.top))
            return false;
    return true;
}

static bool is_bound(const rk_pattern *pattern, const rk_arg *args, size_t index) {
    return rk__kind_binds(pattern->kinds[index]) && args[index].out;
}

static void bind_parts(const rk_pattern *pattern, const rk_arg *args, const rk__program *program,
                       const rk_term *parts) {
    const rk__syntax *syntax = &program->syntax;
    for (const rk__syntax_node *node = syntax->nodes; node < syntax->nodes + syntax->count; node++)
        if (node->code == RK_NODE_ARG && is_bound(pattern, args, node->value))
            rk__argument_store(pattern->kinds[node->value], args[node->value], parts[node->value]);
        else if (node->code == RK_NODE_BINARY && node->has_args)
            rk__binary_bind(&(rk__binary_pattern){syntax, node, pattern->kinds, args},
                            parts[node->first_arg]);
}

bool rk__match_by_syntax(bool binds, rk_term term, const rk_pattern *pattern, const rk_arg *args,
                         const rk__program *program) {
    rk_term parts[RK_PATTERN_MAX_ARGS] = {0};
    bool matches = find_parts(term, pattern, args, program, parts);
    if (matches && binds)
        bind_parts(pattern, args, program, parts);
    return matches;
}

bool rk__case_find_parts(const rk_case *c, rk_term term, rk_term *parts) {
    for (size_t i = 0; i < rk__case_arg_count(c); i++)
        parts[i] = RK_NIL;
    return find_parts(term, c->pattern, c->args, rk__program_of(c->pattern), parts);
}

void rk__case_bind_parts(const rk_case *c, const rk_term *parts) {
    bind_parts(c->pattern, c->args, rk__program_of(c->pattern), parts);
}

/* Entry points */

const rk__program *rk__prepare_match(rk_pattern *pattern, const rk_arg *args) {
    const rk__program *program = rk__program_of(pattern);
    if (!program)
        program = rk__compile_site(pattern);
    if (program->cannot_match)
        rk__fail_site(pattern, 0, program->cannot_match);
    rk__check_pointers(pattern, args);
    return program;
}

RK_NOINLINE static bool prepare_and_match(rk_term term, rk_pattern *pattern, const rk_arg *args) {
    const rk__program *program = rk__prepare_match(pattern, args);
    return program->match(true, term, pattern, args, program);
}

bool rk_pattern_match(rk_proc *self, rk_term term, rk_pattern *pattern, const rk_arg *args) {
    (void)self;
    const rk__program *program = rk__program_of(pattern);
    if (RK_UNLIKELY(!program || !program->needs_no_check))
        return prepare_and_match(term, pattern, args);
    return program->match(true, term, pattern, args, program);
}

RK_NORETURN RK_COLD static void fail_to_match(const rk_pattern *pattern, rk_term term) {
    char where[400];
    (void)snprintf(where, sizeof where, "%s:%zu: no match for the pattern \"%s\"", pattern->file,
                   pattern->line, pattern->text);
    rk__fail_with("badmatch", rk__is_none(term) ? RK_ATOM(undefined) : term, where);
}

void rk_pattern_assert(rk_proc *self, rk_term term, rk_pattern *pattern, const rk_arg *args) {
    if (RK_UNLIKELY(!rk_pattern_match(self, term, pattern, args)))
        fail_to_match(pattern, term);
}

/* For receiving */

/* Stands for what an argument accepts, or is RK_NONE if that does not depend on it. */
static rk_term accepted_by(rk_proc *self, rk_arg_kind kind, rk_arg arg) {
    if (kind == RK_ARG_INTO_TEXT)
        return rk_uint(self, ((const rk_into_text_arg *)arg.in)->size);
    if (rk__kind_binds(kind) || kind == RK_ARG_TERM)
        return kind == RK_ARG_TERM ? arg.term : RK_NONE;
    if (kind == RK_ARG_TEXT || kind == RK_ARG_ATOM)
        return rk_text(self, arg.in);
    if (kind != RK_ARG_BYTES)
        return rk_int(self, arg.integer);
    const rk_bytes_arg *bytes = arg.in;
    return rk_binary(self, bytes->data, bytes->size);
}

/* A list of the values that ends in the program's serial number. One that is RK_NONE is left out,
 * which no case that accepts anything does. */
rk_term rk__case_values(rk_proc *self, const rk_case *c) {
    const rk__program *program = rk__program_of(c->pattern);
    rk_term values = rk__small(program->serial);
    for (size_t i = 0; i < program->syntax.arg_count; i++) {
        rk_term value = accepted_by(self, c->pattern->kinds[i], c->args[i]);
        if (!rk__is_none(value))
            values = rk_cons(self, value, values);
    }
    return values;
}

bool rk__case_requires(const rk_case *c, rk_term ref) {
    for (size_t i = 0; c->pattern->kinds[i]; i++)
        if (c->pattern->kinds[i] == RK_ARG_TERM &&
            rk__same(rk__unaliased(c->args[i].term), rk__unaliased(ref)))
            return true;
    return false;
}

/* fast_match.c: matches tuples and lists of immediates by a few steps that were planned beforehand.
 *
 * What the fast match rejects because of its shape, or of an immediate, cannot match. Anything else
 * that fails a step goes to the syntax, since it could be a big integer, or an equal term at
 * another address. So does whatever passes a fast match that covers only part of its pattern.
 */
#include "term/core/data.h"
#include "term/pattern/program.h"

/* A larger pattern has no steps. */
#define MAX_NODES 64

#define SMALL_SHIFT 2
#define SMALL_TAG_MASK ((rk__word)3)

/* Running */

static RK_ALWAYS_INLINE bool has_header(rk_term term, rk__word header) {
    return RK_LIKELY(rk__is_boxed(term)) && RK_LIKELY(*rk__address(term) == header);
}

/* The stages after the descents. With constant counts it has no loops. */
static RK_ALWAYS_INLINE bool match_fields(bool binds, rk_term term, const rk_pattern *pattern,
                                          const rk_arg *args, const rk__program *program,
                                          const rk_term *fields, const rk__step *step,
                                          size_t checks, size_t comparisons, size_t bindings,
                                          bool is_exact) {
#pragma GCC unroll 3
    for (size_t i = 0; i < checks; i++, step++) {
        rk_term field = fields[step->field];
        if (RK_LIKELY(((field.bits - step->base) & step->mask) == 0))
            continue;
        if (rk__is_immediate(field))
            return false;
        return rk__match_by_syntax(binds, term, pattern, args, program);
    }
    for (size_t i = 0; i < comparisons; i++, step++) {
        rk_term field = fields[step->field];
        rk_arg arg = args[step->arg];
        if (RK_LIKELY((int64_t)field.bits >> step->shift == arg.integer))
            continue;
        if (rk__is_immediate(field) && (step->shift > 0 || rk__is_immediate(arg.term)))
            return false;
        return rk__match_by_syntax(binds, term, pattern, args, program);
    }
    if (!is_exact)
        return rk__match_by_syntax(binds, term, pattern, args, program);
    if (!binds)
        return true;
#pragma GCC unroll 3
    for (size_t i = 0; i < bindings; i++, step++) {
        void *variable = args[comparisons == 0 ? i : step->arg].out;
        uint64_t value = (uint64_t)((int64_t)fields[step->field].bits >> step->shift);
        if (RK_UNLIKELY(!variable))
            continue;
        if (RK_UNLIKELY(step->narrow))
            rk__store_integer(variable, sizeof(uint32_t), value);
        else
            rk__store_integer(variable, sizeof(uint64_t), value);
    }
    return true;
}

static bool match_any(bool binds, rk_term term, const rk_pattern *pattern, const rk_arg *args,
                      const rk__program *program) {
    const uint8_t *counts = program->step_counts;
    const rk__step *step = program->steps;
    rk_term fields[MAX_NODES];
    rk_term *end = fields;
    *end++ = term;
    for (size_t i = 0; i < counts[RK_DESCENTS]; i++, step++) {
        rk_term outer = fields[step->field];
        if (step->base ? !has_header(outer, step->base) : !rk__is_cons(outer))
            return false;
        const rk_term *parts = (const rk_term *)rk__address(outer) + (step->base != 0);
        for (size_t part = 0; part < step->arg; part++)
            *end++ = parts[part];
    }
    return !rk__is_none(term) &&
           match_fields(binds, term, pattern, args, program, fields, step, counts[RK_CHECKS],
                        counts[RK_COMPARISONS], counts[RK_BINDINGS], program->is_exact);
}

static bool match_immediate(bool binds, rk_term term, const rk_pattern *pattern, const rk_arg *args,
                            const rk__program *program) {
    (void)binds, (void)pattern, (void)args;
    return term.bits == program->steps[0].base;
}

/* A lone `%` that binds a term or an integer. */
#define DEFINE_LONE_BINDING(name, checks)                                                          \
    static bool name(bool binds, rk_term term, const rk_pattern *pattern, const rk_arg *args,      \
                     const rk__program *program) {                                                 \
        return !rk__is_none(term) &&                                                               \
               match_fields(binds, term, pattern, args, program, (const rk_term[]){term},          \
                            program->steps, checks, 0, 1, true);                                   \
    }
DEFINE_LONE_BINDING(match_lone_term, 0)
DEFINE_LONE_BINDING(match_lone_integer, 1)

/* One function for each small number of checks, comparisons and bindings in one flat tuple, whose
 * words are its fields. */
#define FLAT_CHECKS 4
#define FLAT_COMPARISONS 2
#define FLAT_BINDINGS 4
#define EACH_BINDING_COUNT(X, checks, comparisons)                                                 \
    X(checks, comparisons, 0)                                                                      \
    X(checks, comparisons, 1) X(checks, comparisons, 2) X(checks, comparisons, 3)
#define EACH_COMPARISON_COUNT(X, checks)                                                           \
    EACH_BINDING_COUNT(X, checks, 0) EACH_BINDING_COUNT(X, checks, 1)
#define EACH_FLAT_FAST_MATCH(X)                                                                    \
    EACH_COMPARISON_COUNT(X, 0)                                                                    \
    EACH_COMPARISON_COUNT(X, 1) EACH_COMPARISON_COUNT(X, 2) EACH_COMPARISON_COUNT(X, 3)

#define DEFINE_FLAT_FAST_MATCH(checks, comparisons, bindings)                                      \
    static bool match_##checks##comparisons##bindings(                                             \
        bool binds, rk_term term, const rk_pattern *pattern, const rk_arg *args,                   \
        const rk__program *program) {                                                              \
        if (!has_header(term, program->steps[0].base))                                             \
            return false;                                                                          \
        return match_fields(binds, term, pattern, args, program,                                   \
                            (const rk_term *)rk__address(term), program->steps + 1, checks,        \
                            comparisons, bindings, true);                                          \
    }
EACH_FLAT_FAST_MATCH(DEFINE_FLAT_FAST_MATCH)

static rk__match_fn *choose_fast_match(const rk__program *program) {
#define FLAT_FAST_MATCH(checks, comparisons, bindings)                                             \
    [checks][comparisons][bindings] = match_##checks##comparisons##bindings,
    static rk__match_fn *const flat[FLAT_CHECKS][FLAT_COMPARISONS][FLAT_BINDINGS] = {
        EACH_FLAT_FAST_MATCH(FLAT_FAST_MATCH)};
    const uint8_t *counts = program->step_counts;
    rk__node_code root = program->syntax.nodes[0].code;
    if (root == RK_NODE_TUPLE && program->is_exact && counts[RK_DESCENTS] == 1 &&
        counts[RK_CHECKS] < FLAT_CHECKS && counts[RK_COMPARISONS] < FLAT_COMPARISONS &&
        counts[RK_BINDINGS] < FLAT_BINDINGS)
        return flat[counts[RK_CHECKS]][counts[RK_COMPARISONS]][counts[RK_BINDINGS]];
    if (root == RK_NODE_ARG && program->is_exact && counts[RK_BINDINGS] == 1)
        return counts[RK_CHECKS] == 0 ? match_lone_term : match_lone_integer;
    return root == RK_NODE_IMMEDIATE ? match_immediate : match_any;
}

/* Planning */

/* Passes the small integers that fit `type`. */
static void plan_integer(rk__step *step, rk__integer_type type) {
    step->shift = SMALL_SHIFT;
    step->narrow = type.size == sizeof(int32_t);
    step->base = RK_TAG_SMALL;
    step->mask = SMALL_TAG_MASK;
    if (step->narrow) {
        rk__word span = (rk__word)1 << (32 + SMALL_SHIFT);
        step->base -= type.is_signed ? span / 2 : 0;
        step->mask |= -span;
    } else if (!type.is_signed) {
        step->mask |= (rk__word)1 << 63;
    }
}

/* These fill in a step, and return a bit for each stage that it belongs to, or NOT_COVERED. */
#define NOT_COVERED (1U << RK_STAGES)

static unsigned plan_argument(rk__step *step, rk_arg_kind kind) {
    unsigned stages = 1U << (rk__kind_binds(kind) ? RK_BINDINGS : RK_COMPARISONS);
    if (kind == RK_ARG_TERM || kind == RK_ARG_INTO_TERM)
        return stages;
    rk__integer_type type = rk__integer_type_of(kind);
    if (kind == RK_ARG_INT || kind == RK_ARG_UINT)
        type = (rk__integer_type){sizeof(int64_t), kind == RK_ARG_INT};
    if (type.size < sizeof(int32_t))
        return NOT_COVERED;
    plan_integer(step, type);
    return stages | 1U << RK_CHECKS;
}

static unsigned plan_node(rk__step *step, const rk__syntax_node *node, const uint8_t *kinds) {
    switch (node->code) {
    case RK_NODE_ANY:
        return 0;
    case RK_NODE_IMMEDIATE:
        step->base = node->value;
        step->mask = ~(rk__word)0;
        return 1U << RK_CHECKS;
    case RK_NODE_ARG:
        step->arg = (uint8_t)node->value;
        return plan_argument(step, kinds[node->value]);
    case RK_NODE_TUPLE:
    case RK_NODE_CONS:
        step->arg = (uint8_t)rk__node_parts(node);
        step->base = node->code == RK_NODE_TUPLE ? rk__header(RK_BOX_TUPLE, node->value, 0) : 0;
        return 1U << RK_DESCENTS;
    default:
        return NOT_COVERED;
    }
}

/* The node after `node` and all of its parts. */
static const rk__syntax_node *skip(const rk__syntax_node *node) {
    for (size_t pending = 1; pending > 0; node++)
        pending = pending - 1 + rk__node_parts(node);
    return node;
}

/* Adds the steps of one stage at `steps`, and returns their end. */
static rk__step *plan_stage(rk__program *program, const uint8_t *kinds, rk__stage stage,
                            rk__step *steps) {
    uint8_t unplanned[MAX_NODES] = {0};
    size_t pending = 1;
    size_t fields = 1;
    for (const rk__syntax_node *node = program->syntax.nodes; pending > 0;) {
        rk__step step = {.field = unplanned[--pending]};
        unsigned stages = plan_node(&step, node, kinds);
        program->is_exact &= stages != NOT_COVERED;
        if (stages & 1U << stage) {
            *steps++ = step;
            program->step_counts[stage]++;
        }
        size_t parts = stages == 1U << RK_DESCENTS ? step.arg : 0;
        fields += parts;
        for (size_t i = 1; i <= parts; i++)
            unplanned[pending++] = (uint8_t)(fields - i);
        node = parts > 0 ? node + 1 : skip(node);
    }
    return steps;
}

size_t rk__fast_match_max_steps(const rk__syntax *syntax) {
    return syntax->count <= MAX_NODES ? syntax->count + syntax->arg_count : 0;
}

void rk__plan_fast_match(rk__program *program, const uint8_t *kinds) {
    if (program->syntax.count <= MAX_NODES) {
        program->is_exact = true;
        rk__step *steps = program->steps;
        for (rk__stage stage = RK_DESCENTS; stage < RK_STAGES; stage++)
            steps = plan_stage(program, kinds, stage, steps);
    }
    const rk__syntax_node *tag = program->syntax.nodes;
    tag += tag->code == RK_NODE_TUPLE && tag->value > 0;
    program->tag = tag->code == RK_NODE_IMMEDIATE ? tag->value : 0;
    program->match = choose_fast_match(program);
}

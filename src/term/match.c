/* match.c: matches terms against patterns, through a sieve first.
 *
 * Testing allocates nothing in a heap: a value to compare with is laid out on the C stack.
 * Nothing is bound until everything has been tested.
 */
#include "rookery/binary.h"
#include "sched/failure.h"
#include "term/atom.h"
#include "term/map.h"
#include "term/pattern.h"

#include <float.h>
#include <math.h>

#define SMALL_SHIFT 2
#define SMALL_TAG_MASK ((rk__word)3)

/* An integer variable. */
typedef struct {
    uint8_t size;
    bool is_signed;
} integer_type;

/* Its size is zero for a kind that binds no integer. */
static integer_type integer_type_of(rk_arg_kind kind) {
    if (kind < RK_ARG_INTO_INT8 || kind > RK_ARG_INTO_UINT64)
        return (integer_type){0};
    unsigned place = kind - RK_ARG_INTO_INT8;
    return (integer_type){(uint8_t)(1U << place % 4), place < 4};
}

/* Planning the sieve */

typedef enum {
    CHECKS,
    COMPARISONS,
    BINDINGS
} stage;

/* Passes the small integers that fit `type`. */
static void plan_range(rk__step *step, integer_type type) {
    step->base = RK_TAG_SMALL;
    step->mask = SMALL_TAG_MASK;
    if (type.size < sizeof(uint64_t)) {
        rk__word span = (rk__word)1 << (8 * type.size + SMALL_SHIFT);
        step->base -= type.is_signed ? span / 2 : 0;
        step->mask |= -span;
    } else if (!type.is_signed) {
        step->mask |= (rk__word)1 << 63;
    }
}

/* Fills in the step, and returns true, if an argument needs one at this stage. */
static bool plan_argument(rk__program *program, rk_arg_kind kind, stage now, rk__step *step) {
    bool is_term = kind == RK_ARG_TERM || kind == RK_ARG_INTO_TERM;
    integer_type type = integer_type_of(kind);
    if (kind == RK_ARG_INT || kind == RK_ARG_UINT)
        type = (integer_type){sizeof(int64_t), kind == RK_ARG_INT};
    if (!is_term && type.size < sizeof(int32_t)) {
        program->is_exact = false;
        return false;
    }
    if (!is_term) {
        plan_range(step, type);
        step->shift = SMALL_SHIFT;
        step->narrow = type.size == sizeof(int32_t);
    }
    return now == CHECKS ? !is_term : rk__kind_binds(kind) == (now == BINDINGS);
}

/* The node after `node` and all of its parts. */
static const rk__syntax_node *skip(const rk__syntax_node *node) {
    for (size_t pending = 1; pending > 0; node++)
        pending = pending - 1 + rk__node_parts(node);
    return node;
}

static size_t field_count(const rk__syntax *syntax) {
    return syntax->nodes[0].code == RK_NODE_TUPLE ? syntax->nodes[0].value : 1;
}

static rk__step *plan_stage(rk__program *program, const uint8_t *kinds, stage now,
                            rk__step *steps) {
    const rk__syntax_node *node = program->syntax.nodes + (program->header != 0);
    for (uint32_t field = 0; field < field_count(&program->syntax); field++, node = skip(node)) {
        rk__step step = {.field = field, .base = node->value, .mask = ~(rk__word)0};
        bool is_needed = node->code == RK_NODE_IMMEDIATE && now == CHECKS;
        if (node->code == RK_NODE_ARG) {
            step.arg = (uint8_t)node->value;
            is_needed = plan_argument(program, kinds[node->value], now, &step);
        } else if (node->code != RK_NODE_IMMEDIATE && node->code != RK_NODE_ANY) {
            program->is_exact = false;
        }
        if (is_needed)
            *steps++ = step;
    }
    return steps;
}

size_t rk__sieve_max_steps(const rk__syntax *syntax) {
    return field_count(syntax) + syntax->arg_count;
}

void rk__plan_sieve(rk__program *program, const uint8_t *kinds, rk__step *steps) {
    const rk__syntax_node *root = program->syntax.nodes;
    program->header = root->code == RK_NODE_TUPLE ? rk__header(RK_BOX_TUPLE, root->value, 0) : 0;
    program->is_exact = true;
    program->checks = steps;
    program->comparisons = steps = plan_stage(program, kinds, CHECKS, steps);
    program->bindings = steps = plan_stage(program, kinds, COMPARISONS, steps);
    program->steps_end = plan_stage(program, kinds, BINDINGS, steps);
}

/* Arguments that are values */

typedef union {
    rk__word words[2];
    rk__binary_box binary;
} value_room;

static rk_term number_in(value_room *room, rk__box_kind kind, bool negative, rk__word payload) {
    room->words[0] = rk__header(kind, 1, negative);
    room->words[1] = payload;
    return rk__boxed_at(room);
}

static rk_term binary_in(value_room *room, const void *bytes, size_t size) {
    rk__word header = rk__header(RK_BOX_BINARY, sizeof(rk__binary_box) / sizeof(rk__word) - 1, 0);
    room->binary = (rk__binary_box){.header = header, .bytes = size > 0 ? bytes : "", .size = size};
    return rk__boxed_at(room);
}

/* A term to compare with or look up, which may lie in `room`. RK_NONE if no term is equal. */
static rk_term value_of(rk_arg_kind kind, rk_arg arg, value_room *room) {
    switch (kind) {
    case RK_ARG_INT:
    case RK_ARG_UINT: {
        bool negative = kind == RK_ARG_INT && arg.integer < 0;
        if (negative ? arg.integer >= RK_SMALL_MIN : arg.natural <= (uint64_t)RK_SMALL_MAX)
            return rk__small(arg.integer);
        return number_in(room, RK_BOX_BIG, negative, negative ? -arg.natural : arg.natural);
    }
    case RK_ARG_FLOAT:
        return number_in(room, RK_BOX_FLOAT, false, arg.natural);
    case RK_ARG_BOOL:
        return rk_bool(arg.integer != 0);
    case RK_ARG_TEXT:
        return binary_in(room, arg.in, strlen(arg.in));
    case RK_ARG_BYTES: {
        const rk_bytes_arg *bytes = arg.in;
        return binary_in(room, bytes->data, bytes->size);
    }
    case RK_ARG_ATOM:
        return rk_existing_atom(arg.in, strlen(arg.in));
    default:
        return arg.term;
    }
}

/* Arguments that bind */

static bool fits_integer(integer_type type, rk_term term) {
    unsigned spare = 64 - 8U * type.size;
    int64_t integer;
    uint64_t natural;
    if (type.is_signed)
        return rk__to_int64(term, &integer) && integer <= INT64_MAX >> spare &&
               integer >= INT64_MIN >> spare;
    return rk__to_uint64(term, &natural) && natural <= UINT64_MAX >> spare;
}

static bool fits_text(const rk_into_text_arg *into, rk__bytes text) {
    return text.size < into->size && !memchr(text.bytes, 0, text.size);
}

static bool fits(rk_arg_kind kind, rk_arg arg, rk_term term) {
    switch (kind) {
    case RK_ARG_INTO_TERM:
        return true;
    case RK_ARG_INTO_DOUBLE:
        return rk__boxed_is(term, RK_BOX_FLOAT);
    case RK_ARG_INTO_FLOAT:
        return rk__boxed_is(term, RK_BOX_FLOAT) &&
               (!isfinite(rk__float_value(term)) || fabs(rk__float_value(term)) <= (double)FLT_MAX);
    case RK_ARG_INTO_BOOL:
        return rk_is_bool(term);
    case RK_ARG_INTO_ATOM:
        return rk__is_atom(term);
    case RK_ARG_INTO_TEXT:
        return rk__is_binary(term) && fits_text(arg.in, rk__bytes_of(term));
    case RK_ARG_INTO_BYTES:
        return rk__is_binary(term);
    default:
        return fits_integer(integer_type_of(kind), term);
    }
}

/* Through memcpy, since the variable may be a `long` or a `long long`, signed or not. */
static RK_ALWAYS_INLINE void store_integer(void *variable, size_t size, uint64_t value) {
    if (size == sizeof(uint64_t))
        memcpy(variable, &value, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(variable, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
    else if (size == sizeof(uint16_t))
        memcpy(variable, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
    else
        *(uint8_t *)variable = (uint8_t)value;
}

/* An integer that fits 64 bits, in two's complement. */
static uint64_t integer_bits(rk_term integer) {
    if (rk__is_small(integer))
        return (uint64_t)rk__small_value(integer);
    uint64_t magnitude = rk__big_limbs(integer)[0];
    return rk__big_is_negative(integer) ? -magnitude : magnitude;
}

static void store_text(const rk_into_text_arg *into, rk__bytes text) {
    if (into->buffer)
        *(char *)mempcpy(into->buffer, text.bytes, text.size) = '\0';
}

static void store_bytes(const rk_into_bytes_arg *into, rk__bytes binary) {
    if (into->data)
        memcpy(into->data, &binary.bytes, sizeof binary.bytes);
    if (into->size)
        *into->size = binary.size;
}

static void store(rk_arg_kind kind, rk_arg arg, rk_term term) {
    switch (kind) {
    case RK_ARG_INTO_TERM:
        *(rk_term *)arg.out = term;
        break;
    case RK_ARG_INTO_DOUBLE:
        *(double *)arg.out = rk__float_value(term);
        break;
    case RK_ARG_INTO_FLOAT:
        *(float *)arg.out = (float)rk__float_value(term);
        break;
    case RK_ARG_INTO_BOOL:
        *(bool *)arg.out = rk__same(term, RK_ATOM(true));
        break;
    case RK_ARG_INTO_ATOM:
        *(const char **)arg.out = rk__atom_text(term)->bytes;
        break;
    case RK_ARG_INTO_TEXT:
        store_text(arg.in, rk__bytes_of(term));
        break;
    case RK_ARG_INTO_BYTES:
        store_bytes(arg.in, rk__bytes_of(term));
        break;
    default:
        store_integer(arg.out, integer_type_of(kind).size, integer_bits(term));
        break;
    }
}

/* Matching by the syntax */

typedef struct {
    const uint8_t *kinds;
    const rk_arg *args;
    const rk__syntax *syntax;
    rk_term *top; /* above the terms still to be matched; a map waits once for each key */
    rk_term found[RK_PATTERN_MAX_ARGS];
} matcher;

/* For a node that is one value. */
static rk_term value_at(const matcher *m, const rk__syntax_node *node, value_room *room) {
    if (node->code == RK_NODE_ARG)
        return value_of(m->kinds[node->value], m->args[node->value], room);
    return node->code == RK_NODE_LITERAL ? rk__node_literal(m->syntax, node)
                                         : rk__term(node->value);
}

static bool equals_value(const matcher *m, const rk__syntax_node *node, rk_term term) {
    value_room room;
    rk_term value = value_at(m, node, &room);
    return rk__same(term, value) || rk_equal(term, value);
}

static bool push_parts(matcher *m, const rk_term *parts, size_t count) {
    while (count > 0)
        *m->top++ = parts[--count];
    return true;
}

static bool push_value_of_key(matcher *m, const rk__syntax_node *node, rk_term map) {
    value_room room;
    rk_term key = value_at(m, node, &room);
    rk_term value = rk__is_none(key) ? RK_NONE : rk__map_get(map, key);
    *m->top++ = value;
    return !rk__is_none(value);
}

static bool match_argument(matcher *m, const rk__syntax_node *node, rk_term term) {
    rk_arg_kind kind = m->kinds[node->value];
    if (!rk__kind_binds(kind))
        return equals_value(m, node, term);
    m->found[node->value] = term;
    return fits(kind, m->args[node->value], term);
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
    default:
        return true;
    }
}

RK_NOINLINE static bool match_by_syntax(bool binds, rk_term term, rk_pattern *pattern,
                                        const rk_arg *args) {
    rk_term stack[RK_PATTERN_MAX_PENDING];
    matcher m;
    m.kinds = pattern->kinds;
    m.args = args;
    m.syntax = &rk__program_of(pattern)->syntax;
    m.top = stack;
    *m.top++ = term;
    for (const rk__syntax_node *node = m.syntax->nodes; m.top != stack; node++)
        if (!match_node(&m, node, *--m.top))
            return false;
    for (size_t i = 0; binds && i < m.syntax->arg_count; i++)
        if (rk__kind_binds(pattern->kinds[i]) && args[i].out)
            store(pattern->kinds[i], args[i], m.found[i]);
    return true;
}

/* Matching through the sieve */

static RK_ALWAYS_INLINE void bind_fields(const rk__program *program, const rk_term *fields,
                                         const rk_arg *args) {
    const rk__step *end = program->steps_end;
    for (const rk__step *step = program->bindings; step != end; step++) {
        void *variable = args[step->arg].out;
        uint64_t value = (uint64_t)((int64_t)fields[step->field].bits >> step->shift);
        if (RK_LIKELY(variable))
            store_integer(variable, step->narrow ? sizeof(uint32_t) : sizeof(uint64_t), value);
    }
}

/* A field that fails a step may still match if it is no immediate: it could be a big integer, or
 * an equal term at another address. */
static RK_ALWAYS_INLINE bool sift(bool binds, rk_term term, rk_pattern *pattern, const rk_arg *args,
                                  const rk__program *program) {
    rk_term only = term;
    const rk_term *fields = &only;
    if (RK_UNLIKELY(rk__is_none(term)))
        return false;
    if (program->header != 0) {
        if (!rk__is_boxed(term) || *rk__address(term) != program->header)
            return false;
        fields = rk__fields(term);
    }
    const rk__step *step = program->checks;
    for (; step != program->comparisons; step++) {
        rk_term field = fields[step->field];
        if (((field.bits - step->base) & step->mask) != 0)
            return !rk__is_immediate(field) && match_by_syntax(binds, term, pattern, args);
    }
    for (; step != program->bindings; step++) {
        rk_term field = fields[step->field];
        rk_arg arg = args[step->arg];
        if ((int64_t)field.bits >> step->shift != arg.integer)
            return (!rk__is_immediate(field) ||
                    (step->shift == 0 && !rk__is_immediate(arg.term))) &&
                   match_by_syntax(binds, term, pattern, args);
    }
    if (!program->is_exact)
        return match_by_syntax(binds, term, pattern, args);
    if (binds)
        bind_fields(program, fields, args);
    return true;
}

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
    return sift(true, term, pattern, args, rk__prepare_match(pattern, args));
}

bool rk_pattern_match(rk_proc *self, rk_term term, rk_pattern *pattern, const rk_arg *args) {
    (void)self;
    const rk__program *program = rk__program_of(pattern);
    if (RK_UNLIKELY(!program || !program->needs_no_check))
        return prepare_and_match(term, pattern, args);
    return sift(true, term, pattern, args, program);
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

bool rk__case_test(const rk_case *c, rk_term term) {
    return sift(false, term, c->pattern, c->args, rk__program_of(c->pattern));
}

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

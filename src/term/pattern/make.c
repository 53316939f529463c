/* make.c: builds terms from patterns, by a template where there is one.
 *
 * A template is the words of the finished term, its root first, with a way to fill in each. It
 * covers tuples, lists, literals, and arguments that take a known number of words.
 */
#include "rookery/binary.h"
#include "sched/failure.h"
#include "term/core/atom.h"
#include "term/core/data.h"
#include "term/pattern/binary_pattern.h"
#include "term/pattern/program.h"

/* Building by the syntax */

static rk_term atom_argument(rk_pattern *pattern, const rk_arg *args, size_t index) {
    const char *name = args[index].in;
    rk_term atom = RK_NONE;
    rk_status status = rk_try_atom(name, strlen(name), &atom);
    if (status == RK_INVALID)
        rk__fail_site(pattern, index + 1, "is too long for an atom, or is not UTF-8");
    if (status != RK_OK)
        rk__fail(rk_status_name(status), "%s:%zu: no room for another atom", pattern->file,
                 pattern->line);
    return atom;
}

static rk_term argument(rk_proc *self, rk_pattern *pattern, const rk_arg *args, size_t index) {
    rk_arg arg = args[index];
    switch (pattern->kinds[index]) {
    case RK_ARG_INT:
        return rk_int(self, arg.integer);
    case RK_ARG_UINT:
        return rk_uint(self, arg.natural);
    case RK_ARG_FLOAT:
        return rk_float(self, arg.real);
    case RK_ARG_BOOL:
        return rk_bool(arg.integer != 0);
    case RK_ARG_TEXT:
        return rk_text(self, arg.in);
    case RK_ARG_BYTES: {
        const rk_bytes_arg *bytes = arg.in;
        return rk_binary(self, bytes->data, bytes->size);
    }
    case RK_ARG_ATOM:
        return atom_argument(pattern, args, index);
    default:
        if (rk__is_none(arg.term))
            rk__fail_site(pattern, index + 1, "is RK_NONE");
        return arg.term;
    }
}

RK_NOINLINE static rk_term make_by_syntax(rk_proc *self, rk_pattern *pattern, const rk_arg *args,
                                          const rk__program *program) {
    if (program->cannot_make)
        rk__fail_site(pattern, 0, program->cannot_make);
    if (!program->needs_no_check)
        rk__check_pointers(pattern, args);

    /* No larger than it must be, since the collector would take stale words in it for roots. */
    const rk__syntax *syntax = &program->syntax;
    rk_term *terms = __builtin_alloca((syntax->arg_count + syntax->pending) * sizeof *terms);
    for (const rk__syntax_node *node = syntax->nodes; node < syntax->nodes + syntax->count; node++)
        if (node->code == RK_NODE_ARG)
            terms[node->value] = argument(self, pattern, args, node->value);
        else if (node->code == RK_NODE_BINARY)
            terms[node->first_arg] = rk__binary_make(
                self, &(rk__binary_pattern){syntax, node, pattern->kinds, args}, pattern);
    return rk__build(self, syntax, terms, terms + syntax->arg_count);
}

/* Building by the template */

/* Returns false for a big integer or RK_NONE. */
static RK_ALWAYS_INLINE bool fill(const rk__cell *cell, const rk_arg *args, const rk__word *object,
                                  rk__word *word) {
    if (cell->code == RK_CELL_WORD) {
        *word = cell->value;
        return true;
    }
    if (RK_LIKELY(cell->code <= RK_CELL_UINT)) {
        int64_t integer = args[cell->value].integer;
        *word = rk__small(integer).bits;
        return rk__small_value(rk__term(*word)) == integer &&
               (RK_LIKELY(integer >= 0) || cell->code == RK_CELL_INT);
    }
    if (RK_UNLIKELY(cell->code == RK_CELL_POINTER)) {
        *word = (rk__word)object + cell->value;
        return true;
    }
    *word = args[cell->value].natural;
    if (RK_UNLIKELY(cell->code == RK_CELL_BOOL))
        *word = *word ? RK_ATOM_BITS(true) : RK_ATOM_BITS(false);
    return RK_LIKELY(*word != 0) || cell->code == RK_CELL_DOUBLE;
}

RK_NOINLINE static rk_term make_by_template(rk_proc *self, rk_pattern *pattern, const rk_arg *args,
                                            const rk__program *program) {
    const rk__cell *cell = program->cells;
    rk__word *object = rk__alloc(self, program->words);
    rk__word *word = object;
    rk__word *end = object + program->words;
    do {
        if (RK_UNLIKELY(!fill(cell++, args, object, word++))) {
            object[0] = rk__header(RK_BOX_FILLER, program->words - 1, 0);
            return make_by_syntax(self, pattern, args, program);
        }
    } while (word != end);
    return rk__term((rk__word)object + program->root);
}

static rk_term make_immediate(rk_proc *self, rk_pattern *pattern, const rk_arg *args,
                              const rk__program *program) {
    (void)self, (void)pattern, (void)args;
    return rk__term(program->root);
}

/* The pattern "%", with an integer. */
static rk_term make_integer(rk_proc *self, rk_pattern *pattern, const rk_arg *args,
                            const rk__program *program) {
    (void)pattern, (void)program;
    return RK_LIKELY(rk__fits_small(args->integer)) ? rk__small(args->integer)
                                                    : rk_int(self, args->integer);
}

/* Builds a tuple of `tags` immediates and then `holes` arguments. With constant counts it has no
 * loops, and since it tests for room first, no calls. */
static RK_ALWAYS_INLINE rk_term make_short(rk_proc *self, rk_pattern *pattern, const rk_arg *args,
                                           const rk__program *program, size_t tags, size_t holes) {
    rk__heap *heap = rk__heap_of(self);
    rk__word *object = heap->top;
    size_t words = 1 + tags + holes;
    if (RK_UNLIKELY((uintptr_t)heap->limit - (uintptr_t)object < words * sizeof *object))
        return make_by_template(self, pattern, args, program);
#pragma GCC unroll 4
    for (size_t i = 0; i < holes; i++) {
        const rk__hole *hole = &program->holes[i];
        uint64_t value = args[i].natural;
        if (RK_UNLIKELY(value - hole->low > hole->span))
            return make_by_syntax(self, pattern, args, program);
        object[1 + tags + i] = value * hole->factor + hole->tag;
    }
    if (tags > 0)
        object[1] = program->cells[1].value;
    object[0] = rk__header(RK_BOX_TUPLE, tags + holes, 0);
    heap->top = object + words;
    return rk__boxed_at(object);
}

#define EACH_HOLE_COUNT(X, tags) X(tags, 1) X(tags, 2) X(tags, 3) X(tags, 4)
#define EACH_SHORT_TUPLE(X) EACH_HOLE_COUNT(X, 0) EACH_HOLE_COUNT(X, 1)

#define DEFINE_SHORT_TUPLE(tags, holes)                                                            \
    static rk_term make_##tags##holes(rk_proc *self, rk_pattern *pattern, const rk_arg *args,      \
                                      const rk__program *program) {                                \
        return make_short(self, pattern, args, program, tags, holes);                              \
    }
EACH_SHORT_TUPLE(DEFINE_SHORT_TUPLE)

RK_COLD static rk_term compile_and_make(rk_proc *self, rk_pattern *pattern, const rk_arg *args) {
    const rk__program *program = rk__compile_site(pattern);
    return program->make(self, pattern, args, program);
}

rk_term rk_pattern_make(rk_proc *self, rk_pattern *pattern, const rk_arg *args) {
    const rk__program *program = rk__program_of(pattern);
    if (RK_UNLIKELY(!program))
        return compile_and_make(self, pattern, args);
    return program->make(self, pattern, args, program);
}

/* Planning */

#define NO_TEMPLATE (RK_LARGE_WORDS + 1)

/* The words of the object that a node stands for. */
static size_t words_of(const rk__syntax *syntax, const rk__syntax_node *node,
                       const uint8_t *kinds) {
    switch (node->code) {
    case RK_NODE_IMMEDIATE:
        return 0;
    case RK_NODE_TUPLE:
        return 1 + node->value;
    case RK_NODE_CONS:
        return 2;
    case RK_NODE_LITERAL: {
        size_t fields = rk__field_count(rk__node_literal(syntax, node));
        return fields * sizeof(rk__word) <= RK_INLINE_BINARY_MAX ? 1 + fields : NO_TEMPLATE;
    }
    case RK_NODE_ARG:
        if (kinds[node->value] > RK_ARG_BOOL)
            return NO_TEMPLATE;
        return kinds[node->value] == RK_ARG_FLOAT ? 2 : 0;
    default:
        return NO_TEMPLATE;
    }
}

size_t rk__template_cells(const rk__syntax *syntax, const uint8_t *kinds) {
    size_t words = 0;
    for (size_t i = 0; i < syntax->count; i++)
        words += words_of(syntax, &syntax->nodes[i], kinds);
    return words < NO_TEMPLATE ? words : 0;
}

/* What a node's parent holds, if the node's own words start at `first`. */
static rk__cell reference_to(const rk__syntax_node *node, const uint8_t *kinds, size_t first) {
    static const rk__cell_code codes[] = {[RK_ARG_TERM] = RK_CELL_TERM,
                                          [RK_ARG_INT] = RK_CELL_INT,
                                          [RK_ARG_UINT] = RK_CELL_UINT,
                                          [RK_ARG_BOOL] = RK_CELL_BOOL};
    if (node->code == RK_NODE_IMMEDIATE)
        return (rk__cell){node->value, RK_CELL_WORD};
    if (node->code == RK_NODE_ARG && kinds[node->value] != RK_ARG_FLOAT)
        return (rk__cell){node->value, codes[kinds[node->value]]};
    rk__word tag = node->code == RK_NODE_CONS ? RK_TAG_CONS : 0;
    return (rk__cell){first * sizeof(rk__word) + tag, RK_CELL_POINTER};
}

/* Plans a node's own words, except for its parts, which come last among them. */
static void plan_object(const rk__syntax *syntax, const rk__syntax_node *node, size_t words,
                        rk__cell *cells) {
    if (node->code == RK_NODE_TUPLE) {
        cells[0] = (rk__cell){rk__header(RK_BOX_TUPLE, node->value, 0), RK_CELL_WORD};
    } else if (node->code == RK_NODE_LITERAL) {
        for (size_t i = 0; i < words; i++)
            cells[i] = (rk__cell){syntax->literals[node->value + i], RK_CELL_WORD};
    } else if (node->code == RK_NODE_ARG && words > 0) {
        cells[0] = (rk__cell){rk__header(RK_BOX_FLOAT, 1, 0), RK_CELL_WORD};
        cells[1] = (rk__cell){node->value, RK_CELL_DOUBLE};
    }
}

/* Returns the function for a short tuple, or else the one for any template. */
static rk__make_fn *plan_short_tuple(rk__program *program) {
#define SHORT_TUPLE(tags, holes) [tags][holes] = make_##tags##holes,
    static rk__make_fn *const makers[2][RK_MAX_HOLES + 1] = {EACH_SHORT_TUPLE(SHORT_TUPLE)};
    static const rk__hole ways[RK_CELL_DOUBLE + 1] = {
        [RK_CELL_TERM] = {1, UINT64_MAX - 1, 1, 0},
        [RK_CELL_INT] = {(uint64_t)RK_SMALL_MIN, RK_SMALL_MAX - RK_SMALL_MIN, 4, RK_TAG_SMALL},
        [RK_CELL_UINT] = {0, RK_SMALL_MAX, 4, RK_TAG_SMALL},
        [RK_CELL_BOOL] = {0, 1, RK_ATOM_BITS(true) - RK_ATOM_BITS(false), RK_ATOM_BITS(false)}};
    const rk__syntax_node *root = program->syntax.nodes;
    size_t holes = program->syntax.arg_count;
    if (root->code != RK_NODE_TUPLE || holes == 0 || holes > RK_MAX_HOLES)
        return make_by_template;
    size_t tags = root[1].code == RK_NODE_IMMEDIATE;
    if (root->value != tags + holes || program->words != 1 + root->value)
        return make_by_template;
    for (size_t i = 0; i < holes; i++)
        program->holes[i] = ways[program->cells[1 + tags + i].code];
    return makers[tags][holes];
}

void rk__plan_template(rk__program *program, const uint8_t *kinds, rk__cell *cells) {
    const rk__syntax *syntax = &program->syntax;
    program->words = rk__template_cells(syntax, kinds);
    program->cells = cells;
    if (program->words == 0) {
        program->make =
            syntax->nodes[0].code == RK_NODE_IMMEDIATE ? make_immediate : make_by_syntax;
        if (syntax->nodes[0].code == RK_NODE_ARG && kinds[0] == RK_ARG_INT)
            program->make = make_integer;
        program->root = syntax->nodes[0].value;
        return;
    }

    rk__cell root = {0};
    rk__cell *unfilled[RK_PATTERN_MAX_PENDING] = {&root};
    size_t pending = 1;
    size_t used = 0;
    for (const rk__syntax_node *node = syntax->nodes; pending > 0; node++) {
        size_t words = words_of(syntax, node, kinds);
        *unfilled[--pending] = reference_to(node, kinds, used);
        plan_object(syntax, node, words, cells + used);
        used += words;
        for (size_t i = 1; i <= rk__node_parts(node); i++)
            unfilled[pending++] = &cells[used - i];
    }
    program->root = root.value;
    program->make = plan_short_tuple(program);
}

/* program.c: compiles patterns, and reports those that are wrong.
 *
 * Threads that reach a new call site together each compile it. One publishes its program, and the
 * others free theirs, so nobody waits and a failure leaves the site as it was.
 */
#include "term/pattern/program.h"

#include "memory/pool.h"
#include "term/core/check.h"
#include "term/core/status.h"
#include "term/pattern/binary_pattern.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Sets a fault of the pattern as a whole, and returns false. */
RK_PRINTF(3, 4) static bool refuse(rk__fault *fault, rk_status status, const char *format, ...) {
    *fault = (rk__fault){.status = status, .line = 1, .column = 1};
    va_list args;
    va_start(args, format);
    (void)vsnprintf(fault->cause, sizeof fault->cause, format, args);
    va_end(args);
    return false;
}

static bool check_shape(const rk__syntax *syntax, const uint8_t *kinds, size_t count,
                        rk__fault *fault) {
    if (count > RK_PATTERN_MAX_ARGS)
        return refuse(fault, RK_LIMIT, "a pattern takes at most %d arguments", RK_PATTERN_MAX_ARGS);
    if (syntax->arg_count != count)
        return refuse(fault, RK_INVALID, "%zu %% but %zu argument%s", syntax->arg_count, count,
                      count == 1 ? "" : "s");
    for (size_t i = 0; i < count; i++)
        if (kinds[i] < RK_ARG_TERM || kinds[i] > RK_ARG_INTO_BYTES)
            return refuse(fault, RK_INVALID, "argument %zu has no known kind", i + 1);
    if (syntax->pending > RK_PATTERN_MAX_PENDING)
        return refuse(fault, RK_LIMIT, "more than %zu elements are open at once",
                      RK_PATTERN_MAX_PENDING);
    for (size_t i = 0, arg; i < syntax->segment_count; i++) {
        const char *wanted = rk__segment_wants(&syntax->segments[i], kinds, &arg);
        if (wanted)
            return refuse(fault, RK_INVALID, "argument %zu must be %s", arg + 1, wanted);
    }
    return true;
}

static bool has_pointer_to_check(rk_arg_kind kind) {
    return kind == RK_ARG_TEXT || kind == RK_ARG_BYTES || kind == RK_ARG_ATOM ||
           kind == RK_ARG_INTO_TEXT || kind == RK_ARG_INTO_BYTES;
}

/* Works out whether the pattern can build, and whether it can match. */
static void find_uses(rk__program *program, const uint8_t *kinds) {
    bool has_pointers = false;
    for (size_t i = 0; i < program->syntax.arg_count; i++) {
        if (rk__kind_binds(kinds[i]))
            program->cannot_make = "only a match can bind a pointer";
        has_pointers |= has_pointer_to_check(kinds[i]);
    }
    for (size_t i = 0; i < program->syntax.count; i++) {
        const rk__syntax_node *node = &program->syntax.nodes[i];
        bool binds = node->code == RK_NODE_ARG && rk__kind_binds(kinds[node->value]);
        if (node->code == RK_NODE_ANY)
            program->cannot_make = "only a match can skip with _";
        if (node->is_key && (binds || node->code >= RK_NODE_ANY))
            program->cannot_match =
                "a key to match is a number, an atom, a literal binary or a % with a value";
    }
    for (size_t i = 0; i < program->syntax.segment_count; i++)
        rk__segment_limits_uses(&program->syntax.segments[i], kinds, program);
    program->needs_no_check = !program->cannot_match && !has_pointers;
}

/* Takes `size` bytes from `*room`, and copies `from` there unless it is null. */
static void *place(char **room, const void *from, size_t size) {
    char *at = *room;
    *room += size;
    return from ? memcpy(at, from, size) : at;
}

static rk__program *assemble(const rk__syntax *syntax, const uint8_t *kinds) {
    static _Atomic int64_t serials;
    size_t steps = rk__fast_match_max_steps(syntax) * sizeof(rk__step);
    size_t cells = rk__template_cells(syntax, kinds) * sizeof(rk__cell);
    size_t nodes = syntax->count * sizeof(rk__syntax_node);
    size_t literals = syntax->literal_words * sizeof(rk__word);
    size_t segments = syntax->segment_count * sizeof(rk__bits_segment);
    rk__program *program =
        rk__lasting_zalloc(sizeof *program + steps + cells + nodes + literals + segments);
    if (!program)
        return NULL;

    char *room = (char *)program->steps + steps;
    /* Relaxed: the number need only be unique. */
    program->serial = atomic_fetch_add_explicit(&serials, 1, memory_order_relaxed);
    program->syntax = *syntax;
    find_uses(program, kinds);
    rk__plan_fast_match(program, kinds);
    rk__plan_template(program, kinds, place(&room, NULL, cells));
    program->syntax.nodes = place(&room, syntax->nodes, nodes);
    program->syntax.literals = place(&room, syntax->literals, literals);
    program->syntax.segments = place(&room, syntax->segments, segments);
    return program;
}

static rk__program *compile(const char *text, const uint8_t *kinds, size_t count,
                            rk__fault *fault) {
    static const rk_parse_options defaults;
    rk__reading reading;
    if (!rk__read(&reading, text, strlen(text), RK_READ_PATTERN, &defaults, fault))
        return NULL;
    rk__program *program = NULL;
    if (check_shape(&reading.syntax, kinds, count, fault)) {
        program = assemble(&reading.syntax, kinds);
        if (!program)
            refuse(fault, RK_NO_MEMORY, "out of memory");
    }
    rk__reading_free(&reading);
    return program;
}

/* Call sites */

RK_NORETURN static void fail(const char *kind, const rk_pattern *pattern, const char *part,
                             const char *cause) {
    rk__fail(kind, "%s:%zu: %s%s, in the pattern \"%s\"", pattern->file, pattern->line, part, cause,
             pattern->text);
}

void rk__fail_site(const rk_pattern *pattern, size_t number, const char *cause) {
    char part[40] = "";
    if (number > 0)
        (void)snprintf(part, sizeof part, "argument %zu ", number);
    fail("badarg", pattern, part, cause);
}

RK_NORETURN static void fail_to_compile(const rk_pattern *pattern, const rk__fault *fault) {
    char part[64] = "";
    if (fault->line > 1)
        (void)snprintf(part, sizeof part, "line %zu, column %zu: ", fault->line, fault->column);
    else if (fault->column > 1)
        (void)snprintf(part, sizeof part, "column %zu: ", fault->column);
    fail(fault->status == RK_INVALID ? "badarg" : rk_status_name(fault->status), pattern, part,
         fault->cause);
}

const rk__program *rk__compile_site(rk_pattern *pattern) {
    rk__fault fault;
    rk__program *program =
        compile(pattern->text, pattern->kinds, strlen((const char *)pattern->kinds), &fault);
    if (!program)
        fail_to_compile(pattern, &fault);

    /* Release publishes the program to the acquire in rk__program_of, and to a loser's here. */
    rk__program *winner = NULL;
    if (__atomic_compare_exchange_n(&pattern->program, &winner, program, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return program;
    free(program);
    return winner;
}

void rk__check_pointers(const rk_pattern *pattern, const rk_arg *args) {
    for (size_t i = 0; pattern->kinds[i]; i++) {
        rk_arg_kind kind = pattern->kinds[i];
        if (!has_pointer_to_check(kind))
            continue;
        const rk_bytes_arg *bytes = args[i].in;
        if (!args[i].in || (kind == RK_ARG_BYTES && !bytes->data && bytes->size > 0))
            rk__fail_site(pattern, i + 1, "is a null pointer");
    }
}

/* Patterns made at run time */

rk_status rk_pattern_new(rk_proc *self, const char *text, const uint8_t *kinds, size_t count,
                         rk_pattern **pattern) {
    rk__check_pointer(__func__, text, "text");
    if (count > 0)
        rk__check_pointer(__func__, kinds, "the kinds of the arguments");
    rk__fault fault;
    rk__program *program = compile(text, kinds, count, &fault);
    if (!program)
        return rk__explain_fault(self, &fault);
    size_t text_size = strlen(text) + 1;
    rk_pattern *made = rk__lasting_zalloc(sizeof *made + text_size + count + 1);
    if (!made) {
        free(program);
        return rk__refuse(self, RK_NO_MEMORY);
    }
    char *room = (char *)(made + 1);
    made->program = program;
    made->file = "rk_pattern_new";
    made->text = place(&room, text, text_size);
    made->kinds = place(&room, kinds, count);
    *pattern = made;
    return RK_OK;
}

void rk_pattern_free(rk_pattern *pattern) {
    if (pattern)
        free(pattern->program);
    free(pattern);
}

/* syntax.c: the grammar of terms and patterns. It needs no process, and keeps the brackets that
 * are open in a vector. A function that returns false has set the lexer's fault.
 */
#include "term/text/syntax.h"

#include "term/text/spelling.h"

#include <string.h>

#define DEFAULT_MAX_SIZE ((size_t)64 << 20)

/* What is being read inside an open bracket. */
typedef enum {
    IN_TUPLE,
    IN_LIST,
    IN_TAIL,
    IN_KEY,
    IN_VALUE
} place;

typedef struct {
    place place;
    size_t node; /* the tuple or map, whose parts are counted as they end */
} bracket;

typedef struct {
    rk__lexer lexer;
    rk__reading *out;
    rk__vector brackets;
    size_t max_depth;
    bool is_pattern;
    bool at_key; /* the next node starts the key of a map */
} reader;

static bool invalid(reader *in, const uint8_t *where, const char *cause) {
    return rk__lex_fail(&in->lexer, RK_INVALID, where, "%s", cause);
}

static bool accept(reader *in, const char *symbol) {
    return rk__lex_accept(&in->lexer, symbol);
}

static bool expect(reader *in, const char *symbol, const char *choices) {
    return accept(in, symbol) || rk__lex_expected(&in->lexer, choices);
}

static bool emit(reader *in, rk__node_code code, uint64_t value) {
    rk__syntax_node *node = rk__lex_push(&in->lexer, &in->out->nodes, sizeof *node);
    if (node)
        *node = (rk__syntax_node){.value = value, .code = code, .is_key = in->at_key};
    in->at_key = false;
    return node != NULL;
}

static bool emit_nil(reader *in) {
    return emit(in, RK_NODE_IMMEDIATE, RK_IMM_NIL);
}

/* Literals */

static bool add_bytes(reader *in, const void *bytes, size_t size) {
    void *room = rk__lex_push(&in->lexer, &in->out->literals, size);
    if (room)
        memcpy(room, bytes, size);
    return room != NULL;
}

/* Emits a literal, whose payload the caller adds next. */
static bool emit_literal(reader *in, rk__word header) {
    return emit(in, RK_NODE_LITERAL, in->out->literals.used / sizeof(rk__word)) &&
           add_bytes(in, &header, sizeof header);
}

/* The magnitude of an integer of at most one limb. */
static uint64_t low_limb(const rk__number *number) {
    return number->count > 0 ? number->limbs[0] : 0;
}

static bool read_number(reader *in) {
    rk__number number;
    if (!rk__lex_number(&in->lexer, &number))
        return false;
    if (number.is_float)
        return emit_literal(in, rk__header(RK_BOX_FLOAT, 1, 0)) &&
               add_bytes(in, &number.real, sizeof number.real);
    if (number.count <= 1 && low_limb(&number) <= (uint64_t)RK_SMALL_MAX + number.negative) {
        int64_t value = (int64_t)low_limb(&number);
        return emit(in, RK_NODE_IMMEDIATE, rk__small(number.negative ? -value : value).bits);
    }
    return emit_literal(in, rk__header(RK_BOX_BIG, number.count, number.negative)) &&
           add_bytes(in, number.limbs, number.count * sizeof *number.limbs);
}

/* Strings */

static bool emit_character(void *in, uint32_t character) {
    return emit(in, RK_NODE_CONS, 0) && emit(in, RK_NODE_IMMEDIATE, rk__small(character).bits);
}

/* Binaries */

static bool read_binary(reader *in) {
    return emit(in, RK_NODE_LITERAL, 0) &&
           rk__read_binary(&in->lexer, in->out, in->is_pattern,
                           rk__vector_top(&in->out->nodes, sizeof(rk__syntax_node)));
}

/* Terms */

static bool read_variable(reader *in) {
    const uint8_t *start = in->lexer.at;
    if (!in->is_pattern)
        return invalid(in, start, "a term holds no variables: quote it, if it is an atom");
    if (*start != '_')
        return invalid(in, start, "a pattern holds no variables: use % or _, or quote an atom");
    rk__lex_name(&in->lexer);
    return emit(in, RK_NODE_ANY, 0);
}

/* Reads a term with no brackets to track, which starts with `c`. */
static bool read_leaf(reader *in, uint32_t c) {
    const uint8_t *start = in->lexer.at;
    rk_term atom;
    if (rk__starts_number(c))
        return read_number(in);
    if (rk__is_lower(c) || c == '\'')
        return rk__lex_atom(&in->lexer, &atom) && emit(in, RK_NODE_IMMEDIATE, atom.bits);
    if (c == '"')
        return rk__lex_strings(&in->lexer, emit_character, in) && emit_nil(in);
    if (rk__is_upper(c) || c == '_')
        return read_variable(in);
    if (accept(in, "%"))
        return emit(in, RK_NODE_ARG, in->out->syntax.arg_count++);
    if (accept(in, "<<"))
        return read_binary(in);
    if (c == '<')
        return invalid(in, start, "a pid cannot be read from text");
    return rk__lex_expected(&in->lexer, "a term");
}

/* Emits the node that an opening bracket, which is next, stands for. Sets `*opened` unless the
 * closing one follows at once. */
static bool open_bracket(reader *in, place inside, bool *opened) {
    const uint8_t *start = in->lexer.at++;
    if (in->brackets.used / sizeof(bracket) >= in->max_depth)
        return rk__lex_fail(&in->lexer, RK_LIMIT, start, "nested more than %zu deep",
                            in->max_depth);
    if (inside == IN_KEY && !accept(in, "{"))
        return invalid(in, start, "only a map, #{...}, can be read after #");
    rk__node_code code = inside == IN_TUPLE ? RK_NODE_TUPLE : RK_NODE_MAP;
    if (accept(in, inside == IN_LIST ? "]" : "}"))
        return inside == IN_LIST ? emit_nil(in) : emit(in, code, 0);

    bracket *open = rk__lex_push(&in->lexer, &in->brackets, sizeof *open);
    if (!open)
        return false;
    *open = (bracket){inside, in->out->nodes.used / sizeof(rk__syntax_node)};
    *opened = true;
    bool emitted = emit(in, inside == IN_LIST ? RK_NODE_CONS : code, 0);
    in->at_key = inside == IN_KEY;
    return emitted;
}

/* Reads what follows a term inside `open`. Sets `*more` if another term must come. */
static bool read_separator(reader *in, bracket *open, bool *more) {
    rk__syntax_node *node = (rk__syntax_node *)in->out->nodes.items + open->node;
    *more = true;
    switch (open->place) {
    case IN_KEY:
        open->place = IN_VALUE;
        return (in->is_pattern && accept(in, ":=")) || expect(in, "=>", "'=>'");
    case IN_LIST:
        if (accept(in, ","))
            return emit(in, RK_NODE_CONS, 0);
        open->place = IN_TAIL;
        *more = accept(in, "|");
        return *more || (expect(in, "]", "',', '|' or ']'") && emit_nil(in));
    case IN_TAIL:
        *more = false;
        return expect(in, "]", "']'");
    default:
        node->value++;
        *more = accept(in, ",");
        in->at_key = *more && open->place == IN_VALUE;
        if (in->at_key)
            open->place = IN_KEY;
        return *more || expect(in, "}", "',' or '}'");
    }
}

static bool read_term(reader *in) {
    for (;;) {
        bool more = false;
        uint32_t c = rk__lex_peek(&in->lexer);
        place inside = c == '{' ? IN_TUPLE : c == '[' ? IN_LIST : IN_KEY;
        if (c == '{' || c == '[' || c == '#' ? !open_bracket(in, inside, &more) : !read_leaf(in, c))
            return false;
        while (!more) {
            bracket *open = rk__vector_top(&in->brackets, sizeof *open);
            if (!open)
                return true;
            if (!read_separator(in, open, &more))
                return false;
            if (!more)
                rk__vector_pop(&in->brackets, sizeof *open);
        }
    }
}

static bool at_end(reader *in) {
    rk__lex_peek(&in->lexer);
    return in->lexer.at == in->lexer.end;
}

static bool read_terms(reader *in) {
    while (!at_end(in)) {
        if (!emit(in, RK_NODE_CONS, 0) || !read_term(in) || !expect(in, ".", "a full stop"))
            return false;
        const uint8_t *after = in->lexer.at;
        if (!at_end(in) && in->lexer.at == after)
            return rk__lex_expected(&in->lexer, "space after the full stop");
    }
    return emit_nil(in);
}

static bool starts_with(const rk__lexer *lexer, const char *mark) {
    size_t size = strlen(mark);
    return (size_t)(lexer->end - lexer->at) >= size && memcmp(lexer->at, mark, size) == 0;
}

static bool read_text(reader *in, rk__read_mode mode, size_t max_size) {
    rk__lexer *lexer = &in->lexer;
    if ((size_t)(lexer->end - lexer->at) > max_size)
        return rk__lex_fail(lexer, RK_LIMIT, lexer->at, "the text is over %zu bytes", max_size);
    if (starts_with(lexer, "\xFF\xFE") || starts_with(lexer, "\xFE\xFF"))
        return invalid(in, lexer->at, "the text is UTF-16: save it as UTF-8");
    if (starts_with(lexer, "\xEF\xBB\xBF"))
        lexer->start = lexer->at += 3;
    if (mode == RK_READ_TERMS)
        return read_terms(in);
    if (!read_term(in))
        return false;
    if (mode == RK_READ_TERM)
        accept(in, ".");
    return at_end(in) || rk__lex_expected(lexer, "the end of the text");
}

static void finish(rk__reading *reading) {
    rk__syntax *syntax = &reading->syntax;
    syntax->nodes = reading->nodes.items;
    syntax->count = reading->nodes.used / sizeof(rk__syntax_node);
    syntax->literals = reading->literals.items;
    syntax->literal_words = reading->literals.used / sizeof(rk__word);
    syntax->segments = reading->segments.items;
    syntax->segment_count = reading->segments.used / sizeof(rk__bits_segment);
    size_t pending = 1;
    for (size_t i = 0; i < syntax->count; i++) {
        syntax->pending = rk__max(syntax->pending, pending);
        pending = pending - 1 + rk__node_parts(&syntax->nodes[i]);
    }
}

bool rk__read(rk__reading *reading, const char *text, size_t size, rk__read_mode mode,
              const rk_parse_options *options, rk__fault *fault) {
    uint64_t digits[16];
    bracket brackets[16];
    const uint8_t *start = (const uint8_t *)(size > 0 ? text : "");
    reader in = {.lexer = {.start = start,
                           .at = start,
                           .end = start + size,
                           .comments = mode != RK_READ_PATTERN,
                           .existing_atoms = options->existing_atoms,
                           .scratch = RK_VECTOR_IN(digits),
                           .fault = fault},
                 .out = reading,
                 .brackets = RK_VECTOR_IN(brackets),
                 .max_depth = options->max_depth ? options->max_depth : SIZE_MAX,
                 .is_pattern = mode == RK_READ_PATTERN};
    *reading = (rk__reading){0};
    bool read = read_text(&in, mode, options->max_size ? options->max_size : DEFAULT_MAX_SIZE);
    rk__vector_free(&in.lexer.scratch);
    rk__vector_free(&in.brackets);
    if (read)
        finish(reading);
    else
        rk__reading_free(reading);
    return read;
}

void rk__reading_free(rk__reading *reading) {
    rk__vector_free(&reading->nodes);
    rk__vector_free(&reading->literals);
    rk__vector_free(&reading->segments);
}

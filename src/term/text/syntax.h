/* syntax.h: a term or a pattern that has been read, but belongs to no heap.
 *
 * The syntax is a flat array of nodes, each followed by its parts. A match walks the array
 * forwards, with a stack of the terms still to be matched. A term is built by walking backwards,
 * with a stack of the parts made so far. Both stacks hold at most `pending` terms.
 */
#ifndef RK_TERM_TEXT_SYNTAX_H
#define RK_TERM_TEXT_SYNTAX_H

#include "rookery/pattern.h"
#include "rookery/text.h"
#include "term/text/lexer.h"
#include "term/text/segments.h"

typedef enum {
    RK_NODE_IMMEDIATE, /* `value` is the term */
    RK_NODE_LITERAL,   /* a float, a big integer or bytes: `value` indexes the literals */
    RK_NODE_ARG,       /* `%`: `value` is its number */
    RK_NODE_ANY,       /* `_` */
    RK_NODE_TUPLE,     /* `value` elements follow */
    RK_NODE_CONS,      /* a head and a tail follow */
    RK_NODE_MAP,       /* `value` keys follow, each with its value after it */
    RK_NODE_BINARY     /* one with more than literals: `value` indexes its first segment */
} rk__node_code;

typedef struct {
    uint64_t value;
    rk__node_code code;
    bool is_key; /* of a map */
    /* For RK_NODE_BINARY. A pattern keeps the binary in the place of its first argument. */
    bool has_args;
    uint8_t first_arg;
} rk__syntax_node;

typedef struct {
    const rk__syntax_node *nodes;
    size_t count;
    const rk__word *literals; /* objects as in a heap, except that RK_BOX_BYTES has any size */
    size_t literal_words;
    const rk__bits_segment *segments;
    size_t segment_count;
    size_t pending;
    size_t arg_count;
} rk__syntax;

typedef enum {
    RK_READ_TERM,
    RK_READ_TERMS, /* each with a full stop; they make a list */
    RK_READ_PATTERN
} rk__read_mode;

/* The result of reading, and the memory that it lies in. */
typedef struct {
    rk__syntax syntax;
    rk__vector nodes, literals, segments;
} rk__reading;

/* Parses `text` into `reading`. On failure sets `*fault`, and leaves nothing to free. */
bool rk__read(rk__reading *reading, const char *text, size_t size, rk__read_mode mode,
              const rk_parse_options *options, rk__fault *fault);

/* Frees the memory of `reading`. A second call does nothing. */
void rk__reading_free(rk__reading *reading);

/* A step of rk__read: reads what follows `<<`, and fills in the binary's node. */
bool rk__read_binary(rk__lexer *lexer, rk__reading *reading, bool is_pattern,
                     rk__syntax_node *node);

/* Returns the fault's status, with `{Line, Column, Cause}` as the reason. */
rk_status rk__explain_fault(rk_proc *self, const rk__fault *fault);

/* Builds the term, given one for each `%`. `stack` has room for `pending` terms. Unless collection
 * is paused, both arrays are locals. */
rk_term rk__build(rk_proc *self, const rk__syntax *syntax, const rk_term *args, rk_term *stack);

/* How many parts follow a node. */
static inline size_t rk__node_parts(const rk__syntax_node *node) {
    if (node->code == RK_NODE_CONS)
        return 2;
    return node->code == RK_NODE_TUPLE ? node->value
           : node->code == RK_NODE_MAP ? 2 * node->value
                                       : 0;
}

/* The term of an RK_NODE_LITERAL. It lies in no heap, so it can be compared and looked up, but must
 * not be stored in another term. */
static inline rk_term rk__node_literal(const rk__syntax *syntax, const rk__syntax_node *node) {
    return rk__boxed_at(syntax->literals + node->value);
}

#endif

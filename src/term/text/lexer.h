/* lexer.h: reads the smallest parts of Erlang's term syntax from UTF-8, for terms and patterns.
 *
 * The reader looks at the next byte and asks for the part that starts with it. A function that
 * returns false has set `*fault`, unless it says otherwise.
 */
#ifndef RK_TERM_TEXT_LEXER_H
#define RK_TERM_TEXT_LEXER_H

#include "heap/word.h"
#include "util/vector.h"

/* The most digits of an integer whose base is no power of two: converting them is quadratic. */
#define RK_MAX_DIGITS ((size_t)20000)

/* What rk__lex_quoted stores for the closing quote. */
#define RK_END_QUOTE UINT32_MAX

typedef struct {
    rk_status status;
    size_t line, column; /* from 1; a column is a character */
    char cause[160];
} rk__fault;

typedef struct {
    const uint8_t *start, *at, *end;
    bool comments;       /* whether `%` starts a comment */
    bool existing_atoms; /* whether a new atom is a fault */
    rk__vector scratch;  /* the lexer's caller frees it */
    rk__fault *fault;
} rk__lexer;

/* The limbs are lowest first, with no zero on top, and last until the next part is read. */
typedef struct {
    bool is_float, negative;
    double real; /* with its sign */
    const uint64_t *limbs;
    size_t count;
} rk__number;

/* rk__lex_fail and rk__lex_expected set `*lexer->fault`, and return false. */
RK_COLD RK_PRINTF(4, 5) bool rk__lex_fail(rk__lexer *lexer, rk_status status, const uint8_t *where,
                                          const char *format, ...);
RK_COLD bool rk__lex_expected(rk__lexer *lexer, const char *what);

/* Adds `size` bytes to `vector`, or sets the fault and returns null. */
void *rk__lex_push(rk__lexer *lexer, rk__vector *vector, size_t size);

/* Skips space and comments, and returns the next character: zero at the end, or if it is no UTF-8.
 */
uint32_t rk__lex_peek(rk__lexer *lexer);

/* Skips space, and then `symbol` if it is next. Sets no fault. */
bool rk__lex_accept(rk__lexer *lexer, const char *symbol);

/* Skips the characters of an unquoted atom or variable, and returns their size in bytes. */
size_t rk__lex_name(rk__lexer *lexer);

bool rk__lex_atom(rk__lexer *lexer, rk_term *atom);

/* An integer, a character such as `$a` or a float, with any sign. */
bool rk__lex_number(rk__lexer *lexer, rk__number *number);

/* Reads one character of the string or atom whose opening quote is at `opening`. */
bool rk__lex_quoted(rk__lexer *lexer, const uint8_t *opening, uint32_t *character);

/* Reads a run of adjacent strings, and gives each character to `each`, which may be null. */
bool rk__lex_strings(rk__lexer *lexer, bool (*each)(void *context, uint32_t character),
                     void *context);

#endif

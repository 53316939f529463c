/* spelling.h: the classes of characters in Erlang's syntax, on which printer and lexer agree. */
#ifndef RK_TERM_TEXT_SPELLING_H
#define RK_TERM_TEXT_SPELLING_H

#include "platform/compiler.h"

/* A backslash and RK_ESCAPE_LETTERS[i] stand for RK_ESCAPED_CHARACTERS[i]. */
#define RK_ESCAPE_LETTERS "bdefnrtv"
#define RK_ESCAPED_CHARACTERS "\b\177\033\f\n\r\t\v"

static inline bool rk__is_digit(uint32_t c) {
    return c >= '0' && c <= '9';
}

static inline bool rk__starts_number(uint32_t c) {
    return rk__is_digit(c) || c == '-' || c == '+' || c == '$';
}

/* Letters are those of Latin-1. */
static inline bool rk__is_lower(uint32_t c) {
    return (c >= 'a' && c <= 'z') || (c >= 0xDF && c <= 0xFF && c != 0xF7);
}

static inline bool rk__is_upper(uint32_t c) {
    return (c >= 'A' && c <= 'Z') || (c >= 0xC0 && c <= 0xDE && c != 0xD7);
}

/* Whether `c` can continue an unquoted atom or a variable. */
static inline bool rk__continues_name(uint32_t c) {
    return rk__is_lower(c) || rk__is_upper(c) || rk__is_digit(c) || c == '_' || c == '@';
}

#endif

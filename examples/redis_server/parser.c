/* parser.c: a request is an array of bulk strings, "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", or an inline
 * command, "GET k\r\n". Memory is taken as bytes arrive, never for a length that is only claimed.
 */
#include "parser.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_LINE = 64 << 10,
    LONGEST_REQUEST = 512 << 20,
    MOST_WORDS = 1 << 20
};

bool parse_integer(const uint8_t *text, size_t size, int64_t *integer) {
    bool negative = size > 1 && text[0] == '-';
    *integer = 0;
    if (size == 0 || (size > 1 && text[negative] == '0'))
        return false;
    for (size_t i = negative; i < size; i++)
        if (text[i] < '0' || text[i] > '9' || __builtin_mul_overflow(*integer, 10, integer) ||
            __builtin_add_overflow(*integer, negative ? '0' - text[i] : text[i] - '0', integer))
            return false;
    return true;
}

static bool refuse(parser *p, const char *why) {
    (void)snprintf(p->error, sizeof p->error, "%s", why);
    return false;
}

/* Finds the line feed that ends the next line, if that has arrived. */
static bool find_line(parser *p, const char *if_too_long, const uint8_t **feed) {
    size_t held = p->input.size - p->used;
    *feed = memchr(p->input.bytes + p->used, '\n', held > LONGEST_LINE ? LONGEST_LINE + 1 : held);
    return *feed || (held > LONGEST_LINE && refuse(p, if_too_long));
}

/* The number in a line such as "$3\r\n". */
static bool count_in(const uint8_t *line, const uint8_t *feed, int64_t *count) {
    return feed[-1] == '\r' && parse_integer(line + 1, (size_t)(feed - line) - 2, count);
}

/* The byte that an escape between double quotes stands for. `*at` is just after the backslash. */
static uint8_t unescape(const uint8_t **at) {
    static const char letters[] = "nrtba", meanings[] = "\n\r\t\b\a";
    const uint8_t *escape = (*at)++;
    if (escape[0] == 'x' && isxdigit(escape[1]) && isxdigit(escape[2])) {
        *at += 2;
        return (uint8_t)strtol((char[]){(char)escape[1], (char)escape[2], 0}, NULL, 16);
    }
    const char *letter = *escape ? strchr(letters, *escape) : NULL;
    return letter ? (uint8_t)meanings[letter - letters] : *escape;
}

/* Takes one word of an inline command, which may end in a quoted part; RK_NONE if it is torn. */
static rk_term inline_word(rk_proc *self, const uint8_t **at, const uint8_t *feed) {
    rk_builder word = {0};
    while (!isspace(**at) && **at != '"' && **at != '\'')
        rk_builder_append(self, &word, (*at)++, 1);
    if (isspace(**at))
        return rk_builder_finish(self, &word);
    uint8_t quote = *(*at)++;
    while (*at < feed && **at != quote) {
        uint8_t byte = *(*at)++;
        if (byte == '\\' && *at < feed && (quote == '"' || **at == quote))
            byte = unescape(at);
        rk_builder_append(self, &word, &byte, 1);
    }
    return *at < feed && isspace(*++*at) ? rk_builder_finish(self, &word) : RK_NONE;
}

/* Each of these three returns whether it has used some input. */

static bool read_inline(rk_proc *self, parser *p) {
    const uint8_t *at = p->input.bytes + p->used, *feed;
    if (!find_line(p, "too big inline request", &feed))
        return false;
    for (; at < feed; at++) {
        if (isspace(*at))
            continue;
        rk_term word = inline_word(self, &at, feed);
        if (rk_is_none(word))
            return refuse(p, "unbalanced quotes in request");
        p->words = rk_cons(self, word, p->words);
    }
    p->used = (size_t)(feed + 1 - p->input.bytes);
    return true;
}

static bool read_array_head(parser *p) {
    const uint8_t *feed;
    if (!find_line(p, "too big mbulk count string", &feed))
        return false;
    if (!count_in(p->input.bytes + p->used, feed, &p->missing) || p->missing > MOST_WORDS)
        return refuse(p, "invalid multibulk length");
    p->room = LONGEST_REQUEST;
    p->used = (size_t)(feed + 1 - p->input.bytes);
    return true;
}

static bool read_bulk(rk_proc *self, parser *p) {
    const uint8_t *line = p->input.bytes + p->used, *feed;
    int64_t size;
    if (!find_line(p, "too big bulk count string", &feed))
        return false;
    if (*line != '$') {
        (void)snprintf(p->error, sizeof p->error, "expected '$', got '%c'", *line);
        return false;
    }
    if (!count_in(line, feed, &size) || size < 0 || size > p->room)
        return refuse(p, "invalid bulk length");
    size_t end = (size_t)(feed + 1 - p->input.bytes) + (size_t)size + strlen("\r\n");
    if (end > p->input.size)
        return false;
    p->words = rk_cons(self, rk_binary(self, feed + 1, (size_t)size), p->words);
    p->missing--;
    p->room -= size;
    p->used = end;
    return true;
}

void parser_add(rk_proc *self, parser *p, rk_term bytes) {
    rk_builder_append(self, &p->input, rk_binary_bytes(bytes), rk_binary_size(bytes));
}

rk_term parser_next(rk_proc *self, parser *p) {
    for (bool advanced = true; advanced && p->used < p->input.size;) {
        if (p->missing > 0) {
            advanced = read_bulk(self, p);
        } else {
            p->words = RK_NIL;
            advanced = p->input.bytes[p->used] == '*' ? read_array_head(p) : read_inline(self, p);
        }
        if (advanced && p->missing <= 0 && !rk_is_nil(p->words)) {
            rk_term request = rk_reverse(self, p->words);
            p->words = RK_NIL;
            return request;
        }
    }
    if (p->used > 0) { /* keep only the rest, so that an idle connection holds no buffer */
        rk_builder rest = {0};
        rk_builder_append(self, &rest, p->input.bytes + p->used, p->input.size - p->used);
        p->input = rest;
        p->used = 0;
    }
    return RK_NONE;
}

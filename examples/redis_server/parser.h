/* parser.h: requests in Redis's protocol, from bytes that arrive in any pieces. */
#ifndef PARSER_H
#define PARSER_H

#include <rookery.h>

/* Zeroed, it has read nothing. Keep it in a local variable. */
typedef struct {
    rk_builder input;
    size_t used;   /* bytes of `input` that have been parsed */
    rk_term words; /* of the array that is being read, last first */
    int64_t missing,
        room;       /* the words that this array still needs, and the bytes that it may take */
    char error[40]; /* once this is set, no request can follow */
} parser;

void parser_add(rk_proc *self, parser *p, rk_term bytes);

/* The next request, as a list of binaries; or RK_NONE if more bytes are needed, or on an error. */
rk_term parser_next(rk_proc *self, parser *p);

/* Reads an integer as Redis does: with no blank, plus sign or leading zero. */
bool parse_integer(const uint8_t *text, size_t size, int64_t *integer);

#endif

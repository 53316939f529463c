/* print.h: the beginning of a term's text, for messages and reports. */
#ifndef RK_TERM_TEXT_PRINT_H
#define RK_TERM_TEXT_PRINT_H

#include "rookery/text.h"

#define RK_BRIEF_SIZE 160

/* Writes as much of the text of `term` as fits, and returns `buffer`. Takes bounded time, never
 * fails, and needs no process. */
static inline const char *rk__brief(rk_term term, char buffer[static RK_BRIEF_SIZE]) {
    rk_format(buffer, RK_BRIEF_SIZE, term);
    return buffer;
}

#endif

/* text.h: terms as text, in Erlang's syntax. None of these calls yields. */
#ifndef ROOKERY_TEXT_H
#define ROOKERY_TEXT_H

#include "base.h"

#include <stdio.h>

RK_BEGIN_DECLS

/** Writes `term` into `buffer` as one line of UTF-8, and ends it with a NUL unless `size` is zero.
 * Any thread may call, with or without a process.
 *
 * Returns the length of the text if that is less than `size`. Otherwise it returns `size`, and the
 * buffer holds the beginning of the text, then `...`. Unlike snprintf it stops there, so the cost
 * follows `size`, however large the term. Running out of memory, which takes a term nested more
 * than 64 deep, cuts the text in the same way. */
RK_API size_t rk_format(char *buffer, size_t size, rk_term term);

/** Writes all of `term` to `file`, with no newline; no other thread's output comes between. Any
 * thread may call. Returns false, with `errno` set, if writing failed or memory ran out. */
RK_API bool rk_print(FILE *file, rk_term term);

/** All of the text of `term`, as a binary. Ends `self` with `system_limit` if it is over 1 GiB. */
RK_API rk_term rk_to_text(rk_proc *self, rk_term term);

/** How to read a term. Zeroed, it gives what rk_parse does. With `existing_atoms`, first make the
 * atoms that you expect with rk_atom: one in a pattern exists only once that pattern has run. */
typedef struct rk_parse_options {
    bool existing_atoms; /**< refuse an atom that does not exist yet; for text that is untrusted */
    size_t max_size;     /**< bytes of text; default 64 MiB */
    size_t max_depth;    /**< nesting; by default only the size bounds it */
    uint64_t reserved[5];
} rk_parse_options;

/** Reads the one term in `size` bytes of UTF-8. Comments, a byte-order mark and a final full stop
 * are allowed.
 *
 * Returns RK_INVALID, RK_LIMIT or RK_NO_MEMORY, and leaves `*term` alone, if it cannot. For the
 * first two rk_reason is then `{Line, Column, Cause}`: both count from 1, and Cause is text. */
RK_API RK_NODISCARD rk_status rk_parse(rk_proc *self, const char *text, size_t size, rk_term *term);

/** As rk_parse, with `options`, which may be null. */
RK_API RK_NODISCARD rk_status rk_parse_with(rk_proc *self, const char *text, size_t size,
                                            const rk_parse_options *options, rk_term *term);

/** As rk_parse_with, for any number of terms that each end in a full stop, as in a file for
 * Erlang's `file:consult`. Stores the list of them. */
RK_API RK_NODISCARD rk_status rk_parse_all(rk_proc *self, const char *text, size_t size,
                                           const rk_parse_options *options, rk_term *terms);

RK_END_DECLS

#endif

/* argument.h: one argument of a pattern, against one term. Nothing here allocates in a heap. */
#ifndef RK_TERM_PATTERN_ARGUMENT_H
#define RK_TERM_PATTERN_ARGUMENT_H

#include "rookery/pattern.h"
#include "term/core/data.h"

/* Room on the C stack for a number, or for a binary that refers to bytes elsewhere. A term that
 * lies in one can be compared and read, but never put into a heap. */
typedef union {
    rk__word words[2];
    rk__binary_box binary;
} rk__value_room;

rk_term rk__binary_in(rk__value_room *room, const void *bytes, size_t size);

/* The term that a value argument stands for, which may lie in `room`. RK_NONE if there is none. */
rk_term rk__argument_value(rk_arg_kind kind, rk_arg arg, rk__value_room *room);

/* For an argument that binds: whether it accepts `term`, and the storing of one that it does. */
bool rk__argument_fits(rk_arg_kind kind, rk_arg arg, rk_term term);
void rk__argument_store(rk_arg_kind kind, rk_arg arg, rk_term term);

#endif

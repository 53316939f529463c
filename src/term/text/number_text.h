/* number_text.h: the digits of floats and big integers, whatever the locale and the
 * floating-point mode. */
#ifndef RK_TERM_TEXT_NUMBER_TEXT_H
#define RK_TERM_TEXT_NUMBER_TEXT_H

#include "platform/compiler.h"

#define RK_FLOAT_TEXT_SIZE 32

/* The longest integer that is printed in decimal, which takes quadratic time. */
#define RK_DECIMAL_MAX_LIMBS ((size_t)512)
#define RK_GROUP_DIGITS 19
#define RK_DECIMAL_MAX_GROUPS (RK_DECIMAL_MAX_LIMBS + RK_DECIMAL_MAX_LIMBS / 64 + 1)

/* Writes the fewest digits that read back as `value`, laid out as Erlang does; or, since Erlang has
 * no NaN or infinity, text such as #Float<nan>. */
void rk__float_text(double value, char text[static RK_FLOAT_TEXT_SIZE]);

/* The double nearest to text such as "15e-1", which has no decimal point. Leaves `errno` alone. */
double rk__float_of_digits(const char *text);

/* Converts a magnitude to base 10^RK_GROUP_DIGITS, lowest first, and returns the new count. */
size_t rk__decimal_groups(const uint64_t *limbs, size_t count,
                          uint64_t groups[static RK_DECIMAL_MAX_GROUPS]);

/* Multiplies a magnitude by `factor` and adds `addend`, in place. Returns the carry. */
uint64_t rk__multiply_add(uint64_t *limbs, size_t count, uint64_t factor, uint64_t addend);

#endif

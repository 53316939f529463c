/* number_text.c: converts floats and big integers to and from decimal digits.
 *
 * The C library rounds floats correctly in both directions. Only its decimal point depends on the
 * locale, so that is skipped in what it writes, and never appears in what it reads.
 */
#include "term/text/number_text.h"

#include "platform/float_mode.h"
#include "term/text/spelling.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__extension__ typedef unsigned __int128 two_limbs;

#define GROUP_BASE UINT64_C(10000000000000000000)

/* Every whole number below this is a double, so that its trailing zeros are true. */
#define EXACT_LIMIT 0x1p53

/* digits * 10^exponent */
typedef struct {
    uint64_t digits;
    int exponent;
} decimal;

double rk__float_of_digits(const char *text) {
    RK_DEFAULT_FLOAT_MODE();
    int saved = errno;
    double value = strtod(text, NULL);
    errno = saved;
    return value;
}

static double value_of(decimal number) {
    char text[RK_FLOAT_TEXT_SIZE];
    (void)snprintf(text, sizeof text, "%" PRIu64 "e%d", number.digits, number.exponent);
    return rk__float_of_digits(text);
}

static decimal rounded(double value, int precision) {
    char text[2 * RK_FLOAT_TEXT_SIZE];
    (void)snprintf(text, sizeof text, "%.*e", precision - 1, value);
    const char *mark = strrchr(text, 'e');
    decimal number = {0, (int)strtol(mark + 1, NULL, 10) - (precision - 1)};
    for (const char *at = text; at < mark; at++)
        if (rk__is_digit((uint8_t)*at))
            number.digits = number.digits * 10 + (uint64_t)(*at - '0');
    return number;
}

/* If DBL_DIG digits or fewer identify a normal double, rounding to DBL_DIG gives those and zeros.
 * Below a power of two the doubles are closer together, so there the nearest decimal may miss
 * where the next one up does not. */
static decimal shortest(double value) {
    for (int precision = value < DBL_MIN ? 1 : DBL_DIG; precision < DBL_DECIMAL_DIG; precision++) {
        decimal number = rounded(value, precision);
        double back = value_of(number);
        if (back < value) {
            number.digits++;
            back = value_of(number);
        }
        if (back == value)
            return number;
    }
    return rounded(value, DBL_DECIMAL_DIG);
}

static char *append(char *at, const char *text, int size) {
    return mempcpy(at, text, (size_t)size);
}

static char *append_zeros(char *at, int count) {
    return (char *)memset(at, '0', (size_t)count) + count;
}

/* Writes `count` digits with a point after `place` of them, and a digit on each side of that. */
static char *append_fixed(char *at, const char *digits, int count, int place) {
    if (place <= 0)
        return append(append_zeros(append(at, "0.", 2), -place), digits, count);
    if (place >= count)
        return append(append_zeros(append(at, digits, count), place - count), ".0", 2);
    return append(append(append(at, digits, place), ".", 1), digits + place, count - place);
}

void rk__float_text(double value, char text[static RK_FLOAT_TEXT_SIZE]) {
    RK_DEFAULT_FLOAT_MODE();
    value = rk__float_fence(value);
    if (!isfinite(value)) {
        const char *name = isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
        (void)snprintf(text, RK_FLOAT_TEXT_SIZE, "#Float<%s>", name);
        return;
    }
    char *at = text;
    if (signbit(value)) {
        *at++ = '-';
        value = -value;
    }
    decimal number = value == 0 ? (decimal){0, 0} : shortest(value);
    for (; number.digits != 0 && number.digits % 10 == 0; number.exponent++)
        number.digits /= 10;

    char digits[24];
    char exponent[16];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, number.digits);
    int place = count + number.exponent;
    int exponent_size = snprintf(exponent, sizeof exponent, "e%d", place - 1);
    int fixed_cost = place <= 0 ? 2 - place : place < count ? 1 : place - count + 2;
    if (fixed_cost <= exponent_size + (count == 1 ? 2 : 1) && value < EXACT_LIMIT)
        at = append_fixed(at, digits, count, place);
    else
        at = append(append_fixed(at, digits, count, 1), exponent, exponent_size);
    *at = '\0';
}

size_t rk__decimal_groups(const uint64_t *limbs, size_t count,
                          uint64_t groups[static RK_DECIMAL_MAX_GROUPS]) {
    size_t used = 0;
    while (count-- > 0) {
        two_limbs carry = limbs[count];
        for (size_t i = 0; i < used || carry != 0; i++) {
            if (i == used)
                groups[used++] = 0;
            carry += (two_limbs)groups[i] << 64;
            groups[i] = (uint64_t)(carry % GROUP_BASE);
            carry /= GROUP_BASE;
        }
    }
    return used;
}

uint64_t rk__multiply_add(uint64_t *limbs, size_t count, uint64_t factor, uint64_t addend) {
    for (size_t i = 0; i < count; i++) {
        two_limbs product = (two_limbs)limbs[i] * factor + addend;
        limbs[i] = (uint64_t)product;
        addend = (uint64_t)(product >> 64);
    }
    return addend;
}

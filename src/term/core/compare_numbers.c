/* compare_numbers.c: the exact order of integers of any size and floats. Nothing is rounded. */
#include "term/core/compare.h"
#include "term/core/data.h"

#include <float.h>
#include <math.h>

#define FRACTION_BITS (DBL_MANT_DIG - 1)
#define EXACT_IN_DOUBLE ((int64_t)1 << DBL_MANT_DIG) /* every integer up to this is a double */

/* An integer as a sign and a magnitude, whose top limb is zero only if it is the only one. */
typedef struct {
    bool negative;
    size_t count;
    const uint64_t *limbs;
} integer;

static integer integer_of(rk_term term, uint64_t *limb) {
    if (!rk__is_small(term))
        return (integer){rk__big_is_negative(term), rk__field_count(term), rk__big_limbs(term)};
    int64_t value = rk__small_value(term);
    *limb = (uint64_t)(value < 0 ? -value : value);
    return (integer){value < 0, 1, limb};
}

static int order_integers(integer a, integer b) {
    if (a.negative != b.negative)
        return a.negative ? -1 : 1;
    int order = RK_ORDER_OF(a.count, b.count);
    for (size_t i = a.count; order == 0 && i-- > 0;)
        order = RK_ORDER_OF(a.limbs[i], b.limbs[i]);
    return a.negative ? -order : order;
}

static int order_floats(double a, double b, rk__ordering ordering) {
    if (isnan(a) || isnan(b))
        return !isnan(b) - !isnan(a);
    int order = RK_ORDER_OF(a, b);
    return order == 0 && ordering == RK_AS_KEYS ? !signbit(a) - !signbit(b) : order;
}

static int order_integer_and_float(rk_term a, double b) {
    if (rk__is_small(a) && rk__small_value(a) >= -EXACT_IN_DOUBLE &&
        rk__small_value(a) <= EXACT_IN_DOUBLE)
        return order_floats((double)rk__small_value(a), b, RK_BY_VALUE);
    if (!isfinite(b))
        return b < 0 ? 1 : -1;

    uint64_t limb;
    integer whole = integer_of(a, &limb);
    uint64_t bits;
    memcpy(&bits, &b, sizeof bits);
    int shift = (int)(bits << 1 >> DBL_MANT_DIG) - (DBL_MAX_EXP - 1) - FRACTION_BITS;
    if (shift <= 0) /* the float is nearer to zero than the integer */
        return whole.negative ? -1 : 1;

    /* The float is a whole number, its significand shifted left. */
    const uint64_t hidden_bit = (uint64_t)1 << FRACTION_BITS;
    uint64_t significand = (bits & (hidden_bit - 1)) | hidden_bit;
    uint64_t limbs[DBL_MAX_EXP / 64 + 1] = {0};
    size_t low = (size_t)shift / 64;
    limbs[low] = significand << shift % 64;
    limbs[low + 1] = significand >> 1 >> (63 - shift % 64);
    return order_integers(whole, (integer){b < 0, low + (limbs[low + 1] ? 2 : 1), limbs});
}

int rk__order_numbers(rk_term a, rk_term b, rk__ordering ordering) {
    bool a_is_float = rk__boxed_is(a, RK_BOX_FLOAT);
    bool b_is_float = rk__boxed_is(b, RK_BOX_FLOAT);
    if (a_is_float && b_is_float)
        return order_floats(rk__float_value(a), rk__float_value(b), ordering);
    if (!a_is_float && !b_is_float) {
        uint64_t limbs[2];
        return order_integers(integer_of(a, &limbs[0]), integer_of(b, &limbs[1]));
    }
    if (ordering == RK_AS_KEYS)
        return a_is_float ? 1 : -1;
    return a_is_float ? -order_integer_and_float(b, rk__float_value(a))
                      : order_integer_and_float(a, rk__float_value(b));
}

/* compare_numbers.c: the exact order of integers of any size and floats. Nothing is rounded. */
#include "term/core/compare.h"
#include "term/core/data.h"

#include <float.h>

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

/* An integer that has the place of a float in the order. */
static int64_t rank_of_float(uint64_t bits, rk__ordering ordering) {
    if (rk__float_is_nan(bits))
        return INT64_MAX;
    int64_t magnitude = (int64_t)(bits & ~RK_FLOAT_SIGN);
    return bits & RK_FLOAT_SIGN ? -magnitude - (ordering == RK_AS_KEYS) : magnitude;
}

static int order_floats(uint64_t a, uint64_t b, rk__ordering ordering) {
    return RK_ORDER_OF(rank_of_float(a, ordering), rank_of_float(b, ordering));
}

static int order_integer_and_float(rk_term a, uint64_t bits) {
    if (rk__is_small(a) && rk__small_value(a) >= -EXACT_IN_DOUBLE &&
        rk__small_value(a) <= EXACT_IN_DOUBLE) {
        /* The conversion is exact, so no mode affects it. */
        double exact = (double)rk__small_value(a);
        uint64_t exact_bits;
        memcpy(&exact_bits, &exact, sizeof exact_bits);
        return order_floats(exact_bits, bits, RK_BY_VALUE);
    }
    if ((bits & ~RK_FLOAT_SIGN) >= RK_FLOAT_INFINITY)
        return bits == (RK_FLOAT_SIGN | RK_FLOAT_INFINITY) ? 1 : -1;

    uint64_t limb;
    integer whole = integer_of(a, &limb);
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
    return order_integers(whole,
                          (integer){bits & RK_FLOAT_SIGN, low + (limbs[low + 1] ? 2 : 1), limbs});
}

int rk__order_numbers(rk_term a, rk_term b, rk__ordering ordering) {
    bool a_is_float = rk__boxed_is(a, RK_BOX_FLOAT);
    bool b_is_float = rk__boxed_is(b, RK_BOX_FLOAT);
    if (a_is_float && b_is_float)
        return order_floats(rk__float_bits(a), rk__float_bits(b), ordering);
    if (!a_is_float && !b_is_float) {
        uint64_t limbs[2];
        return order_integers(integer_of(a, &limbs[0]), integer_of(b, &limbs[1]));
    }
    if (ordering == RK_AS_KEYS)
        return a_is_float ? 1 : -1;
    return a_is_float ? -order_integer_and_float(b, rk__float_bits(a))
                      : order_integer_and_float(a, rk__float_bits(b));
}

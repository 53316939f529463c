/* number.c: making and reading integers and floats. */
#include "term/core/check.h"
#include "term/core/data.h"

static RK_NOINLINE rk_term big_of_one_limb(rk_proc *self, bool negative, uint64_t magnitude) {
    rk__word *big = rk__alloc_boxed(self, RK_BOX_BIG, 1, negative);
    big[1] = magnitude;
    return rk__boxed_at(big);
}

static bool is_big_of_one_limb(rk_term term) {
    return rk__boxed_is(term, RK_BOX_BIG) && rk__field_count(term) == 1;
}

rk_term rk_int(rk_proc *self, int64_t value) {
    if (RK_LIKELY(rk__fits_small(value)))
        return rk__small(value);
    return big_of_one_limb(self, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

rk_term rk_uint(rk_proc *self, uint64_t value) {
    if (RK_LIKELY(value <= (uint64_t)RK_SMALL_MAX))
        return rk__small((int64_t)value);
    return big_of_one_limb(self, false, value);
}

bool rk__to_int64(rk_term term, int64_t *value) {
    if (RK_LIKELY(rk__is_small(term))) {
        *value = rk__small_value(term);
        return true;
    }
    if (!is_big_of_one_limb(term))
        return false;
    uint64_t magnitude = rk__big_limbs(term)[0];
    bool negative = rk__big_is_negative(term);
    if (magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? -magnitude : magnitude);
    return true;
}

bool rk__to_uint64(rk_term term, uint64_t *value) {
    if (RK_LIKELY(rk__is_small(term) && rk__small_value(term) >= 0)) {
        *value = (uint64_t)rk__small_value(term);
        return true;
    }
    if (!is_big_of_one_limb(term) || rk__big_is_negative(term))
        return false;
    *value = rk__big_limbs(term)[0];
    return true;
}

static RK_NOINLINE int64_t value_of_big(rk_term integer) {
    int64_t value;
    if (!rk__to_int64(integer, &value))
        rk__bad_argument("rk_int_value", "an integer that fits int64_t", integer);
    return value;
}

int64_t rk_int_value(rk_term integer) {
    return RK_LIKELY(rk__is_small(integer)) ? rk__small_value(integer) : value_of_big(integer);
}

uint64_t rk_uint_value(rk_term integer) {
    uint64_t value;
    RK_CHECK_ARGUMENT(rk__to_uint64(integer, &value), "an integer that fits uint64_t", integer);
    return value;
}

rk_term rk_float(rk_proc *self, double value) {
    rk__word *number = rk__alloc_boxed(self, RK_BOX_FLOAT, 1, 0);
    memcpy(number + 1, &value, sizeof value);
    return rk__boxed_at(number);
}

double rk_float_value(rk_term number) {
    RK_CHECK_ARGUMENT(rk__boxed_is(number, RK_BOX_FLOAT), "a float", number);
    return rk__float_value(number);
}

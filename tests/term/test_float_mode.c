/* test_float_mode.c: the runtime's results do not depend on the caller's floating-point mode. */
#include "support/harness.h"

#include <fenv.h>
#include <string.h>

static rk_term float_of_bits(rk_proc *self, uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return rk_float(self, value);
}

static rk_term parsed(rk_proc *self, const char *text) {
    rk_term term;
    return rk_parse(self, text, strlen(text), &term) == RK_OK ? term : rk_reason(self);
}

/* All that the runtime makes of some awkward floats. Nothing here yields. */
static rk_term results(rk_proc *self, const char *meter_name) {
    rk_items all = {0};
    rk_term numbers =
        parsed(self, "[0.1, -0.3, 1.0e23, 4.9e-324, 1.0e-400, 1.0e-50, 1.7e308, 0, -0.0]");
    numbers = rk_cons(self, float_of_bits(self, 0x7FF0000000000001), numbers); /* signalling */
    rk_items_add(self, &all, parsed(self, "1.0e999"));
    rk_items_add(self, &all, rk_to_text(self, rk_sort(self, numbers)));
    rk_items_add(self, &all, rk_uint(self, rk_hash(numbers)));

    rk_meter *meter;
    check_ok(rk_meter_define(meter_name, "", &meter));
    RK_FOR_EACH(number, numbers) {
        float narrow = 0;
        rk_items_add(self, &all, rk_bool(rk_match(self, number, "%", &narrow)));
        rk_items_add(self, &all, rk_binary(self, &narrow, sizeof narrow));
        if (rk_is_float(number))
            rk_meter_add(meter, rk_float_value(number));
    }
    char text[512];
    check(rk_meter_format(text, sizeof text, meter) > 0);
    rk_items_add(self, &all, rk_text(self, strstr(text, " min=")));

    volatile int64_t count = 4000000000000001;
    rk_items_add(self, &all, rk_int(self, RK_MICROS(count - 1000).ns));
    return rk_items_list(self, &all);
}

/* Traps are optional on AArch64, where most processors and qemu have none. */
static bool enable_traps(void) {
#ifdef __GLIBC__
    return feenableexcept(FE_ALL_EXCEPT) != -1;
#else
    return false;
#endif
}

PROCESS_TEST(no_mode_changes_a_result_or_traps) {
    static const int roundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    rk_term expected = results(self, "plain");
    for (size_t i = 0; i < sizeof roundings / sizeof *roundings; i++) {
        fesetround(roundings[i]);
        feclearexcept(FE_ALL_EXCEPT);
        bool is_default = !enable_traps() && roundings[i] == FE_TONEAREST;
        rk_term found = results(self, (const char[]){(char)('a' + i), 0});
        int rounding = fegetround(), raised = fetestexcept(FE_ALL_EXCEPT);
        fesetenv(FE_DFL_ENV);
        check_equal(self, found, expected);
        check_int(rounding, roundings[i]);
        if (!is_default) /* in the default mode the runtime computes in place, and raises flags */
            check_int(raised, 0);
    }
}

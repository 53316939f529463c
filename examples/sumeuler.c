/* sumeuler.c: the sum of Euler's totient from 1 to N, by counting coprimes, as a map-reduce.
 *
 * Each number is one item. They range from nanoseconds to milliseconds, and need no chunking.
 *
 *     ROOKERY_PES=4 sumeuler 15000    prints 68394316
 */
#include "argument.h"

static unsigned gcd(unsigned a, unsigned b) {
    while (b != 0) {
        unsigned rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static rk_term totient(rk_proc *self, rk_term item, rk_term shared) {
    (void)shared;
    unsigned n = (unsigned)rk_int_value(item), coprimes = 0;
    for (unsigned k = 1; k <= n; k++)
        coprimes += gcd(n, k) == 1;
    return rk_int(self, coprimes);
}
RK_REGISTER(totient);

static rk_term add(rk_proc *self, rk_term left, rk_term right, rk_term shared) {
    (void)shared;
    return rk_int(self, rk_int_value(left) + rk_int_value(right));
}
RK_REGISTER(add);

static void app(rk_proc *self, rk_term argv) {
    rk_term argument, numbers = RK_NIL, sum;
    if (!rk_match(self, argv, "[%]", &argument))
        usage(self, "sumeuler N");
    for (long n = number(self, argument, "N", 0, 10000000); n > 0; n--)
        numbers = rk_cons(self, rk_int(self, n), numbers);

    rk_assert_ok(self,
                 rk_parallel_reduce(self, totient, add, rk_int(self, 0), numbers, NULL, &sum));
    printf("%lld\n", (long long)rk_int_value(sum));
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}

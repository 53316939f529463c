/* primes.c: the Nth prime, from a pipeline of three endless stages.
 *
 * No stage knows N, and nobody tells them to stop. The reader just forgets its stream. A collection
 * finds that out and ends the last stage, whose input is then unwanted too, and so on upstream.
 *
 *     ROOKERY_PES=3 primes 10000    prints 104729
 */
#include "argument.h"

enum {
    SMALL = 100
};

/* Whether an odd number from `first` to `last` divides `n`, and is no more than its square root. */
static bool has_factor(int64_t n, int64_t first, int64_t last) {
    for (int64_t d = first; d <= last && d * d <= n; d += 2)
        if (n % d == 0)
            return true;
    return false;
}

static void two_and_the_odd(rk_proc *self, rk_term input, rk_term output, rk_term arg) {
    (void)input, (void)arg;
    for (int64_t n = 2; rk_stream_put(self, output, rk_int(self, n));)
        n += n == 2 ? 1 : 2;
}
RK_REGISTER(two_and_the_odd);

static rk_term without_small_factors(rk_proc *self, rk_term n, rk_term arg) {
    (void)self, (void)arg;
    return has_factor(rk_int_value(n), 3, SMALL) ? RK_NONE : n;
}
RK_REGISTER(without_small_factors);

static rk_term without_large_factors(rk_proc *self, rk_term n, rk_term arg) {
    (void)self, (void)arg;
    return has_factor(rk_int_value(n), SMALL + 1, INT64_MAX) ? RK_NONE : n;
}
RK_REGISTER(without_large_factors);

/* Only this function's frame holds the stream, so it must not be merged into its caller's. */
static __attribute__((noinline)) int64_t nth_prime(rk_proc *self, long n) {
    const rk_stage stages[] = {
        {.run = two_and_the_odd}, {.each = without_small_factors}, {.each = without_large_factors}};
    rk_term primes = rk_pipeline(self, RK_NONE, 3, stages), prime = RK_NONE;
    while (n-- > 0)
        rk_assert_ok(self, rk_stream_next(self, primes, RK_FOREVER, &prime));
    return rk_int_value(prime);
}

/* The first stage runs on this PE, and is the last to end. */
static bool pipeline_is_running(void) {
    rk_port_stats ports;
    rk_port_info(&ports);
    return ports.inports + ports.outports > 0;
}

static void app(rk_proc *self, rk_term argv) {
    rk_term argument;
    if (!rk_match(self, argv, "[%]", &argument))
        usage(self, "primes N");
    printf("%lld\n", (long long)nth_prime(self, number(self, argument, "N", 1, 1000000000)));

    /* A process that idles is collected. */
    for (int patience_ms = 1; pipeline_is_running(); patience_ms *= 2) {
        if (patience_ms > 10000)
            rk_exit(self, rk_make(self, "pipeline_still_running"));
        rk_sleep(self, RK_MILLIS(patience_ms));
    }
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}

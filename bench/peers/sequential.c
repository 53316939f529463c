/* sequential.c: the examples sumeuler and queens in plain C on one thread, for bench/speedup.
 *
 *     sequential sumeuler|queens N
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long sumeuler(unsigned limit) {
    long sum = 0;
    for (unsigned n = 1; n <= limit; n++) {
        for (unsigned k = 1; k <= n; k++) {
            unsigned a = n;
            for (unsigned b = k, rest; b != 0; a = b, b = rest)
                rest = a % b;
            sum += a == 1;
        }
    }
    return sum;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each row */
static long queens(unsigned open, unsigned left, unsigned right) {
    long ways = open == 0;
    for (unsigned squares = open & ~(left | right); squares; squares &= squares - 1) {
        unsigned queen = squares & -squares;
        ways += queens(open ^ queen, (left | queen) << 1, (right | queen) >> 1);
    }
    return ways;
}

int main(int argc, char **argv) {
    long n = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (n > 0 && n <= 10000000 && strcmp(argv[1], "sumeuler") == 0) {
        printf("%ld\n", sumeuler((unsigned)n));
    } else if (n > 0 && n <= 27 && strcmp(argv[1], "queens") == 0) {
        printf("%ld\n", queens((1U << n) - 1, 0, 0));
    } else {
        fputs("usage: sequential sumeuler|queens N\n", stderr);
        return 2;
    }
    return 0;
}

/* queens.c: the ways to place N queens on an N by N board, by divide and conquer.
 *
 * A problem is a board whose first rows are filled. Its parts are the boards with one more queen,
 * until few enough rows are left to count in plain C, which is faster than building terms.
 *
 *     ROOKERY_PES=4 queens 12    prints 14200
 */
#include "argument.h"

enum {
    PLAIN_ROWS = 11
};

/* A board is three sets of squares in its next row: those whose columns are `open`, and those that
 * are attacked along a diagonal that runs `left` or `right`. */
/* NOLINTNEXTLINE(misc-no-recursion): at most PLAIN_ROWS deep */
static long count(unsigned open, unsigned left, unsigned right) {
    long ways = open == 0;
    for (unsigned safe = open & ~(left | right); safe; safe &= safe - 1) {
        unsigned queen = safe & -safe;
        ways += count(open ^ queen, (left | queen) << 1, (right | queen) >> 1);
    }
    return ways;
}

static rk_term divide(rk_proc *self, rk_term board, rk_term shared, rk_term *parts) {
    (void)shared;
    unsigned open, left, right;
    rk_assert_match(self, board, "{%, %, %}", &open, &left, &right);
    if (__builtin_popcount(open) <= PLAIN_ROWS)
        return rk_int(self, count(open, left, right));
    for (unsigned safe = open & ~(left | right); safe; safe &= safe - 1) {
        unsigned queen = safe & -safe;
        *parts = rk_make(self, "[{%, %, %} | %]", open ^ queen, (left | queen) << 1,
                         (right | queen) >> 1, *parts);
    }
    return rk_int(self, 0); /* the solution, if there are no parts */
}
RK_REGISTER(divide);

static rk_term add_up(rk_proc *self, rk_term kept, rk_term solutions, rk_term shared) {
    (void)kept, (void)shared;
    int64_t ways = 0;
    RK_FOR_EACH(solution, solutions)
        ways += rk_int_value(solution);
    return rk_int(self, ways);
}
RK_REGISTER(add_up);

static void app(rk_proc *self, rk_term argv) {
    rk_term argument, ways;
    if (!rk_match(self, argv, "[%]", &argument))
        usage(self, "queens N");
    rk_term empty = rk_make(self, "{%, 0, 0}", (1U << number(self, argument, "N", 1, 27)) - 1);

    rk_assert_ok(self, rk_divide_and_conquer(self, divide, add_up, empty, NULL, &ways));
    printf("%lld\n", (long long)rk_int_value(ways));
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}

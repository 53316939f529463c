/* matmul.c: the product of two N by N matrices on a torus of SIDE by SIDE nodes, by Cannon's
 * method.
 *
 * Each node holds one block of A and one of B. It adds their product to its own block of the
 * result, then passes the first to the left and the second upwards, SIDE times in all. Counting
 * from 0, A[i][j] is i + 2j and B[i][j] is i - j.
 *
 *     ROOKERY_PES=4 matmul 3 2    prints the rows 10 4 -2, 13 4 -5 and 16 4 -8
 */
#include "argument.h"

#include <string.h>

typedef struct {
    long n, side;
    long width; /* of a block; those at the edges are padded with zeros */
} layout;

static int64_t matrix_a(long i, long j) {
    return i + 2 * j;
}

static int64_t matrix_b(long i, long j) {
    return i - j;
}

/* A block is a binary, so it moves between the nodes of one PE without being copied. */
static int64_t *new_block(rk_proc *self, rk_builder *block, long width) {
    size_t size = (size_t)(width * width) * sizeof(int64_t);
    return memset(rk_builder_extend(self, block, size), 0, size);
}

static const int64_t *cells_of(rk_proc *self, rk_term block) {
    size_t count;
    return rk_binary_array(self, block, sizeof(int64_t), &count);
}

static rk_term cut_block(rk_proc *self, layout l, int64_t matrix(long, long), long row,
                         long column) {
    rk_builder block = {0};
    int64_t *cells = new_block(self, &block, l.width);
    for (long i = 0, top = row * l.width; i < l.width && top + i < l.n; i++)
        for (long j = 0, left = column * l.width; j < l.width && left + j < l.n; j++)
            cells[i * l.width + j] = matrix(top + i, left + j);
    return rk_builder_finish(self, &block);
}

static void add_product(int64_t *restrict sum, const int64_t *a, const int64_t *b, long width) {
    for (long i = 0; i < width; i++)
        for (long k = 0; k < width; k++)
            for (long j = 0; j < width; j++)
                sum[i * width + j] += a[i * width + k] * b[k * width + j];
}

static rk_term multiply(rk_proc *self, const rk_torus_node *node, rk_term input) {
    long width;
    rk_term a, b;
    rk_assert_match(self, input, "{%, %, %}", &width, &a, &b);
    rk_builder product = {0};
    int64_t *sum = new_block(self, &product, width);
    for (size_t step = 1; step < node->columns; step++) {
        rk_stream_put(self, node->to_left, a); /* first, so that they travel while it works */
        rk_stream_put(self, node->to_above, b);
        add_product(sum, cells_of(self, a), cells_of(self, b), width);
        rk_assert_ok(self, rk_stream_next(self, node->from_right, RK_FOREVER, &a));
        rk_assert_ok(self, rk_stream_next(self, node->from_below, RK_FOREVER, &b));
    }
    add_product(sum, cells_of(self, a), cells_of(self, b), width);
    return rk_builder_finish(self, &product);
}
RK_REGISTER(multiply);

/* The blocks start skewed, so that each node has a pair that belong together. */
static rk_term deal_blocks(rk_proc *self, layout l) {
    rk_term rows = RK_NIL;
    for (long row = l.side - 1; row >= 0; row--) {
        rk_term inputs = RK_NIL;
        for (long column = l.side - 1; column >= 0; column--) {
            long k = (row + column) % l.side;
            inputs = rk_make(self, "[{%, %, %} | %]", l.width, cut_block(self, l, matrix_a, row, k),
                             cut_block(self, l, matrix_b, k, column), inputs);
        }
        rows = rk_cons(self, inputs, rows);
    }
    return rows;
}

static void print_product(rk_proc *self, layout l, rk_term rows) {
    rk_term grid = rk_tuple_from_list(self, rows);
    for (long i = 0; i < l.n; i++) {
        long j = 0;
        RK_FOR_EACH(block, rk_element(grid, (size_t)(i / l.width))) {
            const int64_t *line = cells_of(self, block) + i % l.width * l.width;
            for (long k = 0; k < l.width && j < l.n; k++)
                printf("%lld%c", (long long)line[k], ++j < l.n ? ' ' : '\n');
        }
    }
}

static void app(rk_proc *self, rk_term argv) {
    rk_term n, side = rk_text(self, "4"), product;
    if (!rk_match(self, argv, "[%]", &n) && !rk_match(self, argv, "[%, %]", &n, &side))
        usage(self, "matmul N [SIDE]");
    layout l = {.n = number(self, n, "N", 1, 10000)};
    l.side = number(self, side, "SIDE", 1, 64);
    l.width = (l.n + l.side - 1) / l.side;

    rk_assert_ok(self, rk_torus(self, multiply, deal_blocks(self, l), &product));
    print_product(self, l, product);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}

/* borrowers.c: loops that an optimiser rewrites so that no word points into the object they read.
 *
 * Each borrows a raw pointer by each accessor, drops the term, and reads while the heap is
 * collected and freed memory is reused. The program prints the pairs that read a wrong byte, and
 * fails if any do.
 */
#include <rookery.h>

#include <stdio.h>
#include <string.h>

#define APART static __attribute__((noinline))

static const rk_resource_type block_type = {.name = "block"};
static const size_t sizes[] = {40, 4000}; /* in the heap, and outside it */
static volatile size_t far = (size_t)1 << 40, round_count = 12, position;
static char letters[2][4001];

/* Overwrites what earlier calls left on the stack, which would keep the object alive by luck. */
APART void scrub(void) {
    char room[4096];
    memset(room, 0, sizeof room);
    __asm__ volatile("" : : "r"(room) : "memory");
}

APART rk_term binary_of(rk_proc *self, size_t size) {
    return rk_binary(self, letters[0], size);
}

APART rk_term odd_slice_of(rk_proc *self, size_t size) {
    return rk_binary_slice(self, rk_binary(self, letters[0], size + 1), 1, size);
}

APART rk_term resource_of(rk_proc *self, size_t size, int letter) {
    rk_term resource = rk_resource_new(self, &block_type, size, 0);
    memset(rk_resource_get(resource, &block_type), letter, size);
    return resource;
}

/* It takes the loop's counter, so that the optimiser prefers that to a pointer of its own. */
APART void churn(rk_proc *self, size_t size, size_t at) {
    position = at;
    scrub();
    rk_collect(self);
    for (int i = 0; i < 8; i++) {
        rk_binary(self, letters[1], size + (size_t)i % 2);
        resource_of(self, size, 'z');
    }
}

/* The accessors. Each statement leaves `bytes` pointing at `size` letters. */
#define BY_bytes bytes = rk_binary_bytes(binary_of(self, size))
#define BY_branch                                                                                  \
    if (start & 1)                                                                                 \
        bytes = rk_binary_bytes(odd_slice_of(self, size));                                         \
    else                                                                                           \
        bytes = rk_binary_bytes(binary_of(self, size))
#define BY_element                                                                                 \
    bytes = rk_binary_bytes(rk_element(rk_tuple2(self, RK_NIL, binary_of(self, size)), 1))
#define BY_string bytes = (const uint8_t *)rk_c_string(self, binary_of(self, size))
#define BY_array bytes = rk_binary_array(self, odd_slice_of(self, size), 8, &(size_t){0})
#define BY_resource bytes = rk_resource_get(resource_of(self, size, 'a'), &block_type)
#define BY_pattern rk_assert_match(self, binary_of(self, size), "%", RK_INTO_BYTES(&bytes, NULL))
#define BY_builder                                                                                 \
    rk_builder builder = {0};                                                                      \
    bytes = memset(rk_builder_extend(self, &builder, size), 'a', size)

#define READ(index) (churn(self, size, at), wrong += bytes[index] != 'a')

APART int read_from_offset(rk_proc *self, const uint8_t *bytes, size_t start, size_t size) {
    int wrong = 0;
    size_t rounds = round_count;
    for (size_t at = start; at < start + rounds; at++)
        READ(at - start);
    return wrong;
}

/* The loops. */
#define LOOP_offset                                                                                \
    for (size_t at = start; at < start + rounds; at++)                                             \
    READ(at - start)
#define LOOP_backward                                                                              \
    for (size_t at = start; at < start + rounds; at++)                                             \
    READ(start + rounds - at)
#define LOOP_constant                                                                              \
    for (size_t at = 100000; at < 100000 + rounds; at++)                                           \
    READ(at - 100000)
#define LOOP_strided                                                                               \
    for (size_t at = start; at != start + rounds; at++)                                            \
    READ(2 * (at - start))
#define LOOP_nested                                                                                \
    for (size_t row = start; row < start + rounds / 4; row++)                                      \
        for (size_t at = start; at < start + rounds / 4; at++)                                     \
    READ((row - start) * 4 + at - start)
#define LOOP_paired                                                                                \
    for (const char *other = letters[0]; other < letters[0] + rounds; other++)                     \
    wrong += (churn(self, size, (size_t)other), bytes[other - letters[0]] != *other)
#define LOOP_growing                                                                               \
    for (size_t at = start; at < start + rounds; at++) {                                           \
        *(volatile char *)__builtin_alloca(rounds) = 0;                                            \
        READ(at - start);                                                                          \
    }

#define BORROWER(accessor, loop)                                                                   \
    APART int accessor##_##loop(rk_proc *self, size_t start, size_t size) {                        \
        const uint8_t *bytes;                                                                      \
        BY_##accessor;                                                                             \
        scrub();                                                                                   \
        size_t rounds = round_count;                                                               \
        int wrong = 0;                                                                             \
        LOOP_##loop;                                                                               \
        return wrong;                                                                              \
    }

/* Every accessor meets the commonest loop, and the commonest accessor meets every loop. */
#define BORROWERS(X)                                                                               \
    X(bytes, offset)                                                                               \
    X(branch, offset)                                                                              \
    X(element, offset)                                                                             \
    X(string, offset)                                                                              \
    X(array, offset)                                                                               \
    X(resource, offset)                                                                            \
    X(pattern, offset)                                                                             \
    X(builder, offset)                                                                             \
    X(bytes, backward)                                                                             \
    X(bytes, constant)                                                                             \
    X(bytes, strided)                                                                              \
    X(bytes, nested)                                                                               \
    X(bytes, paired)                                                                               \
    X(bytes, growing)                                                                              \
    X(resource, constant)                                                                          \
    X(pattern, paired)
BORROWERS(BORROWER)

APART int bytes_in_tail_call(rk_proc *self, size_t start, size_t size) {
    return read_from_offset(self, rk_binary_bytes(binary_of(self, size)), start, size);
}

static void app(rk_proc *self, rk_term argv) {
#define ROW(accessor, loop) {#accessor " " #loop, accessor##_##loop},
    static const struct {
        const char *name;
        int (*run)(rk_proc *self, size_t start, size_t size);
    } borrowers[] = {BORROWERS(ROW) ROW(bytes, in_tail_call)};
    memset(letters[0], 'a', sizeof letters[0]);
    memset(letters[1], 'z', sizeof letters[1]);
    bool failed = false;
    for (size_t i = 0; i < sizeof borrowers / sizeof *borrowers; i++) {
        for (size_t j = 0; j < sizeof sizes / sizeof *sizes; j++) {
            scrub();
            if (borrowers[i].run(self, far, sizes[j]) > 0)
                failed = printf("%s, %zu bytes\n", borrowers[i].name, sizes[j]);
        }
    }
    (void)argv;
    rk_halt(self, failed);
}

int main(int argc, char **argv) {
    return rk_main_with(argc, argv, app, &(rk_options){.schedulers = 1});
}

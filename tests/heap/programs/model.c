/* model SEED STEPS: a random program that builds, drops, sends and hibernates, beside a reference
 * that keeps the same values in memory that is never collected. It uses only the public API, so
 * that it can be compiled with the library in any way. */
#include <rookery.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LOCALS = 6,
    SLOTS = 16, /* the first LOCALS are local variables, and the rest are roots */
    LARGEST = 60
};

typedef struct value {
    enum {
        NUMBER,
        BYTES,
        PAIR,
        CELL,
        MAP
    } kind;
    uint64_t number; /* for BYTES, the first, from which the others count up */
    size_t size;     /* of the bytes, or else how many values it has in all */
    const struct value *left, *right;
} value;

static value *values;
static const value *model[SLOTS];
static rk_term roots[SLOTS];
static size_t made, steps;
static uint64_t dice;
static rk_term peer;

static uint64_t below(uint64_t bound) {
    dice = dice * 6364136223846793005U + 1442695040888963407U;
    return (dice >> 16) % bound;
}

static size_t weight(const value *of) {
    return of->kind == BYTES ? 1 : of->size;
}

static bool agrees(rk_proc *self, rk_term term, const value *expected) {
    rk_term left, right;
    switch (expected->kind) {
    case NUMBER:
        return rk_match(self, term, "%", expected->number);
    case BYTES:
        for (size_t i = 0; i < expected->size; i += 1 + i / 8)
            if (rk_binary_bytes(term)[i] != (uint8_t)(expected->number + i))
                return false;
        return rk_binary_size(term) == expected->size;
    case PAIR:
        rk_assert_match(self, term, "{%, %}", &left, &right);
        break;
    case CELL:
        rk_assert_match(self, term, "[% | %]", &left, &right);
        break;
    default:
        rk_assert_match(self, term, "#{left => %, right => %}", &left, &right);
        break;
    }
    return agrees(self, left, expected->left) && agrees(self, right, expected->right);
}

static rk_term new_leaf(rk_proc *self, value *record) {
    *record = (value){NUMBER, dice >> below(8), 1};
    if (below(2))
        return rk_uint(self, record->number);
    *record = (value){BYTES, below(256), below(below(4) ? 100 : 20000)};
    rk_builder builder = {0};
    uint8_t *bytes = rk_builder_extend(self, &builder, record->size);
    for (size_t i = 0; i < record->size; i++)
        bytes[i] = (uint8_t)(record->number + i);
    return rk_builder_finish(self, &builder);
}

static rk_term new_term(rk_proc *self, value *record, rk_term a, const value *of_a, rk_term b,
                        const value *of_b) {
    if (of_a->kind == BYTES && of_a->size > 0 && below(2)) {
        size_t offset = below(of_a->size);
        *record = (value){BYTES, of_a->number + offset, below(1 + (of_a->size - offset) / 4)};
        return rk_binary_slice(self, a, offset, record->size);
    }
    if (weight(of_a) + weight(of_b) > LARGEST || below(4) == 0)
        return new_leaf(self, record);
    *record = (value){PAIR + (unsigned)below(3), 0, 1 + weight(of_a) + weight(of_b), of_a, of_b};
    if (record->kind == MAP)
        return rk_make(self, "#{left => %, right => %}", a, b);
    return record->kind == PAIR ? rk_tuple2(self, a, b) : rk_cons(self, a, b);
}

static void echo(rk_proc *self, rk_term owner) {
    rk_send(self, owner, rk_receive(self, RK_FOREVER));
    rk_hibernate(self, echo, owner);
}

/* The locals are separate variables, so that the compiler may keep them in registers. */
#define READ(at)                                                                                   \
    ((at) == 0   ? a                                                                               \
     : (at) == 1 ? b                                                                               \
     : (at) == 2 ? c                                                                               \
     : (at) == 3 ? d                                                                               \
     : (at) == 4 ? e                                                                               \
     : (at) == 5 ? f                                                                               \
                 : roots[at])

static void play(rk_proc *self, rk_term locals) {
    rk_term a, b, c, d, e, f;
    rk_receive(self, RK_FOREVER);
    rk_assert_match(self, locals, "[_, _, _, _, _, _]");
    a = rk_head(locals), locals = rk_tail(locals), b = rk_head(locals), locals = rk_tail(locals);
    c = rk_head(locals), locals = rk_tail(locals), d = rk_head(locals), locals = rk_tail(locals);
    e = rk_head(locals), f = rk_head(rk_tail(locals));
    while (made < steps) {
        size_t to = below(SLOTS), left = below(SLOTS), right = below(SLOTS), seen = below(SLOTS);
        value *record = &values[made++];
        rk_term term = new_term(self, record, READ(left), model[left], READ(right), model[right]);
        if (below(8) == 0) {
            rk_send(self, peer, term);
            term = rk_receive(self, RK_FOREVER);
        }
        model[to] = record;
        a = to == 0 ? term : a, b = to == 1 ? term : b, c = to == 2 ? term : c;
        d = to == 3 ? term : d, e = to == 4 ? term : e, f = to == 5 ? term : f;
        roots[to] = to < LOCALS ? RK_NONE : term;
        if (below(100) == 0)
            rk_collect(self);
        if (!agrees(self, READ(seen), model[seen]))
            rk_exit(self, rk_make(self, "{differs_at_step, %}", made));
        if (below(200) == 0) {
            rk_send(self, peer, RK_NIL);
            rk_hibernate(self, play, rk_make(self, "[%, %, %, %, %, %]", a, b, c, d, e, f));
        }
    }
    printf("%zu steps agree\n", made);
}

static void app(rk_proc *self, rk_term argv) {
    static const value zero = {NUMBER, 0, 1};
    (void)argv;
    peer = rk_spawn_link(self, echo, rk_self(self));
    for (size_t i = 0; i < SLOTS; i++) {
        model[i] = &zero;
        roots[i] = rk_int(self, 0);
    }
    rk_root_add(self, roots, SLOTS);
    rk_send(self, rk_self(self), RK_NIL);
    play(self, rk_make(self, "[0, 0, 0, 0, 0, 0]"));
}

int main(int argc, char **argv) {
    if (argc != 3) {
        (void)fputs("usage: model SEED STEPS\n", stderr);
        return 2;
    }
    dice = strtoull(argv[1], NULL, 10);
    steps = strtoull(argv[2], NULL, 10);
    if (!(values = calloc(steps + 1, sizeof *values)))
        return 2;
    int status = rk_main(argc, argv, app);
    free(values);
    return status;
}

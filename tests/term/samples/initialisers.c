/* initialisers.c: every time and list macro inside every other, at file scope, as C and as C++. It
 * needs no library, and exits with the number of values that are wrong. */
#include <rookery.h>

#include <stdio.h>

#define GRACE RK_MILLIS(250)
#define WORKER(name, time)                                                                         \
    { .id = name, .shutdown = time }

enum {
    TICKS = 7
};

static rk_term echo(rk_proc *self, rk_term args) {
    return self ? args : RK_NIL;
}

static const rk_supervisor inner = {
    .period = RK_SECONDS(3), .children = RK_CHILDREN({.id = "twig", .shutdown = RK_SECONDS(4)})};

static const rk_supervisor tree = {
    .period = RK_SECONDS(10),
    .backoff = RK_MILLIS(0.5),
    .max_backoff = RK_FOREVER,
    .children = RK_CHILDREN(
        {.id = "nanos", .shutdown = RK_NANOS(TICKS)},
        {.id = "micros", .shutdown = RK_MICROS(2 + 1)}, {.id = "millis", .shutdown = GRACE},
        WORKER("seconds", RK_SECONDS(1.5)), {.id = "forever", .shutdown = RK_FOREVER},
        {.id = "no_wait", .shutdown = RK_NO_WAIT}, {.id = "negative", .shutdown = RK_SECONDS(-1)},
        {.id = "huge", .shutdown = RK_SECONDS(1e300)}, {.id = "branch", .supervisor = &inner})};

#ifndef __cplusplus
static const rk_child *const deep =
    RK_CHILDREN({.id = "a",
                 .supervisor = &(const rk_supervisor){
                     .children = RK_CHILDREN(
                         {.id = "b",
                          .supervisor = &(const rk_supervisor){
                              .backoff = RK_MICROS(5),
                              .children = RK_CHILDREN({.id = "c", .shutdown = RK_SECONDS(6)})}})}});
#endif

static const rk_node_options node = {.exports =
                                         RK_EXPORTS({"m", "f", 1, echo}, {"m", "g", 2, echo}),
                                     .tick_time = RK_SECONDS(20),
                                     .setup_time = RK_NO_WAIT};
static const rk_time times[] = {RK_NANOS(1), RK_MICROS(1), RK_MILLIS(1), RK_SECONDS(1), RK_FOREVER};
static const rk_options options = {.long_stretch = RK_FOREVER, .grace = GRACE};

static int wrong;

static void expect(int line, bool holds) {
    if (!holds)
        printf("line %d: %d\n", line, ++wrong);
}

#define EXPECT(time, nanos)                                                                        \
    expect(__LINE__, (time).ns == (nanos) && (time).kind == RK_TIME_DURATION)

int main(int argc, char **argv) {
    static const int64_t shutdowns[] = {7, 3000, 250000000, 1500000000, INT64_MAX, 0, 0, INT64_MAX};
    for (size_t i = 0; i < 8; i++)
        EXPECT(tree.children[i].shutdown, shutdowns[i]);
    EXPECT(tree.backoff, 500000);
    const rk_supervisor *branch = tree.children[8].supervisor;
    EXPECT(branch->period, 3000000000);
    EXPECT(branch->children[0].shutdown, 4000000000);
    expect(__LINE__, !tree.children[9].id && !branch->children[1].id && !node.exports[2].fn);
#ifndef __cplusplus
    EXPECT(deep->supervisor->children->supervisor->backoff, 5000);
    EXPECT(deep->supervisor->children->supervisor->children->shutdown, 6000000000);
#endif
    EXPECT(node.tick_time, 20000000000);
    EXPECT(times[2], 1000000);
    EXPECT(options.grace, 250000000);

    /* A count that is no constant is evaluated once, whatever its type. */
    int one = argv ? argc : 0, calls = 0;
    rk_time counted = RK_SECONDS(++calls);
    EXPECT(counted, calls * INT64_C(1000000000));
    expect(__LINE__, calls == 1);
    EXPECT(RK_MILLIS(-one), 0);
    EXPECT(RK_MILLIS(one * 0.25), 250000);
    EXPECT(RK_NANOS(UINT64_MAX / (unsigned)one), INT64_MAX);
    EXPECT(RK_NANOS((INT64_C(1) << 60) + one), (INT64_C(1) << 60) + 1);
    EXPECT(one ? RK_SECONDS(2) : RK_FOREVER, 2000000000);
    return wrong;
}

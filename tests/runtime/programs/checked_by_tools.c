/* A user's program, for sanitizers and Valgrind. Its processes wait with live locals on shared
 * stacks, collect, hibernate and are killed. With an argument it has the bug of that name. */
#include <rookery.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORKERS = 12,
    ROUNDS = 20
};

static const char *bug = "";

static void free_block(rk_proc *self, void *block) {
    (void)self;
    free(block);
}

static __attribute__((noinline)) void make_a_mistake(rk_proc *self) {
    volatile long local[4] = {0};
    volatile long *volatile block = calloc(4, sizeof(long));
    volatile size_t past = 4;
    rk_sleep(self, RK_MILLIS(1));
    if (strcmp(bug, "stack") == 0)
        local[past] = local[0];
    if (strcmp(bug, "leak") != 0)
        free((void *)block);
    if (strcmp(bug, "freed") == 0 && block)
        block[0] = 1; /* NOLINT(clang-analyzer-unix.Malloc): that is the bug */
    block = NULL;
} /* NOLINT(clang-analyzer-unix.Malloc): and so is the leak */

static void worker(rk_proc *self, rk_term parent) {
    rk_term kept[2] = {rk_make(self, "{kept, [1, 2, 3]}"), rk_text(self, "some text")};
    RK_DEFER(self, free_block, malloc(100));
    long n;
    while (rk_expect(self, RK_FOREVER, "{add, %}", &n)) {
        rk_collect(self);
        rk_assert_match(self, rk_list(self, 2, kept), "[{kept, [1, 2, 3]}, <<\"some text\">>]");
        rk_send(self, parent, rk_int(self, n));
        if (n % 7 == 0)
            rk_hibernate(self, worker, parent);
    }
}

static void app(rk_proc *self, rk_term argv) {
    (void)argv;
    rk_term pids[WORKERS];
    long sum = 0;
    for (int i = 0; i < WORKERS; i++)
        pids[i] =
            rk_spawn_with(self, worker, rk_self(self), &(rk_spawn_options){.own_thread = i == 0});
    for (int round = 1; round <= ROUNDS; round++) {
        for (int i = 0; i < WORKERS; i++)
            rk_send(self, pids[i], rk_make(self, "{add, %}", round));
        for (int i = 0; i < WORKERS; i++)
            sum += rk_int_value(rk_receive(self, RK_FOREVER));
    }
    for (int i = 0; i < WORKERS; i++)
        rk_kill(self, pids[i]);
    printf("%ld\n", sum);
    make_a_mistake(self);
}

int main(int argc, char **argv) {
    bug = argc > 1 ? argv[1] : bug;
    /* Only frames that have never been copied out keep their red zones. */
    return rk_main_with(argc, argv, app,
                        &(rk_options){.stacks = *bug ? 0 : 3, .long_stretch = RK_FOREVER});
}

/* A user's program, for sanitizers and Valgrind. Its processes wait with live locals on shared
 * stacks, collect, hibernate and are killed; they share C globals, by taking turns and under a
 * mutex. With an argument it has the bug of that name. */
#include <rookery.h>

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORKERS = 12,
    ROUNDS = 20
};

static const char *bug = "";

static long turns[WORKERS]; /* each is written by a worker and by `app`, with a message between */
static long total;
static pthread_mutex_t total_mutex = PTHREAD_MUTEX_INITIALIZER;

static long unguarded;
static atomic_int step; /* relaxed, so that it orders nothing for a sanitizer */

/* Keeps its thread meanwhile, so that the other racer has to run on another. */
static void take_step(int number) {
    while (atomic_load_explicit(&step, memory_order_relaxed) != number)
        sched_yield();
    if (number == 1 || number == 2)
        unguarded++;
    atomic_store_explicit(&step, number + 1, memory_order_relaxed);
}

static void racer(rk_proc *self, rk_term first) {
    (void)self;
    take_step((int)rk_int_value(first));
    take_step((int)rk_int_value(first) + 2);
}

static void race(rk_proc *self) {
    rk_term ref;
    for (int i = 0; i < 2; i++)
        rk_spawn_monitor(self, racer, rk_int(self, i), &ref);
    for (int i = 0; i < 2; i++)
        rk_receive(self, RK_FOREVER);
    printf("%ld\n", unguarded);
}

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
    if (strcmp(bug, "overflow") == 0)
        local[0] = LONG_MAX - 1 + (long)past;
    if (strcmp(bug, "leak") != 0)
        free((void *)block);
    if (strcmp(bug, "freed") == 0 && block)
        block[0] = 1; /* NOLINT(clang-analyzer-unix.Malloc): that is the bug */
    block = NULL;
} /* NOLINT(clang-analyzer-unix.Malloc): and so is the leak */

static void worker(rk_proc *self, rk_term parent) {
    rk_term kept[2] = {rk_make(self, "{kept, [1, 2, 3]}"), rk_text(self, "some text")};
    RK_DEFER(self, free_block, malloc(100));
    long n, id;
    while (rk_expect(self, RK_FOREVER, "{add, %, %}", &n, &id)) {
        turns[id]++;
        pthread_mutex_lock(&total_mutex);
        total += n;
        pthread_mutex_unlock(&total_mutex);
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
        for (int i = 0; i < WORKERS; i++) {
            turns[i]++;
            rk_send(self, pids[i], rk_make(self, "{add, %, %}", round, i));
        }
        for (int i = 0; i < WORKERS; i++)
            sum += rk_int_value(rk_receive(self, RK_FOREVER));
    }
    for (int i = 0; i < WORKERS; i++)
        rk_kill(self, pids[i]);
    printf("%ld %ld %ld\n", sum, total, turns[0]);
    if (strcmp(bug, "race") == 0)
        race(self);
    make_a_mistake(self);
}

int main(int argc, char **argv) {
    bug = argc > 1 ? argv[1] : bug;
    /* Only frames that have never been copied out keep their red zones. */
    return rk_main_with(
        argc, argv, app,
        &(rk_options){.schedulers = 4, .stacks = *bug ? 0 : 3, .log_level = RK_LOG_ERROR});
}

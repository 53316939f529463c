/* tables.c: a table that two processes read and write at once. */
#include "bench.h"

enum {
    KEYS = 100000,
    WORKERS = 2
};

static void table_worker(rk_proc *self, rk_term arg) {
    rk_term parent, table;
    long seed, each, sum = 0;
    rk_assert_match(self, arg, "{%, %, %, %}", &parent, &table, &seed, &each);
    for (long i = each, x = seed; i > 0; i--) {
        x = draw(x);
        long key = x % KEYS;
        if (i % 10 == 0)
            rk_table_put(self, table, rk_int(self, key), rk_int(self, key + KEYS * i));
        else
            sum += rk_int_value(rk_table_get(self, table, rk_int(self, key))) % KEYS;
    }
    rk_send(self, parent, rk_int(self, sum));
}

void shared_table(rk_proc *self, long each) {
    rk_term table = rk_table_new(self, NULL);
    for (long key = 0; key < KEYS; key++)
        rk_table_put(self, table, rk_int(self, key), rk_int(self, key));
    int64_t start = rk_now();
    for (int seed = 1; seed <= WORKERS; seed++)
        rk_spawn_link(self, table_worker,
                      rk_make(self, "{%, %, %, %}", rk_self(self), table, seed, each));
    long total = 0;
    for (int i = 0; i < WORKERS; i++)
        total += rk_int_value(rk_receive(self, RK_FOREVER));
    report(ns_each(start, WORKERS * each), "ns/op", total, 89969363649);
}

typedef struct {
    int64_t last, worst;
} stopwatch;

static void lap(stopwatch *watch) {
    int64_t now = rk_now();
    watch->worst = now - watch->last > watch->worst ? now - watch->last : watch->worst;
    watch->last = now;
}

static void fill(rk_proc *self, rk_term table, long count, stopwatch *watch) {
    for (long key = 0; key < count; key++, lap(watch))
        rk_table_put(self, table, rk_int(self, key), rk_int(self, key));
}

/* Writes to another table, as a bystander would, until the reaper has finished and ended. */
static void write_until_freed(rk_proc *self, stopwatch *watch) {
    rk_term other = rk_table_new(self, NULL);
    for (rk_runtime_stats runtime = {.processes = SIZE_MAX}; runtime.processes > 1;) {
        fill(self, other, 1000, watch);
        rk_runtime_info(self, &runtime);
    }
}

void table_growth(rk_proc *self, long count) {
    rk_term table = rk_table_new(self, NULL);
    int64_t start = rk_now();
    stopwatch watch = {start, 0};
    fill(self, table, count, &watch);
    double put_ns = ns_each(start, count);
    long deleted = 0;
    for (long key = 0; key < count; key++, lap(&watch))
        deleted += rk_table_delete(self, table, rk_int(self, key));
    fill(self, table, count, &watch);
    rk_table_clear(self, table);
    write_until_freed(self, &watch);
    fill(self, table, count, &watch);
    rk_table_drop(self, table);
    write_until_freed(self, &watch);
    extra_number("put_ns", put_ns);
    report((double)watch.worst / 1e6, "ms", deleted, count);
}

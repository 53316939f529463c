/* collection.c: the workloads that exercise the collector, and those that time a ticker beside
 * other work. */
#include "bench.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

/* trees */

static rk_term tree(rk_proc *self, long depth) {
    if (depth == 0)
        return rk_tuple2(self, RK_NIL, RK_NIL);
    rk_term left = tree(self, depth - 1);
    return rk_tuple2(self, left, tree(self, depth - 1));
}

static long count_nodes(rk_term node) {
    rk_term left = rk_element(node, 0);
    return rk_is_tuple(left) ? 1 + count_nodes(left) + count_nodes(rk_element(node, 1)) : 1;
}

void trees(rk_proc *self, long max_depth) {
    int64_t start = rk_now();
    long nodes = count_nodes(tree(self, max_depth + 1));
    rk_term kept = tree(self, max_depth);
    for (long depth = 4; depth <= max_depth; depth += 2)
        for (long left = 1L << (max_depth - depth + 4); left > 0; left--) {
            nodes += count_nodes(tree(self, depth));
            rk_yield(self);
        }
    nodes += count_nodes(kept);
    report(ns_each(start, 1) / 1e9, "s", nodes, 68332206);
}

/* pause */

enum {
    MAX_CHUNKS = 4096,
    BATCH = 64,   /* cells between readings of the clock, which cost as much as several */
    CELLS = 26214 /* 40 bytes each: a chunk is 1 MiB */
};

static int64_t thread_cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

typedef struct {
    int64_t chunk, batch; /* the most thread CPU time that one has taken */
} longest_times;

/* Building terms never gives way, so the holder does, once for each chunk. Until then it stays on
 * one thread, whose clock it can read. */
static rk_term chunk(rk_proc *self, long step, longest_times *longest) {
    rk_term cells = RK_NIL;
    int64_t start = thread_cpu_ns(), last = start;
    for (long i = CELLS; i > 0; i--) {
        cells = rk_make(self, "[{%, %} | %]", step, i, cells);
        if (i % BATCH == 1) {
            int64_t now = thread_cpu_ns();
            longest->batch = now - last > longest->batch ? now - last : longest->batch;
            last = now;
        }
    }
    longest->chunk = last - start > longest->chunk ? last - start : longest->chunk;
    rk_yield(self);
    return cells;
}

static uint64_t major_collections(rk_proc *self) {
    rk_process_stats stats;
    require(rk_process_info(self, rk_self(self), &stats) == RK_OK, "no process information");
    return stats.major_collections;
}

static void ticker(rk_proc *self, rk_term parent) {
    rk_term samples = RK_NIL;
    for (bool stopped = false; !stopped;) {
        int64_t due = rk_now() + 1000000;
        stopped = rk_expect(self, RK_MILLIS(1), "stop");
        int64_t late = rk_now() - due;
        samples = rk_make(self, "[% | %]", late > 0 ? late : 0, samples);
    }
    rk_send(self, parent, rk_make(self, "{late, %}", rk_sort(self, samples)));
}

static double percentile_ms(rk_term sorted, size_t percent) {
    return (double)rk_int_value(rk_element(sorted, (rk_arity(sorted) * percent + 99) / 100 - 1)) /
           1e6;
}

/* Returns its worst lateness, and notes the rest as extras. Its ticks add up to `*covered` ms. */
static double stop_ticker(rk_proc *self, rk_term clock, long *covered) {
    rk_term late;
    rk_send(self, clock, rk_make(self, "stop"));
    rk_assert_receive(self, RK_FOREVER, "{late, %}", &late);
    int64_t ns = 0;
    RK_FOR_EACH(lateness, late)
        ns += 1000000 + rk_int_value(lateness);
    *covered = (long)(ns / 1000000);
    late = rk_tuple_from_list(self, late);
    extra_number("p99_ms", percentile_ms(late, 99));
    extra_number("p50_ms", percentile_ms(late, 50));
    extra_number("ticks", (double)rk_arity(late));
    return percentile_ms(late, 100);
}

void pause_times(rk_proc *self, long count) {
    require(count <= MAX_CHUNKS, "too many chunks");
    rk_term chunks[MAX_CHUNKS];
    longest_times longest = {0};
    for (long i = 0; i < count; i++)
        chunks[i] = chunk(self, 0, &longest);

    uint64_t majors_before = major_collections(self);
    rk_term clock = rk_spawn_link(self, ticker, rk_self(self));
    long steps = 2 * count;
    int64_t stall = 0, start = rk_now();
    for (long step = 1; step <= steps; step++) {
        chunks[step % count] = chunk(self, step, &longest);
        int64_t end = rk_now();
        stall = end - start > stall ? end - start : stall;
        start = end;
    }
    double worst = stop_ticker(self, clock, &(long){0});
    extra_number("holder_stall_ms", (double)stall / 1e6);
    extra_number("holder_step_cpu_ms", (double)longest.chunk / 1e6);
    extra_number("holder_call_cpu_ms", (double)longest.batch / 1e6);
    extra_number("peak_mib", (double)status_kb("VmHWM") / 1024);
    extra_number("major_gcs", (double)(major_collections(self) - majors_before));

    long sum = 0;
    for (long i = 0; i < count; i++)
        RK_FOR_EACH(cell, chunks[i])
            sum += rk_int_value(rk_element(cell, 0));
    report(worst, "ms", sum, CELLS * (triangle(steps) - triangle(steps - count)));
}

/* window */

enum {
    WINDOW = 200000,
    MESSAGE_BYTES = 1024
};

void window(rk_proc *self, long pushes) {
    rk_term messages = rk_map_new(self);
    uint8_t bytes[MESSAGE_BYTES];
    int64_t worst = 0, first = rk_now();
    for (long i = 0; i < pushes; i++) {
        int64_t start = rk_now();
        memset(bytes, (int)(i % 256), sizeof bytes);
        messages =
            rk_map_put(self, messages, rk_int(self, i), rk_binary(self, bytes, sizeof bytes));
        if (i >= WINDOW)
            messages = rk_map_remove(self, messages, rk_int(self, i - WINDOW));
        int64_t took = rk_now() - start;
        worst = took > worst ? took : worst;
        if (i % 1024 == 0) /* building terms never gives way */
            rk_yield(self);
    }
    extra_number("total_s", ns_each(first, 1) / 1e9);
    extra_number("peak_mib", (double)status_kb("VmHWM") / 1024);

    long sum = 0, expected = 0;
    for (long i = pushes > WINDOW ? pushes - WINDOW : 0; i < pushes; i++) {
        sum += i + rk_binary_bytes(rk_map_get(messages, rk_int(self, i)))[MESSAGE_BYTES - 1];
        expected += i + i % 256;
    }
    require(rk_map_size(messages) <= WINDOW, "old messages were not removed");
    report((double)worst / 1e6, "ms", sum, expected);
}

/* hog */

static void tick_beside(rk_proc *self, long milliseconds, bool spinning) {
    rk_term clock = rk_spawn_link(self, ticker, rk_self(self));
    rk_sleep(self, RK_MILLIS(10));
    int64_t start = rk_now(), length = milliseconds * 1000000;
    if (!spinning)
        usleep((useconds_t)milliseconds * 1000);
    while (rk_now() - start < length) {
    }
    long covered;
    double worst = stop_ticker(self, clock, &covered);
    report(worst, "ms", covered < milliseconds ? covered : milliseconds, milliseconds);
}

void hog_spin(rk_proc *self, long milliseconds) {
    tick_beside(self, milliseconds, true);
}

void hog_sleep(rk_proc *self, long milliseconds) {
    tick_beside(self, milliseconds, false);
}

/* heartbeat */

static void keep_busy(rk_proc *self, rk_term parent) {
    rk_send(self, parent, rk_make(self, "busy"));
    for (;;) {
        for (int64_t start = rk_now(); rk_now() - start < 2000;) {
        }
        rk_yield(self);
    }
}

void heartbeat(rk_proc *self, long crowd) {
    const long milliseconds = 1000;
    rk_set_priority(self, RK_PRIORITY_HIGH);
    for (long i = 0; i < crowd; i++)
        rk_spawn_with(self, keep_busy, rk_self(self), &(rk_spawn_options){.compact = true});
    for (long i = 0; i < crowd; i++)
        rk_assert_receive(self, RK_FOREVER, "busy");
    rk_term clock = rk_spawn_with(self, ticker, rk_self(self),
                                  &(rk_spawn_options){.link = true, .priority = RK_PRIORITY_HIGH});
    rk_sleep(self, RK_MILLIS(milliseconds + 10));
    long covered;
    double worst = stop_ticker(self, clock, &covered);
    report(worst, "ms", covered < milliseconds ? covered : milliseconds, milliseconds);
}

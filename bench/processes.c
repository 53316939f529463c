/* processes.c: the workloads that start processes and timers. */
#include "bench.h"

#include <stdatomic.h>

enum {
    CHILDREN = 10
};

/* spawn */

static long add_replies(rk_proc *self, int count) {
    long sum = 0;
    while (count-- > 0)
        sum += rk_int_value(rk_receive(self, RK_FOREVER));
    return sum;
}

static void branch(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, parent), (long, first), (long, leaves));
    if (leaves == 1) {
        rk_send(self, parent, rk_int(self, first));
        return;
    }
    long part = leaves / CHILDREN;
    for (int i = 0; i < CHILDREN; i++)
        rk_spawn(self, branch, rk_make(self, "{%, %, %}", rk_self(self), first + i * part, part));
    rk_send(self, parent, rk_int(self, add_replies(self, CHILDREN)));
}

void spawn_tree(rk_proc *self, long leaves) {
    int64_t start = rk_now();
    rk_spawn(self, branch, rk_make(self, "{%, 0, %}", rk_self(self), leaves));
    long sum = add_replies(self, 1);
    long processes = (CHILDREN * leaves - 1) / (CHILDREN - 1);
    report(ns_each(start, processes), "ns/process", sum, triangle(leaves - 1));
}

/* spawn_serial */

static void answer(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, parent), (rk_term, n));
    rk_send(self, parent, n);
}

void spawn_serial(rk_proc *self, long count) {
    long sum = 0;
    int64_t start = rk_now();
    for (long n = count; n > 0; n--) {
        rk_spawn(self, answer, rk_make(self, "{%, %}", rk_self(self), n));
        sum += add_replies(self, 1);
    }
    report(ns_each(start, count), "ns/process", sum, triangle(count));
}

/* idle */

static atomic_long started; /* only a count, so relaxed */

static void sleeper(rk_proc *self, rk_term arg) {
    (void)arg;
    atomic_fetch_add_explicit(&started, 1, memory_order_relaxed);
    rk_assert_receive(self, RK_FOREVER, "stop");
}

/* Page tables are a third of what a private stack costs, and are no part of the resident size. */
static long memory_kb(void) {
    return status_kb("VmRSS") + status_kb("VmPTE");
}

static void start_sleepers(rk_proc *self, long count, const rk_spawn_options *options) {
    long before_kb = memory_kb(), blocked;
    int64_t start = rk_now();
    for (long i = 0; i < count; i++)
        rk_spawn_with(self, sleeper, RK_NONE, options);
    while ((blocked = atomic_load_explicit(&started, memory_order_relaxed)) < count)
        rk_sleep(self, RK_MILLIS(1));
    extra_number("ns_per_process", ns_each(start, count));
    double bytes = (double)(memory_kb() - before_kb) * 1024;
    report(bytes / (double)count, "bytes/process", blocked, count);
}

void idle(rk_proc *self, long count) {
    start_sleepers(self, count, NULL);
}

void idle_compact(rk_proc *self, long count) {
    start_sleepers(self, count, &(rk_spawn_options){.compact = true});
}

/* timers */

void timers(rk_proc *self, long count) {
    rk_term refs = RK_NIL;
    int64_t start = rk_now();
    for (long i = count; i > 0; i--) {
        rk_time delay = RK_MILLIS(60000 + i * 7919 % 60000);
        refs =
            rk_cons(self, rk_send_after(self, delay, rk_self(self), rk_make(self, "tick")), refs);
    }
    double set_ns = ns_each(start, count);

    long cancelled = 0;
    start = rk_now();
    RK_FOR_EACH(ref, refs)
        cancelled += rk_cancel_timer(self, ref);
    double cancel_ns = ns_each(start, count);

    extra_number("set_ns", set_ns);
    extra_number("cancel_ns", cancel_ns);
    report(set_ns + cancel_ns, "ns/pair", cancelled, count);
}

/* blocking.c: the workloads whose processes sleep in a system call. */
#include "bench.h"

#include <time.h>

enum {
    CALLERS = 256
};

static void caller(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, parent), (long, calls), (long, announces));
    for (long i = 0; i < calls; i++) {
        if (announces)
            rk_blocking_begin(self);
        for (struct timespec nap = {.tv_nsec = 1000000}; nanosleep(&nap, &nap) != 0;) {
        }
        if (announces)
            rk_blocking_end(self);
        rk_yield(self);
    }
    rk_send(self, parent, rk_int(self, calls));
}

static void run_callers(rk_proc *self, long each, long announces) {
    long calls = 0;
    int64_t start = rk_now();
    for (int i = 0; i < CALLERS; i++)
        rk_spawn_link(self, caller, rk_make(self, "{%, %, %}", rk_self(self), each, announces));
    for (int i = 0; i < CALLERS; i++)
        calls += rk_int_value(rk_receive(self, RK_FOREVER));
    report(1e9 / ns_each(start, calls), "calls/s", calls, CALLERS * each);
}

void blocking(rk_proc *self, long each) {
    run_callers(self, each, 0);
}

void blocking_announced(rk_proc *self, long each) {
    run_callers(self, each, 1);
}

/* inspection.c: what a snapshot costs, and how long it holds up the processes that it looks at. */
#include "bench.h"

enum {
    SNAPSHOTS = 5
};

static void echo(rk_proc *self, rk_term arg) {
    (void)arg;
    for (;;)
        rk_send(self, rk_receive(self, RK_FOREVER), RK_NIL);
}

static void take_snapshots(rk_proc *self, rk_term parent) {
    long processes = 0;
    int64_t start = rk_now();
    for (int i = 0; i < SNAPSHOTS; i++)
        rk_assert_match(self, rk_snapshot(self, NULL), "#{pes := [#{processes := %}]}", &processes);
    rk_send(self, parent, rk_make(self, "{%, %}", processes, rk_now() - start));
}

/* Asks the processes in turn, until `end` or a message of another kind. Returns the longest wait.
 */
static int64_t ask_around(rk_proc *self, rk_term pids, int64_t end) {
    int64_t worst = 0;
    for (;;) {
        RK_FOR_EACH(pid, pids) {
            int64_t asked = rk_now();
            rk_send(self, pid, rk_self(self));
            rk_assert_receive(self, RK_FOREVER, "[]");
            int64_t answered = rk_now();
            worst = answered - asked > worst ? answered - asked : worst;
            rk_process_stats own;
            if (answered >= end ||
                (rk_process_info(self, rk_self(self), &own) == RK_OK && own.queue_length > 0))
                return worst;
        }
    }
}

void snapshots(rk_proc *self, long count) {
    rk_term pids = RK_NIL;
    for (long i = 0; i < count; i++) {
        pids = rk_cons(self, rk_spawn(self, echo, RK_NONE), pids);
        rk_send(self, rk_head(pids), rk_self(self));
        rk_assert_receive(self, RK_FOREVER, "[]");
    }
    rk_collect(self);
    rk_spawn_link(self, take_snapshots, rk_self(self));
    int64_t worst = ask_around(self, pids, INT64_MAX);
    long processes, ns;
    rk_assert_receive(self, RK_FOREVER, "{%, %}", &processes, &ns);
    extra_number("worst_round_trip_ms", (double)worst / 1e6);
    extra_number("worst_without_ms", (double)ask_around(self, pids, rk_now() + ns) / 1e6);
    report((double)ns / (double)SNAPSHOTS / 1e6, "ms/snapshot",
           processes > count ? count : processes, count);
}

/* clock.c: the time of events. */
#include "telemetry/clock.h"

#include "platform/float_mode.h"
#include "platform/os.h"
#include "telemetry/control.h"

enum {
    TRIES = 3,
    SHORTEST_BASELINE_NS = 20000 /* gives the rate to about one part in a thousand */
};

rk__event_clock rk__clock;

static int64_t read_system_clock(void *context) {
    (void)context;
    return rk__os_now();
}

/* An interruption would skew the pair, so the quickest of a few readings is taken. */
static rk__clock_mark read_both_clocks(void) {
    rk__clock_mark best = {0};
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < TRIES; i++) {
        uint64_t before = rk__cpu_ticks();
        int64_t ns = rk__os_now();
        uint64_t taken = rk__cpu_ticks() - before;
        if (taken <= least) {
            least = taken;
            best = (rk__clock_mark){.ticks = before + taken / 2, .ns = ns};
        }
    }
    return best;
}

rk__clock_mark rk__clock_mark_now(void) {
    if (rk__clock.read) {
        int64_t ns = rk__telemetry_setup.peek ? rk__telemetry_setup.peek()
                                              : rk__clock.read(rk__clock.context);
        return (rk__clock_mark){.ticks = (uint64_t)ns, .ns = ns, .ns_per_tick = 1};
    }
    RK_DEFAULT_FLOAT_MODE();
    rk__clock_mark mark;
    do
        mark = read_both_clocks();
    while (mark.ns - rk__clock.first.ns < SHORTEST_BASELINE_NS);
    mark.ns_per_tick = rk__float_fence((double)(mark.ns - rk__clock.first.ns) /
                                       (double)(mark.ticks - rk__clock.first.ticks));
    return mark;
}

void rk__clock_start(int64_t (*read)(void *context), void *context) {
    if (!read && !rk__cpu_ticks_are_steady())
        read = read_system_clock;
    rk__clock =
        (rk__event_clock){.read = read, .context = context, .wall_clock = rk__os_wall_clock()};
    rk__clock.first = read ? rk__clock_mark_now() : read_both_clocks();
}

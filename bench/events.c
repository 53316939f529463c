/* events.c: the cost of telemetry that is on. */
#include "bench.h"

void user_events(rk_proc *self, long count) {
    rk_label name = rk_telemetry_intern("bench");
    require(rk_telemetry_enable(RK_TELEMETRY_USER) == RK_OK, "cannot turn telemetry on");
    int64_t start = rk_now();
    for (long i = 0; i < count; i++)
        rk_emit_event(self, name, (uint64_t)i, (uint64_t)count);
    require(rk_telemetry_flush() == RK_OK, "cannot write the events");
    report(ns_each(start, count), "ns", count - (long)rk_telemetry_lost(), count);
}

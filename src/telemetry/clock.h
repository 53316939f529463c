/* clock.h: the time of events. Each has only a count of ticks; clock marks tie those to real time.
 */
#ifndef RK_TELEMETRY_CLOCK_H
#define RK_TELEMETRY_CLOCK_H

#include "platform/ticks.h"
#include "telemetry/format.h"

/* Set before any kind is on. */
typedef struct {
    int64_t (*read)(void *context); /* in nanoseconds; null to count the processor's ticks */
    void *context;
    rk__clock_mark first;
    int64_t wall_clock; /* at the first mark, in nanoseconds since 1970 */
} rk__event_clock;

extern __attribute__((visibility("hidden"))) rk__event_clock rk__clock;

/* With a null `read`, picks the cheapest clock that can be trusted. */
void rk__clock_start(int64_t (*read)(void *context), void *context);

/* A mark for this moment, with only its times filled in. */
rk__clock_mark rk__clock_mark_now(void);

static inline uint64_t rk__clock_ticks(void) {
    return rk__clock.read ? (uint64_t)rk__clock.read(rk__clock.context) : rk__cpu_ticks();
}

#endif

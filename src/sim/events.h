/* events.h: what the simulator has to do later, in the order of virtual time. */
#ifndef RK_SIM_EVENTS_H
#define RK_SIM_EVENTS_H

#include "sched/clock.h"
#include "sched/seeded.h"

#include <stdlib.h>

/* Zeroed, with `fire`, it is not set. It fires between steps, outside any task. */
typedef struct rk__sim_event {
    void (*fire)(struct rk__sim_event *event);
    int64_t time;
    uint64_t rank; /* orders the events of one instant */
    size_t place;  /* in the queue, from 1 */
} rk__sim_event;

/* Sets an event, which may be set already. Those of one instant fire in the order they were set. */
void rk__sim_event_set(rk__sim_event *event, int64_t time);

/* As rk__sim_event_set, but it fires before the others of its instant, in the order of `rank`,
 * which is below 256. So when it was set makes no difference. */
void rk__sim_event_set_first(rk__sim_event *event, int64_t time, unsigned rank);

void rk__sim_event_cancel(rk__sim_event *event);

static inline bool rk__sim_event_is_set(const rk__sim_event *event) {
    return event->place != 0;
}

static inline void rk__sim_event_after(rk__sim_event *event, int64_t duration) {
    rk__sim_event_set(event, rk__later(rk__seeded_now(), duration));
}

/* When the next is due, or RK_NEVER. */
int64_t rk__next_event(void);

/* Fires those that are due. */
void rk__run_events(void);

/* No event is set. */
void rk__events_stop(void);

/* Zeroed memory, for free(). */
static inline void *rk__sim_alloc(size_t size) {
    void *memory = calloc(1, size);
    RK_REQUIRE(memory);
    return memory;
}

#define RK_MICROSECOND ((int64_t)1000)
#define RK_MILLISECOND ((int64_t)1000000)
#define RK_SECOND ((int64_t)RK_NS_PER_SECOND)

#endif

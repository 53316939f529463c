/* events.c: a binary heap. The timer wheels do not serve here, since they round times up, and their
 * timers fire under a lock and may set no others. */
#include "sim/events.h"

#include "util/vector.h"

enum {
    FIRST_RANKS = 256
};

static rk__vector queue;
static uint64_t serial;

static size_t count(void) {
    return queue.used / sizeof(rk__sim_event *);
}

static rk__sim_event **at(size_t place) {
    return (rk__sim_event **)queue.items + place - 1;
}

static bool precedes(const rk__sim_event *a, const rk__sim_event *b) {
    return a->time != b->time ? a->time < b->time : a->rank < b->rank;
}

static void put(rk__sim_event *event, size_t place) {
    *at(place) = event;
    event->place = place;
}

/* Moves `event` up or down from the vacant `place` to where it belongs. */
static void settle(rk__sim_event *event, size_t place) {
    for (; place > 1 && precedes(event, *at(place / 2)); place /= 2)
        put(*at(place / 2), place);
    for (size_t child; (child = 2 * place) <= count(); place = child) {
        child += child < count() && precedes(*at(child + 1), *at(child));
        if (!precedes(*at(child), event))
            break;
        put(*at(child), place);
    }
    put(event, place);
}

static void set(rk__sim_event *event, int64_t time, uint64_t rank) {
    event->time = time;
    event->rank = rank;
    if (!event->place)
        RK_REQUIRE(rk__vector_push(&queue, sizeof event));
    settle(event, event->place ? event->place : count());
}

void rk__sim_event_set(rk__sim_event *event, int64_t time) {
    set(event, time, FIRST_RANKS + serial++);
}

void rk__sim_event_set_first(rk__sim_event *event, int64_t time, unsigned rank) {
    set(event, time, rank);
}

void rk__sim_event_cancel(rk__sim_event *event) {
    if (!event->place)
        return;
    rk__sim_event *last = *at(count());
    queue.used -= sizeof last;
    if (last != event)
        settle(last, event->place);
    event->place = 0;
}

int64_t rk__next_event(void) {
    return count() > 0 ? (*at(1))->time : RK_NEVER;
}

void rk__run_events(void) {
    while (rk__next_event() <= rk__seeded_now()) {
        rk__sim_event *event = *at(1);
        rk__sim_event_cancel(event);
        event->fire(event);
    }
}

void rk__events_stop(void) {
    RK_ASSERT(count() == 0);
    rk__vector_free(&queue);
}

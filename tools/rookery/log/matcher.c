/* matcher.c: a message is known by its id, and what passes through a port by its place in line. */
#include "log/matcher.h"

#include "log/nodes.h"
#include "support.h"
#include "telemetry/format.h"
#include "util/hash.h"

enum {
    MAX_IN_FLIGHT = 1 << 22,
    MAX_PORTS = 1 << 20
};

/* A message that goes straight to a heap has the pid for its id, and is the only such one. */
static uint64_t flight_key(log_pid receiver, uint64_t id) {
    return rk__hash_word(rk__hash_word(0, receiver), (id & 0xff) == RK_LOG_PID_TAG ? 0 : id) | 1;
}

void match_message(message_matcher *matcher, log_event *event) {
    bool send = event->type->code == RK_EVENT_signal_send;
    if (!send && event->type->code != RK_EVENT_signal_receive)
        return;
    uint64_t receiver = event->field[send ? 1 : 0], *id = &event->field[send ? 2 : 1];
    if (*id == 0)
        return;
    uint64_t key = flight_key(receiver, *id);
    if (send) {
        if (matcher->in_flight.count >= MAX_IN_FLIGHT)
            rk__table_clear(&matcher->in_flight);
        *id = *table_slot(&matcher->in_flight, key) = ++matcher->messages;
        return;
    }
    rk__entry *entry = rk__table_find(&matcher->in_flight, key);
    if (!entry) /* it went straight to the heap, and was then queued under another id */
        entry = rk__table_find(&matcher->in_flight, flight_key(receiver, RK_LOG_PID_TAG));
    *id = entry ? entry->value : 0;
    if (entry)
        rk__table_remove(&matcher->in_flight, entry);
}

static uint64_t port_key(uint32_t node, uint64_t port) {
    return rk__hash_word(rk__hash_word(0, node), port) | 1;
}

/* The top bit keeps it apart from the numbers of messages. */
static uint64_t transfer_of(uint64_t port, uint32_t place) {
    return rk__hash_word(port, place) | (uint64_t)1 << 63;
}

static void match_put(message_matcher *matcher, log_event *event, uint32_t own_pe) {
    uint32_t pe = (uint32_t)event->signal_put.peer;
    uint64_t key =
        port_key(pe == own_pe ? event->node : node_of_pe(pe, false), event->signal_put.port);
    if (matcher->ports.count >= MAX_PORTS)
        rk__table_clear(&matcher->ports);
    uint64_t *counts = table_slot(&matcher->ports, key);
    event->transfer = transfer_of(key, (uint32_t)(*counts >> 32));
    *counts += (uint64_t)1 << 32;
}

static void match_take(message_matcher *matcher, log_event *event) {
    uint64_t key = port_key(event->node, event->signal_take.port);
    rk__entry *entry = rk__table_find(&matcher->ports, key);
    uint32_t puts = entry ? (uint32_t)(entry->value >> 32) : 0,
             takes = entry ? (uint32_t)entry->value : 0;
    event->transfer = 0;
    if (!entry || puts - takes <= event->signal_take.queue) /* it was put before the log began */
        return;
    event->transfer = transfer_of(key, takes++);
    entry->value = (uint64_t)puts << 32 | takes;
    if (puts == takes)
        rk__table_remove(&matcher->ports, entry);
}

void match_transfer(message_matcher *matcher, log_event *event, uint32_t own_pe) {
    if (event->type->code == RK_EVENT_signal_put)
        match_put(matcher, event, own_pe);
    else if (event->type->code == RK_EVENT_signal_take)
        match_take(matcher, event);
    else if (event->type->code == RK_EVENT_runtime_lost) /* the counts no longer hold */
        rk__table_clear(&matcher->ports);
}

void matcher_clear(message_matcher *matcher) {
    rk__table_clear(&matcher->in_flight);
    rk__table_clear(&matcher->ports);
    matcher->messages = 0;
}

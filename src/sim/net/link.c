/* link.c: see link.h. A packet is lost if its link is cut when it leaves or when it arrives. */
#include "sim/net/link.h"

#include "sim/faults.h"

#define LATENCY_NS (250 * RK_MICROSECOND)
#define LOOPBACK_NS (10 * RK_MICROSECOND)
#define JITTER_PERIOD_NS (16 * RK_MILLISECOND)

static rk__table links;
static rk__list on_wires;

rk__sim_link *rk__sim_link_between(rk__host *from, rk__host *to) {
    rk__entry *entry = rk__table_insert(&links, (uint64_t)(from->index + 1) << 32 | to->index);
    RK_REQUIRE(entry);
    if (!entry->value) {
        rk__sim_link *link = rk__sim_alloc(sizeof *link);
        *link = (rk__sim_link){from, to, from == to ? LOOPBACK_NS : LATENCY_NS,
                               rk__sequence_of(from->name, rk__sequence_of(to->name, 0))};
        entry->value = (uintptr_t)link;
    }
    return (rk__sim_link *)entry->value;
}

rk__sim_link *rk__sim_link_towards(rk__host *from, uint32_t ip) {
    rk__host *to = rk__is_loopback(ip) ? from : rk__host_with_address(ip);
    return to ? rk__sim_link_between(from, to) : NULL;
}

void rk__sim_link_block(rk__sim_link *link, int change) {
    bool was_open = link->blocks == 0;
    link->blocks += change;
    if (was_open != (link->blocks == 0))
        rk__host_note(was_open ? "block" : "heal", link->from, link->to, 0);
}

/* The jitter depends on the time, and not on how many packets went before. So it stays as it was
 * when shrinking takes an earlier fault away. */
int64_t rk__sim_link_latency(const rk__sim_link *link) {
    uint64_t sequence =
        rk__scramble(link->jitter + (uint64_t)(rk__seeded_now() / JITTER_PERIOD_NS));
    return link->latency + (int64_t)rk__next_below(&sequence, (uint64_t)link->latency / 2 + 1);
}

rk__sim_packet *rk__sim_packet_new(size_t size) {
    rk__sim_packet *packet = malloc(sizeof *packet + size);
    RK_REQUIRE(packet);
    *packet = (rk__sim_packet){.size = size};
    return packet;
}

static void arrive(rk__sim_event *event) {
    rk__sim_packet *packet = RK_CONTAINER_OF(event, rk__sim_packet, arrival);
    rk__list_remove(&on_wires, &packet->node);
    if (packet->link->blocks == 0 && packet->link->to->is_up)
        packet->receive(packet);
    else
        free(packet);
}

void rk__sim_packet_send(rk__sim_link *link, rk__sim_packet *packet, bool notable, int64_t *after) {
    bool meets_faults = link && notable && link->from != link->to;
    if (!link || link->blocks > 0 ||
        (meets_faults && rk__fault(RK_CHOICE_loss, link->from, link->to, 1))) {
        free(packet);
        return;
    }
    int64_t time = rk__later(rk__seeded_now() + 1, rk__sim_link_latency(link));
    time = time > link->last_arrival ? time : link->last_arrival;
    link->last_arrival = time = rk__later(time, (int64_t)packet->size); /* a byte a nanosecond */
    if (meets_faults)
        time = rk__later(time, (int64_t)rk__fault(RK_CHOICE_delay, link->from, link->to, 0));
    if (after && *after > time)
        time = *after;
    if (after)
        *after = time;
    packet->link = link;
    packet->arrival.fire = arrive;
    rk__list_append(&on_wires, &packet->node);
    rk__sim_event_set(&packet->arrival, time);
}

void rk__sim_links_stop(void) {
    while (on_wires.first) {
        rk__sim_packet *packet = RK_CONTAINER_OF(rk__list_pop(&on_wires), rk__sim_packet, node);
        rk__sim_event_cancel(&packet->arrival);
        free(packet);
    }
    for (rk__entry *entry = NULL; (entry = rk__table_next(&links, entry));)
        free((void *)entry->value);
    rk__table_clear(&links);
}

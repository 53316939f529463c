/* link.h: the wire from one host to another, and the packets that are on it. */
#ifndef RK_SIM_NET_LINK_H
#define RK_SIM_NET_LINK_H

#include "sim/host.h"

/* IPv4 addresses, in the host's byte order. One that no host can have stands for ::1. */
#define RK_LOOPBACK 0x7F000001U
#define RK_LOOPBACK_6 1U

static inline bool rk__is_loopback(uint32_t ip) {
    return ip >> 24 == RK_LOOPBACK >> 24 || ip == RK_LOOPBACK_6;
}

typedef struct {
    uint32_t ip; /* zero for any */
    uint16_t port;
} rk__sim_address;

/* One direction between two hosts. */
typedef struct {
    rk__host *from, *to;
    int64_t latency;
    uint64_t jitter;      /* the start of its sequence */
    int64_t last_arrival; /* of a packet with no fault; so those stay in order */
    int blocks;           /* the partitions that cut it */
    bool is_blocked_by_script;
} rk__sim_link;

typedef struct rk__sim_packet {
    rk__node node; /* in the list of those on a wire, and then the receiver's to use */
    rk__sim_event arrival;
    rk__sim_link *link;
    /* Takes over the packet, which has reached a host that is up. */
    void (*receive)(struct rk__sim_packet *packet);
    rk__sim_address source, destination;
    struct { /* see tcp.c */
        uint64_t end, service, sequence, acknowledged, edge;
        unsigned flags;
    } tcp;
    size_t size;
    uint8_t bytes[];
} rk__sim_packet;

/* A link lasts until the stop. */
rk__sim_link *rk__sim_link_between(rk__host *from, rk__host *to);

/* The link that takes packets from `from` to `ip`, or null if no host has that address. */
rk__sim_link *rk__sim_link_towards(rk__host *from, uint32_t ip);

/* Adds to the count of partitions that cut `link`. */
void rk__sim_link_block(rk__sim_link *link, int change);

/* How long a packet that is sent now takes, with no fault. */
int64_t rk__sim_link_latency(const rk__sim_link *link);

/* A packet with room for `size` bytes. All else is zero. */
rk__sim_packet *rk__sim_packet_new(size_t size);

/* Sends a packet, and takes it over. It arrives no sooner than `*after`, if that is given, which is
 * then updated. `link` may be null, which loses it. Only a `notable` packet meets with faults. */
void rk__sim_packet_send(rk__sim_link *link, rk__sim_packet *packet, bool notable, int64_t *after);

void rk__sim_links_stop(void);

#endif

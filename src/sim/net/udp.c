/* udp.c: datagrams. Rookery's sockets are not connected, so no error ever comes back for one. */
#include "sim/faults.h"
#include "sim/net/socket.h"

#include <errno.h>
#include <string.h>

enum {
    LONGEST_DATAGRAM = 65507,
    OVERHEAD = 768 /* about what Linux charges to the buffer for a datagram, beside its bytes */
};

static void arrive(rk__sim_packet *packet) {
    uint64_t service = rk__sim_service(SOCK_DGRAM, packet->destination.port);
    rk__sim_socket *socket = rk__sim_socket_serving(service, packet);
    if (!socket || socket->queued > socket->receive_buffer) {
        free(packet);
        return;
    }
    rk__list_append(&socket->queue, &packet->node);
    socket->queued += packet->size + OVERHEAD;
    rk__sim_socket_ready(socket, RK_POLL_IN);
}

static rk__sim_packet *datagram(const rk__sim_socket *socket, rk__sim_address to,
                                const struct iovec *pieces, size_t size) {
    rk__sim_packet *packet = rk__sim_packet_new(size);
    packet->receive = arrive;
    packet->source = (rk__sim_address){rk__sim_source_ip(socket, to.ip), socket->local.port};
    packet->destination = to;
    rk__sim_gather(packet->bytes, pieces, size);
    return packet;
}

int rk__udp_send(rk__sim_socket *socket, rk__sim_address to, const struct iovec *pieces,
                 size_t size) {
    if (size > LONGEST_DATAGRAM)
        return EMSGSIZE;
    rk__sim_link *link = rk__sim_link_towards(socket->host, to.ip);
    bool leaves_host = !link || link->to != socket->host;
    if (to.port == 0 || (leaves_host && rk__is_loopback(socket->local.ip)))
        return EINVAL;
    rk__sim_packet_send(link, datagram(socket, to, pieces, size), true, NULL);
    uint64_t again =
        link && leaves_host ? rk__fault(RK_CHOICE_duplicate, link->from, link->to, 0) : 0;
    if (again)
        rk__sim_packet_send(link, datagram(socket, to, pieces, size), false,
                            &(int64_t){rk__later(rk__seeded_now(), (int64_t)again)});
    return 0;
}

static rk__sim_packet *take(rk__sim_socket *socket) {
    rk__sim_packet *packet = RK_CONTAINER_OF(rk__list_pop(&socket->queue), rk__sim_packet, node);
    socket->queued -= packet->size + OVERHEAD;
    return packet;
}

int rk__udp_receive(rk__sim_socket *socket, void *bytes, size_t *size, rk__sim_address *from) {
    if (!socket->queue.first)
        return EAGAIN;
    rk__sim_packet *packet = take(socket);
    memcpy(bytes, packet->bytes, *size = rk__min(*size, packet->size));
    *from = packet->source;
    free(packet);
    return 0;
}

void rk__udp_forget(rk__sim_socket *socket) {
    while (socket->queue.first)
        free(take(socket));
}

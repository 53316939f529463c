/* tcp.c: a small TCP, with Linux's timers and errors.
 *
 * The handshake, acknowledgements, windows and retransmission are all here. So a half-open
 * connection, a one-way partition or a slow recovery is no special case, and nothing can happen
 * that TCP would not allow. There is no congestion control, and what arrives out of order is
 * dropped and sent again.
 *
 * Bytes are numbered from zero, and a FIN counts as one more. A window is given by its `edge`: the
 * first number that does not fit. Each end of a connection has a number that is never used again,
 * which differs from its peer's in the lowest bit, and which packets are addressed to.
 */
#include "sim/faults.h"
#include "sim/net/socket.h"

#include <errno.h>
#include <string.h>

#define SYN_TIMEOUT_NS RK_SECOND
#define LEAST_TIMEOUT_NS (200 * RK_MILLISECOND)
#define LONGEST_TIMEOUT_NS (120 * RK_SECOND)
#define ORPHAN_NS (60 * RK_SECOND)
#define KEEP_ALIVE_NS (7200 * RK_SECOND)
#define KEEP_ALIVE_PROBE_NS (75 * RK_SECOND)
#define SHORT_READ_GAP_NS (200 * RK_MICROSECOND)
#define ENDING (RK_POLL_IN | RK_POLL_OUT | RK_POLL_ODD)

enum {
    SYN = 1,
    ACK = 2,
    FIN = 4,
    RST = 8,
    PROBE = 16, /* asks for an ACK */

    LONGEST_SEGMENT = 64 << 10,
    SYN_RETRIES = 6,
    SYN_ACK_RETRIES = 5,
    RETRIES = 15,
    KEEP_ALIVE_PROBES = 9
};

static rk__table ends;
static uint64_t connections;

static void arrive(rk__sim_packet *packet);

/* Buffers */

static uint8_t *fifo_extend(rk__byte_fifo *fifo, size_t size) {
    if (fifo->first + fifo->size + size > fifo->capacity) {
        size_t capacity = 2 * (fifo->size + size);
        uint8_t *bytes = malloc(capacity);
        RK_REQUIRE(bytes);
        if (fifo->size > 0)
            memcpy(bytes, fifo->bytes + fifo->first, fifo->size);
        free(fifo->bytes);
        *fifo = (rk__byte_fifo){bytes, 0, fifo->size, capacity};
    }
    fifo->size += size;
    return fifo->bytes + fifo->first + fifo->size - size;
}

static void fifo_drop(rk__byte_fifo *fifo, size_t size) {
    fifo->size -= size;
    fifo->first = fifo->size > 0 ? fifo->first + size : 0;
}

/* Sending */

/* Sends the `size` bytes from `sent` on. */
static void emit(rk__sim_socket *socket, unsigned flags, size_t size) {
    rk__sim_packet *packet = rk__sim_packet_new(size);
    socket->edge = rk__max(socket->edge, socket->consumed + socket->receive_buffer);
    packet->receive = arrive;
    packet->source = socket->local;
    packet->destination = socket->peer;
    packet->tcp.flags = flags;
    packet->tcp.end = socket->end ^ 1;
    packet->tcp.service = socket->service;
    packet->tcp.sequence = socket->sent;
    packet->tcp.acknowledged = socket->received;
    packet->tcp.edge = socket->edge;
    if (size > 0)
        memcpy(packet->bytes,
               socket->output.bytes + socket->output.first + (socket->sent - socket->acknowledged),
               size);
    rk__sim_packet_send(socket->link, packet, size > 0 || flags & (SYN | FIN),
                        &socket->last_arrival);
}

/* Answers a packet that no socket wants. */
static void refuse(const rk__sim_packet *packet) {
    rk__sim_packet *answer = rk__sim_packet_new(0);
    answer->receive = arrive;
    answer->tcp.flags = RST;
    answer->tcp.end = packet->tcp.end ^ 1;
    rk__sim_packet_send(rk__sim_link_between(packet->link->to, packet->link->from), answer, false,
                        NULL);
}

static bool awaits_ack(const rk__sim_socket *socket) {
    return socket->state != RK_TCP_OPEN ||
           socket->acknowledged < socket->written + socket->is_finishing;
}

/* Sets the timer: to send again, or on an idle connection to give up or to probe. */
static void arm(rk__sim_socket *socket) {
    bool is_idle = !awaits_ack(socket);
    if (rk__sim_event_is_set(&socket->timer) && !is_idle && !socket->timer_is_idle)
        return;
    if (is_idle != socket->timer_is_idle)
        socket->tries = 0;
    socket->timer_is_idle = is_idle;
    int64_t timeout = socket->state == RK_TCP_OPEN ? LEAST_TIMEOUT_NS : SYN_TIMEOUT_NS;
    if (socket->link && socket->state == RK_TCP_OPEN) /* as if it had measured the round trip */
        timeout += 3 * socket->link->latency;
    for (unsigned i = 0; i < socket->backoff && timeout < LONGEST_TIMEOUT_NS; i++)
        timeout = 2 * timeout < LONGEST_TIMEOUT_NS ? 2 * timeout : LONGEST_TIMEOUT_NS;
    if (!is_idle)
        rk__sim_event_after(&socket->timer, timeout);
    else if (socket->is_orphan)
        rk__sim_event_after(&socket->timer, ORPHAN_NS);
    else if (socket->keeps_alive)
        rk__sim_event_after(&socket->timer, socket->tries ? KEEP_ALIVE_PROBE_NS : KEEP_ALIVE_NS);
    else
        rk__sim_event_cancel(&socket->timer);
}

/* Sends what the peer's window allows, and returns whether that was anything. */
static bool transmit(rk__sim_socket *socket) {
    uint64_t before = socket->sent, limit = rk__min(socket->written, socket->peer_edge);
    for (bool is_whole = true; socket->sent < limit;) {
        size_t size = rk__min(limit - socket->sent, LONGEST_SEGMENT);
        size_t part = is_whole ? rk__fault(RK_CHOICE_short_read, socket->link->from,
                                           socket->link->to, size - 1)
                               : 0;
        emit(socket, ACK, part ? part : size);
        socket->sent += part ? part : size;
        if (!(is_whole = part == 0))
            socket->last_arrival = rk__later(socket->last_arrival, SHORT_READ_GAP_NS);
    }
    if (socket->is_finishing && socket->sent == socket->written) {
        emit(socket, ACK | FIN, 0);
        socket->sent++;
    }
    arm(socket);
    return socket->sent != before;
}

/* Ending */

static void leave_network(rk__sim_socket *socket) {
    if (socket->end)
        rk__table_pop(&ends, socket->end);
    socket->end = 0;
    rk__sim_event_cancel(&socket->timer);
}

/* The connection is over. What has arrived can still be read. This may free the socket. */
static void end(rk__sim_socket *socket, int error) {
    bool has_no_user = socket->is_orphan || socket->state == RK_TCP_ANSWERING;
    leave_network(socket);
    socket->state = RK_TCP_OVER;
    socket->error = error;
    if (has_no_user)
        rk__sim_socket_free(socket);
    else
        rk__sim_socket_ready(socket, ENDING);
}

static void on_reset(rk__sim_socket *socket) {
    if (socket->state == RK_TCP_CONNECTING)
        end(socket, ECONNREFUSED);
    else
        end(socket, socket->peer_finished && !socket->is_finishing ? EPIPE : ECONNRESET);
}

static void on_timer(rk__sim_event *event) {
    rk__sim_socket *socket = RK_CONTAINER_OF(event, rk__sim_socket, timer);
    unsigned retries = socket->state == RK_TCP_CONNECTING ? SYN_RETRIES : SYN_ACK_RETRIES;
    if (socket->state == RK_TCP_OPEN)
        retries = socket->timer_is_idle ? (socket->is_orphan ? 0 : KEEP_ALIVE_PROBES) : RETRIES;
    if (socket->tries++ >= retries) {
        end(socket, ETIMEDOUT);
        return;
    }
    socket->backoff += !socket->timer_is_idle;
    if (socket->state != RK_TCP_OPEN) {
        emit(socket, socket->state == RK_TCP_CONNECTING ? SYN : SYN | ACK, 0);
        arm(socket);
        return;
    }
    socket->sent = socket->acknowledged;
    if (!transmit(socket))
        emit(socket, ACK | PROBE, 0);
}

static void abort_connection(rk__sim_socket *socket) {
    if (socket->state == RK_TCP_OPEN)
        emit(socket, RST, 0);
    rk__sim_socket_free(socket);
}

void rk__tcp_close(rk__sim_socket *socket) {
    for (rk__sim_socket *waiting; (waiting = rk__tcp_accept(socket));)
        abort_connection(waiting);
    if (socket->state != RK_TCP_OPEN || socket->aborts_on_close || socket->input.size > 0) {
        abort_connection(socket);
        return;
    }
    socket->is_orphan = true;
    rk__tcp_shutdown(socket);
}

void rk__tcp_forget(rk__sim_socket *socket) {
    leave_network(socket);
    free(socket->input.bytes);
    free(socket->output.bytes);
}

void rk__tcp_stop(void) {
    rk__table_clear(&ends);
    connections = 0;
}

/* The handshake */

static void begin(rk__sim_socket *socket, rk__tcp_state state, uint64_t own_end,
                  rk__sim_link *link) {
    socket->state = state;
    socket->end = own_end;
    socket->link = link;
    socket->timer.fire = on_timer;
    RK_REQUIRE(rk__table_set(&ends, own_end, (uintptr_t)socket));
    emit(socket, state == RK_TCP_CONNECTING ? SYN : SYN | ACK, 0);
    arm(socket);
}

void rk__tcp_connect(rk__sim_socket *socket) {
    begin(socket, RK_TCP_CONNECTING, 2 * ++connections,
          rk__sim_link_towards(socket->host, socket->peer.ip));
}

static bool is_full(const rk__sim_socket *listener) {
    return listener->queued > listener->backlog;
}

static void on_syn(const rk__sim_packet *packet) {
    rk__sim_socket *listener = rk__sim_socket_serving(packet->tcp.service, packet);
    if (!listener)
        refuse(packet);
    if (!listener || is_full(listener))
        return;
    rk__sim_socket *socket = rk__sim_socket_new(listener->host, listener->family, SOCK_STREAM);
    socket->local = packet->destination;
    socket->local_path = listener->local_path;
    socket->peer = packet->source;
    socket->service = listener->service;
    socket->keeps_alive = listener->keeps_alive;
    socket->send_buffer = listener->send_buffer;
    socket->receive_buffer = listener->receive_buffer;
    begin(socket, RK_TCP_ANSWERING, packet->tcp.end,
          rk__sim_link_between(listener->host, packet->link->from));
}

static void open_up(rk__sim_socket *socket) {
    socket->state = RK_TCP_OPEN;
    socket->tries = socket->backoff = 0;
    rk__sim_event_cancel(&socket->timer);
    rk__sim_socket_ready(socket, RK_POLL_OUT);
}

/* The last step, on the listener's side. Returns whether the connection is now open. */
static bool on_first_ack(rk__sim_socket *socket, const rk__sim_packet *packet) {
    rk__sim_socket *listener = rk__sim_socket_serving(socket->service, packet);
    if (!listener) {
        refuse(packet);
        rk__sim_socket_free(socket);
    }
    if (!listener || is_full(listener))
        return false;
    open_up(socket);
    rk__list_append(&listener->queue, &socket->in_backlog);
    listener->queued++;
    rk__sim_socket_ready(listener, RK_POLL_IN);
    return true;
}

rk__sim_socket *rk__tcp_accept(rk__sim_socket *listener) {
    if (!listener->queue.first)
        return NULL;
    listener->queued--;
    return RK_CONTAINER_OF(rk__list_pop(&listener->queue), rk__sim_socket, in_backlog);
}

/* Receiving */

static void take_ack(rk__sim_socket *socket, const rk__sim_packet *packet) {
    uint64_t acknowledged = packet->tcp.acknowledged;
    bool advances = acknowledged > socket->acknowledged;
    bool was_shut = socket->peer_edge <= socket->acknowledged;
    socket->peer_edge = rk__max(socket->peer_edge, packet->tcp.edge);
    if (advances || was_shut || socket->timer_is_idle)
        socket->tries = 0;
    if (advances || (was_shut && socket->peer_edge > socket->acknowledged)) {
        socket->backoff = 0;
        rk__sim_event_cancel(&socket->timer);
    }
    if (!advances)
        return;
    fifo_drop(&socket->output, rk__min(acknowledged, socket->written) - socket->acknowledged);
    socket->acknowledged = acknowledged;
    socket->sent = rk__max(socket->sent, acknowledged);
    if (socket->wants_room)
        rk__sim_socket_ready(socket, RK_POLL_OUT);
    socket->wants_room = false;
}

/* False if the packet has new bytes, and nobody is left to read them. */
static bool take_data(rk__sim_socket *socket, const rk__sim_packet *packet) {
    uint64_t first = packet->tcp.sequence, last = first + packet->size;
    if (first <= socket->received && socket->received < last) {
        if (socket->is_orphan)
            return false;
        size_t size = last - socket->received;
        memcpy(fifo_extend(&socket->input, size), packet->bytes + (socket->received - first), size);
        socket->received = last;
        rk__sim_socket_ready(socket, RK_POLL_IN);
    }
    if (packet->tcp.flags & FIN && first == socket->received) {
        socket->received++;
        socket->peer_finished = true;
        rk__sim_socket_ready(socket, RK_POLL_IN | RK_POLL_ODD);
    }
    return true;
}

static void on_segment(rk__sim_socket *socket, const rk__sim_packet *packet) {
    const rk__sim_link *link = packet->link;
    if (packet->size > 0 && link->from != link->to &&
        rk__fault(RK_CHOICE_reset, link->from, link->to, 1)) { /* as by a firewall, at both ends */
        refuse(packet);
        on_reset(socket);
        return;
    }
    take_ack(socket, packet);
    if (!take_data(socket, packet)) {
        abort_connection(socket);
        return;
    }
    if (!transmit(socket) && (packet->size > 0 || packet->tcp.flags & (SYN | FIN | PROBE)))
        emit(socket, ACK, 0);
    if (socket->peer_finished && socket->acknowledged > socket->written)
        end(socket, 0);
}

static void on_packet(const rk__sim_packet *packet) {
    rk__sim_socket *socket = (rk__sim_socket *)rk__table_value(&ends, packet->tcp.end);
    unsigned flags = packet->tcp.flags;
    if (flags & RST) {
        if (socket)
            on_reset(socket);
    } else if (!socket) {
        (flags == SYN ? on_syn : refuse)(packet);
    } else if (flags == SYN) {
        if (socket->state == RK_TCP_ANSWERING)
            emit(socket, SYN | ACK, 0);
    } else if (socket->state != RK_TCP_ANSWERING || on_first_ack(socket, packet)) {
        if (socket->state == RK_TCP_CONNECTING)
            open_up(socket);
        on_segment(socket, packet);
    }
}

static void arrive(rk__sim_packet *packet) {
    on_packet(packet);
    free(packet);
}

/* The program's calls */

static int take_error(rk__sim_socket *socket, int otherwise) {
    int error = socket->error ? socket->error : otherwise;
    socket->error = 0;
    return error;
}

int rk__tcp_send(rk__sim_socket *socket, const struct iovec *pieces, size_t *size) {
    if (socket->state != RK_TCP_OPEN || socket->is_finishing)
        return take_error(socket, EPIPE);
    if ((socket->wants_room = socket->output.size >= socket->send_buffer))
        return EAGAIN;
    *size = rk__min(*size, socket->send_buffer - socket->output.size);
    if (*size == 0)
        return 0;
    size_t part = rk__fault(RK_CHOICE_short_write, socket->link->from, socket->link->to, *size - 1);
    *size = part ? part : *size;
    rk__sim_gather(fifo_extend(&socket->output, *size), pieces, *size);
    socket->written += *size;
    transmit(socket);
    return 0;
}

int rk__tcp_receive(rk__sim_socket *socket, void *bytes, size_t *size) {
    *size = rk__min(*size, socket->input.size);
    if (*size == 0 && socket->peer_finished)
        return 0;
    if (*size == 0)
        return socket->state == RK_TCP_OVER ? take_error(socket, 0) : EAGAIN;
    memcpy(bytes, socket->input.bytes + socket->input.first, *size);
    fifo_drop(&socket->input, *size);
    socket->consumed += *size;
    /* The peer is told of room once there is half a buffer more than it knows of. */
    if (socket->state == RK_TCP_OPEN &&
        socket->consumed + socket->receive_buffer / 2 >= socket->edge)
        emit(socket, ACK, 0);
    return 0;
}

int rk__tcp_shutdown(rk__sim_socket *socket) {
    if (socket->state != RK_TCP_OPEN)
        return ENOTCONN;
    socket->is_finishing = true;
    transmit(socket);
    return 0;
}

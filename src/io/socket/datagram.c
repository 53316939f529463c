/* datagram.c: sending and receiving on a UDP socket. */
#include "io/socket/endpoint.h"
#include "io/socket/gather.h"
#include "io/socket/socket.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "term/core/check.h"

#include <errno.h>

enum {
    LONGEST_DATAGRAM = 65535
};

typedef struct {
    rk__operation operation;
    rk__endpoint to;
    rk__gathered *data;
} sending;

typedef struct {
    rk__operation operation;
    rk__endpoint from;
    rk__stack_binary data;
} receiving;

static rk__outcome attempt_send(rk__socket *socket, rk__operation *operation) {
    sending *send = RK_CONTAINER_OF(operation, sending, operation);
    ssize_t sent = rk__net_send_pieces(socket->fd, send->data->next, send->data->count,
                                       &send->to.any, send->to.size);
    return rk__outcome_of(sent < 0 ? errno : 0);
}

static bool parse_address(rk_term address, rk__endpoint *endpoint) {
    uint64_t port;
    return rk__is_tuple_of(address, 2) && rk__is_binary(rk__field(address, 0)) &&
           rk__to_uint64(rk__field(address, 1), &port) && port <= UINT16_MAX &&
           rk__endpoint_parse(endpoint, rk__bytes_of(rk__field(address, 0)), (uint16_t)port);
}

rk_status rk_udp_send(rk_proc *self, rk_term socket, rk_term to, rk_term data, rk_time timeout) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_DATAGRAMS);
    sending send = {.operation = {.attempt = attempt_send, .side = RK_WRITING}};
    RK_CHECK_ARGUMENT(parse_address(to, &send.to), "{Host, Port} with a numeric host", to);
    int64_t deadline = rk__deadline_of(timeout);
    rk__yield_point(self, RK_COST_IO);
    if (!(send.data = rk__gather(__func__, data)))
        return rk__conclude(self, RK_OUTCOME(RK_NO_MEMORY));
    rk__outcome outcome = rk__socket_perform(self, record, &send.operation, deadline);
    rk__gathered_free(send.data);
    return rk__conclude(self, outcome);
}

static rk__outcome attempt_receive(rk__socket *socket, rk__operation *operation) {
    receiving *receive = RK_CONTAINER_OF(operation, receiving, operation);
    if (!socket->readable)
        return RK_BLOCKED;
    rk__shared *buffer = rk__shared_bytes(LONGEST_DATAGRAM);
    if (!buffer)
        return RK_OUTCOME(RK_NO_MEMORY);
    receive->from = RK_BLANK_ENDPOINT;
    ssize_t size = rk__net_receive_from(socket->fd, buffer->data, buffer->size, &receive->from.any,
                                        &receive->from.size);
    rk__outcome outcome = rk__outcome_of(size < 0 ? errno : 0);
    socket->readable = !rk__is_blocked(outcome);
    if (size >= 0 && !rk__stack_binary_part(&receive->data, buffer, buffer->data, (size_t)size))
        outcome = RK_OUTCOME(RK_NO_MEMORY);
    rk__shared_release(buffer);
    return outcome;
}

rk__outcome rk__datagram_deliver(rk__socket *socket, size_t *bytes) {
    receiving receive = {0};
    rk__outcome outcome = attempt_receive(socket, &receive.operation);
    if (outcome.status != RK_OK)
        return outcome;
    rk__stack_binary host;
    rk__endpoint_host(&receive.from, &host);
    rk_term port = rk__small(rk__endpoint_port(&receive.from)),
            data = rk__stack_binary_term(&receive.data);
    rk__socket_tell(socket, RK_ATOM(datagram),
                    RK_LOCAL_TUPLE(2, rk__stack_binary_term(&host), port), data);
    *bytes += rk__bytes_of(data).size;
    rk__stack_binary_free(&receive.data);
    return RK_DONE;
}

rk_status rk_udp_receive(rk_proc *self, rk_term socket, rk_time timeout, rk_term *from,
                         rk_term *data) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_DATAGRAMS);
    rk__check_pointer(__func__, data, "a place for the data");
    int64_t deadline = rk__deadline_of(timeout);
    rk__yield_point(self, RK_COST_IO);
    receiving receive = {.operation = {.attempt = attempt_receive, .side = RK_READING}};
    rk__outcome outcome = rk__socket_perform(self, record, &receive.operation, deadline);
    if (outcome.status != RK_OK)
        return rk__conclude(self, outcome);
    *data = rk__stack_binary_to_heap(self, &receive.data);
    if (from)
        *from = rk__endpoint_term(self, &receive.from);
    return RK_OK;
}

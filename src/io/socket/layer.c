/* layer.c: putting a layer on a stream. */
#include "io/socket/socket.h"
#include "process/wait.h"

#include <errno.h>

void rk__layer_check(const char *function, rk_term socket) {
    rk__socket_of(function, socket, RK_STREAM);
}

/* The socket is locked. */
static rk__outcome install(rk__socket *socket, rk__layer *layer) {
    if (socket->fd < 0)
        return RK_OUTCOME(RK_CLOSED);
    if (socket->credit > 0)
        return (rk__outcome){.status = RK_INVALID, .reason = RK_ATOM(active)};
    if (socket->layer || socket->waiters[RK_READING].first || socket->waiters[RK_WRITING].first)
        return rk__outcome_of(EINVAL);
    /* Bytes that were read ahead go to the handshake, so that they are never taken for protected
     * input. */
    rk__bytes early = rk__framer_held(&socket->input);
    rk__outcome outcome = layer->type->begin(layer, socket->fd, early.bytes, early.size);
    if (outcome.status == RK_OK) {
        rk__framer_clear(&socket->input);
        socket->layer = layer;
    }
    return outcome;
}

/* A step computes for a millisecond or more, and may read certificates from the disk. So it runs
 * with the socket unlocked, or a scheduler with an event for the socket would wait behind it.
 * Whoever closes the socket meanwhile leaves the descriptor and the layer to be freed here. */
static rk__outcome attempt_handshake(rk__socket *socket, rk__operation *operation) {
    rk__layer *layer = socket->layer;
    int fd = socket->fd;
    socket->in_handshake = true;
    socket->readable = false;
    rk__mutex_unlock(&socket->mutex);
    rk__assert_may_block("a step of a handshake");
    rk__outcome outcome = layer->type->handshake(layer);
    rk__mutex_lock(&socket->mutex);
    socket->in_handshake = false;
    if (socket->fd < 0) {
        rk__mutex_unlock(&socket->mutex);
        layer->type->free(layer);
        rk__net_close(fd);
        rk__mutex_lock(&socket->mutex);
        return RK_OUTCOME(RK_CLOSED);
    }
    operation->more = socket->readable; /* an event came during the step, and will not again */
    socket->readable = true;
    if (socket->credit > 0)
        rk__socket_deliver(socket);
    return outcome;
}

rk_status rk__layer_add(rk_proc *self, rk_term socket, rk__layer *layer, rk_time timeout) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_STREAM);
    int64_t deadline = rk__deadline_of(timeout);
    rk__mutex_lock(&record->mutex);
    rk__outcome outcome = install(record, layer);
    rk__mutex_unlock(&record->mutex);
    if (outcome.status != RK_OK) {
        layer->type->free(layer);
    } else {
        rk__operation handshake = {.attempt = attempt_handshake, .side = RK_WRITING};
        outcome = rk__socket_perform(self, record, &handshake, deadline);
    }
    if (outcome.status != RK_OK)
        rk_socket_close(self, socket);
    rk__yield_point(self, RK_COST_IO);
    return rk__conclude(self, outcome);
}

void rk__layer_inspect(rk_term socket, void (*look)(rk__layer *layer, void *context),
                       void *context) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_STREAM);
    rk__mutex_lock(&record->mutex);
    if (record->layer && !record->in_handshake)
        look(record->layer, context);
    rk__mutex_unlock(&record->mutex);
}

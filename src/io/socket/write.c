/* write.c: the output of a stream. Nothing is queued on our side: a writer waits for the kernel, so
 * a peer that does not read costs no memory, and holds up only those that write to it. */
#include "io/socket/write.h"

#include "io/socket/gather.h"
#include "io/socket/socket.h"
#include "platform/output.h"
#include "process/wait.h"

#include <errno.h>
#include <limits.h>
#include <sys/socket.h>

typedef struct {
    rk__operation operation;
    rk__gathered *data;
    bool framed;
} writing;

/* Writes once, and stores how many bytes the kernel or the layer took. */
static rk__outcome transmit(rk__socket *socket, const rk__gathered *data, size_t *size) {
    *size = data->next->iov_len;
    if (socket->layer)
        return socket->layer->type->write(socket->layer, data->next->iov_base, size);
    ssize_t count;
    if (RK_UNLIKELY(socket->is_pipe))
        count = rk__os_write_pieces(socket->fd, -1, data->next, data->count);
    else if (*size == data->size)
        count = rk__net_send(socket->fd, data->next->iov_base, *size);
    else
        count = rk__net_send_pieces(socket->fd, data->next, rk__min(data->count, IOV_MAX), NULL, 0);
    *size = (size_t)count;
    return rk__outcome_of(count < 0 ? errno : 0);
}

static rk__outcome attempt_write(rk__socket *socket, rk__operation *operation) {
    writing *write = RK_CONTAINER_OF(operation, writing, operation);
    if (!write->framed) {
        if (!rk__gathered_prefix(write->data, rk__prefix_size(socket->input.framing)))
            return rk__outcome_of(EMSGSIZE);
        rk__gathered_advance(write->data, 0);
        write->framed = true;
    }
    if (write->data->size == 0)
        return RK_DONE;
    size_t size;
    rk__outcome outcome = transmit(socket, write->data, &size);
    if (outcome.status == RK_OK) {
        rk__gathered_advance(write->data, size);
        operation->torn = operation->more = write->data->size > 0;
        return operation->more ? RK_BLOCKED : RK_DONE;
    }
    if (rk__is_blocked(outcome)) {
        operation->torn |= socket->layer != NULL; /* TLS has begun a record, and must finish it */
        if (socket->asks_for_room)
            rk__socket_renew(socket);
        return outcome;
    }
    /* The kernel reports a reset only once, and a reader would take it for an orderly end. */
    if (!socket->drained && rk__same(outcome.reason, rk__outcome_of(ECONNRESET).reason))
        socket->ending = outcome;
    /* A dead connection takes no more frames anyway, and what the peer sent can still be read. */
    operation->torn &= outcome.status != RK_CLOSED;
    return outcome;
}

rk_status rk_socket_write(rk_proc *self, rk_term socket, rk_term data, rk_time timeout) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_STREAM);
    int64_t deadline = rk__deadline_of(timeout);
    rk__yield_point(self, RK_COST_IO);
    writing write = {.operation = {.attempt = attempt_write, .side = RK_WRITING},
                     .data = rk__gather(__func__, data)};
    if (!write.data)
        return rk__conclude(self, RK_OUTCOME(RK_NO_MEMORY));
    rk__task_charge(rk__task_of(self), write.data->size / RK_BYTES_PER_COST);
    rk__outcome outcome = rk__socket_perform(self, record, &write.operation, deadline);
    rk__gathered_free(write.data);
    return rk__conclude(self, outcome);
}

rk_status rk__stream_write(rk_proc *self, rk_term socket, const void *bytes, size_t size) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_STREAM);
    rk__yield_point(self, RK_COST_IO + size / RK_BYTES_PER_COST);
    struct iovec piece = {(void *)(uintptr_t)bytes, size};
    rk__gathered data = {.next = &piece, .count = 1, .size = size};
    writing write = {{.attempt = attempt_write, .side = RK_WRITING}, &data, .framed = true};
    return rk__conclude(self, rk__socket_perform(self, record, &write.operation, RK_NEVER));
}

static rk__outcome attempt_shutdown(rk__socket *socket, rk__operation *operation) {
    (void)operation;
    if (socket->is_pipe) /* the caller closes a pipe, now that earlier writes are done */
        return RK_DONE;
    rk__outcome outcome = socket->layer ? socket->layer->type->finish(socket->layer) : RK_DONE;
    return outcome.status == RK_OK ? rk__outcome_of(rk__net_shutdown(socket->fd)) : outcome;
}

rk_status rk_socket_shutdown(rk_proc *self, rk_term socket, rk_time timeout) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_STREAM);
    int64_t deadline = rk__deadline_of(timeout);
    rk__yield_point(self, RK_COST_IO);
    rk__operation operation = {.attempt = attempt_shutdown, .side = RK_WRITING};
    rk__outcome outcome = rk__socket_perform(self, record, &operation, deadline);
    if (outcome.status == RK_OK && record->is_pipe)
        rk_socket_close(self, socket);
    return rk__conclude(self, outcome);
}

/* read.c: the input of a stream, from its descriptor or its layer to a frame. */
#include "io/socket/socket.h"

#include "io/socket/stack_binary.h"
#include "process/lifecycle/exit.h"
#include "process/wait.h"
#include "rookery/binary.h"
#include "term/core/check.h"

#include <errno.h>
#include <unistd.h>

/* This lies in the frames of every process that waits in a read, so keep it small. */
typedef struct {
    rk__operation operation;
    size_t exactly;
    rk__input_frame frame;
} reading;

typedef struct {
    rk__operation operation;
    int64_t deadline;
} draining;

static rk__outcome receive(rk__socket *socket, uint8_t *room, size_t *size) {
    if (socket->layer)
        return socket->layer->type->read(socket->layer, room, size);
    ssize_t count =
        socket->is_pipe ? read(socket->fd, room, *size) : rk__net_receive(socket->fd, room, *size);
    if (count <= 0)
        return count == 0 ? socket->ending : rk__outcome_of(errno);
    /* Trusting a short read saves the next one, which would only say EAGAIN. */
    socket->readable = !socket->trusts_short_reads || (size_t)count == *size;
    *size = (size_t)count;
    return RK_DONE;
}

/* Reads once, or takes a step towards having room to. False if memory has run out. */
static bool fill(rk__socket *socket) {
    size_t size;
    uint8_t *room;
    rk__outcome outcome = rk__framer_room(&socket->input, &room, &size);
    if (RK_UNLIKELY(outcome.status != RK_OK)) {
        rk__socket_defer(socket);
        return rk__is_blocked(outcome);
    }
    outcome = receive(socket, room, &size);
    if (outcome.status == RK_OK) {
        rk__framer_filled(&socket->input, size);
    } else if (rk__is_blocked(outcome)) {
        socket->readable = false;
    } else {
        socket->ending = outcome;
        socket->drained = true;
    }
    return true;
}

static bool is_orderly(const rk__socket *socket) {
    return socket->ending.status == RK_CLOSED && rk__is_none(socket->ending.reason);
}

static rk__outcome next_frame(rk__socket *socket, size_t exactly, rk__input_frame *frame) {
    for (size_t before = rk__framer_held(&socket->input).size;;) {
        bool orderly = socket->drained && is_orderly(socket);
        rk__outcome outcome = rk__framer_cut(&socket->input, exactly, orderly, frame);
        if (!rk__is_blocked(outcome))
            return outcome;
        if (orderly && rk__framer_held(&socket->input).size > 0)
            return (rk__outcome){.status = RK_CLOSED, .reason = RK_ATOM(truncated)};
        if (socket->drained)
            return socket->ending;
        if (rk__framer_held(&socket->input).size - before >= RK_BYTES_AT_ONCE)
            rk__socket_defer(socket);
        if (!socket->readable)
            return RK_BLOCKED;
        if (!fill(socket))
            return RK_OUTCOME(RK_NO_MEMORY);
    }
}

/* Turns a frame into a binary, and releases the frame's reference. False if memory has run out. */
static bool to_binary(const rk__input_frame *frame, rk__stack_binary *binary) {
    bool made =
        rk__stack_binary_part(binary, frame->buffer, frame->content.bytes, frame->content.size);
    rk__shared_release(frame->buffer);
    return made;
}

static RK_NOINLINE rk_term to_term(rk_proc *self, const rk__input_frame *frame) {
    rk__stack_binary binary;
    if (!to_binary(frame, &binary))
        rk__fail_allocation(self);
    return rk__stack_binary_to_heap(self, &binary);
}

rk__outcome rk__stream_deliver(rk__socket *socket, size_t *bytes) {
    rk__input_frame frame;
    rk__outcome outcome = next_frame(socket, RK_NEXT_FRAME, &frame);
    if (outcome.status != RK_OK)
        return outcome;
    rk__stack_binary binary;
    if (to_binary(&frame, &binary)) {
        rk__socket_tell(socket, RK_ATOM(data), rk__stack_binary_term(&binary), RK_NONE);
        rk__stack_binary_free(&binary);
    } else {
        rk__kill_for_memory(socket->owner, false);
    }
    *bytes += frame.content.size;
    return RK_DONE;
}

static rk__outcome attempt_read(rk__socket *socket, rk__operation *operation) {
    reading *read = RK_CONTAINER_OF(operation, reading, operation);
    rk__outcome outcome = next_frame(socket, read->exactly, &read->frame);
    rk__framer_shrink(&socket->input);
    return outcome;
}

static rk_status read_from(rk_proc *self, rk__socket *socket, size_t exactly, rk_time timeout,
                           rk_term *data) {
    int64_t deadline = rk__deadline_of(timeout);
    rk__yield_point(self, RK_COST_IO / 2); /* many reads need no system call */
    reading read = {.operation = {.attempt = attempt_read, .side = RK_READING}, .exactly = exactly};
    rk__outcome outcome = rk__socket_perform(self, socket, &read.operation, deadline);
    if (outcome.status == RK_OK)
        *data = to_term(self, &read.frame);
    return rk__conclude(self, outcome);
}

rk_status rk_socket_read(rk_proc *self, rk_term socket, rk_time timeout, rk_term *data) {
    rk__check_pointer(__func__, data, "a place for the data");
    return read_from(self, rk__socket_of(__func__, socket, RK_STREAM), RK_NEXT_FRAME, timeout,
                     data);
}

rk_status rk_socket_read_exactly(rk_proc *self, rk_term socket, size_t size, rk_time timeout,
                                 rk_term *data) {
    rk__check_pointer(__func__, data, "a place for the data");
    rk__socket *record = rk__socket_of(__func__, socket, RK_STREAM);
    if (size > 0)
        return read_from(self, record, rk__min(size, RK_MAX_OBJECT_BYTES), timeout, data);
    *data = rk_binary(self, NULL, 0);
    return RK_OK;
}

static rk__outcome attempt_drain(rk__socket *socket, rk__operation *operation) {
    bool filled = socket->drained || !socket->readable || fill(socket);
    rk__framer_clear(&socket->input);
    if (!filled)
        return RK_OUTCOME(RK_NO_MEMORY);
    if (socket->drained)
        return is_orderly(socket) ? RK_DONE : socket->ending;
    operation->more = socket->readable &&
                      !rk__has_passed(RK_CONTAINER_OF(operation, draining, operation)->deadline);
    return RK_BLOCKED;
}

rk_status rk_socket_finish(rk_proc *self, rk_term socket, rk_time timeout) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_STREAM);
    if (record->is_pipe) /* a pipe has no other direction to drain */
        return rk_socket_shutdown(self, socket, timeout);
    timeout = rk_deadline(timeout);
    rk_socket_activate(self, socket, 0);
    rk_status status = rk_socket_shutdown(self, socket, timeout);
    draining drain = {{.attempt = attempt_drain, .side = RK_READING}, rk__deadline_of(timeout)};
    rk__outcome outcome = status == RK_OK
                              ? rk__socket_perform(self, record, &drain.operation, drain.deadline)
                              : RK_DONE;
    rk_socket_close(self, socket);
    return status == RK_OK ? rk__conclude(self, outcome) : status;
}

void rk_socket_set_framing(rk_proc *self, rk_term socket, rk_framing framing, size_t max_frame) {
    (void)self;
    rk__socket *record = rk__socket_of(__func__, socket, RK_STREAM);
    rk__framing_check(__func__, framing);
    rk__mutex_lock(&record->mutex);
    rk__framer_set(&record->input, framing, max_frame);
    /* The bytes already buffered may make a whole frame under the new framing. */
    rk__socket_deliver(record);
    rk__socket_notify(record, RK_READING);
    rk__mutex_unlock(&record->mutex);
}

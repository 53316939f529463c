/* active.c: input as messages, and who gets them.
 *
 * Whichever thread learns that there is input reads it and sends it, under the socket's lock: a
 * scheduler between slices, or the process that gives credit. So messages are in the order of the
 * stream, and the owner needs no frames while it waits.
 */
#include "io/socket.h"

#include "process/receive.h"
#include "process/signal.h"
#include "sched/sched.h"
#include "term/check.h"
#include "term/resource.h"

enum {
    /* After this many bytes a socket goes to the back of the poller's queue. */
    BYTES_AT_ONCE = 256 << 10,
    BYTES_PER_MESSAGE = 256 /* what each counts as, besides its own */
};

void rk__socket_set_credit(rk__socket *socket, size_t credit) {
    if (credit > 0 && socket->credit == 0)
        rk__sched_hold();
    else if (credit == 0 && socket->credit > 0)
        rk__sched_release();
    socket->credit = credit;
}

rk_term rk__socket_loose(rk__socket *socket, rk__handle_box *box) {
    *box = (rk__handle_box){rk__header(RK_BOX_RESOURCE, 1, 0),
                            &RK_CONTAINER_OF(socket, rk__resource, object)->shared};
    return rk__boxed_at(box);
}

void rk__socket_tell(rk__socket *socket, rk_term tag, rk_term first, rk_term second) {
    rk__handle_box box;
    size_t count = 2 + (size_t)!rk__is_none(first) + (size_t)!rk__is_none(second);
    rk_term message[] = {
        {rk__header(RK_BOX_TUPLE, count, 0)}, tag, rk__socket_loose(socket, &box), first, second};
    rk__post_or_kill(socket->owner, rk__boxed_at(message));
}

static rk__outcome deliver_one(rk__socket *socket, size_t *bytes) {
    if (socket->kind == RK_STREAM)
        return rk__stream_deliver(socket, bytes);
    return socket->kind == RK_LISTENER ? rk__listener_deliver(socket, bytes)
                                       : rk__datagram_deliver(socket, bytes);
}

void rk__socket_deliver(rk__socket *socket) {
    for (size_t bytes = 0; socket->credit > 0; bytes += BYTES_PER_MESSAGE) {
        if (bytes >= BYTES_AT_ONCE && socket->readable) {
            /* Frames that we hold still go, since no event would speak for them. */
            socket->readable = false;
            rk__socket_renew(socket);
        }
        rk__outcome outcome = deliver_one(socket, &bytes);
        if (rk__is_blocked(outcome))
            break;
        if (outcome.status != RK_OK) {
            rk__socket_tell(socket, RK_ATOM(closed), rk__outcome_reason(outcome), RK_NONE);
            rk__socket_set_credit(socket, 0);
        } else if (socket->credit != SIZE_MAX) {
            if (socket->credit == 1)
                rk__socket_tell(socket, RK_ATOM(passive), RK_NONE, RK_NONE);
            rk__socket_set_credit(socket, socket->credit - 1);
        }
    }
    rk__framer_rest(&socket->input);
}

void rk_socket_activate(rk_proc *self, rk_term socket, size_t count) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_ANY_SOCKET);
    rk__task_charge(rk__task_of(self), RK_COST_IO);
    pthread_mutex_lock(&record->mutex);
    bool open = record->fd >= 0;
    if (open) {
        rk__socket_set_credit(record, count);
        rk__socket_poke(record, RK_READING); /* a reader has to give up */
        rk__socket_deliver(record);
    }
    pthread_mutex_unlock(&record->mutex);
    if (!open && count > 0)
        rk__post_or_kill(rk__pid_of(self),
                         RK_LOCAL_TUPLE(3, RK_ATOM(closed), socket, RK_ATOM(closed)));
}

static bool is_from(rk_term message, const void *socket) {
    if (!rk__boxed_is(message, RK_BOX_TUPLE) || rk__field_count(message) < 2)
        return false;
    rk_term tag = rk__field(message, 0), source = rk__field(message, 1);
    return (rk__same(tag, RK_ATOM(data)) || rk__same(tag, RK_ATOM(datagram)) ||
            rk__same(tag, RK_ATOM(accepted)) || rk__same(tag, RK_ATOM(passive)) ||
            rk__same(tag, RK_ATOM(closed))) &&
           rk_is_socket(source) && rk__resource_of(source)->object == socket;
}

/* The socket is locked and open. */
static rk_status change_owner(rk__socket *socket, rk_term pid) {
    if (!rk__detach_from(socket->owner, &socket->ownership))
        return RK_CLOSED; /* its owner is about to close it */
    rk_status status = rk__attach_to(pid, &socket->ownership);
    if (status == RK_OK) {
        socket->owner = pid;
    } else if (rk__attach_to(socket->owner, &socket->ownership) != RK_OK) {
        socket->owner = RK_NONE; /* it has ended just now */
        rk__socket_shut(socket, true);
        rk_resource_release(socket);
    }
    return status;
}

/* If `self` was the owner, this takes the credit away, so that no new message overtakes those that
 * it has yet to send on. */
static rk_status hand_over(rk_proc *self, rk__socket *socket, rk_term pid, size_t *credit,
                           bool *was_owner) {
    pthread_mutex_lock(&socket->mutex);
    *was_owner = rk__same(socket->owner, rk__pid_of(self)) && !rk__same(socket->owner, pid);
    rk_status status = socket->fd < 0 ? RK_CLOSED : change_owner(socket, pid);
    if (status == RK_OK && *was_owner) {
        *credit = socket->credit;
        rk__socket_set_credit(socket, 0);
    }
    pthread_mutex_unlock(&socket->mutex);
    return status;
}

rk_status rk_socket_hand_over(rk_proc *self, rk_term socket, rk_term pid) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_ANY_SOCKET);
    RK_CHECK_ARGUMENT(rk__is_local_pid(pid), "a local pid", pid);
    size_t credit = 0;
    bool was_owner;
    rk_status status = hand_over(self, record, pid, &credit, &was_owner);
    if (status != RK_OK || !was_owner)
        return rk__conclude(self, RK_OUTCOME(status));
    rk_term message;
    while (rk__receive_if(self, is_from, record, RK_NONE, 0, RK_BLOCK_IO, &message) == RK_OK) {
        if (rk__same(rk__field(message, 0), RK_ATOM(accepted))) {
            rk__socket *accepted = rk__socket_of(__func__, rk__field(message, 2), RK_STREAM);
            size_t none;
            hand_over(self, accepted, pid, &none, &was_owner);
        }
        rk__post_or_kill(pid, message);
    }
    if (credit > 0)
        rk_socket_activate(self, socket, credit);
    return RK_OK;
}

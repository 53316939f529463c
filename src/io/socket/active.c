/* active.c: input as messages, and which process gets them.
 *
 * Whichever thread learns that there is input reads and sends it, under the socket's lock: a
 * scheduler between slices, or the process that gives credit. So messages are in the order of the
 * stream, and the owner needs no frames while it waits.
 */
#include "io/socket/socket.h"

#include "process/lifecycle/cleanup.h"
#include "process/mailbox/receive.h"
#include "process/signal/signal.h"
#include "sched/sched.h"
#include "term/core/check.h"
#include "term/core/resource.h"

enum {
    BYTES_PER_MESSAGE = 256 /* what a message counts as, besides its data */
};

void rk__socket_set_credit(rk__socket *socket, size_t credit) {
    if (credit > 0 && socket->credit == 0 && !socket->is_simulated)
        rk__sched_hold();
    else if (credit == 0 && socket->credit > 0 && !socket->is_simulated)
        rk__sched_release();
    socket->credit = credit;
}

rk_term rk__socket_term(rk__socket *socket, rk__handle_box *box) {
    *box = (rk__handle_box){rk__header(RK_BOX_RESOURCE, 1, 0),
                            &RK_CONTAINER_OF(socket, rk__resource, object)->shared};
    return rk__boxed_at(box);
}

void rk__socket_tell(rk__socket *socket, rk_term tag, rk_term first, rk_term second) {
    socket->has_told = true;
    rk__handle_box box;
    size_t count = 2 + (size_t)!rk__is_none(first) + (size_t)!rk__is_none(second);
    rk_term message[] = {
        {rk__header(RK_BOX_TUPLE, count, 0)}, tag, rk__socket_term(socket, &box), first, second};
    rk__post_or_kill(socket->owner, rk__boxed_at(message));
}

static rk__outcome deliver_one(rk__socket *socket, size_t *bytes) {
    if (socket->kind == RK_STREAM)
        return rk__stream_deliver(socket, bytes);
    return socket->kind == RK_LISTENER ? rk__listener_deliver(socket, bytes)
                                       : rk__datagram_deliver(socket, bytes);
}

void rk__socket_deliver(rk__socket *socket) {
    for (size_t bytes = 0; socket->credit > 0 && !socket->handing_over && !socket->in_handshake;
         bytes += BYTES_PER_MESSAGE) {
        /* Stop reading, but still send the buffered frames, which no event would announce. */
        if (bytes >= RK_BYTES_AT_ONCE)
            rk__socket_defer(socket);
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
    rk__framer_shrink(&socket->input);
}

void rk_socket_activate(rk_proc *self, rk_term socket, size_t count) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_ANY_SOCKET);
    rk__task_charge(rk__task_of(self), RK_COST_IO);
    rk__mutex_lock(&record->mutex);
    bool open = record->fd >= 0;
    if (open) {
        rk__socket_set_credit(record, count);
        rk__socket_notify(record, RK_READING); /* a waiting reader must now fail with `active` */
        rk__socket_deliver(record);
    }
    rk__mutex_unlock(&record->mutex);
    if (!open && count > 0)
        rk__post_or_kill(rk__pid_of(self),
                         RK_LOCAL_TUPLE(3, RK_ATOM(closed), socket, RK_ATOM(closed)));
}

/* The address of the socket that sent `message`, or zero. */
static uint64_t sender_of(rk_term message) {
    if (!rk__boxed_is(message, RK_BOX_TUPLE) || rk__field_count(message) < 2)
        return 0;
    rk_term tag = rk__field(message, 0), source = rk__field(message, 1);
    bool is_input = rk__same(tag, RK_ATOM(data)) || rk__same(tag, RK_ATOM(datagram)) ||
                    rk__same(tag, RK_ATOM(accepted)) || rk__same(tag, RK_ATOM(passive)) ||
                    rk__same(tag, RK_ATOM(closed));
    return is_input && rk_is_socket(source) ? (uintptr_t)rk__resource_of(source)->object : 0;
}

/* The socket is locked. Stores its remains if it is left with no owner, and so has to be shut. */
static rk_status change_owner(rk__socket *socket, rk_term pid, rk__remains *remains) {
    *remains = RK_NO_REMAINS;
    if (socket->fd < 0 || !rk__detach_from(socket->owner, &socket->ownership))
        return RK_CLOSED; /* or the owner is ending, and will close the socket */
    rk_status status = rk__attach_to(pid, &socket->ownership);
    if (status == RK_OK) {
        socket->owner = pid;
    } else if (rk__attach_to(socket->owner, &socket->ownership) != RK_OK) {
        socket->owner = RK_NONE; /* the old owner has ended just now */
        *remains = rk__socket_shut(socket, false);
        rk_resource_release(socket);
    }
    return status;
}

static RK_OWN_CLEANUP void end_hand_over(rk_proc *self, void *record) {
    (void)self;
    rk__socket *socket = record;
    rk__mutex_lock(&socket->mutex);
    socket->handing_over--;
    rk__socket_deliver(socket);
    rk__mutex_unlock(&socket->mutex);
}

static void send_messages_on(rk_proc *self, rk__socket *socket, rk_term pid) {
    RK_DEFER(self, end_hand_over, socket);
    for (rk_term message;
         !rk__is_none(message = rk__take_by_key(self, sender_of, (uintptr_t)socket));) {
        if (rk__same(rk__field(message, 0), RK_ATOM(accepted)) && rk__field_count(message) == 3) {
            rk__socket *accepted = rk__socket_of(__func__, rk__field(message, 2), RK_STREAM);
            rk__mutex_lock(&accepted->mutex);
            rk__remains remains;
            change_owner(accepted, pid, &remains);
            rk__socket_unlock(accepted, remains);
        }
        rk__post_or_kill(pid, message);
    }
}

rk_status rk_socket_hand_over(rk_proc *self, rk_term socket, rk_term pid) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_ANY_SOCKET);
    RK_CHECK_ARGUMENT(rk__is_local_pid(pid), "a local pid", pid);
    rk__mutex_lock(&record->mutex);
    bool gives = rk__same(record->owner, rk__pid_of(self)) && !rk__same(record->owner, pid);
    rk__remains remains;
    rk_status status = change_owner(record, pid, &remains);
    gives &= status == RK_OK && record->has_told; /* or the mailbox has nothing of it */
    record->handing_over += gives;
    rk__socket_unlock(record, remains);
    if (gives)
        send_messages_on(self, record, pid);
    return rk__conclude(self, RK_OUTCOME(status));
}

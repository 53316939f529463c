/* socket.c: a socket's life, and how processes take turns to wait on it.
 *
 * A socket's descriptor is registered with the poller once, edge-triggered, for both directions, so
 * waiting costs no system call. An attempt and the joining of a wait queue happen under one holding
 * of the socket's mutex. An event is handled under that mutex too, so none is lost in between.
 */
#include "io/socket/socket.h"

#include "io/simulated.h"
#include "io/socket/tuning.h"
#include "term/core/check.h"
#include "term/core/resource.h"

#define EDGES (RK_POLL_IN | RK_POLL_OUT)

static const rk_resource_type socket_type = {.name = "socket"};

void rk__socket_notify(const rk__socket *socket, rk__side side) {
    rk__wake_first(&socket->waiters[side]);
}

static void on_event(rk__watch *watch, unsigned events) {
    rk__socket *socket = RK_CONTAINER_OF(watch, rk__socket, watch);
    rk__mutex_lock(&socket->mutex);
    if (socket->kind == RK_STREAM && socket->layer) /* TLS may have to write in order to read */
        events |= EDGES;
    if (events & RK_POLL_ODD)
        socket->trusts_short_reads = false;
    if (events & RK_POLL_IN) {
        socket->readable = true;
        if (socket->credit > 0)
            rk__socket_deliver(socket);
        else
            rk__socket_notify(socket, RK_READING);
    }
    if (events & RK_POLL_OUT)
        rk__socket_notify(socket, RK_WRITING);
    if (RK_UNLIKELY(socket->asks_for_room) && events & RK_POLL_OUT)
        rk__watch_renew(&socket->watch, RK_POLL_IN);
    rk__mutex_unlock(&socket->mutex);
}

static void on_unwatched(rk__watch *watch) {
    rk_resource_release(RK_CONTAINER_OF(watch, rk__socket, watch));
}

void rk__socket_renew(rk__socket *socket) {
    if (RK_UNLIKELY(socket->is_simulated)) /* all of a seeded run is on one thread */
        rk__simulated_network->watch(socket->fd, &socket->watch);
    else
        rk__watch_renew(&socket->watch, EDGES);
}

void rk__stream_tune_for_round_trips(rk_term socket) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_STREAM);
    rk__mutex_lock(&record->mutex);
    if (!record->is_simulated) {
        record->trusts_short_reads = true;
        record->asks_for_room = true;
    }
    rk__mutex_unlock(&record->mutex);
}

static int watch(rk__socket *socket) {
    static const rk__watch_type watcher = {on_event, on_unwatched};
    if (RK_LIKELY(!socket->is_simulated))
        return rk__watch_add(&socket->watch, &watcher, socket->fd, EDGES);
    socket->watch.type = &watcher;
    rk__socket_renew(socket);
    return 0;
}

static void unwatch(rk__socket *socket) {
    if (RK_LIKELY(!socket->is_simulated)) {
        rk__watch_remove(&socket->watch);
        return;
    }
    rk__simulated_network->watch(socket->fd, NULL);
    on_unwatched(&socket->watch);
}

void rk__socket_defer(rk__socket *socket) {
    if (socket->readable)
        rk__socket_renew(socket);
    socket->readable = false;
}

static void disown(rk__socket *socket) {
    /* An owner that is ending has the attachment, and releases the attachment's reference itself.
     */
    if (!rk__is_none(socket->owner) && rk__detach_from(socket->owner, &socket->ownership))
        rk_resource_release(socket);
    socket->owner = RK_NONE;
}

/* Takes from an unwatched socket all that it owns. */
static rk__remains dismantle(rk__socket *socket) {
    rk__remains remains = {.fd = socket->in_handshake ? -1 : socket->fd};
    if (socket->kind == RK_LISTENER)
        remains.listener = socket->listener;
    else if (socket->layer && !socket->in_handshake)
        socket->layer->type->free(socket->layer);
    socket->layer = NULL;
    socket->fd = -1;
    rk__framer_clear(&socket->input);
    disown(socket);
    return remains;
}

void rk__socket_unlock(rk__socket *socket, rk__remains remains) {
    rk__mutex_unlock(&socket->mutex);
    if (remains.listener)
        rk__listener_free(remains.listener);
    if (remains.fd >= 0)
        rk__net_close(remains.fd);
}

rk__remains rk__socket_shut(rk__socket *socket, bool torn) {
    if (socket->fd < 0)
        return RK_NO_REMAINS;
    if (socket->kind == RK_STREAM && (torn || socket->waiters[RK_WRITING].first))
        rk__net_abort_on_close(socket->fd);
    else if (socket->kind == RK_STREAM && socket->layer && !socket->in_handshake)
        socket->layer->type->finish(socket->layer);
    if (socket->credit > 0 && !rk__is_none(socket->owner) &&
        socket->owner.bits != rk__running_task()->id)
        rk__socket_tell(socket, RK_ATOM(closed), RK_ATOM(closed), RK_NONE);
    rk__socket_set_credit(socket, 0);
    unwatch(socket);
    rk__socket_notify(socket, RK_READING);
    rk__socket_notify(socket, RK_WRITING);
    return dismantle(socket);
}

static void owner_ended(rk_proc *self, rk__attachment *ownership, rk_term reason) {
    (void)self, (void)reason;
    rk__socket *socket = RK_CONTAINER_OF(ownership, rk__socket, ownership);
    rk__mutex_lock(&socket->mutex);
    socket->owner = RK_NONE;
    rk__socket_unlock(socket, rk__socket_shut(socket, false));
    rk_resource_release(socket);
}

static rk__outcome own_and_watch(rk__socket *socket, rk_term owner) {
    rk_status status = rk__attach_to(owner, &socket->ownership);
    if (status != RK_OK)
        return RK_OUTCOME(status);
    rk_resource_retain(socket);
    socket->owner = owner;
    int error = watch(socket);
    if (error == 0)
        rk_resource_retain(socket);
    return rk__outcome_of(error);
}

rk__outcome rk__socket_open(rk_term owner, int fd, rk__socket_kind kind, bool is_tcp,
                            const rk_socket_options *options, struct rk__listener *listener,
                            rk__socket **opened) {
    rk__socket *socket = rk__resource_make(&socket_type, sizeof *socket, 0);
    if (!socket) {
        if (listener)
            rk__listener_free(listener);
        rk__net_close(fd);
        return RK_OUTCOME(RK_NO_MEMORY);
    }
    /* ThreadSanitizer knows a mutex by its address, and would mix up the lock order of this socket
     * with that of a listener which had the memory before. */
    if (RK_TSAN)
        pthread_mutex_destroy(&socket->mutex.inner);
    *socket = (rk__socket){.fd = fd,
                           .kind = (uint8_t)kind,
                           .trusts_short_reads = is_tcp,
                           .readable = true,
                           .is_simulated = rk__is_simulated(fd),
                           .ownership.end = owner_ended,
                           .ending = RK_OUTCOME(RK_CLOSED),
                           .listener = listener};
    rk__framer_set(&socket->input, options->framing, options->max_frame);
    rk__mutex_lock(&socket->mutex);
    rk__outcome outcome = own_and_watch(socket, owner);
    rk__socket_unlock(socket, outcome.status == RK_OK ? RK_NO_REMAINS : dismantle(socket));
    if (outcome.status == RK_OK)
        *opened = socket;
    else
        rk_resource_release(socket);
    return outcome;
}

rk_term rk__socket_claim(rk_proc *self, rk__socket *socket) {
    rk_resource_release(socket); /* first, since making the term may end the process */
    return rk_resource_term(self, socket);
}

bool rk_is_socket(rk_term term) {
    return rk_resource_is(term, &socket_type);
}

rk__socket *rk__socket_of(const char *function, rk_term term, unsigned kinds) {
    static const char *const expected[] = {[RK_STREAM] = "a connected socket",
                                           [RK_LISTENER] = "a listener",
                                           [RK_DATAGRAMS] = "a UDP socket",
                                           [RK_ANY_SOCKET] = "a socket"};
    rk__socket *socket = rk_is_socket(term) ? (void *)rk__resource_of(term)->object : NULL;
    if (RK_UNLIKELY(!socket || !(socket->kind & kinds)))
        rk__bad_argument(function, expected[kinds], term);
    return socket;
}

void rk_socket_close(rk_proc *self, rk_term socket) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_ANY_SOCKET);
    rk__task_charge(rk__task_of(self), RK_COST_IO);
    rk__mutex_lock(&record->mutex);
    rk__socket_unlock(record, rk__socket_shut(record, false));
}

int rk_socket_fd(rk_term socket) {
    rk__socket *record = rk__socket_of(__func__, socket, RK_ANY_SOCKET);
    rk__mutex_lock(&record->mutex);
    int fd = record->fd;
    rk__mutex_unlock(&record->mutex);
    if (rk__is_simulated(fd))
        rk__note_escape(RK_ESCAPE_DESCRIPTOR);
    return fd;
}

/* A call of rk__socket_perform. */
typedef struct {
    rk__socket *socket;
    rk__operation *operation;
    rk__outcome outcome;
} socket_call;

static rk__outcome try_once(rk__socket *socket, rk__operation *operation,
                            const rk__wait_spec *wait) {
    operation->more = false;
    if (wait->status != RK_OK && wait->status != RK_TIMEOUT)
        return RK_BLOCKED;
    if (socket->fd < 0)
        return RK_OUTCOME(RK_CLOSED);
    if (operation->side == RK_READING && socket->credit > 0)
        return (rk__outcome){.status = RK_INVALID, .reason = RK_ATOM(active)};
    if (!rk__has_turn(wait))
        return RK_BLOCKED;
    if (RK_UNLIKELY(socket->in_handshake)) {
        operation->more = true; /* the step is running on another thread, and will soon end */
        return RK_BLOCKED;
    }
    socket->readable |= wait->status == RK_TIMEOUT; /* the event may be on its way */
    return operation->attempt(socket, operation);
}

static rk__wait_verdict check_operation(rk__wait_spec *wait) {
    socket_call *call = wait->subject;
    call->outcome = try_once(call->socket, call->operation, wait);
    if (!rk__is_blocked(call->outcome))
        return RK_WAIT_OVER;
    return call->operation->more ? RK_WAIT_AGAIN : RK_WAIT_BLOCKED;
}

rk__outcome rk__socket_perform(rk_proc *self, rk__socket *socket, rk__operation *operation,
                               int64_t deadline) {
    socket_call call = {.socket = socket, .operation = operation};
    rk__wait_spec wait = {.check = check_operation,
                          .subject = &call,
                          .queue = &socket->waiters[operation->side],
                          RK_GUARDED_BY(&socket->mutex),
                          .cause = RK_BLOCK_IO,
                          .deadline = deadline,
                          .external = !socket->is_simulated};
    rk__mutex_lock(&socket->mutex);
    rk_status status = rk__wait_until(self, &wait);
    if (status != RK_OK && status != RK_TIMEOUT)
        call.outcome = status == RK_CANNOT_WAIT ? RK_COULD_NOT_WAIT : RK_OUTCOME(status);
    bool torn = call.outcome.status != RK_OK && operation->torn;
    rk__socket_unlock(socket, torn ? rk__socket_shut(socket, true) : RK_NO_REMAINS);
    return call.outcome;
}

/* accept.c: taking connections from a listener.
 *
 * When descriptors run out, a connection stays in the kernel's backlog and no new event announces
 * it. So a timer has the poller look again a little later: nothing spins, and nobody is turned
 * away.
 */
#include "io/socket/socket.h"
#include "platform/socket.h"
#include "process/log/log.h"
#include "process/wait.h"
#include "sched/wheel.h"
#include "term/core/check.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define BYTES_PER_ACCEPT 4096 /* an accept takes as long as reading this much */
#define RETRY_NS 50000000
#define WARN_EVERY_NS ((int64_t)10000000000)

typedef struct rk__listener {
    rk__timer retry; /* its id is the socket */
    int shortage;    /* the errno that has paused the listener, or zero */
    int64_t next_warning;
    rk_socket_options options;
    char path[sizeof((struct sockaddr_un *)0)->sun_path];
    dev_t device; /* with `inode`, tells our file from one that has since replaced it */
    ino_t inode;
} rk__listener;

typedef struct {
    rk__operation operation;
    rk_term owner;
    int shortage;
    rk__socket *connection;
} accepting;

static void retry(rk__timer *timer) {
    rk__socket_renew((rk__socket *)timer->id);
    rk__timer_done(timer);
}

rk__listener *rk__listener_new(const rk_socket_options *options, const char *path) {
    rk__listener *listener = rk__pool_alloc(sizeof *listener);
    if (!listener)
        return NULL;
    *listener = (rk__listener){.retry.fire = retry, .options = *options};
    struct stat file;
    if (path && lstat(path, &file) == 0) {
        memcpy(listener->path, path, strlen(path) + 1);
        listener->device = file.st_dev;
        listener->inode = file.st_ino;
    }
    return listener;
}

void rk__listener_free(rk__listener *listener) {
    rk__assert_unlocked("removing a listener's file");
    rk__timer_cancel(&listener->retry, listener->retry.id);
    struct stat file;
    if (listener->path[0] && lstat(listener->path, &file) == 0 && file.st_dev == listener->device &&
        file.st_ino == listener->inode)
        unlink(listener->path);
    rk__pool_free(listener, sizeof *listener);
}

static void pause_for_shortage(rk__socket *socket, int shortage) {
    rk__listener *listener = socket->listener;
    int64_t now = rk_now();
    listener->shortage = shortage;
    if (now >= listener->next_warning) {
        listener->next_warning = now + WARN_EVERY_NS;
        rk__logf(RK_LOG_WARNING, socket->owner, "cannot accept connections for now: %s",
                 rk_atom_name(rk__outcome_reason(rk__outcome_of(shortage))));
    }
    /* Cancelling also waits for a timer that is firing, and might have come too early for us. */
    rk__timer_cancel(&listener->retry, listener->retry.id);
    listener->retry.id = (uintptr_t)socket;
    rk__timer_set(&listener->retry, now + RETRY_NS);
}

static rk__outcome accept_one(rk__socket *socket, rk_term owner, rk__socket **connection) {
    const rk_socket_options *options = &socket->listener->options;
    struct sockaddr_storage peer = {0};
    int fd, error = rk__net_accept(socket->fd, &peer, &fd);
    socket->listener->shortage = 0;
    if (fd >= 0) {
        bool is_tcp = peer.ss_family == AF_INET || peer.ss_family == AF_INET6;
        if (!is_tcp) /* TCP's options are inherited */
            rk__socket_configure(fd, false, options);
        rk_status status =
            rk__socket_open(owner, fd, RK_STREAM, is_tcp, options, NULL, connection).status;
        if (status == RK_OK)
            return RK_DONE;
        error = status == RK_NOPROC ? EAGAIN : ENOMEM; /* an owner that is ending is no shortage */
    }
    if (error == EBADF || error == EINVAL || error == ENOTSOCK)
        return rk__outcome_of(error);
    if (rk__os_accept_may_retry(error))
        rk__socket_defer(socket);
    else if (error != EAGAIN)
        pause_for_shortage(socket, error);
    socket->readable = false;
    return RK_BLOCKED;
}

rk__outcome rk__listener_deliver(rk__socket *socket, size_t *bytes) {
    rk__socket *connection = NULL;
    rk__outcome outcome =
        socket->readable ? accept_one(socket, socket->owner, &connection) : RK_BLOCKED;
    if (outcome.status == RK_OK) {
        rk__handle_box box;
        rk__socket_tell(socket, RK_ATOM(accepted), rk__socket_term(connection, &box), RK_NONE);
        rk_resource_release(connection);
        *bytes += BYTES_PER_ACCEPT;
    }
    return outcome;
}

static rk__outcome attempt_accept(rk__socket *socket, rk__operation *operation) {
    accepting *accept = RK_CONTAINER_OF(operation, accepting, operation);
    rk__outcome outcome =
        socket->readable ? accept_one(socket, accept->owner, &accept->connection) : RK_BLOCKED;
    accept->shortage = socket->listener->shortage;
    return outcome;
}

rk_status rk_socket_accept(rk_proc *self, rk_term listener, rk_time timeout, rk_term *socket) {
    rk__socket *record = rk__socket_of(__func__, listener, RK_LISTENER);
    rk__check_pointer(__func__, socket, "a place for the socket");
    int64_t deadline = rk__deadline_of(timeout);
    rk__yield_point(self, RK_COST_IO);
    accepting accept = {.operation = {.attempt = attempt_accept, .side = RK_READING},
                        .owner = rk__pid_of(self)};
    rk__outcome outcome = rk__socket_perform(self, record, &accept.operation, deadline);
    if (outcome.status == RK_OK)
        *socket = rk__socket_claim(self, accept.connection);
    else if (outcome.status == RK_TIMEOUT && accept.shortage)
        outcome = rk__outcome_of(accept.shortage);
    return rk__conclude(self, outcome);
}

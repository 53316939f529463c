/* open.c: making sockets: listening, connecting, binding and adopting. */
#include "io/simulated.h"
#include "io/socket/endpoint.h"
#include "io/socket/socket.h"
#include "platform/socket.h"
#include "process/wait.h"
#include "term/core/check.h"
#include "term/core/options.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

#define ADDRESS_PATIENCE_NS ((int64_t)5000000000) /* for any address but a host's last */
#define BACKLOG_RETRY_NS 5000000

static const rk_socket_options *settled(const char *function, const rk_socket_options *options,
                                        const rk_term *socket) {
    static const rk_socket_options defaults;
    rk__check_pointer(function, socket, "a place for the socket");
    if (!options)
        return &defaults;
    RK_CHECK_RESERVED(rk_socket_options, options);
    rk__framing_check(function, options->framing);
    return options;
}

/* The helpers that return an int give zero or an errno. */

static int error_of(int result) {
    return result < 0 ? errno : 0;
}

static int set_option(int fd, int level, int name, size_t value) {
    return rk__net_set_option(fd, level, name, (int)rk__min(value, INT_MAX));
}

int rk__socket_configure(int fd, bool is_tcp, const rk_socket_options *options) {
    const struct {
        int level, name;
        size_t value; /* zero leaves it as it is */
    } settings[] = {{SOL_SOCKET, SO_SNDBUF, options->send_buffer},
                    {SOL_SOCKET, SO_RCVBUF, options->receive_buffer},
                    {SOL_SOCKET, SO_KEEPALIVE, is_tcp && options->keep_alive},
                    {IPPROTO_TCP, TCP_NODELAY, is_tcp && !options->delay}};
    int error = 0;
    for (size_t i = 0; i < RK_COUNT_OF(settings) && !error; i++)
        if (settings[i].value)
            error = set_option(fd, settings[i].level, settings[i].name, settings[i].value);
    return error;
}

/* Stores a descriptor, or -1, whether or not it fails. */
static int new_descriptor(rk_proc *self, const rk__endpoint *endpoint, rk__socket_kind kind,
                          const rk_socket_options *options, int *fd) {
    int type = kind == RK_DATAGRAMS ? SOCK_DGRAM : SOCK_STREAM;
    int error = rk__net_open(self, endpoint->any.sa_family, type, fd);
    if (error)
        return error;
    return rk__socket_configure(*fd, type == SOCK_STREAM && rk__endpoint_is_ip(endpoint), options);
}

/* Makes a socket of `fd`; or, if there has been an `error`, closes `fd` and reports the error. */
static rk__outcome finish(rk_proc *self, int fd, int error, rk__socket_kind kind,
                          const rk__endpoint *endpoint, const char *file,
                          const rk_socket_options *options, rk_term *socket) {
    struct rk__listener *listener = NULL;
    if (!error && kind == RK_LISTENER && !(listener = rk__listener_new(options, file)))
        error = ENOMEM;
    if (error) {
        if (fd >= 0)
            rk__net_close(fd);
        return rk__outcome_of(error);
    }
    rk__socket *record;
    bool is_tcp = kind == RK_STREAM && rk__endpoint_is_ip(endpoint);
    rk__outcome outcome =
        rk__socket_open(rk__pid_of(self), fd, kind, is_tcp, options, listener, &record);
    if (outcome.status == RK_OK)
        *socket = rk__socket_claim(self, record);
    return outcome;
}

/* Binding */

static int bind_ip(int fd, const rk__endpoint *endpoint, rk__socket_kind kind,
                   const rk_socket_options *options) {
    /* So that a server can restart while its old connections linger. */
    int error = set_option(fd, SOL_SOCKET, SO_REUSEADDR, kind == RK_LISTENER);
    if (!error && options->reuse_port)
        error = set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    if (!error && endpoint->any.sa_family == AF_INET6)
        error = set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, options->ipv6_only);
    return error ? error : rk__net_bind(fd, &endpoint->any, endpoint->size);
}

/* Whether the file at `endpoint` is a socket that nothing is bound to any more. The probe is a
 * datagram socket, which a live listener refuses with another errno, and never sees as a
 * connection. */
static bool is_abandoned(const rk__endpoint *endpoint) {
    struct stat file;
    if (lstat(endpoint->local.sun_path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return false;
    int probe = rk__os_socket(AF_UNIX, SOCK_DGRAM);
    if (probe < 0)
        return false;
    bool refused = error_of(connect(probe, &endpoint->any, endpoint->size)) == ECONNREFUSED;
    close(probe);
    return refused;
}

static int bind_local(int fd, const rk__endpoint *endpoint) {
    int error = rk__net_bind(fd, &endpoint->any, endpoint->size);
    if (error == EADDRINUSE && !rk__is_simulated(fd) && is_abandoned(endpoint) &&
        unlink(endpoint->local.sun_path) == 0)
        error = rk__net_bind(fd, &endpoint->any, endpoint->size);
    return error;
}

static rk_status bind_to(rk_proc *self, const rk__endpoint *endpoint, rk__socket_kind kind,
                         const rk_socket_options *options, rk_term *socket) {
    bool is_ip = rk__endpoint_is_ip(endpoint);
    int fd, error = new_descriptor(self, endpoint, kind, options, &fd);
    if (!error)
        error = is_ip ? bind_ip(fd, endpoint, kind, options) : bind_local(fd, endpoint);
    if (!error && kind == RK_LISTENER) /* the kernel lowers the backlog to its own limit */
        error = rk__net_listen(fd, options->backlog ? (int)rk__min(options->backlog, INT_MAX)
                                                    : INT_MAX);
    const char *file = is_ip || rk__is_simulated(fd) ? NULL : endpoint->local.sun_path;
    return rk__conclude(self, finish(self, fd, error, kind, endpoint, file, options, socket));
}

static rk__endpoint first_of(rk_term addresses, uint16_t port) {
    rk__endpoint endpoint = {0};
    rk__endpoint_parse(&endpoint, rk__bytes_of(rk__head(addresses)), port);
    return endpoint;
}

static rk_status bind_host(rk_proc *self, const char *host, uint16_t port, rk__socket_kind kind,
                           const rk_socket_options *options, rk_term *socket) {
    rk__yield_point(self, RK_COST_IO);
    rk_term addresses;
    rk_status status = rk_resolve(self, host, RK_FOREVER, &addresses);
    if (status != RK_OK)
        return status;
    /* Of a name's addresses, one of IPv4 is the one that most clients can reach. */
    rk_term chosen = addresses;
    while (rk__is_cons(chosen) && first_of(chosen, port).any.sa_family != AF_INET)
        chosen = rk__tail(chosen);
    rk__endpoint endpoint = first_of(rk__is_cons(chosen) ? chosen : addresses, port);
    return bind_to(self, &endpoint, kind, options, socket);
}

rk_status rk_tcp_listen(rk_proc *self, const char *host, uint16_t port,
                        const rk_socket_options *options, rk_term *listener) {
    return bind_host(self, host, port, RK_LISTENER, settled(__func__, options, listener), listener);
}

rk_status rk_udp_open(rk_proc *self, const char *host, uint16_t port,
                      const rk_socket_options *options, rk_term *socket) {
    return bind_host(self, host, port, RK_DATAGRAMS, settled(__func__, options, socket), socket);
}

rk_status rk_unix_listen(rk_proc *self, const char *path, const rk_socket_options *options,
                         rk_term *listener) {
    rk__check_pointer(__func__, path, "a path");
    options = settled(__func__, options, listener);
    rk__endpoint endpoint;
    int error = rk__endpoint_local(&endpoint, path);
    return error ? rk__conclude(self, rk__outcome_of(error))
                 : bind_to(self, &endpoint, RK_LISTENER, options, listener);
}

/* Connecting */

static rk__outcome attempt_connect(rk__socket *socket, rk__operation *operation) {
    (void)operation;
    return rk__outcome_of(rk__net_connect_result(socket->fd));
}

static rk__outcome connect_to(rk_proc *self, const rk__endpoint *endpoint,
                              const rk_socket_options *options, int64_t deadline, rk_term *socket) {
    rk__yield_point(self, RK_COST_IO);
    int fd, error = new_descriptor(self, endpoint, RK_STREAM, options, &fd);
    if (!error)
        error = rk__net_connect(fd, &endpoint->any, endpoint->size);
    bool pending = error == EINPROGRESS;
    rk_term opened = RK_NONE;
    rk__outcome outcome =
        finish(self, fd, pending ? 0 : error, RK_STREAM, endpoint, NULL, options, &opened);
    if (outcome.status == RK_OK && pending) {
        rk__operation operation = {.attempt = attempt_connect, .side = RK_WRITING};
        outcome = rk__socket_perform(self, rk__socket_of(__func__, opened, RK_STREAM), &operation,
                                     deadline);
        if (outcome.status != RK_OK)
            rk_socket_close(self, opened);
    }
    if (outcome.status == RK_OK)
        *socket = opened;
    return outcome;
}

/* When to give up on an address that is not the last, so that the others get their chance. */
static int64_t share_of(int64_t deadline) {
    int64_t now = rk_now(), half = (deadline - now) / 2;
    if (half <= 0)
        return deadline;
    return now + (half < ADDRESS_PATIENCE_NS ? half : ADDRESS_PATIENCE_NS);
}

rk_status rk_tcp_connect(rk_proc *self, const char *host, uint16_t port,
                         const rk_socket_options *options, rk_time timeout, rk_term *socket) {
    options = settled(__func__, options, socket);
    timeout = rk_deadline(timeout);
    rk_term addresses;
    rk_status status = rk_resolve(self, host, timeout, &addresses);
    if (status != RK_OK)
        return status;
    for (int64_t deadline = rk__deadline_of(timeout);; addresses = rk__tail(addresses)) {
        bool last = !rk__is_cons(rk__tail(addresses));
        rk__endpoint endpoint = first_of(addresses, port);
        rk__outcome outcome =
            connect_to(self, &endpoint, options, last ? deadline : share_of(deadline), socket);
        if (last || outcome.status == RK_OK || outcome.status == RK_CANCELLED)
            return rk__conclude(self, outcome);
    }
}

rk_status rk_unix_connect(rk_proc *self, const char *path, const rk_socket_options *options,
                          rk_time timeout, rk_term *socket) {
    rk__check_pointer(__func__, path, "a path");
    options = settled(__func__, options, socket);
    rk__endpoint endpoint;
    int error = rk__endpoint_local(&endpoint, path);
    if (error)
        return rk__conclude(self, rk__outcome_of(error));
    /* A Unix listener with a full backlog gives EAGAIN, and no event says when it has room. */
    for (int64_t deadline = rk__deadline_of(timeout);;) {
        rk__outcome outcome = connect_to(self, &endpoint, options, deadline, socket);
        if (!rk__is_blocked(outcome) || rk__has_passed(deadline))
            return rk__conclude(self, outcome);
        if (!rk_sleep(self, RK_NANOS(BACKLOG_RETRY_NS)))
            return rk__conclude(self, RK_OUTCOME(RK_CANCELLED));
    }
}

/* Adopting */

static int identify(int fd, rk__endpoint *endpoint, rk__socket_kind *kind) {
    int type = 0, listens = 0;
    socklen_t size = sizeof type;
    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) != 0 ||
        getsockname(fd, &endpoint->any, &endpoint->size) != 0)
        return errno;
    if (type == SOCK_STREAM)
        *kind = listens ? RK_LISTENER : RK_STREAM;
    else if (type == SOCK_DGRAM && rk__endpoint_is_ip(endpoint))
        *kind = RK_DATAGRAMS;
    else
        return EPROTOTYPE;
    return 0;
}

rk_status rk_socket_adopt(rk_proc *self, int fd, const rk_socket_options *options,
                          rk_term *socket) {
    options = settled(__func__, options, socket);
    rk__note_escape(RK_ESCAPE_DESCRIPTOR);
    rk__endpoint endpoint = RK_BLANK_ENDPOINT;
    rk__socket_kind kind = RK_STREAM;
    int error = identify(fd, &endpoint, &kind);
    if (!error)
        error = error_of(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK));
    if (!error)
        error = error_of(fcntl(fd, F_SETFD, FD_CLOEXEC));
    if (!error)
        error = rk__socket_configure(fd, kind != RK_DATAGRAMS && rk__endpoint_is_ip(&endpoint),
                                     options);
    return rk__conclude(self, finish(self, fd, error, kind, &endpoint, NULL, options, socket));
}

rk__outcome rk__socket_open_pipe(rk_proc *self, int fd, const rk_socket_options *options,
                                 rk_term *stream) {
    int error = error_of(fcntl(fd, F_SETFL, O_NONBLOCK));
    rk__outcome outcome =
        finish(self, fd, error, RK_STREAM, &RK_BLANK_ENDPOINT, NULL, options, stream);
    if (outcome.status == RK_OK) /* nobody else has the stream yet, and it is passive */
        rk__socket_of(__func__, *stream, RK_STREAM)->is_pipe = true;
    return outcome;
}

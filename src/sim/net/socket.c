/* socket.c: the system calls on a simulated socket, with the results that Linux gives.
 *
 * A descriptor is never used twice. One that is unknown belonged to a host that has crashed, whose
 * processes are about to end; so a call on it just says that it would block.
 */
#include "sim/net/socket.h"

#include "process/wait.h"
#include "sim/disk/calls.h"
#include "sim/faults.h"
#include "sim/outages.h"
#include "util/hash.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)
#define LOOKUP_NS (200 * RK_MICROSECOND)

enum {
    DEFAULT_BUFFER = 256 << 10,
    LEAST_SEND_BUFFER = 4608, /* this and the next are Linux's */
    LEAST_RECEIVE_BUFFER = 2304,
    LARGEST_BUFFER = 8 << 20,
    LONGEST_BACKLOG = 4096,
    FIRST_FREE_PORT = 32768,
    FREE_PORTS = 28232
};

static rk__table by_fd;
static int last_fd;

static rk__sim_socket *socket_of(int fd) {
    return fd > 0 ? (rk__sim_socket *)rk__table_value(&by_fd, (uint64_t)fd) : NULL;
}

static int give_fd(rk__sim_socket *socket) {
    RK_REQUIRE(last_fd < INT_MAX - RK_FIRST_SIMULATED_FD);
    socket->fd = RK_FIRST_SIMULATED_FD + last_fd++;
    RK_REQUIRE(rk__table_set(&by_fd, (uint64_t)socket->fd, (uintptr_t)socket));
    return socket->fd;
}

/* Readiness */

static void give_notice(rk__sim_event *event) {
    rk__sim_socket *socket = RK_CONTAINER_OF(event, rk__sim_socket, notice);
    if (!socket->watch || socket->host->pauses)
        return;
    unsigned events = socket->events;
    socket->events = 0;
    socket->watch->type->ready(socket->watch, events);
}

void rk__sim_socket_ready(rk__sim_socket *socket, unsigned events) {
    socket->events |= events;
    if (socket->watch && socket->events && !rk__sim_event_is_set(&socket->notice))
        rk__sim_event_after(&socket->notice, 1);
}

static void watch_socket(int fd, rk__watch *watch) {
    rk__sim_socket *socket = socket_of(fd);
    if (!socket)
        return;
    socket->watch = watch;
    rk__sim_socket_ready(socket, RK_POLL_IN | RK_POLL_OUT);
}

void rk__sim_sockets_resume(rk__host *host) {
    for (rk__node *node = host->net.sockets.first; node; node = node->next)
        rk__sim_socket_ready(RK_CONTAINER_OF(node, rk__sim_socket, node), 0);
}

/* Life */

rk__sim_socket *rk__sim_socket_new(rk__host *host, int family, int type) {
    rk__sim_socket *socket = rk__sim_alloc(sizeof *socket);
    socket->host = host;
    socket->family = family;
    socket->type = type;
    socket->send_buffer = socket->receive_buffer = DEFAULT_BUFFER;
    if (type == SOCK_STREAM && rk__fault(RK_CHOICE_small_buffers, host, NULL, 1)) {
        socket->send_buffer = LEAST_SEND_BUFFER;
        socket->receive_buffer = LEAST_RECEIVE_BUFFER;
    }
    socket->notice.fire = give_notice;
    rk__list_append(&host->net.sockets, &socket->node);
    return socket;
}

static void take_fd(rk__sim_socket *socket) {
    if (socket->fd)
        rk__table_pop(&by_fd, (uint64_t)socket->fd);
    if (socket->has_port)
        rk__table_unchain(&socket->host->net.ports, socket->service, socket);
    socket->fd = 0;
    socket->has_port = false;
    socket->watch = NULL;
    rk__sim_event_cancel(&socket->notice);
}

void rk__sim_socket_free(rk__sim_socket *socket) {
    take_fd(socket);
    if (socket->type == SOCK_STREAM)
        rk__tcp_forget(socket);
    else
        rk__udp_forget(socket);
    rk__list_remove(&socket->host->net.sockets, &socket->node);
    free(socket);
}

void rk__sim_sockets_drop(rk__host *host) {
    for (rk__node *node = host->net.sockets.first, *next; node; node = next) {
        next = node->next;
        rk__sim_socket_free(RK_CONTAINER_OF(node, rk__sim_socket, node));
    }
    rk__table_clear(&host->net.ports);
}

void rk__sim_sockets_stop(void) {
    rk__table_clear(&by_fd);
    last_fd = 0;
    rk__tcp_stop();
}

static int open_socket(rk_proc *self, int family, int type, int *fd) {
    *fd = rk__has_crashed(self)
              ? -1
              : give_fd(rk__sim_socket_new(rk__host_of_process(self), family, type));
    return *fd < 0 ? ECANCELED : 0;
}

static void close_socket(int fd) {
    rk__sim_socket *socket = socket_of(fd);
    if (!socket)
        return;
    take_fd(socket);
    if (socket->type == SOCK_STREAM)
        rk__tcp_close(socket);
    else
        rk__sim_socket_free(socket);
}

/* Linux doubles the size that is asked for. */
static size_t buffer_for(int size, size_t least) {
    return rk__min(rk__max(2 * (size_t)size, least), LARGEST_BUFFER);
}

/* The options that are not here, such as TCP_NODELAY, make no difference. */
static int set_option(int fd, int level, int name, int value) {
    rk__sim_socket *socket = socket_of(fd);
    if (!socket)
        return EBADF;
    if (level == IPPROTO_IPV6 && name == IPV6_V6ONLY)
        socket->only_v6 = value;
    else if (level == SOL_SOCKET && name == SO_SNDBUF)
        socket->send_buffer = buffer_for(value, LEAST_SEND_BUFFER);
    else if (level == SOL_SOCKET && name == SO_RCVBUF)
        socket->receive_buffer = buffer_for(value, LEAST_RECEIVE_BUFFER);
    else if (level == SOL_SOCKET && name == SO_KEEPALIVE)
        socket->keeps_alive = value;
    else if (level == SOL_SOCKET && name == SO_REUSEPORT)
        socket->reuses_port = value;
    else if (level == SOL_SOCKET && name == SO_LINGER)
        socket->aborts_on_close = value;
    return 0;
}

/* Addresses. Of IPv6 there are "::", "::1" and the addresses that stand for those of IPv4. */

static bool read_address(const struct sockaddr *any, rk__sim_address *address) {
    if (any->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const void *)any;
        *address = (rk__sim_address){ntohl(v4->sin_addr.s_addr), ntohs(v4->sin_port)};
        return address->ip != RK_LOOPBACK_6;
    }
    const struct sockaddr_in6 *v6 = (const void *)any;
    uint32_t last;
    memcpy(&last, &v6->sin6_addr.s6_addr[12], sizeof last);
    *address = (rk__sim_address){ntohl(last), ntohs(v6->sin6_port)};
    return IN6_IS_ADDR_UNSPECIFIED(&v6->sin6_addr) || IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr) ||
           IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr);
}

/* To send to "any" is to send to the loopback. */
static bool read_destination(const struct sockaddr *any, rk__sim_address *address) {
    bool is_known = read_address(any, address);
    if (address->ip == 0)
        address->ip = any->sa_family == AF_INET ? RK_LOOPBACK : RK_LOOPBACK_6;
    return is_known;
}

/* Returns the path's key as a service. */
static uint64_t read_path(const struct sockaddr *any, socklen_t size, rk__sim_path *path) {
    path->size = (uint16_t)(size - PATH_OFFSET);
    memcpy(path->text, (const char *)any + PATH_OFFSET, path->size);
    return rk__hash_bytes(0, path->text, path->size) | (uint64_t)1 << 63;
}

static socklen_t write_address(int family, rk__sim_address address, const rk__sim_path *path,
                               struct sockaddr *any) {
    uint32_t ip = htonl(address.ip);
    if (family == AF_UNIX) {
        any->sa_family = AF_UNIX;
        memcpy((char *)any + PATH_OFFSET, path->text, path->size);
        return (socklen_t)(PATH_OFFSET + path->size);
    }
    if (family == AF_INET) {
        struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(address.port), {ip}};
        memcpy(any, &v4, sizeof v4);
        return sizeof v4;
    }
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(address.port)};
    memset(&v6.sin6_addr.s6_addr[10], address.ip > RK_LOOPBACK_6 ? 0xFF : 0, 2);
    memcpy(&v6.sin6_addr.s6_addr[12], &ip, sizeof ip);
    memcpy(any, &v6, sizeof v6);
    return sizeof v6;
}

static int address_of(int fd, bool peer, struct sockaddr *address, socklen_t *size) {
    const rk__sim_socket *socket = socket_of(fd);
    if (!socket || (peer && socket->state != RK_TCP_OPEN))
        return ENOTCONN;
    *size = peer ? write_address(socket->family, socket->peer, &socket->peer_path, address)
                 : write_address(socket->family, socket->local, &socket->local_path, address);
    return 0;
}

uint32_t rk__sim_source_ip(const rk__sim_socket *socket, uint32_t ip) {
    if (socket->local.ip)
        return socket->local.ip;
    if (rk__is_loopback(ip))
        return ip == RK_LOOPBACK_6 ? ip : RK_LOOPBACK;
    return socket->host->address;
}

/* Ports */

uint64_t rk__sim_service(int type, uint16_t port) {
    return (uint64_t)type << 16 | port;
}

static rk__sim_socket *first_on(const rk__host *host, uint64_t service) {
    return (rk__sim_socket *)rk__table_value(&host->net.ports, service);
}

static bool hears(const rk__sim_socket *socket, uint32_t ip) {
    if (socket->local.ip || socket->family == AF_UNIX)
        return socket->local.ip == ip || socket->family == AF_UNIX;
    return ip == RK_LOOPBACK_6 ? socket->family == AF_INET6 : !socket->only_v6;
}

static bool overlap(const rk__sim_socket *a, const rk__sim_socket *b) {
    const uint32_t ips[] = {a->local.ip, b->local.ip, RK_LOOPBACK, RK_LOOPBACK_6};
    for (size_t i = 0; i < RK_COUNT_OF(ips); i++)
        if (ips[i] && hears(a, ips[i]) && hears(b, ips[i]))
            return !a->reuses_port || !b->reuses_port || a->family == AF_UNIX;
    return false;
}

/* Sockets that share a port each get the packets of some of the senders. */
rk__sim_socket *rk__sim_socket_serving(uint64_t service, const rk__sim_packet *packet) {
    uint64_t sender = (uint64_t)packet->source.ip << 16 | packet->source.port;
    uint64_t sequence = rk__scramble(sender), seen = 0;
    rk__sim_socket *chosen = NULL;
    for (rk__sim_socket *socket = first_on(packet->link->to, service); socket;
         socket = socket->next_on_port)
        if (hears(socket, packet->destination.ip) && rk__next_below(&sequence, ++seen) == 0)
            chosen = socket;
    return chosen;
}

/* Zero if every port is taken. Connections need no port to themselves, so they take none. */
static uint16_t free_port(const rk__sim_socket *socket) {
    for (unsigned tried = 0; tried < FREE_PORTS; tried++) {
        uint16_t port = (uint16_t)(FIRST_FREE_PORT + socket->host->net.next_port++ % FREE_PORTS);
        if (!first_on(socket->host, rk__sim_service(socket->type, port)))
            return port;
    }
    return 0;
}

static int bind_socket(int fd, const struct sockaddr *address, socklen_t size) {
    rk__sim_socket *socket = socket_of(fd);
    rk__sim_address *local = &socket->local;
    if (socket->family == AF_UNIX) {
        socket->service = read_path(address, size, &socket->local_path);
    } else {
        if (!read_address(address, local) ||
            (local->ip && !rk__is_loopback(local->ip) && local->ip != socket->host->address))
            return EADDRNOTAVAIL;
        if (!local->port && !(local->port = free_port(socket)))
            return EADDRINUSE;
        socket->service = rk__sim_service(socket->type, local->port);
    }
    for (rk__sim_socket *other = first_on(socket->host, socket->service); other;
         other = other->next_on_port)
        if (overlap(socket, other))
            return EADDRINUSE;
    RK_REQUIRE(socket->has_port =
                   rk__table_chain(&socket->host->net.ports, socket->service, socket));
    return 0;
}

/* Connections */

static int listen_on(int fd, int backlog) {
    rk__sim_socket *socket = socket_of(fd);
    socket->state = RK_TCP_LISTENING;
    socket->backlog = rk__min((size_t)backlog, LONGEST_BACKLOG);
    return 0;
}

static int accept_from(int fd, struct sockaddr_storage *peer, int *accepted) {
    rk__sim_socket *listener = socket_of(fd), *socket = listener ? rk__tcp_accept(listener) : NULL;
    *accepted = socket ? give_fd(socket) : -1;
    if (socket)
        write_address(socket->family, socket->peer, &socket->peer_path, (struct sockaddr *)peer);
    return socket ? 0 : EAGAIN;
}

static int connect_to(int fd, const struct sockaddr *address, socklen_t size) {
    rk__sim_socket *socket = socket_of(fd);
    if (socket->family == AF_UNIX) {
        socket->service = read_path(address, size, &socket->peer_path);
        socket->peer.ip = RK_LOOPBACK;
        if (!first_on(socket->host, socket->service))
            return socket->peer_path.text[0] ? ENOENT : ECONNREFUSED;
    } else if (read_destination(address, &socket->peer)) {
        socket->service = rk__sim_service(SOCK_STREAM, socket->peer.port);
    } else {
        return ENETUNREACH;
    }
    socket->local =
        (rk__sim_address){rk__sim_source_ip(socket, socket->peer.ip), free_port(socket)};
    rk__tcp_connect(socket);
    return EINPROGRESS;
}

static int connect_result(int fd) {
    rk__sim_socket *socket = socket_of(fd);
    if (!socket || socket->state == RK_TCP_CONNECTING)
        return EAGAIN;
    int error = socket->error;
    socket->error = 0;
    return error;
}

static int shut_down(int fd) {
    rk__sim_socket *socket = socket_of(fd);
    return socket ? rk__tcp_shutdown(socket) : EAGAIN;
}

/* Data */

void rk__sim_gather(uint8_t *to, const struct iovec *pieces, size_t size) {
    for (size_t part; size > 0; size -= part, to += part) {
        part = rk__min(size, pieces->iov_len);
        memcpy(to, pieces++->iov_base, part);
    }
}

static int send_on(int fd, const struct iovec *pieces, size_t count, const struct sockaddr *to,
                   size_t *size) {
    rk__sim_socket *socket = socket_of(fd);
    if (!socket)
        return EAGAIN;
    *size = 0;
    for (size_t i = 0; i < count; i++)
        *size += pieces[i].iov_len;
    if (rk__sim_files_are_unsynced(socket->host))
        rk__outages_tempt(socket->host);
    if (socket->type == SOCK_STREAM)
        return rk__tcp_send(socket, pieces, size);
    if (socket->family == AF_INET && to->sa_family != AF_INET)
        return EAFNOSUPPORT;
    rk__sim_address address;
    return read_destination(to, &address) ? rk__udp_send(socket, address, pieces, *size)
                                          : ENETUNREACH;
}

static int receive_on(int fd, void *bytes, size_t *size, struct sockaddr *from,
                      socklen_t *from_size) {
    rk__sim_socket *socket = socket_of(fd);
    if (!socket)
        return EAGAIN;
    if (socket->type == SOCK_STREAM)
        return rk__tcp_receive(socket, bytes, size);
    rk__sim_address source;
    int error = rk__udp_receive(socket, bytes, size, &source);
    if (!error)
        *from_size = write_address(socket->family, source, &socket->peer_path, from);
    return error;
}

/* Names. The name server is always within reach, whatever the partitions. */

static rk__outcome look_up(rk_proc *self, const char *name, int64_t deadline,
                           char address[static INET_ADDRSTRLEN]) {
    uint32_t ip = RK_LOOPBACK;
    if (strcasecmp(name, "localhost") != 0) {
        const rk__host *asker = rk__host_of_process(self);
        size_t length = strlen(name);
        int64_t time = rk__later(rk__seeded_now() + LOOKUP_NS,
                                 (int64_t)rk__fault(RK_CHOICE_delay, asker, NULL, 0));
        if (!rk__can_wait(self, time))
            return RK_COULD_NOT_WAIT;
        rk_status status = rk__host_wait(self, time, deadline);
        if (status != RK_OK)
            return RK_OUTCOME(status);
        if (rk__fault(RK_CHOICE_lookup_error, asker, NULL, 1))
            return rk__outcome_named(RK_SYSTEM, "servfail");
        const rk__host *host = rk__host_named(name, length - (name[length - 1] == '.'));
        if (!host)
            return rk__outcome_named(RK_NOT_FOUND, "nxdomain");
        ip = host->address;
    }
    inet_ntop(AF_INET, &(struct in_addr){htonl(ip)}, address, INET_ADDRSTRLEN);
    return RK_DONE;
}

const rk__network_simulator rk__sim_network = {.open = open_socket,
                                               .set_option = set_option,
                                               .bind = bind_socket,
                                               .listen = listen_on,
                                               .accept = accept_from,
                                               .connect = connect_to,
                                               .connect_result = connect_result,
                                               .send = send_on,
                                               .receive = receive_on,
                                               .shutdown = shut_down,
                                               .address = address_of,
                                               .close = close_socket,
                                               .watch = watch_socket,
                                               .look_up = look_up};

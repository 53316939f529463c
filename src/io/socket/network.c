/* network.c: see network.h. */
#include "io/socket/network.h"

#include "io/simulated.h"
#include "platform/socket.h"

#include <errno.h>
#include <unistd.h>

const rk__network_simulator *rk__simulated_network;

static int error_of(int result) {
    return result < 0 ? errno : 0;
}

static ssize_t size_or_error(int error, const size_t *size) {
    if (!error)
        return (ssize_t)*size;
    errno = error;
    return -1;
}

int rk__net_open(rk_proc *self, int family, int type, int *fd) {
    if (rk__has_simulated_network(self))
        return rk__simulated_network->open(self, family, type, fd);
    rk__note_escape(RK_ESCAPE_SOCKET);
    return error_of(*fd = rk__os_socket(family, type));
}

int rk__net_accept(int listener, struct sockaddr_storage *peer, int *fd) {
    return rk__is_simulated(listener) ? rk__simulated_network->accept(listener, peer, fd)
                                      : error_of(*fd = rk__os_accept(listener, peer));
}

int rk__net_set_option(int fd, int level, int name, int value) {
    return rk__is_simulated(fd) ? rk__simulated_network->set_option(fd, level, name, value)
                                : error_of(setsockopt(fd, level, name, &value, sizeof value));
}

int rk__net_bind(int fd, const struct sockaddr *address, socklen_t size) {
    return rk__is_simulated(fd) ? rk__simulated_network->bind(fd, address, size)
                                : error_of(bind(fd, address, size));
}

int rk__net_listen(int fd, int backlog) {
    return rk__is_simulated(fd) ? rk__simulated_network->listen(fd, backlog)
                                : error_of(listen(fd, backlog));
}

int rk__net_connect(int fd, const struct sockaddr *address, socklen_t size) {
    return rk__is_simulated(fd) ? rk__simulated_network->connect(fd, address, size)
                                : error_of(connect(fd, address, size));
}

int rk__net_connect_result(int fd) {
    if (rk__is_simulated(fd))
        return rk__simulated_network->connect_result(fd);
    unsigned ready = 0;
    int error = rk__poll_one(fd, RK_POLL_OUT, &ready);
    if (error || !ready)
        return error ? error : EAGAIN;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) ? errno : error;
}

ssize_t rk__net_send(int fd, const void *bytes, size_t size) {
    if (!rk__is_simulated(fd))
        return rk__os_send(fd, bytes, size);
    return rk__net_send_pieces(fd, &(struct iovec){(void *)(uintptr_t)bytes, size}, 1, NULL, 0);
}

ssize_t rk__net_receive(int fd, void *bytes, size_t size) {
    return rk__is_simulated(fd) ? rk__net_receive_from(fd, bytes, size, NULL, NULL)
                                : rk__os_receive(fd, bytes, size);
}

ssize_t rk__net_send_pieces(int fd, struct iovec *pieces, size_t count, struct sockaddr *to,
                            socklen_t to_size) {
    if (!rk__is_simulated(fd))
        return rk__os_send_pieces(fd, pieces, count, to, to_size);
    size_t size;
    return size_or_error(rk__simulated_network->send(fd, pieces, count, to, &size), &size);
}

ssize_t rk__net_receive_from(int fd, void *bytes, size_t size, struct sockaddr *from,
                             socklen_t *from_size) {
    if (!rk__is_simulated(fd))
        return recvfrom(fd, bytes, size, 0, from, from_size);
    return size_or_error(rk__simulated_network->receive(fd, bytes, &size, from, from_size), &size);
}

int rk__net_shutdown(int fd) {
    return rk__is_simulated(fd) ? rk__simulated_network->shutdown(fd)
                                : error_of(shutdown(fd, SHUT_WR));
}

void rk__net_address(int fd, bool peer, struct sockaddr *address, socklen_t *size) {
    if (rk__is_simulated(fd))
        rk__simulated_network->address(fd, peer, address, size);
    else if (peer)
        getpeername(fd, address, size);
    else
        getsockname(fd, address, size);
}

void rk__net_abort_on_close(int fd) {
    if (rk__is_simulated(fd))
        rk__simulated_network->set_option(fd, SOL_SOCKET, SO_LINGER, 1);
    else
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
}

void rk__net_close(int fd) {
    if (rk__is_simulated(fd))
        rk__simulated_network->close(fd);
    else
        close(fd);
}

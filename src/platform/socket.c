/* socket.c: socket.h for Linux. */
#include "platform/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    DESCRIPTOR_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC,
    SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL
};

int rk__os_socket(int family, int type) {
    return socket(family, type | DESCRIPTOR_FLAGS, 0);
}

int rk__os_above_standard_streams(int fd) {
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

int rk__os_accept(int listener, struct sockaddr_storage *peer) {
    socklen_t size = sizeof *peer;
    return accept4(listener, (struct sockaddr *)peer, peer ? &size : NULL, DESCRIPTOR_FLAGS);
}

/* Linux reports a new connection's pending network error as an error of accept: see accept(2). */
bool rk__os_accept_may_retry(int error) {
    static const int errors[] = {ECONNABORTED, ECONNRESET,   EINTR,       ETIMEDOUT,
                                 ENETDOWN,     EPROTO,       ENOPROTOOPT, EHOSTDOWN,
                                 ENONET,       EHOSTUNREACH, EOPNOTSUPP,  ENETUNREACH};
    for (size_t i = 0; i < RK_COUNT_OF(errors); i++)
        if (errors[i] == error)
            return true;
    return false;
}

ssize_t rk__os_send(int fd, const void *bytes, size_t size) {
    return send(fd, bytes, size, SEND_FLAGS);
}

ssize_t rk__os_send_pieces(int fd, struct iovec *pieces, size_t count, struct sockaddr *to,
                           socklen_t to_size) {
    struct msghdr message = {.msg_name = to, .msg_namelen = to_size, .msg_iov = pieces};
    /* The field is an int in musl, and a size_t in glibc. */
    message.msg_iovlen = (__typeof__(message.msg_iovlen))count;
    return sendmsg(fd, &message, SEND_FLAGS);
}

ssize_t rk__os_receive(int fd, void *bytes, size_t size) {
    return recv(fd, bytes, size, MSG_DONTWAIT);
}

bool rk__os_peer_user(int fd, uid_t *user) {
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0)
        return false;
    *user = peer.uid;
    return true;
}

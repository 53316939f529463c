/* socket.h: the calls on sockets that differ from one system to the next.
 *
 * Every descriptor made here is non-blocking and closed on exec. A send never waits and never
 * raises SIGPIPE. Each call fails as its POSIX namesake does, with -1 and errno.
 */
#ifndef RK_PLATFORM_SOCKET_H
#define RK_PLATFORM_SOCKET_H

#include "platform/compiler.h"

#include <sys/socket.h>
#include <sys/types.h>

int rk__os_socket(int family, int type);

/* In a program whose standard streams are closed, a socket must not become one of them. This moves
 * `fd` if it has, and passes -1 through. */
int rk__os_above_standard_streams(int fd);

/* `peer` may be null. */
int rk__os_accept(int listener, struct sockaddr_storage *peer);

/* Whether an errno from rk__os_accept was the fault of one connection, which is now gone, so that
 * the next may be taken at once. */
bool rk__os_accept_may_retry(int error);

RK_API ssize_t rk__os_send(int fd, const void *bytes, size_t size);

/* As rk__os_send, of at most IOV_MAX pieces. `to` is NULL for a connected socket. */
ssize_t rk__os_send_pieces(int fd, struct iovec *pieces, size_t count, struct sockaddr *to,
                           socklen_t to_size);

/* Never waits, even if `fd` is a blocking descriptor. */
RK_API ssize_t rk__os_receive(int fd, void *bytes, size_t size);

/* Stores the effective user of the program at the other end of a Unix socket. */
bool rk__os_peer_user(int fd, uid_t *user);

#endif

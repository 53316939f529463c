/* network.h: the calls that sockets make on a descriptor, which is the kernel's or the simulator's.
 *
 * None blocks. Those that return an int give zero or an errno, and those that return a size fail as
 * their POSIX namesakes do, with -1 and errno.
 */
#ifndef RK_IO_SOCKET_NETWORK_H
#define RK_IO_SOCKET_NETWORK_H

#include "rookery/base.h"

#include <sys/socket.h>

/* These two store a descriptor, or -1. */
int rk__net_open(rk_proc *self, int family, int type, int *fd);
int rk__net_accept(int listener, struct sockaddr_storage *peer, int *fd);

int rk__net_set_option(int fd, int level, int name, int value);
int rk__net_bind(int fd, const struct sockaddr *address, socklen_t size);
int rk__net_listen(int fd, int backlog);

/* After EINPROGRESS, rk__net_connect_result says how it went, or EAGAIN if that is not yet known.
 */
int rk__net_connect(int fd, const struct sockaddr *address, socklen_t size);
int rk__net_connect_result(int fd);

RK_API ssize_t rk__net_send(int fd, const void *bytes, size_t size);
RK_API ssize_t rk__net_receive(int fd, void *bytes, size_t size);

/* At most IOV_MAX pieces. `to` is null for a connected socket. */
ssize_t rk__net_send_pieces(int fd, struct iovec *pieces, size_t count, struct sockaddr *to,
                            socklen_t to_size);
ssize_t rk__net_receive_from(int fd, void *bytes, size_t size, struct sockaddr *from,
                             socklen_t *from_size);

/* Ends the output. */
int rk__net_shutdown(int fd);

/* Stores the address of the socket or of its peer, or leaves `address` as it is. */
void rk__net_address(int fd, bool peer, struct sockaddr *address, socklen_t *size);

/* Has a close reset the connection. */
void rk__net_abort_on_close(int fd);
void rk__net_close(int fd);

#endif

/* local.c: PE 0 makes a pair of sockets for every two other PEs, and passes each its end. So no
 * socket has a name, that a stranger could connect to or that a crash could leave behind.
 *
 * A child gets its ends in the order of the PEs that they lead to, before any frame.
 */
#include "pe/transport/local/local.h"

#include "pe/transport/forwarding.h"
#include "pe/transport/local/sockets.h"
#include "pe/transport/session.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    RETRY_US = 1000
};

/* A message of one byte, with room for one descriptor. */
typedef struct {
    char byte;
    struct iovec piece;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
} fd_message;

static struct cmsghdr *prepare(fd_message *message) {
    *message = (fd_message){.piece = {&message->byte, 1},
                            .header = {.msg_iov = &message->piece,
                                       .msg_iovlen = 1,
                                       .msg_control = message->control,
                                       .msg_controllen = sizeof message->control}};
    return (struct cmsghdr *)(void *)message->control;
}

/* A child that has ended is no error here: it is reported, with its status, once it is served. */
static int pass_descriptor(rk_pe to, int fd) {
    rk__pe_socket *socket = RK_CONTAINER_OF(rk__routes_neighbour(to), rk__pe_socket, wire);
    fd_message message;
    struct cmsghdr *control = prepare(&message);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(control), &fd, sizeof fd);
    while (sendmsg(socket->fd, &message.header, MSG_NOSIGNAL) < 0) {
        if (errno == ETOOMANYREFS) /* the kernel limits how many may be on their way */
            usleep(RETRY_US);
        else if (errno != EINTR)
            return errno == EPIPE || errno == ECONNRESET ? 0 : errno;
    }
    return 0;
}

static int take_descriptor(int from, int *fd) {
    fd_message message;
    struct cmsghdr *control = prepare(&message);
    ssize_t size;
    while ((size = recvmsg(from, &message.header, MSG_CMSG_CLOEXEC)) < 0)
        if (errno != EINTR)
            return errno;
    if (size == 0)
        return ECONNRESET;
    if (message.header.msg_controllen < CMSG_LEN(sizeof *fd))
        return EMFILE;
    memcpy(fd, CMSG_DATA(control), sizeof *fd);
    return 0;
}

static int introduce(rk_pe one, rk_pe other) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return errno;
    int error = pass_descriptor(one, pair[0]);
    if (!error)
        error = pass_descriptor(other, pair[1]);
    close(pair[0]);
    close(pair[1]);
    return error;
}

static rk__pe_socket *add_socket(rk_pe pe) {
    rk__pe_socket *socket = rk__pe_socket_new();
    return socket && rk__routes_add(&socket->wire, pe) ? socket : NULL;
}

int rk__local_launch(void) {
    int error = 0;
    for (rk_pe pe = 1; pe < rk__session.count && !error; pe++) {
        rk__pe_socket *socket = add_socket(pe);
        error = socket ? rk__pe_socket_start_child(socket, 0) : ENOMEM;
    }
    for (rk_pe one = 1; one < rk__session.count; one++)
        for (rk_pe other = one + 1; other < rk__session.count && !error; other++)
            error = introduce(one, other);
    return error;
}

int rk__local_join(const rk__launch_info *launch) {
    rk__pe_socket *socket = add_socket(rk__parent_of(launch->self));
    if (!socket)
        return ENOMEM;
    socket->fd = launch->socket;
    int error = 0;
    for (rk_pe pe = 1; launch->self < launch->count && pe < launch->count && !error; pe++)
        if (pe != launch->self)
            error =
                (socket = add_socket(pe)) ? take_descriptor(launch->socket, &socket->fd) : ENOMEM;
    return error;
}

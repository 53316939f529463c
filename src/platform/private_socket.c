/* private_socket.c: private_socket.h for Linux, with an abstract Unix socket. */
#include "platform/private_socket.h"

#include "platform/socket.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <unistd.h>

bool rk__os_is_privileged(void) {
    return getauxval(AT_SECURE) != 0;
}

int rk__os_listen_privately(const char *name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = rk__min(strlen(name), sizeof address.sun_path - 1);
    memcpy(address.sun_path + 1, name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    int fd = rk__os_above_standard_streams(rk__os_socket(AF_UNIX, SOCK_STREAM));
    if (fd >= 0 &&
        (bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, SOMAXCONN) != 0)) {
        int cause = errno;
        close(fd);
        errno = cause;
        return -1;
    }
    return fd;
}

/* A program that has changed its user, or that guards secrets, is not dumpable. */
bool rk__os_peer_may_inspect(int fd) {
    uid_t peer, real, effective, saved;
    if (!rk__os_peer_user(fd, &peer) || getresuid(&real, &effective, &saved) != 0)
        return false;
    return peer == 0 ||
           (peer == real && peer == effective && peer == saved && prctl(PR_GET_DUMPABLE) == 1);
}

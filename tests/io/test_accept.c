/* Errors of accept that loopback never gives. This program has an accept4 of its own. */
#include "io/loopback.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int next_error;

int accept4(int fd, void *address, void *size, int flags);
int accept4(int fd, void *address, void *size, int flags) {
    int error = atomic_exchange(&next_error, 0);
    if (!error)
        return (int)syscall(SYS_accept4, fd, address, size, flags);
    errno = error;
    return -1;
}

static void accept_after(rk_proc *self, int error) {
    rk_term listener, socket;
    check_ok(rk_tcp_listen(self, NULL, 0, NULL, &listener));
    check_ok(rk_tcp_connect(self, NULL, rk_socket_port(listener), NULL, PATIENCE, &socket));
    atomic_store(&next_error, error);
    check_ok(rk_socket_accept(self, listener, PATIENCE, &socket));
    check_int(atomic_load(&next_error), 0);
}

PROCESS_TEST(the_fault_of_one_connection_does_not_pause_a_listener) {
    const int errors[] = {ECONNABORTED, ENETDOWN,     EPROTO,     ENOPROTOOPT, EHOSTDOWN,
                          ENONET,       EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH, EINTR};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        accept_after(self, errors[i]);
    accept_after(self, ENOBUFS);
    check_logged("cannot accept connections for now: enobufs");
    const char *log = captured_log();
    check(strstr(log, "for now") == strstr(log, "for now: enobufs"));
}

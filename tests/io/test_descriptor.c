/* Waiting on descriptors that are not sockets of ours. */
#include "io/loopback.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    int from, to;
} conduit;

static conduit open_pipe(void) {
    int ends[2];
    check_int(pipe2(ends, O_NONBLOCK), 0);
    return (conduit){ends[0], ends[1]};
}

static void put_byte(int fd) {
    check_int(write(fd, "x", 1), 1);
}

static void await_readable(rk_proc *self, rk_term arg) {
    int fd;
    unsigned ready;
    check(rk_match(self, arg, "%", &fd));
    check_ok(rk_fd_wait(self, fd, RK_READABLE, PATIENCE, &ready));
    check_int(ready, RK_READABLE);
}

static rk_term start_waiting(rk_proc *self, int fd) {
    rk_term ref;
    rk_spawn_monitor(self, await_readable, rk_make(self, "%", fd), &ref);
    return ref;
}

STRESSED_TEST(every_waiter_is_woken_when_a_pipe_has_input) {
    conduit pipe = open_pipe();
    check_status(rk_fd_wait(self, pipe.from, RK_READABLE, RK_NO_WAIT, NULL), RK_TIMEOUT);
    rk_term first = start_waiting(self, pipe.from), second = start_waiting(self, pipe.from);
    check_status(rk_fd_wait(self, pipe.from, RK_READABLE, MOMENT, NULL), RK_TIMEOUT);
    put_byte(pipe.to);
    check_term(self, await_end(self, first), "normal");
    check_term(self, await_end(self, second), "normal");
    check_ok(rk_fd_wait(self, pipe.from, RK_READABLE, RK_NO_WAIT, NULL));
}

STRESSED_TEST(a_hang_up_counts_as_readable) {
    conduit pipe = open_pipe();
    rk_term ref = start_waiting(self, pipe.from);
    check_no_message(self);
    close(pipe.to);
    check_term(self, await_end(self, ref), "normal");
}

STRESSED_TEST(each_direction_wakes_its_own_waiter) {
    int ends[2];
    char block[4096] = {0};
    check_int(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    while (write(ends[0], block, sizeof block) > 0) {
    }
    rk_term ref = start_waiting(self, ends[0]);
    check_ok(rk_fd_notify(self, ends[0], RK_WRITABLE));
    check_no_message(self);
    while (read(ends[1], block, sizeof block) > 0) {
    }
    check_next(self, "{ready, %, %}", ends[0], (int)RK_WRITABLE);
    check_no_message(self);
    put_byte(ends[1]);
    check_term(self, await_end(self, ref), "normal");
}

STRESSED_TEST(a_notice_comes_once_and_can_be_withdrawn) {
    conduit pipe = open_pipe();
    check_ok(rk_fd_notify(self, pipe.from, RK_READABLE));
    check(rk_fd_cancel(self, pipe.from));
    check(!rk_fd_cancel(self, pipe.from));
    check_ok(rk_fd_notify(self, pipe.from, RK_READABLE));
    check_ok(rk_fd_notify(self, pipe.from, RK_READABLE));
    put_byte(pipe.to);
    check_next(self, "{ready, %, %}", pipe.from, (int)RK_READABLE);
    check_no_message(self);
    check(!rk_fd_cancel(self, pipe.from));
    check_ok(rk_fd_notify(self, pipe.from, RK_READABLE));
    check_next(self, "{ready, %, _}", pipe.from);
}

PROCESS_TEST(a_file_is_always_ready_and_a_closed_descriptor_is_refused) {
    int file = open("/proc/self/exe", O_RDONLY);
    check_ok(rk_fd_wait(self, file, RK_READABLE, RK_FOREVER, NULL));
    close(file);
    check_failure(self, rk_fd_wait(self, file, RK_READABLE, RK_FOREVER, NULL), RK_INVALID, "ebadf");
    check_failure(self, rk_fd_notify(self, -1, RK_READABLE), RK_INVALID, "ebadf");
}

PROCESS_TEST(a_request_on_a_closed_descriptor_does_not_harm_the_next_user_of_its_number) {
    conduit pipe = open_pipe();
    check_ok(rk_fd_notify(self, pipe.from, RK_READABLE));
    int ends[2];
    check_int(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    check_int(dup2(ends[0], pipe.from), pipe.from);
    rk_term socket;
    check_ok(rk_socket_adopt(self, pipe.from, NULL, &socket));
    rk_socket_activate(self, socket, 5);
    check(rk_fd_cancel(self, pipe.from));
    put_byte(ends[1]);
    check_next(self, "{data, %, <<\"x\">>}", socket);
}

PROCESS_TEST(a_wait_on_a_reused_number_watches_the_new_descriptor) {
    conduit old = open_pipe(), new = open_pipe();
    check_ok(rk_fd_notify(self, old.from, RK_READABLE));
    check_int(dup2(new.from, old.from), old.from);
    rk_term ref = start_waiting(self, old.from);
    check_next(self, "{ready, %, _}", old.from);
    check_no_message(self);
    put_byte(new.to);
    check_term(self, await_end(self, ref), "normal");
}

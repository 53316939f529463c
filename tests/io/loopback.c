#include "io/loopback.h"

#include <dirent.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

static connection connect_with(rk_proc *self, const rk_socket_options *near,
                               const rk_socket_options *far) {
    rk_term listener;
    connection made;
    check_ok(rk_tcp_listen(self, NULL, 0, near, &listener));
    check_ok(rk_tcp_connect(self, NULL, rk_socket_port(listener), far, PATIENCE, &made.far));
    check_ok(rk_socket_accept(self, listener, PATIENCE, &made.near));
    rk_socket_close(self, listener);
    return made;
}

connection connect_over_loopback(rk_proc *self, const rk_socket_options *options) {
    return connect_with(self, options, NULL);
}

connection connect_narrowly(rk_proc *self, rk_framing framing) {
    rk_socket_options options = {
        .framing = framing, .max_frame = 64 * MIB, .send_buffer = 65536, .receive_buffer = 131072};
    return connect_with(self, &options, &options);
}

rk_term noise(rk_proc *self, size_t size, uint64_t seed) {
    rk_builder builder = {0};
    uint8_t *bytes = rk_builder_extend(self, &builder, size);
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++, bits >>= 8) {
        if (i % 8 == 0)
            bits = random_next(&seed);
        bytes[i] = (uint8_t)bits;
    }
    return rk_builder_finish(self, &builder);
}

void reset(rk_proc *self, rk_term socket) {
    struct linger abrupt = {.l_onoff = 1};
    check_int(setsockopt(rk_socket_fd(socket), SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt), 0);
    rk_socket_close(self, socket);
}

size_t open_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    check(folder);
    size_t count = 0;
    /* The watchdog may have a thread's file in /proc open for a moment. */
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[8] = "";
        count += readlinkat(dirfd(folder), entry->d_name, target, sizeof target) > 0 &&
                 memcmp(target, "/proc/", strlen("/proc/")) != 0;
    }
    closedir(folder);
    return count;
}

static struct rlimit usual;

void exhaust_descriptors(void) {
    check_int(getrlimit(RLIMIT_NOFILE, &usual), 0);
    check_int(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}), 0);
}

void restore_descriptors(void) {
    check_int(setrlimit(RLIMIT_NOFILE, &usual), 0);
}

rk_term read_frame(rk_proc *self, rk_term socket) {
    rk_term frame;
    rk_status status = rk_socket_read(self, socket, PATIENCE, &frame);
    return status == RK_OK ? frame
                           : rk_tuple2(self, rk_atom(rk_status_name(status)), rk_reason(self));
}

rk_term await_end(rk_proc *self, rk_term ref) {
    rk_term reason;
    check(rk_expect(self, PATIENCE, "{'DOWN', %, process, _, %}", ref, &reason));
    return reason;
}

/* system_rounds.c: the activities with sockets, files and other programs. */
#include "soak/rounds.h"
#include "support/probes.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static void echo_socket(rk_proc *self, rk_term listener) {
    rk_term socket, data;
    if (rk_socket_accept(self, listener, RK_FOREVER, &socket) == RK_OK)
        while (rk_socket_read(self, socket, RK_FOREVER, &data) == RK_OK &&
               rk_socket_write(self, socket, data, RK_FOREVER) == RK_OK) {
        }
}

void sockets(rk_proc *self, player *me) {
    rk_term listener, socket, back;
    require(self, rk_tcp_listen(self, "127.0.0.1", 0, NULL, &listener) == RK_OK);
    rk_term server = rk_spawn(self, echo_socket, listener);
    require(self, rk_tcp_connect(self, "127.0.0.1", rk_socket_port(listener), NULL, RK_FOREVER,
                                 &socket) == RK_OK);
    for (int i = 0; i < 20; i++) {
        rk_term data = random_bytes(self, me, 20000);
        require(self, rk_socket_write(self, socket, data, RK_FOREVER) == RK_OK);
        require(self, rk_socket_read_exactly(self, socket, rk_binary_size(data), RK_FOREVER,
                                             &back) == RK_OK);
        require(self, rk_equal(data, back));
    }
    rk_kill(self, server);
    require(self, rk_socket_read(self, socket, RK_FOREVER, &back) != RK_OK);
    rk_socket_close(self, socket);
    rk_socket_close(self, listener);
    rk_sleep(self, RK_MILLIS(10)); /* closed connections hold their ports for a minute */
}

/* Each version of the file is one byte, repeated. */
static void read_versions(rk_proc *self, rk_term path) {
    for (rk_term data;; rk_sleep(self, RK_MILLIS(1))) {
        require(self, rk_file_read_all(self, rk_c_string(self, path), &data) == RK_OK);
        const uint8_t *bytes = rk_binary_bytes(data);
        size_t size = rk_binary_size(data);
        require(self, size > 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
        RK_KEEP_ALIVE(data);
    }
}

void files(rk_proc *self, player *me) {
    char path[64];
    (void)snprintf(path, sizeof path, "%s/%u", me->folder, me->number);
    require(self, rk_file_write_all(self, path, random_bytes(self, me, 100000)) == RK_OK);
    rk_term ref, back, reader = rk_spawn_monitor(self, read_versions, rk_text(self, path), &ref);
    for (int i = 0; i < 4; i++) {
        rk_term data = random_bytes(self, me, 100000);
        require(self, rk_file_replace(self, path, data) == RK_OK);
        require(self, rk_file_read_all(self, path, &back) == RK_OK && rk_equal(data, back));
    }
    rk_kill(self, reader);
    require(self, rk_match(self, rk_receive(self, RK_FOREVER), "{'DOWN', %, _, _, killed}", ref));
    require(self, rk_file_remove(self, path) == RK_OK);
    rk_sleep(self, RK_MILLIS(100)); /* spares the disk */
}

/* One program runs to its end, and one is killed. */
void subprocesses(rk_proc *self, player *me) {
    static const char *const cat[] = {"cat", NULL};
    rk_term data = random_bytes(self, me, 300000);
    rk_subprocess_result result;
    require(self, rk_subprocess_run(self, cat, data, NULL, &result) == RK_OK);
    require(self, rk_equal(result.output, data));

    rk_subprocess program;
    require(self, rk_subprocess_start(self, cat, NULL, &program) == RK_OK);
    rk_subprocess_signal(self, &program, SIGKILL);
    require(self, rk_match(self, rk_receive(self, RK_FOREVER), "{exited, %, {signal, %}}",
                           program.pid, SIGKILL));
    rk_subprocess_close(self, &program);
}

/* fake.c: see fake.h. */
#include "erlang/fake.h"

#include "support/probes.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

bool starving;

void insist(rk_proc *self, rk_status status) {
    if (starving && status != RK_OK && status != RK_TIMEOUT)
        rk_exit(self, rk_atom("starved"));
    check_ok(status);
}

rk_term read_frame(rk_proc *self, rk_term socket) {
    rk_term frame;
    insist(self, rk_socket_read(self, socket, PATIENCE, &frame));
    return frame;
}

void put(rk_proc *self, rk_term socket, rk_term data) {
    insist(self, rk_socket_write(self, socket, data, PATIENCE));
}

rk_term dial(rk_proc *self) {
    rk_term socket;
    insist(self,
           rk_tcp_connect(self, NULL, rk_node_port(),
                          &(rk_socket_options){.framing = RK_FRAME_PREFIX_2}, PATIENCE, &socket));
    return socket;
}

void introduce(rk_proc *self, rk_term socket, uint64_t flags, const char *name) {
    uint8_t head[15] = {'N'};
    rk__put_be(rk__put_be(rk__put_be(head + 1, 8, flags), 4, 7), 2, strlen(name));
    put(self, socket, rk_make(self, "[%, %]", RK_AS_BYTES(head, sizeof head), RK_AS_TEXT(name)));
}

void answer_challenge(rk_proc *self, rk_term socket) {
    char text[64];
    uint8_t digest[16];
    int size = snprintf(text, sizeof text, COOKIE "%u",
                        (unsigned)rk__get_be(rk_binary_bytes(read_frame(self, socket)) + 9, 4));
    check(EVP_Digest(text, (size_t)size, digest, NULL, EVP_md5(), NULL));
    put(self, socket, rk_make(self, "[114, 1, 2, 3, 4, %]", RK_AS_BYTES(digest, sizeof digest)));
    check_int(rk_binary_bytes(read_frame(self, socket))[0], 'a');
    rk_socket_set_framing(self, socket, RK_FRAME_PREFIX_4, 0);
}

rk_term connect_fake(rk_proc *self, uint64_t flags) {
    rk_term socket = dial(self);
    rk_monitor_nodes(self, true);
    introduce(self, socket, flags, FAKE);
    check_term(self, read_frame(self, socket), "<<\"sok\">>");
    answer_challenge(self, socket);
    check(rk_expect(self, PATIENCE, "{nodeup, _}"));
    return socket;
}

void check_hung_up(rk_proc *self, rk_term socket) {
    rk_term frame;
    rk_status status;
    while ((status = rk_socket_read(self, socket, PATIENCE, &frame)) == RK_OK) {
    }
    check_status(status, RK_CLOSED);
}

void check_dropped(rk_proc *self, rk_term socket, const char *cause) {
    check_hung_up(self, socket);
    check(rk_expect(self, PATIENCE, "{nodedown, _}"));
    wait_until(self, strstr(captured_log(), cause));
    clear_log();
}

rk_term accept_attempt(rk_proc *self, rk_term listener) {
    rk_term socket;
    check_ok(rk_socket_accept(self, listener, PATIENCE, &socket));
    rk_socket_set_framing(self, socket, RK_FRAME_PREFIX_2, 0);
    check_int(rk_binary_bytes(read_frame(self, socket))[0], 'N');
    return socket;
}

/* door.c: the listener. */
#include "chat.h"

enum {
    ACCEPTS_AT_ONCE = 16
};

static rk_result start_listening(rk_proc *self, rk_term settings, void *state) {
    rk_term *listener = state, host;
    uint16_t port;
    rk_assert_match(self, settings, "#{host => %, port => %}", &host, &port);
    rk_socket_options lines = {.framing = RK_FRAME_LINE, .max_frame = LONGEST_LINE};
    if (rk_tcp_listen(self, rk_c_string(self, host), port, &lines, listener) != RK_OK)
        return RK_STOP(rk_make(self, "{cannot_listen, {%, %}, %}", host, port, rk_reason(self)));
    rk_log(self, RK_LOG_INFO, RK_NONE, "listening on %s port %u", rk_c_string(self, host),
           rk_socket_port(*listener));
    rk_socket_activate(self, *listener, ACCEPTS_AT_ONCE);
    return RK_NOREPLY;
}

static rk_result admit(rk_proc *self, rk_term msg, void *state) {
    rk_term listener = *(rk_term *)state, socket, reason;
    if (rk_match(self, msg, "{accepted, _, %}", &socket)) {
        if (rk_supervisor_start_child(self, rk_atom("clients"), socket, NULL) != RK_OK)
            rk_socket_close(self, socket);
    } else if (rk_match(self, msg, "{passive, _}")) {
        rk_socket_activate(self, listener, ACCEPTS_AT_ONCE);
    } else if (rk_match(self, msg, "{closed, _, %}", &reason)) {
        return RK_STOP(reason);
    }
    return RK_NOREPLY;
}

const rk_server door = {.init = start_listening, .handle_info = admit};

/* epmd.c: each request has a connection of its own. Requests bear a length, and answers do not. */
#include "erlang/connection/epmd.h"

#include "erlang/settings.h"
#include "heap/alloc.h"
#include "rookery.h"

#include <string.h>

enum {
    ALIVE_REQUEST = 120,
    ALIVE_ANSWER = 118,
    OLD_ALIVE_ANSWER = 121,
    PORT_REQUEST = 122,
    PORT_ANSWER = 119,
    HIDDEN_NODE = 72,
    TCP = 0,
    VERSION = 6
};

/* Sends a request, and reads the tag and the result that begin its answer. */
static rk_status ask(rk_proc *self, const char *host, rk_term request, rk_time deadline,
                     rk_term *socket, uint8_t answer[2]) {
    rk_status status =
        rk_tcp_connect(self, host, rk__settings.options.epmd_port,
                       &(rk_socket_options){.framing = RK_FRAME_PREFIX_2}, deadline, socket);
    if (status != RK_OK)
        return status;
    rk_term head;
    if ((status = rk_socket_write(self, *socket, request, deadline)) == RK_OK &&
        (status = rk_socket_read_exactly(self, *socket, 2, deadline, &head)) == RK_OK)
        memcpy(answer, rk_binary_bytes(head), 2);
    else
        rk_socket_close(self, *socket);
    return status;
}

static rk_status refuse(rk_proc *self, rk_term socket, rk_status status, const char *cause) {
    rk_socket_close(self, socket);
    return rk__explain(self, status, rk_atom(cause));
}

rk_status rk__epmd_register(rk_proc *self, uint16_t port, rk_time deadline, rk_term *socket) {
    size_t size = strcspn(rk__settings.name, "@");
    uint8_t head[11] = {ALIVE_REQUEST, 0, 0, HIDDEN_NODE, TCP, 0, VERSION, 0, VERSION}, answer[2];
    rk__put_be(head + 1, 2, port);
    rk__put_be(head + 9, 2, size);
    rk_term request = rk_make(self, "[%, %, 0, 0]", RK_AS_BYTES(head, sizeof head),
                              RK_AS_BYTES(rk__settings.name, size));
    rk_status status = ask(self, NULL, request, deadline, socket, answer);
    if (status != RK_OK)
        return status;
    if (answer[0] != ALIVE_ANSWER && answer[0] != OLD_ALIVE_ANSWER)
        return refuse(self, *socket, RK_INVALID, "not_epmd");
    return answer[1] == 0 ? RK_OK : refuse(self, *socket, RK_EXISTS, "name_in_use");
}

rk_status rk__epmd_look_up(rk_proc *self, const char *node, rk_time deadline, uint16_t *port) {
    rk_term request = rk_make(self, "[%, %]", PORT_REQUEST, RK_AS_BYTES(node, strcspn(node, "@")));
    rk_term socket, number;
    uint8_t answer[2];
    rk_status status = ask(self, rk__host_of(node), request, deadline, &socket, answer);
    if (status != RK_OK)
        return status == RK_SYSTEM ? rk__explain(self, status, rk_atom("no_epmd")) : status;
    if (answer[0] != PORT_ANSWER)
        return refuse(self, socket, RK_INVALID, "not_epmd");
    if (answer[1] != 0)
        return refuse(self, socket, RK_NOT_FOUND, "not_registered");
    if ((status = rk_socket_read_exactly(self, socket, 2, deadline, &number)) == RK_OK)
        *port = (uint16_t)rk__get_be(rk_binary_bytes(number), 2);
    rk_socket_close(self, socket);
    return status;
}

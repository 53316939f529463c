/* client.c: finding the leader, and asking it. */
#include "raft.h"

#define PATIENCE RK_MILLIS(500)
#define PAUSE RK_MILLIS(50)

static void move_to(rk_proc *self, client *caller, int node) {
    if (!rk_is_none(caller->socket))
        rk_socket_close(self, caller->socket);
    *caller = (client){.node = node};
}

/* The node's answer, or RK_NONE. */
static rk_term ask(rk_proc *self, client *caller, rk_term request) {
    rk_term answer = RK_NONE;
    if (rk_is_none(caller->socket) &&
        rk_tcp_connect(self, cluster.nodes[caller->node].host, cluster.nodes[caller->node].port,
                       &wire_options, PATIENCE, &caller->socket) != RK_OK)
        return RK_NONE;
    if (rk_socket_write(self, caller->socket, request, PATIENCE) != RK_OK ||
        rk_socket_read(self, caller->socket, PATIENCE, &answer) != RK_OK)
        move_to(self, caller, caller->node); /* a late answer must not be taken for the next */
    return answer;
}

uint64_t client_append(rk_proc *self, client *caller, rk_term value, rk_time timeout) {
    for (rk_time deadline = rk_deadline(timeout); rk_remaining(deadline) > 0;
         rk_sleep(self, PAUSE)) {
        rk_term answer = ask(self, caller, rk_make(self, "<<\"add\", %/binary>>", value));
        uint64_t index;
        int leader = NOBODY;
        if (rk_match(self, answer, "<<\"added\", %:64>>", &index))
            return index;
        rk_match(self, answer, "<<\"try\", %:8>>", &leader);
        move_to(self, caller, leader < cluster.size ? leader : (caller->node + 1) % cluster.size);
    }
    return 0;
}

rk_term client_read(rk_proc *self, client *caller, uint64_t first) {
    rk_term answer = ask(self, caller, rk_make(self, "<<\"read\", %:64>>", first)), bytes;
    return rk_match(self, answer, "<<\"entries\", %/binary>>", &bytes) ? wire_unpack(self, bytes)
                                                                       : RK_NONE;
}

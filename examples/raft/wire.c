/* wire.c: each node has one connection to each other node, and only writes to it. A process for
 * each does that, so that a peer which is slow or gone never holds up the node. */
#include "raft.h"

#define PATIENCE RK_MILLIS(300)

const rk_socket_options wire_options = {.framing = RK_FRAME_PREFIX_4, .keep_alive = true};

static void sender(rk_proc *self, rk_term arg) {
    int id = (int)rk_int_value(arg);
    for (;;) {
        rk_term frame = rk_receive(self, RK_FOREVER), socket;
        if (rk_tcp_connect(self, cluster.nodes[id].host, cluster.nodes[id].port, &wire_options,
                           PATIENCE, &socket) == RK_OK) {
            while (rk_socket_write(self, socket, frame, PATIENCE) == RK_OK)
                frame = rk_receive(self, RK_FOREVER);
            rk_socket_close(self, socket);
        }
        while (!rk_is_none(rk_receive(self, RK_NO_WAIT))) { /* these are stale by now */
        }
    }
}

rk_term wire_sender(rk_proc *self, int id) {
    return rk_spawn_link(self, sender, rk_int(self, id));
}

rk_term wire_pack(rk_proc *self, rk_term entries) {
    rk_items parts = {0};
    for (rk_term entry; rk_list_next(&entries, &entry);)
        rk_items_add(self, &parts, rk_make(self, "<<Size:32, %:Size/binary>>", entry));
    return rk_items_list(self, &parts);
}

rk_term wire_unpack(rk_proc *self, rk_term bytes) {
    rk_items entries = {0};
    for (rk_term entry;
         rk_match(self, bytes, "<<Size:32, %:Size/binary, %/binary>>", &entry, &bytes);)
        rk_items_add(self, &entries, entry);
    return rk_items_list(self, &entries);
}

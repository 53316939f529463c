/* redis_server: a server that Redis's clients can talk to, with its data in a table.
 *
 *     redis_server PORT [ADDRESS]
 *
 * It listens on 127.0.0.1 unless given an address, and asks for no password. commands.c lists what
 * it understands, and it answers as Redis 7.0 does. It saves nothing. Connections run in parallel,
 * so a command with several keys is atomic for each key, and not as a whole.
 *
 * A connection is closed for a request over 512 MiB or 1,048,576 words, a line over 64 KiB, 32 MiB
 * of waiting messages, or a write that it does not take in 60 s. The server reads at most 256 times
 * ahead of a client that is not taking its replies. A lifetime of over 126 years never ends.
 */
#include "../argument.h"
#include "client.h"

static void accept_clients(rk_proc *self, rk_term listener) {
    for (rk_term socket; rk_socket_accept(self, listener, RK_FOREVER, &socket) == RK_OK;)
        if (rk_supervisor_start_child(self, rk_atom("clients"), socket, NULL) != RK_OK)
            rk_socket_close(self, socket);
    rk_exit(self, rk_reason(self));
}

/* A subscriber that falls this far behind is ended, so no publisher ever waits for it. */
static const rk_spawn_options cut_off_when_slow = {
    .mailbox = {.max_bytes = 32 << 20, .overflow = RK_OVERFLOW_KILL}};

static const rk_supervisor clients = {.strategy = RK_DYNAMIC,
                                      .children = RK_CHILDREN({.id = "client",
                                                               .run = serve_client,
                                                               .restart = RK_TEMPORARY,
                                                               .options = &cut_off_when_slow})};

static const rk_supervisor service = {
    .intensity = 5,
    .children = RK_CHILDREN({.id = "clients", .supervisor = &clients, .named = true},
                            {.id = "acceptor", .run = accept_clients})};

/* This process owns the table and the listener, so they outlive any restart. */
static void app(rk_proc *self, rk_term argv) {
    rk_term port, host = rk_text(self, "127.0.0.1"), listener;
    if (!rk_match(self, argv, "[%]", &port) && !rk_match(self, argv, "[%, %]", &port, &host))
        usage(self, "redis_server PORT [ADDRESS]");
    const char *address = rk_c_string(self, host);
    if (rk_tcp_listen(self, address, (uint16_t)number(self, port, "PORT", 0, UINT16_MAX), NULL,
                      &listener) != RK_OK)
        rk_exit(self, rk_make(self, "{cannot_listen, %, %, %}", host, port, rk_reason(self)));
    rk_table_new(self, &(rk_table_options){.name = rk_atom("data")});
    rk_supervisor_start_link(self, &service, listener);
    rk_log(self, RK_LOG_INFO, RK_NONE, "listening on %s port %u", address,
           rk_socket_port(listener));
    rk_sleep(self, RK_FOREVER);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}

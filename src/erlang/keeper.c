/* keeper.c: see keeper.h. Both ends of a lost connection may dial at once; setup.c settles that. */
#include "erlang/keeper.h"

#include "erlang/connection/connection.h"
#include "erlang/connection/warnings.h"
#include "rookery.h"
#include "term/core/status.h"
#include "term/identity/home.h"
#include "util/setting.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"
#define FIRST_PAUSE RK_MILLIS(100)
#define STEADY_TIME RK_SECONDS(1) /* a connection that ends sooner counts as a failed try */

/* Reading */

/* Cuts the port off `entry`, and the brackets off an IPv6 address that has one. Returns the port's
 * text, or null if there is none. */
static const char *cut_port(char *entry) {
    char *host = strchr(entry, '@'), *colon = strrchr(entry, ':');
    if (!host || !colon || colon < host)
        return NULL;
    host++;
    if (*host == '[' && colon[-1] == ']') {
        colon[-1] = '\0';
        memmove(host, host + 1, strlen(host));
        return colon + 1;
    }
    if (strchr(host, ':') != colon) /* an IPv6 address, with no port */
        return NULL;
    *colon = '\0';
    return colon + 1;
}

static bool read_port(const char *text, uint16_t *port) {
    long number = strspn(text, "0123456789") == strlen(text) ? strtol(text, NULL, 10) : 0;
    *port = (uint16_t)number;
    return number >= 1 && number <= UINT16_MAX;
}

rk_status rk__read_peer(rk_proc *self, const char *text, size_t size, rk_term *node,
                        uint16_t *port) {
    char name[RK_MAX_NODE_NAME + sizeof "[]:65535"];
    int shown = (int)rk__min(size, sizeof name - 1);
    (void)snprintf(name, sizeof name, "%.*s", shown, text);
    const char *digits = cut_port(name);
    *port = 0;
    if (size >= sizeof name || (digits && !read_port(digits, port)) || !rk__host_of(name) ||
        strpbrk(name, "[],") || rk_try_atom(name, strlen(name), node) != RK_OK ||
        rk__node_pe(*node) >= 0)
        return rk__refusef(self, RK_INVALID,
                           "a peer is NAME@HOST or NAME@HOST:PORT, and not \"%.*s\"", shown, text);
    return RK_OK;
}

rk_status rk__settle_peers(rk_proc *self, const char *given, rk__node_settings *settings,
                           rk_term *peers) {
    rk_node_options *options = &settings->options;
    const char *text = given ? given : rk__variable("ROOKERY_PEERS");
    *peers = rk_map_new(self);
    for (size_t size; text && *(text += strspn(text, SEPARATORS)); text += size) {
        rk_term node = RK_NONE;
        uint16_t port;
        size = strcspn(text, SEPARATORS);
        if (rk__read_peer(self, text, size, &node, &port) != RK_OK)
            return RK_INVALID;
        if (strcmp(rk_atom_name(node), settings->name) != 0)
            *peers = rk_map_put(self, *peers, node, rk_int(self, port));
        else if (!options->port)
            options->port = port;
    }
    if (!options->peer_port)
        options->peer_port = options->port;
    return RK_OK;
}

/* Reconnecting */

/* Waits for the end of the connection, and returns whether it had been steady. */
static bool outlast(rk_proc *self, rk_term node) {
    int64_t since = rk_now();
    rk_monitor_node(self, node, true);
    (void)rk_expect(self, RK_FOREVER, "{nodedown, %}", node);
    return rk_now() - since >= STEADY_TIME.ns;
}

/* Nodes that lost a peer together must not all come back at one instant. */
static rk_time jittered(rk_proc *self, int64_t pause) {
    uint64_t chance = rk_hash(rk_make(self, "{%, %}", rk_self(self), rk_now()));
    return RK_NANOS(pause - (int64_t)(chance % (uint64_t)(pause / 2)));
}

void rk__keep_connected(rk_proc *self, rk_term node) {
    rk__become_essential(self);
    int64_t pause = 0, longest = rk__settings.options.max_backoff.ns;
    for (rk_term reported = RK_NONE;;) {
        if (rk_node_connect(self, node, RK_FOREVER) == RK_OK) {
            rk_log(self, RK_LOG_INFO, RK_NONE, "connected to the peer %s", rk_atom_name(node));
            reported = RK_NONE;
            if (outlast(self, node))
                pause = 0;
        } else if (!rk__same(reported, rk_reason(self)) && !rk__connections_are_leaving() &&
                   !rk_is_none(rk__connections_manager())) {
            reported = rk_reason(self);
            rk_log(self, rk__warn_once(rk_atom_name(node), reported), RK_NONE,
                   "cannot reach the peer %s: %s; still trying", rk_atom_name(node),
                   rk_atom_name(reported));
        }
        pause = pause == 0 ? FIRST_PAUSE.ns : pause < longest / 2 ? 2 * pause : longest;
        pause = pause < longest ? pause : longest;
        rk_sleep(self, jittered(self, pause));
    }
}

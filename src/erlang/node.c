/* node.c: starting, running and stopping this node.
 *
 * One process, the manager, owns the listener and is linked to all the others of the node. Shutdown
 * does not ask it to stop, so the node outlives the processes that are asked; see rk__router.
 */
#include "erlang/connection/epmd.h"
#include "erlang/connection/setup.h"
#include "erlang/connection/warnings.h"
#include "erlang/keeper.h"
#include "erlang/parent/parent.h"
#include "erlang/rpc/calls.h"
#include "erlang/rpc/rex.h"
#include "erlang/settings.h"
#include "erlang/signal/outbound.h"
#include "pe/routing/gateway.h"
#include "pg/nodes.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/spawn.h"
#include "rookery.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/status.h"
#include "term/identity/origin.h"

#include <errno.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

/* A reader keeps next to nothing, so by default it would collect every few messages. */
#define CHILD_HEAP ((size_t)64 << 10)

static struct {
    _Atomic bool claimed; /* whoever sets it may write the settings */
    _Atomic uint16_t port;
} the_node;

/* The node's own services */

static void reply_to_caller(rk_proc *self, rk_term call) {
    bool is_ping = rk_match(self, rk_element(call, 1), "{is_auth, _}");
    rk_reply(self, rk_element(call, 0),
             is_ping ? rk_make(self, "yes") : rk_make(self, "{error, unsupported}"));
}

/* Each answer has a process, so that a slow node holds up no other's. */
static void net_kernel(rk_proc *self, rk_term unused) {
    rk__become_essential(self);
    (void)unused;
    for (;;) {
        rk_term message = rk_receive(self, RK_FOREVER), from, request;
        if (rk_match(self, message, "{'$gen_call', %, %}", &from, &request) &&
            rk__try_spawn_private(self, reply_to_caller, rk_tuple2(self, from, request), NULL,
                                  NULL) != RK_OK)
            rk_log(self, RK_LOG_WARNING, RK_NONE, "there is no room to answer a ping");
    }
}

/* Holds the registration, and makes it again if EPMD restarts. */
static void epmd_registration(rk_proc *self, rk_term socket) {
    rk_status status = rk_socket_hand_over(self, socket, rk_self(self));
    for (;;) {
        for (rk_term ignored; status == RK_OK;)
            status = rk_socket_read(self, socket, RK_FOREVER, &ignored);
        rk_socket_close(self, socket);
        rk_log(self, RK_LOG_WARNING, RK_NONE, "EPMD has gone; registering again when it is back");
        while (status != RK_OK && rk_sleep(self, RK_MILLIS(500)))
            status = rk__epmd_register(self, rk_node_port(),
                                       rk_deadline(rk__settings.options.setup_time), &socket);
    }
}

/* An Erlang port cannot close its end and still learn of ours, so Ctrl-D counts as the end too. */
static void input_watcher(rk_proc *self, rk_term unused) {
    (void)unused;
    char input[256];
    while (rk_fd_wait(self, STDIN_FILENO, RK_READABLE, RK_FOREVER, NULL) == RK_OK) {
        ssize_t count = read(STDIN_FILENO, input, sizeof input);
        if (count < 0 ? rk_errno() != EAGAIN && rk_errno() != EINTR
                      : count == 0 || memchr(input, '\4', (size_t)count))
            break;
    }
    rk_stop(rk_runtime_of(self), 0);
}

/* The manager */

static rk_status explain(rk_proc *self, rk_status status, const char *what, const char *where,
                         unsigned port) {
    char cause[128];
    rk_format(cause, sizeof cause, rk_reason(self));
    return rk__refusef(self, status, "%s %s port %u: %s", what, where, port, cause);
}

/* `children` maps their pids to their names, or to `[]`. `name` may be RK_NONE, and `pid` null. */
static rk_status start_child(rk_proc *self, rk_term *children, rk_proc_fn *fn, rk_term arg,
                             rk_term name, rk_term *pid) {
    rk_spawn_options options = {
        .link = true, .name = name, .heap = {.min_size = CHILD_HEAP, .max_size = SIZE_MAX}};
    rk_term child;
    rk_status status = rk__try_spawn_private(self, fn, arg, &options, &child);
    if (status != RK_OK)
        return status;
    *children = rk_map_put(self, *children, child, rk_is_none(name) ? RK_NIL : name);
    if (pid)
        *pid = child;
    return RK_OK;
}

/* `name` is `rex` or `net_kernel`. */
static rk_status start_service(rk_proc *self, rk_term *children, rk_term name) {
    bool is_rex = rk_match(self, name, "rex");
    rk_term pid;
    rk_status status =
        start_child(self, children, is_rex ? rk__rex : net_kernel, RK_NONE, name, &pid);
    if (status == RK_EXISTS)
        return rk__refusef(self, status, "a node needs the name %s, which is registered",
                           rk_atom_name(name));
    if (status == RK_OK && is_rex)
        rk__rex_note_pid(pid);
    return status;
}

/* The socket changes hands here, so that it closes however soon its acceptor ends. */
static void on_accepted(rk_proc *self, rk_term *children, rk_term socket) {
    rk_term acceptor;
    if (!RK_HAVE_OPENSSL ||
        start_child(self, children, rk__accept_node, socket, RK_NONE, &acceptor) != RK_OK ||
        rk_socket_hand_over(self, socket, acceptor) != RK_OK)
        rk_socket_close(self, socket);
}

/* `peers` maps each node that is kept connected to `{Port, Keeper}`. Its Port may be 0. */
static rk_status add_peer(rk_proc *self, rk_term *children, rk_term *peers, rk_term node,
                          rk_term port) {
    rk_term keeper;
    if (!rk_match(self, rk_map_get(*peers, node), "{_, %}", &keeper) ||
        rk_is_none(rk_map_get(*children, keeper))) {
        rk_status status = start_child(self, children, rk__keep_connected, node, RK_NONE, &keeper);
        if (status != RK_OK)
            return status;
    }
    *peers = rk_map_put(self, *peers, node, rk_tuple2(self, port, keeper));
    return RK_OK;
}

static rk_status remove_peer(rk_proc *self, rk_term *peers, rk_term node) {
    rk_term keeper;
    if (!rk_match(self, rk_map_get(*peers, node), "{_, %}", &keeper))
        return RK_NOT_FOUND;
    rk_kill(self, keeper);
    *peers = rk_map_remove(self, *peers, node);
    return RK_OK;
}

/* The reply is a status. */
static void on_request(rk_proc *self, rk_term *children, rk_term *peers, rk_term from,
                       rk_term request) {
    rk_term node;
    uint16_t port;
    rk_status status = RK_INVALID;
    if (rk_match(self, request, "{add_peer, {%, %}}", &node, &port) && rk_is_atom(node))
        status = add_peer(self, children, peers, node, rk_int(self, port));
    else if (rk_match(self, request, "{remove_peer, %}", &node))
        status = remove_peer(self, peers, node);
    rk_reply(self, from, rk_int(self, status));
}

static void replace_keeper(rk_proc *self, rk_term *children, rk_term *peers, rk_term ended) {
    RK_FOR_EACH_PAIR(node, peer, *peers) {
        if (rk__same(rk_element(peer, 1), ended) &&
            add_peer(self, children, peers, node, rk_element(peer, 0)) != RK_OK)
            rk_log(self, RK_LOG_ERROR, rk_make(self, "#{reason => %}", rk_reason(self)),
                   "the node can no longer reconnect to %s", rk_atom_name(node));
    }
}

static void on_dial(rk_proc *self, rk_term *children, rk_term peers, rk_term node) {
    rk_term port = rk_int(self, 0);
    (void)rk_match(self, rk_map_get(peers, node), "{%, _}", &port);
    if (RK_HAVE_OPENSSL &&
        start_child(self, children, rk__dial, rk_tuple2(self, node, port), RK_NONE, NULL) == RK_OK)
        return;
    rk__connection *peer = rk__connection_get(node, RK_CONNECTION_FIND);
    if (peer) {
        rk__connection_lose(peer, RK_CONNECTION_PENDING, RK_ATOM(system_limit));
        rk__connection_release(peer);
    }
}

static void on_child_exit(rk_proc *self, rk_term *children, rk_term pid) {
    rk_term name = rk_map_get(*children, pid);
    *children = rk_map_remove(self, *children, pid);
    if (rk_is_atom(name) && start_service(self, children, name) != RK_OK)
        rk_log(self, RK_LOG_ERROR, rk_make(self, "#{reason => %}", rk_reason(self)),
               "the node goes on without %s, which cannot start again", rk_atom_name(name));
}

/* Debian, among others, resolves a machine's own name to 127.0.1.1. Other machines find the node's
 * port through EPMD, and are then refused. Whoever names loopback outright means it. */
static void warn_if_unreachable(rk_proc *self, rk_term listener, const char *host) {
    rk_term address = rk_socket_address(self, listener);
    const char *bound = rk_is_none(address) ? "" : rk_c_string(self, rk_element(address, 0));
    bool is_loopback = strncmp(bound, "127.", strlen("127.")) == 0 || strcmp(bound, "::1") == 0;
    if (is_loopback && strcmp(host, bound) != 0 &&
        strncasecmp(host, "localhost", strlen("localhost")) != 0)
        rk_log(self, RK_LOG_WARNING, RK_NONE,
               "%s resolves to %s, so no other machine can reach the node %s; set the option "
               "`address` to \"0.0.0.0\" to listen everywhere, or to \"%s\" to keep it so",
               host, bound, rk__settings.name, bound);
}

static rk_status listen_on(rk_proc *self, rk_term *children, const char *address) {
    const rk_node_options *options = &rk__settings.options;
    rk_term listener, registration;
    rk_status status = rk_tcp_listen(self, address, options->port, NULL, &listener);
    if (status != RK_OK)
        return explain(self, status, "cannot listen on", address, options->port);
    atomic_store(&the_node.port, rk_socket_port(listener));
    warn_if_unreachable(self, listener, address);
    rk_socket_activate(self, listener, SIZE_MAX);
    if (options->no_epmd)
        return RK_OK;
    status =
        rk__epmd_register(self, rk_node_port(), rk_deadline(options->setup_time), &registration);
    if (status != RK_OK)
        return explain(self, status,
                       status == RK_EXISTS ? "cannot register with EPMD on"
                                           : "EPMD (start it with `epmd -daemon`) is not on",
                       "127.0.0.1", options->epmd_port);
    return start_child(self, children, epmd_registration, registration, RK_NONE, NULL);
}

/* A node written with `ei` cannot spawn, and takes whatever comes next for the answer to its call.
 * A scope in a parent VM could not answer, since it cannot send to our pids. */
static rk_term nodes_with_scopes(rk_proc *self) {
    return rk_is_none(rk__settings.parent) ? rk__connections_up(self, RK_FLAG_SPAWN) : RK_NIL;
}

/* The peer is made here, so that signals can queue for it as soon as rk_node_start returns. */
static rk_status adopt_parent(rk_proc *self, rk_term *children, rk_term socket) {
    rk__connection *peer = rk__connection_get(rk__settings.parent, RK_CONNECTION_MAKE);
    if (!peer)
        return rk__refusef(self, RK_INVALID, "the node %s cannot be the child of %s",
                           rk__settings.name, rk_atom_name(rk__settings.parent));
    rk__connection_release(peer);
    return start_child(self, children, rk__serve_parent, socket, RK_NONE, NULL);
}

static rk_status open_node(rk_proc *self, rk_term *children, const char *address) {
    uint32_t creation;
    if (getrandom(&creation, sizeof creation, 0) != sizeof creation)
        return rk__refusef(self, RK_SYSTEM, "the system has no source of randomness");
    rk_term to_parent = RK_NONE;
    rk_status status = start_service(self, children, rk_atom("rex"));
    if (status == RK_OK)
        status = start_service(self, children, rk_atom("net_kernel"));
    if (status == RK_OK && !rk__settings.options.no_listen)
        status = listen_on(self, children, address);
    if (status == RK_OK && rk__settings.parent_socket[0])
        status = rk__parent_connect(self, &to_parent);
    if (status == RK_OK && rk__settings.options.stop_on_eof)
        status = start_child(self, children, input_watcher, RK_NONE, RK_NONE, NULL);
    if (status != RK_OK)
        return status;
    /* Creations below 4 have meanings of their own. The name comes before any pid can leave. */
    rk__set_local_node(rk_atom(rk__settings.name), creation | 4);
    rk__add_router(&rk__erlang_router);
    rk__calls_open(rk__settings.options.max_calls, rk__settings.options.max_waiting_calls);
    rk__warnings_forget(NULL);
    rk__connections_set_manager(rk_self(self));
    rk__gateway_open(&rk__erlang_router);
    status = rk__pg_open_node(self, nodes_with_scopes);
    return status != RK_OK || rk_is_none(to_parent) ? status
                                                    : adopt_parent(self, children, to_parent);
}

/* Returns whether the node goes on. */
static bool manage(rk_proc *self, rk_term *children, rk_term *peers, rk_term message) {
    rk_term subject, reason, caller;
    if (rk_match(self, message, "{accepted, _, %}", &subject)) {
        on_accepted(self, children, subject);
    } else if (rk_match(self, message, "{dial, %}", &subject)) {
        on_dial(self, children, *peers, subject);
    } else if (rk_match(self, message, "{'EXIT', %, _}", &subject)) {
        on_child_exit(self, children, subject);
        replace_keeper(self, children, peers, subject);
    } else if (rk_match(self, message, "{'$gen_call', {%, _}, %}", &caller, &subject)) {
        if (rk__is_local_pid(caller))
            on_request(self, children, peers, rk_element(message, 1), subject);
    } else if (rk_match(self, message, "{closed, _, %}", &reason)) {
        rk_log(self, RK_LOG_ERROR, rk_make(self, "#{reason => %}", reason),
               "the node no longer listens");
    }
    return !rk_match(self, message, "stop");
}

static RK_OWN_CLEANUP void close_node(rk_proc *self, void *unused) {
    (void)unused;
    rk__connections_close();
    rk__calls_close(self);
    rk__gateway_open(NULL);
    rk__set_local_node(RK_NONE, 0);
    atomic_store(&the_node.port, 0);
    atomic_store(&the_node.claimed, false);
}

/* Ends the node's other processes and waits for them, so that their names, their sockets and the
 * settings are free for another start. */
static void end_children(rk_proc *self, rk_term children) {
    rk__connections_close();
    rk_term pid;
    for (rk_map_cursor at = rk_map_begin(children); rk_map_next(&at, &pid, NULL);) {
        rk_kill(self, pid);
        (void)rk_expect(self, RK_FOREVER, "{'EXIT', %, _}", pid);
    }
}

static void node_manager(rk_proc *self, rk_term arg) {
    rk__become_essential(self);
    RK_DEFER(self, close_node, NULL);
    rk__set_flag(self, RK_TRAPS | RK_SUPERVISED, true);
    rk_term children = rk_map_new(self), peers = rk_map_new(self);
    rk_status status = open_node(self, &children, rk_c_string(self, rk_element(arg, 1)));
    RK_FOR_EACH_PAIR(node, port, rk_element(arg, 2)) {
        if (status == RK_OK)
            status = add_peer(self, &children, &peers, node, port);
    }
    rk_term outcome = RK_ATOM(shutdown);
    if (status == RK_OK) {
        rk_send(self, rk_element(arg, 0), rk_tuple2(self, RK_ATOM(ready), rk_self(self)));
        while (manage(self, &children, &peers, rk_receive(self, RK_FOREVER))) {
        }
    } else {
        outcome = rk_make(self, "{failed, %, %}", (int)status, rk_reason(self));
    }
    end_children(self, children);
    rk_exit(self, outcome);
}

/* Public calls */

static RK_OWN_CLEANUP void give_up_claim(rk_proc *self, void *has_manager) {
    (void)self;
    if (!*(bool *)has_manager)
        atomic_store(&the_node.claimed, false);
}

rk_status rk_node_start(rk_proc *self, const char *name, const rk_node_options *options) {
    rk__check_pointer(__func__, name, "a node's name");
    const rk_node_options given = options ? *options : (rk_node_options){0};
    if (atomic_exchange(&the_node.claimed, true))
        return rk__refusef(self, RK_EXISTS, "this runtime is a node already");
    rk__note_own_cleanups(__start_rookery_cleanups, __stop_rookery_cleanups);
    bool has_manager = false;
    RK_DEFER(self, give_up_claim, &has_manager);
    rk_term peers;
    rk_status status = rk__settle_node(self, name, &given, &rk__settings);
    if (status != RK_OK ||
        (status = rk__settle_peers(self, given.peers, &rk__settings, &peers)) != RK_OK ||
        (status = rk__exports_table(self, given.exports, &rk__settings.exports)) != RK_OK)
        return status;

    const char *address = given.address ? given.address : rk__host_of(rk__settings.name);
    rk_term manager, ref, reason;
    if ((status = rk__try_spawn_private(
             self, node_manager,
             rk_make(self, "{%, %, %}", rk_self(self), RK_AS_TEXT(address), peers),
             &(rk_spawn_options){.monitor = &ref}, &manager)) != RK_OK)
        return status;
    has_manager = true;
    int code = RK_EXITED;
    int outcome = rk_select(self, RK_FOREVER, RK_CASE("{ready, %}", manager),
                            RK_CASE("{'DOWN', %, _, _, {failed, %, %}}", ref, &code, &reason),
                            RK_CASE("{'DOWN', %, _, _, %}", ref, &reason));
    rk_demonitor_flush(self, ref);
    if (outcome == 0)
        return rk__refuse(self, RK_CANCELLED);
    return outcome == 1 ? RK_OK : rk__explain(self, (rk_status)code, reason);
}

void rk_node_stop(rk_proc *self, rk_time timeout) {
    rk_term manager = rk__connections_manager();
    if (rk_is_none(manager))
        return;
    rk_time deadline = rk_deadline(timeout);
    while (!rk__connections_leave() && rk_remaining(deadline) > 0 && rk_sleep(self, RK_MILLIS(1))) {
    }
    rk_term ref = rk_monitor(self, manager);
    rk_send(self, manager, rk_make(self, "stop"));
    if (!rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, _}", ref))
        rk_demonitor_flush(self, ref);
}

rk_term rk_node_name(void) {
    return rk__local_node();
}

uint16_t rk_node_port(void) {
    return atomic_load(&the_node.port);
}

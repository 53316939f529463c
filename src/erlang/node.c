/* node.c: starting and stopping the node, and the public calls about other nodes.
 *
 * One process, the manager, owns the listener and is linked to all the others of the node. Shutdown
 * does not ask it to stop, so the node outlives the processes that are asked; see rk__router.
 */
#include "erlang/calls.h"
#include "erlang/connect.h"
#include "erlang/epmd.h"
#include "erlang/outbound.h"
#include "erlang/settings.h"
#include "erlang/watchers.h"
#include "process/inbox.h"
#include "process/wait.h"
#include "rookery.h"
#include "term/atom.h"
#include "term/check.h"
#include "term/origin.h"
#include "term/status.h"

#include <errno.h>
#include <openssl/rand.h>
#include <unistd.h>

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
    (void)unused;
    for (;;) {
        rk_term message = rk_receive(self, RK_FOREVER), from, request;
        if (rk_match(self, message, "{'$gen_call', %, %}", &from, &request) &&
            rk_try_spawn(self, reply_to_caller, rk_tuple2(self, from, request), NULL, NULL) !=
                RK_OK)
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

/* `children` maps their pids to their names. `name` may be null. */
static rk_status start_child(rk_proc *self, rk_term *children, rk_proc_fn *fn, rk_term arg,
                             const char *name) {
    rk_spawn_options options = {
        .link = true, .name = name ? rk_atom(name) : RK_NONE, .heap.max_size = SIZE_MAX};
    rk_term pid;
    rk_status status = rk_try_spawn(self, fn, arg, &options, &pid);
    if (status == RK_OK)
        *children = rk_map_put(self, *children, pid, name ? options.name : RK_NIL);
    if (status == RK_EXISTS)
        return rk__refusef(self, status, "a node needs the name %s, which is registered", name);
    return status;
}

static rk_status start_rex(rk_proc *self, rk_term *children) {
    rk_status status = start_child(self, children, rk__rex, RK_NONE, "rex");
    if (status == RK_OK)
        rk__calls_open(rk_whereis(self, rk_atom("rex")));
    return status;
}

static void on_child_exit(rk_proc *self, rk_term *children, rk_term pid) {
    rk_term name = rk_map_get(*children, pid);
    *children = rk_map_remove(self, *children, pid);
    if (rk_match(self, name, "rex"))
        start_rex(self, children);
    else if (rk_match(self, name, "net_kernel"))
        start_child(self, children, net_kernel, RK_NONE, "net_kernel");
}

static rk_status listen_on(rk_proc *self, rk_term *children, const char *address) {
    const rk_node_options *options = &rk__settings.options;
    rk_term listener, registration;
    rk_status status = rk_tcp_listen(self, address, options->port, NULL, &listener);
    if (status != RK_OK)
        return explain(self, status, "cannot listen on", address, options->port);
    atomic_store(&the_node.port, rk_socket_port(listener));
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
    return start_child(self, children, epmd_registration, registration, NULL);
}

static rk_status open_node(rk_proc *self, rk_term *children, const char *address) {
    uint32_t creation;
    if (RAND_bytes((uint8_t *)&creation, sizeof creation) != 1)
        return rk__refusef(self, RK_SYSTEM, "OpenSSL has no source of randomness");
    rk_status status = start_rex(self, children);
    if (status == RK_OK)
        status = start_child(self, children, net_kernel, RK_NONE, "net_kernel");
    if (status == RK_OK && !rk__settings.options.no_listen)
        status = listen_on(self, children, address);
    if (status == RK_OK && rk__settings.options.stop_on_eof)
        status = start_child(self, children, input_watcher, RK_NONE, NULL);
    if (status != RK_OK)
        return status;
    /* Creations below 4 have meanings of their own. The name comes before any pid can leave. */
    rk__set_local_node(rk_atom(rk__settings.name), creation | 4);
    rk__add_router(&rk__erlang_router);
    rk__contacts_open(rk_self(self));
    return RK_OK;
}

/* Returns whether the node goes on. */
static bool manage(rk_proc *self, rk_term *children, rk_term message) {
    rk_term subject, reason;
    if (rk_match(self, message, "{accepted, _, %}", &subject)) {
        if (start_child(self, children, rk__greet, subject, NULL) != RK_OK)
            rk_socket_close(self, subject);
    } else if (rk_match(self, message, "{dial, %}", &subject)) {
        rk__contact *peer = start_child(self, children, rk__dial, subject, NULL) == RK_OK
                                ? NULL
                                : rk__contact_get(subject, RK_CONTACT_FIND);
        if (peer) {
            rk__contact_lose(peer, RK_CONTACT_PENDING, RK_ATOM(system_limit));
            rk__contact_release(peer);
        }
    } else if (rk_match(self, message, "{'EXIT', %, _}", &subject)) {
        on_child_exit(self, children, subject);
    } else if (rk_match(self, message, "{closed, _, %}", &reason)) {
        rk_log(self, RK_LOG_ERROR, rk_make(self, "#{reason => %}", reason),
               "the node no longer listens");
    }
    return !rk_match(self, message, "stop");
}

static void close_node(rk_proc *self, void *unused) {
    (void)self, (void)unused;
    rk__contacts_close();
    rk__set_local_node(RK_NONE, 0);
    atomic_store(&the_node.port, 0);
    atomic_store(&the_node.claimed, false);
}

/* Ends the node's other processes and waits for them, so that their names, their sockets and the
 * settings are free for another start. */
static void end_children(rk_proc *self, rk_term children) {
    rk__contacts_close();
    rk_term pid;
    for (rk_map_cursor at = rk_map_begin(children); rk_map_next(&at, &pid, NULL);) {
        rk_kill(self, pid);
        (void)rk_expect(self, RK_FOREVER, "{'EXIT', %, _}", pid);
    }
}

static void node_manager(rk_proc *self, rk_term arg) {
    RK_DEFER(self, close_node, NULL);
    rk__set_flag(self, RK_TRAPS | RK_SUPERVISED, true);
    rk_term children = rk_map_new(self);
    rk_status status = open_node(self, &children, rk_c_string(self, rk_element(arg, 1)));
    rk_term outcome = RK_ATOM(shutdown);
    if (status == RK_OK) {
        rk_send(self, rk_element(arg, 0), rk_tuple2(self, RK_ATOM(ready), rk_self(self)));
        while (manage(self, &children, rk_receive(self, RK_FOREVER))) {
        }
    } else {
        outcome = rk_make(self, "{failed, %, %}", (int)status, rk_reason(self));
    }
    end_children(self, children);
    rk_exit(self, outcome);
}

/* Public calls */

static void give_up_claim(rk_proc *self, void *has_manager) {
    (void)self;
    if (!*(bool *)has_manager)
        atomic_store(&the_node.claimed, false);
}

rk_status rk_node_start(rk_proc *self, const char *name, const rk_node_options *options) {
    rk__check_pointer(__func__, name, "a node's name");
    const rk_node_options given = options ? *options : (rk_node_options){0};
    if (atomic_exchange(&the_node.claimed, true))
        return rk__refusef(self, RK_EXISTS, "this runtime is a node already");
    bool has_manager = false;
    RK_DEFER(self, give_up_claim, &has_manager);
    rk_status status = rk__settle_node(self, name, &given, &rk__settings);
    if (status != RK_OK ||
        (status = rk__exports_table(self, given.exports, &rk__settings.exports)) != RK_OK)
        return status;

    const char *address = given.address ? given.address : rk__host_of(rk__settings.name);
    rk_term manager, ref, reason;
    if ((status = rk_try_spawn(self, node_manager,
                               rk_make(self, "{%, %}", rk_self(self), RK_AS_TEXT(address)),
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
    rk_term manager = rk__contacts_manager();
    if (rk_is_none(manager))
        return;
    rk_time deadline = rk_deadline(timeout);
    while (!rk__contacts_leave() && rk_remaining(deadline) > 0 && rk_sleep(self, RK_MILLIS(1))) {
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

rk_term rk_node_of(rk_term term) {
    RK_CHECK_ARGUMENT(rk_is_pid(term) || rk_is_ref(term), "a pid or a reference", term);
    rk_term node = rk__remote_node(term);
    return rk_is_none(node) ? rk__local_node() : node;
}

rk_term rk_nodes(rk_proc *self) {
    return rk_sort(self, rk__contacts_up(self));
}

rk_status rk_node_connect(rk_proc *self, rk_term node, rk_time timeout) {
    RK_CHECK_ARGUMENT(rk_is_atom(node), "a node", node);
    bool is_node = !rk_is_none(rk__contacts_manager());
    if (is_node && rk__same(node, rk__local_node()))
        return RK_OK;
    rk__contact *peer = rk__contact_get(node, RK_CONTACT_DIAL);
    if (!peer)
        return rk__explain(self, RK_NOCONNECTION, rk_atom(is_node ? "bad_name" : "not_a_node"));
    rk_status status = rk__contact_await(self, peer, false, rk__deadline_of(timeout));
    rk_term cause = RK_NONE;
    if (rk__contact_lock(peer))
        rk__contact_unlock(peer);
    else
        cause = peer->cause;
    rk__contact_release(peer);
    rk__heed_kill(self);
    if (status == RK_FULL)
        rk__fail_to_wait(self);
    if (status != RK_OK)
        return rk__refuse(self, status);
    return rk_is_none(cause) ? RK_OK : rk__explain(self, RK_NOCONNECTION, cause);
}

bool rk_node_disconnect(rk_proc *self, rk_term node) {
    RK_CHECK_ARGUMENT(rk_is_atom(node), "a node", node);
    rk__contact *peer = rk__contact_get(node, RK_CONTACT_FIND);
    bool was_up = peer && rk__contact_lose(peer, RK_CONTACT_UP, RK_ATOM(closed));
    if (peer)
        rk__contact_release(peer);
    rk_yield(self);
    return was_up;
}

/* The watcher is added with the peer locked, so that it hears of this very connection. */
void rk_monitor_node(rk_proc *self, rk_term node, bool on) {
    RK_CHECK_ARGUMENT(rk_is_atom(node), "a node", node);
    if (!on || rk__same(node, rk__local_node())) {
        rk__watchers_remove(rk_self(self), node);
        return;
    }
    rk__contact *peer = rk__contact_get(node, RK_CONTACT_DIAL);
    bool reachable = peer && rk__contact_lock(peer);
    bool done = reachable ? rk__watchers_add(rk_self(self), node)
                          : rk__post(rk_self(self), rk_self(self),
                                     RK_LOCAL_TUPLE(2, RK_ATOM(nodedown), node)) != RK_NO_MEMORY;
    if (reachable)
        rk__contact_unlock(peer);
    if (peer)
        rk__contact_release(peer);
    if (!done)
        rk_exit(self, RK_ATOM(no_memory));
}

void rk_monitor_nodes(rk_proc *self, bool on) {
    if (!on)
        rk__watchers_remove(rk_self(self), RK_NONE);
    else if (!rk__watchers_add(rk_self(self), RK_NONE))
        rk_exit(self, RK_ATOM(no_memory));
}

/* peers.c: the public calls about other nodes. */
#include "erlang/connection/connection.h"
#include "erlang/keeper.h"
#include "erlang/watchers.h"
#include "process/mailbox/inbox.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "rookery.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/status.h"
#include "term/identity/origin.h"

rk_term rk_node_of(rk_term term) {
    RK_CHECK_ARGUMENT(rk_is_pid(term) || rk_is_ref(term), "a pid or a reference", term);
    rk_term node = rk__remote_node(term);
    if (!rk_is_none(node) && rk__is_small(node))
        return rk_pe_node((rk_pe)rk__small_value(node));
    return rk_is_none(node) ? rk__local_node() : node;
}

rk_term rk_nodes(rk_proc *self) {
    return rk_sort(self, rk__connections_up(self, 0));
}

rk_status rk_node_connect(rk_proc *self, rk_term node, rk_time timeout) {
    RK_CHECK_ARGUMENT(rk_is_atom(node), "a node", node);
    bool is_node = !rk_is_none(rk__connections_manager());
    if (is_node && rk__same(node, rk__local_node()))
        return RK_OK;
    rk__connection *peer = rk__connection_get(node, RK_CONNECTION_DIAL);
    if (!peer)
        return rk__explain(self, RK_NOCONNECTION, rk_atom(is_node ? "bad_name" : "not_a_node"));
    rk_status status = rk__connection_await(self, peer, false, rk__deadline_of(timeout));
    rk_term cause = RK_NONE;
    if (rk__connection_lock(peer))
        rk__connection_unlock(peer);
    else
        cause = peer->cause;
    rk__connection_release(peer);
    rk__heed_kill(self);
    if (status == RK_CANNOT_WAIT)
        rk__fail_to_wait(self);
    if (status != RK_OK)
        return rk__refuse(self, status);
    return rk_is_none(cause) ? RK_OK : rk__explain(self, RK_NOCONNECTION, cause);
}

bool rk_node_disconnect(rk_proc *self, rk_term node) {
    RK_CHECK_ARGUMENT(rk_is_atom(node), "a node", node);
    rk__connection *peer = rk__connection_get(node, RK_CONNECTION_FIND);
    bool was_up = peer && rk__connection_lose(peer, RK_CONNECTION_UP, RK_ATOM(closed));
    if (peer)
        rk__connection_release(peer);
    rk_yield(self);
    return was_up;
}

static rk_status ask_manager(rk_proc *self, rk_term request) {
    rk_term manager = rk__connections_manager(), reply;
    rk_status status =
        rk_is_none(manager) ? RK_NOPROC : rk_call(self, manager, request, RK_FOREVER, &reply);
    if (status == RK_NOPROC || status == RK_EXITED)
        return rk__explain(self, RK_NOCONNECTION, rk_atom("not_a_node"));
    if (status == RK_OK)
        status = (rk_status)rk_int_value(reply);
    return status == RK_OK ? RK_OK : rk__refuse(self, status);
}

rk_status rk_node_add_peer(rk_proc *self, const char *peer) {
    rk__check_pointer(__func__, peer, "a peer");
    rk_term node;
    uint16_t port;
    rk_status status = rk__read_peer(self, peer, strlen(peer), &node, &port);
    bool is_node = !rk_is_none(rk__connections_manager());
    if (status != RK_OK || (is_node && rk__same(node, rk__local_node())))
        return status;
    return ask_manager(self, rk_make(self, "{add_peer, {%, %}}", node, port));
}

bool rk_node_remove_peer(rk_proc *self, const char *peer) {
    rk__check_pointer(__func__, peer, "a peer");
    rk_term node;
    uint16_t port;
    return rk__read_peer(self, peer, strlen(peer), &node, &port) == RK_OK &&
           ask_manager(self, rk_make(self, "{remove_peer, %}", node)) == RK_OK;
}

/* The watcher is added with the peer locked, so that it hears of this very connection. */
void rk_monitor_node(rk_proc *self, rk_term node, bool on) {
    RK_CHECK_ARGUMENT(rk_is_atom(node), "a node", node);
    if (!on || rk__same(node, rk__local_node())) {
        rk__watchers_remove(rk_self(self), node);
        return;
    }
    rk__connection *peer = rk__connection_get(node, RK_CONNECTION_DIAL);
    bool reachable = peer && rk__connection_lock(peer);
    bool done = reachable ? rk__watchers_add(rk_self(self), node)
                          : rk__post(rk_self(self), rk_self(self),
                                     RK_LOCAL_TUPLE(2, RK_ATOM(nodedown), node)) != RK_NO_MEMORY;
    if (reachable)
        rk__connection_unlock(peer);
    if (peer)
        rk__connection_release(peer);
    if (!done)
        rk_exit(self, RK_ATOM(no_memory));
}

void rk_monitor_nodes(rk_proc *self, bool on) {
    if (!on)
        rk__watchers_remove(rk_self(self), RK_NONE);
    else if (!rk__watchers_add(rk_self(self), RK_NONE))
        rk_exit(self, RK_ATOM(no_memory));
}

rk_status rk_rpc(rk_proc *self, rk_term node, const char *module, const char *function,
                 rk_term args, rk_time timeout, rk_term *result) {
    RK_CHECK_ARGUMENT(rk_is_atom(node), "a node", node);
    RK_CHECK_ARGUMENT(rk_is_list(args), "a list of arguments", args);
    rk__check_pointer(__func__, module, "a module's name");
    rk__check_pointer(__func__, function, "a function's name");
    rk_term reply, reason;
    rk_status status = rk_call(
        self, rk_make(self, "{rex, %}", node),
        rk_make(self, "{call, %, %, %, user}", RK_AS_ATOM(module), RK_AS_ATOM(function), args),
        timeout, &reply);
    if (status != RK_OK)
        return status;
    if (rk_match(self, reply, "{badrpc, {'EXIT', %}}", &reason))
        return rk__explain(self, RK_EXITED, reason);
    if (result)
        *result = reply;
    return RK_OK;
}

/* setup.c: dialling, accepting, and what happens when two nodes do both at once.
 *
 * An incoming handshake is listed under the name that it claims, and our connector does not dial a
 * node that is listed. If it has dialled already, the connection from the greater name wins. When
 * the incoming connection wins, the connector is killed; and if the incoming handshake then fails,
 * a new connector takes over. So a name whose cookie is not proved can only delay, and makes no
 * atom.
 */
#include "erlang/connection/setup.h"

#include "erlang/connection/epmd.h"
#include "erlang/connection/handshake.h"
#include "erlang/connection/traffic.h"
#include "erlang/connection/warnings.h"
#include "erlang/settings.h"
#include "memory/pool.h"
#include "platform/lock.h"
#include "process/lifecycle/cleanup.h"
#include "process/mailbox/inbox.h"
#include "process/signal/signal.h"
#include "rookery.h"
#include "term/core/atom.h"

#include <stdio.h>

#define RETRY_TIME RK_MILLIS(10)

typedef struct {
    rk__node node;
    char name[RK_MAX_NODE_NAME + 1]; /* empty until it has been heard */
} incoming_handshake;

static struct {
    RK_MUTEX(RK_RANK_ERLANG_SETUP) mutex;
    rk__list all;
    size_t count;
    rk__table seats; /* those of incoming connections, from the handshake to their end */
} handshakes;

/* What a connecting or accepting process must undo when it ends. */
typedef struct {
    incoming_handshake *incoming;
    uint64_t seat; /* or zero */
    rk__connection *peer;
    rk__connection_state answers_for; /* it loses the peer if that is still in this state */
    rk_term cause;
    bool is_dialling;  /* it answers for the peer only while it is the peer's connector */
    uint16_t port;     /* to dial, or 0 if that is not known */
    rk_term displaced; /* the node whose connector it has killed, or RK_NONE */
} attempt;

/* Null if there are too many, or memory has run out. */
static incoming_handshake *list_handshake(void) {
    rk__mutex_lock(&handshakes.mutex);
    bool has_room = handshakes.count < rk__settings.options.max_handshakes;
    incoming_handshake *made = has_room ? rk__pool_zalloc(sizeof *made) : NULL;
    if (made) {
        rk__list_append(&handshakes.all, &made->node);
        handshakes.count++;
    }
    rk__mutex_unlock(&handshakes.mutex);
    return made;
}

/* The lowest that is free, from 1; or zero if memory has run out. */
static uint64_t take_seat(void) {
    uint64_t seat = 1;
    rk__mutex_lock(&handshakes.mutex);
    while (rk__table_find(&handshakes.seats, seat))
        seat++;
    bool taken = rk__table_insert(&handshakes.seats, seat) != NULL;
    rk__mutex_unlock(&handshakes.mutex);
    return taken ? seat : 0;
}

static RK_OWN_CLEANUP void leave_seat(rk_proc *self, void *data) {
    (void)self;
    rk__mutex_lock(&handshakes.mutex);
    rk__table_pop(&handshakes.seats, ((const attempt *)data)->seat);
    rk__mutex_unlock(&handshakes.mutex);
}

static void unlist_handshake(attempt *state) {
    if (!state->incoming)
        return;
    rk__mutex_lock(&handshakes.mutex);
    rk__list_remove(&handshakes.all, &state->incoming->node);
    handshakes.count--;
    rk__mutex_unlock(&handshakes.mutex);
    rk__pool_free(state->incoming, sizeof *state->incoming);
    state->incoming = NULL;
}

static bool is_connecting_to_us(const char *name) {
    rk__mutex_lock(&handshakes.mutex);
    const rk__node *at = handshakes.all.first;
    while (at && strcmp(RK_CONTAINER_OF(at, incoming_handshake, node)->name, name) != 0)
        at = at->next;
    rk__mutex_unlock(&handshakes.mutex);
    return at != NULL;
}

/* Makes `self` cease to be the connector, so that no acceptor kills it. False if an acceptor
 * already has. */
static bool stop_dialling(rk_proc *self, attempt *state) {
    if (!rk__connection_lock(state->peer))
        return false;
    bool is_connector = rk__same(state->peer->connector, rk_self(self));
    if (is_connector)
        state->peer->connector = RK_NIL;
    state->is_dialling = !is_connector;
    rk__connection_unlock(state->peer);
    return is_connector;
}

static RK_OWN_CLEANUP void undo(rk_proc *self, void *data) {
    attempt *state = data;
    unlist_handshake(state);
    rk_term manager = rk__connections_manager();
    if (!rk_is_none(state->displaced) && !state->peer && !rk_is_none(manager))
        rk__post_surely(manager, RK_LOCAL_TUPLE(2, RK_ATOM(dial), state->displaced));
    if (!state->peer)
        return;
    if (!state->is_dialling || stop_dialling(self, state))
        rk__connection_lose(state->peer, state->answers_for, state->cause);
    rk__connection_release(state->peer);
}

static rk_term cause_of(rk_proc *self, rk_status status) {
    return rk_is_atom(rk_reason(self)) ? rk_reason(self) : rk_atom(rk_status_name(status));
}

/* Returns when the connection has ended, or at once if another process has the peer. */
static void serve(rk_proc *self, attempt *state, const rk__handshake *shake) {
    atomic_store_explicit(&state->peer->given_creation, shake->given_creation,
                          memory_order_relaxed);
    if (!rk__connection_claim(state->peer, rk_self(self), shake->flags))
        return;
    state->answers_for = RK_CONNECTION_UP;
    state->cause = RK_ATOM(shutdown);
    unlist_handshake(state);
    rk__warnings_forget(shake->name);
    rk_set_label(self, shake->name);
    state->cause = rk__carry_traffic(self, state->peer, shake->socket);
}

/* Dialling */

static rk_status find_port(rk_proc *self, const rk__handshake *shake, uint16_t *port) {
    if (!rk__settings.options.no_epmd)
        return rk__epmd_look_up(self, shake->name, shake->deadline, port);
    *port = rk__settings.options.peer_port;
    return *port ? RK_OK : rk__explain(self, RK_INVALID, rk_atom("no_peer_port"));
}

static rk_status open_socket(rk_proc *self, rk__handshake *shake, uint16_t port) {
    const char *host = rk__host_of(shake->name);
    rk_status status = port ? RK_OK : find_port(self, shake, &port);
    if (status == RK_OK)
        status = rk_tcp_connect(self, host, port, NULL, shake->deadline, &shake->socket);
    if (status == RK_OK && !rk_is_none(rk__settings.tls))
        status = rk_tls_connect(self, shake->socket, rk__settings.tls, host, shake->deadline);
    return status;
}

static bool is_pending(const attempt *state) {
    return rk__connection_state_of(state->peer) == RK_CONNECTION_PENDING;
}

/* RK_EXISTS if the other node's connection is to be used. */
static rk_status dial_once(rk_proc *self, const attempt *state, rk__handshake *shake) {
    if (is_connecting_to_us(shake->name))
        return RK_EXISTS;
    rk_status status = open_socket(self, shake, state->port);
    if (status != RK_OK)
        return status;
    rk__verdict verdict;
    status = is_pending(state) ? rk__handshake_introduce(self, shake, &verdict) : RK_EXISTS;
    if (status == RK_OK &&
        (verdict == RK_STATUS_NOK ||
         (verdict == RK_STATUS_ALIVE && (is_connecting_to_us(shake->name) || !is_pending(state)))))
        status = RK_EXISTS;
    if (status == RK_OK)
        status = rk__handshake_prove(self, shake, verdict);
    if (status != RK_OK)
        rk_socket_close(self, shake->socket);
    return status;
}

/* A request to dial names only the node, so a late one may find a peer that has a connector. */
static bool become_connector(rk_proc *self, rk__connection *peer, rk_time *deadline) {
    if (!rk__connection_lock(peer))
        return false;
    bool vacant = rk_is_none(peer->connector);
    if (vacant)
        peer->connector = rk_self(self);
    if (peer->setup_deadline.kind == RK_TIME_UNSET)
        peer->setup_deadline = rk_deadline(rk__settings.options.setup_time);
    *deadline = peer->setup_deadline;
    rk__connection_unlock(peer);
    return vacant;
}

void rk__dial(rk_proc *self, rk_term target) {
    rk_term node = rk_element(target, 0);
    attempt state = {.peer = rk__connection_get(node, RK_CONNECTION_FIND),
                     .cause = RK_ATOM(timeout),
                     .is_dialling = true,
                     .port = (uint16_t)rk_int_value(rk_element(target, 1))};
    rk__handshake shake = {0};
    bool is_connector = state.peer && become_connector(self, state.peer, &shake.deadline);
    RK_DEFER(self, undo, &state);
    if (!is_connector)
        return;
    snprintf(shake.name, sizeof shake.name, "%s", rk_atom_name(node));
    while (is_pending(&state) && rk_remaining(shake.deadline) > 0) {
        rk_status status = dial_once(self, &state, &shake);
        if (status == RK_OK) {
            if (stop_dialling(self, &state))
                serve(self, &state, &shake);
            return;
        }
        if (status != RK_EXISTS && !is_connecting_to_us(shake.name)) {
            state.cause = cause_of(self, status);
            if (status == RK_INVALID && is_pending(&state))
                rk_log(self, rk__warn_once(shake.name, state.cause), RK_NONE,
                       "the handshake with %s failed: %s", shake.name, rk_atom_name(state.cause));
            return;
        }
        rk_sleep(self, RETRY_TIME);
    }
}

/* Accepting */

/* `ok_simultaneous` promises the other node that our own attempt ends. The peer is locked. */
static void displace_connector(attempt *state, rk__connection *peer) {
    rk_term pid = peer->connector;
    if (!rk__is_local_pid(pid))
        return;
    peer->connector = RK_NONE;
    state->displaced = peer->node;
    rk__signal_deliver(&(rk__signal){RK_SIGNAL_EXIT, pid, pid, .payload = RK_ATOM(kill)});
}

static rk__verdict verdict_on(attempt *state, const char *name) {
    rk_term node = rk_existing_atom(name, strlen(name));
    rk__connection *peer = rk_is_none(node) ? NULL : rk__connection_get(node, RK_CONNECTION_FIND);
    rk__verdict verdict = RK_STATUS_OK;
    if (peer && rk__connection_lock(peer)) {
        verdict = rk__connection_state_of(peer) == RK_CONNECTION_UP ? RK_STATUS_ALIVE
                  : strcmp(name, rk__settings.name) > 0             ? RK_STATUS_OK_SIMULTANEOUS
                                                                    : RK_STATUS_NOK;
        if (verdict == RK_STATUS_OK_SIMULTANEOUS)
            displace_connector(state, peer);
        rk__connection_unlock(peer);
    }
    if (peer)
        rk__connection_release(peer);
    return verdict;
}

static rk_status shake_hands(rk_proc *self, attempt *state, rk__handshake *shake) {
    if (!(state->incoming = list_handshake()) || !(shake->seat = state->seat = take_seat()))
        return rk__explain(self, RK_LIMIT, rk_atom("too_many_handshakes"));
    rk_status status = RK_OK;
    if (!rk_is_none(rk__settings.tls))
        status = rk_tls_accept(self, shake->socket, rk__settings.tls, shake->deadline);
    if (status != RK_OK || (status = rk__handshake_listen(self, shake)) != RK_OK)
        return status;
    rk__mutex_lock(&handshakes.mutex);
    memcpy(state->incoming->name, shake->name, sizeof shake->name);
    rk__mutex_unlock(&handshakes.mutex);
    return rk__handshake_judge(
        self, shake, shake->given_creation ? RK_STATUS_OK : verdict_on(state, shake->name));
}

/* The last of the atoms are kept for the program. */
static rk_status name_as_atom(rk_proc *self, const char *name, rk_term *node) {
    *node = rk_existing_atom(name, strlen(name));
    if (rk_is_none(*node) &&
        (rk__atoms_are_scarce() || rk_try_atom(name, strlen(name), node) != RK_OK))
        return rk__explain(self, RK_LIMIT, RK_ATOM(system_limit));
    return RK_OK;
}

/* What waits for an earlier bearer of a name that we made up is not for this one. */
static void forget_earlier_bearer(rk_term node) {
    rk__connection *peer = rk__connection_get(node, RK_CONNECTION_FIND);
    if (peer) {
        rk__connection_lose(peer, RK_CONNECTION_PENDING, RK_ATOM(closed));
        rk__connection_release(peer);
    }
}

/* The node has proved itself, so any connection that we still have to it is dead. */
static rk__connection *pending_peer(rk_term node) {
    for (rk__connection *peer; (peer = rk__connection_get(node, RK_CONNECTION_MAKE));
         rk__connection_release(peer)) {
        if (rk__connection_state_of(peer) == RK_CONNECTION_PENDING)
            return peer;
        rk__connection_lose(peer, RK_CONNECTION_UP, RK_ATOM(closed));
    }
    return NULL;
}

/* An address without its port, which differs at every try. */
static const char *host_in(rk_proc *self, rk_term address) {
    rk_term host;
    bool has_host = !rk_is_none(address) && rk_match(self, address, "{%, _}", &host);
    return has_host && rk_is_binary(host) ? rk_c_string(self, host) : "";
}

static void log_refusal(rk_proc *self, rk_term address, const char *name, rk_status status) {
    rk_term cause = cause_of(self, status);
    rk_log_level level = status == RK_CLOSED
                             ? RK_LOG_DEBUG
                             : rk__warn_once(*name ? name : host_in(self, address), cause);
    rk_log(self, level,
           rk_make(self, "#{from => %, name => %}",
                   rk_is_none(address) ? RK_ATOM(undefined) : address, RK_AS_TEXT(name)),
           "refused a connection: %s", rk_atom_name(cause));
}

void rk__accept_node(rk_proc *self, rk_term socket) {
    attempt state = {.cause = RK_ATOM(shutdown)};
    RK_DEFER(self, leave_seat, &state);
    RK_DEFER(self, undo, &state);
    rk_term address = rk_socket_peer(self, socket), node;
    rk__handshake shake = {.socket = socket,
                           .deadline = rk_deadline(rk__settings.options.setup_time)};
    rk_status status = shake_hands(self, &state, &shake);
    if (status == RK_OK && (status = name_as_atom(self, shake.name, &node)) == RK_OK) {
        rk__warnings_forget(host_in(self, address));
        if (shake.given_creation)
            forget_earlier_bearer(node);
        if ((state.peer = pending_peer(node)))
            serve(self, &state, &shake);
    } else if (status != RK_EXISTS) {
        log_refusal(self, address, shake.name, status);
    }
}

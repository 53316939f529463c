/* request.c: the input is a term in the external format: a list of `{Receiver, Message}`, which a
 * connected node sends to a scope, a server, a supervisor or rex. Or it is a binary, which is read
 * as a list of peers. Atoms stand in for the pids and references that a sender would know. */
#include "erlang/keeper.h"
#include "erlang/signal/inbound.h"
#include "erlang/signal/outbound.h"
#include "fuzz/targets/stage.h"
#include "term/core/atom.h"
#include "term/identity/origin.h"

static rk_term remote_pid(const char *node, uint32_t id) {
    rk_term pid;
    RK_REQUIRE(rk__remote_pid((rk__origin){rk_atom(node), 7, 0}, id, &pid) == RK_OK);
    return pid;
}

static rk_result ignore(rk_proc *self, rk_term message, void *state) {
    (void)self, (void)message, (void)state;
    return RK_NOREPLY;
}

static rk_result echo(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)self, (void)from, (void)state;
    return RK_REPLY(request);
}

static const rk_server server = {.state_size = 2 * sizeof(rk_term),
                                 .state_terms = 2,
                                 .handle_call = echo,
                                 .handle_cast = ignore,
                                 .handle_info = ignore};

static const rk_supervisor supervisor = {.auto_shutdown = RK_ALL_SIGNIFICANT,
                                         .children = RK_CHILDREN({.id = "server",
                                                                  .server = &server,
                                                                  .named = true,
                                                                  .restart = RK_TRANSIENT,
                                                                  .significant = true})};

/* Whether a message may rightly stop or suspend its receiver, or its child. */
static bool could_stop(rk_proc *self, rk_term message) {
    return rk_match(self, message, "{system, _, suspend}") ||
           rk_match(self, message, "{system, _, {terminate, _}}") ||
           rk_match(self, message, "{'$gen_call', _, {terminate_child, _}}") ||
           rk_match(self, message, "{'EXIT', _, _}") ||
           rk_match(self, message, "{_, {sbcast, _, _}}") ||
           rk_match(self, message, "{_, {send, _, _}}");
}

static void deliver(rk_proc *self, rk__connection *peer, rk_term requests) {
    rk_term receivers = rk_make(self, "#{pg => [], server => [], sup => [], rex => []}");
    rk_term to, message;
    for (; rk__is_cons(requests); requests = rk_tail(requests), fuzz_settle(self))
        if (rk_match(self, rk_head(requests), "{%, %}", &to, &message) &&
            !rk_is_none(rk_map_get(receivers, to)) && !could_stop(self, message))
            RK_REQUIRE(rk__inbound(
                self, peer,
                RK_CONTROL(4, RK_OP_REG_SEND, remote_pid(FUZZ_PEER, 1), RK_ATOM(empty), to),
                message));
}

static bool read_peers(rk_proc *self, rk_term text) {
    rk__node_settings settings = {.name = FUZZ_NODE};
    rk_term peers;
    if (memchr(rk_binary_bytes(text), 0, rk_binary_size(text)) ||
        rk__settle_peers(self, rk_c_string(self, text), &settings, &peers) != RK_OK)
        return false;
    RK_FOR_EACH_PAIR(node, port, peers) {
        RK_REQUIRE(rk__host_of(rk_atom_name(node)) && rk_int_value(port) <= UINT16_MAX);
    }
    return true;
}

/* Once the connection has gone, the scope must have its own member and no other. */
static bool hear(rk_proc *self, rk__bytes input) {
    rk_term requests, group = rk_atom("g"), sup, watches[2];
    if (rk_decode(self, input.bytes, input.size, &requests) != RK_OK)
        return false;
    if (rk_is_binary(requests))
        return read_peers(self, requests);
    rk_trap_exits(self, true); /* the connection's rex links to its reader */
    rk__connection *peer = rk__connection_get(rk_atom(FUZZ_PEER), RK_CONNECTION_MAKE);
    RK_REQUIRE(peer && rk__connection_claim(peer, RK_NONE, RK_FLAGS_OFFERED));
    rk_pg_join(self, RK_NONE, group, rk_self(self));
    rk_pg_monitor(self, RK_NONE, RK_NONE, NULL);
    rk_term scope = rk_whereis(self, rk_atom("pg"));
    watches[0] = rk_monitor(self, scope);
    RK_REQUIRE(
        rk_supervisor_start(self, &supervisor, RK_NONE,
                            &(rk_spawn_options){.name = rk_atom("sup"), .monitor = &watches[1]},
                            &sup) == RK_OK);
    rk_term child = rk_whereis(self, rk_atom("server"));

    rk_term roles =
        rk_make(self, "#{peer => %, member => %, stranger => %, own => %, fun1 => %}",
                remote_pid(FUZZ_PEER, 1), remote_pid(FUZZ_PEER, 2), remote_pid("other@host", 1),
                child, rk_fun(self, rk_atom("m"), rk_atom("f"), 1));
    deliver(self, peer, fuzz_cast(self, requests, roles));
    rk__connection_lose(peer, RK_CONNECTION_UP, RK_ATOM(closed));
    rk__connection_release(peer);
    fuzz_settle(self);

    RK_REQUIRE(rk_match(self, rk_pg_groups(self, RK_NONE), "[g]") &&
               rk_match(self, rk_pg_members(self, RK_NONE, group), "[%]", rk_self(self)));
    RK_REQUIRE(rk_is_alive(self, child));
    fuzz_dismiss(self, scope, watches[0]);
    fuzz_dismiss(self, sup, watches[1]);
    return rk__is_cons(requests);
}

static bool run(rk_proc *self, const uint8_t *bytes, size_t size) {
    return fuzz_in_process(self, hear, (rk__bytes){bytes, size});
}

static const char *const dialogues[] = {
    "<<\"a@h:1, b@[::1]:2 c@h,node@host:3\">>",
    "[{pg, {discover, peer}}, {pg, {join, peer, g, [member, member, stranger]}},"
    " {pg, {leave, peer, member, [g, h]}}, {pg, {discover, peer, 1}}]",
    "[{pg, {'$gen_cast', {sync, peer, [{g, [member]}, {{a, 1.5}, [peer, own]}]}}},"
    " {pg, {'$gen_cast', {sync, peer, [{h, [member]}]}}}, {pg, {join, peer, <<1>>, member}}]",
    "[{pg, {flush, peer, 1}}, {pg, {flushed, 1}}, {pg, look}, {pg, nodeup}, {pg, {sync, member, "
    "[]}},"
    " {pg, {'DOWN', a, process, member, b}}, {pg, {'DOWN', a, process, {pg, peer@host}, b}}]",
    "[{pg, {'$gen_call', {peer, t}, table}}, {pg, {'$gen_call', {own, t}, {monitor, {g}}}},"
    " {pg, {'$gen_call', {own, t}, {admit, peer}}}, {pg, {system, {peer, t}, get_status}}]",
    "[{server, {system, {peer, t}, get_status}}, {server, {system, {peer, t}, {replace_state, "
    "fun1}}}]",
    "[{server, {system, {own, t}, {replace_state, fun1, peer@host}}},"
    " {sup, {system, {peer, t}, {replace_state, fun1}}}]",
    "[{sup, {'$gen_call', {peer, t}, {get_childspec, server}}},"
    " {sup, {'$gen_call', {peer, t}, {get_childspec, own}}}]",
    "[{rex, {peer, {call, erlang, process_info, [own, [links, status]], user}}},"
    " {rex, {peer, {call, erlang, process_info, [own], user}}},"
    " {rex, {peer, {call, erlang, is_process_alive, [stranger], user}}}]",
    "[{rex, {'$gen_call', {peer, t}, {call, erlang, memory, [[total, ets]], user}}},"
    " {rex, {peer, {call, erlang, nodes, [[this, hidden]], user}}},"
    " {rex, {peer, {call, erlang, whereis, [sup], user}}},"
    " {rex, {peer, {call, erlang, system_info, [wordsize], user}}},"
    " {rex, {'$gen_cast', {cast, erlang, registered, [], user}}}]",
};

static rk_term encoded_dialogues(rk_proc *self) {
    rk_term seeds = RK_NIL, term, bytes;
    for (size_t i = 0; i < RK_COUNT_OF(dialogues); i++) {
        RK_REQUIRE(rk_parse(self, dialogues[i], strlen(dialogues[i]), &term) == RK_OK &&
                   rk_encode(self, term, &bytes) == RK_OK);
        seeds = rk_cons(self, bytes, seeds);
    }
    return seeds;
}

const fuzz_target fuzz_request = {fuzz_start_roomy_node, encoded_dialogues, run};

/* handshake.c: a node greets, dials, registers or meets its parent, and the input is all that the
 * other end says. Its first byte picks the part that the node plays. */
#include "erlang/connection/connection.h"
#include "erlang/connection/epmd.h"
#include "erlang/connection/setup.h"
#include "erlang/parent/parent.h"
#include "erlang/settings.h"
#include "fuzz/targets/stage.h"
#include "term/core/atom.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

typedef enum {
    GREET,
    GREET_WHILE_DIALLING,
    GREET_WHILE_CONNECTED,
    DIAL,
    LOOK_UP,
    REGISTER,
    MEET_PARENT,
    PARTS
} part;

#define PORT_ANSWER "\x77\0\x11\x11"

static rk__bytes scripts[2]; /* what each connection will say, in turn */
static size_t script_count, connections;
static int far_ends[RK_COUNT_OF(scripts)];

static rk_status open_scripted(rk_proc *self, const rk_socket_options *options, rk_term *socket) {
    if (connections == script_count)
        return RK_SYSTEM;
    int ends[2];
    rk__bytes script = scripts[connections];
    RK_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    RK_REQUIRE(write(ends[1], script.bytes, script.size) >= 0 && shutdown(ends[1], SHUT_WR) == 0);
    far_ends[connections++] = ends[1];
    return rk_socket_adopt(self, ends[0], options, socket);
}

static void greet(rk_proc *self, part role) {
    rk__connection *other =
        role == GREET ? NULL : rk__connection_get(rk_atom(FUZZ_PEER), RK_CONNECTION_MAKE);
    if (role == GREET_WHILE_CONNECTED)
        RK_REQUIRE(rk__connection_claim(other, RK_NONE, 0));
    rk_monitor_nodes(self, true);
    rk_term socket, monitor, reason;
    RK_REQUIRE(open_scripted(self, NULL, &socket) == RK_OK);
    rk_term acceptor = rk_spawn_monitor(self, rk__accept_node, socket, &monitor);
    if (rk_socket_hand_over(self, socket, acceptor) != RK_OK)
        rk_socket_close(self, socket);
    RK_REQUIRE(rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, %}", monitor, &reason));
    RK_REQUIRE(rk__same(reason, RK_ATOM(normal)) || rk__same(reason, RK_ATOM(killed)));
    if (other) {
        rk__connection_lose(other, rk__connection_state_of(other), RK_ATOM(closed));
        rk__connection_release(other);
    }
}

static void dial(rk_proc *self) {
    rk_monitor_nodes(self, true);
    rk_monitor_node(self, rk_atom(FUZZ_PEER), true);
    RK_REQUIRE(rk_expect(self, RK_FOREVER, "{nodedown, _}"));
}

static bool ask_epmd(rk_proc *self, part role) {
    rk_term socket;
    rk_status status = role == LOOK_UP
                           ? rk__epmd_look_up(self, FUZZ_PEER, RK_FOREVER, &(uint16_t){0})
                           : rk__epmd_register(self, 1, RK_FOREVER, &socket);
    if (status == RK_OK && role == REGISTER)
        rk_socket_close(self, socket);
    return status == RK_OK;
}

static bool meet_parent(rk_proc *self) {
    rk_term socket = RK_NONE;
    bool is_met = rk__parent_connect(self, &socket) == RK_OK;
    RK_REQUIRE(is_met == rk_is_atom(rk__settings.parent));
    RK_REQUIRE(!is_met || (rk__settings.parent_flags & ~RK_FLAGS_OFFERED) == RK_FLAG_PARENT);
    rk__settings.parent = RK_NONE;
    rk_socket_close(self, socket);
    return is_met;
}

/* Returns whether the other end was believed, and stores what the node has said to it. */
static bool converse(rk_proc *self, part role, rk__bytes heard, rk_term *said) {
    connections = script_count = 0;
    if (role == DIAL)
        scripts[script_count++] = (rk__bytes){(const uint8_t *)PORT_ANSWER, sizeof PORT_ANSWER - 1};
    scripts[script_count++] = heard;
    bool believed = role == MEET_PARENT ? meet_parent(self) : role > DIAL && ask_epmd(self, role);
    if (role < DIAL)
        greet(self, role);
    else if (role == DIAL)
        dial(self);
    rk_monitor_nodes(self, false);
    fuzz_settle(self);
    RK_REQUIRE(connections == script_count && rk_is_nil(rk_nodes(self)));
    for (size_t i = 0; i < connections; i++) {
        *said = fuzz_read(self, far_ends[i]);
        RK_REQUIRE(read(far_ends[i], &(char){0}, 1) == 0 && "the node has closed its socket");
        close(far_ends[i]);
    }
    for (rk_term news; !rk_is_none(news = rk_receive(self, RK_MILLIS(0)));)
        believed |= rk_match(self, news, "{nodeup, _}");
    return believed;
}

static bool has_proof(rk__bytes heard) {
    char text[64];
    uint8_t digest[16];
    int size = snprintf(text, sizeof text, "%s%u", FUZZ_COOKIE, FUZZ_RANDOM);
    RK_REQUIRE(EVP_Digest(text, (size_t)size, digest, NULL, EVP_md5(), NULL) == 1);
    return memmem(heard.bytes, heard.size, digest, sizeof digest);
}

static bool hear(rk_proc *self, rk__bytes input) {
    part role = input.bytes[0] % PARTS;
    rk__bytes heard = {input.bytes + 1, input.size - 1};
    rk_term said;
    bool believed = converse(self, role, heard, &said);
    RK_REQUIRE(!believed || role > DIAL || has_proof(heard));
    return believed;
}

static bool run(rk_proc *self, const uint8_t *bytes, size_t size) {
    return size > 0 && fuzz_in_process(self, hear, (rk__bytes){bytes, size});
}

/* What the node says in `role`, as if the other node had said it. */
static rk_term answer_to(rk_proc *self, part role, rk_term heard) {
    rk_term said = RK_NONE;
    converse(self, role, (rk__bytes){rk_binary_bytes(heard), rk_binary_size(heard)}, &said);
    RK_KEEP_ALIVE(heard);
    return fuzz_replace(self, said, FUZZ_NODE, FUZZ_PEER, strlen(FUZZ_NODE));
}

static rk_term seed(rk_proc *self, part role, rk_term heard) {
    return rk_iolist_flatten(self, rk_make(self, "[%, %]", (int)role, heard));
}

/* The two roles answer each other, and get a frame further each time. */
static rk_term conversations(rk_proc *self) {
    rk_term seeds = rk_make(self, "[%, %]",
                            seed(self, LOOK_UP, rk_binary(self, PORT_ANSWER, sizeof PORT_ANSWER)),
                            seed(self, REGISTER, rk_make(self, "[118, 0, 0, 0, 0, 9]")));
    seeds =
        rk_cons(self, seed(self, MEET_PARENT, rk_make(self, "<<12:32, 255:64, \"vm@h\">>")), seeds);
    for (part role = GREET; role < DIAL; role++) {
        rk_term from_acceptor = rk_text(self, ""), from_connector = RK_NONE;
        for (int round = 0; round < 3; round++) {
            from_connector = answer_to(self, DIAL, from_acceptor);
            from_acceptor = answer_to(self, role, from_connector);
        }
        seeds = rk_make(self, "[%, % | %]", seed(self, role, from_connector),
                        seed(self, DIAL, from_acceptor), seeds);
    }
    return seeds;
}

static void prepare(rk_proc *self) {
    fuzz_on_connect = open_scripted;
    fuzz_start_node(self);
}

const fuzz_target fuzz_handshake = {prepare, conversations, run};

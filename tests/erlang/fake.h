/* fake.h: the other end of a connection, played by a test on loopback. */
#ifndef TESTS_ERLANG_FAKE_H
#define TESTS_ERLANG_FAKE_H

#include "erlang/protocol.h"
#include "support/harness.h"

#define COOKIE "open sesame"
#define NAME "node@127.0.0.1"
#define FAKE "fake@127.0.0.1"
#define PATIENCE RK_SECONDS(30)
#define START(self, ...)                                                                           \
    rk_node_start(self, NAME, &(rk_node_options){.cookie = COOKIE, __VA_ARGS__})
#define START_ALONE(self, ...) check_ok(START(self, .no_epmd = true, __VA_ARGS__))

/* The fake's pid, and the control message of its send to the name `sink`, in the external format.
 */
#define FAKE_PID "X\x77\x0e" FAKE "\0\0\0\1\0\0\0\0\0\0\0\7"
#define SEND_TO_SINK "h\4a\6" FAKE_PID "\x77\0\x77\4sink"
#define BYTES(literal) RK_AS_BYTES(literal, sizeof(literal) - 1)
#define WHOLE "\x83\x44\0" /* the header of a frame that is no fragment */

/* Whether allocations are being failed, so that the node may hang up at any time. */
extern bool starving;

/* Fails the test unless `status` is RK_OK; but while `starving`, ends only `self`. */
void insist(rk_proc *self, rk_status status);

rk_term read_frame(rk_proc *self, rk_term socket);
void put(rk_proc *self, rk_term socket, rk_term data);

/* The steps of connecting to the node. */
rk_term dial(rk_proc *self);
void introduce(rk_proc *self, rk_term socket, uint64_t flags, const char *name);
void answer_challenge(rk_proc *self, rk_term socket);

/* All of them, as FAKE. `self` then watches every node. */
rk_term connect_fake(rk_proc *self, uint64_t flags);

/* Takes a connection from the node, and its first frame. */
rk_term accept_attempt(rk_proc *self, rk_term listener);

/* That the node closes the socket; and that it also reports the loss, and logs `cause`. */
void check_hung_up(rk_proc *self, rk_term socket);
void check_dropped(rk_proc *self, rk_term socket, const char *cause);

#endif

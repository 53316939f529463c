/* parent.c: the greetings that take the place of a handshake.
 *
 * The parent says `<<Flags:64, Name>>`. Once calls can come in, this node answers
 * `<<MaxMessage:32, Name>>`. Each is led by its length, in four bytes.
 */
#include "erlang/parent/parent.h"

#include "erlang/connection/traffic.h"
#include "erlang/settings.h"
#include "io/socket/tuning.h"
#include "rookery.h"
#include "term/core/atom.h"
#include "term/core/status.h"

enum {
    FLAGS_SIZE = 8,
    LIMIT_SIZE = 4
};

typedef struct {
    rk__connection *peer;
    rk_term cause;
} serving;

rk_status rk__parent_connect(rk_proc *self, rk_term *socket) {
    rk_time deadline = rk_deadline(rk__settings.options.setup_time);
    rk_socket_options options = {.framing = RK_FRAME_PREFIX_4, .send_buffer = 1 << 20};
    rk_term greeting;
    rk_status status =
        rk_unix_connect(self, rk__settings.parent_socket, &options, deadline, socket);
    if (status != RK_OK || (status = rk_socket_read(self, *socket, deadline, &greeting)) != RK_OK) {
        char cause[128];
        rk_format(cause, sizeof cause, rk_reason(self));
        return rk__refusef(self, status, "cannot reach the VM that ROOKERY_PARENT names: %s",
                           cause);
    }
    const uint8_t *bytes = rk_binary_bytes(greeting);
    size_t size = rk_binary_size(greeting);
    if (size <= FLAGS_SIZE || rk_try_atom((const char *)bytes + FLAGS_SIZE, size - FLAGS_SIZE,
                                          &rk__settings.parent) != RK_OK)
        return rk__refusef(self, RK_INVALID, "ROOKERY_PARENT does not name an Erlang VM");
    rk__settings.parent_flags = (rk__get_be(bytes, FLAGS_SIZE) & RK_FLAGS_OFFERED) | RK_FLAG_PARENT;
    return RK_OK;
}

static rk_status greet(rk_proc *self, rk_term socket) {
    uint8_t limit[LIMIT_SIZE];
    rk__put_be(limit, sizeof limit, rk__settings.options.max_message);
    return rk_socket_write(
        self, socket,
        rk_make(self, "[%, %]", RK_AS_BYTES(limit, sizeof limit), RK_AS_TEXT(rk__settings.name)),
        RK_FOREVER);
}

/* Nobody else can reach the program, so it ends; unless it has stopped its node by itself. */
static void part(rk_proc *self, void *data) {
    serving *state = data;
    bool is_leaving = rk__connections_are_leaving();
    if (state->peer) {
        rk__connection_lose(state->peer, RK_CONNECTION_UP, state->cause);
        rk__connection_release(state->peer);
        rk__parent_forget_calls();
    }
    if (!is_leaving)
        rk_stop(rk_runtime_of(self), !rk__same(state->cause, RK_ATOM(closed)));
}

void rk__serve_parent(rk_proc *self, rk_term socket) {
    serving state = {rk__connection_get(rk__settings.parent, RK_CONNECTION_FIND),
                     RK_ATOM(shutdown)};
    RK_DEFER(self, part, &state);
    rk_set_label(self, "parent");
    rk__stream_tune_for_round_trips(socket);
    if (!state.peer ||
        !rk__connection_claim(state.peer, rk_self(self), rk__settings.parent_flags) ||
        greet(self, socket) != RK_OK)
        return;
    state.cause = rk__carry_traffic(self, state.peer, socket);
    if (rk_match(self, state.cause, "econnreset") || rk_match(self, state.cause, "truncated"))
        state.cause = RK_ATOM(closed); /* the parent hung up while frames were on their way */
}

/* traffic.c: only the writer writes, so a tick never lands inside another frame, and the reader
 * never waits for the other node to read. Whatever is queued while the writer runs or waits for the
 * kernel goes out in its next write.
 */
#include "erlang/connection/traffic.h"

#include "erlang/connection/frames.h"
#include "erlang/settings.h"
#include "erlang/signal/inbound.h"
#include "io/socket/write.h"
#include "pg/nodes.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/spawn.h"
#include "process/wait.h"
#include "rookery.h"
#include "term/core/atom.h"

enum {
    TICKS_IN_TICKTIME = 4,
    QUIET_BEFORE_ANSWER_NS = 100000000, /* so that two nodes do not answer each other's answers */
    BURST_NS = 20000,
    WORTH_FREEING = 4 << 20 /* bytes */
};

typedef struct {
    rk__connection *peer;
    rk_term socket;
    rk__vector batch;
    int64_t last_write;
} writer;

typedef enum {
    WRITE_BATCH,
    ANSWER_TICK,
    SLEEP,
    LINGER,
    HANG_UP,
    STOP
} writer_action;

static RK_OWN_CLEANUP void free_writer(rk_proc *self, void *data) {
    (void)self;
    writer *state = data;
    rk__vector_free(&state->batch);
    rk__connection_release(state->peer);
}

static writer_action next_action(rk_proc *self, writer *state) {
    rk__connection *peer = state->peer;
    if (!rk__connection_lock(peer))
        return STOP;
    peer->writer = rk_self(self);
    writer_action next = SLEEP;
    if (rk__connection_has_output(peer))
        next = rk__connection_take(peer, &state->batch) ? WRITE_BATCH : STOP;
    else if (rk__connections_are_leaving())
        next = rk__link_table_awaits_exits(self, &peer->link_table) ? LINGER : HANG_UP;
    else if (peer->tick_heard)
        next = ANSWER_TICK;
    peer->tick_heard = false;
    peer->writer_asleep = next == SLEEP;
    rk__connection_unlock(peer);
    return next;
}

/* The reader learns of a closed connection by itself, after it has taken what has arrived. The
 * reader would never see any other failure to write, so the writer loses the peer. */
static bool write_bytes(rk_proc *self, writer *state, const void *bytes, size_t size) {
    rk_status status = rk__stream_write(self, state->socket, bytes, size);
    if (status != RK_OK && status != RK_CLOSED)
        rk__connection_lose(state->peer, RK_CONNECTION_UP, rk_reason(self));
    state->last_write = rk_now();
    return status == RK_OK;
}

static bool write_batch(rk_proc *self, writer *state) {
    bool written = write_bytes(self, state, state->batch.items, state->batch.used);
    state->batch.used = 0;
    if (state->batch.capacity > WORTH_FREEING)
        rk__vector_free(&state->batch);
    return written;
}

static bool tick_after(rk_proc *self, writer *state, int64_t quiet) {
    static const uint8_t empty_frame[4];
    return rk_now() - state->last_write < quiet ||
           write_bytes(self, state, empty_frame, sizeof empty_frame);
}

/* A writer that is woken runs next, and so would write once for each of many brief calls. Woken so
 * soon after its last write, it first lets the processes that are ready add their results. */
static void gather_burst(rk_proc *self, const writer *state) {
    if (rk__connection_flags(state->peer) & RK_FLAG_PARENT &&
        rk_now() - state->last_write < BURST_NS)
        rk_yield(self);
}

/* Returns whether to go on. */
static bool step_writer(rk_proc *self, writer *state) {
    int64_t interval = rk__settings.options.tick_time.ns / TICKS_IN_TICKTIME;
    switch (next_action(self, state)) {
    case WRITE_BATCH:
        return write_batch(self, state);
    case ANSWER_TICK:
        return tick_after(self, state, QUIET_BEFORE_ANSWER_NS);
    case SLEEP: {
        self->awaited = NULL; /* it waits for no pattern */
        rk_status status =
            rk__wait(self, rk__later(state->last_write, interval), false, RK_BLOCK_RECEIVE);
        if (status == RK_OK)
            gather_burst(self, state);
        return status == RK_TIMEOUT ? tick_after(self, state, 0) : status == RK_OK;
    }
    case LINGER:
        return rk_sleep(self, RK_MILLIS(1));
    case HANG_UP: /* the other node then closes, so nothing that it has not read is reset away */
        if (rk_socket_shutdown(self, state->socket, RK_FOREVER) != RK_OK)
            rk_socket_close(self, state->socket);
        return false;
    default:
        return false;
    }
}

static void connection_writer(rk_proc *self, rk_term arg) {
    rk__become_essential(self);
    rk_term node, reader, socket;
    rk_assert_match(self, arg, "{%, %, %}", &node, &reader, &socket);
    writer state = {.peer = rk__connection_get(node, RK_CONNECTION_FIND), .socket = socket};
    if (!state.peer)
        return;
    RK_DEFER(self, free_writer, &state);
    if (!rk__connection_lock(state.peer))
        return;
    bool is_ours = rk__same(state.peer->reader, reader);
    rk__connection_unlock(state.peer);
    state.last_write = rk_now();
    while (is_ours && step_writer(self, &state)) {
    }
}

static rk_term log_bad_frame(rk_proc *self, const rk__connection *peer, const char *fault,
                             rk_term fields) {
    rk_log(self, RK_LOG_ERROR, fields, "dropping the connection to %s: %s",
           rk_atom_name(peer->node), fault);
    return rk_atom("bad_frame");
}

/* A tick means that the connection is idle, so let go of what the last messages left. */
static void on_tick(rk_proc *self, rk__connection *peer, size_t *bytes_read) {
    rk__connection_hear_tick(peer);
    if (*bytes_read > WORTH_FREEING) {
        *bytes_read = 0;
        rk_collect(self);
    }
}

rk_term rk__carry_traffic(rk_proc *self, rk__connection *peer, rk_term socket) {
    rk__become_essential(self);
    /* Each read gives many frames. The parent leads each batch with its length, so that no frame is
     * torn; and its silence is no sign of its end, which closes the socket. */
    bool is_parent = rk__connection_flags(peer) & RK_FLAG_PARENT;
    rk_time patience = is_parent ? RK_FOREVER : rk__settings.options.tick_time;
    rk_socket_set_framing(self, socket, is_parent ? RK_FRAME_PREFIX_4 : RK_FRAME_NONE,
                          is_parent ? SIZE_MAX : 0);
    rk__spawn_private(self, connection_writer, rk_tuple3(self, peer->node, rk_self(self), socket),
                      &(rk_spawn_options){.link = true});
    rk__pg_note_node(self);
    rk__frames frames;
    rk__frames_init(self, &frames);
    for (size_t bytes_read = 0;;) {
        rk_term more;
        rk_status status = rk_socket_read(self, socket, patience, &more);
        if (status == RK_TIMEOUT)
            return rk_atom("net_tick_timeout");
        if (status != RK_OK)
            return rk_is_atom(rk_reason(self)) ? rk_reason(self) : RK_ATOM(closed);
        bytes_read += rk_binary_size(more);
        rk__frames_feed(&frames, more);
        for (rk__arrival got; (got = rk__frames_next(self, &frames)).kind != RK_ARRIVED_NOTHING;) {
            if (got.kind == RK_ARRIVED_FAULT)
                return log_bad_frame(self, peer, got.fault, RK_NONE);
            if (got.kind == RK_ARRIVED_TICK)
                on_tick(self, peer, &bytes_read);
            else if (!rk__inbound(self, peer, got.control, got.payload))
                return log_bad_frame(self, peer, "a control message is malformed",
                                     rk_make(self, "#{control => %}", got.control));
            rk__yield_point(self, RK_COST_SEND);
        }
    }
}

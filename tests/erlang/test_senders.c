/* Senders on many threads, and one connection. */
#include "erlang/fake.h"

#include "erlang/connection/frames.h"
#include "erlang/connection/stripes.h"
#include "support/probes.h"

#include <sched.h>

enum {
    SENDERS = 6
};

static rk_term sink(rk_proc *self) {
    return rk_make(self, "{sink, %}", RK_AS_ATOM(FAKE));
}

static rk_term large(rk_proc *self) {
    static const char zeros[3 * RK_FRAGMENT_SIZE];
    return rk_binary(self, zeros, sizeof zeros);
}

/* Sends whatever it is given, or for `monitor` monitors the sink, and then says so. */
static void relay(rk_proc *self, rk_term parent) {
    for (;;) {
        rk_term message = rk_receive(self, RK_FOREVER);
        if (rk_match(self, message, "monitor"))
            rk_monitor(self, sink(self));
        else
            rk_send(self, sink(self), message);
        rk_send(self, parent, rk_atom("done"));
    }
}

static void send_by(rk_proc *self, rk_term sender, rk_term message) {
    rk_send(self, sender, message);
    check(rk_expect(self, PATIENCE, "done"));
}

/* Plays the writer, and returns what it would send: each message, or a signal's opcode. */
static rk_term drain(rk_proc *self, rk__connection *peer) {
    rk__frames frames;
    rk__frames_init(self, &frames);
    for (rk_term sent = RK_NIL;;) {
        rk__vector batch = {0};
        check(rk__connection_lock(peer));
        check(!rk__connection_has_output(peer) || rk__connection_take(peer, &batch));
        rk__connection_unlock(peer);
        if (batch.used == 0)
            return rk_reverse(self, sent);
        rk__frames_feed(&frames, rk_binary(self, batch.items, batch.used));
        rk__vector_free(&batch);
        for (rk__arrival got; (got = rk__frames_next(self, &frames)).kind == RK_ARRIVED_SIGNAL;)
            sent = rk_cons(self, rk_is_none(got.payload) ? rk_element(got.control, 0) : got.payload,
                           sent);
    }
}

static void contend(rk_proc *self, rk__connection *peer, const rk_term *senders) {
    for (int i = 0; i < 40; i++)
        send_by(self, senders[i % 2], rk_int(self, i));
    check(rk__is_staging(peer));
    check_int(sum_of(drain(self, peer)), 39 * 40 / 2);
}

PROCESS_TEST(threads_that_take_turns_stage_their_messages_and_no_other_signal_passes_those) {
    START_ALONE(self, .no_listen = true);
    rk__connection *peer = rk__connection_get(rk_atom(FAKE), RK_CONNECTION_MAKE);
    check(rk__connection_claim(peer, RK_NONE, RK_FLAGS_OFFERED));
    rk_term senders[2];
    for (int i = 0; i < 2; i++)
        senders[i] =
            rk_spawn_with(self, relay, rk_self(self), &(rk_spawn_options){.own_thread = true});
    for (int i = 0; i < 100; i++)
        send_by(self, senders[0], RK_NIL);
    check(!rk__is_staging(peer));
    drain(self, peer);

    contend(self, peer, senders);
    send_by(self, senders[0], rk_atom("a"));
    check_int(peer->outbox.size, 0);
    send_by(self, senders[1], rk_atom("monitor"));
    send_by(self, senders[1], rk_atom("b"));
    check_term(self, drain(self, peer), "[a, 19, b]");

    send_by(self, senders[0], rk_atom("c"));
    send_by(self, senders[0], large(self));
    send_by(self, senders[0], rk_atom("d"));
    check(rk_match(self, drain(self, peer), "[c, %, d]", large(self)));

    contend(self, peer, senders);
    for (int batches = 0; rk__is_staging(peer); batches++) {
        check_range(batches, 0, 64);
        send_by(self, senders[0], RK_NIL);
        check_term(self, drain(self, peer), "[[]]");
    }

    contend(self, peer, senders);
    rk_status status = RK_OK;
    while (status == RK_OK)
        status = rk_try_send(self, sink(self), count_to(self, 100), RK_NO_WAIT);
    check_status(status, RK_TIMEOUT);
    check_range(peer->outbox.size, 1 << 20, (1 << 20) + 16384);
    rk__connection_release(peer);
}

static void stream(rk_proc *self, rk_term number) {
    uint64_t dice = test_seed() + (uint64_t)rk_int_value(number);
    for (long n = 0; n < scaled(6000); n++) {
        rk_term bulk = random_next(&dice) % 2000 ? RK_NIL : large(self);
        rk_send(self, sink(self), rk_make(self, "{%, %, %}", number, n, bulk));
        if (random_next(&dice) % 8 == 0)
            sched_yield();
    }
}

PROCESS_TEST(each_senders_messages_arrive_once_and_in_order) {
    START_ALONE(self, .port = 0);
    rk_term socket = connect_fake(self, RK_FLAGS_OFFERED);
    rk_socket_set_framing(self, socket, RK_FRAME_NONE, 0);
    for (int i = 0; i < SENDERS; i++)
        rk_spawn_with(self, stream, rk_int(self, i), &(rk_spawn_options){.own_thread = true});
    rk__frames frames;
    rk__frames_init(self, &frames);
    long next[SENDERS] = {0}, sender, n;
    for (long left = SENDERS * scaled(6000); left > 0;) {
        rk__frames_feed(&frames, read_frame(self, socket));
        for (rk__arrival got; (got = rk__frames_next(self, &frames)).kind != RK_ARRIVED_NOTHING;) {
            if (got.kind == RK_ARRIVED_TICK)
                continue;
            check(rk_match(self, got.payload, "{%, %, _}", &sender, &n));
            check_int(n, next[sender]++);
            left--;
        }
    }
}

static void hang_up_on_all(rk_proc *self, rk_term arg) {
    for (rk_term socket;
         rk_socket_accept(self, rk_element(arg, 0), RK_FOREVER, &socket) == RK_OK;) {
        rk_send(self, rk_element(arg, 1), rk_atom("dialled"));
        rk_socket_close(self, socket);
    }
}

static void send_slowly(rk_proc *self, rk_term unused) {
    rk_term vast = count_to(self, 1000);
    for (int i = 0; i < (RK_TSAN ? 8 : 12); i++)
        vast = rk_tuple2(self, vast, vast);
    rk_send(self, sink(self), vast);
}

PROCESS_TEST(a_message_that_takes_longer_to_encode_than_a_dial_to_fail_is_given_up) {
    rk_term listener, monitor;
    check_ok(rk_tcp_listen(self, NULL, 0, NULL, &listener));
    START_ALONE(self, .peer_port = rk_socket_port(listener), .setup_time = PATIENCE);
    rk_spawn(self, hang_up_on_all, rk_tuple2(self, listener, rk_self(self)));
    rk_spawn_with(self, send_slowly, RK_NONE,
                  &(rk_spawn_options){.own_thread = true, .monitor = &monitor});
    rk_term message;
    for (int dials = 1; rk_match(self, message = rk_receive(self, PATIENCE), "dialled"); dials++)
        check_range(dials, 1, 3);
    check_term_contains(self, message, ",normal}");
}

/* messages.c: the workloads that pass messages. */
#include "bench.h"

#include <stdlib.h>

enum {
    RING_SIZE = 503,
    MAX_SENDERS = 64,
    PAYLOAD_LENGTH = 100,
    NOISE = 10000
};

/* ring */

static void relay(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, parent), (long, id));
    rk_term next;
    long n;
    rk_assert_receive(self, RK_FOREVER, "{next, %}", &next);
    rk_send(self, parent, rk_make(self, "ready"));
    while (rk_match(self, rk_receive(self, RK_FOREVER), "%", &n) && n > 0)
        rk_send(self, next, rk_make(self, "%", n - 1));
    rk_send(self, parent, rk_make(self, "{last, %}", id));
}

void ring(rk_proc *self, long hops) {
    rk_term pids[RING_SIZE];
    for (int i = 0; i < RING_SIZE; i++)
        pids[i] = rk_spawn(self, relay, rk_make(self, "{%, %}", rk_self(self), i + 1));
    for (int i = 0; i < RING_SIZE; i++) {
        rk_send(self, pids[i], rk_make(self, "{next, %}", pids[(i + 1) % RING_SIZE]));
        rk_assert_receive(self, RK_FOREVER, "ready");
    }

    long last;
    int64_t start = rk_now();
    rk_send(self, pids[0], rk_make(self, "%", hops));
    rk_assert_receive(self, RK_FOREVER, "{last, %}", &last);
    report(ns_each(start, hops), "ns/hop", last, hops % RING_SIZE + 1);
}

/* ring_100k and deep_10k */

enum {
    WIDE_HOPS = 1111111,
    FRAME_NUMBERS = 14,
    DEEP_FRAMES = 32
};

typedef struct {
    rk_term parent, next;
    long id;
} ring_place;

static long forward(rk_proc *self, const ring_place *place) {
    rk_term next = place->next;
    rk_send(self, place->parent, rk_make(self, "ready"));
    for (long n; rk_match(self, rk_receive(self, RK_FOREVER), "%", &n);) {
        if (n > 0)
            rk_send(self, next, rk_make(self, "%", n - 1));
        else
            rk_send(self, place->parent, rk_make(self, "{last, %}", place->id));
    }
    return 0;
}

/* Relays under `depth` frames, and returns the sum of what they hold. */
static __attribute__((noinline)) long descend(rk_proc *self, const ring_place *place, long depth) {
    volatile long numbers[FRAME_NUMBERS];
    for (long i = 0; i < FRAME_NUMBERS; i++)
        numbers[i] = place->id + depth + i;
    long sum = depth > 1 ? descend(self, place, depth - 1) : forward(self, place);
    for (long i = 0; i < FRAME_NUMBERS; i++)
        sum += numbers[i];
    return sum;
}

static void wide_relay(rk_proc *self, rk_term arg) {
    ring_place place;
    long frames;
    rk_assert_match(self, arg, "{%, %, %}", &place.parent, &place.id, &frames);
    rk_assert_receive(self, RK_FOREVER, "{next, %}", &place.next);
    long sum = frames > 0 ? descend(self, &place, frames) : forward(self, &place);
    rk_send(self, place.parent, rk_int(self, sum));
}

static void wide_ring(rk_proc *self, long size, long frames, const rk_spawn_options *options) {
    rk_term *pids = calloc((size_t)size, sizeof *pids);
    require(pids, "out of memory");
    for (long i = 0; i < size; i++)
        pids[i] = rk_spawn_with(self, wide_relay,
                                rk_make(self, "{%, %, %}", rk_self(self), i + 1, frames), options);
    for (long i = 0; i < size; i++) {
        rk_send(self, pids[i], rk_make(self, "{next, %}", pids[(i + 1) % size]));
        rk_assert_receive(self, RK_FOREVER, "ready");
    }

    long sum;
    int64_t start = rk_now();
    rk_send(self, pids[0], rk_int(self, WIDE_HOPS));
    rk_assert_receive(self, RK_FOREVER, "{last, %}", &sum);
    double ns = ns_each(start, WIDE_HOPS);

    for (long i = 0; i < size; i++) {
        rk_send(self, pids[i], rk_make(self, "stop"));
        sum += rk_int_value(rk_receive(self, RK_FOREVER));
    }
    free(pids);
    long held = FRAME_NUMBERS * (frames * triangle(size) + size * triangle(frames)) +
                size * frames * triangle(FRAME_NUMBERS - 1);
    report(ns, "ns/hop", sum, WIDE_HOPS % size + 1 + held);
}

void shallow_ring(rk_proc *self, long size) {
    wide_ring(self, size, 0, NULL);
}

void compact_ring(rk_proc *self, long size) {
    wide_ring(self, size, 0, &(rk_spawn_options){.compact = true});
}

void deep_ring(rk_proc *self, long size) {
    wide_ring(self, size, DEEP_FRAMES, NULL);
}

/* pingpong */

static void pong(rk_proc *self, rk_term arg) {
    (void)arg;
    rk_term from;
    long n;
    while (rk_expect(self, RK_FOREVER, "{ping, %, %}", &from, &n))
        rk_send(self, from, rk_make(self, "{pong, %}", n));
}

void pingpong(rk_proc *self, long trips) {
    rk_term peer = rk_spawn(self, pong, RK_NONE);
    long sum = 0, reply;
    int64_t start = rk_now();
    for (long n = trips; n > 0; n--) {
        rk_send(self, peer, rk_make(self, "{ping, %, %}", rk_self(self), n));
        rk_assert_receive(self, RK_FOREVER, "{pong, %}", &reply);
        sum += reply;
    }
    report(ns_each(start, trips), "ns/roundtrip", sum, triangle(trips));
}

/* fanin, and its senders' side */

typedef struct {
    int senders;
    long each;
    bool with_payload;
} crowd;

/* Sends its messages, and then tells `timekeeper`, if that is a pid, when it had finished. */
static void feed(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, to), (rk_term, timekeeper), (long, index), (long, each),
              (rk_term, payload));
    bool plain = rk_is_nil(payload);
    rk_assert_receive(self, RK_FOREVER, "go");
    for (long seq = 1; seq <= each; seq++)
        rk_send(self, to,
                plain ? rk_make(self, "{%, %}", index, seq)
                      : rk_make(self, "{%, %, %}", index, seq, payload));
    if (rk_is_pid(timekeeper))
        rk_send(self, timekeeper, rk_make(self, "{sent, %}", rk_now()));
}

/* Starts the senders, and returns the time at which it released them. */
static int64_t release(rk_proc *self, crowd c, rk_term to, rk_term timekeeper) {
    rk_term payload = RK_NIL, pids[MAX_SENDERS];
    for (int i = c.with_payload ? PAYLOAD_LENGTH : 0; i > 0; i--)
        payload = rk_make(self, "[% | %]", i, payload);
    for (int i = 0; i < c.senders; i++)
        pids[i] = rk_spawn_link(
            self, feed, rk_make(self, "{%, %, %, %, %}", to, timekeeper, i, c.each, payload));
    int64_t start = rk_now();
    for (int i = 0; i < c.senders; i++)
        rk_send(self, pids[i], rk_make(self, "go"));
    return start;
}

static long gather(rk_proc *self, long count) {
    long seen[MAX_SENDERS] = {0}, sum = 0, index, seq;
    while (count-- > 0) {
        rk_term msg = rk_receive(self, RK_FOREVER), payload;
        if (!rk_match(self, msg, "{%, %}", &index, &seq)) {
            rk_assert_match(self, msg, "{%, %, %}", &index, &seq, &payload);
            RK_FOR_EACH(item, payload)
                sum += rk_int_value(item);
        }
        require(++seen[index] == seq, "out of order");
        sum += seq;
    }
    return sum;
}

static long expected_sum(crowd c) {
    return c.senders *
           (triangle(c.each) + (c.with_payload ? c.each * triangle(PAYLOAD_LENGTH) : 0));
}

static void fanin_receiver(rk_proc *self, rk_term arg) {
    crowd c = {.senders = MAX_SENDERS};
    rk_assert_match(self, arg, "{%, %}", &c.each, &c.with_payload);
    int64_t start = release(self, c, rk_self(self), rk_make(self, "nobody"));
    long sum = gather(self, c.senders * c.each);
    report(ns_each(start, c.senders * c.each), "ns/msg", sum, expected_sum(c));
}

void fanin(rk_proc *self, long each) {
    run_to_end(self, fanin_receiver, rk_make(self, "{%, false}", each),
               (rk_mailbox_options){.mode = RK_QUEUE_OFF_HEAP});
}

void fanin_on_heap(rk_proc *self, long each) {
    run_to_end(self, fanin_receiver, rk_make(self, "{%, false}", each),
               (rk_mailbox_options){.mode = RK_QUEUE_ON_HEAP});
}

void fanin_1k(rk_proc *self, long each) {
    run_to_end(self, fanin_receiver, rk_make(self, "{%, true}", each),
               (rk_mailbox_options){.mode = RK_QUEUE_OFF_HEAP});
}

static void sink(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, parent), (long, count));
    long sum = gather(self, count);
    rk_send(self, parent, rk_make(self, "{received, %, %}", sum, rk_now()));
}

typedef struct {
    double sent_per_s, received_per_s, contended_per_msg;
    long sum;
} sending;

static sending time_senders(rk_proc *self, crowd c, rk_lanes lanes) {
    long count = c.senders * c.each, sum;
    rk_spawn_options options = {.link = true,
                                .mailbox = {.mode = RK_QUEUE_OFF_HEAP, .lanes = lanes}};
    rk_term to = rk_spawn_with(self, sink, rk_make(self, "{%, %}", rk_self(self), count), &options);
    rk_runtime_stats before, after;
    rk_runtime_info(self, &before);

    int64_t start = release(self, c, to, rk_self(self)), all_sent = start, at;
    for (int i = 0; i < c.senders; i++) {
        rk_assert_receive(self, RK_FOREVER, "{sent, %}", &at);
        all_sent = at > all_sent ? at : all_sent;
    }
    rk_assert_receive(self, RK_FOREVER, "{received, %, %}", &sum, &at);
    rk_runtime_info(self, &after);
    return (sending){
        .sent_per_s = (double)count * 1e9 / (double)(all_sent - start),
        .received_per_s = (double)count * 1e9 / (double)(at - start),
        .contended_per_msg =
            (double)(after.contended_sends - before.contended_sends) / (double)count,
        .sum = sum,
    };
}

void senders(rk_proc *self, long messages) {
    static const struct {
        rk_lanes lanes;
        const char *name;
    } settings[] = {{RK_LANES_OFF, "off"}, {RK_LANES_ON, "on"}, {RK_LANES_ADAPTIVE, "adaptive"}};

    for (int with_payload = 0; with_payload <= 1; with_payload++) {
        for (int count = 1; count <= MAX_SENDERS; count *= 2) {
            crowd c = {count, messages / count / (with_payload ? 10 : 1), with_payload};
            time_senders(self, c, RK_LANES_OFF); /* so that no setting pays for fresh memory */
            for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
                sending result = time_senders(self, c, settings[i].lanes);
                extra_text("lanes", settings[i].name);
                extra_number("senders", count);
                extra_number("elements", with_payload ? PAYLOAD_LENGTH : 1);
                extra_number("received_per_s", result.received_per_s);
                extra_number("contended_per_msg", result.contended_per_msg);
                report(result.sent_per_s, "msg/s", result.sum, expected_sum(c));
            }
        }
    }
}

/* select */

void selective(rk_proc *self, long rounds) {
    for (long i = 1; i <= NOISE; i++)
        rk_send(self, rk_self(self), rk_make(self, "{noise, %}", i));

    long sum = 0, got;
    int64_t start = rk_now();
    for (long n = rounds; n > 0; n--) {
        rk_send(self, rk_self(self), rk_make(self, "{wanted, %}", n));
        rk_assert_receive(self, RK_FOREVER, "{wanted, %}", &got);
        sum += got;
    }
    report(ns_each(start, rounds), "ns/receive", sum, triangle(rounds));
}

/* queued */

static void fill(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, to), (long, count));
    for (long i = 1; i <= count; i++)
        rk_send(self, to, rk_make(self, "{job, %}", i));
}

static void drain(rk_proc *self, rk_term arg) {
    long count = rk_int_value(arg), sum = 0, job;
    int64_t start = rk_now();
    run_to_end(self, fill, rk_make(self, "{%, %}", rk_self(self), count), (rk_mailbox_options){0});
    double send_ns = ns_each(start, count);

    start = rk_now();
    for (long i = 0; i < count; i++) {
        rk_assert_receive(self, RK_FOREVER, "{job, %}", &job);
        /* A result that is dropped at once, so that the heap is collected all the way through. */
        sum += rk_int_value(rk_element(rk_make(self, "{done, %}", job), 1));
    }
    double receive_ns = ns_each(start, count);
    extra_number("send_ns", send_ns);
    extra_number("receive_ns", receive_ns);
    report(send_ns + receive_ns, "ns/msg", sum, triangle(count));
}

void queued(rk_proc *self, long count) {
    run_to_end(self, drain, rk_int(self, count), (rk_mailbox_options){.mode = RK_QUEUE_ON_HEAP});
}

void queued_off_heap(rk_proc *self, long count) {
    run_to_end(self, drain, rk_int(self, count), (rk_mailbox_options){.mode = RK_QUEUE_OFF_HEAP});
}

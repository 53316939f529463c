/* pe.c: the input is the words of frames from PE 1, with BETWEEN_FRAMES after each. Every frame has
 * one blob. The seeds are what this PE sends there. */
#include "fuzz/targets/stage.h"
#include "heap/heap.h"
#include "heap/message.h"
#include "pe/codec/unpack.h"
#include "pe/port/export.h"
#include "pe/port/inport.h"
#include "pe/port/outport.h"
#include "pe/routing/credits.h"
#include "pe/routing/signals.h"
#include "process/signal/signal.h"
#include "term/core/atom.h"
#include "term/core/foreign.h"
#include "term/identity/origin.h"

#include <stdlib.h>

enum {
    PEER = 1,
    MIRROR = 2, /* learns atoms, so that what is packed for it can be unpacked as from it */
    MOST_FIELDS = 64
};

#define BETWEEN_FRAMES ((rk__word)0x2D2D2D2D2D2D2D2D)

/* Frames */

static bool recording;
static rk__vector recorded;

static rk_status on_frame(rk_pe to, const rk__frame *frame) {
    size_t size = frame->word_count * sizeof(rk__word);
    if (to == MIRROR && (uint8_t)frame->words[0] == RK_PE_ATOMS) {
        RK_REQUIRE(rk__pe_receive(MIRROR, frame) == RK_OK);
        return RK_OK;
    }
    if (to == PEER && recording) {
        rk__word *copy = rk__vector_push(&recorded, size + sizeof *copy);
        RK_REQUIRE(copy);
        memcpy(copy, frame->words, size);
        copy[frame->word_count] = BETWEEN_FRAMES;
    }
    return to == PEER && !rk__pe_is_lost(PEER) ? RK_OK : RK_NOCONNECTION;
}

/* Loses PE 1, but not for good. */
static void replace_peer(void) {
    RK_REQUIRE(rk__pe_losing(PEER, RK_ATOM(killed)));
    rk__pe_lost(PEER);
    rk__losses_clear();
}

/* The peer stays listed, so the reference is not needed. */
static rk__peer *peer_of(rk_pe pe) {
    rk__peer *peer = rk__peer_of(pe);
    rk__peer_release(peer);
    return peer;
}

static rk__word word_at(rk__bytes input, size_t index) {
    rk__word word;
    memcpy(&word, input.bytes + index * sizeof word, sizeof word);
    return word;
}

/* Each frame has memory of its own, so that a sanitizer sees a read past its end. */
static bool each_frame(rk_proc *self, rk__bytes input, bool (*take)(rk_proc *, const rk__frame *)) {
    rk__shared *shared = rk__shared_bytes(RK_BLOB_MIN);
    RK_REQUIRE(shared);
    rk__blob blob = {shared, memset(shared->data, 'b', RK_BLOB_MIN), RK_BLOB_MIN};
    size_t count = input.size / sizeof(rk__word);
    bool accepted = count > 0;
    for (size_t first = 0, end = 0; accepted && first < count; first = end + 1) {
        for (end = first + 1; end < count && word_at(input, end) != BETWEEN_FRAMES;)
            end++;
        size_t size = (end - first) * sizeof(rk__word);
        rk__word *words = malloc(size);
        RK_REQUIRE(words);
        memcpy(words, input.bytes + first * sizeof *words, size);
        accepted = take(self, &(rk__frame){words, end - first, &blob, 1});
        free(words);
    }
    rk__shared_release(shared);
    return accepted;
}

/* Swaps "the sender's" and "the receiver's" in the pids and references of a term's words. */
static void reflect(rk__word *at, const rk__word *end) {
    for (; at < end; at++) {
        rk_term term = rk__term(*at & ~(rk__word)RK_WIRE_YOURS);
        if (rk__is_header(*at) && rk__header_is_raw(*at) && rk__header_kind(*at) != RK_WIRE_END)
            at += rk__header_size(*at);
        else if (rk__immediate_is(term, RK_IMM_PID) || rk__immediate_is(term, RK_IMM_REF) ||
                 rk__immediate_is(term, RK_IMM_TIMER))
            *at ^= RK_WIRE_YOURS;
    }
}

static void begin_recording(void) {
    recording = true;
    replace_peer();
}

/* Adds what has been sent since the last call to `seeds`. */
static rk_term with_recorded(rk_proc *self, rk_term seeds) {
    seeds = rk_cons(self, rk_binary(self, recorded.items, recorded.used), seeds);
    rk__vector_free(&recorded);
    recorded = (rk__vector){0};
    replace_peer();
    recording = false;
    return seeds;
}

void fuzz_open_pes(rk_proc *self) {
    fuzz_on_frame = on_frame;
    RK_REQUIRE(rk__pe_open(self) == RK_OK);
}

/* The unpacker */

void fuzz_require_packable(rk_term term) {
    rk__packet packet = {.peer = peer_of(MIRROR)};
    size_t weight, told;
    RK_REQUIRE(rk__packet_begin(&packet, RK_PE_DATA, 0));
    RK_REQUIRE(rk__pack(&packet, term, &weight) == RK_OK);
    rk__frame frame = {packet.words.items, packet.words.used / sizeof(rk__word), packet.blobs.items,
                       packet.blobs.used / sizeof(rk__blob)};
    reflect(frame.words + 1, frame.words + frame.word_count);
    rk__unpacker in;
    rk_term back;
    rk__unpacker_begin(&in, packet.peer, &frame);
    RK_REQUIRE(rk__unpack(&in, &back, &told) == RK_OK && rk__unpacker_is_done(&in));
    RK_REQUIRE(told == weight);
    if (fuzz_is_modest(term))
        fuzz_require_same(term, back);
    rk__unpacker_end(&in);
    rk__packet_free(&packet);
}

static bool unpack_frame(rk_proc *self, const rk__frame *frame) {
    rk__unpacker in;
    rk__unpacker_begin(&in, peer_of(PEER), frame);
    rk_status status = (uint8_t)frame->words[0] == RK_PE_ATOMS ? rk__unpack_atoms(&in) : RK_OK;
    rk_term term;
    for (size_t weight; status == RK_OK && !rk__unpacker_is_done(&in) &&
                        (status = rk__unpack(&in, &term, &weight)) == RK_OK;) {
        rk__message *message = rk__message_pack(term);
        RK_REQUIRE(message);
        rk_term copy = rk__message_open(self, message);
        rk_collect(self);
        rk__heap_verify(self);
        if (fuzz_is_modest(term))
            fuzz_require_same(term, copy);
        fuzz_use(self, copy);
        fuzz_require_packable(copy);
    }
    rk__unpacker_end(&in);
    RK_REQUIRE(status == RK_OK || status == RK_INVALID);
    return status == RK_OK;
}

static bool run_unpack(rk_proc *self, const uint8_t *bytes, size_t size) {
    bool accepted = each_frame(self, (rk__bytes){bytes, size}, unpack_frame);
    rk__table_clear(&peer_of(PEER)->atoms);
    return accepted;
}

static rk_term abroad(rk_pe pe, rk_term term) {
    RK_REQUIRE(rk__abroad(pe, term, &term) == RK_OK);
    return term;
}

static rk_term packed_samples(rk_proc *self) {
    static const uint8_t zeros[RK_BLOB_MIN];
    rk_term channel, placeholder = rk_placeholder(self, &channel), seeds = RK_NIL;
    rk_term samples = rk_make(self, "[{%, %}, {%, %}, {%, %, %} | %]", placeholder, channel,
                              RK_AS_BYTES(zeros, 70), RK_AS_BYTES(zeros, sizeof zeros),
                              abroad(PEER, rk_self(self)), abroad(3, rk_self(self)),
                              abroad(3, rk_make_ref(self)), fuzz_samples(self));
    for (rk_term term; rk_list_next(&samples, &term); seeds = with_recorded(self, seeds)) {
        begin_recording();
        RK_REQUIRE(rk__pe_send((rk__port_name){PEER, 0}, RK_PE_DATA, term) == RK_OK);
    }
    return seeds;
}

const fuzz_target fuzz_unpack = {fuzz_open_pes, packed_samples, run_unpack, .in_words = true};

/* Messages are aimed at a process that is made for them. They give these in place of its own. */

enum {
    PID,
    MONITOR,
    ALIAS,
    INPORT,
    OUTPORT,
    ROLES
};

static const uint64_t stand_ins[ROLES] = {0x1234567890, 0x6D6F6E69746F, 0x616C696173, 0x696E706F72,
                                          0x6F7574706F};
static uint64_t numbers[ROLES];

static rk_term channel_to(rk_proc *self, rk_pe pe, uint64_t id) {
    return rk__channel_in(rk__alloc(self, RK_CHANNEL_WORDS), (rk__port_name){pe, id}, 2);
}

/* Returns whether there may be more. */
static bool read_from(rk_proc *self, rk_term placeholder) {
    bool is_stream;
    rk_term term;
    RK_REQUIRE(rk__await_kind(self, placeholder, &is_stream) == RK_OK);
    rk_status status =
        (is_stream ? rk_stream_next : rk_await)(self, placeholder, RK_FOREVER, &term);
    fuzz_use(self, status == RK_OK ? term : rk_reason(self));
    return is_stream && status == RK_OK;
}

static void recipient(rk_proc *self, rk_term parent) {
    rk_trap_exits(self, true);
    RK_REQUIRE(rk_register(self, RK_ATOM(process), rk_self(self)) == RK_OK);
    rk_term remote = abroad(PEER, rk__immediate(RK_IMM_PID, 1)), in,
            out = channel_to(self, PEER, 1);
    rk_term awaited[] = {RK_MAILBOX, rk_placeholder_with(self, &in, &(rk_port_options){2})};
    rk_link(self, remote);
    numbers[PID] = rk__payload(rk_self(self));
    numbers[MONITOR] = rk__payload(rk__unaliased(rk_monitor(self, remote)));
    numbers[ALIAS] = rk__payload(rk__unaliased(rk_alias(self)));
    numbers[INPORT] = rk__channel_name(in).id;
    numbers[OUTPORT] = rk__outport_connect(self, out)->listing.id;
    rk_send(self, parent, RK_ATOM(ready));
    for (size_t index; rk_await_any(self, 2, awaited, RK_FOREVER, &index) == RK_OK;) {
        if (index == 0)
            fuzz_use(self, rk_receive(self, RK_FOREVER));
        else if (!read_from(self, awaited[1]))
            awaited[1] = RK_NONE;
        RK_REQUIRE(rk_stream_try_put(self, out, RK_NIL, RK_MILLIS(0)) != RK_NO_MEMORY);
        rk_no_yield_begin(self); /* it uses any credit that it has been given, and cannot wait */
        RK_REQUIRE(rk_try_send(self, remote, RK_NIL, RK_NO_WAIT) != RK_NO_MEMORY);
        rk_no_yield_end(self);
    }
}

static rk__word renumbered(rk__word word) {
    for (size_t role = 0; role < ROLES; role++) {
        if (word >> 8 == stand_ins[role]) /* a head, a pid or a reference */
            return numbers[role] << 8 | (uint8_t)word;
        if (word == rk__small((int64_t)stand_ins[role]).bits)
            return rk__small((int64_t)numbers[role]).bits;
    }
    return word;
}

/* Another PE is trusted with ending any process, with asking for gigabytes of placeholders, and
 * with the type of a function that it names. */
static bool asks_too_much(const rk__frame *frame, size_t at) {
    const rk__word *word = &frame->words[at];
    if ((uint8_t)frame->words[0] == RK_PE_CONSTR && at >= 2 &&
        word[-2] == rk__header(RK_BOX_TUPLE, 4, 0))
        return rk__is_small_within(rk__term(*word), MOST_FIELDS, RK_MAX_TUPLE_FIELDS);
    if ((uint8_t)frame->words[0] == RK_PE_RFORK && at >= 1 &&
        word[-1] == rk__header(RK_BOX_TUPLE, 5, 0))
        return rk__is_small_within(rk__term(*word), 1, 2);
    return fuzz_is_crew(rk__term(*word ^ RK_WIRE_YOURS));
}

static bool receive_frame(rk_proc *self, const rk__frame *frame) {
    for (size_t at = 0; at < frame->word_count; at++) {
        frame->words[at] = renumbered(frame->words[at]);
        if (asks_too_much(frame, at))
            return false;
    }
    rk_status status = rk__pe_receive(PEER, frame);
    RK_REQUIRE(status == RK_OK || status == RK_INVALID);
    rk_yield(self);
    return status == RK_OK;
}

static bool hear(rk_proc *self, rk__bytes input) {
    rk_term watch;
    rk_term pid = rk_spawn_with(self, recipient, rk_self(self),
                                &(rk_spawn_options){.monitor = &watch, .mailbox.max_count = 1});
    RK_REQUIRE(rk_expect(self, RK_FOREVER, "ready"));
    bool accepted = each_frame(self, input, receive_frame);
    fuzz_settle(self);
    if (input.size % 2)
        replace_peer();
    fuzz_dismiss(self, pid, watch);
    fuzz_settle(self);
    replace_peer(); /* now, since the loss can start a relay, which must not outlast the input */
    return accepted;
}

static bool run_message(rk_proc *self, const uint8_t *bytes, size_t size) {
    bool accepted = fuzz_in_process(self, hear, (rk__bytes){bytes, size});
    replace_peer();
    rk_port_stats left;
    rk_port_info(&left);
    RK_REQUIRE(left.outports == 0 && left.exports == 0); /* an inport may be made to hold itself */
    return accepted;
}

static void say(rk__pe_message message, uint64_t id, rk_term body) {
    RK_REQUIRE(rk__pe_send((rk__port_name){PEER, id}, message, body) == RK_OK);
}

static rk_term signal_seeds(rk_proc *self, rk_term seeds) {
    rk_term from = rk__immediate(RK_IMM_PID, 1);
    rk_term to = abroad(PEER, rk__immediate(RK_IMM_PID, stand_ins[PID]));
    rk_term ref = abroad(PEER, rk__immediate(RK_IMM_REF, stand_ins[MONITOR]));
    rk_term alias[] = {abroad(PEER, rk__immediate(RK_IMM_REF, stand_ins[ALIAS])), to};
    for (unsigned kind = 0; kind < RK_PE_SIGNAL_KINDS; kind++) {
        begin_recording();
        bool has_id = kind == RK_SIGNAL_UNLINK || kind == RK_PE_SIGNAL_UNLINK_ACK;
        bool is_ours = kind == RK_SIGNAL_MONITOR || kind == RK_SIGNAL_DEMONITOR;
        say(RK_PE_SIGNAL, kind,
            rk_make(self, "{%, %, %, %}", from, to,
                    is_ours                          ? rk_make_ref(self)
                    : kind == RK_PE_SIGNAL_MONITORED ? abroad(PEER, rk_make_ref(self))
                                                     : ref,
                    has_id ? rk__small(1) : rk_make(self, "{why, 1.5}")));
        seeds = with_recorded(self, seeds);
    }
    begin_recording();
    say(RK_PE_SIGNAL, RK_SIGNAL_MESSAGE,
        rk_make(self, "{%, %, [], ok}", from, rk__object(self, RK_BOX_ALIAS, 0, 2, alias)));
    say(RK_PE_SIGNAL, RK_SIGNAL_MONITOR,
        rk_make(self, "{%, {process, %}, %, []}", from, rk_pe_node(PEER), rk_make_ref(self)));
    return with_recorded(self, seeds);
}

/* Signals that this PE is to relay to an Erlang node. */
static rk_term relay_seeds(rk_proc *self, rk_term seeds) {
    rk_term from = rk__immediate(RK_IMM_PID, 1), to, ref = rk_make_ref(self);
    RK_REQUIRE(rk__remote_pid((rk__origin){rk_atom(FUZZ_PEER), 7, 0}, 1, &to) == RK_OK);
    begin_recording();
    for (unsigned kind = 0; kind <= RK_SIGNAL_DOWN; kind++)
        say(RK_PE_SIGNAL, kind,
            rk_make(self, "{%, %, %, 1}", from, to,
                    kind == RK_SIGNAL_DOWN ? abroad(PEER, ref) : ref));
    say(RK_PE_SIGNAL, RK_SIGNAL_MONITOR,
        rk_make(self, "{%, {ok, %}, %, []}", from, rk_atom(FUZZ_PEER), ref));
    say(RK_PE_ASK, 1, rk_atom(FUZZ_PEER));
    for (unsigned news = 0; news < 3; news++)
        say(RK_PE_GATEWAY, news, rk__small(PEER));
    return with_recorded(self, seeds);
}

static rk_term credit_seeds(rk_proc *self, rk_term seeds) {
    rk_term theirs = rk__immediate(RK_IMM_PID, 1);
    rk_term ours = abroad(PEER, rk__immediate(RK_IMM_PID, stand_ins[PID]));
    begin_recording();
    for (int state = RK_ROOM_UNKNOWN; state <= RK_ROOM_UNBOUNDED; state++) {
        say(RK_PE_ROOM, 0, rk_make(self, "{%, %, 1, 100}", theirs, state));
        say(RK_PE_SIGNAL, RK_SIGNAL_MESSAGE, rk_make(self, "{%, %, [], ok}", theirs, ours));
        say(RK_PE_ASK, 0, state % 2 ? ours : RK_ATOM(process));
    }
    say(RK_PE_ROOM, 1, rk_make(self, "{ok, %, 0, 0}", (int)RK_ROOM_NONE));
    return with_recorded(self, seeds);
}

static void say_elements(rk_proc *self, rk_term elements) {
    rk__packet packet = {.peer = peer_of(PEER)};
    RK_REQUIRE(rk__packet_begin(&packet, RK_PE_HEAD, stand_ins[INPORT]));
    for (rk_term terms = rk_cons(self, rk__small(7), elements), term; rk_list_next(&terms, &term);)
        RK_REQUIRE(rk__pack(&packet, term, &(size_t){0}) == RK_OK);
    RK_REQUIRE(rk__packet_send(&packet) == RK_OK);
    rk__packet_free(&packet);
}

static rk_term message_seeds(rk_proc *self) {
    rk_term seeds = credit_seeds(self, relay_seeds(self, signal_seeds(self, RK_NIL)));
    rk_term back = channel_to(self, PEER, 9), unused;
    rk_term placeholder = rk_placeholder(self, &unused);
    uint64_t in = stand_ins[INPORT], out = stand_ins[OUTPORT];

    begin_recording();
    say(RK_PE_CONNECT, in, rk_make(self, "{%, 7}", PEER));
    say_elements(self, rk_make(self, "[1, {ok, %}, \"a\"]", placeholder));
    say(RK_PE_CREDIT, out, rk__small(2));
    say(RK_PE_STALL, out, rk__small(5));
    say(RK_PE_DATA, in, rk_make(self, "{7, %, []}", (int)RK_CLOSED));
    say(RK_PE_TERMINATE, out, RK_NIL);
    seeds = with_recorded(self, seeds);

    begin_recording();
    say(RK_PE_CONNECT, in, rk_make(self, "{%, 7}", PEER));
    say(RK_PE_WITHDRAW, in, rk__small(7));
    say(RK_PE_CONSTR, in, rk_make(self, "{0, 2, 4, %}", back));
    seeds = with_recorded(self, seeds);

    begin_recording();
    say(RK_PE_RFORK, 0,
        rk_make(self, "{0, ok, [1], %, {%, true, %, ack, <<97, 0>>, <<>>}}", back, rk_self(self),
                rk_make_ref(self)));
    say(RK_PE_RFORK, 0, rk_make(self, "{3, [], [%], %, []}", placeholder, back));
    say(RK_PE_DATA, in, rk_make(self, "{0, 0, %}", placeholder));
    return with_recorded(self, seeds);
}

static void spawned(rk_proc *self, rk_term arg) {
    if (!rk_is_none(arg))
        fuzz_use(self, arg);
}

static void offer_a_function(rk_proc *self) {
    RK_REQUIRE(rk_register_function("ok", (rk_any_fn *)spawned));
    fuzz_start_node(self);
    fuzz_open_pes(self);
}

const fuzz_target fuzz_message = {offer_a_function, message_seeds, run_message, .in_words = true};

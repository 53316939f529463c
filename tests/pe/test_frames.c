/* Frames that no PE would send, and frames that there is no memory for. PE 1 does not exist: the
 * tests pack for it, and then take the words as having come from it. */
#include "heap/message.h"
#include "pe/codec/pack.h"
#include "pe/codec/unpack.h"
#include "pe/port/export.h"
#include "pe/scenario.h"
#include "process/signal/signal.h"
#include "support/probes.h"
#include "term/core/atom.h"
#include "term/identity/origin.h"

#include <stdlib.h>

enum {
    PEER = 1
};

/* It has no atoms but predefined ones, since there is nobody to explain others to. */
static rk_term sample(rk_proc *self) {
    rk_term map = rk_map_new(self), channel, third_party, list;
    for (int i = 0; i < 40; i++)
        map = rk_map_put(self, map, rk_int(self, i), RK_NIL);
    check_ok(rk__remote_pid((rk__origin){RK_ATOM(nonode), 7, 8}, 9, &third_party));
    static const char text[] = "[1.5, 123456789012345678901234567890]";
    check_ok(rk_parse(self, text, sizeof text - 1, &list));
    rk_term placeholder = rk_placeholder(self, &channel);
    return rk_make(self, "{%, %, %, %, %, %, %, %, %, %, %, %}", map, rk_head(list),
                   rk_head(rk_tail(list)), rk_binary(self, "short", 5), patterned(self, 70),
                   patterned(self, RK_BLOB_MIN), rk_make(self, "[% | ok]", rk_self(self)),
                   rk_alias(self), third_party, rk_tuple2(self, placeholder, channel),
                   rk_bit_string(self, "bits", 29), rk_fun(self, RK_ATOM(ok), RK_ATOM(error), 1));
}

static rk__packet packed(rk__pe_message message, uint64_t id, rk_term term) {
    rk__packet packet = {.peer = rk__peer_of(PEER)};
    size_t weight;
    check(rk__packet_begin(&packet, message, id));
    check_ok(rk__pack(&packet, term, &weight));
    return packet;
}

/* A copy of its first `count` words, with nothing after them for a sanitizer to overlook. */
static rk__frame frame_of(const rk__packet *packet, size_t count) {
    rk__word *words = malloc(count * sizeof *words);
    check(words != NULL);
    return (rk__frame){memcpy(words, packet->words.items, count * sizeof *words), count,
                       packet->blobs.items, packet->blobs.used / sizeof(rk__blob)};
}

static size_t length_of(const rk__packet *packet) {
    return packet->words.used / sizeof(rk__word);
}

/* Frees the frame. Whatever is accepted must be fit to copy, print, hash, compare and collect. */
static rk_status unpack_and_use(rk_proc *self, rk__frame frame) {
    rk__unpacker in;
    rk__unpacker_begin(&in, rk__peer_of(PEER), &frame);
    rk_term term;
    size_t weight;
    rk_status status = rk__unpack(&in, &term, &weight);
    rk__pool_fail_nth(0);
    if (status == RK_OK) {
        rk__message *message = rk__message_pack(term);
        check(message != NULL);
        rk_term copy = rk__message_open(self, message);
        char text[4096];
        rk_format(text, sizeof text, copy);
        check(rk_compare(copy, term) == 0 && rk_hash(copy) == rk_hash(term));
        rk_collect(self);
    }
    rk__unpacker_end(&in);
    free(frame.words);
    return status;
}

PROCESS_TEST(a_frame_that_is_cut_short_is_refused) {
    rk__packet packet = packed(RK_PE_DATA, 0, sample(self));
    for (size_t count = 1; count < length_of(&packet); count++)
        check_status(unpack_and_use(self, frame_of(&packet, count)), RK_INVALID);
    check_ok(unpack_and_use(self, frame_of(&packet, length_of(&packet))));
    rk__packet_free(&packet);
}

PROCESS_TEST(a_damaged_frame_is_refused_or_harmless) {
    rk__packet packet = packed(RK_PE_DATA, 0, sample(self));
    size_t length = length_of(&packet), refused = 0;
    for (size_t round = 0; round < 64 * length; round++) {
        rk__frame frame = frame_of(&packet, length);
        frame.words[round / 64] ^= (rk__word)1 << round % 64;
        refused += unpack_and_use(self, frame) == RK_INVALID;

        frame = frame_of(&packet, length);
        for (uint64_t swaps = 1 + random_below(3); swaps > 0; swaps--)
            frame.words[random_below(length)] = frame.words[random_below(length)];
        refused += unpack_and_use(self, frame) == RK_INVALID;
    }
    check_range(refused, 32 * length, 127 * length);
    rk__packet_free(&packet);
}

#define END rk__header(RK_WIRE_END, 0, 0)
#define OBJECT(number) ((rk__word)(number) << RK_WIRE_SHIFT)
#define WORDS(...)                                                                                 \
    frame_of(&(rk__packet){.words = {.items = (rk__word[]){__VA_ARGS__}}},                         \
             sizeof((rk__word[]){__VA_ARGS__}) / sizeof(rk__word))

PROCESS_TEST(each_invariant_of_a_term_is_checked) {
    const rk__word one = rk__small(1).bits, two = rk__small(2).bits;
    const rk__word pair = rk__header(RK_BOX_TUPLE, 2, 0), map = rk__header(RK_BOX_MAP, 4, 0);
    check_ok(unpack_and_use(self, WORDS(0, pair, one, two, END, OBJECT(1))));
    check_ok(unpack_and_use(self, WORDS(0, map, one, one, two, two, END, OBJECT(1))));
    const rk__frame bad[] = {
        WORDS(0, pair, one, OBJECT(1), END, OBJECT(1)), /* a cycle */
        WORDS(0, pair, one, 0, END, OBJECT(1)),
        WORDS(0, pair, one, pair, END, OBJECT(1)),
        WORDS(0, map, two, one, one, two, END, OBJECT(1)),
        WORDS(0, rk__header(RK_BOX_MAP, 3, 1), one, one, one, END, OBJECT(1)),
        WORDS(0, rk__header(RK_BOX_BIG, 1, 0), 5, END, OBJECT(1)),
        WORDS(0, rk__header(RK_BOX_BYTES, 0, 3), END, OBJECT(1)),
        WORDS(0, rk__header(RK_BOX_RESOURCE, 1, 0), 4096, END, OBJECT(1)),
        WORDS(0, rk__header(RK_BOX_BINARY, 3, 0), RK_BLOB_MIN, 1, 0, END, OBJECT(1)),
        WORDS(0, END, rk__immediate(RK_IMM_ATOM, 100000).bits),
        WORDS(0, END, rk__immediate(RK_IMM_PID, 0).bits | RK_WIRE_YOURS),
    };
    for (size_t i = 0; i < RK_COUNT_OF(bad); i++)
        if (unpack_and_use(self, bad[i]) != RK_INVALID)
            fail_test("frame %zu was not refused", i);
}

static rk_status receive(rk__frame frame) {
    rk_status status = rk__pe_receive(PEER, &frame);
    free(frame.words);
    return status;
}

/* Its own PE would refuse it, and give up this one for passing it on. */
PROCESS_TEST(a_pid_of_a_third_pe_must_be_one_that_it_could_have_made) {
    const rk__word head = rk__header(RK_WIRE_FOREIGN, RK_WORDS_OF(rk__wire_foreign) - 1, 0);
    const rk__word origin = (rk__word)RK_IMM_PID << 56 | RK_PE_CREATION;
    for (rk_pe pe = 0; pe <= 2; pe += 2) {
        rk__word node = rk__small(pe).bits;
        for (rk__word generation = 0; generation < 2; generation++) {
            rk__word id = (rk__word)RK_IMM_REMOTE_PID << 32 | generation;
            check_status(unpack_and_use(self, WORDS(0, head, node, origin, id, END, OBJECT(1))),
                         pe == 2 && generation == 1 ? RK_OK : RK_INVALID);
        }
    }
}

PROCESS_TEST(bad_messages_are_refused_and_logged) {
    const rk__word atoms = rk__frame_head(RK_PE_ATOMS, 0),
                   atom = rk__immediate(RK_IMM_ATOM, 999).bits;
    check_ok(receive(WORDS(atoms, atom, 1, 'a')));
    check_ok(unpack_and_use(self, WORDS(0, END, atom)));
    check_status(receive(WORDS(atoms, atom, 9, 'a')), RK_INVALID);
    check_status(receive(WORDS(atoms, atom, 1, 0xFF)), RK_INVALID);
    check_status(receive(WORDS(RK_PE_MESSAGE_COUNT, END, RK_IMM_NIL)), RK_INVALID);
    check_status(receive(WORDS(RK_PE_TERMINATE, END, RK_IMM_NIL, 0)), RK_INVALID);
    check_logged("cannot take a message (TERMINATE, 32 bytes) from PE 1: invalid input");
}

PROCESS_TEST_WITH(no_handler_trusts_the_shape_of_its_message, .log_rate = 1) {
    rk_term channel, placeholder = rk_placeholder(self, &channel), parts = sample(self), victim;
    check_ok(rk__abroad(PEER, rk_spawn(self, wait_for_ever, RK_NONE), &victim));
    const rk_term common[] = {rk__small(0), rk__small(1),      rk__small(3),  rk__small(-1), RK_NIL,
                              channel,      rk_make_ref(self), rk_self(self), victim};
    size_t taken = 0;
    for (int round = 0; round < 20000; round++) {
        rk_term fields[5];
        for (size_t i = 0; i < RK_COUNT_OF(fields); i++)
            fields[i] = random_below(4) ? common[random_below(RK_COUNT_OF(common))]
                                        : rk_element(parts, random_below(rk_arity(parts)));
        rk_term body = round % 8 ? rk_tuple(self, 2 + random_below(4), fields) : fields[0];
        rk__pe_message message = (rk__pe_message)random_below(RK_PE_MESSAGE_COUNT);
        rk__packet packet = packed(message, random_below(10), body);
        rk_status status = receive(frame_of(&packet, length_of(&packet)));
        rk__packet_free(&packet);
        check(status == RK_OK || status == RK_INVALID);
        taken += status == RK_OK && message != RK_PE_TERMINATE;
    }
    check_range(taken, 50, 5000);
    RK_KEEP_ALIVE(placeholder);
}

PROCESS_TEST_WITH(packing_and_unpacking_can_run_out_of_memory, .schedulers = 1) {
    rk_term term = sample(self);
    for (int i = 0; i < 100; i++)
        term = rk_tuple2(self, term, RK_NIL);
    uint64_t hash = rk_hash(term);
    rk__packet packet = {.peer = rk__peer_of(PEER)};
    check(rk__packet_begin(&packet, RK_PE_DATA, 0));
    long nth = 1;
    for (size_t weight;; nth++) {
        rk__pool_fail_nth(nth);
        rk_status status = rk__pack(&packet, term, &weight);
        rk__pool_fail_nth(0);
        check(rk_hash(term) == hash);
        if (status == RK_OK)
            break;
        check_status(status, RK_NO_MEMORY);
        check(length_of(&packet) == 1 && packet.blobs.used == 0 && rk__export_count() == 0);
    }
    check_range(nth, 2, 100);
    rk_status status;
    for (nth = 1; rk__pool_fail_nth(nth),
        (status = unpack_and_use(self, frame_of(&packet, length_of(&packet)))) != RK_OK;
         nth++)
        check_status(status, RK_NO_MEMORY);
    check_range(nth, 2, 100);
    rk__packet_free(&packet);
    check_int(rk__export_count(), 0);
}

PROCESS_TEST(a_lost_pe_leaves_little_behind) {
    enum {
        LOST = 2000
    };
    size_t before = runtime_stats(self).memory;
    for (rk_pe pe = PEER; pe < PEER + LOST; pe++) {
        rk__pe_losing(pe, RK_ATOM(killed));
        rk__pe_lost(pe);
    }
    check_range(runtime_stats(self).memory - before, 1, LOST * 512);
}

/* intake.c: the input is the bytes that come on one wire of PE 1 of 3, after a word that says which
 * wire, what carries it, and how the bytes are cut. Frames for PE 1 itself go no further than
 * rk__pe_receive, which the target `message` is for. */
#include "fuzz/targets/stage.h"
#include "pe/routing/losses.h"
#include "pe/transport/forwarding.h"
#include "pe/transport/liveness.h"
#include "pe/transport/local/sockets.h"
#include "pe/transport/session.h"
#include "util/hash.h"

#include <setjmp.h>
#include <stdlib.h>

enum {
    SELF = 1,
    COUNT = 3,
    WORKER = SELF + COUNT,
    IDENTITY = 42,
    LARGEST_CLAIM = 1 << 20
};

static const rk_pe neighbours[] = {0, 2, WORKER};
static rk__pe_socket sockets[RK_COUNT_OF(neighbours)];

/* A hash of all that the bytes have caused. */
static uint64_t effects;
static bool refused;
static jmp_buf abandoned;

static void note(uint64_t what, const void *bytes, size_t size) {
    effects = rk__hash_bytes(rk__hash_word(effects, what), bytes, size);
}

static rk_status on_receive(rk_pe from, const rk__frame *frame) {
    RK_REQUIRE(from != SELF && !rk__pe_is_lost(from) && frame->word_count > 0);
    note((uint64_t)from, frame->words, frame->word_count * sizeof(rk__word));
    for (size_t i = 0; i < frame->blob_count; i++)
        note(i, frame->blobs[i].bytes, frame->blobs[i].size);
    return frame->words[0] == 0 ? RK_INVALID : RK_OK;
}

static void on_stop(int status) {
    note('s', &status, sizeof status);
}

static void on_kill(rk__wire *wire, rk_pe pe) {
    note('k', &pe, sizeof pe);
    refused |= wire->ignored;
}

static void leave_queued(rk__wire *wire) {
    rk__mutex_unlock(&wire->mutex);
}

static void on_abandon(rk_pe pe) {
    note('a', &pe, sizeof pe);
    refused = true;
    longjmp(abandoned, 1);
}

static void prepare(rk_proc *self) {
    (void)self;
    fuzz_on_receive = on_receive;
    fuzz_on_abandon = on_abandon;
}

static void open_wires(bool as_ranks) {
    static const rk__carrier socket = {leave_queued, on_kill}, rank = {leave_queued, NULL};
    rk__liveness_start(RK_NEVER);
    RK_REQUIRE(rk__routes_open());
    for (size_t i = 0; i < RK_COUNT_OF(sockets); i++) {
        sockets[i] = (rk__pe_socket){0};
        rk__wire_init(&sockets[i].wire, as_ranks && neighbours[i] < COUNT ? &rank : &socket);
        RK_REQUIRE(rk__routes_add(&sockets[i].wire, neighbours[i]));
    }
}

static void close_wires(void) {
    for (size_t i = 0; i < RK_COUNT_OF(sockets); i++) {
        rk__wire *wire = &sockets[i].wire;
        size_t queued = 0;
        rk__liveness_tick(wire);
        for (rk__node *node = wire->queue.first; node; node = node->next) {
            note(i, rk__chunk_at(node)->bytes, rk__chunk_at(node)->size);
            queued += rk__chunk_at(node)->size;
        }
        RK_REQUIRE(queued == wire->backlog);
        rk__wire_shut(wire, RK_WIRE_GONE);
    }
    rk__routes_close();
    rk__losses_clear();
}

/* Each piece has memory of its own, so that a sanitizer sees a read past its end. */
static void feed(rk__wire *wire, rk__bytes input, size_t piece) {
    static uint8_t *copy;
    if (setjmp(abandoned) == 0)
        for (size_t at = 0, size; at < input.size; at += size) {
            size = rk__min(piece, input.size - at);
            RK_REQUIRE((copy = realloc(copy, size)));
            rk_status status =
                rk__deframer_feed(&wire->deframer, memcpy(copy, input.bytes + at, size), size);
            if (status != RK_OK) {
                refused = true;
                rk__routes_refuse(wire, status);
                break;
            }
        }
    free(copy);
    copy = NULL;
}

static uint64_t play(rk__bytes input, uint64_t setting, size_t piece) {
    rk__session_state session = rk__session;
    rk__session = (rk__session_state){SELF, COUNT, .stop = on_stop, .identity = IDENTITY};
    rk__pe_identify(SELF, COUNT);
    effects = 0;
    refused = false;
    open_wires(setting & 4);
    feed(&sockets[(setting & 3) % RK_COUNT_OF(sockets)].wire, input, piece);
    close_wires();
    rk__session = session;
    rk__pe_identify(session.self, session.count);
    return effects;
}

static bool is_too_much(uint64_t size) {
    return size > LARGEST_CLAIM && size < (uint64_t)1 << 48;
}

/* Another PE is trusted with sending gigabytes, for which memory is taken as soon as it says so.
 * Returns false for such an input, and stores whether it ends between two frames. */
static bool is_modest(rk__bytes input, bool *is_whole) {
    rk__envelope envelope;
    size_t at = 0;
    while (at + sizeof envelope <= input.size) {
        memcpy(&envelope, input.bytes + at, sizeof envelope);
        if (envelope.word_count == 0 || envelope.word_count >= (uint64_t)1 << 45)
            break;
        if (is_too_much(envelope.word_count) || is_too_much(envelope.blob_count))
            return false;
        size_t sizes = at + sizeof envelope;
        at = sizes + (envelope.blob_count + envelope.word_count) * sizeof(rk__word);
        for (size_t i = 0; i < envelope.blob_count && at <= input.size; i++) {
            uint64_t size;
            memcpy(&size, input.bytes + sizes + i * sizeof size, sizeof size);
            if (is_too_much(size))
                return false;
            at += rk__min(size, LARGEST_CLAIM);
        }
    }
    *is_whole = at == input.size;
    return true;
}

static bool run(rk_proc *self, const uint8_t *bytes, size_t size) {
    (void)self;
    uint64_t setting;
    bool is_whole;
    if (size <= sizeof setting)
        return false;
    memcpy(&setting, bytes, sizeof setting);
    rk__bytes input = {bytes + sizeof setting, size - sizeof setting};
    if (!is_modest(input, &is_whole))
        return false;
    size_t piece = 1 + (setting >> 8 & 0xFF) + input.size / 256;
    RK_REQUIRE(play(input, setting, piece) == play(input, setting, input.size));
    return is_whole && !refused;
}

/* Seeds */

static void add_frame(rk_proc *self, rk_builder *seed, rk__envelope envelope, int64_t first,
                      int64_t second) {
    envelope.word_count = 2;
    rk_builder_append(self, seed, &envelope, sizeof envelope);
    if (envelope.blob_count)
        rk_builder_append(self, seed, &(uint64_t){RK_BLOB_MIN}, sizeof(uint64_t));
    rk_builder_append(self, seed, (int64_t[]){first, second}, 2 * sizeof first);
    if (envelope.blob_count)
        memset(rk_builder_extend(self, seed, RK_BLOB_MIN), 'b', RK_BLOB_MIN);
}

static rk_term seed_of(rk_proc *self, uint64_t setting, uint32_t blobs) {
    rk_pe from = neighbours[setting & 3], other = from == 2 ? 0 : 2;
    rk_builder seed = {0};
    rk_builder_append(self, &seed, &setting, sizeof setting);
#define ADD(to, kind, ...) add_frame(self, &seed, (rk__envelope){from, to, kind}, __VA_ARGS__)
    if (from == WORKER) {
        ADD(SELF, RK_FRAME_READY, IDENTITY, 0);
        ADD(SELF, RK_FRAME_INITIALISED, 0, 0);
    }
    ADD(SELF, RK_FRAME_HEARTBEAT, RK_SECONDS(1).ns, 0);
    ADD(from == WORKER ? other : WORKER, RK_FRAME_DATA, 1, 2);
    ADD(WORKER + COUNT, RK_FRAME_DATA, 1, 2);
    ADD(SELF, RK_FRAME_CONGESTED, other + COUNT, true);
    ADD(SELF, RK_FRAME_PROBE, other, 0);
    add_frame(self, &seed, (rk__envelope){from, SELF, RK_FRAME_DATA, blobs}, 1, 2);
    if (from != WORKER) {
        add_frame(self, &seed, (rk__envelope){from + COUNT, SELF, RK_FRAME_DATA}, 1, 2);
        ADD(SELF, RK_FRAME_LOST, from + COUNT, RK_END_SILENT);
        ADD(SELF, RK_FRAME_LOST, other, 9);
        ADD(SELF, RK_FRAME_EXPEL, WORKER, 0);
    }
    ADD(SELF, RK_FRAME_FINISH, 3, 0);
#undef ADD
    return rk_builder_finish(self, &seed);
}

static rk_term seeds(rk_proc *self) {
    static const uint64_t settings[] = {0, 1, 2, 4, 5 | 7 << 8};
    rk_term all = rk_cons(self, seed_of(self, 2, 1), RK_NIL);
    for (size_t i = 0; i < RK_COUNT_OF(settings); i++)
        all = rk_cons(self, seed_of(self, settings[i], 0), all);
    return all;
}

const fuzz_target fuzz_intake = {prepare, seeds, run, .in_words = true};

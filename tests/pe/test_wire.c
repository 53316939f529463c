/* The two halves of a wire, joined by a carrier that the test drives. */
#include "memory/pool.h"
#include "pe/transport/wire.h"
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>

enum {
    PEER = 1,
    FRAMES = 200,
    MOST_BLOBS = 3,
    MOST_WORDS = 10000,
    BLOB_BYTES = 3 * RK_BLOB_MIN
};

static rk__wire wire;
static rk__shared *bytes;
static size_t delivered, finished_after;

static void leave_queued(rk__wire *flushed) {
    rk__mutex_unlock(&flushed->mutex);
}

/* Frame n has a shape and contents that follow from n. */
static rk__frame nth_frame(size_t n) {
    static rk__word words[MOST_WORDS];
    static rk__blob blobs[MOST_BLOBS];
    uint64_t state = test_seed() + n;
    rk__frame frame = {words, 1 + random_next(&state) % (n % 16 ? 20 : MOST_WORDS), blobs,
                       n % 4 ? 0 : random_next(&state) % (MOST_BLOBS + 1)};
    for (size_t i = 0; i < frame.word_count; i++)
        words[i] = random_next(&state);
    for (size_t i = 0; i < frame.blob_count; i++)
        blobs[i] = (rk__blob){bytes, (uint8_t *)bytes->data + random_next(&state) % RK_BLOB_MIN,
                              RK_BLOB_MIN + random_next(&state) % RK_BLOB_MIN};
    return frame;
}

static void check_frame(rk__deframer *deframer, const rk__envelope *envelope,
                        const rk__frame *frame) {
    if (envelope->kind == RK_FRAME_FINISH) {
        finished_after = delivered;
        return;
    }
    rk__frame expected = nth_frame(delivered++);
    check_int((uintptr_t)frame->words % sizeof(rk__word), 0);
    check_int(frame->word_count, expected.word_count);
    check_int(frame->blob_count, expected.blob_count);
    check(memcmp(frame->words, expected.words, frame->word_count * sizeof(rk__word)) == 0);
    for (size_t i = 0; i < frame->blob_count; i++) {
        check_int(frame->blobs[i].size, expected.blobs[i].size);
        check(memcmp(frame->blobs[i].bytes, expected.blobs[i].bytes, frame->blobs[i].size) == 0);
    }
}

static void open_wire(void) {
    static const rk__carrier carrier = {.flush_and_unlock = leave_queued};
    rk__wire_init(&wire, &carrier);
    wire.pe = PEER;
    wire.state = RK_WIRE_OPEN;
    wire.deframer.deliver = check_frame;
    check((bytes = rk__shared_bytes(BLOB_BYTES)));
    for (size_t i = 0; i < BLOB_BYTES; i++)
        ((uint8_t *)bytes->data)[i] = (uint8_t)random_bits();
}

static rk_status send_as(rk__frame_kind kind, rk__frame frame) {
    rk__envelope envelope = {0, PEER, kind, (uint32_t)frame.blob_count, frame.word_count};
    return rk__wire_send(&wire, PEER, &envelope, &frame);
}

static void send_all(void) {
    for (size_t n = 0; n < FRAMES; n++)
        check_ok(send_as(RK_FRAME_DATA, nth_frame(n)));
}

/* Feeds the deframer with up to `most` bytes of the first chunk. */
static rk_status carry(size_t most) {
    static _Alignas(rk__word) uint8_t buffer[RK_CHUNK_BYTES];
    rk__wire_chunk *chunk = rk__chunk_at(wire.queue.first);
    size_t size = rk__min(most, chunk->size - chunk->taken);
    memcpy(buffer, chunk->bytes + chunk->taken, size);
    rk__wire_progress(&wire, size);
    if ((chunk->taken += size) == chunk->size) {
        rk__list_remove(&wire.queue, &chunk->node);
        rk__chunk_free(chunk);
    }
    return rk__deframer_feed(&wire.deframer, buffer, size);
}

static void check_all_delivered(void) {
    while (wire.queue.first)
        check_ok(carry(1 + random_below(random_below(2) ? 40 : RK_CHUNK_BYTES)));
    check_int(delivered, FRAMES);
    check_int(wire.backlog, 0);
    check_int(bytes->references, 1);
}

TEST(frames_survive_being_cut_anywhere) {
    open_wire();
    send_all();
    check_all_delivered();
}

TEST(waiting_frames_share_chunks) {
    open_wire();
    for (int i = 0; i < 500; i++)
        check_ok(send_as(RK_FRAME_DATA, (rk__frame){(rk__word[]){1}, .word_count = 1}));
    check(wire.queue.first->next == wire.queue.last);
}

TEST(finish_overtakes_all_but_the_frame_that_has_begun) {
    open_wire();
    send_all();
    check_ok(carry(5));
    check_ok(send_as(RK_FRAME_FINISH, (rk__frame){(rk__word[]){0, 0}, .word_count = 2}));
    check_all_delivered();
    check_int(finished_after, 1);
}

TEST(a_send_that_lacks_memory_leaves_no_trace) {
    open_wire();
    size_t failures = 0;
    for (size_t n = 0; n < FRAMES; n++) {
        rk_status status = RK_NO_MEMORY;
        for (long nth = 1; status == RK_NO_MEMORY; nth++) {
            rk__pool_fail_nth(nth);
            failures += (status = send_as(RK_FRAME_DATA, nth_frame(n))) == RK_NO_MEMORY;
        }
        check_ok(status);
    }
    rk__pool_fail_nth(0);
    check(failures > 0);
    check_all_delivered();
}

TEST(an_deframer_that_lacks_memory_says_so) {
    open_wire();
    for (long nth = 1; nth < 20; nth++) {
        send_all();
        rk__pool_fail_nth(nth);
        rk_status status;
        while ((status = carry(100)) == RK_OK) {
        }
        check_status(status, RK_NO_MEMORY);
        rk__wire_shut(&wire, RK_WIRE_OPEN);
        check_int(bytes->references, 1);
        delivered = 0;
    }
}

TEST(impossible_sizes_are_refused) {
    struct {
        rk__envelope envelope;
        uint64_t blob_size, word;
    } frames[] = {{.envelope = {.word_count = 0}},
                  {.envelope = {.word_count = UINT64_MAX}},
                  {.envelope = {.word_count = 1, .blob_count = 1}, .blob_size = 0},
                  {.envelope = {.word_count = 1, .blob_count = 1}, .blob_size = UINT64_MAX}};
    open_wire();
    for (size_t i = 0; i < RK_COUNT_OF(frames); i++) {
        check_status(rk__deframer_feed(&wire.deframer, (uint8_t *)&frames[i], sizeof *frames),
                     RK_INVALID);
        rk__deframer_clear(&wire.deframer);
    }
}

TEST(a_wire_refuses_frames_only_once_the_loss_is_announced) {
    open_wire();
    rk__wire_shut(&wire, RK_WIRE_BROKEN);
    check_ok(send_as(RK_FRAME_DATA, nth_frame(0)));
    check(!wire.queue.first);
    rk__wire_shut(&wire, RK_WIRE_GONE);
    check_status(send_as(RK_FRAME_DATA, nth_frame(0)), RK_NOCONNECTION);
    wire.state = RK_WIRE_OPEN;
    wire.pe = PEER + 1;
    check_status(send_as(RK_FRAME_DATA, nth_frame(0)), RK_NOCONNECTION);
}

static struct {
    rk__assembly *assembly;
    uint8_t *place;
    size_t size;
} fetches[FRAMES * MOST_BLOBS];
static size_t fetch_count;

static bool note_fetch(rk__deframer *deframer, rk__assembly *assembly, uint8_t *place,
                       size_t size) {
    fetches[fetch_count++] = (__typeof__(*fetches)){assembly, place, size};
    return true;
}

TEST(frames_wait_behind_a_blob_that_comes_another_way) {
    open_wire();
    wire.deframer.fetch = note_fetch;
    send_all();
    const uint8_t *blobs[FRAMES * MOST_BLOBS];
    size_t count = 0;
    for (rk__node *node = wire.queue.first; node; node = node->next) {
        rk__wire_chunk *chunk = rk__chunk_at(node);
        if (chunk->blob)
            blobs[count++] = chunk->bytes;
        else
            check_ok(rk__deframer_feed(&wire.deframer, (uint8_t *)(chunk + 1), chunk->size));
    }
    check_int(fetch_count, count);
    size_t before = delivered;
    while (count-- > 0) {
        check_int(delivered, before);
        memcpy(fetches[count].place, blobs[count], fetches[count].size);
        rk__deframer_fetched(&wire.deframer, fetches[count].assembly);
    }
    check_int(delivered, FRAMES);
}

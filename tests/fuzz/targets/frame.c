/* frame.c: the input is some choices, and then the bytes of a stream. They reach a socket's framer
 * in pieces, and it must cut the frames that a plain reading of the whole stream finds. */
#include "fuzz/targets/stage.h"
#include "io/socket/framer.h"
#include "util/vector.h"

typedef struct {
    uint8_t max_frame; /* zero for the default */
    uint8_t piece;     /* zero for as much as there is room for */
    uint8_t reads[6];  /* taken in turn: the place of a framing, or so many more exact bytes */
} choices;

static const rk_framing framings[] = {RK_FRAME_LINE, RK_FRAME_PREFIX_1, RK_FRAME_PREFIX_2,
                                      RK_FRAME_PREFIX_4};

typedef enum {
    WHOLE,
    UNFINISHED,
    TOO_LONG
} verdict;

/* Takes a frame off the front of `rest`. */
static verdict read_plainly(rk__bytes *rest, const rk__framer *settings, size_t exactly,
                            rk__bytes *frame) {
    size_t before = 0, size = 0, after = 0;
    if (exactly != RK_NEXT_FRAME) {
        size = exactly;
    } else if (settings->framing == RK_FRAME_LINE) {
        while (size < rest->size && rest->bytes[size] != '\n')
            size++;
        after = size == rest->size ? 0 : size > 0 && rest->bytes[size - 1] == '\r' ? 2 : 1;
        size -= after == 2;
    } else {
        if (rest->size < (before = settings->framing))
            return UNFINISHED;
        for (size_t i = 0; i < before; i++)
            size = 256 * size + rest->bytes[i];
    }
    if (exactly == RK_NEXT_FRAME && size > settings->max_frame)
        return TOO_LONG;
    if (rest->size == 0 || before + size > rest->size)
        return UNFINISHED;
    *frame = (rk__bytes){rest->bytes + before, size};
    *rest = (rk__bytes){frame->bytes + size + after, rest->size - before - size - after};
    return WHOLE;
}

static verdict read_in_pieces(rk__bytes *unsent, rk__framer *framer, size_t exactly, size_t piece,
                              rk__input_frame *frame) {
    for (;;) {
        rk__outcome outcome = rk__framer_cut(framer, exactly, unsent->size == 0, frame);
        if (outcome.status == RK_OK)
            return WHOLE;
        if (outcome.status != RK_BLOCKED.status)
            return TOO_LONG;
        if (unsent->size == 0)
            return UNFINISHED;
        if (piece % 2 && unsent->size % 64 == 0) /* as when a socket has nothing to read */
            rk__framer_shrink(framer);
        uint8_t *room;
        size_t size;
        RK_REQUIRE(rk__framer_room(framer, &room, &size).status == RK_OK && size > 0);
        size = rk__min(rk__min(size, piece ? piece : SIZE_MAX), unsent->size);
        memcpy(room, unsent->bytes, size);
        rk__framer_filled(framer, size);
        *unsent = (rk__bytes){unsent->bytes + size, unsent->size - size};
    }
}

typedef struct {
    rk__input_frame found;
    rk__bytes expected;
} frame_pair;

static bool run(rk_proc *self, const uint8_t *bytes, size_t size) {
    (void)self;
    choices chosen;
    if (size < sizeof chosen)
        return false;
    memcpy(&chosen, bytes, sizeof chosen);
    rk__bytes rest = {bytes + sizeof chosen, size - sizeof chosen}, unsent = rest;
    rk__framer framer = {0};
    rk__vector pairs = {0};
    for (size_t turn = 0;; turn++) {
        size_t read = chosen.reads[turn % sizeof chosen.reads], count = RK_COUNT_OF(framings);
        size_t exactly = read < count ? RK_NEXT_FRAME : read - count + 1;
        rk__framer_set(&framer, framings[read % count], chosen.max_frame);
        frame_pair pair;
        verdict expected = read_plainly(&rest, &framer, exactly, &pair.expected);
        RK_REQUIRE(read_in_pieces(&unsent, &framer, exactly, chosen.piece, &pair.found) ==
                   expected);
        if (expected != WHOLE)
            break;
        frame_pair *kept = rk__vector_push(&pairs, sizeof pair);
        RK_REQUIRE(kept);
        *kept = pair;
    }
    rk__framer_clear(&framer);
    /* Only now, since later reads must leave a frame's bytes alone. */
    for (frame_pair *pair; (pair = rk__vector_pop(&pairs, sizeof *pair));) {
        RK_REQUIRE(pair->found.content.size == pair->expected.size &&
                   memcmp(pair->found.content.bytes, pair->expected.bytes, pair->expected.size) ==
                       0);
        rk__shared_release(pair->found.buffer);
    }
    rk__vector_free(&pairs);
    return rest.size == 0;
}

static rk_term streams(rk_proc *self) {
    static const uint8_t zeros[40000];
    return rk_make(self,
                   "[<<5, 1, 0:48, \"lines\\r\\n\\nand\\nso\\r\">>,"
                   " <<0, 3, 0, 1, 2, 3, 5, 0, \"a\\n\", 1, \"b\", 1:16, \"c\", 0:32, \"de\">>,"
                   " <<0, 0, 2, 3, 0:32, N:16, %:N/binary, 1:32, \"a\">>]",
                   RK_AS_BYTES(zeros, sizeof zeros));
}

const fuzz_target fuzz_frame = {.seeds = streams, .run = run};

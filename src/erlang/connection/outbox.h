/* outbox.h: the encoded signals that wait for one connection. Not thread-safe.
 *
 * Small signals are framed at once, in one buffer. A large one goes into a lane of its sender's, as
 * does all that the sender adds while the lane lasts. The writer takes the buffer, and then a
 * fragment from each lane in turn. A node that takes no fragments has one lane for all senders, and
 * gets a large frame over several batches. So no call copies more than a few fragments' worth.
 *
 * Invariant: one sender's signals leave in the order added.
 */
#ifndef RK_ERLANG_CONNECTION_OUTBOX_H
#define RK_ERLANG_CONNECTION_OUTBOX_H

#include "heap/word.h"
#include "platform/list.h"
#include "term/etf/external.h"
#include "util/table.h"

/* A control message, then any payload. It points into itself, so it stays where it was encoded. */
typedef struct {
    rk__encoder encoder;
    size_t control_size;
    rk_term sender; /* an immediate */
    uint8_t room[512];
} rk__encoded;

/* Makes a packet safe to free, for a caller that may not come to encode anything. */
static inline void rk__encoded_init(rk__encoded *packet) {
    packet->encoder.bytes.owned = packet->encoder.splices.owned = false;
}

/* `payload` may be RK_NONE. Fails as rk__encode. Either way, the caller frees the packet. */
rk_status rk__encode_signal(rk__encoded *packet, rk_term sender, rk_term control, rk_term payload);
void rk__encoded_free(rk__encoded *packet);

/* Zeroed, it is empty, and keeps what is added until it is opened. */
typedef struct {
    bool open, fragments;
    rk__vector frames;
    rk__list early; /* of pieces, from before it was opened */
    rk__list lanes;
    rk__table lane_of_sender;
    size_t size; /* of all that it holds, in bytes */
    uint64_t last_sequence;
} rk__outbox;

/* These return false if memory has run out; rk__outbox_open and rk__outbox_take have then
 * lost signals. */

bool rk__outbox_add(rk__outbox *outbox, rk__encoded *packet);

/* For a small signal and a node that takes fragments: frames it at the end of `frames`, which may
 * be any thread's. False if it is not small, or memory has run out. */
bool rk__frame_small(rk__vector *frames, const rk__encoded *packet);

/* Adds a copy of frames from rk__frame_small, whose senders have no lane. */
bool rk__outbox_add_frames(rk__outbox *outbox, const rk__vector *frames);

/* Says whether the other node takes fragments, which also decides how frames begin. */
bool rk__outbox_open(rk__outbox *outbox, bool fragments);

/* Fills the empty `batch` with the next bytes to write. */
bool rk__outbox_take(rk__outbox *outbox, rk__vector *batch);

void rk__outbox_clear(rk__outbox *outbox);

#endif

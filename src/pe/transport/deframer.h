/* deframer.h: the incoming half of a wire: bytes, cut anywhere, become frames again.
 *
 * One thread at a time uses a deframer. Zeroed, with its two functions, it is ready.
 */
#ifndef RK_PE_TRANSPORT_DEFRAMER_H
#define RK_PE_TRANSPORT_DEFRAMER_H

#include "pe/transport.h"
#include "platform/list.h"

/* Every kind but the first is the transport's own, and has two words. */
typedef enum {
    RK_FRAME_DATA,
    RK_FRAME_READY,       /* to the PE that started this one: the executable's identity */
    RK_FRAME_INITIALISED, /* to the PE that started this one: the initialiser has ended; whether
                             it keeps a log, for which it may be sent again */
    RK_FRAME_FINISH,      /* an exit status */
    RK_FRAME_LOST,        /* a PE, and how it ended, as in forwarding.h */
    RK_FRAME_EXPEL,       /* to the PE that started it: a PE that must be killed */
    RK_FRAME_DIE,         /* to a worker: close the telemetry log, and die as if killed */
    RK_FRAME_HEARTBEAT,   /* the sender's timeout; whether it knows that all launched PEs serve */
    RK_FRAME_CONGESTED,   /* from a PE that relays: a PE, and whether the way to it is congested */
    RK_FRAME_PROBE,       /* to a PE that has said so: that PE */
    RK_FRAME_ACCUSE,      /* between ranks: a rank that the sender has not heard for too long */
    RK_FRAME_DISMISS,     /* to a rank, in case it wakes: it has been given up */
    RK_FRAME_ABORTING     /* from rank 0: the job will be aborted; to it: the sender is ready */
} rk__frame_kind;

/* Both ends run one executable, so its layout and byte order are theirs. */
typedef struct {
    rk_pe from, to;
    uint32_t kind, blob_count;
    uint64_t word_count;
} rk__envelope;

/* A frame that did not come in one piece. */
typedef struct {
    rk__node node;
    rk__envelope envelope;
    rk__word *text; /* the blobs' sizes, then the words */
    size_t blobs_made;
    size_t missing; /* its text, and each blob that is being fetched, count one */
    rk__blob blobs[];
} rk__assembly;

typedef struct rk__deframer {
    /* Takes each whole frame, in order. */
    void (*deliver)(struct rk__deframer *deframer, const rk__envelope *envelope,
                    const rk__frame *frame);
    /* Null if blobs follow their words. Otherwise it has `size` bytes brought to `place` by another
     * way, and later calls rk__deframer_fetched. False if memory has run out. */
    bool (*fetch)(struct rk__deframer *deframer, rk__assembly *assembly, uint8_t *place,
                  size_t size);

    rk__envelope envelope;
    rk__assembly *current; /* null while an envelope is read */
    uint8_t *place;        /* where the next `wanted` bytes belong; none between frames */
    size_t wanted;
    rk__list assemblies; /* not yet delivered */
} rk__deframer;

/* Takes the next bytes, and may overwrite them. After a failure, RK_INVALID or RK_NO_MEMORY, the
 * deframer can only be cleared. */
rk_status rk__deframer_feed(rk__deframer *deframer, uint8_t *bytes, size_t size);

/* As rk__deframer_feed, for at most `wanted` bytes that the carrier has read straight to `place`.
 */
rk_status rk__deframer_advance(rk__deframer *deframer, size_t size);

void rk__deframer_fetched(rk__deframer *deframer, rk__assembly *assembly);

/* Frees what has not been delivered. Nothing is being fetched. */
void rk__deframer_clear(rk__deframer *deframer);

#endif

/* wire.h: the connection to one neighbouring PE, whatever carries it, and its outgoing half.
 *
 * On a wire a frame is an envelope, the size of each blob, the words, and then the blobs. All but
 * the blobs is copied into chunks, which small frames share while they wait. A blob is a chunk that
 * points at the binary's own bytes.
 *
 * A wire is never freed while the runtime runs, but a worker's passes to a later worker. So each
 * call names the PE that it expects on the wire.
 */
#ifndef RK_PE_TRANSPORT_WIRE_H
#define RK_PE_TRANSPORT_WIRE_H

#include "pe/transport/deframer.h"
#include "platform/lock.h"
#include "process/wait_queue.h"

/* The most bytes in a chunk that is not a blob. With its record it fills the pool's last class. */
#define RK_CHUNK_BYTES ((size_t)32768 - 64)

/* A sender waits above this many queued bytes, and is woken at half of it. */
#define RK_BACKLOG_LIMIT ((size_t)4 << 20)

typedef struct {
    rk__node node;
    rk__shared *blob; /* null if the bytes follow this record */
    const uint8_t *bytes;
    size_t size;
    size_t taken; /* by the carrier */
    uint32_t capacity;
    bool opens_frame;
} rk__wire_chunk;

typedef enum {
    RK_WIRE_GONE,  /* sends fail */
    RK_WIRE_OPEN,  /* sends are queued */
    RK_WIRE_BROKEN /* sends are dropped: the PE is lost, but that has not been announced yet */
} rk__wire_state;

typedef struct rk__wire rk__wire;

typedef struct {
    /* Moves what has just been queued on its way. It is called with the mutex, and releases it. */
    void (*flush_and_unlock)(rk__wire *wire);
    /* Ends the PE at the other end, which this one started. Null if the carrier cannot. */
    void (*kill)(rk__wire *wire, rk_pe pe);
} rk__carrier;

struct rk__wire {
    const rk__carrier *carrier;
    RK_MUTEX(RK_RANK_PE_WIRE) mutex; /* guards the next six */
    rk_pe pe;
    rk__wire_state state;
    bool initialised; /* the PE has run its initialiser */
    bool keeps_log;   /* it has events that a kill would lose */
    rk__list queue;   /* of chunks */
    rk__wait_queue waiters;
    _Atomic size_t backlog; /* bytes; written under the mutex, and read relaxed as a hint */

    /* For whichever thread is receiving. */
    bool verified; /* the PE is known to run this executable, and is not ignored */
    bool ignored;  /* the PE has been given up, so none of its frames is acted on */
    bool watched;  /* its silence is counted; see liveness.h */
    unsigned silent_ticks;
    rk__deframer deframer;
};

void rk__wire_init(rk__wire *wire, const rk__carrier *carrier);

/* Frees what is queued or half received, and wakes the waiters. The caller is the receiver. */
void rk__wire_shut(rk__wire *wire, rk__wire_state state);

/* As rk__wire_shut with RK_WIRE_GONE, for a carrier that cannot take back what is under way. The
 * deframer stays as it is, and so do the frames that have begun to leave and the one after them. */
void rk__wire_cut(rk__wire *wire);

/* Queues a frame and flushes. FINISH and DISMISS go before every frame that has not begun to leave.
 */
rk_status rk__wire_send(rk__wire *wire, rk_pe pe, const rk__envelope *envelope,
                        const rk__frame *frame);

static inline size_t rk__wire_backlog(const rk__wire *wire) {
    return atomic_load_explicit(&wire->backlog, memory_order_relaxed);
}

/* For a carrier, with the mutex: `size` queued bytes have left. */
void rk__wire_progress(rk__wire *wire, size_t size);

/* Waits until `done`, which is called with the mutex, or until `pe` is no longer on the wire.
 * Returns as rk__wait, and leaves rk__heed_kill to the caller; or RK_NO_MEMORY. */
rk_status rk__wire_await(rk_proc *self, rk__wire *wire, rk_pe pe,
                         bool (*done)(const rk__wire *wire), int64_t deadline);

/* A `done` for rk__wire_await. */
static inline bool rk__wire_is_initialised(const rk__wire *wire) {
    return wire->initialised;
}

/* Waits while the backlog is too long. Returns as rk__wire_await. */
rk_status rk__wire_await_room(rk_proc *self, rk__wire *wire, rk_pe pe, int64_t deadline);

static inline rk__wire_chunk *rk__chunk_at(rk__node *node) {
    return node ? RK_CONTAINER_OF(node, rk__wire_chunk, node) : NULL;
}

/* Freeing a chunk may run a binary's destructor, which may send: hold no wire's mutex. */
void rk__chunk_free(rk__wire_chunk *chunk);
void rk__chunks_free(rk__list *chunks);

#endif

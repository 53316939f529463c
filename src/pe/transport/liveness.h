/* liveness.h: telling a PE that has stopped from one that is only busy.
 *
 * A parent and its child send each other a HEARTBEAT at every tick, from the thread that carries
 * their frames, which runs whatever the schedulers are doing. A PE gives a neighbour up after a
 * number of its own ticks with no byte from that neighbour. Ticks are counted and not timed, so a
 * PE that was itself stopped, as when a whole job is suspended, blames nobody. Two ranks that
 * have exchanged a frame watch each other in the same way, and leave the verdict to rank 0.
 *
 * Each carrier ticks its own wires, on the thread that is receiving from them.
 * Design: docs/design/transports.md
 */
#ifndef RK_PE_TRANSPORT_LIVENESS_H
#define RK_PE_TRANSPORT_LIVENESS_H

#include "pe/transport/wire.h"

/* Sets the timeout, which may be RK_NEVER. It holds until this PE's parent sends its own. */
void rk__liveness_start(int64_t timeout);

/* When the tick after the one at `last` is due; RK_NEVER if there is no timeout. */
int64_t rk__next_tick(int64_t last);

/* Begins to watch a child that has run its initialiser, and tells the child the timeout. */
void rk__liveness_watch(rk__wire *wire);

/* Begins to watch a rank other than 0 that frames have gone to or come from, unless some rank may
 * still be in its initialiser, and so cannot answer. */
void rk__liveness_watch_sibling(rk__wire *wire);

/* Acts on a HEARTBEAT. False if `timeout` is none that a PE could have. */
bool rk__liveness_hear(rk__wire *wire, int64_t timeout, bool all_serve);

/* One tick of an open wire. Returns whether its PE has been silent for too long, and logs when
 * that comes to be so. */
bool rk__liveness_tick(rk__wire *wire);

/* For a carrier: some bytes have come. */
static inline void rk__liveness_note(rk__wire *wire) {
    wire->silent_ticks = 0;
}

#endif

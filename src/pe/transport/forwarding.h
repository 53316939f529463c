/* forwarding.h: which wire leads to a PE, what becomes of the frames that arrive, and who is lost.
 *
 * Launched PEs have a wire to each other. A worker has one, to the PE that started it, which relays
 * its frames both ways. The PE that started another is its parent: PE 0 for those launched. Only a
 * parent announces a loss, so every PE learns the same cause, and learns it after the last frame.
 */
#ifndef RK_PE_TRANSPORT_FORWARDING_H
#define RK_PE_TRANSPORT_FORWARDING_H

#include "pe/transport/wire.h"

/* How a PE ended: a status from waitpid, or one of these. */
enum {
    RK_END_UNKNOWN = -1, /* nobody saw it */
    RK_END_SILENT = -2   /* it was given up for its silence */
};

/* Makes room for the wires of the launched PEs. False if memory has run out. */
bool rk__routes_open(void);

/* Forgets every wire. No other thread is left. */
void rk__routes_close(void);

/* Puts `pe` on a wire that is not in use, and routes its frames there. False if memory has run
 * out, which it cannot for a launched PE. */
bool rk__routes_add(rk__wire *wire, rk_pe pe);

/* The wire of a neighbour; null if `pe` is none, or is a worker that has been lost. */
rk__wire *rk__routes_neighbour(rk_pe pe);

/* The parent of `pe`; -1 for PE 0. */
rk_pe rk__parent_of(rk_pe pe);

/* Sends one of the transport's own frames to a PE, or to all whose parent this PE is. */
void rk__routes_tell(rk_pe pe, rk__frame_kind kind, int64_t first, int64_t second);
void rk__routes_tell_children(rk__frame_kind kind, int64_t first, int64_t second);

/* Announces the loss of a neighbour whose last frame has been delivered, and shuts its wire. */
void rk__routes_lose(rk__wire *wire, int end);

/* Announces the loss of a rank, which cannot be killed: whatever it sends from now on is dropped.
 */
void rk__routes_dismiss(rk__wire *wire, int end);

/* Logs why a wire's deframer failed, and gives its PE up. */
void rk__routes_refuse(rk__wire *wire, rk_status status);

#endif

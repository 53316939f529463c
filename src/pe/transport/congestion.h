/* congestion.h: push-back across a PE that relays.
 *
 * A PE that relays cannot wait, and must not stop reading. So when it has queued too much for a
 * frame's next hop, it tells the frame's first sender, with CONGESTED. The senders there wait, and
 * ask that PE at intervals, with PROBE, until it says that the way is clear. It keeps no record.
 */
#ifndef RK_PE_TRANSPORT_CONGESTION_H
#define RK_PE_TRANSPORT_CONGESTION_H

#include "pe/transport/wire.h"

/* On the PE that relays. `wire` is the next hop to `to`, and may be null. */

/* A frame of `from` has been queued, before which the backlog was `before`. */
void rk__congestion_check(const rk__wire *wire, size_t before, rk_pe from, rk_pe to);
void rk__congestion_answer(const rk__wire *wire, rk_pe from, rk_pe to);

/* On the sender's PE. */

/* Notes what `relay` says of the way to `to`. */
void rk__congestion_hear(rk_pe relay, rk_pe to, bool congested);

/* Waits while the way to `to` is congested. Returns as rk__transport_await_room. */
rk_status rk__congestion_await(rk_proc *self, rk_pe to, int64_t deadline);

void rk__congestion_clear(void);

#endif

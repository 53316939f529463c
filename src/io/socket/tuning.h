/* tuning.h: for a library of ours that knows who is at the other end of a stream. */
#ifndef RK_IO_SOCKET_TUNING_H
#define RK_IO_SOCKET_TUNING_H

#include "rookery/base.h"

/* Makes round trips on a Unix stream as cheap as they are on TCP, in two ways.
 *
 * A short read is taken to mean that nothing is left, which is true if the other end passes no
 * descriptors. A hang-up from before this call may then go unnoticed until the next write.
 *
 * The poller asks about room to write only while a write is blocked. Linux reports room each time
 * that the other end reads, and would wake a scheduler for nothing. */
RK_API void rk__stream_tune_for_round_trips(rk_term socket);

#endif

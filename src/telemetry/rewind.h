/* rewind.h: the snapshots at the two ends of a flight recording.
 *
 * Nobody knows in advance where a recording will start. So one snapshot is taken when it is saved,
 * and the recorded events are undone to find what held at its start. Memory comes straight from the
 * system, so these functions are fit for a signal handler.
 */
#ifndef RK_TELEMETRY_REWIND_H
#define RK_TELEMETRY_REWIND_H

#include "telemetry/sink.h"

/* Zeroed, it holds no snapshot, and sends nothing. */
typedef struct {
    struct rk__rewound *processes; /* by pid */
    size_t count, capacity;
    rk__clock_mark taken;
} rk__rewind;

/* If memory runs out, it is left with no snapshot. */
void rk__rewind_take(rk__rewind *rewind, bool in_crash);
void rk__rewind_free(rk__rewind *rewind);

/* Takes account of one chunk of the recording. Their order does not matter. */
void rk__rewind_undo(rk__rewind *rewind, const rk__chunk *chunk);

/* Send what held at the mark `first`, and what was found. The writer's lock is held. */
rk_status rk__rewind_send_start(const rk__rewind *rewind, rk__sink *sink,
                                const rk__clock_mark *first);
rk_status rk__rewind_send_end(const rk__rewind *rewind, rk__sink *sink);

#endif

/* snapshot.h: the state of every process, as events, for a log that has missed how it came about.
 *
 * A sink gets a snapshot when it joins late, when a kind comes on, and after a gap; a live reader
 * may also ask for them regularly. One is sent in steps, none of which takes long. The control lock
 * is held for these calls, and the writer's is not. Design: docs/design/telemetry.md
 */
#ifndef RK_TELEMETRY_SNAPSHOT_H
#define RK_TELEMETRY_SNAPSHOT_H

#include "telemetry/sink.h"

/* Has a snapshot begin at the next step, in place of any that is under way. */
void rk__snapshot_restart(rk__sink *sink);

/* Makes one due if events have been lost since the last began, or its period has passed. */
void rk__snapshot_review(rk__sink *sink);

/* Sends the next part of the one that is due. If the sink refuses that, a later review starts
 * again.
 */
void rk__snapshot_step(rk__sink *sink);

#endif

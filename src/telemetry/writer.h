/* writer.h: carries events from the threads' buffers to the sinks.
 *
 * One lock covers every sink, and is held across writes. Emitting an event never takes it. Apart
 * from those that take it, and those that start and stop the thread, these functions need it held.
 */
#ifndef RK_TELEMETRY_WRITER_H
#define RK_TELEMETRY_WRITER_H

#include "telemetry/sink.h"

#include <pthread.h>

/* The thread that writes full buffers. Starting returns false if the system refuses. */
bool rk__writer_start(void);
void rk__writer_stop(void);

void rk__writer_lock(void);
void rk__writer_unlock(void);

/* For a thread that is dying, and may itself be the holder. It gives up after a second. */
bool rk__writer_lock_in_time(void);

/* Forgets the last run. There are no sinks. */
void rk__writer_reset(void);

/* `sink` gets the events from now on. Its plinth is open. */
void rk__writer_attach(rk__sink *sink);

/* Sends it nothing more, and leaves its plinth open. */
void rk__writer_detach(rk__sink *sink);

/* Writes out every buffer, then a clock mark with `flags`, and flushes. Returns the first failure.
 * Unless `forced`, a sink is sent no more marks once it has had nothing else for a while. */
rk_status rk__writer_round(uint32_t flags, bool forced);

/* Says that a sink has been sent events directly, which the next rounds are to follow with marks.
 */
void rk__writer_expect_marks(void);

/* A mark for this moment. */
rk__clock_mark rk__writer_mark(void);

#endif

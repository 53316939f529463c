/* buffers.h: every buffer of events, from its making until the writer has finished with it.
 *
 * A thread that fills its buffer retires it and takes another, so emitting never involves the
 * writer's lock, whose holder may be stuck in a write. Design: docs/design/telemetry.md
 */
#ifndef RK_TELEMETRY_BUFFERS_H
#define RK_TELEMETRY_BUFFERS_H

#include "telemetry/record.h"

/* The caller of the next three functions holds the writer's lock. */

/* Calls `write` for the retired buffers, and with `all` for the others too, so that each thread's
 * events go out in order. Retired buffers are then reused. Returns how many events have been
 * dropped for lack of a buffer since the last call. */
uint64_t rk__buffers_drain(void (*write)(rk__event_buffer *buffer), bool all);

/* Numbers threads from one again. */
void rk__buffers_reset(void);

/* Frees the buffers that no thread is using, with any events in them. */
void rk__buffers_free(void);

/* Retires the calling thread's buffer, if it has one. */
void rk__buffers_retire_own(void);

/* Events that have been dropped, and that rk__buffers_drain has yet to report. */
uint64_t rk__buffers_dropped(void);

/* For the thread that writes: sleeps until a buffer is retired or rk__buffers_wake is called. */
void rk__buffers_await_work(void);
void rk__buffers_wake(void);

#endif

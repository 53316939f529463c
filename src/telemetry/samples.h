/* samples.h: looks now and then at who is running, for readers that would know where the time goes
 * without the cost of an event for each switch. The control lock is held for these calls. */
#ifndef RK_TELEMETRY_SAMPLES_H
#define RK_TELEMETRY_SAMPLES_H

#include "telemetry/control.h"
#include "telemetry/sink.h"

/* Takes a sample if one is due, and returns when the next is, on the clock of rk__os_now. */
int64_t rk__samples_take(rk__running_fn *sample);

/* Sends the samples so far to those of `sinks` that want them, and sets the rate for the next. */
void rk__samples_flush(rk__sink *const *sinks, size_t count);

#endif

/* meter.h: running statistics of a series of numbers, the runtime's and your own.
 *
 * Any thread may make these calls, with or without a runtime, and none of them yields. A null
 * meter is allowed, and stays empty. In the `bare` variety of the library every meter is null.
 */
#ifndef ROOKERY_METER_H
#define ROOKERY_METER_H

#include "base.h"

RK_BEGIN_DECLS

/** A named series. It lasts as long as the OS process. */
typedef struct rk_meter rk_meter;

/** A meter's totals. All are zero while it is empty. */
typedef struct rk_meter_reading {
    uint64_t count;
    double sum, sum_squares, min, max, mean;
    double variance; /**< of the whole population; accurate however large the mean */
    uint64_t reserved[5];
} rk_meter_reading;

/** Stores the meter called `name`, making it if need be. A name has up to 100 letters, digits and
 * underscores, and starts with no digit. `help` says what it measures, and may be null. Returns
 * RK_INVALID for a bad name, RK_EXISTS if it would clash with another in Prometheus text, RK_LIMIT
 * past 1,024 meters, or RK_NO_MEMORY; then the meter is null. */
RK_API RK_NODISCARD rk_status rk_meter_define(const char *name, const char *help, rk_meter **meter);

/** The meter called `name`, or null. The runtime's own are rookery_gc_pause_ns,
 * rookery_schedule_delay_ns, rookery_queue_length, rookery_message_bytes and rookery_core_wait_ns.
 * Each accumulates while RK_TELEMETRY_METERS, or the kind of event that it belongs to, is on. */
RK_API rk_meter *rk_meter_find(const char *name);

/** Adds a value, whatever kinds are on. NaN and the infinities are ignored. */
RK_API void rk_meter_add(rk_meter *meter, double value);

/** The totals so far. */
RK_API rk_meter_reading rk_meter_read(rk_meter *meter);

/** A value that `percent` of those added do not exceed. It is at most 3.2% too high for magnitudes
 * from 2^-32 to 2^64, and exact for 0 and 100 percent and for whole numbers up to 64. */
RK_API double rk_meter_percentile(rk_meter *meter, double percent);

/** Writes the totals and percentiles as one line, without a newline. As with snprintf, the result
 * is the length of the whole text, and what fits in `size` bytes is terminated. */
RK_API size_t rk_meter_format(char *buffer, size_t size, rk_meter *meter);

/** Writes every meter as a summary in Prometheus's text format, and returns as rk_meter_format
 * does. The quantiles are of the last 50 to 60 seconds, and NaN if those brought no value; the sum
 * and the count are of all time. A name that ends in `_ns`, `_us` or `_ms` is converted to
 * `_seconds`. */
RK_API size_t rk_meter_prometheus(char *buffer, size_t size);

/** Puts the totals and percentiles in the log now, if one is open. That also happens each second
 * in which they change, and at shutdown. */
RK_API void rk_meter_emit(rk_meter *meter);

RK_END_DECLS

#endif

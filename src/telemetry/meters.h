/* meters.h: what a meter holds, and the list of them all. */
#ifndef RK_TELEMETRY_METERS_H
#define RK_TELEMETRY_METERS_H

#include "platform/lock.h"
#include "rookery/meter.h"

enum {
    RK_METER_NAME_MAX = 100,
    RK_METER_SHARDS = 16,

    /* The histogram has 32 buckets for each doubling from 2^-32 to 2^64, on both sides of the
     * bucket for zero. Each includes its upper bound. */
    RK_BUCKET_BITS = 5,
    RK_ZERO_BUCKET = 96 << RK_BUCKET_BITS,
    RK_BUCKETS = 2 * RK_ZERO_BUCKET + 1,

    /* Time is cut into periods. A value is recent if it came in one of the last few. */
    RK_RECENT_PERIODS = 6
};

#define RK_METER_PERIOD_NS INT64_C(10000000000)

typedef struct {
    uint64_t count;
    double sum, sum_squares, min, max;
    /* Welford's: the mean less the first value, and the sum of squared distances from the mean. */
    double first, mean, spread;
} rk__moments;

/* The part of a meter that the threads on one core add to. */
typedef struct {
    _Alignas(RK_CACHE_LINE) RK_SPIN_LOCK(RK_RANK_METER_SHARD) lock;
    rk__moments moments;
    _Atomic uint64_t buckets[RK_BUCKETS]; /* changed under the lock, and read relaxed without */
} rk__meter_shard;

/* The histogram of all shards, as it was before the first value of a period. What has been added
 * since is the difference, so adding a value costs no more for there being periods. */
typedef struct {
    _Atomic int64_t period; /* zero while it is written; release and acquire publish `buckets` */
    _Atomic uint64_t buckets[RK_BUCKETS];
} rk__baseline;

struct rk_meter {
    char name[RK_METER_NAME_MAX + 1];
    uint64_t label, help;          /* interned */
    _Atomic uint64_t count_logged; /* relaxed: at worst a summary is logged twice */
    _Atomic int64_t period; /* of the last value, or zero; relaxed: it only elects a writer */
    rk__meter_shard shards[RK_METER_SHARDS];
    rk__baseline baselines[RK_RECENT_PERIODS]; /* by period, going round */
};

/* rk_meter_add, at a time on the clock of rk__os_coarse_now. */
void rk__meter_add_at(rk_meter *meter, double value, int64_t now);

/* As rk_meter_percentile, of the values that are recent at `now`; NaN if there are none. */
double rk__meter_recent_percentile(rk_meter *meter, double percent, int64_t now);

/* Meters are never removed. Null past the last. */
rk_meter *rk__meter_at(size_t index);

/* Empties the runtime's own meters. */
void rk__meters_reset(void);

/* Logs each meter that is not empty; or only those that have changed since they last were. */
void rk__meters_emit(bool only_changed);

/* Writes a meter's name as Prometheus is given it, and returns the factor for its values. */
double rk__prometheus_name(const char *name, char exported[RK_METER_NAME_MAX + 16]);

#endif

/* meters.c: running statistics of series of numbers.
 *
 * A variance taken from the sum of squares is lost to rounding when the mean is large. So each
 * shard follows B. P. Welford's recurrence (Technometrics 4(3), 1962), and shards are combined as
 * by Chan, Golub and LeVeque (1979).
 */
#include "telemetry/meters.h"

#include "platform/cores.h"
#include "platform/float_mode.h"
#include "platform/lock.h"
#include "platform/os.h"
#include "rookery/telemetry.h"
#include "telemetry/control.h"
#include "telemetry/record.h"

#include <errno.h>
#include <math.h>

enum {
    MAX_METERS = 1024,
    /* A positive double's top bits, which are its exponent and the start of its fraction, count up
     * through the buckets. */
    BUCKET_SHIFT = 52 - RK_BUCKET_BITS,
    LEAST_BUCKET_BITS = (1023 - 32) << RK_BUCKET_BITS
};

static RK_MUTEX(RK_RANK_METER_REGISTRY) registry_lock;

/* The runtime's own come first. Stored with release under the lock; readers acquire. */
static rk_meter *_Atomic meters[RK_RUNTIME_METERS + MAX_METERS];

static rk_meter *stored_meter(size_t index) {
    return index < RK_COUNT_OF(meters) ? atomic_load_explicit(&meters[index], memory_order_acquire)
                                       : NULL;
}

/* Its pages take memory only as they are touched. */
static rk_meter *create(size_t index, const char *name, const char *help) {
    rk_meter *meter = rk__os_map(sizeof *meter, 0);
    if (!meter)
        return NULL;
    memcpy(meter->name, name, strlen(name) + 1);
    meter->label = rk__intern(name);
    meter->help = rk__intern(help);
    atomic_store_explicit(&meters[index], meter, memory_order_release);
    return meter;
}

static bool create_runtime_meters(void) {
#define ROW(name, kind, help) {"rookery_" #name, help},
    static const char *const rows[][2] = {RK_METERS(ROW)};
    if (stored_meter(RK_RUNTIME_METERS - 1))
        return true;
    int saved = errno;
    size_t index = 0;
    rk__mutex_lock(&registry_lock);
    while (index < RK_RUNTIME_METERS &&
           (stored_meter(index) || create(index, rows[index][0], rows[index][1])))
        index++;
    rk__mutex_unlock(&registry_lock);
    errno = saved;
    return index == RK_RUNTIME_METERS;
}

rk_meter *rk__meter_at(size_t index) {
    return create_runtime_meters() ? stored_meter(index) : NULL;
}

rk_meter *rk_meter_find(const char *name) {
    rk_meter *meter = NULL;
    for (size_t i = 0; name && (meter = rk__meter_at(i)) && strcmp(meter->name, name) != 0;)
        i++;
    return meter;
}

static bool is_valid_name(const char *name) {
    size_t length =
        name ? strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") : 0;
    return length > 0 && length <= RK_METER_NAME_MAX && !name[length] && *name > '9';
}

/* Whether `name` is that of the summary `other`, or of one of its series. */
static bool is_series_of(const char *name, const char *other) {
    size_t length = strlen(other);
    return strncmp(name, other, length) == 0 &&
           (!name[length] || !strcmp(name + length, "_sum") || !strcmp(name + length, "_count"));
}

static bool names_clash(const char *a, const char *b) {
    char first[RK_METER_NAME_MAX + 16], second[RK_METER_NAME_MAX + 16];
    rk__prometheus_name(a, first);
    rk__prometheus_name(b, second);
    return is_series_of(first, second) || is_series_of(second, first);
}

static rk_status find_or_create(rk_meter **meter, const char *name, const char *help) {
    size_t index = 0;
    for (rk_meter *other; (other = stored_meter(index)); index++) {
        if (strcmp(other->name, name) == 0) {
            *meter = other;
            return RK_OK;
        }
        if (names_clash(name, other->name))
            return RK_EXISTS;
    }
    if (index == RK_COUNT_OF(meters))
        return RK_LIMIT;
    return (*meter = create(index, name, help)) ? RK_OK : RK_NO_MEMORY;
}

rk_status rk_meter_define(const char *name, const char *help, rk_meter **meter) {
    *meter = NULL;
    if (!is_valid_name(name))
        return RK_INVALID;
    if (!create_runtime_meters())
        return RK_NO_MEMORY;
    rk__mutex_lock(&registry_lock);
    rk_status status = find_or_create(meter, name, help);
    rk__mutex_unlock(&registry_lock);
    return status;
}

static size_t bucket_of(double value) {
    if (value == 0)
        return RK_ZERO_BUCKET;
    size_t top_bits = (rk__real_field(fabs(value)) - (value > 0)) >> BUCKET_SHIFT;
    size_t step =
        rk__min(rk__max(top_bits, LEAST_BUCKET_BITS) - LEAST_BUCKET_BITS, RK_ZERO_BUCKET - 1);
    return value > 0 ? RK_ZERO_BUCKET + 1 + step : RK_ZERO_BUCKET - 1 - step;
}

static double upper_bound_of(size_t bucket) {
    if (bucket == RK_ZERO_BUCKET || bucket == RK_BUCKETS - 1)
        return bucket == RK_ZERO_BUCKET ? 0 : INFINITY;
    bool positive = bucket > RK_ZERO_BUCKET;
    uint64_t step = positive ? bucket - RK_ZERO_BUCKET : RK_ZERO_BUCKET - 1 - bucket;
    uint64_t bits = (LEAST_BUCKET_BITS + step) << BUCKET_SHIFT;
    double magnitude;
    memcpy(&magnitude, &bits, sizeof magnitude);
    return positive ? magnitude : -magnitude;
}

static uint64_t load_bucket(const rk__meter_shard *shard, size_t bucket) {
    return atomic_load_explicit(&shard->buckets[bucket], memory_order_relaxed);
}

static rk__moments combine(rk__moments a, rk__moments b) {
    if (a.count == 0 || b.count == 0)
        return a.count ? a : b;
    double gap = (b.first - a.first) + (b.mean - a.mean);
    double weight = (double)b.count / (double)(a.count + b.count);
    return (rk__moments){.count = a.count + b.count,
                         .sum = a.sum + b.sum,
                         .sum_squares = a.sum_squares + b.sum_squares,
                         .min = b.min < a.min ? b.min : a.min,
                         .max = b.max > a.max ? b.max : a.max,
                         .first = a.first,
                         .mean = a.mean + gap * weight,
                         .spread = a.spread + b.spread + gap * gap * (double)a.count * weight};
}

/* Also sets a bit in `*used` for each shard that is not empty. */
static rk__moments moments_of(rk_meter *meter, uint32_t *used) {
    rk__moments all = {0};
    *used = 0;
    for (size_t i = 0; meter && i < RK_METER_SHARDS; i++) {
        rk__lock_acquire(&meter->shards[i].lock);
        rk__moments part = meter->shards[i].moments;
        rk__lock_release(&meter->shards[i].lock);
        *used |= (uint32_t)(part.count > 0) << i;
        all = combine(all, part);
    }
    return all;
}

static uint64_t bucket_total(const rk_meter *meter, uint32_t used, size_t bucket) {
    uint64_t total = 0;
    for (; used; used &= used - 1)
        total += load_bucket(&meter->shards[__builtin_ctz(used)], bucket);
    return total;
}

/* Periods count from 1. */
static int64_t period_at(int64_t now) {
    return now / RK_METER_PERIOD_NS + 1;
}

/* One of the threads that come here takes the baseline, and the others do not wait for it. A
 * meter's range only widens, so no baseline has a count outside the present range. */
static RK_COLD void begin_period(rk_meter *meter, int64_t period) {
    int64_t last = atomic_load_explicit(&meter->period, memory_order_relaxed);
    if (last >= period ||
        !atomic_compare_exchange_strong_explicit(&meter->period, &last, period,
                                                 memory_order_relaxed, memory_order_relaxed))
        return;
    rk__baseline *baseline = &meter->baselines[period % RK_RECENT_PERIODS];
    atomic_store_explicit(&baseline->period, 0, memory_order_relaxed);
    uint32_t used;
    rk__moments m = moments_of(last ? meter : NULL, &used);
    for (size_t b = bucket_of(m.min), top = bucket_of(m.max); b <= top; b++)
        atomic_store_explicit(&baseline->buckets[b], bucket_total(meter, used, b),
                              memory_order_relaxed);
    atomic_store_explicit(&baseline->period, period, memory_order_release);
}

void rk__meter_add_at(rk_meter *meter, double value, int64_t now) {
    RK_DEFAULT_FLOAT_MODE();
    value = rk__float_fence(value);
    if (!meter || !isfinite(value))
        return;
    if (RK_UNLIKELY(atomic_load_explicit(&meter->period, memory_order_relaxed) < period_at(now)))
        begin_period(meter, period_at(now));
    rk__meter_shard *shard = &meter->shards[rk__os_current_core() % RK_METER_SHARDS];
    rk__moments *m = &shard->moments;
    size_t bucket = bucket_of(value);
    rk__lock_acquire(&shard->lock);
    if (m->count++ == 0)
        m->first = m->min = m->max = value;
    m->sum += value;
    m->sum_squares += value * value;
    m->min = value < m->min ? value : m->min;
    m->max = value > m->max ? value : m->max;
    double shifted = value - m->first, step = shifted - m->mean;
    m->mean += step / (double)m->count;
    m->spread += step * (shifted - m->mean);
    atomic_store_explicit(&shard->buckets[bucket], load_bucket(shard, bucket) + 1,
                          memory_order_relaxed);
    rk__lock_release(&shard->lock);
}

void rk_meter_add(rk_meter *meter, double value) {
    rk__meter_add_at(meter, value, rk__os_coarse_now());
}

void rk__meter_sample(enum rk__meter_id id, uint64_t value) {
    rk_meter_add(rk__meter_at(id), (double)(int64_t)rk__min(value, (uint64_t)1 << 53)); /* exact */
}

rk_meter_reading rk_meter_read(rk_meter *meter) {
    RK_DEFAULT_FLOAT_MODE();
    uint32_t used;
    rk__moments m = moments_of(meter, &used);
    return (rk_meter_reading){m.count,
                              m.sum,
                              m.sum_squares,
                              m.min,
                              m.max,
                              rk__float_fence(m.first + m.mean),
                              .variance =
                                  m.count ? rk__float_fence(m.spread / (double)m.count) : 0};
}

double rk_meter_percentile(rk_meter *meter, double percent) {
    RK_DEFAULT_FLOAT_MODE();
    percent = rk__float_fence(percent);
    uint32_t used;
    rk__moments m = moments_of(meter, &used);
    if (!(percent > 0))
        return m.min;
    double rank = percent * (double)m.count / 100;
    uint64_t below = 0;
    for (size_t bucket = bucket_of(m.min), last = bucket_of(m.max); bucket < last; bucket++) {
        below += bucket_total(meter, used, bucket);
        if ((double)below >= rank)
            return fmax(upper_bound_of(bucket), m.min);
    }
    return m.max;
}

/* The oldest baseline of a recent period, or null. */
static const rk__baseline *recent_baseline(const rk_meter *meter, int64_t now) {
    int64_t period = period_at(now) - RK_RECENT_PERIODS + 1;
    for (period = period > 0 ? period : 1; period <= period_at(now); period++) {
        const rk__baseline *baseline = &meter->baselines[period % RK_RECENT_PERIODS];
        if (atomic_load_explicit(&baseline->period, memory_order_acquire) == period)
            return baseline;
    }
    return NULL;
}

/* A slow reader may find that the baseline has been taken anew, and is ahead of its own reading. */
static uint64_t added_since(const rk__baseline *baseline, const rk_meter *meter, uint32_t used,
                            size_t bucket) {
    uint64_t total = bucket_total(meter, used, bucket);
    return total -
           rk__min(total, atomic_load_explicit(&baseline->buckets[bucket], memory_order_relaxed));
}

double rk__meter_recent_percentile(rk_meter *meter, double percent, int64_t now) {
    const rk__baseline *baseline = recent_baseline(meter, now);
    uint32_t used;
    rk__moments m = moments_of(meter, &used);
    size_t bucket = bucket_of(m.min), last = bucket_of(m.max);
    uint64_t count = 0, below = 0;
    for (size_t b = bucket; baseline && b <= last; b++)
        count += added_since(baseline, meter, used, b);
    if (count == 0 || count >= m.count)
        return count ? rk_meter_percentile(meter, percent) : NAN;
    double rank = fmax(percent * (double)count / 100, 1);
    while (bucket < last && (double)(below += added_since(baseline, meter, used, bucket)) < rank)
        bucket++;
    return fmin(upper_bound_of(bucket), m.max);
}

void rk_meter_emit(rk_meter *meter) {
    if (!meter || !rk__telemetry_is_logging())
        return;
    rk_meter_reading r = rk_meter_read(meter);
    const double reals[] = {r.sum,
                            r.sum_squares,
                            r.min,
                            r.max,
                            r.variance,
                            rk_meter_percentile(meter, 50),
                            rk_meter_percentile(meter, 90),
                            rk_meter_percentile(meter, 99),
                            rk_meter_percentile(meter, 99.9)};
    uint64_t fields[RK_FIELDS_OF_meter_summary] = {meter->label, r.count};
    _Static_assert(sizeof reals + 2 * sizeof *fields == sizeof fields, "see events.h");
    memcpy(fields + 2, reals, sizeof reals);
    rk__record(RK_EVENT_meter_summary, fields, RK_COUNT_OF(fields));
    atomic_store_explicit(&meter->count_logged, r.count, memory_order_relaxed);
}

void rk__meters_emit(bool only_changed) {
    rk_meter *meter;
    for (size_t i = 0; (meter = stored_meter(i)); i++) {
        uint64_t logged = atomic_load_explicit(&meter->count_logged, memory_order_relaxed);
        if (rk_meter_read(meter).count != (only_changed ? logged : 0))
            rk_meter_emit(meter);
    }
}

static void forget_periods(rk_meter *meter) {
    uint32_t used;
    rk__moments m = moments_of(meter, &used);
    for (size_t i = 0; used && i < RK_RECENT_PERIODS; i++) {
        atomic_store_explicit(&meter->baselines[i].period, 0, memory_order_relaxed);
        for (size_t b = bucket_of(m.min); b <= bucket_of(m.max); b++)
            atomic_store_explicit(&meter->baselines[i].buckets[b], 0, memory_order_relaxed);
    }
    atomic_store_explicit(&meter->period, 0, memory_order_relaxed);
}

void rk__meters_reset(void) {
    rk_meter *meter;
    for (size_t i = 0; i < RK_RUNTIME_METERS && (meter = stored_meter(i)); i++) {
        forget_periods(meter);
        for (rk__meter_shard *shard = meter->shards; shard < meter->shards + RK_METER_SHARDS;
             shard++) {
            rk__lock_acquire(&shard->lock);
            for (size_t b = bucket_of(shard->moments.min); b <= bucket_of(shard->moments.max); b++)
                atomic_store_explicit(&shard->buckets[b], 0, memory_order_relaxed);
            shard->moments = (rk__moments){0};
            rk__lock_release(&shard->lock);
        }
    }
}

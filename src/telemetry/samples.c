/* samples.c: each sample costs a wake-up, so their rate follows the CPU time that the program uses.
 * That keeps their cost a small share of it, for a program that is nearly idle too. */
#include "telemetry/samples.h"

#include "platform/os.h"
#include "platform/sampler.h"
#include "telemetry/batch.h"
#include "telemetry/clock.h"
#include "telemetry/writer.h"

enum {
    CPU_PER_SAMPLE_NS = 4000000,
    SHORTEST_PERIOD_NS = 4000000,
    LONGEST_PERIOD_NS = 100000000,
    SAMPLE_WORDS = 1 + RK_FIELDS_OF_snapshot_sample,
    MOST_SAMPLES = RK_BATCH_WORDS / SAMPLE_WORDS
};

static struct {
    rk__batch batch;
    int64_t period, sampled_at;
    int64_t flushed_at, cpu_at_flush;
} sampler = {.period = LONGEST_PERIOD_NS};

int64_t rk__samples_take(rk__running_fn *sample) {
    static rk__running_process samples[MOST_SAMPLES];
    int64_t now = rk__os_now();
    if (now < sampler.sampled_at + sampler.period)
        return sampler.sampled_at + sampler.period;
    size_t count = sample(samples, MOST_SAMPLES);
    if (sampler.batch.used + count * SAMPLE_WORDS > RK_BATCH_WORDS)
        return now + sampler.period; /* a sample after the flush will stand for this time too */
    uint64_t ticks = rk__clock_mark_now().ticks;
    uint64_t ns = rk__min((uint64_t)(now - sampler.sampled_at), 2 * LONGEST_PERIOD_NS);
    for (size_t i = 0; i < count; i++)
        rk__batch_add(&sampler.batch, ticks, RK_EVENT_snapshot_sample,
                      (uint64_t[]){samples[i].pid, samples[i].label, samples[i].scheduler, ns});
    sampler.sampled_at = now;
    return now + sampler.period;
}

void rk__samples_flush(rk__sink *const *sinks, size_t count) {
    rk__writer_lock();
    for (size_t i = 0; i < count; i++)
        if (sinks[i]->wants_samples)
            (void)rk__batch_send(&sampler.batch, sinks[i]);
    rk__writer_unlock();
    sampler.batch.used = 0;

    int64_t now = rk__os_now(), cpu = rk__os_process_cpu_time();
    int64_t affordable = (cpu - sampler.cpu_at_flush) / CPU_PER_SAMPLE_NS;
    int64_t period = affordable > 0 ? (now - sampler.flushed_at) / affordable : LONGEST_PERIOD_NS;
    sampler.period =
        (int64_t)rk__min(rk__max((size_t)period, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
    sampler.flushed_at = now;
    sampler.cpu_at_flush = cpu;
}

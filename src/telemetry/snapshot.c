/* snapshot.c: see snapshot.h. */
#include "telemetry/snapshot.h"

#include "platform/os.h"
#include "platform/thread_probe.h"
#include "telemetry/batch.h"
#include "telemetry/clock.h"
#include "telemetry/writer.h"

enum {
    PER_STEP =
        RK_BATCH_WORDS / RK_SEEN_WORDS - 1, /* which leaves room for the first and last event */
    REST_FACTOR = 30,        /* snapshots begin at least this many times their cost apart */
    AFTER_GAP_NS = 500000000 /* and those that follow gaps this long */
};

static int64_t own_cpu_time(void) {
    return rk__os_thread_cpu_time(rk__os_thread_id());
}

void rk__snapshot_restart(rk__sink *sink) {
    sink->snapshots.is_due = rk__telemetry_setup.observe != NULL;
    sink->snapshots.has_begun = false;
}

static uint64_t lost_by(const rk__sink *sink) {
    rk__writer_lock();
    uint64_t lost = sink->lost;
    rk__writer_unlock();
    return lost;
}

void rk__snapshot_review(rk__sink *sink) {
    rk__snapshot_feed *feed = &sink->snapshots;
    int64_t passed = rk__os_now() - feed->began;
    bool has_gap = lost_by(sink) != feed->lost_before;
    feed->follows_gap |= has_gap;
    if (feed->is_due || passed < REST_FACTOR * feed->cost)
        return;
    if ((feed->follows_gap && passed >= AFTER_GAP_NS) || (feed->period && passed >= feed->period))
        rk__snapshot_restart(sink);
}

/* The stamp is taken before the processes are read. So any event that a reading has missed comes
 * after it in the log, and corrects it. */
void rk__snapshot_step(rk__sink *sink) {
    static rk__seen_process seen[PER_STEP];
    static rk__batch batch;
    rk__snapshot_feed *feed = &sink->snapshots;
    int64_t cpu_before = own_cpu_time();
    uint64_t ticks = rk__clock_mark_now().ticks;
    batch.used = 0;
    if (!feed->has_begun) {
        feed->has_begun = true;
        feed->cursor = feed->count = 0;
        feed->lost_before = lost_by(sink);
        feed->began = rk__os_now();
        feed->cost = 0;
        feed->number++;
        rk__batch_add(&batch, ticks, RK_EVENT_snapshot_begin, &feed->number);
    }
    size_t count = rk__telemetry_setup.observe(&feed->cursor, false, seen, PER_STEP);
    for (size_t i = 0; i < count; i++)
        rk__batch_add_process(&batch, ticks, &seen[i]);
    feed->count += count;
    if (count < PER_STEP)
        rk__batch_add(&batch, ticks, RK_EVENT_snapshot_end, &feed->count);

    rk__writer_lock();
    sink->sends_snapshot = true;
    bool is_sent = rk__batch_send(&batch, sink) == RK_OK;
    sink->sends_snapshot = false;
    rk__writer_expect_marks();
    rk__writer_unlock();
    feed->cost += own_cpu_time() - cpu_before;
    if (!is_sent || count < PER_STEP) {
        feed->is_due = false;
        feed->follows_gap = !is_sent;
    }
}
